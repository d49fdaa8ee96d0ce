"""Train the demo detector on generated scenes and export it with a YOLOv8-style output.

Needs torch, onnx, numpy and OpenCV; the app needs none of this.

python packaging/demo/train.py resources/demo/conveyor.onnx
"""

import sys
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from parts import PARTS
from scenes import HEIGHT, WIDTH, make_scene
from torch import Tensor, nn
from torch.nn import functional

SCENES, STEPS, BATCH, CROP = 3000, 7000, 24, 160
STRIDES = (8, 16, 32)
OPSET = 17  # onnx's default is newer than ONNX Runtime accepts

Scene = tuple[NDArray[np.uint8], NDArray[np.float32]]


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                nn.Sequential(
                    conv(3, 16, 3, 2),
                    conv(16, 24, 3, 2),
                    conv(24, 24),
                    conv(24, 48, 3, 2),
                    conv(48, 48),
                ),
                nn.Sequential(conv(48, 64, 3, 2), conv(64, 64)),
                nn.Sequential(conv(64, 64, 3, 2), conv(64, 64)),
            ]
        )
        self.laterals = nn.ModuleList(conv(width, 48, 1) for width in (48, 64, 64))
        self.heads = nn.ModuleList(
            nn.Sequential(conv(48, 48), nn.Conv2d(48, 4 + len(PARTS), 1)) for _ in STRIDES
        )
        for head in self.heads:
            head[1].bias.data = torch.tensor([2.0] * 4 + [-4.5] * len(PARTS))

    def raw(self, images: Tensor) -> Tensor:
        """[batch, 4 + classes, cells]: distances to the four sides in strides, then logits."""
        features = []
        for stage, lateral in zip(self.stages, self.laterals, strict=True):
            images = stage(images)
            features.append(lateral(images))
        for level in (1, 0):
            above = functional.interpolate(features[level + 1], scale_factor=2.0)
            features[level] = features[level] + above
        levels = [head(f).flatten(2) for head, f in zip(self.heads, features, strict=True)]
        return torch.cat(levels, 2)


def cells(width: int, height: int) -> tuple[Tensor, Tensor]:
    """Centres [2, cells] and strides [cells]."""
    rows = [
        ((x + 0.5) * stride, (y + 0.5) * stride, stride)
        for stride in STRIDES
        for y in range(height // stride)
        for x in range(width // stride)
    ]
    table = torch.tensor(rows).T
    return table[:2].contiguous(), table[2].contiguous()


def corners(raw: Tensor, centres: Tensor, strides: Tensor) -> tuple[Tensor, Tensor]:
    return centres - raw[:, :2] * strides, centres + raw[:, 2:4] * strides


class Exported(nn.Module):
    def __init__(self, detector: Detector, width: int, height: int) -> None:
        super().__init__()
        self.detector = detector
        self.centres, self.strides = cells(width, height)

    def forward(self, images: Tensor) -> Tensor:
        raw = self.detector.raw(images)
        low, high = corners(raw, self.centres, self.strides)
        return torch.cat([(low + high) / 2, (high - low).relu(), raw[:, 4:].sigmoid()], 1)


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of broadcast corner boxes."""
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(0).prod(-1)
    hull = (a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])).prod(-1) + 1e-6
    areas = [(box[..., 2:] - box[..., :2]).clamp(0).prod(-1) for box in (a, b)]
    union = areas[0] + areas[1] - shared + 1e-6
    return shared / union, shared / union - (hull - union) / hull


def loss(raw: Tensor, truth: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """Each object trains the cells that already predict it best. `truth` pads with class -1."""
    boxes, logits = torch.cat(corners(raw, centres, strides), 1).mT, raw[:, 4:]
    labels, objects = truth[..., 0].long(), truth[..., 1:]
    with torch.no_grad():
        iou = overlap(objects[:, :, None], boxes[:, None])[0]
        inside = (objects[:, :, None, :2] - 2 < centres.T) & (
            objects[:, :, None, 2:] + 2 > centres.T
        )
        scores = logits.sigmoid().gather(1, labels.clamp(0)[..., None].expand_as(iou))
        fit = (scores.sqrt() * iou**4 + 1e-12) * inside.all(-1) * (labels >= 0)[..., None]
        fit *= fit >= fit.topk(8).values[..., -1:]
        fit *= iou * (fit > 0) >= (iou * (fit > 0)).amax(1, keepdim=True)
        quality = (
            fit / (fit.amax(2, keepdim=True) + 1e-20) * (iou * (fit > 0)).amax(2, keepdim=True)
        )
        weight, owner = quality.max(1)
        targets = torch.zeros_like(logits).scatter(
            1, labels.clamp(0).gather(1, owner)[:, None], weight[:, None]
        )
    giou = overlap(objects.gather(1, owner[..., None].expand(-1, -1, 4)), boxes)[1]
    class_loss = functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
    return (class_loss + 4 * ((1 - giou) * weight).sum()) / weight.sum().clamp(1)


def half_size_scene(seed: int) -> Scene:
    image, rows = make_scene(seed)
    rows[:, 1:] /= 2
    return cv2.resize(image, (WIDTH // 2, HEIGHT // 2))[..., ::-1].copy(), rows


def random_batch(scenes: list[Scene], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    images = np.empty((BATCH, CROP, CROP, 3), np.uint8)
    truth = np.full((BATCH, 24, 5), -1, np.float32)
    for slot, index in enumerate(rng.integers(len(scenes), size=BATCH)):
        image, rows = scenes[index]
        x, y = rng.integers(WIDTH // 2 - CROP + 1), rng.integers(HEIGHT // 2 - CROP + 1)
        image, whole = image[y : y + CROP, x : x + CROP], rows[:, 1:] - (x, y, x, y)
        if rng.random() < 0.5:
            image, whole = image.transpose(1, 0, 2), whole[:, [1, 0, 3, 2]]
        cut = whole.clip(0, CROP)
        kept = (cut[:, 2:] - cut[:, :2]).prod(1) > 0.25 * (whole[:, 2:] - whole[:, :2]).prod(1)
        images[slot] = image
        truth[slot, : kept.sum()] = np.column_stack([rows[kept, 0], cut[kept]])
    most = max(1, (truth[..., 0] >= 0).sum(1).max())
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255, torch.from_numpy(truth[:, :most])


def train(scenes: list[Scene]) -> Detector:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    detector = Detector().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(detector.parameters(), weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, STEPS, pct_start=0.08)
    grid = cells(CROP, CROP)
    for step in range(STEPS):
        images, truth = random_batch(scenes, rng)
        with torch.autocast("cpu", torch.bfloat16):
            raw = detector.raw(images)
        value = loss(raw.float(), truth, *grid)
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(detector.parameters(), 10)
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: loss {value.item():.3f}", flush=True)
    return detector.eval()


def export(detector: Detector, path: Path) -> None:
    width, height = WIDTH // 2, HEIGHT // 2
    torch.onnx.export(
        Exported(detector, width, height).eval(),
        (torch.zeros(1, 3, height, width),),
        path,
        input_names=["images"],
        output_names=["output0"],
        opset_version=OPSET,
        dynamo=False,
    )
    model = onnx.load(path)
    metadata = {
        "description": "edgeviewer's demo detector, trained on synthetic scenes only",
        "task": "detect",
        "names": repr(dict(enumerate(PARTS))),
    }
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)


if __name__ == "__main__":
    with Pool() as pool:
        generated = pool.map(half_size_scene, range(SCENES), chunksize=20)
    export(train(generated), Path(sys.argv[1]))

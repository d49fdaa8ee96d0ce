"""YOLOv3, v5 and v7 exported without their decoding: one grid of anchors for each stride."""

from functools import partial

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, Settings
from edgeviewer.runtimes.session import Tensors

_PER_CELL = 3
_COCO_ANCHORS = ((10, 13, 16, 30, 33, 23), (30, 61, 62, 45, 59, 119), (116, 90, 156, 198, 373, 326))
_V7_ANCHORS = ((12, 16, 19, 36, 40, 28), (36, 75, 76, 55, 72, 146), (142, 110, 192, 243, 459, 401))
_TINY_ANCHORS = ((10, 14, 23, 27, 37, 58), (81, 82, 135, 169, 344, 319))


def _as_grid(tensor: Array, size: Size) -> tuple[int, Array] | None:
    """The stride, and a view as [anchor, row, column, attribute]."""
    shape = tensor.shape[1:]
    for stride in (4, 8, 16, 32, 64):
        grid = parts.grid_shape(size, stride)[::-1]
        if len(shape) == 4 and shape[:3] == (_PER_CELL, *grid):
            return stride, tensor[0]
        if len(shape) == 4 and shape[:3] == (*grid, _PER_CELL):
            return stride, tensor[0].transpose(2, 0, 1, 3)
        if len(shape) == 3 and shape[1:] == grid and shape[0] % _PER_CELL == 0:
            return stride, tensor.reshape(_PER_CELL, -1, *grid).transpose(0, 2, 3, 1)
        if len(shape) == 3 and shape[:2] == grid and shape[2] % _PER_CELL == 0:
            return stride, tensor.reshape(*grid, _PER_CELL, -1).transpose(2, 0, 1, 3)
    return None


def _grids(outputs: Tensors, size: Size) -> list[tuple[int, Array]]:
    found = filter(None, (_as_grid(tensor, size) for tensor in outputs.values()))
    return sorted(found, key=lambda grid: grid[0])


def _recognise(version: int, probe: Probe) -> Findings | None:
    grids = _grids(probe.frames[0], probe.size)
    widths = {grid.shape[-1] for _, grid in grids}
    if len(grids) < 2 or len(grids) != len(probe.shapes) or len(widths) != 1 or min(widths) < 6:
        return None
    like_v5 = "stride" in probe.metadata or all(len(shape) == 5 for shape in probe.shapes.values())
    if like_v5 != (version == 5) and not probe.family_is_stated:
        return None
    reason = f"{len(grids)} grids of three anchors: {probe.describe(*probe.shapes)}"
    found: Findings = {
        "decoder": (None, reason),
        "class_count": (min(widths) - 5, f"{min(widths)} values an anchor"),
        **parts.find_activation(grids[0][1][..., 4:], "sigmoid"),
    }
    if len(grids) == 2:
        found["anchors"] = (_TINY_ANCHORS, "two grids, as in YOLOv3-tiny")
    return found


def _decode(version: int, outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    grids = _grids(outputs, size)
    if [len(level) for level in spec.anchors] != [2 * _PER_CELL] * len(grids):
        raise ValueError(f"the anchors setting needs {len(grids)} groups of six numbers")
    found = []
    for (stride, grid), anchors in zip(grids, spec.anchors, strict=True):
        objectness = parts.activate(grid[..., 4], spec.activation)
        anchor, row, column = np.nonzero(~(objectness < spec.min_score))
        raw = grid[anchor, row, column]
        values = parts.activate(raw, spec.activation)
        class_scores = values[:, 5:] if version == 3 or raw.shape[1] > 6 else np.ones((len(raw), 1))
        cell, prior = np.column_stack([column, row]), np.reshape(anchors, (-1, 2))[anchor]
        if version == 3:
            centre, extent = values[:, :2] + cell, np.exp(raw[:, 2:4])
        else:
            centre, extent = 2 * values[:, :2] - 0.5 + cell, (2 * values[:, 2:4]) ** 2
        boxes = np.hstack([centre * stride, extent * prior])
        rows, labels, scores = parts.above_floor(class_scores, spec, values[:, 4])
        found.append(Detections(boxes[rows], labels, scores))
    return Detections.concatenate(found)


def _family(version: int, title: str, look_alikes: dict[str, Settings]) -> Family:
    return Family(
        title,
        partial(_recognise, version),
        partial(_decode, version),
        {"resize": "letterbox", "box_layout": "cxcywh", "nms_iou": 0.6, "anchors": _COCO_ANCHORS},
        look_alikes=look_alikes,
        boxes_are_computed=True,
    )


_V7: dict[str, Settings] = {"YOLOv7's anchors": {"decoder": "yolov5-raw", "anchors": _V7_ANCHORS}}
YOLOV3_RAW = _family(3, "YOLOv3 (raw heads)", {"YOLOv5 boxes": {"decoder": "yolov5-raw"}} | _V7)
YOLOV5_RAW = _family(5, "YOLOv5/v7 (raw heads)", {"YOLOv3 boxes": {"decoder": "yolov3-raw"}} | _V7)

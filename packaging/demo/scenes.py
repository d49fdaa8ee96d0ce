"""Generate labelled scenes of machine parts on a conveyor.

python packaging/demo/scenes.py resources/demo/conveyor
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from parts import PARTS, Grid, Shape, swarf

WIDTH, HEIGHT, RAIL = 768, 512, 30
TEST_SEEDS = range(1_000_000, 1_000_036)  # training counts up from zero
METALS_BGR = np.array(
    [(215, 208, 200), (225, 212, 190), (95, 180, 222), (105, 140, 210), (125, 118, 112)], np.float32
)
BELTS_BGR = np.array([(58, 52, 48), (78, 92, 34), (112, 72, 36), (70, 68, 66)], np.float32)


def _noise(rng: np.random.Generator, cells: tuple[int, int], size: tuple[int, int]) -> Grid:
    return cv2.resize(rng.standard_normal(cells, np.float32), size, interpolation=cv2.INTER_CUBIC)


def _belt(rng: np.random.Generator) -> Grid:
    size = (WIDTH, HEIGHT)
    tone = 1 + 0.05 * _noise(rng, (4, 6), size) + 0.03 * _noise(rng, (110, 4), size)
    pitch = rng.integers(90, 200)
    seam = (np.arange(WIDTH) + rng.integers(pitch)) % pitch
    tone *= np.select([seam < 3, seam < 5], [0.62, 1.22], 1).astype(np.float32)
    tone -= 0.22 * np.clip(_noise(rng, (12, 18), size) - 1.5, 0, 1)
    from_edge = np.minimum(np.arange(HEIGHT), np.arange(HEIGHT)[::-1])
    tone *= np.clip(0.5 + (from_edge - RAIL) / 40, 0.5, 1).astype(np.float32)[:, None]
    image = tone[..., None] * BELTS_BGR[rng.integers(len(BELTS_BGR))]
    profile = np.interp(
        np.arange(RAIL), [0, 10, 12, 17, 19, 27, 29], [150, 175, 95, 110, 190, 165, 90]
    )
    rail = profile[:, None, None] * (1 + 0.03 * _noise(rng, (RAIL, 5), (WIDTH, RAIL)))[..., None]
    image[:RAIL], image[-RAIL:] = rail, rail[::-1]
    return image


def _sprite(shape: Shape, side: int, light: float, rng: np.random.Generator) -> tuple[Grid, Grid]:
    """Premultiplied colour and coverage of one lit part, drawn at twice its size and reduced."""
    axis = np.linspace(-1, 1, side * 2, dtype=np.float32)
    x, y = np.meshgrid(axis, axis)
    turn = rng.uniform(0, 2 * np.pi)
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    height = shape(x * cos + y * sin, y * cos - x * sin, rng).astype(np.float32)
    slope_y, slope_x = np.gradient(cv2.GaussianBlur(height, (0, 0), 0.9) * side)
    toward = slope_x * float(np.cos(light)) + slope_y * float(np.sin(light))
    length = np.sqrt(1 + slope_x**2 + slope_y**2)
    diffuse = np.clip((0.72 + 0.69 * toward) / length, 0, 1)
    shine = np.clip((0.92 + 0.39 * toward) / length, 0, 1) ** 36
    sheen = (
        1 + 0.09 * _noise(rng, (3, 3), height.shape) + 0.03 * _noise(rng, (24, 24), height.shape)
    )
    tone = (0.2 + 0.8 * diffuse) * sheen * (0.55 + 0.45 * height / height.max())
    colour = tone[..., None] * METALS_BGR[rng.integers(len(METALS_BGR))] + 105 * shine[..., None]
    cover = (height > 0).astype(np.float32)
    reduced = cv2.resize(
        np.dstack([colour * cover[..., None], cover]), (side, side), interpolation=cv2.INTER_AREA
    )
    return reduced[..., :3], reduced[..., 3]


def make_scene(seed: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """A BGR image and its rows of class, x1, y1, x2, y2."""
    rng = np.random.default_rng(seed)
    margin = 220  # parts may hang over the left and right edges
    canvas = cv2.copyMakeBorder(_belt(rng), *[margin] * 4, cv2.BORDER_REPLICATE)
    owner = np.full(canvas.shape[:2], -1)
    light = rng.uniform(0.4, 1.4)
    wanted = [(-1, swarf, int(rng.uniform(16, 70))) for _ in range(rng.integers(2, 10))]
    for label in rng.integers(len(PARTS), size=rng.integers(7, 24)):
        shape, smallest, largest = list(PARTS.values())[label]
        wanted.append((label, shape, int(smallest * (largest / smallest) ** rng.random())))
    pile = rng.uniform((150, 150), (WIDTH - 150, HEIGHT - 150))
    placed = []
    for index, (label, shape, side) in enumerate(sorted(wanted, key=lambda part: -part[2])):
        colour, cover = _sprite(shape, side, light, rng)
        low, high = (
            np.array([0, RAIL + side * 0.45]),
            np.array([WIDTH, HEIGHT - RAIL - side * 0.45]),
        )
        centre = rng.normal(pile, 70) if rng.random() < 0.3 else rng.uniform(low, high)
        left, top = (np.clip(centre, low, high) - side / 2 + margin).astype(int)
        drop = 2 + side // 30
        shadow = cv2.GaussianBlur(np.pad(cover, 12), (0, 0), 1 + drop * 0.5)[..., None]
        canvas[top - 12 + drop :, left - 12 + drop :][: side + 24, : side + 24] *= 1 - 0.6 * shadow
        patch = np.s_[top : top + side, left : left + side]
        canvas[patch] = canvas[patch] * (1 - cover[..., None]) + colour
        owner[patch][cover > 0.4] = index
        x, y, width, height = cv2.boundingRect((cover > 0.4).astype(np.uint8))
        box = np.array([x, y, x + width, y + height]) + np.tile((left - margin, top - margin), 2)
        placed.append((label, np.clip(box, 0, (WIDTH, HEIGHT) * 2), (cover > 0.4).sum()))

    frame = np.s_[margin:-margin, margin:-margin]
    visible = np.bincount(owner[frame].ravel() + 1, minlength=len(placed) + 1)[1:]
    rows = [
        (label, *box)
        for (label, box, area), seen in zip(placed, visible, strict=True)
        if label >= 0 and seen > 0.25 * area
    ]
    lighting = rng.uniform(0.85, 1.25) * (1 + 0.1 * _noise(rng, (2, 3), (WIDTH, HEIGHT)))
    motion_blur = (int(rng.choice([1, 1, 1, 1, 3, 5])), 1)
    image = cv2.blur(canvas[frame] * lighting[..., None], motion_blur)
    return np.clip(image, 0, 255).astype(np.uint8), np.array(rows, np.float32).reshape(-1, 5)


def write_test_set(folder: Path) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for image_id, seed in enumerate(TEST_SEEDS, 1):
        image, rows = make_scene(seed)
        name = f"belt_{image_id:03}.jpg"
        options = [cv2.IMWRITE_JPEG_QUALITY, 84, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        cv2.imwrite(str(folder / "images" / name), image, options)
        images.append({"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for label, x1, y1, x2, y2 in rows.astype(int).tolist():
            box = [x1, y1, x2 - x1, y2 - y1]
            record = {"image_id": image_id, "category_id": label + 1, "bbox": box, "iscrowd": 0}
            annotations.append({"id": len(annotations) + 1, "area": box[2] * box[3], **record})
    document = {
        "info": {"description": "Synthetic conveyor scenes; images and labels are generated."},
        "categories": [{"id": number, "name": name} for number, name in enumerate(PARTS, 1)],
        "images": images,
        "annotations": annotations,
    }
    (folder / "annotations.json").write_text(json.dumps(document, separators=(",", ":")))


if __name__ == "__main__":
    write_test_set(Path(sys.argv[1]))

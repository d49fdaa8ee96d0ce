"""The prior boxes that a raw SSD's offsets are measured from."""

from functools import lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array
from edgeviewer.models.decoders import parts
from edgeviewer.models.preprocess import Size

Anchors = tuple[tuple[float, ...], ...]  # for each stride: w, h, w, h, ... in input pixels


class Layout(NamedTuple):
    title: str
    strides: tuple[int, ...]
    anchors: Anchors
    values: str = "ImageNet"  # the range that its trainer feeds

    def count(self, size: Size) -> int:
        levels = zip(self.strides, self.anchors, strict=True)
        return sum(parts.cell_count(size, [stride]) * len(level) // 2 for stride, level in levels)


def _ssd300(sides: tuple[float, ...], last_extra: float, third: float) -> Anchors:
    levels = []
    for level, side in enumerate(sides):
        extra = sqrt(side * sides[level + 1]) if level + 1 < len(sides) else last_extra
        ratios = (2, 3, 0.5, third) if level in (1, 2, 3) else (2, 0.5)
        shaped = (value for ratio in ratios for value in (side * sqrt(ratio), side / sqrt(ratio)))
        levels.append((side, side, extra, extra, *shaped))
    return tuple(levels)


def _squares(*levels: tuple[int, ...]) -> Anchors:
    return tuple(tuple(float(side) for side in level for _ in "wh") for level in levels)


LAYOUTS = (
    Layout(
        "SSD300-VGG16",
        (8, 16, 32, 64, 100, 300),
        _ssd300((30, 60, 112.5, 165, 217.5, 270), 300, 0.333),
    ),
    Layout(
        "UltraFace",
        (8, 16, 32, 64),
        _squares((10, 16, 24), (32, 48), (64, 96), (128, 192, 256)),
        "-1..1",
    ),
)


@lru_cache(maxsize=16)
def priors(size: Size, strides: tuple[int, ...], anchors: Anchors) -> Array:
    """[n, 4] centres and sizes as fractions, clamped to 0..1 in that form as the trainers do."""
    levels = []
    for stride, level in zip(strides, anchors, strict=True):
        centres = (parts.cells(size, (stride,))[:, :2] + 0.5) / parts.grid_shape(size, stride)
        extents = np.reshape(level, (-1, 2)) / size
        each = [np.repeat(centres, len(extents), axis=0), np.tile(extents, (len(centres), 1))]
        levels.append(np.hstack(each))
    clamped: Array = np.concatenate(levels).clip(0, 1)
    return clamped

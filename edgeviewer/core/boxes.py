"""Box geometry. Boxes are [n, 4] corners (x1, y1, x2, y2) unless a layout says otherwise."""

from typing import Literal

import numpy as np

from edgeviewer.core.objects import Array

BoxLayout = Literal["xyxy", "yxyx", "xywh", "cxcywh"]


def to_corners(boxes: Array, layout: BoxLayout) -> Array:
    first, second = boxes[:, :2], boxes[:, 2:]
    if layout == "yxyx":
        return boxes[:, [1, 0, 3, 2]]
    if layout == "xywh":
        return np.hstack([first, first + second])
    if layout == "cxcywh":
        return np.hstack([first - second / 2, first + second / 2])
    return boxes


def to_xywh(boxes: Array) -> Array:
    # Rounding gives back the decimal width that a file stated, which x + w - x does not.
    return np.hstack([boxes[:, :2], (boxes[:, 2:] - boxes[:, :2]).round(9)])


def areas(boxes: Array) -> Array:
    result: Array = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
    return result


def has_area(boxes: Array) -> Array:
    result: Array = (boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1])
    return result


def iou(found: Array, labelled: Array, crowd: Array | bool = False) -> Array:
    """Broadcasts. Against a crowd region, the overlap is a share of the found box alone."""
    width = np.minimum(found[..., 2], labelled[..., 2]) - np.maximum(
        found[..., 0], labelled[..., 0]
    )
    height = np.minimum(found[..., 3], labelled[..., 3]) - np.maximum(
        found[..., 1], labelled[..., 1]
    )
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    union = areas(found) + np.where(crowd, 0, areas(labelled) - shared)
    result: Array = shared / np.maximum(union, 1e-12)
    return result

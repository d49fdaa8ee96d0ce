"""Arithmetic and evidence that several families share."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from edgeviewer.core.objects import Array
from edgeviewer.models.decoders.family import Findings
from edgeviewer.models.postprocess import LARGEST_FRACTION
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec

STRIDE_SETS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))


def sigmoid(logits: Array) -> Array:
    result: Array = 1 / (1 + np.exp(-logits))
    return result


def softmax(logits: Array) -> Array:
    raised = np.exp(logits - logits.max(-1, keepdims=True))
    result: Array = raised / raised.sum(-1, keepdims=True)
    return result


def activate(values: Array, activation: str) -> Array:
    if activation == "none":
        return values
    return sigmoid(values) if activation == "sigmoid" else softmax(values)


def grid_shape(size: Size, stride: int) -> Size:
    return -(-size[0] // stride), -(-size[1] // stride)


def cell_count(size: Size, strides: Sequence[int]) -> int:
    return sum(across * down for across, down in (grid_shape(size, s) for s in strides))


def strides_for(rows: int, size: Size, per_cell: int = 1) -> tuple[int, ...] | None:
    return next((s for s in STRIDE_SETS if rows == per_cell * cell_count(size, s)), None)


@lru_cache(maxsize=32)
def cells(size: Size, strides: tuple[int, ...]) -> Array:
    """[n, 3]: column, row and stride of each cell, row by row within each stride."""
    levels = []
    for stride in strides:
        across, down = grid_shape(size, stride)
        row, column = np.divmod(np.arange(across * down), across)
        levels.append(np.column_stack([column, row, np.full_like(row, stride)]))
    return np.concatenate(levels).astype(np.float32)


def cells_of(rows: Array, row_count: int, size: Size, strides: tuple[int, ...]) -> Array:
    if row_count != cell_count(size, strides):
        raise ValueError(f"{row_count} rows are not the cells of strides {list(strides)}")
    return cells(size, strides)[rows]


def from_cells(offsets: Array, cell: Array) -> Array:
    """Centre and size from (x, y) offsets in cells and the logarithm of (w, h) in cells."""
    stride = cell[:, 2:]
    return np.hstack([(offsets[:, :2] + cell[:, :2]) * stride, np.exp(offsets[:, 2:4]) * stride])


def above_floor(
    class_scores: Array, spec: ModelSpec, objectness: Array | None = None
) -> tuple[Array, Array, Array]:
    """Row, class and score of each entry of [rows, classes] that reaches the lowest score."""
    floor = max(spec.min_score, 1e-9)
    # "Not below" keeps NaN, for the pipeline to report.
    if objectness is not None:
        likely = np.flatnonzero(~(objectness < floor))
        rows, labels, scores = above_floor(class_scores[likely] * objectness[likely, None], spec)
        return likely[rows], labels, scores
    if not spec.multi_label:
        rows = np.flatnonzero(~(class_scores.max(axis=1) < floor))
        labels = class_scores[rows].argmax(axis=1)
    elif class_scores.strides[0] < class_scores.strides[1]:  # walk memory in order
        labels, rows = np.divmod(np.flatnonzero(~(floor > class_scores.T)), len(class_scores))
    else:
        rows, labels = np.divmod(np.flatnonzero(~(class_scores < floor)), class_scores.shape[1])
    return rows, labels, class_scores[rows, labels]


def is_whole(values: Array) -> bool:
    return bool(np.all(values == np.rint(values)))


def is_probability(values: Array) -> bool:
    """With room for the rounding of a quantised output."""
    return bool(values.min(initial=0) > -0.05 and values.max(initial=0) < 1.15)


def look_like_corners(boxes: Array) -> bool:
    filled = boxes[boxes.any(axis=1)]
    return not len(filled) or bool(np.all(filled[:, 2:] >= filled[:, :2], axis=1).mean() > 0.9)


def find_units(boxes: Array) -> Findings:
    peak = float(np.nanmax(np.abs(boxes), initial=0))
    if not peak:
        return {"box_units": ("auto", "no box was seen, so each image's values decide")}
    units = "fractions" if peak < LARGEST_FRACTION else "pixels"
    return {"box_units": (units, f"box values reach {peak:.3g}")}


def find_activation(scores: Array, for_logits: str) -> Findings:
    reason = f"scores span {scores.min(initial=0):.3g} to {scores.max(initial=0):.3g}"
    return {"activation": ("none" if is_probability(scores) else for_logits, reason)}

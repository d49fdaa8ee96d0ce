"""NanoDet-style heads: each side of a box is a distribution over distances from its cell."""

from collections import defaultdict

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, value_range
from edgeviewer.runtimes.session import Tensors

_PLUS_SIDES = 32
_SIDE_WIDTHS = (32, 44, 68)  # four sides of 8, 11 or 17 bins


def _levels(outputs: Tensors) -> list[tuple[Array, Array]]:
    """Class scores and side distributions, finest stride first."""
    tables = [tensor[0] for tensor in outputs.values() if tensor.ndim == 3]
    if len(outputs) == len(tables) == 1:
        return [(tables[0][:, :-_PLUS_SIDES], tables[0][:, -_PLUS_SIDES:])]
    by_rows = defaultdict(list)
    for table in tables:
        by_rows[len(table)].append(table)
    if len(tables) != len(outputs) or any(len(pair) != 2 for pair in by_rows.values()):
        return []
    levels = []
    for rows in sorted(by_rows, reverse=True):
        scores, sides = sorted(
            by_rows[rows],
            key=lambda one: (one.shape[1] in _SIDE_WIDTHS, not parts.is_probability(one)),
        )
        levels.append((scores, sides))
    return levels


def _recognise(probe: Probe) -> Findings | None:
    levels = _levels(probe.frames[0])
    strides = parts.strides_for(sum(len(scores) for scores, _ in levels), probe.size)
    if not strides or not levels[0][0].size or levels[0][1].shape[1] not in _SIDE_WIDTHS:
        return None
    scores, sides = levels[0]
    joined = len(levels) == 1
    scores_then_logits = parts.is_probability(scores) and not parts.is_probability(sides)
    if joined and not (scores_then_logits or probe.family_is_stated):
        return None
    plus = joined and len(strides) == 4
    style = "one output on four strides, as in NanoDet-Plus" if plus else "the older NanoDet head"
    return {
        "decoder": (None, f"{sides.shape[1] // 4} bins a side: {probe.describe(*probe.shapes)}"),
        "strides": (strides, "the number of cells"),
        "class_count": (scores.shape[1], "the columns that are not bins"),
        "cell_offset": (0.0 if plus else 0.5, style),
        **({"resize": ("stretch", style)} if plus else {}),
        **parts.find_activation(scores, "sigmoid"),
    }


def _decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    scores, sides = (np.concatenate(column) for column in zip(*_levels(outputs), strict=True))
    rows, labels, kept = parts.above_floor(parts.activate(scores, spec.activation), spec)
    unique, repeat = np.unique(rows, return_inverse=True)
    cell = parts.cells_of(unique, len(scores), size, spec.strides)
    bins = sides.shape[1] // 4
    distances = parts.softmax(sides[unique].reshape(-1, 4, bins)) @ np.arange(
        bins, dtype=np.float32
    )
    point = cell[:, :2] + spec.cell_offset
    boxes = np.hstack([point - distances[:, :2], point + distances[:, 2:]]) * cell[:, 2:]
    return Detections(boxes[repeat], labels, kept)


def _parts(outputs: Tensors, spec: ModelSpec) -> dict[tuple[str, str], Array]:
    if len(outputs) > 1:
        return {}
    ((scores, sides),), (name,) = _levels(outputs), outputs
    return {(name, "boxes"): sides, (name, "scores"): scores}


NANODET = Family(
    "NanoDet",
    _recognise,
    _decode,
    {
        **value_range("ImageNet", "bgr"),
        "channels": "bgr",
        "resize": "letterbox",
        "pad": 0,
        "min_score": 0.01,  # its background scores sit just below this
        "nms_iou": 0.6,
    },
    look_alikes={
        "points at cell corners": {"cell_offset": 0.0},
        "points at cell centres": {"cell_offset": 0.5},
    },
    parts=_parts,
    boxes_are_computed=True,
)

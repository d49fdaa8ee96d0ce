"""One tensor of boxes and one of class scores: the DETR family, and SSD before its NMS."""

from functools import partial
from itertools import permutations

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import parts, priors
from edgeviewer.models.decoders.family import Family, Findings, Probe, Usual
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, value_range
from edgeviewer.runtimes.session import Tensors

_MOST_QUERIES = 1000


def _find_pair(shapes: dict[str, tuple[int, ...]]) -> tuple[str, str] | None:
    if {"pred_boxes", "logits"} <= shapes.keys():
        return "pred_boxes", "logits"
    if len(shapes) != 2 or any(len(shape) != 3 for shape in shapes.values()):
        return None
    for boxes, scores in permutations(sorted(shapes, key=lambda name: "box" not in name.lower())):
        first, last = shapes[boxes][1:]
        if 4 in (first, last) and (first if last == 4 else last) in shapes[scores][1:]:
            return boxes, scores
    return None


def _tables(outputs: Tensors, names: tuple[str, ...]) -> tuple[Array, Array]:
    """[rows, 4] and [rows, classes], whichever way round each is stored."""
    boxes, scores = (outputs[name][0] for name in names)
    boxes = boxes if boxes.shape[1] == 4 else boxes.T
    return boxes, scores if len(scores) == len(boxes) else scores.T


def _dominates(scores: Array, column: int) -> bool:
    """A no-object class wins most rows, and unlike a real class it wins them with a high logit."""
    winners = scores.argmax(axis=1) == column % scores.shape[1]
    return bool(
        scores.shape[1] > 1 and winners.mean() > 0.3 and np.median(scores[winners, column]) > 0.3
    )


def _kind(
    boxes: Array, scores: Array, names: tuple[str, ...], rows: int, has_priors: bool
) -> tuple[str, str]:
    in_unit_square = boxes.min() >= 0 and boxes.max() <= 1
    if rows <= _MOST_QUERIES and in_unit_square and not parts.is_probability(scores):
        if _dominates(scores, -1):
            return "detr", "queries whose last class means no object"
        if names[0] == "dets" or (scores.shape[1] == 91 and rows > 100):
            return "rf-detr", "queries with a logit for each category id"
        if names[1] == "logits" and rows <= 100 and scores.shape[1] == 92:
            return "detr", "queries with a logit for each category id and for no object"
        return "rt-detr", "queries with no no-object class"
    # A decoded output has a box in every row; offsets may be zero, and are often negative.
    is_decoded = parts.look_like_corners(boxes) and boxes.any(axis=1).mean() > 0.5
    if not is_decoded and (has_priors or boxes[:, 2:].min() < 0):
        return "ssd", "offsets from priors"
    return "boxes-scores", "decoded boxes"


def _recognise(family: str, probe: Probe) -> Findings | None:
    if not (names := _find_pair(probe.shapes)):
        return None
    tables = [_tables(frame, names) for frame in probe.frames]
    boxes, scores = (np.concatenate(column) for column in zip(*tables, strict=True))
    if not boxes.size or not scores.size:
        return None
    rows = len(tables[0][0])
    layout = next((one for one in priors.LAYOUTS if one.count(probe.size) == rows), None)
    kind, reason = _kind(boxes, scores, names, rows, layout is not None)
    if kind != family and not probe.family_is_stated:
        return None
    shapes = probe.describe(*names)
    found: Findings = {
        "decoder": (None, f"{shapes}: {reason}"),
        "outputs": (names, "boxes, then scores"),
        "class_count": (scores.shape[1] - (family == "detr"), shapes),
    }
    if family == "boxes-scores":
        found |= parts.find_units(boxes)
        if not parts.look_like_corners(boxes):
            found["box_layout"] = ("cxcywh", "the second pair of values is often below the first")
        if _dominates(scores, 0):
            found["background"] = ("first", "class 0 wins most rows")
    if family in ("ssd", "boxes-scores"):
        has_background = family == "ssd" or "background" in found
        found |= parts.find_activation(scores, "softmax" if has_background else "sigmoid")
    if family == "ssd" and layout:
        reason = f"{rows} priors, as in {layout.title}"
        found |= {"strides": (layout.strides, reason), "anchors": (layout.anchors, reason)}
        found |= {
            name: Usual(value, f"usual for {layout.title}")
            for name, value in value_range(layout.values).items()
        }
    return found


def _decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    names = spec.outputs or _find_pair({name: one.shape for name, one in outputs.items()}) or ()
    boxes, scores = _tables(outputs, names)
    scores = parts.activate(scores, spec.activation)
    first = int(spec.background == "first")
    scores = scores[:, first : -1 if spec.background == "last" else None]
    rows, labels, kept = parts.above_floor(scores, spec)
    chosen = _from_priors(boxes, rows, spec, size) if spec.decoder == "ssd" else boxes[rows]
    return Detections(chosen, labels + first, kept)


def _from_priors(offsets: Array, rows: Array, spec: ModelSpec, size: Size) -> Array:
    if priors.Layout("", spec.strides, spec.anchors).count(size) != len(offsets):
        raise ValueError(f"the strides and anchors settings must describe {len(offsets)} priors")
    prior, offsets = priors.priors(size, spec.strides, spec.anchors)[rows], offsets[rows]
    centres = prior[:, :2] + offsets[:, :2] * spec.variances[0] * prior[:, 2:]
    return np.hstack([centres, prior[:, 2:] * np.exp(offsets[:, 2:] * spec.variances[1])])


_QUERIES = {"box_layout": "cxcywh", "box_units": "fractions", "activation": "sigmoid"}
_SOFTMAX = {"activation": "softmax", "background": "last", "multi_label": False}

DETR = Family(
    "DETR/YOLOS",
    partial(_recognise, "detr"),
    _decode,
    _QUERIES | _SOFTMAX | value_range("ImageNet") | {"sampling": "antialiased"},
    free_size_defaults={"resize": "short-side", "width": 1333, "height": 800},
)
RT_DETR = Family(
    "RT-DETR",
    partial(_recognise, "rt-detr"),
    _decode,
    _QUERIES,
    look_alikes={"DETR's softmax": {"decoder": "detr"} | _SOFTMAX},
)
RF_DETR = Family(
    "RF-DETR", partial(_recognise, "rf-detr"), _decode, _QUERIES | value_range("ImageNet")
)
SSD = Family(
    "SSD (raw offsets)",
    partial(_recognise, "ssd"),
    _decode,
    {
        **value_range("ImageNet"),
        "box_layout": "cxcywh",
        "box_units": "fractions",
        "background": "first",
        "strides": (),
        "anchors": (),
        "variances": (0.1, 0.2),
        "min_score": 0.01,
        "nms_iou": 0.45,
        "max_detections": 200,
    },
    nhwc_defaults=value_range("-1..1"),
    free_size_defaults={"width": 300, "height": 300},
    boxes_are_computed=True,
)
BOXES_SCORES = Family(
    "decoded boxes and scores",
    partial(_recognise, "boxes-scores"),
    _decode,
    {**value_range("-1..1"), "min_score": 0.01, "nms_iou": 0.45, "max_detections": 200},
)

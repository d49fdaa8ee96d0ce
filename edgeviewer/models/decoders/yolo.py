"""YOLO heads that give one tensor of candidates: box, perhaps objectness, then class scores."""

from functools import partial
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, Settings, value_range
from edgeviewer.runtimes.session import Tensors

_USUAL_CLASS_COUNTS = (80, 20)
_LARGEST_RAW_OFFSET = 12
_MOST_QUERIES = 1000


class _Head(NamedTuple):
    name: str
    transposed: bool  # attributes run down the columns: [1, attributes, rows]
    rows: Array  # of all probe frames
    row_count: int
    extras: int  # mask coefficients or key points after the classes


def _find_head(probe: Probe) -> _Head | None:
    tables = [
        n for n, shape in probe.shapes.items() if len(shape) > 1 and sum(s > 1 for s in shape) <= 2
    ]
    if len(tables) != 1 or np.prod(probe.shapes[tables[0]][:-2]) != 1:
        return None
    extras = _extra_columns(probe, tables[0])

    first, last = probe.shapes[tables[0]][-2:]
    heads = [
        _Head(tables[0], transposed, probe.rows(tables[0], transposed), rows, extras)
        for transposed, rows, columns in ((False, first, last), (True, last, first))
        if columns - extras >= 5
    ]
    heads = [head for head in heads if len(head.rows)]
    return max(heads, key=lambda head: _likelihood(head, probe), default=None)


def _likelihood(head: _Head, probe: Probe) -> tuple[bool, ...]:
    """That the tensor is to be read this way round, strongest evidence first."""
    columns = head.rows.shape[1] - head.extras
    scores = head.rows[:, 4:columns]
    best_box = head.rows[scores.max(axis=1).argmax(), :4]
    return (
        bool(probe.name_count) and columns - probe.name_count in (4, 5),
        parts.is_probability(scores) and bool(scores.any() and best_box.any()),
        any(parts.strides_for(head.row_count, probe.size, per_cell) for per_cell in (1, 3)),
        columns < head.row_count,
    )


def _extra_columns(probe: Probe, head: str) -> int:
    match probe.metadata.get("kpt_shape"):
        case [points, values]:
            return int(points) * int(values)
    prototypes = [shape for name, shape in probe.shapes.items() if name != head and len(shape) == 4]
    return prototypes[0][1 if probe.layout == "nchw" else 3] if len(prototypes) == 1 else 0


def _has_objectness(head: _Head, probe: Probe) -> tuple[bool, str]:
    after_box = head.rows.shape[1] - head.extras - 4
    if after_box == 1:
        return False, "one score"
    if after_box - probe.name_count in (0, 1) and probe.name_count:
        return after_box > probe.name_count, f"{probe.name_count} names"
    if parts.strides_for(head.row_count, probe.size, 3):
        return True, "three anchors a cell"
    for count in _USUAL_CLASS_COUNTS:
        if after_box - count in (0, 1):
            return after_box > count, f"{count} classes"
    # Class scores that rely on objectness stay high where there is nothing.
    if np.median(head.rows[:, 5 : 4 + after_box].max(axis=1)) > 0.05:
        return True, "high class scores on background"
    if head.rows[:, 2:4].min() < -0.05:
        return True, "logarithmic sizes"
    if after_box - probe.dataset_class_count in (0, 1) and probe.dataset_class_count:
        return after_box > probe.dataset_class_count, "the dataset's class count"
    return not head.transposed, "the order of its axes"


def _is_raw(head: _Head, probe: Probe) -> bool:
    strides = parts.strides_for(head.row_count, probe.size)
    boxes = head.rows[: head.row_count, :4]
    if not strides or np.nanmax(boxes) > _LARGEST_RAW_OFFSET:
        return False
    cell = parts.cells(probe.size, strides)
    return not np.corrcoef(boxes[:, 0], cell[:, 0] * cell[:, 2])[0, 1] > 0.8


def _kind(head: _Head, probe: Probe) -> tuple[str, str]:
    objectness, reason = _has_objectness(head, probe)
    one_per_cell = parts.strides_for(head.row_count, probe.size)
    if not objectness:
        queries = not one_per_cell and not head.transposed and head.row_count <= _MOST_QUERIES
        if queries and np.abs(head.rows[:, :4]).max() <= 1:
            return "rt-detr-rows", "a few queries with fractional boxes"
        return "yolov8", f"no objectness ({reason})"
    if _is_raw(head, probe):
        return "yolox", f"objectness ({reason}) and offsets within cells"
    return "yolox-decoded" if one_per_cell else "yolov5", f"objectness ({reason}) and decoded boxes"


def _recognise(family: str, objectness: bool, probe: Probe) -> Findings | None:
    if not (head := _find_head(probe)):
        return None
    kind, reason = _kind(head, probe)
    if kind != family and not probe.family_is_stated:
        return None
    shape = probe.describe(head.name)
    last_class = head.rows.shape[1] - head.extras
    found: Findings = {
        "decoder": (family, f"{shape}: {reason}"),
        "outputs": ((head.name,), shape),
        "transposed": (head.transposed, f"{head.row_count} candidates"),
        "class_count": (last_class - 4 - objectness, shape),
        **parts.find_activation(head.rows[:, 4:last_class], "sigmoid"),
    }
    if family != "yolox":
        return found | parts.find_units(head.rows[:, :4])
    if strides := parts.strides_for(head.row_count, probe.size):
        found["strides"] = (strides, f"{head.row_count} cells")
    return found


def _table(outputs: Tensors, spec: ModelSpec) -> tuple[str, Array]:
    """The head's name, and a row for each candidate."""
    name = spec.outputs[0] if spec.outputs else next(iter(outputs))
    table = outputs[name].reshape(outputs[name].shape[-2:])
    return name, table.T if spec.transposed else table


def _parts(objectness: bool, outputs: Tensors, spec: ModelSpec) -> dict[tuple[str, str], Array]:
    name, table = _table(outputs, spec)
    scores = parts.activate(table[:, 4:], spec.activation)
    return {
        (name, "boxes"): table[:, :4],
        (name, "scores"): scores[:, 1:] * scores[:, :1] if objectness else scores,
    }


def _decode(objectness: bool, outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    _, table = _table(outputs, spec)
    last = 4 + objectness + spec.class_count if spec.class_count else None
    scores = parts.activate(table[:, 4:last], spec.activation)
    if not objectness:
        rows, labels, kept = parts.above_floor(scores, spec)
    elif spec.decoder == "yolov5" and scores.shape[1] == 2:  # its only class is never trained
        rows, labels, kept = parts.above_floor(scores[:, :1], spec)
    else:
        rows, labels, kept = parts.above_floor(scores[:, 1:], spec, scores[:, 0])
    boxes = table[rows, :4]
    if spec.decoder == "yolox":
        boxes = parts.from_cells(boxes, parts.cells_of(rows, len(table), size, spec.strides))
    return Detections(boxes, labels, kept)


def _family(name: str, title: str, objectness: bool, defaults: Settings) -> Family:
    return Family(
        title,
        partial(_recognise, name, objectness),
        partial(_decode, objectness),
        {"box_layout": "cxcywh"} | defaults,
        parts=partial(_parts, objectness),
        boxes_are_computed=name == "yolox",
    )


_YOLOX = {
    "resize": "letterbox-top-left",
    "channels": "bgr",
    "multi_label": False,
    "nms_iou": 0.65,
    **value_range("0..255"),
}

YOLOV8 = _family("yolov8", "YOLOv8/11", False, {"resize": "letterbox", "nms_iou": 0.7})
YOLOV5 = _family("yolov5", "YOLOv5/v7", True, {"resize": "letterbox", "nms_iou": 0.65})
YOLOX = _family("yolox", "YOLOX", True, _YOLOX | {"strides": (8, 16, 32)})
YOLOX_DECODED = _family("yolox-decoded", "YOLOX (decoded)", True, _YOLOX)
RT_DETR_ROWS = _family("rt-detr-rows", "RT-DETR (Ultralytics)", False, {"resize": "stretch"})

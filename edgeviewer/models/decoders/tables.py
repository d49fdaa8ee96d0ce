"""Finished detections as rows of one table."""

from functools import partial
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, value_range
from edgeviewer.runtimes.session import Tensors


class _Columns(NamedTuple):
    width: int
    box: int
    score: int
    label: int

    @property
    def numbers_images(self) -> bool:
        return self.width == 7

    def filled(self, tensor: Array) -> Array:
        """Without what follows the end mark, a negative image number."""
        rows = tensor.reshape(-1, tensor.shape[-1])
        ends = np.flatnonzero(rows[:, 0] < 0)
        return rows[: ends[0]] if self.numbers_images and len(ends) else rows

    def describe(self, rows: Array) -> bool:
        whole = rows[:, [0, self.label] if self.numbers_images else [self.label]]
        return parts.is_whole(whole) and parts.is_probability(rows[:, self.score])


_END_TO_END = _Columns(6, box=0, score=4, label=5)
_YOLOV7 = _Columns(7, box=1, score=6, label=5)
_DETECTION_OUTPUT = _Columns(7, box=3, score=2, label=1)


def _recognise(columns: _Columns, probe: Probe) -> Findings | None:
    name, shape = next(iter(probe.shapes.items()))
    declared = columns is _END_TO_END and probe.metadata.get("end2end") is True
    if len(shape) < 2 or not (declared or (shape[-1] == columns.width and len(probe.shapes) == 1)):
        return None
    rows = np.concatenate([columns.filled(frame[name]) for frame in probe.frames])
    if not (declared or probe.family_is_stated):
        on_grid = any(parts.strides_for(shape[-2], probe.size, per_cell) for per_cell in (1, 3))
        is_vector = shape == (1, columns.width) and not np.any(rows == np.rint(rows))
        if (on_grid and len(shape) == 3) or is_vector or not columns.describe(rows):
            return None
        if columns.numbers_images and rows[:, 0].max(initial=0) >= (probe.inputs[0].shape[0] or 1):
            return None
        if columns is _DETECTION_OUTPUT and len(shape) == 2 and _YOLOV7.describe(rows):
            return None
    boxes = rows[:, columns.box : columns.box + 4]
    reason = f"{probe.describe(name)}: whole numbers in column {columns.label}"
    found: Findings = {"decoder": (None, reason), **parts.find_units(boxes)}
    if columns is _END_TO_END and not parts.look_like_corners(boxes):
        reason = "the second pair of box values is often below the first, as in RT-DETR"
        found |= {"box_layout": ("cxcywh", reason), "resize": ("stretch", reason)}
    if count := probe.metadata.get("class_count"):
        found["class_count"] = (count, "the DetectionOutput layer's inputs")
    return found


def _decode(columns: _Columns, outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    rows = columns.filled(next(iter(outputs.values())))
    labels = np.rint(rows[:, columns.label]).astype(np.int32)
    return Detections(rows[:, columns.box : columns.box + 4], labels, rows[:, columns.score])


def _rows_of_image(outputs: Tensors, slot: int, slots: int) -> Tensors:
    name, tensor = next(iter(outputs.items()))
    rows = _DETECTION_OUTPUT.filled(tensor)
    return {name: rows[rows[:, 0] == slot]}


END_TO_END = Family(
    "NMS-free YOLO",
    partial(_recognise, _END_TO_END),
    partial(_decode, _END_TO_END),
    {"resize": "letterbox"},
    finished=True,
)
YOLOV7_END_TO_END = Family(
    "YOLOv7 (end to end)",
    partial(_recognise, _YOLOV7),
    partial(_decode, _YOLOV7),
    {"resize": "letterbox"},
    select=_rows_of_image,
    finished=True,
)
DETECTION_OUTPUT = Family(
    "DetectionOutput",
    partial(_recognise, _DETECTION_OUTPUT),
    partial(_decode, _DETECTION_OUTPUT),
    {"channels": "bgr", **value_range("0..255")},
    numbering="ids",
    select=_rows_of_image,
    finished=True,
)

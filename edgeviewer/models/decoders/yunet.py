"""YuNet: class, objectness and box outputs for each stride, with boxes coded as in YOLOX."""

import numpy as np

from edgeviewer.core.objects import Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, value_range
from edgeviewer.runtimes.session import Tensors

_STRIDES = (8, 16, 32)
_ROLES = ("cls", "obj", "bbox")


def _recognise(probe: Probe) -> Findings | None:
    if not all(f"{role}_{stride}" in probe.shapes for role in _ROLES for stride in _STRIDES):
        return None
    return {
        "decoder": (None, "cls, obj and bbox outputs for strides 8, 16 and 32"),
        "class_count": (probe.shapes["cls_8"][-1], probe.describe("cls_8")),
    }


def _decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    scores, objectness, offsets = (
        np.concatenate([outputs[f"{role}_{stride}"][0] for stride in _STRIDES]) for role in _ROLES
    )
    rows, labels, kept = parts.above_floor(scores, spec, objectness[:, 0])
    cell = parts.cells_of(rows, len(scores), size, _STRIDES)
    return Detections(parts.from_cells(offsets[rows], cell), labels, kept)


YUNET = Family(
    "YuNet",
    _recognise,
    _decode,
    {
        **value_range("0..255"),
        "channels": "bgr",
        "resize": "letterbox-top-left",
        "pad": 0,
        "box_layout": "cxcywh",
        "nms_iou": 0.45,
    },
    boxes_are_computed=True,
)

"""Darknet's YOLO layers as OpenCV returns them: a table of decoded rows for each stride."""

import numpy as np

from edgeviewer.core.objects import Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.session import Tensors


def _recognise(probe: Probe) -> Findings | None:
    shapes = probe.shapes.values()
    widths = {shape[-1:] for shape in shapes}
    if (
        len(shapes) < 2
        or len(widths) != 1
        or any(len(shape) != 2 or shape[1] < 6 for shape in shapes)
    ):
        return None
    if not parts.strides_for(sum(shape[0] for shape in shapes), probe.size, 3):
        return None
    described = probe.describe(*probe.shapes)
    return {
        "decoder": (None, f"{described}: three anchors a cell"),
        "class_count": (min(widths)[0] - 5, described),
    }


def _decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    table = np.concatenate([tensor.reshape(-1, tensor.shape[-1]) for tensor in outputs.values()])
    rows, labels, scores = parts.above_floor(table[:, 5:], spec)  # already times objectness
    return Detections(table[rows, :4], labels, scores)


DARKNET = Family(
    "Darknet",
    _recognise,
    _decode,
    {"box_layout": "cxcywh", "box_units": "fractions", "nms_iou": 0.6},
)

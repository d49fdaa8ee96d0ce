"""Finished detections as separate lists: boxes, scores, classes and perhaps a count."""

from functools import partial

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, value_range
from edgeviewer.runtimes.session import Tensors

_TF_NAMES = ("detection_boxes", "detection_scores", "detection_classes", "num_detections")


def _by_tf_names(outputs: Tensors) -> tuple[str, ...]:
    plain = {name.split(":")[0]: name for name in outputs}
    return tuple(plain[name] for name in _TF_NAMES) if plain.keys() >= set(_TF_NAMES) else ()


def _score_likeness(name: str, values: Array) -> tuple[bool, ...]:
    return (
        values.dtype.kind == "f",
        not any(word in name.lower() for word in ("class", "label", "categ")),
        not parts.is_whole(values),
        parts.is_probability(values),
        bool(values.any()),
    )


def _assign(frames: list[Tensors]) -> tuple[tuple[str, ...], bool]:
    """The names of boxes, scores, classes and count, and whether the evidence settles them."""
    outputs = frames[0]
    if named := _by_tf_names(outputs):
        return named, True
    boxed = [name for name, one in outputs.items() if one.ndim in (2, 3) and one.shape[-1] == 4]
    if not boxed:
        return (), False
    boxes = max(boxed, key=lambda name: outputs[name].ndim)
    others = [name for name in outputs if name != boxes]
    lists = [name for name in others if outputs[name].shape == outputs[boxes].shape[:-1]]
    counts = [name for name in others if name not in lists and outputs[name].size == 1]
    if len(lists) != 2:
        return (), False
    likeness = {
        name: _score_likeness(name, np.concatenate([_filled(one, name, counts) for one in frames]))
        for name in lists
    }
    labels, scores = sorted(lists, key=likeness.__getitem__)
    return (boxes, scores, labels, *counts[:1]), likeness[labels][:4] != likeness[scores][:4]


def _filled(outputs: Tensors, name: str, counts: list[str]) -> Array:
    return outputs[name].ravel()[: int(outputs[counts[0]].item()) if counts else None]


def _kind(probe: Probe, names: tuple[str, ...]) -> str:
    if _by_tf_names(probe.frames[0]):
        return "tf-object-detection"
    if len(probe.shapes[names[0]]) == 2:
        return "torchvision"
    return "tflite-postprocess" if len(names) == 4 else "rt-detr-lists"


def _recognise(family: str, probe: Probe) -> Findings | None:
    names, settled = _assign(probe.frames)
    if not names or (_kind(probe, names) != family and not probe.family_is_stated):
        return None
    boxes = np.concatenate([_read(frame, names).boxes for frame in probe.frames])
    found: Findings = {"decoder": (None, probe.describe(*names)), **parts.find_units(boxes)}
    if settled:
        found["outputs"] = (names, "boxes, scores, classes and count, told by names and values")
    return found


def _read(outputs: Tensors, names: tuple[str, ...]) -> Detections:
    boxes, scores, labels, *counts = names
    kept = _filled(outputs, scores, counts)
    whole = np.rint(_filled(outputs, labels, counts)).astype(np.int32)
    return Detections(outputs[boxes].reshape(-1, 4)[: len(kept)], whole, kept)


def _decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    return _read(outputs, spec.outputs or _assign([outputs])[0])


def _indexed_names(outputs: Tensors) -> tuple[str, ...]:
    """Boxes [b, n, 4], scores [b, classes, n] and integer rows of (image, class, box)."""
    whole = [n for n, one in outputs.items() if one.dtype.kind == "i" and one.shape[-1:] == (3,)]
    floats = [name for name, one in outputs.items() if one.dtype.kind == "f" and one.ndim == 3]
    if len(whole) != 1 or len(floats) != 2:
        return ()
    for boxes, scores in (floats, floats[::-1]):
        if outputs[boxes].shape[1:] == (outputs[scores].shape[2], 4):
            return boxes, scores, whole[0]
    return ()


def _recognise_indexed(probe: Probe) -> Findings | None:
    if not (names := _indexed_names(probe.frames[0])):
        return None
    shapes = probe.describe(*names)
    count = (probe.shapes[names[1]][1], shapes)
    return {
        "decoder": (None, shapes),
        "class_count": count,
        **parts.find_units(probe.rows(names[0])),
    }


def _decode_indexed(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    boxes, scores, indices = (outputs[name] for name in _indexed_names(outputs))
    image, labels, rows = indices.reshape(-1, 3).T
    return Detections(boxes[image, rows], labels, scores[image, labels, rows])


def _indices_of_image(outputs: Tensors, slot: int, slots: int) -> Tensors:
    _, _, name = _indexed_names(outputs)
    indices = outputs[name].reshape(-1, 3)
    return outputs | {name: indices[indices[:, 0] == slot]}


def _only_image(outputs: Tensors, slot: int, slots: int) -> Tensors:
    if slots > 1:
        raise ValueError("its lists do not say which image of a batch they belong to")
    return outputs


TFLITE_POSTPROCESS = Family(
    "TFLite detection post-process",
    partial(_recognise, "tflite-postprocess"),
    _decode,
    {"box_layout": "yxyx", **value_range("-1..1")},
    numbering="ids-from-zero",
    finished=True,
)
TF_OBJECT_DETECTION = Family(
    "TensorFlow Object Detection API",
    partial(_recognise, "tf-object-detection"),
    _decode,
    {"box_layout": "yxyx", **value_range("0..255")},
    numbering="ids",
    free_size_defaults={"resize": "native", "size_multiple": 1},
    finished=True,
)
TORCHVISION = Family(
    "torchvision",
    partial(_recognise, "torchvision"),
    _decode,
    {},
    numbering="ids",
    select=_only_image,
    free_size_defaults={"resize": "native", "size_multiple": 1},
    finished=True,
)
RT_DETR_LISTS = Family(
    "RT-DETR/D-FINE (authors' export)",
    partial(_recognise, "rt-detr-lists"),
    _decode,
    {"size_order": "wh"},
    look_alikes={"height before width": {"size_order": "hw"}},
    finished=True,
)
YOLOV3_INDEXED = Family(
    "YOLOv3 (ONNX model zoo)",
    _recognise_indexed,
    _decode_indexed,
    {
        "resize": "letterbox",
        "pad": 128,
        "sampling": "bicubic",
        "box_layout": "yxyx",
        "size_order": "hw",
    },
    select=_indices_of_image,
    free_size_defaults={"width": 416, "height": 416},
    finished=True,
)

"""One score for each class."""

import numpy as np

from edgeviewer.core.objects import Detections
from edgeviewer.models.decoders import parts
from edgeviewer.models.decoders.family import Family, Findings, Probe
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, value_range
from edgeviewer.runtimes.session import Tensors

_SPARE = 3  # so that five are left when a background class is dropped


def _recognise(probe: Probe) -> Findings | None:
    name = "logits" if "logits" in probe.shapes else next(iter(probe.shapes))
    sizes = [size for size in probe.shapes[name] if size != 1]
    alone = len(probe.shapes) == 1 or name == "logits" or probe.family_is_stated
    is_one_row_table = len(probe.shapes[name]) == 3 or "pred_boxes" in probe.shapes
    if len(sizes) != 1 or not alone or (is_one_row_table and not probe.family_is_stated):
        return None
    return {
        "decoder": (None, f"{probe.describe(name)}: one score for each class"),
        "outputs": ((name,), probe.describe(name)),
        "class_count": (sizes[0], probe.describe(name)),
        **parts.find_activation(probe.rows(name), "softmax"),
    }


def _decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
    values = (outputs[spec.outputs[0]] if spec.outputs else next(iter(outputs.values()))).ravel()
    if np.isnan(values).any():
        raise FloatingPointError
    best = np.argsort(-values.astype(np.float64), kind="stable")[: spec.max_detections + _SPARE]
    return Detections(np.zeros((len(best), 4)), best, parts.activate(values, spec.activation)[best])


CLASSIFIER = Family(
    "classifiers",
    _recognise,
    _decode,
    {"resize": "crop", "sampling": "antialiased", "max_detections": 5, **value_range("ImageNet")},
    nhwc_defaults={"sampling": "half-pixel", **value_range("-1..1")},
    free_size_defaults={"width": 224, "height": 224},
    boxes_are_computed=True,
)

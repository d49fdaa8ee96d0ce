"""The user's own decoder: a Python file with one function, run only with their consent."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from edgeviewer.core.errors import ConsentNeededError, EdgeviewerError
from edgeviewer.core.files import read_text
from edgeviewer.core.objects import Detections
from edgeviewer.models.decoders.family import Family
from edgeviewer.models.preprocess import Size
from edgeviewer.models.settings import checked
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.session import Tensors, blamed_on

_CONTRACT = "Define decode(outputs, width, height) to return boxes [n, 4], scores [n], classes [n]."


def script_family(path: Path, allow_code: bool) -> Family:
    if not allow_code:
        fix = "Read it, and if you trust it, allow it to run (--allow-code)."
        raise ConsentNeededError(path, "is Python code that the model's spec asks to run", fix)
    return _load(path)


@cache
def _load(path: Path) -> Family:
    namespace: dict[str, Any] = {"__name__": "edgeviewer_user_decoder", "__file__": str(path)}
    source = read_text(path)
    with blamed_on(path, "cannot be loaded", _CONTRACT):
        exec(compile(source, path, "exec"), namespace)
    if not callable(namespace.get("decode")):
        raise EdgeviewerError(path, "has no decode function", _CONTRACT)

    def decode(outputs: Tensors, spec: ModelSpec, size: Size) -> Detections:
        with blamed_on(path, "failed", _CONTRACT):
            boxes, scores, labels = map(np.asarray, namespace["decode"](outputs, *size))
            count = len(scores)
            return Detections(
                boxes.reshape(count, 4),
                labels.reshape(count).astype(np.int32),
                scores.reshape(count),
            )

    defaults = {"nms_iou": 0.65} | checked(namespace.get("SETTINGS", {}), path)
    return Family(path.name, lambda probe: None, decode, defaults)

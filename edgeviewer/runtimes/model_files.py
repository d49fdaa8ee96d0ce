"""Which files a model consists of. Hashes, devices and the checks on outputs all ask here."""

from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import sha256
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.registry import PARTNERS

# A description and its weights, either of which may be opened.
_PAIRS = ((".cfg", ".weights"), (".prototxt", ".caffemodel"))


def files_of(model: Path) -> list[Path]:
    """Return the file that describes the model, followed by those that hold its weights."""
    suffix = model.suffix.lower()
    if suffix == ".onnx":
        return [model, *onnx_file.external_weights(model)]
    for pair in _PAIRS:
        if suffix in pair:
            return [_sibling(model, wanted) for wanted in pair]
    if suffix in PARTNERS:
        weights = model.with_suffix(PARTNERS[suffix])
    elif suffix == ".mnn":
        weights = model.with_name(model.name + ".weight")
    else:
        return [model]
    return [model, weights] if weights.is_file() else [model]


def content_hash(model: Path) -> str:
    return sha256(files_of(model))


def _sibling(model: Path, suffix: str) -> Path:
    if model.suffix.lower() == suffix:
        return model
    if model.with_suffix(suffix).is_file():
        return model.with_suffix(suffix)
    candidates = list(model.parent.glob(f"*{suffix}"))
    if len(candidates) == 1:
        return candidates[0]
    raise EdgeviewerError(model, f"needs its {suffix} file", f"Put {model.stem}{suffix} beside it.")

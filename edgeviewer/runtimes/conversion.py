"""Getting a model into the format of another runtime, once."""

import hashlib
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.files import sha256
from edgeviewer.core.places import cache_folder
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.interpreters import interpreter_for
from edgeviewer.runtimes.registry import PYTORCH_SUFFIXES
from edgeviewer.runtimes.remote import Worker, in_python
from edgeviewer.runtimes.session import Shape

# For each target format: the converter, and the runtime in whose Python it runs.
_FROM_ONNX = {
    ".mnn": ("onnx_to_mnn", "mnn"),
    ".xml": ("onnx_to_openvino", "openvino"),
    ".param": ("onnx_to_ncnn", "ncnn"),
}
_FROM_PYTORCH = {
    ".onnx": ("pytorch_to_onnx", "pytorch"),
    ".pte": ("pytorch_to_executorch", "executorch"),
}


def targets_of(model: Path) -> list[str]:
    suffix = model.suffix.lower()
    return (
        [*_FROM_PYTORCH, *_FROM_ONNX]
        if suffix in PYTORCH_SUFFIXES
        else [*_FROM_ONNX] * (suffix == ".onnx")
    )


def check_target(model: Path, suffix: str) -> None:
    if suffix not in targets_of(model):
        fix = "ONNX converts to .mnn, .xml and .param; PyTorch to those, .onnx and .pte."
        raise EdgeviewerError(
            model, f"cannot be converted to {suffix or 'a file without a suffix'}", fix
        )


def converted(
    model: Path,
    suffix: str,
    shapes: dict[str, Shape],
    python: str = "",
    size: tuple[int, int] | None = None,
) -> Path:
    """In the cache, with any weights file beside it. `python` is where the last converter lives."""
    check_target(model, suffix)
    key = f"{sha256(onnx_file.with_weights(model))} {shapes}"
    if model.suffix.lower() in PYTORCH_SUFFIXES:
        if suffix not in _FROM_PYTORCH:
            return converted(converted(model, ".onnx", shapes, size=size), suffix, {}, python)
        converter, runtime = _FROM_PYTORCH[suffix]
        return cached(
            f"{key} {size}",
            model,
            suffix,
            converter,
            interpreter_for(runtime, python),
            inputs=list(shapes.items()),
            size=size,
        )
    if (found := _place(key, suffix)).is_file():
        return found
    with tempfile.TemporaryDirectory() as scratch:  # converters litter beside their input
        source = Path(scratch, "model.onnx")
        loaded = onnx_file.load(model, shapes)
        if suffix == ".param":
            onnx_file.pool_strided_slices(loaded.graph)
        source.write_bytes(loaded.SerializeToString())
        inputs, outputs, metadata = onnx_file.describe(source)
        ends: dict[str, Any] = {
            side: [(one.name, one.shape) for one in tensors]
            for side, tensors in (("inputs", inputs), ("outputs", outputs))
        }
        converter, runtime = _FROM_ONNX[suffix]
        try:
            return cached(
                key,
                source,
                suffix,
                converter,
                interpreter_for(runtime, python),
                metadata=metadata,
                **ends,
            )
        except EdgeviewerError as error:
            raise EdgeviewerError(
                model if error.source == str(source) else error.source, error.cause, error.fix
            ) from error


def _place(key: str, suffix: str, name: str = "model") -> Path:
    return (
        cache_folder()
        / "converted"
        / hashlib.sha256((key + suffix).encode()).hexdigest()[:32]
        / f"{name}{suffix}"
    )


def cached(
    key: str,
    source: Path,
    suffix: str,
    converter: str,
    python: str,
    name: str = "model",
    **options: Any,
) -> Path:
    if (target := _place(key, suffix, name)).is_file():
        return target
    with writing(target):
        target.parents[1].mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=target.parents[1], prefix="."))
    try:
        with Worker(in_python(python or sys.executable), source) as worker:
            worker.ask(
                "convert",
                None,
                converter=converter,
                source=str(source),
                target=str(scratch / target.name),
                **options,
            )
        with suppress(OSError):  # another process got there first
            scratch.rename(target.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return target

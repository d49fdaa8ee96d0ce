"""Getting a model into the format of another runtime, once."""

import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from edgeviewer.core import cache
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, write_bytes
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.interpreters import builds_in, interpreter_for
from edgeviewer.runtimes.model_files import content_hash
from edgeviewer.runtimes.registry import PYTORCH_SUFFIXES
from edgeviewer.runtimes.remote import Worker, in_python
from edgeviewer.runtimes.session import Shape


class Converter(NamedTuple):
    function: str  # in converters.py
    runtime: str  # in whose Python it runs
    modules: tuple[str, ...]  # whose versions its result depends on


_HASH = "sha256"
# By the suffix of the result.
_FROM_ONNX = {
    ".mnn": Converter("onnx_to_mnn", "mnn", ("MNN",)),
    ".xml": Converter("onnx_to_openvino", "openvino", ("openvino",)),
    ".param": Converter("onnx_to_ncnn", "ncnn", ("pnnx", "ncnn")),
}
_FROM_PYTORCH = {
    ".onnx": Converter("pytorch_to_onnx", "pytorch", ("torch", "onnxscript")),
    ".pte": Converter("pytorch_to_executorch", "executorch", ("torch", "executorch")),
}
_FROM_CHECKPOINT = Converter("checkpoint_to_onnx", "pytorch", ())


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
    is_pytorch = model.suffix.lower() in PYTORCH_SUFFIXES
    if is_pytorch and suffix not in _FROM_PYTORCH:
        return converted(converted(model, ".onnx", shapes, size=size), suffix, {}, python)
    converter = (_FROM_PYTORCH if is_pytorch else _FROM_ONNX)[suffix]
    python = interpreter_for(converter.runtime, python)
    size = size if is_pytorch else None
    builds = builds_in(python, converter.modules)
    entry = cache.Entry("converted", content_hash(model), shapes, size, converter, builds)
    target = entry.hold() / f"model{suffix}"
    if entry.folder.exists():
        if _is_whole(target):
            return target
        entry.discard()
    with entry.filling() as folder:
        made = folder / target.name
        if is_pytorch:
            _run(converter, python, model, made, inputs=list(shapes.items()), size=size)
        else:
            _convert_onnx(converter, python, model, made, shapes)
        write_bytes(made.with_name(_HASH), content_hash(made).encode())
    return target


def _is_whole(made: Path) -> bool:
    """A power cut can leave files that are short, for which the model would get the blame."""
    try:
        return read_bytes(made.with_name(_HASH)) == content_hash(made).encode()
    except EdgeviewerError:
        return False


def exported(checkpoint: Path, name: str) -> Path:
    """Return the ONNX export of a downloaded checkpoint, whose folder is named by its commit.

    Runs and specs refer to the export as their model, so a newer PyTorch does not replace it.
    """
    entry = cache.Entry("converted", checkpoint, name, _FROM_CHECKPOINT)
    target = entry.hold() / f"{name}.onnx"
    if not target.is_file():
        with entry.filling() as folder:
            python = interpreter_for(_FROM_CHECKPOINT.runtime)
            _run(_FROM_CHECKPOINT, python, checkpoint, folder / target.name)
    return target


def _convert_onnx(
    converter: Converter, python: str, model: Path, target: Path, shapes: dict[str, Shape]
) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # converters litter beside their input
        source = Path(scratch, "model.onnx")
        loaded = onnx_file.load(model, shapes)
        if target.suffix == ".param":
            onnx_file.pool_strided_slices(loaded.graph)
        source.write_bytes(loaded.SerializeToString())
        inputs, outputs, metadata = onnx_file.describe(source)
        try:
            _run(
                converter,
                python,
                source,
                target,
                metadata=metadata,
                inputs=[(tensor.name, tensor.shape) for tensor in inputs],
                outputs=[(tensor.name, tensor.shape) for tensor in outputs],
            )
        except EdgeviewerError as error:
            if error.source != str(source):
                raise
            raise EdgeviewerError(model, error.cause, error.fix) from error


def _run(converter: Converter, python: str, source: Path, target: Path, **options: Any) -> None:
    with Worker(in_python(python or sys.executable), source) as worker:
        worker.ask(
            "convert",
            converter=converter.function,
            source=str(source),
            target=str(target),
            **options,
        )

"""From a file and a backend to a session: choosing the runtime, converting, and loading."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from msgspec import structs

from edgeviewer.core import cache
from edgeviewer.core.backend import Backend, Precision
from edgeviewer.core.errors import ConsentNeededError, EdgeviewerError, reading, writing
from edgeviewer.core.files import sha256
from edgeviewer.core.processes import this_machine
from edgeviewer.runtimes import conversion, onnx_file
from edgeviewer.runtimes.deploy import backends_on, open_on_device
from edgeviewer.runtimes.interpreters import availability, builds_in, interpreter_for
from edgeviewer.runtimes.links import link_to
from edgeviewer.runtimes.model_files import content_hash
from edgeviewer.runtimes.native import Loading
from edgeviewer.runtimes.registry import (
    MODEL_SUFFIXES,
    PYTORCH_SUFFIXES,
    RUNTIMES,
    runtime_called,
    session_class,
)
from edgeviewer.runtimes.remote import RemoteSession, in_python
from edgeviewer.runtimes.runner import RunnerSession
from edgeviewer.runtimes.runner_file import Runner, read_runner
from edgeviewer.runtimes.session import Session, Shape
from edgeviewer.runtimes.weight_types import weight_type


def _format_for(model: Path, runtime: str) -> str | None:
    """The model's own, or else one that it converts to."""
    formats = (model.suffix.lower(), *conversion.targets_of(model))
    return next((one for one in formats if one in RUNTIMES[runtime].suffixes), None)


def readers_of(model: Path) -> list[str]:
    """Those that need no conversion come first."""
    able = [name for name in RUNTIMES if _format_for(model, name)]
    return sorted(able, key=lambda name: model.suffix.lower() not in RUNTIMES[name].suffixes)


def check_consent(model: Path, allow_code: bool) -> None:
    if model.suffix.lower() in PYTORCH_SUFFIXES and not allow_code:
        fix = "If you trust where it came from, allow it to run (--allow-code)."
        raise ConsentNeededError(
            model, "is a PyTorch file, which can run any code when loaded", fix
        )


def runner_for(
    model: Path, backend: Backend, shapes: dict[str, Shape], allow_code: bool
) -> tuple[Runner, dict[str, str]]:
    """Tensors that its file leaves out are learnt by running `model` here, as is the metadata."""
    runner, metadata = read_runner(Path(backend.runner)), {}
    if not (runner.inputs and runner.outputs):
        here = open_session(model, Backend(threads=1), shapes, allow_code)
        inputs = [replace(one, shape=tuple(size or 1 for size in one.shape)) for one in here.inputs]
        if any(None in one.shape[1:] for one in here.inputs):
            raise EdgeviewerError(
                model,
                "has an input of free size",
                "State `inputs` and `outputs` in the runner's file.",
            )
        given = here.infer(
            {one.name: np.zeros([size or 1 for size in one.shape], one.dtype) for one in inputs}
        )
        outputs = [replace(one, shape=given[one.name].shape) for one in here.outputs]
        runner = structs.replace(
            runner, inputs=runner.inputs or tuple(inputs), outputs=runner.outputs or tuple(outputs)
        )
        metadata = here.metadata
        here.close()
    return structs.replace(runner, model=runner.model or str(model)), metadata


def _default_runtime(model: Path, backend: Backend) -> str:
    python = backend.python
    direct = [name for name in RUNTIMES if model.suffix.lower() in RUNTIMES[name].suffixes]
    if backend.target:
        present = (one.runtime for one in backends_on(backend, direct) if one.available)
        return next(present, direct[0])
    for name in direct if len(direct) > 1 else ():
        with suppress(EdgeviewerError):
            if (
                availability(name, python).available
                if interpreter_for(name, python)
                else session_class(name)
            ):
                return name
    return direct[0]


def open_session(
    model: Path,
    backend: Backend,
    shapes: dict[str, Shape] | None = None,
    allow_code: bool = False,
    size: tuple[int, int] | None = None,
) -> Session:
    """`shapes` reshape inputs; None in one leaves that dimension free.

    `size` is the width and height at which to convert a PyTorch model that does not state its own.
    """
    with reading(model):
        model.open("rb").close()
    for library in backend.libraries:
        with reading(library):
            Path(library).open("rb").close()
    if backend.runner:
        runner, metadata = runner_for(model, backend, shapes or {}, allow_code)
        native_runner = RunnerSession(model, runner, link_to(backend.target))
        native_runner.metadata = metadata
        return native_runner
    if not (readers := readers_of(model)):
        fix = f"Open a file that ends in {', '.join(MODEL_SUFFIXES)}."
        raise EdgeviewerError(model, "is not in a model format that edgeviewer runs", fix)
    if backend.precision not in (None, *get_args(Precision)):
        raise EdgeviewerError(backend.precision, "is not a precision", "Choose f32, f16 or bf16.")
    check_consent(model, allow_code)
    backend = replace(backend, runtime=backend.runtime or _default_runtime(model, backend))
    title, shapes = runtime_called(backend.runtime).title, shapes or {}
    if not (suffix := _format_for(model, backend.runtime)):
        fix = f"Choose the backend {' or '.join(readers)}."
        raise EdgeviewerError(model, f"{title} does not read {model.suffix} files", fix)
    own_python = "" if backend.target else backend.python
    python = interpreter_for(backend.runtime, own_python)
    # Before the slow conversion, so that a missing runtime fails at once.
    native = None if python or backend.target else session_class(backend.runtime)

    path = model
    if suffix != model.suffix.lower():
        reads_onnx = suffix == ".onnx"  # then PyTorch converts it, not this runtime's Python
        path = conversion.converted(model, suffix, shapes, "" if reads_onnx else own_python, size)
    # OpenCV tells nothing about a model, and ncnn's format has no place for metadata.
    described = path if suffix == ".onnx" else model
    needs_telling = backend.runtime in ("opencv", "ncnn") and described.suffix.lower() == ".onnx"
    declared, _, metadata = onnx_file.describe(described) if needs_telling else ([], [], {})
    loading = Loading(
        title,
        shapes if path == model or backend.runtime == "ncnn" else {},
        tuple(declared),
        _compile_cache(path, backend, shapes, python),
    )
    try:
        session = (
            native(path, backend, loading)
            if native
            else open_on_device(path, backend, loading)
            if backend.target
            else RemoteSession(path, backend, loading, in_python(python))
        )
    except EdgeviewerError as error:
        if path == model or error.source != str(path):
            raise
        raise EdgeviewerError(
            model, f"was converted to {suffix}, but {error.cause}", error.fix
        ) from error
    if loading.cache:
        cache.trim()
    session.metadata = metadata | session.metadata
    session.used = session.used.with_weights(weight_type(described))
    if path != model:
        session.conversions = [path]
        session.model = model
    return session


def _compile_cache(model: Path, backend: Backend, shapes: dict[str, Shape], python: str) -> str:
    """Return the folder for this model's compiled form, or nothing if none is to be kept."""
    if not backend.compile_cache or backend.target:
        return ""
    entry = cache.Entry(
        "compiled",
        content_hash(model),
        shapes,
        str(backend),
        [sha256([Path(library)]) for library in backend.libraries],
        builds_in(python, [RUNTIMES[backend.runtime].module]),
        this_machine(),
    )
    with writing(entry.folder):
        entry.folder.mkdir(parents=True, exist_ok=True)
    return str(entry.hold())

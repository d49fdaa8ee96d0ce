"""Inference runtimes behind one interface. Each is imported only when it is used."""

import importlib
import os
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from edgeviewer.core.backend import Backend
from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.runtimes.session import Session, blamed_on

# Both report usage from their first import unless told not to.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"


class Runtime(NamedTuple):
    title: str
    session: str  # the Session subclass, in the module named like the runtime
    requirement: str
    suffixes: tuple[str, ...]


# Where several read a format, the first that is installed is the default.
RUNTIMES = {
    "onnxruntime": Runtime("ONNX Runtime", "OnnxRuntimeSession", "onnxruntime", (".onnx", ".ort")),
    "litert": Runtime("LiteRT", "LiteRtSession", "ai-edge-litert", (".tflite",)),
    "openvino": Runtime("OpenVINO", "OpenVinoSession", "openvino", (".xml", ".onnx", ".tflite")),
}
MODEL_SUFFIXES = tuple(dict.fromkeys(s for runtime in RUNTIMES.values() for s in runtime.suffixes))


class Availability(Struct, frozen=True):
    runtime: str
    title: str
    formats: tuple[str, ...]
    available: bool
    version: str = ""
    devices: tuple[str, ...] = ()
    reason: str = ""
    install: str = ""


def _session_class(name: str) -> type[Session]:
    if name not in RUNTIMES:
        raise EdgeviewerError(name, "is not a runtime", f"Choose from {', '.join(RUNTIMES)}.")
    runtime = RUNTIMES[name]
    try:
        module = importlib.import_module(f"{__name__}.{name}")
    except (ImportError, OSError) as error:
        missing = isinstance(error, ModuleNotFoundError)
        cause = "is not installed" if missing else f"does not load ({error})"
        fix = f"Install it with: pip install {runtime.requirement}"
        raise EdgeviewerError(runtime.title, cause, fix) from error
    found: type[Session] = getattr(module, runtime.session)
    return found


def availability(name: str) -> Availability:
    title, _, requirement, formats = RUNTIMES[name]
    try:
        session = _session_class(name)
    except EdgeviewerError as error:
        reason, install = error.cause.removeprefix("is "), f"pip install {requirement}"
        return Availability(name, title, formats, False, reason=reason, install=install)
    return Availability(name, title, formats, True, session.version(), tuple(session.devices()))


def readers_of(model: Path) -> list[str]:
    return [name for name, runtime in RUNTIMES.items() if model.suffix.lower() in runtime.suffixes]


def open_session(model: Path, backend: Backend) -> Session:
    with reading(model):
        model.open("rb").close()
    readers = readers_of(model)
    if not readers:
        fix = f"Open a file that ends in {', '.join(MODEL_SUFFIXES)}."
        raise EdgeviewerError(model, "is not in a model format that edgeviewer runs", fix)
    name = backend.runtime or next((n for n in readers if availability(n).available), readers[0])
    session = _session_class(name)
    if name not in readers:
        cause = f"{RUNTIMES[name].title} does not read {model.suffix} files"
        raise EdgeviewerError(model, cause, f"Choose the backend {' or '.join(readers)}.")
    title = RUNTIMES[name].title
    with blamed_on(model, f"{title} cannot load it", "Export it again, or try another backend."):
        return session(
            model, Backend(name, backend.devices, backend.precision, backend.threads), title
        )

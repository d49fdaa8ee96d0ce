"""The runtimes that there are. Each is imported only when it is used."""

import importlib
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.runtimes.native import NativeSession

PYTORCH_SUFFIXES = (".pt", ".pt2", ".torchscript")


class Runtime(NamedTuple):
    title: str
    session: str  # the NativeSession subclass, in the module named like the runtime
    install: str
    suffixes: tuple[str, ...]


# Where several read a format, the first that is installed is the default.
RUNTIMES = {
    "onnxruntime": Runtime(
        "ONNX Runtime", "OnnxRuntimeSession", "pip install onnxruntime", (".onnx", ".ort")
    ),
    "litert": Runtime("LiteRT", "LiteRtSession", "pip install ai-edge-litert", (".tflite",)),
    "openvino": Runtime(
        "OpenVINO", "OpenVinoSession", "pip install openvino", (".xml", ".onnx", ".tflite", ".pb")
    ),
    "mnn": Runtime("MNN", "MnnSession", "pip install MNN", (".mnn",)),
    "ncnn": Runtime("ncnn", "NcnnSession", "pip install ncnn", (".param",)),
    "opencv": Runtime(
        "OpenCV",
        "OpenCvSession",
        "pip install opencv-python-headless",
        (".onnx", ".cfg", ".weights", ".prototxt", ".caffemodel"),
    ),
    "executorch": Runtime("ExecuTorch", "ExecuTorchSession", "pip install executorch", (".pte",)),
    "pytorch": Runtime("PyTorch", "PyTorchSession", "pip install torch", PYTORCH_SUFFIXES),
    "armnn": Runtime(
        "Arm NN",
        "ArmNnSession",
        "apt-get install python3-pyarmnn libarmnn-cpuref-backend22",
        (".tflite",),
    ),
}
MODEL_SUFFIXES = tuple(dict.fromkeys(s for runtime in RUNTIMES.values() for s in runtime.suffixes))

# Formats that come as two files.
PARTNERS = {
    ".xml": ".bin",
    ".param": ".bin",
    ".cfg": ".weights",
    ".weights": ".cfg",
    ".prototxt": ".caffemodel",
    ".caffemodel": ".prototxt",
}


@dataclass(frozen=True)
class Availability:
    runtime: str
    title: str
    formats: tuple[str, ...]
    available: bool
    version: str = ""
    devices: tuple[str, ...] = ()
    precisions: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for each device
    reason: str = ""
    install: str = ""
    python: str = ""  # if it lives in another


def runtime_called(name: str) -> Runtime:
    if name not in RUNTIMES:
        raise EdgeviewerError(name, "is not a runtime", f"Choose from {', '.join(RUNTIMES)}.")
    return RUNTIMES[name]


def session_class(name: str) -> type[NativeSession]:
    runtime = runtime_called(name)
    try:
        module = importlib.import_module(f"{__package__}.{name}")
    except (ImportError, OSError) as error:
        cause = (
            "is not installed"
            if isinstance(error, ModuleNotFoundError)
            else f"does not load ({error})"
        )
        fix = (
            f"Install it ({runtime.install}), or name a Python that has it: "
            f"edgeviewer backends --use {name}=PYTHON"
        )
        raise EdgeviewerError(runtime.title, cause, fix) from error
    found: type[NativeSession] = getattr(module, runtime.session)
    return found


def local_availability(name: str) -> Availability:
    title, _, install, formats = runtime_called(name)
    try:
        session = session_class(name)
    except EdgeviewerError as error:
        return Availability(
            name, title, formats, False, reason=error.cause.removeprefix("is "), install=install
        )
    precisions = {device: tuple(session.precisions(device)) for device in session.devices()}
    return Availability(
        name, title, formats, True, session.version(), tuple(precisions), precisions
    )

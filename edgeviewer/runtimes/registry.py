"""The runtimes that there are. Each is imported only when it is used."""

import importlib
import importlib.util
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.runtimes import switch_telemetry_off
from edgeviewer.runtimes.native import NativeSession

PYTORCH_SUFFIXES = (".pt", ".pt2", ".torchscript")


class Runtime(NamedTuple):
    title: str
    session: str  # the NativeSession subclass, in the module named like the runtime
    module: str  # what the runtime is imported as
    install: str
    suffixes: tuple[str, ...]


# Where several read a format, the first that is installed is the default.
RUNTIMES = {
    "onnxruntime": Runtime(
        "ONNX Runtime",
        "OnnxRuntimeSession",
        "onnxruntime",
        "pip install onnxruntime",
        (".onnx", ".ort"),
    ),
    "litert": Runtime(
        "LiteRT", "LiteRtSession", "ai_edge_litert", "pip install ai-edge-litert", (".tflite",)
    ),
    "openvino": Runtime(
        "OpenVINO",
        "OpenVinoSession",
        "openvino",
        "pip install openvino",
        (".xml", ".onnx", ".tflite", ".pb"),
    ),
    "mnn": Runtime("MNN", "MnnSession", "MNN", "pip install MNN", (".mnn",)),
    "ncnn": Runtime("ncnn", "NcnnSession", "ncnn", "pip install ncnn", (".param",)),
    "opencv": Runtime(
        "OpenCV",
        "OpenCvSession",
        "cv2",
        "pip install opencv-python-headless",
        (".onnx", ".cfg", ".weights", ".prototxt", ".caffemodel"),
    ),
    "executorch": Runtime(
        "ExecuTorch", "ExecuTorchSession", "executorch", "pip install executorch", (".pte",)
    ),
    "pytorch": Runtime("PyTorch", "PyTorchSession", "torch", "pip install torch", PYTORCH_SUFFIXES),
    "armnn": Runtime(
        "Arm NN",
        "ArmNnSession",
        "pyarmnn",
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
    switch_telemetry_off()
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


def installed_builds(modules: Iterable[str]) -> list[str]:
    """Identify each module's installation without importing it, which can take seconds.

    The answer changes whenever a module is installed, upgraded or removed.
    """
    builds = []
    for module in modules:
        spec = importlib.util.find_spec(module)
        places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
        place = next((Path(place) for place in places if place and Path(place).exists()), None)
        builds.append(f"{place} {place.stat().st_mtime_ns}" if place else "")
    return builds


def local_availability(name: str) -> Availability:
    title, _, _, install, formats = runtime_called(name)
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

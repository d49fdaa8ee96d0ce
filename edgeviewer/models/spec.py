"""Everything needed to turn an image into a model's input, and its output into detections."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from edgeviewer.core.boxes import BoxLayout
from edgeviewer.core.objects import Task
from edgeviewer.runtimes.session import TensorInfo

Settings = dict[str, Any]
Resize = Literal["stretch", "letterbox", "letterbox-top-left", "crop", "short-side", "native"]
Channels = Literal["rgb", "bgr", "gray", "rgba", "bgra"]
_Side = Annotated[int, Meta(ge=1, le=16384)]
_Fraction = Annotated[float, Meta(ge=0, le=1)]
_Finite = Annotated[float, Meta(ge=-1e9, le=1e9)]
_PerChannel = Annotated[tuple[_Finite, ...], Meta(min_length=1, max_length=4)]


class Stage(Struct, frozen=True, forbid_unknown_fields=True):
    """`inputs` names the earlier tensor for an input that is called something else."""

    name: str
    file: str
    backend: str = ""
    inputs: dict[str, str] = {}


class ModelSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/models.md explains each setting. A pixel x in 0..255 becomes (x - mean) * scale."""

    decoder: str = ""
    width: _Side = 640
    height: _Side = 640
    layout: Literal["nchw", "nhwc"] = "nchw"
    resize: Resize = "stretch"
    sampling: Literal["half-pixel", "corner", "antialiased", "bicubic"] = "half-pixel"
    pad: Annotated[int, Meta(ge=0, le=255)] = 114
    crop_fraction: Annotated[float, Meta(ge=0.05, le=1)] = 0.875
    size_multiple: _Side = 32
    channels: Channels = "rgb"
    mean: _PerChannel = (0.0,)
    scale: _PerChannel = (1 / 255,)
    size_order: Literal["hw", "wh"] = "hw"

    script: str = ""
    outputs: tuple[str, ...] = ()
    transposed: bool = False
    box_layout: BoxLayout = "xyxy"
    box_units: Literal["pixels", "fractions", "auto"] = "pixels"
    activation: Literal["none", "sigmoid", "softmax"] = "none"
    background: Literal["none", "first", "last"] = "none"
    strides: tuple[_Side, ...] = ()
    anchors: tuple[tuple[_Finite, ...], ...] = ()
    cell_offset: _Fraction = 0.0
    variances: tuple[_Finite, _Finite] = (0.1, 0.2)
    multi_label: bool = True
    min_score: _Fraction = 0.001
    nms_iou: _Fraction = 1.0
    max_detections: Annotated[int, Meta(ge=1, le=100_000)] = 300

    class_count: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    labels: tuple[str, ...] = ()
    class_offset: Annotated[int, Meta(ge=-1000, le=1000)] = 0
    first_class_number: int = 0
    class_map: dict[str, str] = {}

    backend: str = ""
    threads: Annotated[int, Meta(ge=0, le=1024)] = 0
    batch: Annotated[int, Meta(ge=0, le=4096)] = 0
    compile_cache: bool = False
    libraries: tuple[str, ...] = ()
    stages: tuple[Stage, ...] = ()

    @property
    def task(self) -> Task:
        return "classify" if self.decoder == "classifier" else "detect"

    def updated(self, settings: Settings) -> "ModelSpec":
        """Checks names, types and ranges; raises msgspec.ValidationError."""
        return msgspec.convert(
            msgspec.structs.asdict(self) | settings, ModelSpec, strict=False, from_attributes=True
        )


PRE_PROCESSING = (
    "width",
    "height",
    "resize",
    "sampling",
    "pad",
    "crop_fraction",
    "channels",
    "mean",
    "scale",
)
# These belong to one file or one runtime, which names and orders tensors in its own way.
FILE_BOUND = ("outputs", "backend", "libraries", "compile_cache", "threads")
# These say how one dataset numbers or names the classes.
DATASET_BOUND = ("first_class_number", "class_map")


def carried(spec: ModelSpec) -> Settings:
    """The settings that hold for the same model in another file or on another runtime."""
    return {
        name: one for name, one in msgspec.structs.asdict(spec).items() if name not in FILE_BOUND
    }


Source = Literal["user", "file", "measured", "assumed"]


class Evidence(Struct, frozen=True):
    source: Source
    reason: str


class Setup(Struct, frozen=True):
    """A spec with the reason for each setting that matters to this model."""

    spec: ModelSpec
    evidence: dict[str, Evidence]
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]

    def with_settings(self, settings: Settings, source: Source, reason: str) -> "Setup":
        evidence = self.evidence | dict.fromkeys(settings, Evidence(source, reason))
        return Setup(self.spec.updated(settings), evidence, self.inputs, self.outputs)

    def source_of(self, setting: str) -> Source:
        return self.evidence[setting].source if setting in self.evidence else "assumed"

    @property
    def settings(self) -> Settings:
        """Those that have evidence, in the spec's order."""
        everything = msgspec.structs.asdict(self.spec)
        return {name: value for name, value in everything.items() if name in self.evidence}


_IMAGENET_MEAN, _IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
VALUE_RANGES = ("0..1", "0..255", "-1..1", "ImageNet", "mean only")


def value_range(name: str, channels: Channels = "rgb") -> Settings:
    """Mean and scale of a usual normalisation, in the order of `channels`."""
    if name in ("0..1", "0..255", "-1..1"):
        mean, spread = {"0..1": (0.0, 255), "0..255": (0.0, 1), "-1..1": (127.5, 127.5)}[name]
        return {"mean": (mean,), "scale": (1 / spread,)}
    order = {"rgb": (0, 1, 2), "bgr": (2, 1, 0), "gray": (1,)}[channels.removesuffix("a")]
    scale = tuple(1 / _IMAGENET_STD[i] for i in order) if name == "ImageNet" else (1.0,)
    return {"mean": tuple(_IMAGENET_MEAN[i] for i in order), "scale": scale}


def value_range_name(spec: ModelSpec) -> str | None:
    def per_channel(values: tuple[float, ...]) -> tuple[float, ...]:
        return (values * 3)[:3]

    for name in VALUE_RANGES:
        usual = value_range(name, spec.channels)
        means = zip(per_channel(spec.mean), per_channel(usual["mean"]), strict=True)
        scales = zip(per_channel(spec.scale), per_channel(usual["scale"]), strict=True)
        if all(abs(a - b) < 1.1 for a, b in means) and all(
            abs(a / b - 1) < 0.01 for a, b in scales
        ):
            return name
    return None

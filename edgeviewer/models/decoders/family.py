"""What a model family consists of, and what it is shown when asked to recognise a model."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.labels import Numbering
from edgeviewer.models.preprocess import Size
from edgeviewer.models.spec import ModelSpec, Settings
from edgeviewer.runtimes.session import TensorInfo, Tensors

# Settings that the outputs settle, each with its reason. The "decoder" entry is always there;
# only its reason is used.
Findings = dict[str, tuple[Any, str]]


class Usual(NamedTuple):
    """A finding that the outputs only suggest."""

    value: Any
    reason: str


class Probe(NamedTuple):
    """A model's outputs for a few images, one entry of `frames` for each."""

    frames: list[Tensors]
    size: Size
    layout: str
    inputs: list[TensorInfo]
    metadata: dict[str, Any]
    dataset_class_count: int
    family_is_stated: bool = False  # then tests between look-alike families do not apply

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tensor.shape for name, tensor in self.frames[0].items()}

    @property
    def name_count(self) -> int:
        return len(self.metadata.get("names", ()))

    def rows(self, name: str, transposed: bool = False) -> Array:
        """One output of all frames as a single table."""
        tensors = (
            frame[name].swapaxes(-1, -2) if transposed else frame[name] for frame in self.frames
        )
        return np.concatenate(
            [tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1]) for tensor in tensors]
        )

    def describe(self, *names: str) -> str:
        return ", ".join(f"{name} {list(self.shapes[name])}" for name in names)


def slice_batch(outputs: Tensors, slot: int, slots: int) -> Tensors:
    if slots == 1:
        return outputs
    return {
        name: tensor[slot : slot + 1] if tensor.shape[:1] == (slots,) else tensor
        for name, tensor in outputs.items()
    }


class Family(NamedTuple):
    """`decode` leaves boxes in the spec's layout and units, and classes as output indexes."""

    title: str
    recognise: Callable[[Probe], Findings | None]
    decode: Callable[[Tensors, ModelSpec, Size], Detections]
    defaults: Settings
    numbering: Numbering = "dense"
    select: Callable[[Tensors, int, int], Tensors] = slice_batch
    nhwc_defaults: Settings = {}  # noqa: RUF012
    free_size_defaults: Settings = {}  # noqa: RUF012
    look_alikes: dict[str, Settings] = {}  # noqa: RUF012
    # Slices of outputs that hold both boxes and scores, by output and part.
    parts: Callable[[Tensors, ModelSpec], dict[tuple[str, str], Array]] = lambda outputs, spec: {}
    finished: bool = False  # its outputs are lists of detections, already chosen and sorted
    boxes_are_computed: bool = False  # their layout and units are then beyond doubt

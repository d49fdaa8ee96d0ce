"""The two sides of a validation, and the inputs that both are given."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array
from edgeviewer.datasets.tensor_files import TensorFiles, Wanted
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.preprocess import fit
from edgeviewer.runtimes.session import Session, TensorInfo, Tensors
from edgeviewer.runtimes.staged import fitted


class RawLayout(Struct, frozen=True):
    """For raw files: shapes by tensor name, with "" for any, and their type."""

    shapes: dict[str, tuple[int, ...]] = {}
    dtype: str = ""

    def wanted(self, name: str, position: int, total: int, like: TensorInfo | None) -> Wanted:
        shape = self.shapes.get(name) or self.shapes.get("") or (like.shape if like else None)
        return Wanted(
            name,
            position,
            total,
            shape,
            (self.dtype,) if self.dtype else (*([like.dtype] if like else []), "float32"),
        )


class Input(NamedTuple):
    """An image, or else tensors in the order of the model's inputs."""

    number: int
    stem: str
    image: Array | None = None
    tensors: tuple[Array, ...] = ()


class ModelSide(NamedTuple):
    """`pipeline` is None where the inputs are tensors and the model's family is unknown."""

    session: Session
    pipeline: Pipeline | None

    def feeds(self, given: Input) -> Tensors:
        if given.image is not None:
            assert self.pipeline
            return self.pipeline.feeder([fit(given.image, self.pipeline.spec)[0]])
        feeds = {}
        for info, tensor in zip(self.session.inputs, given.tensors, strict=True):
            shaped = fitted(
                tensor[None] if tensor.ndim + 1 == len(info.shape) else tensor, info.shape
            )
            if shaped is None:
                raise EdgeviewerError(
                    self.session.model,
                    f"takes {info}, but {given.stem} is {list(tensor.shape)}",
                    "Give a tensor of that shape.",
                )
            feeds[info.name] = shaped if shaped.dtype == info.dtype else info.encode(shaped)
        return feeds


def image_inputs(dataset: Dataset, limit: int) -> Iterator[Input]:
    for index in range(min(limit, len(dataset))):
        yield Input(
            index,
            PurePosixPath(dataset.files[index]).stem,
            dataset.image(index).read(),
        )


def tensor_inputs(
    place: Path, declared: list[TensorInfo], raw: RawLayout, limit: int
) -> Iterator[Input]:
    files, layout = (
        TensorFiles(str(place), "input"),
        RawLayout({name: one for name, one in raw.shapes.items() if name}),
    )
    wanted = [
        layout.wanted(info.name, position, len(declared), info)
        for position, info in enumerate(declared)
    ]
    loose = [PurePosixPath(name) for name in files.loose_files()]
    stems = [one.stem for one in loose if len(declared) == 1 or one.suffix.lower() == ".npz"]
    for number in count():
        stem = (
            stems[number] if number < len(stems) else place.stem if place.is_file() else str(number)
        )
        if number == limit or (number and files.find(wanted[0], number, stem) is None):
            return
        yield Input(number, stem, tensors=tuple(files.read(one, number, stem) for one in wanted))


def stored_outputs(
    files: TensorFiles,
    given: Input,
    like: Tensors | None,
    infos: list[TensorInfo],
    raw: RawLayout,
    names: list[str],
) -> Tensors:
    """Real values. `like` are the other side's stored outputs, if it is a model."""
    known, found = {info.name: info for info in infos}, {}
    for position, name in enumerate(names):
        twin = TensorInfo(name, like[name].shape, like[name].dtype.name) if like else None
        tensor = files.read(raw.wanted(name, position, len(names), twin), given.number, given.stem)
        is_quantised = name in known and tensor.dtype == np.dtype(known[name].dtype)
        found[name] = known[name].decode(tensor) if is_quantised else tensor
    return found


def pair_outputs(tested: Tensors, reference: Tensors) -> dict[str, str | None]:
    """For each reference output, the tested one: by name, else by size, else in order."""
    spare = [name for name in tested if name not in reference]
    pairs: dict[str, str | None] = {}
    for name, tensor in reference.items():
        if name not in tested and spare:
            spare.sort(
                key=lambda other: (tested[other].size != tensor.size, list(tested).index(other))
            )
        pairs[name] = name if name in tested else spare.pop(0) if spare else None
    return pairs

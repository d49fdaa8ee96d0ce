from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from edgeviewer.core.backend import Backend, UsedBackend
from edgeviewer.core.dataset import Dataset, Protocol
from edgeviewer.core.objects import Array, Detections, PerImage, Task
from edgeviewer.metrics.latency import STEPS
from edgeviewer.models.diagnosis import Diagnosis
from edgeviewer.models.spec import ModelSpec, Settings, Setup


class ModelRecord(Struct, frozen=True, kw_only=True):
    """What was asked of a model, and what was really used."""

    sha256: str
    stated: Settings
    asked: Backend
    used: UsedBackend
    setup: Setup
    diagnosis: Diagnosis | None
    workers: int
    batch: int
    load_ns: int
    first_call_ns: int
    machine: str
    shapes: dict[str, tuple[int, ...]]  # of the inputs and outputs, as run
    choice: str  # why this backend, if it was not the user's pick
    code: dict[str, str] | None = None  # the hash of its decoder script, libraries and runner
    descriptions: dict[str, str] | None = None  # the hash of its spec and its names files
    files: list[Path] = []  # all that were read to run it

    def runs_like(self, other: "ModelRecord") -> bool:
        """Say whether both are of the same weights, with the same stated settings."""
        ours, theirs = (ModelSpec().updated(record.stated) for record in (self, other))
        return (self.sha256, ours) == (other.sha256, theirs)

    @property
    def shapes_text(self) -> str:
        described = [f"{name} {list(shape)}" for name, shape in self.shapes.items()]
        count = len(self.setup.inputs)
        return f"{', '.join(described[:count])} → {', '.join(described[count:])}"


class RunInfo(Struct, frozen=True, kw_only=True):
    """`source` is the model or, where `model` is None, predictions that were made elsewhere."""

    created: str
    version: str
    source: Path
    model: ModelRecord | None
    task: Task
    protocol: Protocol
    iou: float | None
    classes: list[str]  # the dataset's, then those that only the model has
    known_classes: list[int]  # those that the model can predict
    max_detections: int | None = None  # for each image and class, if the user stated that
    sources: list[Path] = []  # further files that it was made from


class Results(Struct, frozen=True, eq=False):
    """For the images in `done`, ascending. `alone` marks timings with one request in flight."""

    done: Array
    timings_ns: Array  # [done, STEPS and then any stages]
    alone: Array
    detections: PerImage[Detections]
    errors: dict[int, str]
    checksums: dict[int, int] = {}  # of the images' files; only carried to the run's file

    @classmethod
    def empty(cls) -> "Results":
        none = np.zeros(0, np.int64)
        timings = np.zeros((0, len(STEPS)), np.int64)
        return cls(none, timings, np.zeros(0, bool), PerImage(Detections.empty(), none), {})

    @classmethod
    def merged(cls, parts: Sequence["Results"]) -> "Results":
        timed = [part.timings_ns for part in parts if len(part.done)] or [cls.empty().timings_ns]
        done = np.concatenate([part.done for part in parts])
        order = np.argsort(done)
        rows = Detections.concatenate([part.detections.rows for part in parts])
        images = np.concatenate([part.detections.images for part in parts])
        return cls(
            done[order],
            np.concatenate(timed)[order],
            np.concatenate([part.alone for part in parts])[order],
            PerImage.grouped(rows, images),
            {index: error for part in parts for index, error in part.errors.items()},
        )


class Run(NamedTuple):
    """`path` is None for a run that is not saved."""

    path: Path | None
    info: RunInfo
    dataset: Dataset
    results: Results

    @property
    def complete(self) -> bool:
        return len(self.results.done) + len(self.results.errors) >= len(self.dataset)

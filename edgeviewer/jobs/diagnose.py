"""Choosing the images for a diagnosis, and what is remembered of it.

A diagnosis holds for the images that it was made on. A correction may be the dataset's doing, as
when its red and blue are swapped, so labelled images always get a diagnosis of their own. Images
without labels can settle little. They start from the model's last labelled diagnosis, and keep of
it what they bear out.
"""

import hashlib
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core import cache
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import sha256
from edgeviewer.core.objects import Array, Truth
from edgeviewer.jobs.search import LABELLED_ROUNDS, UNLABELLED_ROUNDS, Search
from edgeviewer.jobs.trials import Example, Trials, example_of, load_example
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.diagnosis import CLASS_NUMBERING, Check, Diagnosis
from edgeviewer.models.labels import map_classes
from edgeviewer.models.spec import ModelSpec, Settings, Setup
from edgeviewer.runtimes.session import Session

_NAMING = ("labels", "class_offset")
# These do not change what a correction to the other settings is worth.
_BESIDE_THE_POINT = (
    *_NAMING,
    "class_map",
    "first_class_number",
    "min_score",
    "nms_iou",
    "max_detections",
    "outputs",
    "backend",
    "threads",
    "batch",
    "compile_cache",
)


class _Corrections(Struct, frozen=True):
    """What a model's last labelled diagnosis changed, and the class names that it ended with."""

    checks: list[Check]
    naming: Settings


class Diagnoser(NamedTuple):
    """`model_hashes` are those of the model's weights and of the code that runs with it."""

    session: Session
    model_hashes: list[str]
    allow_code: bool
    pool: Executor
    watch: Watch

    def on_dataset(self, setup: Setup, dataset: Dataset) -> Diagnosis:
        labelled = dataset.task == setup.spec.task and len(dataset.truth.rows) > 0
        chosen = _choose_images(dataset, setup, labelled)
        earlier = [] if labelled else self._corrections(setup).checks
        images = [_image_key(dataset, index) for index in chosen]
        entry = self._entry(setup, labelled, dataset.classes, images, earlier)
        diagnosis = _stored_in(entry)
        if not diagnosis:
            loaded = self.pool.map(lambda index: load_example(dataset, index), chosen)
            examples = [example for example in loaded if example]
            classes = dataset.classes if labelled else None
            diagnosis = self._search(setup, examples, classes, earlier)
            entry.write(diagnosis)
        if labelled and diagnosis.verdict == "fits":
            self._remember(setup, diagnosis, dataset.name)
        return diagnosis

    def on_frames(self, setup: Setup, frames: list[Array]) -> Diagnosis:
        """Diagnose on frames of a video. It is not scored, so class numbering is carried over."""
        earlier = self._corrections(setup)
        contents = [hashlib.sha256(frame.tobytes()).hexdigest() for frame in frames]
        entry = self._entry(setup, "frames", contents, earlier.checks)
        diagnosis = _stored_in(entry)
        if not diagnosis:
            examples = [example_of(frame, Truth.empty()) for frame in frames]
            diagnosis = self._search(setup, examples, None, earlier.checks)
            entry.write(diagnosis)
        if setup.source_of("labels") != "assumed" or setup.source_of("class_offset") == "user":
            return diagnosis
        renumbered = [
            replace(check, settings=earlier.naming)
            for check in earlier.checks
            if check.factor == CLASS_NUMBERING and check.settings.keys() & set(_NAMING)
        ]
        return replace(diagnosis, checks=diagnosis.checks + renumbered[-1:])

    def _search(
        self,
        setup: Setup,
        examples: list[Example],
        classes: list[str] | None,
        earlier: list[Check],
    ) -> Diagnosis:
        if classes is not None and not examples:
            return Diagnosis("inconclusive", True, 0, [], 0)
        trials = Trials(self.session, examples, classes, self.allow_code, self.pool, self.watch)
        inherited = [check for check in earlier if check.factor != CLASS_NUMBERING]
        return Search(trials, setup, self.allow_code).run(inherited)

    def _entry(self, setup: Setup, *images: object) -> cache.Entry:
        sources = {name: evidence.source for name, evidence in setup.evidence.items()}
        used = self.session.used
        backend = (str(used), used.version, used.target)
        return cache.Entry("diagnoses", self.model_hashes, backend, setup.spec, sources, images)

    def _corrections_entry(self, setup: Setup) -> cache.Entry:
        neutral = {name: getattr(ModelSpec(), name) for name in _BESIDE_THE_POINT}
        return cache.Entry("corrections", self.model_hashes, setup.spec.updated(neutral))

    def _corrections(self, setup: Setup) -> _Corrections:
        return self._corrections_entry(setup).read(_Corrections) or _Corrections([], {})

    def _remember(self, setup: Setup, diagnosis: Diagnosis, dataset: str) -> None:
        """Replace the model's corrections, but for those on which these images had no say."""
        before = self._corrections(setup)
        undecided = {
            check.factor
            for check in diagnosis.having("kept")
            if check.alternative_fit >= check.current_fit and check.factor != CLASS_NUMBERING
        }
        checks = [check for check in before.checks if check.factor in undecided]
        checks += [replace(check, dataset=dataset) for check in diagnosis.having("changed")]
        spec = diagnosis.apply(setup).spec
        naming = {name: getattr(spec, name) for name in _NAMING}
        if checks or before.checks:
            self._corrections_entry(setup).write(_Corrections(checks, naming))


def _stored_in(entry: cache.Entry) -> Diagnosis | None:
    diagnosis = entry.read(Diagnosis)
    return diagnosis and replace(diagnosis, cached=True)


def _image_key(dataset: Dataset, index: int) -> tuple[object, ...]:
    image = dataset.image(index)
    try:
        content = sha256([image.path])
    except EdgeviewerError:
        content = "unreadable"
    return content, image._replace(path=Path()), dataset.truth.of(index)


def _choose_images(dataset: Dataset, setup: Setup, labelled: bool) -> list[int]:
    """Choose from all over the dataset, and where possible objects that the model should find."""
    usable = dataset.sizes.min(axis=1) > 0
    usable[list(dataset.bad_labels)] = False
    wanted = (LABELLED_ROUNDS if labelled else UNLABELLED_ROUNDS)[-1]
    if labelled:
        truth = dataset.truth
        known = np.isin(truth.rows.labels, map_classes(setup.spec, dataset.classes).known)
        with_objects = truth.images[known] if known.any() else truth.images
        usable &= np.bincount(with_objects, minlength=len(dataset)) > 0
    chosen: list[int] = (
        np.random.default_rng(0).permutation(np.flatnonzero(usable))[:wanted].tolist()
    )
    return chosen

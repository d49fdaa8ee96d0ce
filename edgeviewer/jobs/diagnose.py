"""Choosing the images for a diagnosis, and remembering its answer by content."""

import hashlib
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from edgeviewer.core import VERSION, classes, codec
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, sha256, write_bytes
from edgeviewer.core.places import cache_folder
from edgeviewer.jobs.search import LABELLED_ROUNDS, UNLABELLED_ROUNDS, Search
from edgeviewer.jobs.trials import Trials, load_example
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.diagnosis import Diagnosis
from edgeviewer.models.labels import map_classes
from edgeviewer.models.spec import Setup
from edgeviewer.runtimes.session import Session


def diagnose(
    session: Session,
    model_hash: str,
    setup: Setup,
    dataset: Dataset,
    allow_code: bool,
    pool: Executor,
    watch: Watch,
) -> Diagnosis:
    labelled = dataset.task == setup.spec.task and len(dataset.truth.rows) > 0
    chosen = _choose_images(dataset, setup, labelled)
    for_model, for_images = _cache_files(session, model_hash, setup, dataset, chosen)
    for path in (for_images, for_model):
        with suppress(EdgeviewerError, msgspec.MsgspecError):
            return msgspec.structs.replace(
                codec.from_json(read_bytes(path), Diagnosis), cached=True
            )

    examples = list(filter(None, pool.map(lambda index: load_example(dataset, index), chosen)))
    if len(examples) < (1 if labelled else UNLABELLED_ROUNDS[0]):
        return Diagnosis("inconclusive", labelled, 0, [], 0)
    trials = Trials(
        session, examples, dataset.classes if labelled else None, allow_code, pool, watch
    )
    diagnosis = Search(trials, setup, allow_code).run()
    # Only a full, labelled diagnosis speaks for the model on any dataset, and a shift of class
    # numbers may be the dataset's fault.
    renumbered = any(
        c.outcome != "kept" and c.factor == "Class numbering" and "labels" not in c.settings
        for c in diagnosis.checks
    )
    general = labelled and diagnosis.verdict == "fits" and len(examples) == LABELLED_ROUNDS[-1]
    with suppress(EdgeviewerError):  # a cache that cannot be written only costs time
        write_bytes(
            for_model if general and not renumbered else for_images,
            codec.to_json(diagnosis),
            overwrite=True,
        )
    return diagnosis


def _choose_images(dataset: Dataset, setup: Setup, labelled: bool) -> list[int]:
    """From all over the dataset, and where possible with objects that the model should find."""
    usable = dataset.sizes.min(axis=1) > 0
    usable[list(dataset.bad_labels)] = False
    wanted = (LABELLED_ROUNDS if labelled else UNLABELLED_ROUNDS)[-1]
    if labelled:
        truth = dataset.truth
        known = np.isin(truth.rows.labels, map_classes(setup.spec, dataset.classes).known)
        usable &= (
            np.bincount(
                truth.images[known] if known.any() else truth.images, minlength=len(dataset)
            )
            > 0
        )
    chosen: list[int] = (
        np.random.default_rng(0).permutation(np.flatnonzero(usable))[:wanted].tolist()
    )
    return chosen


def _cache_files(
    session: Session, model_hash: str, setup: Setup, dataset: Dataset, chosen: list[int]
) -> tuple[Path, Path]:
    """One that holds for the model anywhere, and one for exactly these images and labels."""
    script = sha256([Path(setup.spec.script)]) if setup.spec.script else ""
    sources = {name: evidence.source for name, evidence in setup.evidence.items()}
    model = (
        VERSION,
        model_hash,
        script,
        setup.spec,
        sources,
        classes.are_numbered(dataset.classes) and dataset.classes,
    )
    present = [dataset.path(index) for index in chosen if dataset.path(index).is_file()]
    images = (
        str(session.used),
        dataset.classes,
        sha256(present),
        [dataset.truth.of(index) for index in chosen],
    )
    for_model, for_images = (
        cache_folder() / "diagnoses" / f"{hashlib.sha256(codec.pack(key)).hexdigest()}.json"
        for key in (model, (model, images))
    )
    return for_model, for_images

"""Inside the engine: load a model, recognise it, and check its set-up."""

import platform
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import absolute, sha256
from edgeviewer.core.images import read_image
from edgeviewer.core.objects import Array
from edgeviewer.core.places import DEMO_DATASET
from edgeviewer.jobs.diagnose import diagnose
from edgeviewer.jobs.watch import Progress, Watch, usable_cores
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.recognise import recognise
from edgeviewer.models.settings import checked, read_settings, spec_path
from edgeviewer.models.spec import Settings, Setup
from edgeviewer.runs.run import ModelRecord
from edgeviewer.runtimes import open_session

_MOST_WORKERS = 16
_PROBE_IMAGES = 2


class ModelRequest(Struct, frozen=True):
    """`settings` are the user's own; they add to the spec saved beside the model.

    A `workers` or `batch` of 0 is automatic.
    """

    path: Path
    backend: Backend = Backend()
    settings: Settings = {}
    use_saved_spec: bool = True
    allow_code: bool = False
    diagnose: bool = True
    workers: int = 0
    batch: int = 0

    def spread_over_cores(self, images: int) -> "ModelRequest":
        """One single-threaded request on each core beats one request on all of them."""
        cores = usable_cores()
        workers = self.workers or max(
            1, min(cores // (self.backend.threads or 1), images, _MOST_WORKERS)
        )
        threads = self.backend.threads or max(1, cores // workers)
        return replace(self, workers=workers, backend=replace(self.backend, threads=threads))


class Prepared(NamedTuple):
    pipeline: Pipeline
    record: ModelRecord


def prepare(
    request: ModelRequest,
    dataset: Dataset | None,
    pool: Executor,
    watch: Watch,
    settled: Setup | None = None,
) -> Prepared:
    """A `settled` set-up, as of a run that resumes, is used as it is."""
    cv2.setNumThreads(1)  # the pool has the cores
    watch.report(Progress(f"Loading {request.path.name}"))
    session = open_session(absolute(request.path), request.backend)
    model_hash = sha256(session.files)
    saved = spec_path(request.path)
    stated = read_settings(saved) if request.use_saved_spec and saved.is_file() else {}
    stated |= checked(request.settings, request.path)
    names = dataset.classes if dataset else []
    setup = settled or recognise(session, stated, _probe_images(dataset), names, request.allow_code)

    pipeline = Pipeline(session, setup.spec, request.allow_code)
    fixed_batch = pipeline.feeder.image.batch
    if fixed_batch and request.batch > fixed_batch:
        fix = "Leave --batch out, or export the model with a free batch size."
        raise EdgeviewerError(request.path, f"has a fixed batch size of {fixed_batch}", fix)
    diagnosis = None
    if dataset and request.diagnose and not settled:
        diagnosis = diagnose(session, model_hash, setup, dataset, request.allow_code, pool, watch)
        setup = diagnosis.apply(setup)
        pipeline = Pipeline(session, setup.spec, request.allow_code)
    record = ModelRecord(
        sha256=model_hash,
        stated=stated,
        asked=request.backend,
        used=session.used,
        setup=setup,
        diagnosis=diagnosis,
        workers=request.workers,
        batch=request.batch or fixed_batch or 1,
        load_ns=session.load_ns,
        first_call_ns=session.first_call_ns,
        machine=f"{platform.system()} {platform.machine()}, {usable_cores()} cores",
    )
    return Prepared(pipeline, record)


def _probe_images(dataset: Dataset | None) -> list[Array]:
    images = []
    if dataset:
        for index in np.flatnonzero(dataset.sizes.all(axis=1))[:_PROBE_IMAGES].tolist():
            with suppress(EdgeviewerError):
                images.append(read_image(dataset.path(index)))
    return images or [read_image(min((DEMO_DATASET / "images").iterdir()))]

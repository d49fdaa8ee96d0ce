"""Inside the engine: load a model, recognise it, and check its set-up."""

import platform
from concurrent.futures import Executor
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.images import read_image
from edgeviewer.core.objects import Array
from edgeviewer.core.places import DEMO_DATASET
from edgeviewer.jobs.diagnose import Diagnoser
from edgeviewer.jobs.loading import load
from edgeviewer.jobs.model_inputs import code_hashes, description_hashes, inputs_of, weights_hash
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.targets import remember
from edgeviewer.jobs.watch import Progress, Watch, usable_cores
from edgeviewer.metrics import caps
from edgeviewer.metrics.changes import agreement
from edgeviewer.models.labels import map_classes
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.recognise import recognise
from edgeviewer.models.spec import Setup, carried
from edgeviewer.runs.run import ModelRecord

_PROBE_IMAGES = 2
_FAITHFUL, _RECOGNISABLE = 0.9, 0.6  # agreement with the source, in float32 and otherwise


class Prepared(NamedTuple):
    pipeline: Pipeline
    record: ModelRecord


def prepare(
    request: ModelRequest,
    dataset: Dataset | None,
    pool: Executor,
    watch: Watch,
    settled: Setup | None = None,
    frames: list[Array] | None = None,
) -> Prepared:
    """The request must be complete.

    A `settled` set-up, as of a run that resumes, is used as it is. Without a dataset, the set-up
    is checked on `frames` if they are given.
    """
    cv2.setNumThreads(1)  # the pool has the cores
    watch.report(Progress(f"Loading {request.path.name}"))
    session = load(request)
    images = _probe_images(dataset, frames or [])
    if not settled:  # the user named it, and it answered
        remember(request.backend)
    model_hash = weights_hash(request)
    code = code_hashes(request)
    stated = request.settings
    may_run_script = request.trusts(settled.spec.script if settled else stated.get("script", ""))
    if settled and [one.name for one in settled.outputs] != [one.name for one in session.outputs]:
        stated, settled = carried(settled.spec), None
        request = replace(request, diagnose=False)
    setup = settled
    if not setup:
        setup = recognise(
            session, stated, images, dataset.classes if dataset else [], may_run_script
        )
        setup = replace(setup, evidence=setup.evidence | request.evidence)
        setup = _with_room_for_objects(setup, dataset, request.max_detections)

    pipeline = Pipeline(session, setup.spec, may_run_script)
    fixed_batch = pipeline.feeder.image.batch
    if fixed_batch and request.batch > fixed_batch:
        fix = "Leave --batch out, or export its stages with a free batch size."
        raise EdgeviewerError(request.path, f"has a fixed batch size of {fixed_batch}", fix)
    diagnosis = None
    if request.diagnose and not settled:
        diagnoser = Diagnoser(session, [model_hash, *code.values()], may_run_script, pool, watch)
        if dataset:
            diagnosis = diagnoser.on_dataset(setup, dataset)
        elif frames is not None:
            diagnosis = diagnoser.on_frames(setup, frames)
    if diagnosis:
        setup = diagnosis.apply(setup)
        pipeline = Pipeline(session, setup.spec, may_run_script)
    pipeline.decode(images[:1] * (request.batch or 1))  # what cannot be decoded fails here, once
    _check_conversion(request, pipeline, images, may_run_script)
    record = ModelRecord(
        sha256=model_hash,
        code=code,
        descriptions=description_hashes(request),
        files=inputs_of(request),
        stated=request.settings,
        shapes=pipeline.shapes,
        choice=request.choice,
        asked=request.backend,
        used=session.used,
        setup=setup,
        diagnosis=diagnosis,
        workers=request.workers,
        batch=request.batch or fixed_batch or 1,
        load_ns=session.load_ns,
        first_call_ns=session.first_call_ns,
        machine=session.used.target
        or f"{platform.system()} {platform.machine()}, {usable_cores()} cores",
    )
    return Prepared(pipeline, record)


def _with_room_for_objects(setup: Setup, dataset: Dataset | None, wanted: int | None) -> Setup:
    """Raise `max_detections`, unless the user stated it, where it would cut off right answers."""
    if setup.spec.task != "detect" or setup.source_of("max_detections") == "user":
        return setup
    reason = "as many as are scored"
    if wanted is None and dataset and dataset.task == "detect":
        most = caps.most_in_an_image(dataset.truth)
        if most > min(setup.spec.max_detections, caps.COCO_CAP):
            wanted = caps.room_for(most)
            reason = f"an image has {most:,} labelled objects"
    if wanted is None or wanted <= setup.spec.max_detections:
        return setup
    return setup.with_settings({"max_detections": wanted}, "assumed", reason)


def _check_conversion(
    request: ModelRequest, pipeline: Pipeline, images: list[Array], may_run_script: bool
) -> None:
    """Converters mistranslate some graphs without a word, so each result is checked, once."""
    marks = [path.with_suffix(".checked") for path in pipeline.session.conversions]
    if all(mark.exists() for mark in marks):
        return
    spec = pipeline.spec
    unconverted = {"stages": [replace(stage, backend="") for stage in spec.stages]}
    source = load(replace(request, backend=Backend(), settings=request.settings | unconverted))
    mapping = map_classes(spec, [])
    ours, theirs = (
        [one.finish(one.decode([image])[0], mapping) for image in images]
        for one in (
            pipeline,
            Pipeline(
                source,
                recognise(source, carried(spec), images, (), may_run_script).spec,
                may_run_script,
            ),
        )
    )
    source.close()
    is_float32 = request.backend.precision in (None, "f32") and not pipeline.session.used.emulated
    if (share := agreement(theirs, ours, spec.task == "detect")) < (
        _FAITHFUL if is_float32 else _RECOGNISABLE
    ):
        cause = (
            f"gives other answers once converted for {pipeline.session.used} "
            f"({share:.0%} agreement)"
        )
        raise EdgeviewerError(
            request.path, cause, "The converter mistranslates it; choose another backend."
        )
    for mark in marks if is_float32 else ():
        mark.touch()


def _probe_images(dataset: Dataset | None, frames: list[Array]) -> list[Array]:
    images = frames[:_PROBE_IMAGES]
    if dataset:
        for index in np.flatnonzero(dataset.sizes.all(axis=1))[:_PROBE_IMAGES].tolist():
            with suppress(EdgeviewerError):
                images.append(dataset.image(index).read())
    return images or [read_image(min((DEMO_DATASET / "images").iterdir()))]

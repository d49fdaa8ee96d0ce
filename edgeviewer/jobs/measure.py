"""Inside the engine: time one backend, with nothing else going on."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter_ns

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Detections
from edgeviewer.core.processes import peak_memory
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.predict import ImageWorker
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.labels import map_classes
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.preprocess import fit
from edgeviewer.models.spec import Setup
from edgeviewer.runs.benchmark import Measurement, Samples
from edgeviewer.runtimes.session import Session, Tensors, blamed_on

_WARM_UP_SECONDS, _SLOW_SECONDS = 0.3, 5
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 10, 20_000


class Plan(Struct, frozen=True):
    """Seconds for the latency loop and for the throughput; 0 leaves one out."""

    latency_seconds: float = 2
    throughput_seconds: float = 1
    iterations: int = 0  # exactly so many, instead of `latency_seconds`
    profile: bool = False


class MeasureRequest(Struct, frozen=True):
    model: ModelRequest
    dataset: Dataset
    images: list[int]
    plan: Plan
    setup: Setup | None = None  # the reference's, so that every backend does the same work


def measure(request: MeasureRequest, channel: Channel) -> Measurement:
    plan, dataset, watch = request.plan, request.dataset, channel.watch
    times_latency = bool(plan.latency_seconds)
    pooled = request.model.spread_over_cores(len(dataset) * 99)
    model = replace(request.model, workers=1).spread_over_cores(1) if times_latency else pooled
    with ThreadPoolExecutor(model.workers) as pool:
        pipeline, record = prepare(model, dataset, pool, watch, request.setup)
    mapping, session = map_classes(pipeline.spec, dataset.classes), pipeline.session
    worker = ImageWorker(pipeline, mapping, dataset)
    steps, found = _whole_images(worker, request.images, watch)
    feeds = _feeds(pipeline, dataset, request.images[0], record.batch)
    loop = _inference_loop(session, feeds, plan, watch) if times_latency else None
    peak = peak_memory()
    peak = peak and peak + session.memory_elsewhere()
    slowest = np.median(steps.total_ms) / 1e3
    with blamed_on(session.model, "cannot be profiled", "Leave the profile out."):
        layers = session.profile(feeds, int(np.clip(1 / slowest, 1, 20))) if plan.profile else []

    rate = None
    # By the quickest, as a busy machine can stall a runtime's threads for many images in a row.
    quickest = (loop or steps).total_ms.min() / 1e3
    if quickest < plan.throughput_seconds:
        with ThreadPoolExecutor(pooled.workers) as pool:
            if pooled.backend != model.backend:
                worker = worker._replace(
                    pipeline=prepare(pooled, dataset, pool, watch, record.setup).pipeline
                )
            rate = _throughput(
                worker, request.images, record.batch, pool, pooled.workers, plan.throughput_seconds
            )
    return Measurement(record, loop, steps, found, rate, peak, layers)


def _feeds(pipeline: Pipeline, dataset: Dataset, image: int, batch: int) -> Tensors:
    picture, _ = fit(dataset.image(image).read(), pipeline.spec)
    return pipeline.feeder([picture] * batch)


def _whole_images(
    worker: ImageWorker, images: list[int], watch: Watch
) -> tuple[Samples, list[Detections]]:
    starts, rows, found = [], [], []
    until = time.monotonic() + _SLOW_SECONDS
    for image in images:
        watch.check()
        starts.append(perf_counter_ns())
        (answer,) = worker.run([image])
        if isinstance(answer.found, str):
            raise EdgeviewerError(
                worker.pipeline.session.used, f"failed on an image. {answer.found}"
            )
        reading, preparing, inferring, finishing, *stages = answer.timings_ns
        stages = stages[: len(worker.pipeline.session.used.stages)]
        rows.append((reading, preparing, *(stages or [inferring]), finishing))
        found.append(answer.found)
        if len(found) >= 2 and time.monotonic() > until:
            break
    names = ["decode", "preprocess", *_stage_names(worker.pipeline.session), "nms"]
    return Samples(np.array(starts), np.array(rows), names), found


def _stage_names(session: Session) -> list[str]:
    return [name for name, _ in session.used.stages] or ["infer"]


def _inference_loop(session: Session, feeds: Tensors, plan: Plan, watch: Watch) -> Samples:
    until = time.monotonic() + _WARM_UP_SECONDS
    while time.monotonic() < until:
        session.timed(feeds)
    starts, rows, began = [], [], time.monotonic()
    for count in range(1, (plan.iterations or _MOST_ITERATIONS) + 1):
        watch.check()
        starts.append(perf_counter_ns())
        rows.append(session.timed(feeds).stage_ns)
        wanted = plan.latency_seconds + (_SLOW_SECONDS if count < _FEWEST_ITERATIONS else 0)
        if not plan.iterations and time.monotonic() - began > wanted:
            break
    return Samples(np.array(starts), np.array(rows), _stage_names(session))


def _throughput(
    worker: ImageWorker,
    images: list[int],
    batch: int,
    pool: ThreadPoolExecutor,
    workers: int,
    seconds: float,
) -> float:
    """Whole images a second, as a run would get them.

    Each thread times itself once all are warm.
    """
    ready = threading.Barrier(workers)

    def rate(first: int) -> float:
        queue = itertools.islice(itertools.cycle(images), first, None)
        try:
            worker.run([next(queue) for _ in range(batch)])
        except BaseException:
            ready.abort()
            raise
        ready.wait()
        began, done = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            done += len(worker.run([next(queue) for _ in range(batch)]))
        return done / elapsed

    return sum(pool.map(rate, range(workers)))

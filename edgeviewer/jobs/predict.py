"""Inside the engine: a thread pool takes images from file to detections."""

import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core import VERSION
from edgeviewer.core.dataset import Dataset, Protocol
from edgeviewer.core.errors import EdgeviewerError, RuntimeLostError
from edgeviewer.core.files import read_bytes, storable
from edgeviewer.core.images import ImageFile
from edgeviewer.core.objects import Array, Detections, PerImage
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import map_ahead
from edgeviewer.metrics import latency
from edgeviewer.models.labels import ClassMapping, map_classes
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.spec import Setup
from edgeviewer.runs.evaluation import protocol_for
from edgeviewer.runs.run import ModelRecord, Results, RunInfo

# A run starts with one request in flight, for latencies that no other request disturbs. That
# leaves cores idle, so it ends at the first of these pairs of batches and seconds to be reached.
_ALONE_UNTIL = (
    (latency.FEWEST_SAMPLES["p99"], 0.0),
    (latency.FEWEST_SAMPLES["p90"], 0.4),
    (5, 3.0),
)
_SEND_EVERY_SECONDS = 0.2


class PredictRequest(Struct, frozen=True):
    model: ModelRequest
    dataset: Dataset
    todo: list[int]
    protocol: Protocol | None = None
    iou: float | None = None
    settled: Setup | None = None  # of the run that this one continues


class Answer(NamedTuple):
    image: int
    found: Detections | str  # or why there are none
    timings_ns: tuple[int, ...] = ()
    alone: bool = False
    checksum: int | None = None


def checksum(image: ImageFile) -> int:
    """Sum up an image's file, so that a run that resumes can tell whether it is the same."""
    return zlib.crc32(read_bytes(image.path))


class ImageWorker(NamedTuple):
    pipeline: Pipeline
    mapping: ClassMapping
    dataset: Dataset

    def run(self, indexes: list[int], alone: bool = False) -> list[Answer]:
        try:
            return self._answer(indexes, alone)
        except RuntimeLostError:
            raise
        except (EdgeviewerError, MemoryError) as error:
            if len(indexes) > 1:  # find the image at fault, and keep the others
                return [answer for index in indexes for answer in self.run([index], alone)]
            return [
                Answer(indexes[0], storable(str(error) or "too large for the memory available"))
            ]

    def _read(self, index: int) -> Array:
        file = self.dataset.image(index)
        image = file.read()
        known, size = tuple(self.dataset.sizes[index].tolist()), image.shape[1::-1]
        if self.dataset.task == "detect" and all(known) and size != known:
            cause = "is {}×{} now, but its labels were read for {}×{}".format(*size, *known)
            raise EdgeviewerError(file.path, cause, "Open the dataset again, and start a new run.")
        return image

    def _answer(self, indexes: list[int], alone: bool) -> list[Answer]:
        images: list[Array] = []
        read_ns = []
        for index in indexes:
            started = perf_counter_ns()
            images.append(self._read(index))
            read_ns.append(perf_counter_ns() - started)
        if not self.pipeline.session.is_warm:
            self.pipeline.decode(images)
        answers = []
        for index, reading, decoded in zip(
            indexes, read_ns, self.pipeline.decode(images), strict=True
        ):
            started = perf_counter_ns()
            found = self.pipeline.finish(decoded, self.mapping)
            finishing = decoded.decode_ns + perf_counter_ns() - started
            steps = (reading, decoded.preprocess_ns, sum(decoded.stage_ns), finishing)
            used = self.pipeline.session.used
            extra = decoded.stage_ns * bool(used.stages) + (decoded.transfer_ns,) * bool(
                used.target
            )
            answers.append(Answer(index, found, steps + extra, alone))
        return answers


def predict(request: PredictRequest, channel: Channel) -> None:
    """Sends a RunInfo, then Results as they come."""
    model = request.model.spread_over_cores(len(request.todo))
    dataset = request.dataset
    with ThreadPoolExecutor(model.workers) as pool:
        pipeline, record = prepare(model, dataset, pool, channel.watch, request.settled)
        mapping = map_classes(pipeline.spec, dataset.classes)
        info = run_info(pipeline, record, dataset, request.protocol, request.iou)
        channel.send(replace(info, max_detections=model.max_detections))
        pending: list[Answer] = []
        sent_at = 0.0
        worker = ImageWorker(pipeline, mapping, dataset)
        try:
            for answers in _answers(worker, request.todo, record, pool, channel):
                pending += answers
                if time.monotonic() - sent_at > _SEND_EVERY_SECONDS:
                    channel.send(as_results(pending))
                    pending, sent_at = [], time.monotonic()
        finally:  # also when a device is lost
            channel.send(as_results(pending))


def run_info(
    pipeline: Pipeline,
    record: ModelRecord,
    dataset: Dataset,
    protocol: Protocol | None,
    iou: float | None,
) -> RunInfo:
    task, mapping = pipeline.spec.task, map_classes(pipeline.spec, dataset.classes)
    return RunInfo(
        created=datetime.now().astimezone().isoformat(),
        version=VERSION,
        source=pipeline.session.model,
        model=record,
        task=task,
        protocol=protocol_for(task, protocol, dataset.protocol),
        iou=iou,
        classes=mapping.names,
        known_classes=mapping.known,
    )


def _answers(
    work: ImageWorker,
    todo: list[int],
    record: ModelRecord,
    pool: ThreadPoolExecutor,
    channel: Channel,
) -> Iterator[list[Answer]]:
    batches = (todo[start : start + record.batch] for start in range(0, len(todo), record.batch))

    def run(batch: list[int], alone: bool = False) -> list[Answer]:
        return [_with_checksum(answer, work.dataset) for answer in work.run(batch, alone)]

    began = time.monotonic()
    for count, batch in enumerate(batches, 1):
        yield run(batch, alone=True)
        elapsed = time.monotonic() - began
        timed_enough = any(count >= least and elapsed >= seconds for least, seconds in _ALONE_UNTIL)
        if (record.workers > 1 and timed_enough) or channel.watch.stop.is_set():
            break
    yield from map_ahead(pool, run, batches, 4 * record.workers, channel.watch)


def _with_checksum(answer: Answer, dataset: Dataset) -> Answer:
    with suppress(EdgeviewerError):
        if not isinstance(answer.found, str):
            return answer._replace(checksum=checksum(dataset.image(answer.image)))
    return answer


def as_results(answers: list[Answer]) -> Results:
    good = [answer for answer in answers if not isinstance(answer.found, str)]
    found = [answer.found for answer in answers if not isinstance(answer.found, str)]
    done = np.array([answer.image for answer in good], np.int64)
    return Results(
        done,
        np.array([answer.timings_ns for answer in good]) if good else Results.empty().timings_ns,
        np.array([answer.alone for answer in good], bool),
        PerImage(
            Detections.concatenate(found),
            np.repeat(done, np.array([len(one) for one in found], int)),
        ),
        {answer.image: answer.found for answer in answers if isinstance(answer.found, str)},
        {answer.image: answer.checksum for answer in good if answer.checksum is not None},
    )

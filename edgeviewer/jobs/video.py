"""A model on moving pictures: played live, or written out frame by frame."""

import queue
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.objects import Array, Detections, Mark, Outcome, Task, Truth
from edgeviewer.datasets.video import Video, title_of
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel, Engine
from edgeviewer.jobs.fastest import resolved
from edgeviewer.jobs.outputs import Inputs, check_outputs
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.search import UNLABELLED_ROUNDS
from edgeviewer.jobs.trials import example_of
from edgeviewer.jobs.watch import Progress, Watch, map_ahead
from edgeviewer.models.diagnosis import Diagnosis
from edgeviewer.models.labels import map_classes
from edgeviewer.render import overlay
from edgeviewer.render.style import Style

CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
_MOST_WORKERS = 2  # more would add delay sooner than frames
_GIVE_UP_CATCHING_UP = 0.25


class VideoRequest(Struct, frozen=True):
    """The set-up is checked on `dataset`, as for a run, or else on frames of the video."""

    model: ModelRequest
    file: Path | None = None
    camera: int = 0
    dataset: Dataset | None = None

    @property
    def source(self) -> Path | int:
        return self.file or self.camera


class Order(Struct, frozen=True):
    playing: bool
    position: int | None = None


class Opened(Struct, frozen=True):
    length: int
    rate: float
    backend: str
    task: Task
    classes: list[str]
    diagnosis: Diagnosis | None

    def marks(self, found: Detections, threshold: float) -> list[Mark]:
        rows = zip(found.boxes.tolist(), found.labels.tolist(), found.scores.tolist(), strict=True)
        return [
            Mark(tuple(box), label, self.classes[label], score, Outcome.UNSCORED, row)
            for row, (box, label, score) in enumerate(rows)
            if score >= threshold or self.task == "classify"
        ]


class Frame(Struct, frozen=True, eq=False):
    position: int
    pixels: Array
    found: Detections
    inference_ms: float

    def annotated(self, opened: Opened, style: Style) -> Array:
        picture, marks = self.pixels.copy(), opened.marks(self.found, style.threshold)
        overlay.draw(picture, opened.task, marks, style, overlay.View.for_export(picture))
        return picture


def _sample_frames(file: Path | None) -> list[Array]:
    """Take frames from all over a file. A camera has none to give in advance."""
    if not file:
        return []
    video = Video(file)
    wanted = UNLABELLED_ROUNDS[-1]
    step = max(1, video.length // wanted) if video.length else round(video.rate)
    frames = []
    for position in range(0, video.length or wanted * step, step)[:wanted]:
        video.seek(position)
        with suppress(EdgeviewerError):  # damage is reported when the whole file is read
            if not video.advance():
                break
            frames.append(example_of(video.pixels(), Truth.empty()).image)
    return frames


class _Detector:
    def __init__(self, request: VideoRequest, watch: Watch) -> None:
        self.video = video = Video(request.source)
        model = request.model.spread_over_cores(_MOST_WORKERS)
        self.workers, self.pool = model.workers, ThreadPoolExecutor(model.workers)
        checks_on_frames = model.diagnose and not request.dataset
        frames = _sample_frames(request.file) if checks_on_frames else None
        self._pipeline, record = prepare(model, request.dataset, self.pool, watch, frames=frames)
        self._mapping = map_classes(self._pipeline.spec, [])
        self.opened = Opened(
            video.length,
            video.rate,
            str(record.used),
            self._pipeline.spec.task,
            self._mapping.names,
            record.diagnosis,
        )

    def answer(self, position: int, pixels: Array) -> Frame:
        (decoded,) = self._pipeline.decode([pixels])
        found = self._pipeline.finish(decoded, self._mapping)
        return Frame(position, pixels, found, sum(decoded.stage_ns) / 1e6)


def _ready(request: VideoRequest, watch: Watch) -> VideoRequest:
    model = completed(request.model, watch)
    return replace(request, model=resolved(model, request.dataset, watch))


def play(
    request: VideoRequest,
    orders: "queue.SimpleQueue[object]",
    opened: Callable[[Opened], None],
    shown: Callable[[Frame], None],
    watch: Watch,
) -> None:
    """Until it is stopped. It waits for its first order, and a file starts again at its end."""
    with Engine(_play) as child:
        handlers: dict[type, Callable[..., None]] = {Opened: opened, Frame: shown}
        child.call(_ready(request, watch), title_of(request.source), watch, handlers, orders)


class _Relay:
    """A free worker takes the newest frame. Older ones are dropped, so the picture never lags."""

    def __init__(self, detector: _Detector, channel: Channel) -> None:
        self._detector, self._channel = detector, channel
        self._newest: deque[tuple[int, int, Array]] = deque(maxlen=1)
        self._offered, self._sent, self._lock = 0, 0, threading.Lock()
        self._begun: list[Future[None]] = []

    def offer(self, position: int, pixels: Array) -> None:
        self._offered += 1
        self._newest.append((self._offered, position, pixels))
        self.check()
        if all(one.running() for one in self._begun):
            self._begun.append(self._detector.pool.submit(self._answer))

    def check(self) -> None:
        """Raises what a worker met."""
        self._begun = [one for one in self._begun if not one.done() or one.result()]

    def _answer(self) -> None:
        try:
            number, position, pixels = self._newest.pop()
        except IndexError:
            return
        frame = self._detector.answer(position, pixels)
        with self._lock:
            if number > self._sent:
                self._sent = number
                self._channel.send(frame)


def _play(request: VideoRequest, channel: Channel) -> None:
    detector = _Detector(request, channel.watch)
    video, relay = detector.video, _Relay(detector, channel)
    channel.send(detector.opened)
    playing, due = False, 0.0
    while True:
        channel.watch.check()
        relay.check()
        wait = 0.1 if not playing else 0 if video.is_live else due - time.monotonic()
        orders = channel.orders(Order, min(max(wait, 0), 0.1))
        places = [order.position for order in orders if order.position is not None]
        if orders:
            playing, due = orders[-1].playing, time.monotonic()
        if places:
            video.seek(places[-1])
        elif not playing or (time.monotonic() < due and not video.is_live):
            continue
        if not video.advance():
            if playing:
                video.seek(0)
            continue
        due += 1 / video.rate
        behind = time.monotonic() - due
        if behind > _GIVE_UP_CATCHING_UP:  # decoding alone is slower than the source
            due = time.monotonic()
        if places or video.is_live or not 0 < behind <= _GIVE_UP_CATCHING_UP:
            relay.offer(video.position - 1, video.pixels())


class _Recording(Struct, frozen=True):
    video: VideoRequest
    target: Path
    style: Style


class Recorded(Struct, frozen=True):
    """`lost_frames` are those of the source that could not be read."""

    frames: int
    lost_frames: int
    diagnosis: Diagnosis | None

    @property
    def damage(self) -> str:
        if not self.lost_frames:
            return ""
        return (
            f"The video is damaged: about {self.lost_frames:,} of its frames could not be read, "
            f"and the other {self.frames:,} were written."
        )


def record(
    request: VideoRequest,
    output: Path,
    style: Style,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Recorded:
    """Write every readable frame of a file, with its overlay and without sound."""
    watch = watch or Watch()
    if output.suffix.lower() not in CODECS:
        raise EdgeviewerError(output, "is not .mp4 or .avi", "Give it one of those suffixes.")
    request = replace(request, model=completed(request.model, watch))
    assert request.file
    inputs = Inputs((request.file,)) + Inputs.of_model(request.model, request.dataset)
    check_outputs([output], inputs, overwrite)
    with writing(output), tempfile.TemporaryDirectory(dir=output.parent, prefix=".") as folder:
        partial = Path(folder, "video" + output.suffix.lower()).absolute()
        recording = _Recording(_ready(request, watch), partial, style)
        recorded = engine.call(_record, recording, request.file, watch)
        if not recorded:
            raise EdgeviewerError(output, "could not be written in full", "Free some space.")
        partial.replace(output)
    return recorded


def _record(request: _Recording, channel: Channel) -> Recorded | None:
    """Return None if the file came out short, which OpenCV does not report."""
    detector, watch = _Detector(request.video, channel.watch), channel.watch
    video, writer, count = detector.video, cv2.VideoWriter(), 0

    def frames() -> Iterator[Array]:
        while video.advance():
            yield video.pixels()

    def drawn(pixels: Array) -> Array:
        return detector.answer(0, pixels).annotated(detector.opened, request.style)

    for count, picture in enumerate(
        map_ahead(detector.pool, drawn, frames(), 2 * detector.workers, watch), 1
    ):
        if count == 1:
            codec = cv2.VideoWriter.fourcc(*CODECS[request.target.suffix])
            writer.open(
                str(request.target), cv2.CAP_FFMPEG, codec, video.rate, picture.shape[1::-1]
            )
        writer.write(picture)
        if count % 10 == 0:
            watch.report(Progress("Writing the video", count, max(video.length, count)))
    watch.check()
    writer.release()
    with suppress(EdgeviewerError):
        if Video(request.target).length == count:
            return Recorded(count, video.lost_frames, detector.opened.diagnosis)
    return None

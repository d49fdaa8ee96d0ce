"""Everything that the panels show. They change it through its methods and follow its signals."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from edgeviewer.core import log
from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Protocol
from edgeviewer.core.errors import EdgeviewerError, StoppedError
from edgeviewer.core.files import storable
from edgeviewer.core.objects import Array, Mark
from edgeviewer.gui.saved_stars import SavedStars
from edgeviewer.gui.tasks import Tasks
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Progress
from edgeviewer.metrics.errors import ErrorKind
from edgeviewer.metrics.findings import Objects
from edgeviewer.render.style import Style
from edgeviewer.runs.benchmark import Benchmark
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.file import RunHeader
from edgeviewer.runs.filters import ImageFilter
from edgeviewer.runs.run import ModelRecord
from edgeviewer.runs.selection import Query, Selection
from edgeviewer.runs.validation import Validation
from edgeviewer.runtimes.registry import Availability


class Notice(NamedTuple):
    level: Literal["info", "warning", "error"]
    text: str
    remedies: tuple[tuple[str, Callable[[], object]], ...] = ()


BENCHMARK = "benchmark"  # the keys of those jobs
VALIDATE = "validate"
_PRESENTATION_SCALE = 1.7
_FILTERING = "filtering"
_FIGURES = "figures"

View = Literal["image", "grid", "crops", "matrix"]


class RunOptions(NamedTuple):
    backend: Backend = Backend()
    workers: int = 0
    batch: int = 0
    diagnose: bool = True


class State(QObject):
    inputs_changed = Signal()  # the model or the run options
    evaluation_changed = Signal()
    dataset_read = Signal()  # anew, so its images may have changed on disk
    images_changed = Signal()  # which pass the filters, or their counts
    figures_changed = Signal()
    image_changed = Signal()
    marks_changed = Signal()  # the current image's objects, their style or the selection
    jobs_changed = Signal()
    runs_changed = Signal()
    view_changed = Signal()
    video_changed = Signal()
    previewed = Signal(object)  # a Pyramid, while the first dataset is read
    benchmark_changed = Signal()
    validation_changed = Signal()
    noticed = Signal(object)  # a Notice, or None to clear it
    logged = Signal(str)
    detailed = Signal(str)  # for the Log tab; the log file has it already

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.tasks = Tasks(self)
        self.model: ModelRequest | None = None
        self.model_record: ModelRecord | None = None
        self.options = RunOptions()
        self.options_when_shown = self.options  # as they were when this run appeared
        self.backends: list[Availability] = []
        self.runs: list[RunHeader] = []
        self.benchmark: Benchmark | None = None
        self.validation: Validation | None = None
        self.comparison: Comparison | None = None  # then `evaluation` is its first run
        self.shows_difference = False  # on one canvas, instead of the two runs side by side
        self.jobs: dict[str, Progress] = {}
        self.command: list[str] = []  # what repeats the last job on the command line

        self.evaluation: Evaluation | None = None
        self.protocol: Protocol | None = None  # the user's choice for this dataset
        self.filter = ImageFilter()
        self.style = Style()
        self.view: View = "image"
        self.presenting = False
        self.video: Path | int | None = None  # a file or a camera, shown instead of the dataset
        self.saved_stars = SavedStars(self, self.tasks)
        self.saved_stars.changed.connect(self._follow_stars)
        self.saved_stars.failed.connect(self.fail)
        self.figures: Evaluation | None = None  # the evaluation, on the images that filters leave
        self.objects: Objects | None = None  # those that pass the filters, while crops are shown
        self.selection: Selection | None = None
        self.visible: Array = np.zeros(0, np.int64)
        self.image: int | None = None
        self.following = False  # the view keeps to the newest result until the user picks an image
        self.marks: list[Mark] = []
        self.selected: Mark | None = None

    @property
    def stars(self) -> dict[int, str]:
        """Each starred image's note."""
        return self.saved_stars.notes

    def set_model(self, model: ModelRequest, record: ModelRecord) -> None:
        """A benchmark or a validation goes when its model or that model's settings do."""
        if self.model_record and not record.runs_like(self.model_record):
            for job in (BENCHMARK, VALIDATE):
                self.tasks.cancel(job)
                self.set_progress(job, None)
            self.set_benchmark(None)
            self.set_validation(None)
        self.model = model
        self.model_record = record
        self.inputs_changed.emit()

    def set_options(self, **changes: Any) -> None:
        self.options = self.options._replace(**changes)
        self.inputs_changed.emit()

    def set_backend(self, **changes: Any) -> None:
        self.set_options(backend=dataclasses.replace(self.options.backend, **changes))

    def chosen_backend(self) -> tuple[str, str]:
        """Runtime and device: as picked, or else as the model opened."""
        backend, record = self.options.backend, self.model_record
        if not backend.runtime and record:
            return record.used.runtime, record.used.device
        return backend.runtime, ",".join(backend.devices) or "CPU"

    def set_backends(self, backends: list[Availability]) -> None:
        self.backends = backends
        self.inputs_changed.emit()

    def set_runs(self, runs: list[RunHeader]) -> None:
        self.runs = runs
        self.runs_changed.emit()

    def set_benchmark(self, benchmark: Benchmark | None) -> None:
        self.benchmark = benchmark
        self.benchmark_changed.emit()

    def set_validation(self, validation: Validation | None) -> None:
        self.validation = validation
        self.validation_changed.emit()

    def show_difference(self, on: bool) -> None:
        self.shows_difference = on
        self._refresh_marks()

    def set_progress(self, job: str, progress: Progress | None) -> None:
        self.jobs.pop(job, None)
        if progress:
            self.jobs[job] = progress
        self.jobs_changed.emit()

    def query(self) -> Query:
        return Query(self.filter, self.style.threshold, frozenset(self.stars), self.view == "crops")

    def selected_from(self, subject: Evaluation | Comparison) -> Selection:
        """For a job's thread: all that `show` would otherwise have to work out."""
        query, shown = self.query(), self.evaluation
        evaluation = subject.first if isinstance(subject, Comparison) else subject
        if not shown or shown.run.info != evaluation.run.info:  # the filters name its classes
            query = query._replace(wanted=ImageFilter(), stars=frozenset())
        if isinstance(subject, Comparison):
            selection = Selection(evaluation, subject.prepared(query.threshold), query)
        else:
            selection = Selection(subject.prepared(), None, query)
        return selection.prepared().with_figures()

    def show(self, selection: Selection) -> None:
        """A run or a comparison. The place in the dataset and the filters are kept, as far as they
        still make sense."""
        before, evaluation = self.evaluation, selection.evaluation
        self.evaluation, self.comparison = evaluation, selection.comparison
        if not before or before.run.info.created != evaluation.run.info.created:
            self.options_when_shown = self.options
        self.filter = self.filter._replace(change=None)
        same_images = before is not None and (
            before.dataset is evaluation.dataset
            or (before.dataset.root, before.dataset.files)
            == (evaluation.dataset.root, evaluation.dataset.files)
        )
        if before and before.dataset is not evaluation.dataset:
            self.dataset_read.emit()
        if not before or not same_images:
            self.filter, self.image, self.selected = ImageFilter(), None, None
        elif before.run.info != evaluation.run.info:
            name = None if self.filter.label is None else before.classes[self.filter.label]
            label = evaluation.classes.index(name) if name in evaluation.classes else None
            self.filter, self.selected = (
                self.filter._replace(label=label, latency=None, cell=None),
                None,
            )
        self.style = self.style._replace(label=self.filter.label)
        self.saved_stars.open(evaluation.run)
        if self.comparison:
            self.following, self.image = False, None  # the first listed changed most
        if selection.query != self.query():
            selection = Selection(evaluation, self.comparison, self.query())
        self.tasks.cancel(_FILTERING)
        self._apply(selection, evaluation_is_new=True)

    def set_view(self, view: View) -> None:
        self.view = view
        self._refilter()
        self.view_changed.emit()

    def set_video(self, source: Path | int | None) -> None:
        self.video = source
        self.video_changed.emit()

    def set_presenting(self, on: bool) -> None:
        self.presenting = on
        self.set_view("image" if on else self.view)

    @property
    def canvas_style(self) -> Style:
        return self.style.magnified(_PRESENTATION_SCALE if self.presenting else 1)

    def open_crops(self, **condition: Any) -> None:
        self.filter, self.following = self.filter.without_errors()._replace(**condition), False
        self.view = "crops"
        self._refilter()
        self.view_changed.emit()

    def set_star(self, note: str | None) -> None:
        """On the current image; None takes it away."""
        self.following = False
        if self.image is not None:
            self.saved_stars.set(self.image, note)

    def _follow_stars(self) -> None:
        if self.selection and self.selection.query.stars != frozenset(self.stars):
            self._refilter()
        else:  # only a note has changed
            self.marks_changed.emit()

    def set_filter(self, **changes: Any) -> None:
        self.filter = self.filter._replace(**changes)
        self.style = self.style._replace(label=self.filter.label)
        self.following = False
        self._refilter()

    def set_style(self, **changes: Any) -> None:
        self.style = self.style._replace(**changes)
        if "threshold" in changes:
            self._refilter()
        else:
            self._refresh_marks()

    def _refilter(self) -> None:
        """A large run is filtered in the background, and its lists follow a moment later."""
        selection = self.evaluation and Selection(self.evaluation, self.comparison, self.query())
        if selection and not selection.is_slow:
            self._apply(selection)
            return

        def done(ready: Selection) -> None:
            self._apply(ready)
            if ready.query != self.query():  # the slider has moved on
                self._refilter()

        if selection and not self.tasks.is_running(_FILTERING):
            self.tasks.start(_FILTERING, lambda watch: selection.prepared(), done, self.fail)
        self._refresh_marks()

    def _apply(self, selection: Selection, evaluation_is_new: bool = False) -> None:
        """Only a new run or filter moves off an image that is no longer listed."""
        before, wanted = self.selection and self.selection.query.wanted, selection.query.wanted
        self.selection, self.visible, self.objects = selection, selection.images, selection.objects
        image, done = self.image, selection.evaluation.run.results.done
        if self.following and len(done):
            image = int(done[-1])
        reordered = wanted.worst_first and before and not before.worst_first
        unlisted = self._position_of(image) is None and (evaluation_is_new or wanted != before)
        if image is None or reordered or unlisted:
            image = int(self.visible[0]) if len(self.visible) else None
        moved, self.image = image != self.image, image
        self._refresh_marks(announce=False, forget_selection=moved)
        self._follow_with_figures(selection)
        if evaluation_is_new:
            self.evaluation_changed.emit()
        self.images_changed.emit()
        if moved or evaluation_is_new:
            self.image_changed.emit()
        self.marks_changed.emit()

    def _follow_with_figures(self, selection: Selection) -> None:
        """Until the filtered images are scored, the last figures stay, saying what they cover."""
        shown = self.figures
        is_of_this_run = shown is not None and shown.whole is selection.evaluation
        if shown and is_of_this_run and np.array_equal(shown.within, selection.within):
            return
        if selection.figures or selection.within.all():
            self._set_figures(selection.figures or selection.evaluation)
            return
        if not is_of_this_run:
            self._set_figures(selection.evaluation)

        def done(ready: Selection) -> None:
            assert self.selection
            is_current = ready.evaluation is self.selection.evaluation
            is_current = is_current and np.array_equal(ready.within, self.selection.within)
            self._follow_with_figures(ready if is_current else self.selection)

        if not self.tasks.is_running(_FIGURES):
            self.tasks.start(_FIGURES, lambda watch: selection.with_figures(), done, self.fail)

    def _set_figures(self, figures: Evaluation) -> None:
        self.figures = figures
        self.figures_changed.emit()

    def marks_of(self, image: int | None) -> list[Mark]:
        if not self.evaluation or image is None:
            return []
        changed = self.comparison and self.evaluation.task == "detect"
        source = self.comparison if self.comparison and changed else self.evaluation
        # A confusion is between two classes, so both must show.
        confused = self.filter.cell or self.filter.kind == ErrorKind.CLASS
        return source.marks(image, self.style.threshold, None if confused else self.style.label)

    def _refresh_marks(self, announce: bool = True, forget_selection: bool = False) -> None:
        self.marks = self.marks_of(self.image)
        key = self.selected.key if self.selected and not forget_selection else None
        self.selected = next((mark for mark in self.marks if mark.key == key), None)
        if announce:
            self.marks_changed.emit()

    def _position_of(self, image: int | None) -> int | None:
        found = np.flatnonzero(self.visible == image) if image is not None else ()
        return next(map(int, found), None)

    @property
    def position(self) -> int | None:
        """Of the current image among those that pass the filters."""
        return self._position_of(self.image)

    def go_to(self, image: int) -> None:
        self.following = False
        if image != self.image:
            self.image = image
            self._refresh_marks(announce=False, forget_selection=True)
            self.image_changed.emit()
            self.marks_changed.emit()

    def step(self, forward: bool) -> None:
        if len(self.visible):
            at = 0 if self.position is None else self.position + (1 if forward else -1)
            self.go_to(int(self.visible[min(max(at, 0), len(self.visible) - 1)]))

    def next_mistake(self) -> None:
        """While comparing, the next image that changed."""
        if self.selection:
            onward = np.roll(self.visible, -1 - (-1 if self.position is None else self.position))
            wrong = onward[self.selection.badness[onward] > 0]
            if len(wrong):
                self.go_to(int(wrong[0]))

    def select(self, mark: Mark | None) -> None:
        self.selected, self.following = mark, False
        self.marks_changed.emit()

    def notify(self, notice: Notice | None) -> None:
        if notice:
            notice = notice._replace(text=storable(notice.text))
            self.logged.emit(notice.text)
        self.noticed.emit(notice)

    def fail(self, error: BaseException, *remedies: tuple[str, Callable[[], object]]) -> None:
        if isinstance(error, EdgeviewerError):
            self.notify(Notice("error", str(error), remedies))
            for details in getattr(error, "__notes__", ()):  # the traceback of a fault of our own
                self.detailed.emit(details)
        elif not isinstance(error, StoppedError):
            self.fail(log.own_fault(log.traceback_of(error)))

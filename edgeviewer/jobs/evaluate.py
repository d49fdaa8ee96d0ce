"""Run a model on a dataset in the engine, and save its results as they arrive."""

import dataclasses
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from edgeviewer.core.backend import FASTEST
from edgeviewer.core.dataset import Dataset, DatasetRequest, Protocol
from edgeviewer.core.errors import EdgeviewerError, StoppedError
from edgeviewer.datasets import open_dataset
from edgeviewer.jobs.engine import Engine
from edgeviewer.jobs.fastest import with_fastest
from edgeviewer.jobs.outputs import check_run_output
from edgeviewer.jobs.predict import PredictRequest, predict
from edgeviewer.jobs.reopen import open_run
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.targets import is_remembered
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.runs import file, library
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.run import Results, Run, RunInfo

Observer = Callable[[Run], None]

_OBSERVER_SHARE = 0.1  # of the time, so that a growing run is not slowed by watching it
_LOOK_SECONDS_PER_ROW = 1e-6


class _Recorder:
    def __init__(self, watch: Watch, observe: Observer | None) -> None:
        self.run: Run | None = None
        self._watch, self._observe = watch, observe
        self._parts: list[Results] = []
        self._finished = self._finished_before = 0
        self._began = 0.0
        self._looker = ThreadPoolExecutor(1, "observer")
        self._look = self._looker.submit(float)

    def begin(self, run: Run) -> None:
        self.run, self._parts = run, [run.results]
        self._finished = self._finished_before = len(run.results.done)
        self._began = time.monotonic()
        # A large run that resumes waits as if it had just been looked at.
        pause = len(run.results.detections.rows) * _LOOK_SECONDS_PER_ROW / _OBSERVER_SHARE
        self._look = self._looker.submit(float, self._began + pause)

    def add(self, results: Results) -> None:
        assert self.run and self.run.path
        file.append(self.run.path, results)
        self._parts.append(results)
        self._finished += len(results.done) + len(results.errors)
        now = time.monotonic()
        rate = (self._finished - self._finished_before) / max(now - self._began, 1e-3)
        self._watch.report(Progress("Running", self._finished, len(self.run.dataset), rate))
        if self._observe and self._look.done() and now >= self._look.result():
            self._look = self._looker.submit(self._show, self._observe)

    def _show(self, observe: Observer) -> float:
        """On a thread of its own, so that saving and Stop never wait.

        Returns when to look again.
        """
        began = time.monotonic()
        observe(self.snapshot())
        return began + (time.monotonic() - began) / _OBSERVER_SHARE

    def snapshot(self) -> Run:
        assert self.run
        parts = self._parts[:]  # more may be added meanwhile
        self._parts[: len(parts)] = [merged := Results.merged(parts)]
        return self.run._replace(results=merged)

    def record(
        self,
        engine: Engine[PredictRequest, None],
        request: PredictRequest,
        begin: Callable[[RunInfo], None],
    ) -> Evaluation:
        """After Stop, the run so far."""
        with self._looker, suppress(StoppedError):
            engine.call(
                request, request.model.path, self._watch, {RunInfo: begin, Results: self.add}
            )
        self._look.result()
        if not self.run:
            raise StoppedError
        run = self.snapshot()
        if run.complete and not len(run.results.done):
            first = next(iter(run.results.errors.values()))
            raise EdgeviewerError(run.dataset.source, f"no image could be run. {first}")
        return Evaluation(run)


def evaluate(
    model: ModelRequest,
    dataset: Dataset | DatasetRequest,
    output: Path | None = None,
    *,
    overwrite: bool = False,
    protocol: Protocol | None = None,
    iou: float | None = None,
    watch: Watch | None = None,
    observe: Observer | None = None,
) -> Evaluation:
    """Without `output`, the run goes to the user's data folder. `observe` sees it grow."""
    watch, path = watch or Watch(), output or library.new_path(model.path)
    check_run_output(path, overwrite)
    with Engine(predict) as engine:
        watch.report(Progress("Reading the dataset"))
        images = open_dataset(dataset) if isinstance(dataset, DatasetRequest) else dataset
        model = completed(model, watch)
        if model.backend.runtime == FASTEST:
            model = with_fastest(model, images, watch)
        recorder = _Recorder(watch, observe)

        def begin(info: RunInfo) -> None:
            file.create(path, info, images, overwrite=overwrite)
            recorder.begin(Run(path, info, images, Results.empty()))

        request = PredictRequest(model, images, list(range(len(images))), protocol, iou)
        return recorder.record(engine, request, begin)


def resume(
    path: Path,
    model: Path | None = None,
    dataset: Path | None = None,
    *,
    allow_code: bool = False,
    trusted: tuple[str, ...] = (),
    watch: Watch | None = None,
    observe: Observer | None = None,
) -> Evaluation:
    """Run the images that are missing or failed, with the run's own set-up.

    `model` and `dataset` say where the same files are now, if they have moved.
    """
    run = open_run(path).run
    if dataset and dataset.resolve() != run.dataset.source.resolve():
        run = open_run(path, dataset if dataset.is_dir() else dataset.parent).run
    if not (earlier := run.info.model):
        raise EdgeviewerError(
            path, "holds predictions made elsewhere", "There is nothing to resume."
        )
    todo = sorted(set(range(len(run.dataset))) - set(run.results.done.tolist()))
    if not todo:
        return Evaluation(run)
    asked = ModelRequest(
        model if model and model.exists() else run.info.source,
        dataclasses.replace(earlier.asked, runtime=earlier.used.runtime or earlier.asked.runtime),
        earlier.stated,
        use_saved_spec=False,
        trusted=trusted,
        allow_code=allow_code,
        workers=earlier.workers,
        batch=earlier.batch,
    )
    named = (earlier.asked.python, earlier.asked.target, earlier.asked.runner)
    for code in filter(
        None, (*named * (not is_remembered(earlier.asked)), *earlier.asked.libraries)
    ):
        asked.require_trust(code, "is code or a device that the run's file names")
    recorder = _Recorder(watch or Watch(), observe)
    fresh = run._replace(results=replace(run.results, errors={}))
    with Engine(predict) as engine:
        request = PredictRequest(asked, run.dataset, todo, earlier=earlier)
        return recorder.record(engine, request, lambda info: recorder.begin(fresh))

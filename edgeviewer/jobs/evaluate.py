"""Run a model on a dataset in the engine, and save its results as they arrive."""

import dataclasses
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset, DatasetRequest, Protocol
from edgeviewer.core.errors import EdgeviewerError, StoppedError, reading
from edgeviewer.core.files import absolute, exists, is_folder
from edgeviewer.datasets import open_dataset
from edgeviewer.jobs import hub, resumable
from edgeviewer.jobs.engine import Engine
from edgeviewer.jobs.fastest import resolved
from edgeviewer.jobs.outputs import Inputs, check_harmless, check_run_output, check_writable
from edgeviewer.jobs.predict import PredictRequest, predict
from edgeviewer.jobs.reopen import open_run
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.targets import is_remembered
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.models.spec import ModelSpec
from edgeviewer.models.spec_file import read_spec
from edgeviewer.runs import file, library
from edgeviewer.runs.claim import claimed
from edgeviewer.runs.evaluation import Evaluation, check_scoring
from edgeviewer.runs.run import ModelRecord, Results, Run, RunInfo

Observer = Callable[[Run], None]
AS_RECORDED = Path("\0")  # in a request to resume: wherever the run says. No file has this name.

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
        file.append(self.run.path, self.run.info, results)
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
    watch = watch or Watch()
    path = output or library.new_path(model.path)
    check_run_output(path, overwrite)
    with claimed(path), Engine(predict) as engine:
        watch.report(Progress("Reading the dataset"))
        images = open_dataset(dataset) if isinstance(dataset, DatasetRequest) else dataset
        model = completed(model, watch)
        if output:
            check_harmless([output], Inputs.of_model(model, images))
            check_writable(output)
        model = resolved(model, images, watch)
        recorder = _Recorder(watch, observe)

        def begin(info: RunInfo) -> None:
            check_scoring(info.task, info.iou, info.max_detections)
            file.create(path, info, images, overwrite=overwrite)
            recorder.begin(Run(path, info, images, Results.empty()))

        request = PredictRequest(model, images, list(range(len(images))), protocol, iou)
        return recorder.record(engine, request, begin)


def resume(
    path: Path,
    model: ModelRequest,
    dataset: DatasetRequest | None = None,
    *,
    read_dataset: Callable[[DatasetRequest], Dataset] = open_dataset,
    watch: Watch | None = None,
    observe: Observer | None = None,
) -> Evaluation:
    """Run the images that are missing or failed, with the run's own set-up.

    `model` and `dataset` hold what the user states now, which must agree with the run. Their paths
    say where the same files are now; `AS_RECORDED` leaves one to the run.
    """
    watch = watch or Watch()
    file.read_header(path)  # before the claim, which would make a missing folder
    with claimed(path) if os.access(path, os.W_OK) else nullcontext():
        run = _with_dataset_checked(path, model, dataset, read_dataset, watch)
        earlier = run.info.model
        assert earlier
        todo = sorted(set(range(len(run.dataset))) - set(run.results.done.tolist()))
        if model.path != AS_RECORDED:
            is_remote = hub.is_address(model.path)
            place = hub.fetch(model.path, watch) if is_remote else absolute(model.path)
            model = replace(model, path=place)
        elif todo or run.info.source.exists():
            model = replace(model, path=run.info.source, use_saved_spec=False)
        else:  # there is nothing to run, and no model that could differ
            return Evaluation(run)
        with reading(model.path):
            model.path.stat()
        asked = _as_before(model, earlier)
        resumable.check_files(run, asked)
        resumable.check_request(run, model)
        resumable.check_descriptions(run, model)
        if not todo:
            return Evaluation(run)
        named = [earlier.asked.python, earlier.asked.target, earlier.asked.runner]
        needing_trust = [] if is_remembered(earlier.asked) else named
        for code in filter(None, (*needing_trust, *earlier.asked.libraries)):
            asked.require_trust(code, "is code or a device that the run's file names")
        recorder = _Recorder(watch, observe)

        def begin(info: RunInfo) -> None:
            assert info.model
            resumable.check_device(earlier, info.model)
            recorder.begin(run._replace(results=replace(run.results, errors={})))

        with Engine(predict) as engine:
            request = PredictRequest(asked, run.dataset, todo, settled=earlier.setup)
            return recorder.record(engine, request, begin)


def _with_dataset_checked(
    path: Path,
    model: ModelRequest,
    given: DatasetRequest | None,
    read_dataset: Callable[[DatasetRequest], Dataset],
    watch: Watch,
) -> Run:
    run = open_run(path).run
    if not run.info.model:
        cause = "holds predictions made elsewhere"
        raise EdgeviewerError(path, cause, "There is nothing to resume.")
    is_named = given is not None and given.path != AS_RECORDED
    if given and given.path == AS_RECORDED:
        given = replace(given, path=run.dataset.source)
    if given and given.images:
        run = open_run(path, given.images).run
    elif given and given.path.resolve() != run.dataset.source.resolve():
        run = open_run(path, given.path if is_folder(given.path) else given.path.parent).run
    if is_named or exists(run.dataset.source):
        request = resumable.request_for_today(run, given)
        watch.report(Progress("Reading the dataset"))
        today = read_dataset(replace(request, allow_outside=model.allow_outside))
        is_restated = request != resumable.request_for_today(run, None)
        resumable.check_labels(run, today, is_named or is_restated)
    resumable.check_images(run, watch)
    return run


def _as_before(model: ModelRequest, earlier: ModelRecord) -> ModelRequest:
    """Return the run's own request, at the place and with the consent of today's."""
    backend = dataclasses.replace(
        earlier.asked, runtime=earlier.used.runtime or earlier.asked.runtime
    )
    settings = ModelSpec().updated(earlier.stated)
    stated = {name: getattr(settings, name) for name in earlier.stated}
    if settings.stages and model.path.suffix.lower() == ".toml":  # the stages move with it
        stages = read_spec(model.path, model.allow_outside).settings.get("stages", ())
        stated["stages"] = stages
    return replace(
        model,
        backend=backend,
        settings=stated,
        use_saved_spec=False,
        workers=earlier.workers,
        batch=earlier.batch,
    )

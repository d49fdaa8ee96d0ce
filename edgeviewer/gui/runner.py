"""Running the open model on the open dataset, and following the run as it grows."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from edgeviewer.core.dataset import DatasetRequest
from edgeviewer.core.errors import OutsideFileError
from edgeviewer.core.places import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui import commands
from edgeviewer.gui.review import review
from edgeviewer.gui.workbench import RUN, Workbench
from edgeviewer.jobs import apart, evaluate
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.models.spec import Settings
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.run import Run
from edgeviewer.runs.selection import Selection

_NO_CONSENT = ModelRequest(evaluate.AS_RECORDED)


class Runner:
    def __init__(self, workbench: Workbench) -> None:
        self._workbench, self._state = workbench, workbench.state
        workbench.run_shown.connect(self._review)

    def try_demo(self) -> None:
        def run_when_ready() -> None:
            if not self._state.jobs and self._state.model and self._state.evaluation:
                self.run()

        self._workbench.open_model(ModelRequest(DEMO_MODEL), run_when_ready)
        self._workbench.open_dataset(DatasetRequest(DEMO_DATASET), run_when_ready)

    def _scored(self, run: Run) -> Selection:
        protocol = self._state.protocol if run.info.task == "detect" else None
        return self._state.selected_from(Evaluation(run, protocol))

    def run(self, allow_outside: bool = False) -> None:
        if not (opened := self._state.model) or not self._state.evaluation:
            return
        model = self._workbench.with_options(opened)
        dataset = self._state.evaluation.dataset
        if allow_outside:
            model = replace(model, allow_outside=True)
            dataset = replace(dataset, request=replace(dataset.request, allow_outside=True))
        self._state.command = commands.run(model, dataset)

        def job(watch: Watch, observe: evaluate.Observer) -> Evaluation:
            watch.report(Progress("Reading the dataset"))
            today = apart.reread(dataset, watch)
            return evaluate.evaluate(model, today, watch=watch, observe=observe)

        self._run(
            job,
            lambda code: self._workbench.open_model(opened.trusting(code), self.run),
            lambda: self.run(allow_outside=True),
        )

    def resume(self, consent: ModelRequest = _NO_CONSENT) -> None:
        if not self._state.evaluation or not (path := self._state.evaluation.run.path):
            return
        self._state.command = ["run", "--resume", "-o", str(path)]

        def job(watch: Watch, observe: evaluate.Observer) -> Evaluation:
            read = partial(apart.open_dataset, watch=watch)
            return evaluate.resume(path, consent, read_dataset=read, watch=watch, observe=observe)

        self._run(
            job,
            lambda code: self.resume(consent.trusting(code)),
            lambda: self.resume(replace(consent, allow_outside=True)),
        )

    def _run(
        self,
        job: Callable[[Watch, evaluate.Observer], Evaluation],
        with_code: Callable[[str], object],
        with_outside_files: Callable[[], object],
    ) -> None:
        state = self._state
        place = state.image
        opened = state.model

        def show(selection: Selection) -> None:
            before = state.evaluation and state.evaluation.run.path
            state.show(selection)
            if before != selection.evaluation.run.path:
                self._workbench.refresh_runs()

        def work(watch: Watch) -> Selection:
            def observe(run: Run) -> None:
                self._workbench.tasks.post(RUN, watch, partial(show, self._scored(run)))

            run = job(watch, observe).run
            watch.report(Progress("Scoring"))
            return self._scored(run)

        def done(selection: Selection) -> None:
            evaluation = selection.evaluation
            if state.following and evaluation.run.complete:
                state.following = False
                state.image = place
            show(selection)
            info = evaluation.run.info
            if opened and opened is state.model and info.model and opened.path == info.source:
                state.set_model(opened, info.model)
            state.logged.emit(f"Saved {evaluation.run.path}.")
            self._workbench.refresh_runs()
            self._review(evaluation)

        def failed(error: Exception) -> None:
            if isinstance(error, OutsideFileError):
                self._workbench.ask_to_read(error, with_outside_files)
            else:
                self._workbench.fail_or_ask(error, with_code)
            self._workbench.refresh_runs()

        state.notify(None)
        state.set_video(None)
        state.following = True
        self._workbench.start(RUN, "Starting", work, done, failed)

    def _apply_settings(self, settings: Settings) -> None:
        if model := self._state.model:
            self._workbench.open_model(model.stating(settings), self.run)

    def _review(self, evaluation: Evaluation) -> None:
        show_failed = partial(self._state.set_filter, failed=True)
        self._state.notify(
            review(
                evaluation,
                self._apply_settings,
                self._workbench.setup_wanted.emit,
                show_failed,
                self.resume,
            )
        )

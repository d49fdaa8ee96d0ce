"""Running the open model on the open dataset, and following the run as it grows."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from edgeviewer.core.dataset import DatasetRequest
from edgeviewer.core.places import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui import commands
from edgeviewer.gui.review import review
from edgeviewer.gui.workbench import RUN, Workbench
from edgeviewer.jobs import evaluate
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.models.spec import Settings
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.run import Run
from edgeviewer.runs.selection import Selection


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

    def run(self) -> None:
        if (opened := self._state.model) and self._state.evaluation:
            model, dataset = self._workbench.with_options(opened), self._state.evaluation.dataset
            self._state.command = commands.run(model, dataset)
            self._run(
                lambda **how: evaluate.evaluate(model, dataset, **how),
                lambda code: self._workbench.open_model(opened.trusting(code), self.run),
            )

    def resume(self, trusted: tuple[str, ...] = ()) -> None:
        if self._state.evaluation and (path := self._state.evaluation.run.path):
            self._state.command = ["run", "--resume", "-o", str(path)]
            self._run(
                lambda **how: evaluate.resume(path, trusted=trusted, **how),
                lambda code: self.resume((*trusted, code)),
            )

    def _run(self, job: Callable[..., Evaluation], with_consent: Callable[[str], object]) -> None:
        state, place = self._state, self._state.image

        def show(selection: Selection) -> None:
            before = state.evaluation and state.evaluation.run.path
            state.show(selection)
            if before != selection.evaluation.run.path:
                self._workbench.refresh_runs()

        def work(watch: Watch) -> Selection:
            def observe(run: Run) -> None:
                self._workbench.tasks.post(RUN, watch, partial(show, self._scored(run)))

            run = job(watch=watch, observe=observe).run
            watch.report(Progress("Scoring"))
            return self._scored(run)

        def done(selection: Selection) -> None:
            evaluation = selection.evaluation
            if state.following and evaluation.run.complete:
                state.following, state.image = False, place
            show(selection)
            if state.model and state.model.path == evaluation.run.info.source:
                state.set_model(state.model, evaluation.run.info.model)
            state.logged.emit(f"Saved {evaluation.run.path}.")
            self._workbench.refresh_runs()
            self._review(evaluation)

        def failed(error: Exception) -> None:
            self._workbench.fail_or_ask(error, with_consent)
            self._workbench.refresh_runs()

        state.notify(None)
        state.set_video(None)
        state.following = True
        self._workbench.start(RUN, "Starting", work, done, failed)

    def _apply_settings(self, settings: Settings) -> None:
        if model := self._state.model:
            self._workbench.open_model(replace(model, settings=model.settings | settings), self.run)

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

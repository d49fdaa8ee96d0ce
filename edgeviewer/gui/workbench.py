"""Opening models, datasets and runs in the background, and what that does to the state."""

import dataclasses
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from edgeviewer.core.backend import FASTEST, Backend
from edgeviewer.core.dataset import DatasetRequest, Protocol
from edgeviewer.core.errors import (
    ConsentNeededError,
    EdgeviewerError,
    OutsideFileError,
    UnknownFamilyError,
)
from edgeviewer.gui import commands
from edgeviewer.gui.state import Notice, State
from edgeviewer.jobs import apart, inspect, reopen, score
from edgeviewer.jobs.opening import Given, sort_out
from edgeviewer.jobs.preview import preview
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.targets import is_remembered
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.runs import file, library
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.selection import Selection
from edgeviewer.runtimes.opening import readers_of
from edgeviewer.runtimes.registry import Availability

T = TypeVar("T")
Then = Callable[[], object]

RUN, MODEL, VIEW = "run", "model", "view"  # job keys; VIEW is whatever replaces the evaluation


def _nothing() -> None:
    pass


class Workbench(QObject):
    run_shown = Signal(object)  # the Evaluation of a saved run
    setup_wanted = Signal()
    script_wanted = Signal(object)  # for this ModelRequest

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.state, self.tasks = state, state.tasks

    def start(
        self,
        key: str,
        activity: str,
        work: Callable[[Watch], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """A job that the status bar shows and Stop ends."""

        def end(handle: Callable[[Any], object], outcome: object) -> None:
            self.state.set_progress(key, None)
            handle(outcome)

        self.state.set_progress(key, Progress(activity))
        self.tasks.start(
            key,
            work,
            partial(end, done),
            partial(end, failed or self.state.fail),
            lambda now: self.state.set_progress(key, now),
        )

    def stop(self) -> None:
        for key in self.state.jobs:
            self.tasks.stop(key)
        self._drop(VIEW)  # scoring cannot be cut short, but need not be waited for

    def _drop(self, key: str) -> None:
        self.tasks.cancel(key)
        self.state.set_progress(key, None)

    def refresh_runs(self) -> None:
        self.tasks.start(
            "runs", lambda watch: library.recent(), self.state.set_runs, self.state.fail
        )

    def refresh_backends(self) -> None:
        place = self.state.options.backend
        key = "backends", place.target, place.python

        def done(backends: list[Availability]) -> None:
            now = self.state.options.backend
            if (now.target, now.python) == key[1:]:
                self.state.set_backends(backends)

        if not self.tasks.is_running(key):  # asking again must not start it over
            self.tasks.start(
                key, lambda watch: inspect.list_backends(watch, place=place), done, self.state.fail
            )

    def open(self, paths: list[Path]) -> None:
        """Any mix of models, datasets, images, specs, predictions and runs."""
        self.state.notify(None)
        if paths:  # telling what a folder holds can take a while
            self.start(f"open {paths}", "Opening", lambda watch: sort_out(paths), self._open)

    def _open(self, given: Given) -> None:

        def then() -> None:
            if given.predictions:
                self.open_predictions(given.predictions)

        if given.video:
            self.state.set_video(given.video)
        if given.run:
            self.open_run(given.run)
        elif given.dataset:
            self.open_dataset(given.dataset, then)
        else:
            then()
        self._open_model_of(given)

    def _open_model_of(self, given: Given, allow_outside: bool = False) -> None:
        try:
            if model := given.model_request(self.state.model, allow_outside):
                self.open_model(model)
        except OutsideFileError as error:
            self.ask_to_read(error, lambda: self._open_model_of(given, allow_outside=True))
        except EdgeviewerError as error:
            self.state.fail(error)

    def with_options(self, model: ModelRequest) -> ModelRequest:
        options = self.state.options
        fits = options.backend.runtime in (FASTEST, *readers_of(model.path))
        backend = (
            options.backend
            if fits
            else dataclasses.replace(options.backend, runtime="", devices=())
        )
        return replace(model, **options._replace(backend=backend)._asdict())

    def open_model(self, model: ModelRequest, then: Then = _nothing) -> None:
        request = self.with_options(model)

        def done(inspection: inspect.Inspection) -> None:
            self.state.options = self.state.options._replace(backend=request.backend)
            self.state.set_model(replace(model, path=inspection.path), inspection.model)
            self.state.logged.emit(f"Opened {model.path} as {inspection.model.setup.spec.decoder}.")
            then()

        def failed(error: Exception) -> None:
            if isinstance(error, UnknownFamilyError):
                self.state.fail(error, ("Use my decoder…", lambda: self.script_wanted.emit(model)))
            elif isinstance(error, OutsideFileError):
                allowed = replace(model, allow_outside=True)
                self.ask_to_read(error, lambda: self.open_model(allowed, then))
            else:
                self.fail_or_ask(error, lambda code: self.open_model(model.trusting(code), then))

        self.start(
            MODEL,
            f"Loading {model.path.name}",
            lambda watch: inspect.inspect_model(request, watch=watch),
            done,
            failed,
        )

    def fail_or_ask(self, error: Exception, with_consent: Callable[[str], object]) -> None:
        if isinstance(error, ConsentNeededError):
            text = f"{error.source} {error.cause}. Go on only if you trust it."
            self.state.notify(
                Notice("warning", text, (("Run this code", partial(with_consent, error.source)),))
            )
        else:
            self.state.fail(error)

    def ask_to_read(self, error: OutsideFileError, with_consent: Then) -> None:
        text = f"{error.source} {error.cause}. It would become part of your runs and reports."
        self.state.notify(Notice("warning", text, (("Read it", with_consent),)))

    def _replace_view(
        self,
        activity: str,
        load: Callable[[Watch], Evaluation],
        then: Callable[[Evaluation], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """The last view stays until the new one has loaded."""

        def done(selection: Selection) -> None:
            if self.tasks.is_running(RUN):  # what it has finished stays in its file
                self._drop(RUN)
                self.refresh_runs()
            self.state.following = False
            self.state.set_video(None)
            self.state.show(selection)
            then(selection.evaluation)

        self.start(
            VIEW, activity, lambda watch: self.state.selected_from(load(watch)), done, failed
        )

    def open_dataset(self, request: DatasetRequest, then: Then = _nothing) -> None:
        def opened(evaluation: Evaluation) -> None:
            self.tasks.cancel("preview")
            self.state.protocol, dataset = None, evaluation.dataset
            self.state.logged.emit(
                f"Opened {dataset.source}: {dataset.format}, {len(dataset):,} images."
            )
            if dataset.reason_for_doubt:
                self.state.notify(Notice("warning", dataset.reason_for_doubt))
            then()

        def failed(error: Exception) -> None:
            if isinstance(error, OutsideFileError):
                allowed = replace(request, allow_outside=True)
                self.ask_to_read(error, lambda: self.open_dataset(allowed, then))
            else:
                self.state.fail(error)

        def show(picture: object) -> None:
            if picture and self.tasks.is_running(VIEW) and not self.state.evaluation:
                self.state.previewed.emit(picture)

        self.tasks.start("preview", partial(preview, request.path), show, lambda error: None)
        self._replace_view(
            f"Reading {request.path.name}",
            lambda watch: Evaluation(score.blank_run(apart.open_dataset(request, watch))),
            opened,
            failed,
        )

    def open_predictions(self, path: Path) -> None:
        if not self.state.evaluation:
            self.state.fail(
                EdgeviewerError(
                    path, "holds predictions", "Open their dataset first, or both together."
                )
            )
            return
        dataset = self.state.evaluation.dataset
        self.state.command = commands.score(dataset, path)

        def scored(evaluation: Evaluation) -> None:
            self.refresh_runs()
            self.run_shown.emit(evaluation)

        self._replace_view(
            f"Scoring {path.name}",
            lambda watch: apart.score(dataset, path, watch),
            scored,
        )

    def open_run(self, path: Path, images: Path | None = None) -> None:
        def load(watch: Watch) -> Evaluation:
            evaluation = reopen.open_run(path, images)
            if images and os.access(path, os.W_OK):
                file.relocate(path, evaluation.dataset)
            return evaluation

        def opened(evaluation: Evaluation) -> None:
            self.state.protocol, info = None, evaluation.run.info
            if info.model and not self.tasks.is_running(MODEL):
                asked = info.model.asked
                if asked.target != self.state.options.backend.target:
                    self.state.backends = []
                self.state.options = self.state.options._replace(
                    backend=asked
                    if is_remembered(asked) and not asked.libraries
                    else Backend(asked.runtime, asked.devices, asked.precision)
                )
                model = ModelRequest(info.source).repeating(info.model.setup, info.model.stated)
                self.state.set_model(model, info.model)
                self.state.command = commands.run(self.with_options(model), evaluation.dataset)
            self.run_shown.emit(evaluation)

        self._replace_view(f"Opening {path.name}", load, opened)

    def compare_with(self, path: Path) -> None:
        if shown := self.state.evaluation:
            first = self.state.comparison.originals[0] if self.state.comparison else shown
            self.state.command = ["compare", str(first.run.path), str(path)]
            self._compare(lambda: Comparison(first, reopen.open_run(path)))

    def _compare(self, comparison: Callable[[], Comparison]) -> None:
        def done(selection: Selection) -> None:
            self.state.show(selection)
            caveats = selection.comparison.caveats if selection.comparison else []
            self.state.notify(Notice("warning", " ".join(caveats)) if caveats else None)

        self.start(VIEW, "Comparing", lambda watch: self.state.selected_from(comparison()), done)

    def stop_comparing(self) -> None:
        if comparison := self.state.comparison:
            self.state.notify(None)
            self._replace_view(
                "Scoring", lambda watch: comparison.originals[0], self.run_shown.emit
            )

    def set_protocol(self, protocol: Protocol) -> None:
        self.state.protocol = protocol
        if comparison := self.state.comparison:
            first, second = comparison.originals
            self._compare(lambda: Comparison(first.under(protocol), second))
        elif self.state.evaluation and not self.tasks.is_running(RUN):
            shown = self.state.evaluation
            self._replace_view("Scoring", lambda watch: shown.under(protocol), lambda _: None)

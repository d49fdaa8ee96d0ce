"""The set-up sheet: every setting with its evidence, a live preview, and the class mapping."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabWidget, QWidget

from edgeviewer.core.errors import (
    EdgeviewerError,
    OutputExistsError,
    OutsideFileError,
    StoppedError,
)
from edgeviewer.core.files import storable
from edgeviewer.core.objects import Mark, Outcome
from edgeviewer.gui import dialogs
from edgeviewer.gui.canvas import Canvas
from edgeviewer.gui.class_editor import ClassEditor
from edgeviewer.gui.settings_form import SettingsForm
from edgeviewer.gui.state import Notice
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ShortLabel, ask, button, column, label, row
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs import apart
from edgeviewer.jobs.inspect import Inspection, Preview, inspect_model
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.labels import read_labels
from edgeviewer.models.settings import parse_setting
from edgeviewer.models.spec import Settings
from edgeviewer.models.spec_file import SavedSpec, read_spec, save_spec, spec_path
from edgeviewer.render.viewport import Pyramid
from edgeviewer.runs.run import ModelRecord

_PREVIEW = "set-up preview"
_MOST_PREVIEW_MARKS = 100


class SetupSheet(QDialog):
    """Edits stay here until Apply or Save, and neither is possible while they do not work."""

    def __init__(
        self,
        parent: QWidget,
        workbench: Workbench,
        theme: Theme,
        model: ModelRequest,
        record: ModelRecord,
    ) -> None:
        super().__init__(parent)
        self._workbench, self._state = workbench, workbench.state
        self._model, self._record = model, record
        self._dataset = self._state.evaluation.dataset if self._state.evaluation else None
        self.setWindowTitle(f"Set-up of {storable(model.path.name)}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

        self.form, self.classes = (
            SettingsForm(),
            ClassEditor(self._dataset.classes if self._dataset else []),
        )
        self.tabs = QTabWidget()
        self.tabs.addTab(self.form, "Settings")
        self.tabs.addTab(self.classes, "Classes")
        self.preview = Canvas(theme)
        self.preview.show_image(
            None, "Loading…" if self._dataset else "Open a dataset to see a preview."
        )
        self._tensors = ShortLabel("muted")
        self.verdict, self._checks = label(role="strong", wrap=True), label(role="muted", wrap=True)
        self.problem = label(role="error", wrap=True)
        self.origin = label(role="muted")
        self.origin.hide()
        self.check = button("Check on the dataset", lambda: self._update(diagnose=True))
        self.fix = button("Use what fits", self._take_suggestions)
        self.save, self.apply = (
            button("Save beside the model", self._save),
            button("Apply", self._apply, "accent"),
        )
        self.reset = button("Forget my settings", self._reset)
        right = column(
            label("What the model sees", "heading"),
            self.preview,
            self._tensors,
            self.verdict,
            self._checks,
            row(self.check, self.fix, None),
            spacing=6,
        )
        right.setStretch(1, 1)
        content = row(self.tabs, right, spacing=14)
        content.setStretch(0, 3)
        content.setStretch(1, 2)
        buttons = row(
            self.reset,
            button("Import…", self._import),
            None,
            self.save,
            button("Cancel", self.reject),
            self.apply,
        )
        self.setLayout(
            column(self.origin, content, self.problem, buttons, margins=(14, 12), spacing=10)
        )
        self.resize(1120, 630)

        self.form.edited.connect(self._typed)
        self.classes.mapped.connect(
            lambda ours, theirs: self._state_settings(
                {"class_map": self._mapping() | {ours: theirs}}
            )
        )
        self.classes.load_names.clicked.connect(self._load_names)
        self.finished.connect(lambda: workbench.tasks.cancel(_PREVIEW))
        self._show(Inspection(model.path, record, None))
        shown = self._state.evaluation
        if shown and shown.run.info.model is record:
            self._show_as_run(shown.run.info.created)
        else:
            self._update(diagnose=self._state.options.diagnose)

    def _show_as_run(self, created: str) -> None:
        """Keep the run's own settings and evidence, whatever the model and its spec say today."""
        record = self._record
        when = f"{datetime.fromisoformat(created).astimezone():%d %b %Y, %H:%M}"
        self.origin.setText(f"These are the settings of the run that is shown, of {when}.")
        self.origin.show()
        request = self._workbench.with_options(self._model)
        request = replace(request.repeating(record.setup, record.setup.evidence), diagnose=False)
        dataset = self._dataset
        image = self._state.image

        def done(inspection: Inspection) -> None:
            if inspection.model.sha256 != record.sha256:
                self.preview.show_image(None, "The model's file has changed since this run.")
            elif inspection.preview:
                self._show_preview(inspection.preview)

        self._workbench.tasks.start(
            _PREVIEW,
            lambda watch: inspect_model(request, dataset, image, watch),
            done,
            lambda error: self.preview.show_image(None, storable(str(error))),
        )

    def _mapping(self) -> dict[str, str]:
        return dict(self._model.settings.get("class_map", self._record.setup.spec.class_map))

    def _typed(self, name: str, text: str) -> None:
        try:
            self._state_settings(parse_setting(name, text))
        except EdgeviewerError as error:
            self._failed(error)

    def _state_settings(self, settings: Settings, diagnose: bool = False) -> None:
        self._model = self._model.stating(settings)
        self._update(diagnose)

    def _update(self, diagnose: bool) -> None:
        """Without `diagnose`, what the last diagnosis measured is kept, and not measured again."""
        dataset = self._dataset
        image = self._state.image
        setup = self._record.setup
        request = replace(self._workbench.with_options(self._model), diagnose=diagnose)
        if not diagnose:
            measured = {n: why for n, why in setup.evidence.items() if why.source == "measured"}
            values = {name: getattr(setup.spec, name) for name in measured}
            request = request.over(SavedSpec(values, measured, ()))

        def work(watch: Watch) -> Inspection:
            if not dataset or not diagnose:
                return inspect_model(request, dataset, image, watch)
            today = apart.reread(dataset, watch)
            return inspect_model(request, today, min(image or 0, len(today) - 1), watch)

        for control in (self.save, self.apply, self.check):
            control.setEnabled(False)
        self.origin.hide()
        if diagnose and dataset:
            self.verdict.setText("Checking the set-up on the dataset…")
        self._workbench.tasks.start(_PREVIEW, work, self._show, self._failed)

    def _show(self, inspection: Inspection) -> None:
        self._record = record = inspection.model
        setup, diagnosis = record.setup, record.diagnosis
        self.form.show_setup(setup)
        self.classes.show_setup(setup)
        self._tensors.setText(record.shapes_text)
        self.verdict.setText(
            diagnosis.summary if diagnosis else "These settings have not been checked."
        )
        self._checks.setText("\n".join(map(str, diagnosis.checks)) if diagnosis else "")
        self.fix.setVisible(bool(diagnosis and diagnosis.suggested_settings))
        self.check.setEnabled(self._dataset is not None)
        self.reset.setEnabled(any(why.source == "user" for why in setup.evidence.values()))
        self.save.setEnabled(True)
        self.apply.setEnabled(True)
        self.problem.hide()
        if inspection.preview:
            self._show_preview(inspection.preview)

    def _show_preview(self, preview: Preview) -> None:
        task, found, style = self._record.setup.spec.task, preview.found, self._state.style
        shown = np.flatnonzero((found.scores >= style.threshold) | (task == "classify"))[
            :_MOST_PREVIEW_MARKS
        ]
        marks = [
            Mark(
                tuple(found.boxes[row]),
                label := int(found.labels[row]),
                preview.names[label],
                float(found.scores[row]),
                Outcome.UNSCORED,
                row,
            )
            for row in shown.tolist()
        ]
        self.preview.show_image(Pyramid(preview.picture))
        self.preview.show_marks(
            task, marks, style._replace(colour_by="class", predictions=True), None
        )

    def _failed(self, error: Exception) -> None:
        if not isinstance(error, StoppedError):
            self.problem.setText(storable(str(error)))
            self.problem.show()
            self.verdict.setText("")
            self.reset.setEnabled(True)

    def _take_suggestions(self) -> None:
        if self._record.diagnosis:
            self._state_settings(self._record.diagnosis.suggested_settings, diagnose=True)

    def _reset(self) -> None:
        script = {
            name: self._record.stated[name]
            for name in ("script", "stages")
            if name in self._record.stated
        }
        self._model = replace(self._model, settings=script, evidence={}, use_saved_spec=False)
        self._update(diagnose=True)

    def _state_from(self, files: Sequence[Path], settings: Settings) -> None:
        self._model = replace(self._model, sources=(*self._model.sources, *files))
        self._state_settings(settings)

    def _read_names(self, path: Path) -> None:
        try:
            self._state_from([path], {"labels": tuple(read_labels(path))})
        except EdgeviewerError as error:
            self._failed(error)

    def _read_spec(self, path: Path, allow_outside: bool = False) -> None:
        try:
            saved = read_spec(path, allow_outside)
            self._state_from(saved.files, saved.settings)
        except OutsideFileError as error:
            question = f"{error.source} {error.cause}."
            ask(self, question, "Read it", lambda: self._read_spec(path, allow_outside=True))
        except EdgeviewerError as error:
            self._failed(error)

    def _import(self) -> None:
        kind = dialogs.kind("Specs and MNN configs", (".toml", ".json"))
        dialogs.choose_files(self, "Import settings", kind, lambda paths: self._read_spec(paths[0]))

    def _load_names(self) -> None:
        kind = dialogs.kind("Class names", (".txt", ".names", ".labels"))
        dialogs.choose_files(
            self, "Load class names", kind, lambda paths: self._read_names(paths[0])
        )

    def _save(self, overwrite: bool = False) -> None:
        path = spec_path(self._model.path)
        try:
            save_spec(
                self._record.setup, self._model.path, self._record.stated, overwrite=overwrite
            )
        except OutputExistsError:
            ask(self, f"{path} already exists.", "Replace", lambda: self._save(overwrite=True))
        except EdgeviewerError as error:
            self._failed(error)
        else:
            self._model = replace(self._model, settings={}, evidence={}, use_saved_spec=True)
            self._state.notify(
                Notice("info", f"Saved {path}. It is used whenever this model is opened.")
            )
            self._apply()

    def _apply(self) -> None:
        self._workbench.open_model(self._model)
        self.accept()

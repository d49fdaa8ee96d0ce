"""The commands that need a dialog or the clipboard before a job can start."""

from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QMessageBox,
    QWidget,
)

from edgeviewer.core import VERSION
from edgeviewer.core.dataset import DatasetRequest
from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.core.places import data_folder, log_file
from edgeviewer.gui import commands, dialogs
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.setup_sheet import SetupSheet
from edgeviewer.gui.state import Notice
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ask, column, grid, label
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.score import blank_run
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs import file
from edgeviewer.runs.claim import refuse_claimed
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.selection import Selection
from edgeviewer.runtimes.registry import MODEL_SUFFIXES

_LABEL_SUFFIXES = (".json", ".xml", ".yaml", ".yml", ".data", ".txt", ".csv", ".zip")


class Prompts:
    def __init__(
        self, window: QWidget, workbench: Workbench, actions: Actions, theme: Theme
    ) -> None:
        self._window, self._workbench, self._actions, self._theme = (
            window,
            workbench,
            actions,
            theme,
        )
        self._state = workbench.state
        for action, kind, then in (
            (actions.open_model, dialogs.kind("Models", MODEL_SUFFIXES), workbench.open),
            (
                actions.open_files,
                dialogs.kind("Labels and images", (*_LABEL_SUFFIXES, *sorted(IMAGE_SUFFIXES))),
                workbench.open,
            ),
            (
                actions.open_run,
                dialogs.kind("Runs", [file.SUFFIX]),
                lambda paths: workbench.open_run(paths[0]),
            ),
            (
                actions.open_predictions,
                dialogs.kind("COCO results, or any text file of a folder", (".json", ".txt")),
                self._open_predictions,
            ),
        ):
            title = action.toolTip().partition(" (")[0]
            action.triggered.connect(
                lambda _=False, how=(title, kind, then): dialogs.choose_files(window, *how)
            )
        actions.open_folder.triggered.connect(
            lambda: dialogs.choose_folder(
                window,
                "Open dataset folder",
                lambda path: workbench.open_dataset(DatasetRequest(path)),
            )
        )
        actions.locate_images.triggered.connect(
            lambda: dialogs.choose_folder(window, "Where are the images?", self._locate)
        )
        actions.pixel_range.triggered.connect(lambda: self._ask_for_pixel_range())
        actions.setup.triggered.connect(lambda: self._show_setup())
        actions.delete_run.triggered.connect(lambda: self._delete_run())
        actions.copy_command.triggered.connect(lambda: self._copy_command())
        actions.keys.triggered.connect(lambda: self._show_keys())
        actions.about.triggered.connect(lambda: self._show_about())
        workbench.setup_wanted.connect(actions.setup.trigger)
        workbench.script_wanted.connect(self._choose_script)

    def _open_predictions(self, paths: list[Path]) -> None:
        self._workbench.open_predictions(
            paths[0].parent if paths[0].suffix.lower() == ".txt" else paths[0]
        )

    def _locate(self, folder: Path) -> None:
        if evaluation := self._state.evaluation:
            if evaluation.run.path:
                self._workbench.open_run(evaluation.run.path, folder)
            else:
                self._workbench.open_dataset(replace(evaluation.dataset.request, images=folder))

    def _ask_for_pixel_range(self) -> None:
        if not self._state.evaluation:
            return
        dataset = self._state.evaluation.dataset

        def chosen(text: str) -> None:
            try:
                ends = [float(part) for part in text.replace(",", " ").split() if part != "to"]
                low, high = ends or (0.0, 0.0)
            except ValueError:
                self._state.fail(
                    EdgeviewerError(text, "is not a range", "Write it like 0 to 4095.")
                )
                return
            pixel_range = (low, high) if ends else None
            self._workbench.open_dataset(replace(dataset.request, pixel_range=pixel_range))

        prompt = "The values that become black and white. Leave it empty to have them found."
        current = "{:g} to {:g}".format(*dataset.pixel_range) if dataset.pixel_range else ""
        dialogs.choose_text(self._window, "Range of deep images", prompt, current, chosen)

    def _choose_script(self, model: ModelRequest) -> None:
        def chosen(paths: list[Path]) -> None:
            self._workbench.open_model(
                model.stating({"decoder": "script", "script": str(paths[0])})
            )

        dialogs.choose_files(
            self._window, "Choose your decoder", dialogs.kind("Python", [".py"]), chosen
        )

    def _show_setup(self) -> None:
        if self._state.model and self._state.model_record:
            SetupSheet(
                self._window,
                self._workbench,
                self._theme,
                self._state.model,
                self._state.model_record,
            ).open()

    def _delete_run(self) -> None:
        if not (evaluation := self._state.evaluation) or not (path := evaluation.run.path):
            return

        def delete(watch: Watch) -> Selection:
            file.check_holds(path, evaluation.run.info)
            refuse_claimed(path)
            with writing(path):
                path.unlink()
            return self._state.selected_from(Evaluation(blank_run(evaluation.dataset)))

        def deleted(rest: Selection) -> None:
            self._state.show(rest)
            self._state.notify(None)
            self._workbench.refresh_runs()

        ask(
            self._window,
            f"Delete {path} for good?",
            "Delete",
            lambda: self._workbench.start("delete", "Deleting", delete, deleted),
        )

    def _copy_command(self) -> None:
        arguments, evaluation = self._state.command, self._state.evaluation
        if evaluation and arguments[0] in ("run", "score"):
            arguments = arguments + commands.scoring(evaluation)
        QApplication.clipboard().setText(line := commands.quoted(arguments))
        self._state.notify(Notice("info", f"Copied: {line}"))

    def _show_keys(self) -> None:
        keyed = [action for action in self._actions.all if not action.shortcut().isEmpty()]
        cells, rows = grid(18, 5), -(-len(keyed) // 2)
        for position, action in enumerate(keyed):
            across, down = divmod(position, rows)
            key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            cells.addWidget(label(key, "strong"), down, 2 * across)
            exports = (
                "Export: "
                if action
                in (self._actions.export_image, self._actions.export_png, self._actions.export_run)
                else ""
            )
            cells.addWidget(label(exports + action.iconText().rstrip("…")), down, 2 * across + 1)
        dialog = QDialog(self._window)
        dialog.setWindowTitle("Keys")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        close = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(dialog.reject)
        layout = column(
            label(
                "The wheel zooms at the pointer, dragging pans, and a double click fits.", "muted"
            ),
            close,
            margins=(20, 16),
            spacing=14,
        )
        layout.insertLayout(0, cells)
        dialog.setLayout(layout)
        dialog.open()

    def _show_about(self) -> None:
        text = (
            f"edgeviewer {VERSION}\n\nThe demo's images and labels are synthetic.\n"
            f"Runs are kept in {data_folder()}\nFor a bug report, attach {log_file()}"
        )
        box = QMessageBox(QMessageBox.Icon.NoIcon, "About edgeviewer", text, parent=self._window)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

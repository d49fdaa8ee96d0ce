"""The dataset check: every failure, repair and skip, each leading to its image."""

from pathlib import PurePath

from PySide6.QtWidgets import QStackedWidget

from edgeviewer.core.dataset import Note
from edgeviewer.core.files import storable
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Column, Table
from edgeviewer.gui.widgets import column, frame, placeholder

_COLUMNS = (Column("Finding", 26), Column("File", 36), Column("Detail"))


class NotesView(QStackedWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self.notes: list[Note] = []
        self._message = placeholder("Repairs and skips made in reading a dataset are listed here.")
        self.table = Table("Dataset check")
        self.addWidget(self._message)
        self.addWidget(frame(column(self.table, margins=(7, 2))))
        self.table.chosen.connect(self._go_to_image)
        state.evaluation_changed.connect(self._refresh)

    def _refresh(self) -> None:
        if not (evaluation := self._state.evaluation):
            return
        errors = evaluation.run.results.errors.items()
        failed = [
            Note("failed", storable(evaluation.dataset.path(index)), why) for index, why in errors
        ]
        self.notes = notes = failed + evaluation.dataset.notes
        self.table.fill(
            _COLUMNS,
            len(notes),
            lambda row: (notes[row].kind, PurePath(notes[row].file).name, notes[row].detail),
        )
        self._message.setText(
            f"All {len(evaluation.dataset):,} images were read with nothing to repair or skip."
        )
        self.setCurrentIndex(int(bool(notes)))

    def _go_to_image(self, row: int) -> None:
        assert self._state.evaluation
        dataset, path = self._state.evaluation.dataset, PurePath(self.notes[row].file)
        root = storable(dataset.root)
        if (
            path.is_relative_to(root)
            and (file := path.relative_to(root).as_posix()) in dataset.files
        ):
            self._state.go_to(dataset.files.index(file))

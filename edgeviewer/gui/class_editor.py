"""Which of the dataset's classes each of the model's is scored as."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QFrame, QPushButton

from edgeviewer.gui.table import Column, Table
from edgeviewer.gui.widgets import ShortLabel, column, label, row, with_role
from edgeviewer.models.labels import class_pairs
from edgeviewer.models.spec import Setup

_NOT_SCORED = "(not scored)"
_COLUMNS = (Column("The model's class"), Column("Scored as"))


class ClassEditor(QFrame):
    mapped = Signal(str, str)  # the model's class, and the dataset's or ""

    def __init__(self, dataset_classes: list[str]) -> None:
        super().__init__()
        with_role(self, "panel")
        self._classes = dataset_classes
        self._pairs: list[tuple[str, str | None]] = []
        self._about = ShortLabel("muted")
        self.load_names = QPushButton("Load names…", autoDefault=False)
        self.table = Table("Class mapping")
        self.target = QComboBox(minimumContentsLength=22)
        self.target.setAccessibleName("Score the selected class as")
        self.target.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.target.addItem(_NOT_SCORED, "")
        for name in sorted(set(dataset_classes), key=str.casefold):
            self.target.addItem(name, name)
        choose = row(label("Score the selected class as"), self.target, None)
        self.setLayout(
            column(
                row(self._about, None, self.load_names),
                self.table,
                choose,
                margins=(12, 8),
                spacing=8,
            )
        )
        self.table.chosen.connect(self._show_target)
        self.target.activated.connect(
            lambda: self.mapped.emit(
                self._pairs[self.table.currentIndex().row()][0], self.target.currentData()
            )
        )

    def _show_target(self, row: int) -> None:
        self.target.setEnabled(bool(self._classes))
        self.target.setCurrentIndex(
            max(0, self.target.findData(self._pairs[row][1] or "", Qt.ItemDataRole.UserRole))
        )

    def show_setup(self, setup: Setup) -> None:
        self._pairs = pairs = class_pairs(setup.spec, self._classes)
        self.table.fill(
            _COLUMNS, len(pairs), lambda row: (pairs[row][0], pairs[row][1] or _NOT_SCORED)
        )
        self.target.setEnabled(bool(self._classes) and self.table.currentIndex().isValid())
        scored = (
            f"{sum(bool(theirs) for _, theirs in pairs)} of {len(pairs)} are in the dataset. "
            if self._classes
            else ""
        )
        self._about.setText(f"{scored}Names: {setup.evidence['labels'].reason}.")

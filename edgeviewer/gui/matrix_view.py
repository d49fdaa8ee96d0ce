"""The confusion matrix.

The most confused classes come first, so that its corner tells the story.
"""

import math

from PySide6.QtCore import QModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QShowEvent
from PySide6.QtWidgets import QHeaderView

from edgeviewer.core.objects import Outcome
from edgeviewer.gui.cells import Cells
from edgeviewer.gui.state import State
from edgeviewer.gui.table import paint_text
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import LEFT, RIGHT, label
from edgeviewer.metrics.errors import NONE
from edgeviewer.render.style import OUTCOME_COLOURS
from edgeviewer.runs.filters import class_name

_NAME_WIDTH, _NAME_HEIGHT = 130, 84


class _Names(QHeaderView):
    def __init__(self, orientation: Qt.Orientation, theme: Theme) -> None:
        super().__init__(orientation)
        self._theme, self.names = theme, list[str]()
        self.setMinimumSectionSize(1)
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(_NAME_WIDTH, _NAME_HEIGHT)

    def paintSection(self, painter: QPainter, rect: QRect, position: int) -> None:
        painter.fillRect(rect, QColor(self._theme.colours.panel))
        area, side = QRectF(rect).adjusted(4, 0, -6, 0), RIGHT
        painter.save()
        if self.orientation() == Qt.Orientation.Horizontal:
            painter.translate(rect.bottomLeft())
            painter.rotate(-90)
            area, side = QRectF(4, 0, rect.height() - 6, rect.width()), LEFT
        paint_text(
            painter, area, self.names[position], QColor(self._theme.colours.text), side, True
        )
        painter.restore()


class MatrixView(Cells):
    def __init__(self, state: State, theme: Theme) -> None:
        super().__init__("Confusion matrix")
        self._state, self._theme = state, theme
        self.counts: dict[tuple[int, int], int] = {}
        self.labels: list[int] = []
        self._most = 1
        self._headers = [
            _Names(side, theme) for side in (Qt.Orientation.Horizontal, Qt.Orientation.Vertical)
        ]
        self.setHorizontalHeader(self._headers[0])
        self.setVerticalHeader(self._headers[1])
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        self.setCornerButtonEnabled(False)
        corner = label("predicted →\nlabelled ↓", "muted")
        corner.setParent(self)
        corner.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom)
        corner.setGeometry(0, 0, _NAME_WIDTH - 6, _NAME_HEIGHT - 4)
        self.clicked.connect(self._open)
        self.activated.connect(self._open)
        state.images_changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible() or not (selection := self._state.selection):
            return
        evaluation, counts = selection.evaluation, selection.counts
        self.counts, self.labels = counts.cells, counts.classes
        self._most = next(iter(self.counts.values()), 1)
        for header in self._headers:
            header.names = [class_name(evaluation, one) for one in self.labels]
            header.show()
            header.viewport().update()
        metrics, count = self.fontMetrics(), len(self.labels)
        width = metrics.horizontalAdvance(f"{max(self._most, 100)}") + 8
        self.reshape(count, count, width, metrics.height() + 7)

    def _open(self, index: QModelIndex) -> None:
        if (cell := (self.labels[index.row()], self.labels[index.column()])) in self.counts:
            self._state.open_crops(cell=cell)

    def paint_cell(
        self, painter: QPainter, area: QRectF, row: int, column: int, selected: bool
    ) -> None:
        cell, colours = (self.labels[row], self.labels[column]), self._theme.colours
        area = area.adjusted(0, 0, -1, -1)
        painter.fillRect(area, QColor(colours.window))
        if count := self.counts.get(cell):
            outcome = (
                Outcome.HIT if row == column else Outcome.IGNORED if NONE in cell else Outcome.FALSE
            )
            shade = QColor(OUTCOME_COLOURS[outcome])
            shade.setAlphaF(0.2 + 0.5 * math.log1p(count) / math.log1p(self._most))
            painter.fillRect(area, shade)
            paint_text(
                painter, area, str(count), QColor(colours.text), Qt.AlignmentFlag.AlignCenter
            )
        if selected:
            painter.setPen(QColor(colours.accent))
            painter.drawRect(area)

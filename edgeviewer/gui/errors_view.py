"""Where the model fails: kinds of error, confused classes, and the best threshold."""

import math

import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from edgeviewer.core.objects import Outcome
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.figures import percent
from edgeviewer.gui.plots import Plot, series_colour
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ShortLabel, action_button, column, frame, label, placeholder, row
from edgeviewer.metrics.errors import ErrorKind
from edgeviewer.metrics.findings import THRESHOLDS
from edgeviewer.render.style import OUTCOME_COLOURS
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.filters import ImageFilter, cell_name

_NO_RUN = "Run a model on a labelled dataset to see where it fails."
_CONFUSION_COLUMNS = (Column("Labelled → predicted"), Column("", 5, True))


class ErrorsView(QStackedWidget):
    def __init__(self, state: State, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._theme = state, theme
        self._kinds: list[ErrorKind] = []
        self._cells: list[tuple[int, int]] = []
        self.kinds, self.confusions = Table("Kinds of error", 1.42), Table("Confused classes", 1.42)
        self.plot = Plot(theme, "Score threshold", "")
        self.plot.setRange(xRange=(0, 1.02), yRange=(-0.09, 1.09), padding=0)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setTicks([[(at, f"{at:g}") for at in (0, 0.5, 1)]])
        self._curves = [
            self.plot.plot(pen=pyqtgraph.mkPen(series_colour(i), width=1.5), connect="finite")
            for i in range(3)
        ]
        self._now = self.plot.addLine(x=0, pen=pyqtgraph.mkPen("#888", style=Qt.PenStyle.DashLine))
        self._figures = [label() for _ in self._curves]
        for index, figure in enumerate(self._figures):
            figure.setStyleSheet(f"color: {series_colour(index)}")
        self.best = action_button(actions.best_threshold)
        self._chart = frame(
            column(row(*self._figures, None, self.best, margins=(6, 2), spacing=8), self.plot)
        )
        content = row(self.kinds, self.confusions, self._chart, margins=(7, 2), spacing=8)
        for position, share in enumerate((36, 27, 37)):
            content.setStretch(position, share)
        self.reason = placeholder(_NO_RUN)
        self.addWidget(self.reason)
        self.basis = ShortLabel("muted")
        layout = column(content, row(self.basis, margins=(12, 2)))
        layout.setStretch(0, 1)
        self.addWidget(frame(layout))
        self.kinds.chosen.connect(self._open_kind)
        self.confusions.chosen.connect(lambda row: state.open_crops(cell=self._cells[row]))
        state.images_changed.connect(self._refresh)
        state.figures_changed.connect(self._refresh)
        theme.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _open_kind(self, row: int) -> None:
        if row < len(self._kinds):
            self._state.open_crops(kind=self._kinds[row])
        else:
            self._state.open_crops(suspect=True)

    def _refresh(self) -> None:
        evaluation, wanted = self._state.evaluation, self._state.filter
        ready = evaluation and evaluation.accuracy and not evaluation.doubt
        doubt = evaluation.doubt if evaluation else ""
        self.reason.setText(doubt or _NO_RUN)
        self.setCurrentIndex(int(bool(ready)))
        if not (evaluation and ready and self.isVisible()):
            return
        figures = self._state.figures
        assert self._state.selection and figures
        counted = self._state.selection.counts
        costs = figures.findings.costs(wanted.label)
        self.basis.setText(_basis(figures, wanted))
        detects = evaluation.task == "detect"
        self._kinds = list(ErrorKind) if detects else [ErrorKind.CLASS]
        most, colour = max([*costs.values(), 1e-9]), OUTCOME_COLOURS[Outcome.FALSE]
        rows: list[list[Cell | str]] = [
            [
                kind.word,
                f"{counted.kinds[kind]:,}",
                Cell(percent(costs[kind]), colour, costs[kind] / most) if costs else "",
            ]
            for kind in self._kinds
        ]
        rows.append(["likely label mistakes", f"{counted.suspect:,}", ""])
        cost_title = f"Cost in AP{100 * (evaluation.iou or 0.5):.0f}" if detects else ""
        columns = Column("Error", 17), Column("Objects", 7, True), Column(cost_title)
        self.kinds.fill(columns, len(rows), lambda row: rows[row])
        listed = self._kinds.index(wanted.kind) if wanted.kind in self._kinds else None
        self.kinds.choose(len(self._kinds) if wanted.suspect else listed)

        counts = counted.confused
        self._cells = cells = list(counts)
        self.confusions.fill(
            _CONFUSION_COLUMNS,
            len(cells),
            lambda row: (cell_name(evaluation, cells[row]), f"{counts[cells[row]]:,}"),
        )
        self.confusions.choose(cells.index(wanted.cell) if wanted.cell in counts else None)
        self._chart.setVisible(detects)
        if detects:
            self._draw_curves(figures)

    def _draw_curves(self, evaluation: Evaluation) -> None:
        curves, threshold = (
            evaluation.findings.curves(self._state.filter.label),
            self._state.style.threshold,
        )
        names = ("Precision", "Recall", "F1")
        for name, values, curve, figure in zip(
            names, curves, self._curves, self._figures, strict=True
        ):
            curve.setData(THRESHOLDS, values)
            value = values[round(100 * threshold)]
            figure.setText(f"{name} –" if math.isnan(value) else f"{name} {value:.0%}")
        self._now.setValue(threshold)
        self.best.defaultAction().setIconText(f"Best: {curves.best:.2f}")


def _basis(figures: Evaluation, wanted: ImageFilter) -> str:
    """Say what the costs and curves cover, which is more than the counts do under some filters."""
    covered = [figures.coverage]
    if wanted.label is not None:
        covered.append(f"the class {figures.classes[wanted.label]}")
    if wanted.size is not None or wanted.scores:
        covered.append("objects of all sizes and scores")
    names = "Costs, precision and recall" if figures.task == "detect" else "Counts"
    return f"{names} cover {', '.join(covered)}."

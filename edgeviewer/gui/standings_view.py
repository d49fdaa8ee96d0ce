"""Accuracy against latency for the saved runs on the open dataset."""

from typing import Any

import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget

from edgeviewer.core.files import storable
from edgeviewer.gui.figures import milliseconds, percent
from edgeviewer.gui.plots import Plot, series_colour
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import frame, placeholder, row
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs.standings import Standing, basis_of, standings
from edgeviewer.jobs.watch import Watch

_COLUMNS = (
    Column("Model"),
    Column("Backend"),
    Column("Classes", 7, True),
    Column("Threads", 7, True),
    Column("Accuracy", 9, True),
    Column("p50 ms", 8, True),
)
_MOST_RUNS = 30


class StandingsView(QStackedWidget):
    def __init__(self, workbench: Workbench, theme: Theme) -> None:
        super().__init__()
        self._workbench, self._state, self._theme = workbench, workbench.state, theme
        self._rows: list[Standing] = []
        self.table, self.plot = (
            Table("Runs on this dataset", 1.42),
            Plot(theme, "Inference p50, ms", "Accuracy"),
        )
        self.table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.points = pyqtgraph.ScatterPlotItem(size=11)
        self.plot.addItem(self.points)
        content = row(self.table, self.plot, margins=(7, 3))
        content.setStretch(0, 3)
        content.setStretch(1, 2)
        self.addWidget(placeholder("Runs on the same images and labels are set side by side here."))
        self.addWidget(frame(content))
        self.table.chosen.connect(
            lambda row: workbench.open_run(self._rows[self.table.order[row]].path)
        )
        self.points.sigClicked.connect(self._open_point)
        self._state.runs_changed.connect(self._load)
        self._state.evaluation_changed.connect(self._load)

    def _open_point(self, item: Any, points: Any) -> None:
        self._workbench.open_run(points[0].data())

    def showEvent(self, event: QShowEvent) -> None:
        self._load()

    def _load(self) -> None:
        """Only while it shows: each run has to be opened and scored."""
        if self.isVisible() and (evaluation := self._state.evaluation):
            finished = (one for one in self._state.runs if one.finished >= one.images)
            paths = [one.path for one in finished if one.dataset == evaluation.dataset.source.name][
                :_MOST_RUNS
            ]

            def comparable(watch: Watch) -> list[Standing]:
                """Figures of other images, labels or protocols do not belong on one axis."""
                basis = basis_of(evaluation.run)
                found = standings(paths, watch, skip_unreadable=True)
                return [standing for standing in found if standing.basis == basis]

            self._workbench.tasks.start(self, comparable, self._show, self._state.fail)

    def _show(self, rows: list[Standing]) -> None:
        assert self._state.evaluation
        evaluation = self._state.evaluation
        self._rows = rows
        self.setCurrentIndex(int(bool(rows)))
        cells: list[list[Cell | str]] = [
            [
                Cell(storable(one.model), series_colour(i)),
                one.backend,
                str(one.classes or "–"),
                str(one.threads or "–"),
                percent(one.accuracy),
                milliseconds(one.p50_ms) if one.p50_ms else "–",
            ]
            for i, one in enumerate(rows)
        ]
        self.table.fill_sortable(
            _COLUMNS,
            cells,
            [
                (
                    one.model,
                    one.backend,
                    one.classes,
                    one.threads,
                    one.accuracy or 0,
                    one.p50_ms or 0,
                )
                for one in rows
            ],
        )
        current = [
            row
            for row, index in enumerate(self.table.order)
            if rows[index].path == evaluation.run.path
        ]
        self.table.choose(current[0] if current else None)
        spots = [
            {
                "pos": (one.p50_ms, 100 * one.accuracy),
                "brush": series_colour(i),
                "data": one.path,
                "pen": self._theme.colours.text if one.path == evaluation.run.path else None,
            }
            for i, one in enumerate(rows)
            if one.p50_ms and one.accuracy is not None
        ]
        self.points.setData(spots)
        if spots:
            times, figures = self.points.getData()
            self.plot.setRange(
                xRange=(0, 1.1 * times.max()), yRange=(figures.min() - 1.5, figures.max() + 1.5)
            )

"""A validation: each output's figures, the drift along the graph, and any tensor's histogram."""

from typing import Any

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QStackedWidget, QTabBar

from edgeviewer.core.objects import Outcome
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.plots import Plot, series_colour
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import (
    ShortLabel,
    action_button,
    column,
    frame,
    placeholder,
    row,
    with_role,
)
from edgeviewer.render.style import OUTCOME_COLOURS

_OUTPUT_COLUMNS = (
    Column("Output"),
    Column("Cosine", 8, True),
    Column("dB", 5, True),
    Column("Arg-max", 7, True),
    Column("Max error", 9, True),
)
_LAYER_COLUMNS = (Column("Layer"), Column("Error added", 12))


class ValidationView(QStackedWidget):
    def __init__(self, state: State, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._theme = state, theme
        message = placeholder(
            "Feed the same images to this model and a reference, "
            "and find the layer where they part."
        )
        self.addWidget(
            frame(
                column(
                    None,
                    message,
                    row(
                        None,
                        action_button(actions.validate),
                        action_button(actions.validate_files),
                        None,
                    ),
                    None,
                    spacing=10,
                )
            )
        )
        self.verdict, self.outputs, self.layers = (
            ShortLabel(),
            Table("Outputs", 1.42),
            Table("Layers", 1.42),
        )
        self.layers.horizontalHeader().setSortIndicator(1, Qt.SortOrder.DescendingOrder)
        self.drift, self.histogram = (
            Plot(theme, "Tensors in order", "Drift"),
            Plot(theme, "Value", "Count, log"),
        )
        self.histogram.getAxis("left").setStyle(showValues=False)
        self._line, self._marker = (
            self.drift.plot(antialias=True),
            self.drift.plot(symbol="o", symbolSize=9, pen=None),
        )
        self._counts = [self.histogram.plot(stepMode="center", fillLevel=0) for _ in range(2)]
        self.pages, self._charts = QTabBar(expanding=False, drawBase=False), QStackedWidget()
        for title, page in (("Drift", self.drift), ("Histogram", self.histogram)):
            self.pages.addTab(title)
            self._charts.addWidget(page)
        inside = row(self.layers, column(self.pages, self._charts))
        for side in (0, 1):
            inside.setStretch(side, 1)
        self._inside = frame(inside)
        content = row(self.outputs, self._inside, spacing=8)
        content.setStretch(0, 2)
        content.setStretch(1, 3)
        self.addWidget(frame(column(row(self.verdict, margins=(5, 2)), content, margins=(7, 2))))
        self.pages.currentChanged.connect(self._charts.setCurrentIndex)
        self.layers.chosen.connect(lambda row: self._show_layer(self.layers.order[row]))
        self.drift.scene().sigMouseClicked.connect(self._choose_point)
        state.validation_changed.connect(self._refresh)
        theme.changed.connect(self._refresh)

    def _refresh(self) -> None:
        if not (result := self._state.validation):
            self.setCurrentIndex(0)
            return
        self.setCurrentIndex(1)
        self.verdict.setText(
            f"{'Passed' if result.passed else 'Failed'}: "
            f"{result.tested} against {result.reference}. {' '.join(result.failures)}"
        )
        with_role(self.verdict, "strong" if result.passed else "error")
        cells: list[list[Cell | str]] = [
            [
                Cell(
                    check.title,
                    OUTCOME_COLOURS[
                        Outcome.FALSE
                        if result.failure(check)
                        else Outcome.HIT
                        if check.judged
                        else Outcome.IGNORED
                    ],
                ),
                f"{check.distance.similarity:.6f}",
                f"{check.distance.sqnr_db:.1f}",
                f"{check.distance.pixel_accuracy:.1%}",
                f"{check.distance.largest_error:.3g}",
            ]
            for check in result.outputs
        ]
        if result.agreement is not None:
            cells.append(["decoded answers", f"{result.agreement:.1%}", "", "", ""])
        self.outputs.fill(_OUTPUT_COLUMNS, len(cells), lambda row: cells[row])
        self._inside.setVisible(bool(result.layers))
        if result.layers:
            accent, most = self._theme.colours.accent, max(result.worst_layers[0].added, 1e-9)
            rows: list[list[Cell | str]] = [
                [one.layer, Cell(f"{one.added:.3f}", accent, max(one.added, 0) / most)]
                for one in result.layers
            ]
            self.layers.fill_sortable(
                _LAYER_COLUMNS,
                rows,
                [(position, one.added) for position, one in enumerate(result.layers)],
            )
            self._line.setData(
                [one.drift for one in result.layers], pen=pyqtgraph.mkPen(accent, width=1)
            )
            self._show_layer(result.layers.index(result.worst_layers[0]))

    def _choose_point(self, click: Any) -> None:
        if self._state.validation:
            at = round(self.drift.getViewBox().mapSceneToView(click.scenePos()).x())
            self._show_layer(min(max(at, 0), len(self._state.validation.layers) - 1))

    def _show_layer(self, position: int) -> None:
        assert self._state.validation
        layer = self._state.validation.layers[position]
        self.layers.choose(self.layers.order.index(position))
        self._marker.setData(
            [position], [layer.drift], symbolBrush=series_colour(1), symbolPen=None
        )
        self.histogram.titles["bottom"] = "Value: reference blue, tested orange"
        self.histogram.restyle()
        for index, (curve, counts) in enumerate(
            zip(self._counts, (layer.histogram.reference, layer.histogram.tested), strict=True)
        ):
            colour = QColor(series_colour(index))
            pen = pyqtgraph.mkPen(colour)
            colour.setAlpha(90)
            curve.setData(layer.histogram.edges, np.log10(1 + counts), pen=pen, brush=colour)

"""Every backend's figures, with their histograms, their latency over time, and their layers."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QStackedWidget, QTabBar

from edgeviewer.core.files import storable
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.figures import milliseconds
from edgeviewer.gui.plots import Plot, series_colour
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ShortLabel, action_button, column, frame, placeholder, row
from edgeviewer.metrics import latency
from edgeviewer.runs.benchmark import Entry

_COLUMNS = (
    Column("Backend"),
    Column("Verdict", 12),
    *(Column(title, 5, True) for title in ("p50", "p90", "p99")),
    Column("img/s", 5, True),
    Column("MB", 4, True),
    Column("Agree", 6, True),
)
_LAYER_COLUMNS = (Column("Layer"), Column("Kind", 11), Column("ms", 16))


class BenchmarkView(QStackedWidget):
    def __init__(self, state: State, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._theme = state, theme
        self._chosen = 0
        message = placeholder(
            "Time the model on every backend and precision, and check that their answers agree."
        )
        self.addWidget(
            frame(
                column(
                    None,
                    message,
                    row(None, action_button(actions.benchmark), None),
                    None,
                    spacing=10,
                )
            )
        )
        self.table, self.layers, self._about = (
            Table("Backends", 1.42),
            Table("Layers", 1.42),
            ShortLabel("muted"),
        )
        self.layers.horizontalHeader().setSortIndicator(2, Qt.SortOrder.DescendingOrder)
        self.histograms, self.over_time = (
            Plot(theme, "Inference, ms", "Share"),
            Plot(theme, "Seconds", "ms"),
        )
        self.histograms.getAxis("left").setStyle(showValues=False)
        self._curves: list[tuple[pyqtgraph.PlotDataItem, pyqtgraph.PlotDataItem]] = []
        self.pages, charts = QTabBar(expanding=False, drawBase=False), QStackedWidget()
        for title, page in (
            ("Histograms", self.histograms),
            ("Over time", self.over_time),
            ("Layers", self.layers),
        ):
            self.pages.addTab(title)
            charts.addWidget(page)
        self.pages.currentChanged.connect(charts.setCurrentIndex)
        left = column(
            self.table,
            row(self._about, None, action_button(actions.benchmark), margins=(5, 0)),
            margins=(7, 3),
            spacing=2,
        )
        content = row(left, column(self.pages, charts))
        content.setStretch(0, 3)
        content.setStretch(1, 2)
        self.addWidget(frame(content))
        self.table.chosen.connect(self._choose)
        state.benchmark_changed.connect(self._refresh)
        theme.changed.connect(self._refresh)

    def _choose(self, row: int) -> None:
        self._chosen = row
        self._refresh()

    def _refresh(self) -> None:
        if not (result := self._state.benchmark) or not result.entries:
            self.setCurrentIndex(0)
            return
        self.setCurrentIndex(1)
        self._chosen = min(self._chosen, len(result.entries) - 1)
        rows: list[list[Cell | str]] = [
            [Cell(one.title, series_colour(i)), result.verdict(one), *_figures(one)]
            for i, one in enumerate(result.entries)
        ]
        self.table.fill(_COLUMNS, len(rows), rows.__getitem__)
        self.table.choose(self._chosen)
        chosen = result.entries[self._chosen]
        self._about.setText(chosen.error or f"{storable(result.model.name)} · {_about(chosen)}")
        self._draw(result.entries)
        layers = chosen.measurement.layers if chosen.measurement else []
        longest = max((layer.ms for layer in layers), default=0) or 1
        accent = self._theme.colours.accent
        cells: list[list[Cell | str]] = [
            [layer.name, layer.kind, Cell(f"{layer.ms:.3f}", accent, layer.ms / longest)]
            for layer in layers
        ]
        self.layers.fill_sortable(
            _LAYER_COLUMNS, cells, [(layer.name, layer.kind, layer.ms) for layer in layers]
        )
        self.pages.setTabText(2, "Layers" if layers else "Layers (no profiler)")

    def _draw(self, entries: list[Entry]) -> None:
        while len(self._curves) < len(entries):
            self._curves.append(
                (self.histograms.plot(stepMode="center", fillLevel=0), self.over_time.plot())
            )
        for pair in self._curves:
            for curve in pair:
                curve.hide()
        timed = [(i, one) for i, one in enumerate(entries) if len(one.times_ms)]
        if not timed:
            return
        # A backend that is many times slower would squeeze the others into a line.
        near = 4 * max(
            min(np.median(one.times_ms) for _, one in timed),
            np.median(entries[self._chosen].times_ms if len(entries[self._chosen].times_ms) else 0)
            / 3,
        )
        shown = [one.times_ms for _, one in timed if np.median(one.times_ms) <= near]
        low, high = (
            0.95 * min(times.min() for times in shown),
            1.1 * max(min(np.percentile(times, 95), 1.5 * np.median(times)) for times in shown),
        )
        edges = np.linspace(low, high, 90)
        for index, entry in timed:
            assert entry.measurement and entry.measurement.inference
            histogram, line = self._curves[index]
            colour, is_chosen = QColor(series_colour(index)), index == self._chosen
            pen = pyqtgraph.mkPen(colour, width=1)
            colour.setAlpha(170 if is_chosen else 60)
            histogram.setData(
                edges,
                np.histogram(entry.times_ms, edges)[0] / len(entry.times_ms),
                pen=pen,
                brush=colour,
            )
            starts = entry.measurement.inference.starts_ns
            line.setData((starts - starts[0]) / 1e9, entry.times_ms, pen=pen)
            for curve in (histogram, line):
                curve.setZValue(int(is_chosen))
                curve.show()
        self.histograms.setXRange(low, high, padding=0)
        self.over_time.setYRange(low, high)


def _figures(entry: Entry) -> list[str]:
    if not (measured := entry.measurement):
        return [""] * (len(_COLUMNS) - 2)
    rate, peak = measured.images_per_second, measured.peak_bytes
    times = map(milliseconds, latency.spread(entry.times_ms).percentiles.values())
    return [
        *times,
        f"{rate:.0f}" if rate else "–",
        f"{peak / 1e6:.0f}" if peak else "–",
        f"{entry.agreement:.1%}",
    ]


def _about(entry: Entry) -> str:
    assert entry.measurement
    model, loop = entry.measurement.model, entry.measurement.inference
    parts = [
        f"ms, from {len(entry.times_ms):,} samples on {model.used.threads} threads",
        f"load {model.load_ns / 1e6:.0f}",
        f"first call {model.first_call_ns / 1e6:.0f}",
    ]
    if loop and model.used.stages:
        parts += [
            f"{name} {milliseconds(np.median(loop.parts_ns[:, i]) / 1e6)}"
            for i, name in enumerate(loop.names)
        ]
    return " · ".join(filter(None, [*parts, model.used.fallback]))

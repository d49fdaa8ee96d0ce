"""Where the time goes, step by step, and the histogram of one step."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QStackedWidget

from edgeviewer.core.objects import Array
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.exports import picture_of
from edgeviewer.gui.figures import milliseconds
from edgeviewer.gui.plots import Plot
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import (
    ShortLabel,
    action_button,
    column,
    frame,
    picker,
    placeholder,
    row,
)
from edgeviewer.metrics import latency
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.filters import LatencyRange

_PERCENTILES = ("p50", "p90", "p99")
_NO_RUN = "Run a model to see how long each step takes."
_NONE_PASS = "No image that was timed passes the filters."
_COLUMNS = (
    Column("Step", 14),
    Column("Mean, ms"),
    *(Column(name, 6, True) for name in _PERCENTILES),
)


class LatencyView(QStackedWidget):
    def __init__(self, state: State, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._theme = state, theme
        self._step = "infer"
        self._mode_is_chosen = False
        self._figures: Evaluation | None = None
        self._titles: dict[str, str] = {}
        self.edges: Array = np.zeros(0)
        self._message = placeholder(_NO_RUN)
        self.mode = picker("Which timings", "Only one-at-a-time timings are latencies.")
        self.mode.addItems(["", ""])
        self._about = ShortLabel("muted")
        self.steps = Table("Time of each step", line_heights=1.42)
        self.plot = Plot(theme, "ms", "Images")
        self.plot.setToolTip("Click a bar to see its images.")
        self.histogram = pyqtgraph.BarGraphItem(x0=[], x1=[], height=[], pen=None)
        self.plot.addItem(self.histogram)
        self._lines = [
            pyqtgraph.InfiniteLine(
                label=name,
                labelOpts={"position": 0.95 - 0.11 * level, "anchors": [(0, 0.5), (1, 0.5)]},
            )
            for level, name in enumerate(_PERCENTILES)
        ]
        for level, line in enumerate(self._lines):
            line.setZValue(len(self._lines) - level)
            self.plot.addItem(line, ignoreBounds=True)
        left = column(
            row(self.mode, None, action_button(actions.benchmark), margins=(5, 0)),
            self.steps,
            row(self._about, margins=(5, 0)),
            margins=(7, 5),
            spacing=3,
        )
        content = row(left, self.plot)
        content.setStretch(0, 4)
        content.setStretch(1, 5)
        self.addWidget(self._message)
        self.addWidget(frame(content))

        self.mode.activated.connect(self._choose_mode)
        self.steps.chosen.connect(self._choose_step)
        self.plot.scene().sigMouseClicked.connect(self._filter_by_bin)
        state.figures_changed.connect(self._follow_figures)
        state.images_changed.connect(self._colour_bins)
        theme.changed.connect(self._refresh)

    @property
    def _alone(self) -> bool:
        return self.mode.currentIndex() == 0

    def _choose_mode(self) -> None:
        self._mode_is_chosen = True
        self._refresh()

    def _follow_figures(self) -> None:
        """A click on a bar filters the images, and must not take the other bars away."""
        figures = self._state.figures
        if not figures or not self._state.filter.latency:
            self._figures = figures
        elif not self._figures or self._figures.whole is not figures.whole:
            self._figures = figures.whole
        self._refresh()

    def _choose_step(self, row: int) -> None:
        self._step = list(self._titles)[row]
        self._refresh()

    def _refresh(self) -> None:
        evaluation = self._figures
        model = evaluation.run.info.model if evaluation else None
        alone, loaded = (
            len(evaluation.timings_ns(one)) if evaluation else 0 for one in (True, False)
        )
        self.setCurrentIndex(int(alone + loaded > 0))
        is_filtered = evaluation and model and evaluation.is_restricted
        self._message.setText(_NONE_PASS if is_filtered else _NO_RUN)
        if not evaluation or not model or not alone + loaded:
            return
        self.mode.setItemText(0, f"One at a time: {alone:,} images")
        self.mode.setItemText(1, f"Under load, {model.workers} in flight: {loaded:,} images")
        self.mode.setEnabled(bool(alone and loaded))
        if not (alone and loaded and self._mode_is_chosen):
            self.mode.setCurrentIndex(0 if evaluation.shows_timings_alone else 1)
        threads = f"{model.used.threads} thread{'s' * (model.used.threads != 1)}"
        batch = f" · each image's share of a batch of {model.batch}" if model.batch > 1 else ""
        self._about.setText(
            f"{evaluation.coverage.capitalize()} · {threads} · load {model.load_ns / 1e6:.0f} ms · "
            f"first call {model.first_call_ns / 1e6:.0f} ms{batch}"
        )

        timings = evaluation.timings_ns(self._alone)
        self._titles = titles = evaluation.steps | {latency.TOTAL: "Whole image"}
        spreads = evaluation.spreads(self._alone)
        names = list(titles)
        self._step = self._step if self._step in titles else "infer"

        def cells(row: int) -> list[Cell | str]:
            spread = spreads[names[row]]
            share = spread.mean / max(spreads[latency.TOTAL].mean, 1e-9)
            return [
                titles[names[row]],
                Cell(milliseconds(spread.mean), self._theme.colours.accent, share),
                *map(milliseconds, spread.percentiles.values()),
            ]

        self.steps.fill(_COLUMNS, len(names), cells)
        self.steps.choose(names.index(self._step))
        self._draw_histogram(
            latency.step_ms(timings, self._step, evaluation.steps), spreads[self._step]
        )

    def _draw_histogram(self, times: Array, spread: latency.Spread) -> None:
        # The last bin takes the far tail, which would otherwise squeeze the rest into one bar.
        low = times.min()
        high = (
            max(min(times.max(), low + 3 * (np.percentile(times, 95) - low)), low + 0.01) * 1.0001
        )
        edges = np.linspace(low, high, int(np.clip(2.5 * np.sqrt(len(times)), 8, 60)) + 1)
        self.edges = np.append(edges[:-1], max(high, times.max() * 1.0001))
        counts, gap = np.histogram(times, self.edges)[0], 0.06 * (edges[1] - edges[0])
        self.histogram.setOpts(x0=edges[:-1] + gap, x1=edges[1:] - gap, height=counts, brushes=None)
        self.plot.setRange(xRange=(low, high), yRange=(0, counts.max() * 1.12), padding=0.02)
        tail = (
            f"; the last bar goes on to {milliseconds(times.max())}" if times.max() > high else ""
        )
        mode = "one at a time" if self._alone else "under load"
        self.plot.titles["bottom"] = (
            f"{self._titles[self._step]}, ms: {spread.samples:,} samples {mode}{tail}"
        )
        self.plot.restyle()
        for line, (name, time) in zip(self._lines, spread.percentiles.items(), strict=True):
            line.setVisible(time is not None and time <= float(high))
            line.setPen(pyqtgraph.mkPen(self._theme.colours.muted, style=Qt.PenStyle.DashLine))
            line.setValue(time or 0)
            line.label.setColor(self._theme.colours.text)
            line.label.fill = pyqtgraph.mkBrush(self._theme.colours.panel)
            line.label.setFormat(f"{name} {milliseconds(time)}")
        self._colour_bins()

    def _bins(self) -> list[LatencyRange]:
        edges = self.edges.tolist()
        return [LatencyRange(self._step, self._alone, *pair) for pair in pairwise(edges)]

    def _colour_bins(self) -> None:
        bins, chosen, colours = self._bins(), self._state.filter.latency, self._theme.colours
        if bins:
            self.histogram.setOpts(
                brushes=[
                    colours.accent if chosen not in bins or one == chosen else colours.border
                    for one in bins
                ]
            )

    def _filter_by_bin(self, click: Any) -> None:
        at = self.plot.getViewBox().mapSceneToView(click.scenePos()).x()
        for one, count in zip(self._bins(), self.histogram.opts["height"], strict=True):
            if one.low_ms <= at < one.high_ms and count:
                self._state.set_filter(latency=None if one == self._state.filter.latency else one)

    def picture(self) -> QImage:
        return picture_of(self.widget(1) or self)

"""Two runs: the difference in accuracy with its interval, what changed, and their latencies."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QStackedWidget

from edgeviewer.gui.figures import percent
from edgeviewer.gui.plots import Plot, series_colour
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ShortLabel, column, frame, label, placeholder, row
from edgeviewer.metrics.accuracy import METRIC_TITLES
from edgeviewer.metrics.changes import Change
from edgeviewer.render.style import TAG_COLOURS, class_colour
from edgeviewer.runs.comparison import Comparison

_KINDS = [kind for kind in Change if kind != Change.SAME]
_CLASS_COLUMNS = (
    Column("Class"),
    Column("First", 5, True),
    Column("Second", 6, True),
    Column("Change (95%)", 19, True),
)


class CompareView(QStackedWidget):
    def __init__(self, state: State, theme: Theme) -> None:
        super().__init__()
        self._state = state
        self._labels: list[int] = []
        self.figure, self.verdict, self._speed = (
            label(role="figure"),
            label(role="muted", wrap=True),
            label(role="muted", wrap=True),
        )
        self.kinds, self.classes = Table("Changed objects"), Table("Change in each class")
        self.classes.horizontalHeader().setSortIndicator(3, Qt.SortOrder.AscendingOrder)
        self.plot = Plot(theme, "Inference, ms", "Share")
        self.plot.getAxis("left").setStyle(showValues=False)
        self._histograms = [self.plot.plot(stepMode="center", fillLevel=0) for _ in range(2)]
        self._legend = self.plot.addLegend(offset=(-1, 1), verSpacing=-6)
        self._speed.setContentsMargins(10, 4, 0, 0)
        content = row(
            column(self.figure, self.verdict, None, margins=(12, 4), spacing=4),
            self.kinds,
            self.classes,
            column(self._speed, self.plot),
            margins=(0, 2),
            spacing=8,
        )
        for position, share in enumerate((20, 15, 37, 25)):
            content.setStretch(position, share)
        self.addWidget(
            placeholder("Choose a second run under Compare to see what changed, object by object.")
        )
        self.basis = ShortLabel("muted")
        self.basis.setContentsMargins(12, 2, 12, 2)
        layout = column(content, self.basis)
        layout.setStretch(0, 1)
        self.addWidget(frame(layout))
        self.kinds.chosen.connect(lambda row: state.set_filter(change=_KINDS[row]))
        self.classes.chosen.connect(
            lambda row: state.set_filter(label=self._labels[self.classes.order[row]])
        )
        state.evaluation_changed.connect(self._refresh)
        state.images_changed.connect(self._count)
        theme.changed.connect(lambda: self._legend.setLabelTextColor(theme.colours.text))
        theme.changed.connect(self._refresh)  # the legend's texts take a colour only when made
        self._legend.setLabelTextColor(theme.colours.text)

    def _refresh(self) -> None:
        comparison = self._state.comparison
        self.setCurrentIndex(int(comparison is not None))
        if not comparison:
            return
        overall, per_class = comparison.accuracy or (None, {})
        self._labels = list(per_class)
        names = comparison.first.classes
        cells: list[list[Cell | str]] = [
            [
                Cell(names[label], class_colour(label)),
                percent(one.first),
                percent(one.second),
                one.change_text,
            ]
            for label, one in per_class.items()
        ]
        self.classes.fill_sortable(
            _CLASS_COLUMNS,
            cells,
            [(names[label], one.first, one.second, one.change) for label, one in per_class.items()],
        )
        self.classes.setVisible(overall is not None)
        self._draw_latency(comparison)

    def _draw_latency(self, comparison: Comparison) -> None:
        times = comparison.inference_ms
        self.plot.setVisible(bool(comparison.slowdown))
        self._speed.setText(
            f"The second is {comparison.speed_verdict}" if comparison.slowdown else ""
        )
        self._legend.clear()
        if not comparison.slowdown:
            return
        edges = np.linspace(
            0.95 * min(map(min, times)), 1.05 * max(np.percentile(one, 95) for one in times), 40
        )
        shares = [np.histogram(one, edges)[0] / len(one) for one in times]
        self.plot.setYRange(0, 2.6 * np.max(shares))  # the legend goes above the bars
        for index, (curve, one) in enumerate(zip(self._histograms, times, strict=True)):
            colour = QColor(series_colour(index))
            pen = pyqtgraph.mkPen(colour)
            colour.setAlpha(110)
            curve.setData(edges, shares[index], pen=pen, brush=colour)
            title = ("first", "second")[index]
            self._legend.addItem(curve, f"{title} {np.median(one):.2f} ({len(one)} samples)")

    def _count(self) -> None:
        if not (selection := self._state.selection) or not (comparison := selection.comparison):
            return
        table, wanted = selection.changes, self._state.filter
        counts = [f"{(table.kinds == kind).sum():,}" for kind in _KINDS]
        self.kinds.fill(
            (Column("Objects"), Column("", 5, True)),
            len(_KINDS),
            lambda row: (Cell(_KINDS[row].word, TAG_COLOURS[_KINDS[row].word]), counts[row]),
        )
        self.kinds.choose(_KINDS.index(wanted.change) if wanted.change in _KINDS else None)
        shown = [self._labels[index] for index in self.classes.order]
        self.classes.choose(shown.index(wanted.label) if wanted.label in shown else None)
        compared = len(comparison.images)
        self.basis.setText(f"These figures cover all {compared:,} images, whatever the filter.")
        self.basis.setVisible(len(selection.images) < compared)
        agreement = f"{table.agreement:.1%} agreement on all images ({compared:,})"
        if comparison.accuracy and comparison.first.accuracy:
            overall, title = (
                comparison.accuracy[0],
                METRIC_TITLES[comparison.first.accuracy.headline],
            )
            self.figure.setText(
                f"{100 * overall.change:+.1f} {title}".replace("-", "−", overall.change < 0)
            )
            self.verdict.setText(f"{overall}.\n\n{agreement}.")
        else:
            self.figure.setText(f"{table.agreement:.1%}")
            self.verdict.setText(f"{agreement}. They have no labels.")

"""The headline figure, a bar for each class, and the precision-recall curve."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage
from PySide6.QtWidgets import QFrame, QStackedWidget, QToolButton, QWidget

from edgeviewer.core.objects import Array
from edgeviewer.gui.exports import picture_of
from edgeviewer.gui.figures import percent
from edgeviewer.gui.plots import Plot
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import (
    LEFT,
    RIGHT,
    ShortLabel,
    column,
    frame,
    grid,
    label,
    picker,
    placeholder,
    row,
    with_role,
)
from edgeviewer.gui.workbench import Workbench
from edgeviewer.metrics.accuracy import METRIC_TITLES, PROTOCOL_TITLES, RECALLS, Accuracy
from edgeviewer.metrics.findings import SIZES
from edgeviewer.render.style import class_colour
from edgeviewer.runs.evaluation import Evaluation

_SECONDARY = ("ap50", "ap_small", "ap75", "ap_medium", "ar100", "ap_large", "top5")
_NAME, _OBJECTS, _BAR = range(3)


class AccuracyView(QStackedWidget):
    def __init__(self, workbench: Workbench, theme: Theme) -> None:
        super().__init__()
        self._state, self._theme = workbench.state, theme
        self._labels: list[int] = []
        self.message = placeholder()
        self.bars = Table("Accuracy of each class")
        header = self.bars.horizontalHeader()
        header.setSortIndicatorShown(True)
        header.setSortIndicator(_BAR, Qt.SortOrder.AscendingOrder)
        self.plot = Plot(theme, "Recall", "Precision")
        self.plot.setRange(xRange=(0, 1.02), yRange=(-0.09, 1.09), padding=0)
        for side in ("left", "bottom"):
            self.plot.getAxis(side).setTicks([[(at, f"{at:g}") for at in (0, 0.5, 1)]])
        self.mean_curve, self.class_curve = (self.plot.plot(antialias=True) for _ in range(2))
        self._curve_title = ShortLabel("muted")
        self._curve_title.setContentsMargins(10, 4, 0, 0)
        self._curves = frame(column(self._curve_title, self.plot))
        content = row(self._summary(workbench), self.bars, self._curves, margins=(0, 2), spacing=8)
        content.setStretch(1, 5)
        content.setStretch(2, 3)
        self.addWidget(self.message)
        self.addWidget(frame(content))

        header.sortIndicatorChanged.connect(self._refresh)
        self.bars.chosen.connect(lambda row: self._state.set_filter(label=self._labels[row]))
        self._state.figures_changed.connect(self._refresh)
        self._state.images_changed.connect(self._show_chosen_class)
        theme.changed.connect(self._refresh)
        self._refresh()

    def _summary(self, workbench: Workbench) -> QFrame:
        self.figure, self._figure_title = label(role="figure"), label(role="muted")
        self._figure_title.setAlignment(Qt.AlignmentFlag.AlignBottom)
        self._figure_title.setContentsMargins(0, 0, 0, 5)
        self.protocol = picker("Protocol", "The rule by which AP is computed")
        for name, title in PROTOCOL_TITLES.items():
            if name != "topk":
                self.protocol.addItem(title, name)
        self.protocol.activated.connect(lambda: workbench.set_protocol(self.protocol.currentData()))
        figures = grid(8, 0)
        self._secondary = {name: (self._name_of(name), label()) for name in _SECONDARY}
        for position, (name_label, value) in enumerate(self._secondary.values()):
            value.setAlignment(RIGHT)
            figures.addWidget(name_label, position // 2, position % 2 * 2, LEFT)
            figures.addWidget(value, position // 2, position % 2 * 2 + 1)
        self.basis = label(role="muted", wrap=True)
        layout = column(
            row(self.figure, self._figure_title, None),
            self.protocol,
            None,
            self.basis,
            margins=(12, 4),
            spacing=5,
        )
        layout.insertLayout(2, figures)
        summary = frame(layout)
        summary.setFixedWidth(
            self.fontMetrics().horizontalAdvance("AR 100 100.0 AP medium 100.0") + 44
        )
        return summary

    def _name_of(self, metric: str) -> QWidget:
        """A size leads to its objects."""
        if (size := metric.removeprefix("ap_")) not in SIZES:
            return label(METRIC_TITLES[metric], "muted")
        link = with_role(QToolButton(), "link")
        link.setText(METRIC_TITLES[metric])
        link.setToolTip(f"Show the {size} objects")
        link.clicked.connect(lambda: self._state.open_crops(size=SIZES.index(size)))
        return link

    def _refresh(self) -> None:
        evaluation = self._state.figures
        accuracy = evaluation.accuracy if evaluation and not evaluation.doubt else None
        self.setCurrentIndex(int(accuracy is not None))
        if not evaluation or not accuracy:
            self.message.setText(_why_empty(evaluation))
            return
        self.figure.setText(percent(accuracy.metrics[accuracy.headline]))
        self._figure_title.setText(
            "Top-1, %" if evaluation.task == "classify" else f"mAP at IoU {_iou_text(evaluation)}"
        )
        self.protocol.setVisible(evaluation.task == "detect")
        self.protocol.setCurrentIndex(self.protocol.findData(evaluation.protocol))
        for name, widgets in self._secondary.items():
            widgets[1].setText(percent(accuracy.metrics.get(name)))
            for widget in widgets:
                widget.setVisible(name in accuracy.metrics)
        self.basis.setText(_basis(evaluation))
        self._fill_bars(evaluation, accuracy)
        self._curves.setVisible(accuracy.precision is not None)
        self._show_chosen_class()

    def _fill_bars(self, evaluation: Evaluation, accuracy: Accuracy) -> None:
        header, figures = self.bars.horizontalHeader(), list(accuracy.per_class.values())
        keys: list[Array] = [np.char.lower(evaluation.classes), accuracy.objects, *figures]
        key = keys[min(header.sortIndicatorSection(), len(keys) - 1)]
        present = np.flatnonzero(accuracy.objects)
        order = present[np.argsort(key[present], kind="stable")].tolist()
        self._labels = labels = (
            order if header.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder else order[::-1]
        )
        first, *others = (METRIC_TITLES[name] for name in accuracy.per_class)
        columns = [
            Column("Class", 16),
            Column("Objects", 8, True),
            Column(f"{first}, {evaluation.coverage}" if evaluation.is_restricted else first),
            *(Column(title, 6, True) for title in others),
        ]

        def cells(row: int) -> list[Cell | str]:
            label = labels[row]
            headline, *rest = (float(values[label]) for values in figures)
            bar = Cell(percent(headline), self._theme.colours.accent, headline)
            return [
                Cell(evaluation.classes[label], class_colour(label)),
                f"{accuracy.objects[label]:,}",
                bar,
                *map(percent, rest),
            ]

        self.bars.fill(columns, len(labels), cells)

    def _show_chosen_class(self) -> None:
        evaluation, label, colours = (
            self._state.figures,
            self._state.filter.label,
            self._theme.colours,
        )
        if not evaluation or not evaluation.accuracy or not self.currentIndex():
            return
        self.bars.choose(self._labels.index(label) if label in self._labels else None)
        if (precision := evaluation.accuracy.precision) is None or not self._labels:
            return
        fill = QColor(colours.accent)
        fill.setAlpha(36)
        chosen = label if label in self._labels else None
        look = {"pen": pyqtgraph.mkPen(colours.accent, width=2), "fillLevel": 0, "brush": fill}
        faint = {
            "pen": pyqtgraph.mkPen(colours.muted, style=Qt.PenStyle.DashLine),
            "fillLevel": None,
        }
        self.mean_curve.setData(
            RECALLS, precision[self._labels].mean(axis=0), **(look if chosen is None else faint)
        )
        self.class_curve.setVisible(chosen is not None)
        if chosen is not None:
            self.class_curve.setData(RECALLS, precision[chosen], **look)
        subject = (
            "Mean of the classes"
            if chosen is None
            else f"{evaluation.classes[chosen]} and the mean (dashed)"
        )
        self._curve_title.setText(
            f"{subject}, IoU {evaluation.iou or 0.5:g}, {evaluation.coverage}"
        )

    def bars_picture(self) -> QImage:
        whole = self.bars.copy_at_full_length()
        whole.deleteLater()
        return picture_of(whole)

    def curve_picture(self) -> QImage:
        return picture_of(self._curves)


def _basis(evaluation: Evaluation) -> str:
    """Say what the figures rest on."""
    scored = int(evaluation.scored_images.sum())
    if evaluation.is_restricted:
        text = f"Filtered: {scored:,} of {len(evaluation.dataset):,} images"
    elif evaluation.run.complete:
        text = f"All images: {scored:,} scored"
    else:
        text = f"{scored:,} images so far"
    text += f", {len(evaluation.failures):,} failed"
    if left_out := len(evaluation.classes_left_out):
        text += f". Without {left_out} classes that the model lacks"
    if remark := evaluation.cap_remark:
        text += f". {remark.capitalize()}"
    return text


def _iou_text(evaluation: Evaluation) -> str:
    return (
        ".50:.95"
        if evaluation.protocol == "coco" and not evaluation.iou
        else f"{evaluation.iou or 0.5:g}"
    )


def _why_empty(evaluation: Evaluation | None) -> str:
    if evaluation and evaluation.doubt:
        return evaluation.doubt
    if evaluation and evaluation.whole.accuracy:
        return "No image that was scored passes the filters."
    if evaluation and not evaluation.labelled:
        kind = " for this kind of model" if evaluation.dataset.task else ""
        return (
            f"These images have no labels{kind}, "
            "so a run gives predictions and latency but no accuracy."
        )
    return "Run a model on a labelled dataset to see its accuracy, class by class."

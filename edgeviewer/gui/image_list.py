"""The images that pass the filters, with the filters above them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPalette
from PySide6.QtWidgets import QFrame, QLineEdit, QMenu, QToolButton, QWidget
from superqt import QFlowLayout

from edgeviewer.core.images import ImageFile
from edgeviewer.core.objects import Outcome
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.state import State
from edgeviewer.gui.table import CellPainter, Column, Index, Table, paint_dot, paint_text
from edgeviewer.gui.tasks import Tasks
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.thumbnails import Thumbnails
from edgeviewer.gui.widgets import as_qimage, caption, column, flat_button, label, row, with_role
from edgeviewer.metrics.changes import Change
from edgeviewer.metrics.findings import SIZES
from edgeviewer.render.style import OUTCOME_COLOURS, TAG_COLOURS
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.filters import ImageFilter, cell_name

_SIDE = 80
_SWITCH_TITLES = {
    "mistakes": "mistakes",
    "failed": "failed",
    "starred": "starred",
    "suspect": "label mistakes",
    "worst_first": "worst first",
}


def _thumbnail(file: ImageFile) -> QImage:
    image = file.read(enough=_SIDE)
    shrink = min(1, _SIDE / min(image.shape[:2]), 4 * _SIDE / max(image.shape[:2]))
    size = [max(1, round(side * shrink)) for side in image.shape[1::-1]]
    return as_qimage(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def _chip_titles(evaluation: Evaluation, wanted: ImageFilter) -> dict[str, str]:
    """For the filters that are set."""
    writers: dict[str, Callable[[Any], str]] = {
        "label": lambda label: evaluation.classes[label],
        "latency": lambda band: f"{band.low_ms:.3g}–{band.high_ms:.3g} ms",
        "change": lambda change: change.word,
        "outcome": lambda outcome: outcome.name.lower(),
        "kind": lambda kind: f"{kind.word} errors",
        "cell": partial(cell_name, evaluation),
        "size": lambda size: SIZES[size],
        "scores": lambda band: "score {:g}–{:g}".format(*band),
    }
    values = wanted._asdict()
    return {
        name: write(values[name]) for name, write in writers.items() if values[name] is not None
    } | {name: title for name, title in _SWITCH_TITLES.items() if values[name]}


class _RowPainter(CellPainter):
    def __init__(self, table: Table, state: State, tasks: Tasks, theme: Theme) -> None:
        super().__init__(table)
        self._state, self._theme = state, theme
        self._thumbnails = Thumbnails(self, tasks, _thumbnail)
        self._thumbnails.arrived.connect(table.viewport().update)
        state.dataset_read.connect(self._thumbnails.forget)

    def paint_content(
        self, painter: QPainter, area: QRectF, palette: QPalette, index: Index
    ) -> None:
        state, colours = self._state, self._theme.colours
        assert state.evaluation
        image, dataset = int(state.visible[index.row()]), state.evaluation.dataset
        slot = QRectF(
            area.left() + 10, area.top() + 4, (area.height() - 8) * 1.35, area.height() - 8
        )
        painter.fillRect(slot, QColor(colours.raised))
        if thumbnail := self._thumbnails.get(dataset.image(image)):
            source = QRectF(thumbnail.rect())
            cut = QRectF(
                source.topLeft(),
                slot.size().scaled(QSizeF(thumbnail.size()), Qt.AspectRatioMode.KeepAspectRatio),
            )
            cut.moveCenter(source.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(slot, thumbnail, cut)
        line = QRectF(
            slot.right() + 8, slot.top(), area.right() - slot.right() - 12, slot.height() / 2
        )
        paint_text(
            painter,
            line,
            "★ " * (image in state.stars) + dataset.files[image],
            QColor(colours.text),
        )
        line.translate(0, line.height())
        for text, colour in self._summary(image):
            if colour:
                line.setLeft(paint_dot(painter, line, colour) - 2)
            paint_text(
                painter, line, text, QColor(colours.error if text == "failed" else colours.muted)
            )
            line.setLeft(line.left() + painter.fontMetrics().horizontalAdvance(text) + 10)

    def _summary(self, image: int) -> list[tuple[str, str]]:
        assert self._state.selection
        selection = self._state.selection
        evaluation, tally = selection.evaluation, selection.tally
        if selection.comparison:
            counts = selection.changes.of(image).counts()
            changed = [
                (str(count), TAG_COLOURS[kind.word])
                for kind, count in zip(Change, counts.values(), strict=True)
                if count and kind != Change.SAME
            ]
            return changed or [("no change", "")]
        if image in evaluation.failures:
            return [("failed", "")]
        if evaluation.task == "classify" and tally.shown[image]:
            name = evaluation.classes[evaluation.found.of(image).labels[0]]
            outcome = Outcome.HIT if tally.hits[image] else Outcome.FALSE
            return [(name, OUTCOME_COLOURS[outcome] if evaluation.labelled else "")]
        if evaluation.scored_images[image]:
            each = {
                Outcome.HIT: tally.hits,
                Outcome.FALSE: tally.false,
                Outcome.MISSED: tally.missed,
            }
            parts = [
                (str(count[image]), OUTCOME_COLOURS[outcome])
                for outcome, count in each.items()
                if count[image]
            ]
            return parts or [("no objects", "")]
        if image in evaluation.run.results.done:
            return [(f"{tally.shown[image]} found", "")]
        truth = evaluation.dataset.truth.of(image)
        if evaluation.dataset.task == "classify" and len(truth):
            return [(evaluation.classes[truth.labels[0]], "")]
        return [(f"{len(truth)} labelled" if evaluation.labelled else "", "")]


class ImageList(QFrame):
    def __init__(
        self, state: State, tasks: Tasks, theme: Theme, actions: Actions, filter_menu: QMenu
    ) -> None:
        super().__init__()
        with_role(self, "panel")
        self._state, self._theme = state, theme
        self._count = label(role="muted")
        self.search = QLineEdit(placeholderText="Filter by name", clearButtonEnabled=True)
        self.search.setAccessibleName("Filter by file name")
        self._chip_area = QWidget()
        flow = QFlowLayout(self._chip_area)
        flow.setContentsMargins(0, 0, 0, 0)
        flow.setSpacing(4)
        self.chips = {name: self._chip(name) for name in ImageFilter._fields if name != "name"}
        for chip in self.chips.values():
            flow.addWidget(chip)
        self.table = Table("Images", line_heights=3, header=False)
        self.table.setItemDelegate(_RowPainter(self.table, state, tasks, theme))
        more = flat_button()
        more.setToolTip("Filter and sort")
        more.setAccessibleName(more.toolTip())
        more.setMenu(filter_menu)
        more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        theme.give_icon(more, "filter-variant")
        filters = row(self.search, flat_button(actions.only_mistakes), more, spacing=3)
        top = column(
            row(label("Images", "heading"), None, self._count),
            filters,
            self._chip_area,
            margins=(10, 8),
            spacing=6,
        )
        self.setLayout(column(top, self.table))

        self.search.textChanged.connect(self._filter_by_name)
        actions.find.triggered.connect(self.search.setFocus)
        self.table.chosen.connect(lambda row: state.go_to(int(state.visible[row])))
        state.images_changed.connect(self._refresh)
        state.image_changed.connect(lambda: self.table.choose(state.position))
        self._refresh()

    def _chip(self, name: str) -> QToolButton:
        chip = with_role(QToolButton(), "chip")
        chip.setToolTip("Remove this filter")
        chip.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._theme.give_icon(chip, "close")
        chip.clicked.connect(partial(self._remove_filter, name))
        return chip

    def _filter_by_name(self, text: str) -> None:
        if text != self._state.filter.name:
            self._state.set_filter(name=text)

    def _remove_filter(self, name: str) -> None:
        self._state.set_filter(**{name: getattr(ImageFilter(), name)})

    def _refresh(self) -> None:
        state, wanted, visible = self._state, self._state.filter, self._state.visible
        files = state.evaluation.dataset.files if state.evaluation else []
        self.table.fill([Column("Image")], len(visible), lambda row: [files[visible[row]]])
        self.table.choose(state.position)
        self._count.setText(
            f"{len(files):,}"
            if len(visible) == len(files)
            else f"{len(visible):,} of {len(files):,}"
        )
        if self.search.text() != wanted.name:
            self.search.setText(wanted.name)
        titles = _chip_titles(state.evaluation, wanted) if state.evaluation else {}
        for name, chip in self.chips.items():
            chip.setText(caption(titles.get(name, ""), 22))
            chip.setVisible(name in titles)
        self._chip_area.setVisible(bool(titles))

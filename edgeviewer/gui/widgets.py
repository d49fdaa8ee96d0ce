"""Small building blocks. All of them show users' text as text, never as markup."""

import html
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractItemView,
    QBoxLayout,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QMessageBox,
    QPushButton,
    QTableView,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from edgeviewer.core.files import storable
from edgeviewer.core.objects import Array

W = TypeVar("W", bound=QWidget)
Part = QWidget | QBoxLayout | None  # None stretches

RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


def with_role(widget: W, role: str) -> W:
    """The role picks the widget's look in the theme's style sheet."""
    widget.setProperty("role", role)
    widget.style().polish(widget)
    return widget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    return with_role(made, role)


def placeholder(text: str = "") -> QLabel:
    """What an empty panel says."""
    made = label(text, "muted", wrap=True)
    made.setAlignment(Qt.AlignmentFlag.AlignCenter)
    made.setContentsMargins(40, 0, 40, 0)
    return made


class ShortLabel(QLabel):
    """Gives way when space is short, and keeps the whole text in its tooltip."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        with_role(self, role)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(10, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, area.width() + 1
        )
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


def tooltip(text: str) -> str:
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def caption(text: str, most: int = 30) -> str:
    """For a button or menu entry, where `&` would mark a shortcut."""
    text = storable(text)
    short = text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 + 1 :]}"
    return short.replace("&", "&&")


def button(text: str, clicked: Callable[[], object], role: str = "") -> QPushButton:
    made = with_role(QPushButton(text, autoDefault=False), role)
    made.clicked.connect(lambda: clicked())
    return made


def action_button(action: QAction) -> QToolButton:
    made = with_role(QToolButton(), "small")
    made.setDefaultAction(action)
    return made


def flat_button(action: QAction | None = None) -> QToolButton:
    made = with_role(QToolButton(), "flat")
    made.setIconSize(QSize(18, 18))
    if action:
        made.setDefaultAction(action)
    return made


def _filled(
    layout: QBoxLayout, parts: tuple[Part, ...], margins: tuple[int, int], spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(*margins, *margins)
    layout.setSpacing(spacing)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout


def row(*parts: Part, margins: tuple[int, int] = (0, 0), spacing: int = 6) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, margins, spacing)


def column(*parts: Part, margins: tuple[int, int] = (0, 0), spacing: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margins, spacing)


def grid(across: int, down: int) -> QGridLayout:
    """With these gaps."""
    made = QGridLayout()
    made.setHorizontalSpacing(across)
    made.setVerticalSpacing(down)
    return made


def picker(name: str, tip: str = "") -> QComboBox:
    made = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
    made.setAccessibleName(name)
    made.setToolTip(tip)
    return made


def frame(layout: QBoxLayout, role: str = "panel") -> QFrame:
    made = with_role(QFrame(), role)
    made.setLayout(layout)
    return made


def as_list(table: QTableView, name: str, line_heights: float = 1.6, header: bool = True) -> None:
    """A table with rows of one height scrolls a million rows as easily as ten."""
    table.setAccessibleName(name)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setTabKeyNavigation(False)
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    table.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
    table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    table.verticalHeader().hide()
    table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
    table.verticalHeader().setMinimumSectionSize(1)
    table.verticalHeader().setDefaultSectionSize(round(table.fontMetrics().height() * line_heights))
    table.horizontalHeader().setVisible(header)
    table.horizontalHeader().setHighlightSections(False)
    table.horizontalHeader().setStretchLastSection(not header)


def as_qimage(picture: Array) -> QImage:
    picture = np.ascontiguousarray(picture)
    height, width = picture.shape[:2]
    return QImage(picture.data, width, height, 3 * width, QImage.Format.Format_BGR888).copy()


def ask(parent: QWidget, question: str, consent: str, then: Callable[[], object]) -> None:
    """Cancel is the default."""
    box = QMessageBox(
        QMessageBox.Icon.Warning, "edgeviewer", question, QMessageBox.StandardButton.Cancel, parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.addButton(consent, QMessageBox.ButtonRole.DestructiveRole).clicked.connect(lambda: then())
    box.setDefaultButton(QMessageBox.StandardButton.Cancel)
    box.open()

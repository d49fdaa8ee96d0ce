"""The line under the top bar that tells of errors and results, with what can be done about them."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy

from edgeviewer.gui.state import Notice
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import button, flat_button, label, row, with_role

_ICONS = {
    "info": "information-outline",
    "warning": "alert-outline",
    "error": "alert-circle-outline",
}
_LONGEST_TEXT = 700  # the Log has the rest


class Banner(QFrame):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self.remedies: list[QPushButton] = []
        self._icon, self.text, self._buttons = label(), label(wrap=True), row()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.text.setWordWrap(True)
        close = flat_button()
        close.setToolTip("Dismiss")
        theme.give_icon(close, "close")
        close.clicked.connect(self.hide)
        layout = row(self._icon, self.text, self._buttons, close, margins=(12, 5), spacing=10)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.hide()

    def show_notice(self, notice: Notice | None) -> None:
        self.setVisible(notice is not None)
        if notice is None:
            return
        self.setProperty("level", notice.level)
        with_role(self, "banner")
        colour = getattr(self._theme.colours, notice.level, self._theme.colours.accent)
        self._icon.setPixmap(self._theme.icon(_ICONS[notice.level], colour).pixmap(18))
        self.text.setText(notice.text[:_LONGEST_TEXT] + "…" * (len(notice.text) > _LONGEST_TEXT))
        for old in self.remedies:
            old.hide()
            old.deleteLater()
        self.remedies = [
            button(title, partial(self._apply, remedy)) for title, remedy in notice.remedies
        ]
        for new in self.remedies:
            self._buttons.addWidget(new)

    def _apply(self, remedy: Callable[[], object]) -> None:
        self.hide()
        remedy()

"""Light and dark colours, for widgets, icons and plots."""

from string import Template
from typing import Literal, NamedTuple

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from edgeviewer.core.files import read_text
from edgeviewer.core.places import RESOURCES

Choice = Literal["system", "light", "dark"]


class Colours(NamedTuple):
    window: str
    panel: str
    canvas: str
    raised: str
    border: str
    text: str
    muted: str
    accent: str
    selected: str
    error: str
    error_ground: str
    warning: str
    warning_ground: str


LIGHT = Colours(
    window="#F4F5F7", panel="#FFFFFF", canvas="#E6E8EC", raised="#EBEDF1", border="#D8DBE1",
    text="#1B1F27", muted="#626B7A", accent="#2563EB", selected="#DDE8FD",
    error="#B42318", error_ground="#FDECEA", warning="#8A5A00", warning_ground="#FFF4D6",
)  # fmt: skip
DARK = Colours(
    window="#181B21", panel="#1F232B", canvas="#101216", raised="#2B303A", border="#323844",
    text="#E6E9EF", muted="#98A1B2", accent="#3B7BF6", selected="#263A5E",
    error="#FF9C94", error_ground="#42211F", warning="#F2C55C", warning_ground="#3A3016",
)  # fmt: skip

_SHEET = Template(read_text(RESOURCES / "theme.qss"))


class Theme(QObject):
    """Styles one window and its dialogs, following the system unless told otherwise."""

    changed = Signal()

    def __init__(self, window: QWidget, choice: Choice) -> None:
        super().__init__(window)
        self._window = window
        self._icons: dict[QAction | QAbstractButton, str] = {}
        if QApplication.style().name() != "fusion":
            QApplication.setStyle("Fusion")
        QApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self.choose(choice)

    def choose(self, choice: Choice) -> None:
        self.choice = choice
        self._apply()

    def _apply(self) -> None:
        system_is_dark = QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = self.choice == "dark" or (self.choice == "system" and system_is_dark)
        self.colours = colours = DARK if dark else LIGHT
        palette = QPalette(QColor(colours.panel), QColor(colours.window))
        role = QPalette.ColorRole
        for roles, colour in (
            ((role.Base, role.AlternateBase), colours.panel),
            ((role.Text, role.WindowText, role.ButtonText), colours.text),
            ((role.Highlight, role.Accent, role.Link), colours.accent),
            ((role.PlaceholderText,), colours.muted),
        ):
            for one in roles:
                palette.setColor(one, QColor(colour))
        for one in (role.Text, role.WindowText, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, one, QColor(colours.muted))
        QApplication.setPalette(palette)
        self._window.setStyleSheet(_SHEET.substitute(colours._asdict()))
        for owner, name in self._icons.items():
            owner.setIcon(self.icon(name))
        self.changed.emit()

    def icon(self, name: str, colour: str | None = None) -> QIcon:
        icon: QIcon = qtawesome.icon(
            f"mdi6.{name}", color=colour or self.colours.muted, color_disabled=self.colours.border
        )
        return icon

    def give_icon(self, owner: QAction | QAbstractButton, name: str) -> None:
        """For something that lives as long as the window; the icon then follows the theme."""
        self._icons[owner] = name
        owner.setIcon(self.icon(name))

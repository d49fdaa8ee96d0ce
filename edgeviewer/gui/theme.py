"""Light and dark colours, for widgets, icons and plots."""

from typing import Literal, NamedTuple

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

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

_SHEET = """
QToolTip {{ background: {raised}; color: {text}; border: 1px solid {border}; padding: 4px; }}
QMenuBar, QStatusBar {{ background: {window}; }}
QMenuBar::item {{ padding: 3px 9px; background: none; }}
QMenuBar::item:selected, QMenu::item:selected {{ background: {selected}; border-radius: 4px; }}
QMenu {{ background: {panel}; border: 1px solid {border}; padding: 4px; }}
QMenu::item {{ padding: 5px 22px 5px 10px; }}
QMenu::item:disabled {{ color: {muted}; }}
QMenu::separator {{ height: 1px; background: {border}; margin: 4px 6px; }}
QStatusBar {{ border-top: 1px solid {border}; }}
QStatusBar::item {{ border: none; }}
QSplitter::handle {{ background: {border}; }}
[role="bar"] {{ background: {window}; border-bottom: 1px solid {border}; }}
[role="panel"], QTabWidget::pane {{ background: {panel}; border: none; }}
QTabWidget::pane {{ border-top: 1px solid {border}; }}
QTabBar::tab {{ padding: 6px 14px; color: {muted}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent}; }}
QTabBar::tab:hover {{ color: {text}; }}
QLabel[role="muted"], QLabel[role="heading"] {{ color: {muted}; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="strong"] {{ font-weight: 600; }}
QLabel[role="figure"] {{ font-size: 28px; font-weight: 600; }}
QLabel[role="title"] {{ font-size: 20px; font-weight: 600; }}
QLabel[role="warning"] {{ color: {warning}; }}
QLabel[role="error"] {{ color: {error}; }}
QPushButton, QToolButton {{ background: {panel}; border: 1px solid {border}; border-radius: 6px; padding: 5px 12px; }}
QPushButton:hover, QToolButton:hover {{ background: {raised}; }}
QPushButton:focus, QToolButton:focus, QLineEdit:focus {{ border-color: {accent}; }}
QPushButton:disabled, QToolButton:disabled {{ color: {muted}; }}
QPushButton[role="menu"] {{ padding: 5px 14px 5px 10px; }}
QPushButton::menu-indicator {{ subcontrol-position: center right; right: 7px; }}
QToolButton[role="flat"] {{ background: none; border-color: transparent; padding: 3px 5px; }}
QToolButton[role="flat"]:hover {{ background: {raised}; }}
QToolButton[role="flat"]:checked {{ background: {selected}; }}
QToolButton[role="flat"]:focus {{ border-color: {accent}; }}
QToolButton[role="chip"] {{ background: {selected}; border-color: transparent; border-radius: 9px; padding: 1px 6px; }}
[role="accent"]:enabled {{ background: {accent}; border-color: {accent}; color: white; font-weight: 600; }}
[role="accent"]:focus {{ border-color: {text}; }}
QToolButton[role="accent"] {{ padding: 4px 26px 4px 10px; }}
QToolButton[role="accent"]::menu-button {{ border: none; border-left: 1px solid rgba(128, 128, 128, 90); width: 20px; }}
QLineEdit {{ background: {panel}; border: 1px solid {border}; border-radius: 6px; padding: 3px 5px; }}
QAbstractItemView, QPlainTextEdit, QScrollArea {{ background: {panel}; border: none; outline: none; }}
QAbstractItemView {{ selection-background-color: {selected}; selection-color: {text}; }}
QHeaderView::section {{ background: {panel}; color: {muted}; border: none; border-bottom: 1px solid {border}; padding: 3px 4px; }}
QScrollBar {{ background: {panel}; width: 10px; height: 10px; }}
QScrollBar::handle {{ background: {border}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 6px; }}
QScrollBar::handle:horizontal {{ min-width: 24px; min-height: 6px; }}
QScrollBar::handle:hover {{ background: {muted}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QSlider::groove:horizontal {{ height: 4px; background: {border}; border-radius: 2px; }}
QSlider::add-page:horizontal {{ background: {accent}; border-radius: 2px; }}
QSlider::handle:horizontal {{ width: 12px; margin: -5px 0; border-radius: 7px; background: {panel}; border: 1px solid {muted}; }}
QSlider::handle:horizontal:focus {{ border-color: {accent}; background: {accent}; }}
QProgressBar {{ background: {border}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 3px; }}
[role="drop"] {{ background: {panel}; border: 2px dashed {border}; border-radius: 12px; }}
[role="banner"] {{ background: {selected}; border-bottom: 1px solid {border}; }}
[role="banner"][level="error"] {{ background: {error_ground}; }}
[role="banner"][level="warning"] {{ background: {warning_ground}; }}
"""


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
        self._window.setStyleSheet(_SHEET.format(**colours._asdict()))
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

"""Filling menus. Those of alternatives are listed anew each time they open."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from edgeviewer.gui.widgets import caption

Entries = Iterable[QAction | QMenu | None]  # None is a separator


def fill(menu: QMenu, entries: Entries) -> QMenu:
    for entry in entries:
        if entry is None:
            menu.addSeparator()
        else:
            menu.addAction(entry.menuAction() if isinstance(entry, QMenu) else entry)
    return menu


def option(menu: QMenu, title: str, chosen: bool, choose: Callable[[], object]) -> QAction:
    action = menu.addAction(title)
    action.setCheckable(True)
    action.setChecked(chosen)
    action.triggered.connect(lambda: choose())
    return action


def choices(
    parent: QWidget,
    title: str,
    options: Callable[[], dict[Any, str]],
    current: Callable[[], object],
    choose: Callable[[Any], object],
) -> QMenu:
    menu = QMenu(title, parent)

    def list_options() -> None:
        menu.clear()
        for value, text in options().items():
            option(menu, caption(text, 60), value == current(), partial(choose, value))

    menu.aboutToShow.connect(list_options)
    return menu

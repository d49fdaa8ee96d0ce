"""The menus that narrow what is shown, and those that style its overlay."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QMenu, QWidget

from edgeviewer.core.files import natural_key
from edgeviewer.core.objects import Outcome
from edgeviewer.gui.choices import choices
from edgeviewer.gui.state import State
from edgeviewer.metrics.errors import ErrorKind
from edgeviewer.metrics.findings import SIZES

_SCORE_BANDS = ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 0.9), (0.9, 1))


def filter_menus(parent: QWidget, state: State) -> list[QMenu]:
    def menu(title: str, field: str, options: Callable[[], dict[Any, str]]) -> QMenu:
        return choices(
            parent,
            title,
            lambda: {None: "Any"} | options(),
            lambda: getattr(state.filter, field),
            lambda value: state.set_filter(**{field: value}),
        )

    def classes() -> dict[int, str]:
        names = state.evaluation.classes if state.evaluation else []
        return dict(sorted(enumerate(names), key=lambda one: natural_key(one[1])))

    outcomes = (Outcome.HIT, Outcome.FALSE, Outcome.MISSED)
    return [
        menu("C&lass", "label", classes),
        menu("O&utcome", "outcome", lambda: {one: one.name.capitalize() for one in outcomes}),
        menu("Error &kind", "kind", lambda: {one: one.name.capitalize() for one in ErrorKind}),
        menu(
            "Scor&e", "scores", lambda: {one: "{:g} to {:g}".format(*one) for one in _SCORE_BANDS}
        ),
        menu("Object si&ze", "size", lambda: dict(enumerate(map(str.capitalize, SIZES)))),
    ]


def style_menus(parent: QWidget, state: State) -> list[QMenu]:
    def menu(title: str, field: str, sizes: tuple[int, ...]) -> QMenu:
        return choices(
            parent,
            title,
            lambda: {size: str(size) for size in sizes},
            lambda: getattr(state.style, field),
            lambda size: state.set_style(**{field: size}),
        )

    return [
        menu("Lin&e width", "line_width", (1, 2, 3, 4, 6)),
        menu("Te&xt size", "text_size", (9, 11, 14, 18, 24)),
    ]

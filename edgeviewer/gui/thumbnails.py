"""Small pictures, made only when something asks to paint them."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from edgeviewer.gui.tasks import Tasks
from edgeviewer.jobs.watch import Watch

_KEPT, _WAITING, _LOADING = 600, 250, 2


class Thumbnails(QObject):
    arrived = Signal()

    def __init__(self, parent: QObject, tasks: Tasks, make: Callable[..., object]) -> None:
        super().__init__(parent)
        self._tasks, self._make = tasks, make
        self._kept: OrderedDict[Hashable, object] = OrderedDict()
        self._waiting: OrderedDict[tuple[Hashable, ...], None] = OrderedDict()
        self._loading: set[Hashable] = set()
        self._outdated: set[Hashable] = set()

    def get(self, *key: Hashable) -> Any:
        """What `make(*key)` gives; None for now, or if it cannot be made."""
        if key in self._kept:
            self._kept.move_to_end(key)
        if (key not in self._kept or key in self._outdated) and key not in self._loading:
            self._waiting[key] = None
            if len(self._waiting) > _WAITING:  # long since scrolled out of sight
                self._waiting.popitem(last=False)
            self._load_next()
        return self._kept.get(key)

    def forget(self) -> None:
        """Make each picture again, as its file may have changed. Until then the old one shows."""
        self._outdated = set(self._kept)

    def _load_next(self) -> None:
        while self._waiting and len(self._loading) < _LOADING:
            key, _ = self._waiting.popitem()
            self._loading.add(key)
            keep = partial(self._keep, key)
            self._tasks.start((self, key), partial(self._load, key), keep, keep)

    def _load(self, key: tuple[Hashable, ...], watch: Watch) -> object:
        return self._make(*key)

    def _keep(self, key: Hashable, outcome: object) -> None:
        self._loading.discard(key)
        self._outdated.discard(key)
        self._kept[key] = None if isinstance(outcome, Exception) else outcome
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        self._load_next()
        self.arrived.emit()

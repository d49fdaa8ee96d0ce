"""Small pictures of images, loaded only when something asks to paint them."""

from collections import OrderedDict
from functools import partial
from pathlib import Path

import cv2
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from edgeviewer.core.images import read_image
from edgeviewer.gui.tasks import Tasks
from edgeviewer.gui.widgets import as_qimage
from edgeviewer.jobs.watch import Watch

_KEPT, _WAITING, _LOADING = 600, 60, 2

Key = tuple[Path, bool]


class Thumbnails(QObject):
    arrived = Signal()

    def __init__(self, parent: QObject, tasks: Tasks, side: int) -> None:
        super().__init__(parent)
        self._tasks, self._side = tasks, side
        self._kept: OrderedDict[Key, QImage] = OrderedDict()
        self._waiting: OrderedDict[Key, None] = OrderedDict()
        self._loading: set[Key] = set()

    def get(self, path: Path, turned: bool) -> QImage | None:
        """None for now, or a null image if it cannot be read."""
        key = (path, turned)
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        if key not in self._loading:
            self._waiting[key] = None
            if len(self._waiting) > _WAITING:  # long since scrolled out of sight
                self._waiting.popitem(last=False)
            self._load_next()
        return None

    def _load_next(self) -> None:
        while self._waiting and len(self._loading) < _LOADING:
            key, _ = self._waiting.popitem()
            self._loading.add(key)
            self._tasks.start(
                (self, key),
                partial(self._read, key),
                partial(self._keep, key),
                partial(self._keep, key),
            )

    def _read(self, key: Key, watch: Watch) -> QImage:
        image = read_image(*key, enough=self._side)
        shrink = min(1, self._side / min(image.shape[:2]), 4 * self._side / max(image.shape[:2]))
        size = [max(1, round(side * shrink)) for side in image.shape[1::-1]]
        return as_qimage(cv2.resize(image, size, interpolation=cv2.INTER_AREA))

    def _keep(self, key: Key, outcome: QImage | Exception) -> None:
        self._loading.discard(key)
        self._kept[key] = outcome if isinstance(outcome, QImage) else QImage()
        if len(self._kept) > _KEPT:
            self._kept.popitem(last=False)
        self._load_next()
        self.arrived.emit()

"""The zoomable picture. It is composed in device pixels by the code that draws the exports."""

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from edgeviewer.core.objects import Array, Mark, Task
from edgeviewer.gui.theme import Theme
from edgeviewer.render import overlay
from edgeviewer.render.overlay import View
from edgeviewer.render.style import Style, bgr
from edgeviewer.render.viewport import Pyramid

_MARGIN, _GRAB_DISTANCE = 8, 4
_MOST_ZOOM, _MOST_FIT_ZOOM = 64, 8
_ZOOM_PER_NOTCH = 1.25


class Canvas(QWidget):
    picked = Signal(object)  # a Mark, or None
    zoomed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._pyramid: Pyramid | None = None
        self._message = ""
        self._task: Task = "detect"
        self._marks: list[Mark] = []
        self._style = Style()
        self._selected: Mark | None = None
        self._chosen_view: View | None = None  # None fits the image
        self._ground: tuple[object, Array] | None = None
        self._pressed_at: QPointF | None = None
        self._dragging = False
        self.setAccessibleName("Image with its boxes")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        theme.changed.connect(self.update)

    def minimumSizeHint(self) -> QSize:
        return QSize(160, 100)

    def show_image(self, pyramid: Pyramid | None, message: str = "") -> None:
        """The zoom is kept between images of one size, as frames of one camera are."""
        if not (pyramid and self._pyramid and pyramid.size == self._pyramid.size):
            self._chosen_view = None
        self._pyramid, self._message, self._marks = pyramid, message, []
        self._set_view(self._chosen_view)

    def show_marks(
        self, task: Task, marks: list[Mark], style: Style, selected: Mark | None
    ) -> None:
        self._task, self._marks, self._style, self._selected = task, marks, style, selected
        self.update()

    @property
    def _size(self) -> Array:
        return np.ceil(np.multiply((self.width(), self.height()), self.devicePixelRatioF())).astype(
            int
        )

    @property
    def _fitted(self) -> View:
        image, unit = (
            np.array(self._pyramid.size if self._pyramid else (1, 1)),
            self.devicePixelRatioF(),
        )
        zoom = float(
            np.clip(((self._size - 2 * _MARGIN * unit) / image).min(), 1e-4, _MOST_FIT_ZOOM * unit)
        )
        return View(
            zoom,
            tuple(((self._size - image * zoom) / 2).round().tolist()),
            unit,
            tuple(image.tolist()),
        )

    @property
    def view(self) -> View:
        return (
            self._chosen_view._replace(unit=self.devicePixelRatioF())
            if self._chosen_view
            else self._fitted
        )

    def _set_view(self, view: View | None) -> None:
        if view and self._pyramid:  # some of the image always stays in sight
            keep, extent = (
                np.minimum(self._size / 4, 80),
                np.multiply(self._pyramid.size, view.zoom),
            )
            view = view._replace(
                offset=tuple(np.clip(view.offset, keep - extent, self._size - keep).tolist())
            )
        self._chosen_view = view
        self.zoomed.emit()
        self.update()

    def follow(self, other: "Canvas") -> None:
        """Take another's zoom and position."""
        self._chosen_view = other._chosen_view
        self.update()

    def fit(self) -> None:
        self._set_view(None)

    def zoom_to(self, zoom: float, at: QPointF | None = None) -> None:
        view = self.view
        zoom = min(max(zoom, min(self._fitted.zoom / 2, 1)), _MOST_ZOOM)
        fixed = self._size / 2 if at is None else np.multiply((at.x(), at.y()), view.unit)
        offset = fixed - (fixed - view.offset) * zoom / view.zoom
        self._set_view(
            view._replace(
                zoom=zoom, offset=tuple((offset.round() if zoom == 1 else offset).tolist())
            )
        )

    def zoom_by(self, notches: float, at: QPointF | None = None) -> None:
        self.zoom_to(self.view.zoom * _ZOOM_PER_NOTCH**notches, at)

    def reveal(self, mark: Mark) -> None:
        """Pan to a box that is out of sight."""
        x1, y1, x2, y2 = self.view.rect(mark.box)
        width, height = self._size.tolist()
        if self._chosen_view and (x2 < 0 or y2 < 0 or x1 > width or y1 > height):
            self._pan((width - x1 - x2) / 2, (height - y1 - y2) / 2)

    def _pan(self, across: float, down: float) -> None:
        view = self.view
        self._set_view(view._replace(offset=(view.offset[0] + across, view.offset[1] + down)))

    def mark_at(self, point: QPointF) -> Mark | None:
        """An edge under the pointer wins, and then the smallest box; predictions before their
        truth."""
        view = self.view
        x, y, reach = point.x() * view.unit, point.y() * view.unit, _GRAB_DISTANCE * view.unit
        ranked = []
        for mark in filter(self._style.shows, self._marks):
            x1, y1, x2, y2 = view.rect(mark.box)
            depth = min(x - x1, x2 - x, y - y1, y2 - y)
            if depth >= -reach and self._task == "detect":
                answered = (
                    mark.score is None
                    and any(one.partner == mark.row for one in self._marks)
                    and self._style.predictions
                )
                ranked.append(((depth > reach, answered, (x2 - x1) * (y2 - y1)), mark))
        return min(ranked, key=lambda one: one[0])[1] if ranked else None

    def paintEvent(self, event: QPaintEvent) -> None:
        colours = self._theme.colours
        with QPainter(self) as painter:
            if not self._pyramid:
                painter.fillRect(self.rect(), QColor(colours.canvas))
                painter.setPen(QColor(colours.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(30, 0, -30, 0), flags, self._message)
                return
            view, (width, height) = self.view, self._size.tolist()
            key = (self._pyramid, view, width, height, colours.canvas)
            if not self._ground or self._ground[0] != key:
                self._ground = key, self._pyramid.render((width, height), view, bgr(colours.canvas))
            picture = self._ground[1].copy()
            overlay.draw(picture, self._task, self._marks, self._style, view, self._selected)
            image = QImage(picture.data, width, height, 3 * width, QImage.Format.Format_BGR888)
            image.setDevicePixelRatio(view.unit)
            painter.drawImage(0, 0, image)

    def resizeEvent(self, event: object) -> None:
        self.zoomed.emit()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(event.angleDelta().y() / 120, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at, self._dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None:
            return
        moved = event.position() - self._pressed_at
        if self._dragging or moved.manhattanLength() >= QApplication.startDragDistance():
            self._pressed_at, self._dragging = event.position(), True
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self._pan(*(moved * self.devicePixelRatioF()).toTuple())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (
            self._pressed_at is not None
            and not self._dragging
            and event.button() == Qt.MouseButton.LeftButton
        ):
            self.picked.emit(self.mark_at(event.position()))
        self._pressed_at = None
        self.unsetCursor()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.fit()

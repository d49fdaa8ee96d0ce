"""The images that pass the filters as thumbnails, or their objects as crops."""

from PySide6.QtCore import QModelIndex, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QResizeEvent, QShowEvent

from edgeviewer.core.objects import Mark, Outcome
from edgeviewer.gui.cells import Cells
from edgeviewer.gui.state import State
from edgeviewer.gui.table import paint_dot, paint_text
from edgeviewer.gui.tasks import Tasks
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.thumbnails import Thumbnails
from edgeviewer.gui.widgets import as_qimage
from edgeviewer.jobs.crops import framing, mark_of
from edgeviewer.metrics.errors import NONE, ErrorKind
from edgeviewer.render.style import OUTCOME_COLOURS, bgr
from edgeviewer.render.tiles import load_tile

_SIDES, _GAP = {"grid": 176, "crops": 132}, 10


class GridView(Cells):
    def __init__(self, state: State, tasks: Tasks, theme: Theme) -> None:
        super().__init__("Grid")
        self._state, self._theme = state, theme
        self._across, self._side = 1, 0
        self._tiles = Thumbnails(self, tasks, load_tile)
        self._tiles.arrived.connect(self.viewport().update)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.selectionModel().selectionChanged.connect(lambda: self._choose(self.currentIndex()))
        self.activated.connect(lambda: state.set_view("image"))
        state.dataset_read.connect(self._tiles.forget)
        state.images_changed.connect(self._lay_out)
        state.view_changed.connect(self._lay_out)
        state.marks_changed.connect(self.viewport().update)

    @property
    def count(self) -> int:
        state = self._state
        return len(state.objects.images if state.objects else state.visible)

    def _lay_out(self) -> None:
        if self.isVisible() and self._state.view in _SIDES:
            self._side, width = _SIDES[self._state.view], self.viewport().width()
            self._across = across = max(1, width // (self._side + _GAP))
            height = self._side + _GAP + 2 * self.fontMetrics().height()
            self.reshape(-(-self.count // across), across, width // across, height)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._lay_out()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._lay_out()

    def _subject(self, position: int) -> tuple[int, Mark | None]:
        state = self._state
        if not state.evaluation or not state.objects:
            return int(state.visible[position]), None
        mark = mark_of(state.evaluation, state.objects, position, state.style.threshold)
        return int(state.objects.images[position]), mark

    def moveCursor(self, action: Cells.CursorAction, modifiers: Qt.KeyboardModifier) -> QModelIndex:
        """The arrows go through the tiles in reading order, and never onto an empty cell."""
        steps = {
            Cells.CursorAction.MoveLeft: -1,
            Cells.CursorAction.MoveRight: 1,
            Cells.CursorAction.MoveUp: -self._across,
            Cells.CursorAction.MoveDown: self._across,
        }
        current = self._position(self.currentIndex())
        if not self._state.objects and self._state.position is not None:
            current = self._state.position  # the list beside the grid moves it too
        if action not in steps:
            position = self._position(super().moveCursor(action, modifiers))
        elif current is None:
            position = 0
        else:
            position = current + steps[action] if current + steps[action] >= 0 else current
        if position is None or not self.count:
            return QModelIndex()
        return self.model().index(*divmod(min(position, self.count - 1), self._across))

    def _position(self, index: QModelIndex) -> int | None:
        return index.row() * self._across + index.column() if index.isValid() else None

    def _choose(self, index: QModelIndex) -> None:
        position = self._position(index)
        if position is not None and position < self.count:
            image, mark = self._subject(position)
            self._state.go_to(image)
            self._state.select(
                next((m for m in self._state.marks if mark and m.key == mark.key), None)
            )

    def paint_cell(
        self, painter: QPainter, area: QRectF, row: int, column: int, selected: bool
    ) -> None:
        state, colours, position = self._state, self._theme.colours, row * self._across + column
        if not (evaluation := state.evaluation) or position >= self.count:
            return
        image, mark = self._subject(position)
        if selected if mark else image == state.image:
            painter.fillRect(area, QColor(colours.selected))
        unit, side = self.devicePixelRatioF(), self._side
        slot = QRectF(round(area.center().x() - side / 2), area.top() + _GAP // 2, side, side)
        tile = self._tiles.get(
            framing(evaluation, image, mark), round(side * unit), bgr(colours.canvas)
        )
        if tile:
            style = state.style._replace(labels=False)
            marks = state.marks_of(image)
            if mark:  # with the labelled objects that it could have been meant for
                marks = [mark, *(m for m in marks if m.score is None and m.label == mark.label)]
            marks = marks if evaluation.task == "detect" else []
            painter.drawImage(
                slot, as_qimage(tile.drawn("detect", marks, style, unit * (1 if mark else 0.7)))
            )
        else:
            painter.fillRect(slot, QColor(colours.canvas))
        title, remark = self._captions(position, image, mark)
        line = QRectF(slot.left(), slot.bottom() + 2, side, self.fontMetrics().height())
        paint_text(painter, line, title, QColor(colours.text))
        line.translate(0, line.height())
        if mark and remark:
            line.setLeft(paint_dot(painter, line, OUTCOME_COLOURS[mark.outcome]))
        paint_text(painter, line, remark, QColor(colours.muted), at_end=True)

    def _captions(self, position: int, image: int, mark: Mark | None) -> tuple[str, str]:
        state = self._state
        assert state.evaluation and state.selection
        if not mark or not state.objects:
            tally = state.selection.tally
            false, missed = tally.false[image], tally.missed[image]
            remark = f"{false} false · {missed} missed" if false or missed else ""
            return "★ " * (image in state.stars) + state.evaluation.dataset.files[image], remark
        kind = state.objects.kinds[position]
        remark = mark.outcome.name.lower() if kind == NONE else ErrorKind(kind).word
        if kind == ErrorKind.CLASS:
            remark = f"is {state.evaluation.classes[state.objects.actual[position]]}"
        title = mark.name if mark.score is None else f"{mark.name} {mark.score:.2f}"
        return title, "" if mark.outcome == Outcome.UNSCORED else remark

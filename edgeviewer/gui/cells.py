"""A table of equal cells that are painted on demand, so that its size costs nothing."""

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QRectF, Qt
from PySide6.QtGui import QKeyEvent, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from edgeviewer.gui.table import Index
from edgeviewer.gui.widgets import as_list

_NO_PARENT = QModelIndex()


class _Shape(QAbstractTableModel):
    size = (0, 0)

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return self.size[0]

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return self.size[1]

    def data(self, index: Index, role: int = 0) -> None:
        return None


class _Painter(QStyledItemDelegate):
    def __init__(self, cells: "Cells") -> None:
        super().__init__(cells)
        self._paint_cell = cells.paint_cell

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        selected = bool(option.state & QStyle.StateFlag.State_Selected)
        self._paint_cell(painter, QRectF(option.rect), index.row(), index.column(), selected)
        painter.restore()


class Cells(QTableView):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._shape = _Shape(self)
        self.setModel(self._shape)
        self.setItemDelegate(_Painter(self))
        as_list(self, name, header=False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectItems)
        self.horizontalHeader().setStretchLastSection(False)
        self.horizontalHeader().setMinimumSectionSize(1)

    def reshape(self, rows: int, columns: int, width: int, height: int) -> None:
        if (rows, columns) != self._shape.size:
            self._shape.beginResetModel()
            self._shape.size = rows, columns
            self._shape.endResetModel()
        self.horizontalHeader().setDefaultSectionSize(width)
        self.verticalHeader().setDefaultSectionSize(height)
        self.viewport().update()

    def paint_cell(
        self, painter: QPainter, area: QRectF, row: int, column: int, selected: bool
    ) -> None:
        raise NotImplementedError

    def event(self, event: object) -> bool:
        """The arrow keys move among the cells here, instead of among the images."""
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QKeyEvent.Type.ShortcutOverride
            and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right)
        ):
            event.accept()
            return True
        return super().event(event)  # type: ignore[arg-type]

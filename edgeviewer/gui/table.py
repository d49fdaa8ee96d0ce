"""A read-only table whose cells are made on demand."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QPersistentModelIndex,
    QRectF,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPainter, QPalette
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from edgeviewer.gui.widgets import LEFT, RIGHT, as_list, tooltip

Index = QModelIndex | QPersistentModelIndex
_NO_PARENT = QModelIndex()


class Column(NamedTuple):
    """`width` is in digits; 0 shares the spare space."""

    title: str
    width: int = 0
    numeric: bool = False


class Cell(NamedTuple):
    """With `bar`, a bar of that share is drawn in `colour`; otherwise `colour` gives a dot."""

    text: str
    colour: str = ""
    bar: float | None = None
    hollow: bool = False


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[Column] = ()
        self.count = 0
        self.cells: Callable[[int], Sequence[Cell | str]] = lambda row: ()

    def rowCount(self, parent: Index = _NO_PARENT) -> int:
        return self.count

    def columnCount(self, parent: Index = _NO_PARENT) -> int:
        return len(self.columns)

    def cell(self, index: Index) -> Cell:
        cell = self.cells(index.row())[index.column()]
        return Cell(cell) if isinstance(cell, str) else cell

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.ToolTipRole and not self.columns[index.column()].numeric:
            return tooltip(self.cell(index).text)
        return self.cell(index).text if role == Qt.ItemDataRole.DisplayRole else None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return RIGHT if self.columns[section].numeric else LEFT
        return self.columns[section].title if role == Qt.ItemDataRole.DisplayRole else None


class CellPainter(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, option.palette.highlight())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.paint_content(painter, QRectF(option.rect), option.palette, index)
        painter.restore()

    def paint_content(
        self, painter: QPainter, area: QRectF, palette: QPalette, index: Index
    ) -> None:
        model = index.model()
        assert isinstance(model, _Model)
        cell, area = model.cell(index), area.adjusted(5, 0, -5, 0)
        if cell.bar is not None:
            track = QRectF(
                area.left(),
                area.center().y() - 4.5,
                area.width() - painter.fontMetrics().horizontalAdvance("100.00"),
                9,
            )
            painter.setPen(Qt.PenStyle.NoPen)
            for share, colour in ((1, QColor(128, 136, 150, 45)), (cell.bar, QColor(cell.colour))):
                painter.setBrush(colour)
                painter.drawRoundedRect(track.adjusted(0, 0, (share - 1) * track.width(), 0), 2, 2)
            area.setLeft(track.right() + 4)
        elif cell.colour:
            area.setLeft(paint_dot(painter, area, cell.colour, cell.hollow))
        paint_text(
            painter,
            area,
            cell.text,
            palette.text().color(),
            RIGHT if model.columns[index.column()].numeric else LEFT,
        )


def paint_dot(painter: QPainter, area: QRectF, colour: str, hollow: bool = False) -> float:
    """Returns where text may follow."""
    painter.setPen(QColor(colour).darker(115))
    painter.setBrush(Qt.BrushStyle.NoBrush if hollow else QColor(colour))
    painter.drawRoundedRect(QRectF(area.left() + 0.5, round(area.center().y()) - 3.5, 8, 8), 2, 2)
    return area.left() + 14


def paint_text(
    painter: QPainter,
    area: QRectF,
    text: str,
    colour: QColor,
    alignment: Qt.AlignmentFlag = LEFT,
    at_end: bool = False,
) -> None:
    """Text that is too long loses its middle, where file names differ least, or its end."""
    cut = Qt.TextElideMode.ElideRight if at_end else Qt.TextElideMode.ElideMiddle
    painter.setPen(colour)
    painter.drawText(
        area, alignment, painter.fontMetrics().elidedText(text, cut, int(area.width()))
    )


class Table(QTableView):
    """`chosen` tells of the user's choices only, never of `choose`."""

    chosen = Signal(int)

    def __init__(self, name: str, line_heights: float = 1.6, header: bool = True) -> None:
        super().__init__()
        self._model = _Model(self)
        self._quiet = False
        self.order: list[int] = []  # for each row of a sortable table, the row that it was given as
        self._sortable: tuple[
            Sequence[Column], Sequence[Sequence[Cell | str]], Sequence[Sequence[Any]]
        ] = (), (), ()
        self.setModel(self._model)
        self.setItemDelegate(CellPainter(self))
        as_list(self, name, line_heights, header)
        self.selectionModel().selectionChanged.connect(self._announce)

    def _announce(self) -> None:
        if not self._quiet and (rows := self.selectionModel().selectedRows()):
            self.chosen.emit(rows[0].row())

    def fill(
        self, columns: Sequence[Column], count: int, cells: Callable[[int], Sequence[Cell | str]]
    ) -> None:
        model, header = self._model, self.horizontalHeader()
        if (columns, count) == (model.columns, model.count):
            model.cells = cells
            self.viewport().update()
            return
        model.beginResetModel()
        model.columns, model.count, model.cells = columns, count, cells
        model.endResetModel()
        for position, column in enumerate(columns):
            header.setSectionResizeMode(
                position,
                QHeaderView.ResizeMode.Fixed if column.width else QHeaderView.ResizeMode.Stretch,
            )
            if column.width:
                header.resizeSection(
                    position, self.fontMetrics().horizontalAdvance("0" * column.width) + 10
                )

    def fill_sortable(
        self,
        columns: Sequence[Column],
        rows: Sequence[Sequence[Cell | str]],
        keys: Sequence[Sequence[Any]],
    ) -> None:
        """A click on a heading orders the rows by that column of `keys`."""
        header = self.horizontalHeader()
        if not header.isSortIndicatorShown():
            header.setSortIndicatorShown(True)
            header.sortIndicatorChanged.connect(lambda: self.fill_sortable(*self._sortable))
        self._sortable = columns, rows, keys
        by, falling = (
            header.sortIndicatorSection(),
            header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder,
        )
        order = (
            sorted(range(len(rows)), key=lambda row: keys[row][by], reverse=falling)
            if 0 <= by < len(columns)
            else list(range(len(rows)))
        )
        self.order = order
        self.fill(columns, len(rows), lambda row: rows[order[row]])

    def choose(self, row: int | None) -> None:
        self._quiet = True
        if row is None:
            self.selectionModel().clear()
        elif [one.row() for one in self.selectionModel().selectedRows()] != [row]:
            self.selectRow(row)
            self.scrollTo(self._model.index(row, 0))
        self._quiet = False

    def copy_at_full_length(self) -> "Table":
        """A table of the same rows that needs no scrolling, to take a picture of."""
        copy = Table(self.accessibleName())
        copy.setParent(self)
        copy.fill(self._model.columns, self._model.count, self._model.cells)
        copy.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        copy.resize(720, copy.verticalHeader().length() + self.horizontalHeader().height() + 4)
        return copy

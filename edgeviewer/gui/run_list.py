"""The saved runs, newest first."""

from datetime import datetime

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPalette

from edgeviewer.core.files import storable
from edgeviewer.gui.table import CellPainter, Column, Index, Table, paint_text
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import RIGHT
from edgeviewer.gui.workbench import Workbench
from edgeviewer.runs.file import RunHeader


def describe_run(run: RunHeader) -> tuple[str, str, str]:
    created = datetime.fromisoformat(run.info.created).astimezone()
    when = f"{created:%H:%M}" if created.date() == datetime.now().date() else f"{created:%d %b}"
    state = "" if run.finished >= run.images else f"{run.finished:,}/{run.images:,}"
    how = str(run.info.model.used) if run.info.model else "imported"
    return (
        storable(run.info.source.name),
        storable(" · ".join(filter(None, (state, run.dataset, how)))),
        when,
    )


class _RowPainter(CellPainter):
    def __init__(self, runs: "RunList", theme: Theme) -> None:
        super().__init__(runs)
        self._runs, self._theme = runs, theme

    def paint_content(
        self, painter: QPainter, area: QRectF, palette: QPalette, index: Index
    ) -> None:
        title, about, when = describe_run(self._runs.headers[index.row()])
        text, muted = QColor(self._theme.colours.text), QColor(self._theme.colours.muted)
        line = QRectF(area.left() + 10, area.top() + 4, area.width() - 20, area.height() / 2 - 4)
        paint_text(painter, line, when, muted, RIGHT)
        paint_text(
            painter,
            line.adjusted(0, 0, -painter.fontMetrics().horizontalAdvance(when) - 8, 0),
            title,
            text,
        )
        paint_text(painter, line.translated(0, line.height()), about, muted, at_end=True)


class RunList(Table):
    def __init__(self, workbench: Workbench, theme: Theme) -> None:
        super().__init__("Runs", line_heights=2.9, header=False)
        self._state = workbench.state
        self.headers: list[RunHeader] = []
        self.setItemDelegate(_RowPainter(self, theme))
        self.chosen.connect(lambda row: workbench.open_run(self.headers[row].path))
        for signal in (
            self._state.runs_changed,
            self._state.evaluation_changed,
            self._state.noticed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.headers = headers = self._state.runs
        self.fill(
            [Column("Run")], len(headers), lambda row: ["\n".join(describe_run(headers[row]))]
        )
        current = self._state.evaluation and self._state.evaluation.run.path
        self.choose(
            next((row for row, header in enumerate(headers) if header.path == current), None)
        )

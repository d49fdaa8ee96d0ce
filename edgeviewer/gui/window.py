"""The main window: it lays the panels out, remembers their sizes, and takes drops."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent
from PySide6.QtWidgets import (
    QMainWindow,
    QSplitter,
    QStackedWidget,
    QTabWidget,
    QWidget,
)

from edgeviewer.core.places import RESOURCES, data_folder
from edgeviewer.gui.accuracy_view import AccuracyView
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.banner import Banner
from edgeviewer.gui.benchmark_view import BenchmarkView
from edgeviewer.gui.check_tools import CheckTools
from edgeviewer.gui.compare_view import CompareView
from edgeviewer.gui.errors_view import ErrorsView
from edgeviewer.gui.exports import Exports
from edgeviewer.gui.image_list import ImageList
from edgeviewer.gui.inspector import Inspector
from edgeviewer.gui.latency_view import LatencyView
from edgeviewer.gui.log_view import LogView
from edgeviewer.gui.menus import Menus
from edgeviewer.gui.model_tools import ModelTools
from edgeviewer.gui.notes_view import NotesView
from edgeviewer.gui.prompts import Prompts
from edgeviewer.gui.run_list import RunList
from edgeviewer.gui.standings_view import StandingsView
from edgeviewer.gui.state import State
from edgeviewer.gui.status_bar import StatusBar
from edgeviewer.gui.theme import Choice, Theme
from edgeviewer.gui.top_bar import TopBar
from edgeviewer.gui.validation_view import ValidationView
from edgeviewer.gui.video_view import VideoView
from edgeviewer.gui.viewer import Viewer
from edgeviewer.gui.welcome import Welcome
from edgeviewer.gui.widgets import column, frame, label, row
from edgeviewer.gui.workbench import Workbench

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical

_FRAME = QSize(8, 40)  # the title bar and borders, whose size is unknown until the window shows


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self._settings = QSettings(
            str(data_folder() / "window.ini"), QSettings.Format.IniFormat, self
        )
        choice: Any = self._settings.value("theme")
        self.theme = theme = Theme(self, choice if choice in get_args(Choice) else "system")
        self.state = state = State(self)
        self.workbench = workbench = Workbench(state)
        self.commands = actions = Actions(self, workbench, theme)
        self.menus = Menus(self.menuBar(), workbench, actions, theme)
        self._prompts = (
            Prompts(self, workbench, actions, theme),
            ModelTools(self, workbench, actions),
            CheckTools(self, workbench, actions),
        )

        self.top_bar, self.banner = TopBar(state, theme, actions, self.menus), Banner(state, theme)
        self.welcome, self.runs = Welcome(workbench, theme, actions), RunList(workbench, theme)
        self.images = ImageList(state, workbench.tasks, theme, actions, self.menus.filters)
        self.viewer, self.inspector = (
            Viewer(state, workbench.tasks, theme, actions),
            Inspector(state, actions),
        )
        self.accuracy, self.latency = (
            AccuracyView(workbench, theme),
            LatencyView(state, theme, actions),
        )
        self.notes, self.log = (
            NotesView(state),
            LogView(),
        )
        self.benchmark, self.standings = (
            BenchmarkView(state, theme, actions),
            StandingsView(workbench, theme),
        )
        self.compare, self.validation = (
            CompareView(state, theme),
            ValidationView(state, theme, actions),
        )
        self.errors = ErrorsView(state, theme, actions)
        self.status = StatusBar(state)
        exports = Exports(self, workbench)
        self.video = VideoView(workbench, theme, actions, exports)
        self._lay_out()
        self._connect_exports(exports, actions)
        state.video_changed.connect(self._show_video)
        actions.full_screen.triggered.connect(self._toggle_full_screen)
        actions.show_errors.triggered.connect(lambda: self._show_tab(self.errors))
        actions.show_errors.triggered.connect(self.errors.kinds.setFocus)
        state.evaluation_changed.connect(self._show_workspace)
        state.validation_changed.connect(lambda: self._show_tab(self.validation))
        actions.benchmark.triggered.connect(lambda: self._show_tab(self.benchmark))
        state.logged.connect(self.log.add)
        state.previewed.connect(lambda _: self._pages.setCurrentIndex(1))

        self.setAcceptDrops(True)
        self.setWindowTitle("edgeviewer")
        self.setWindowIcon(QIcon(str(RESOURCES / "icon.png")))
        self._restore()
        workbench.refresh_runs()

    def _lay_out(self) -> None:
        self.tabs = QTabWidget()
        for title, view in (
            ("Accuracy", self.accuracy),
            ("Latency", self.latency),
            ("Errors", self.errors),
            ("Compare", self.compare),
            ("Validate", self.validation),
            ("Benchmark", self.benchmark),
            ("All runs", self.standings),
            ("Dataset check", self.notes),
            ("Log", self.log),
        ):
            self.tabs.addTab(view, title)
        self._splitters: dict[str, QSplitter] = {}
        runs = frame(column(row(label("Runs", "heading"), margins=(10, 7)), self.runs))
        sidebar = self._split("sidebar", _DOWN, {runs: 125, self.images: 500}, grows=1)
        picture = self._split("picture", _ACROSS, {self.viewer: 790, self.inspector: 250}, grows=0)
        work = self._split("work", _DOWN, {picture: 410, self.tabs: 215}, grows=0)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self._split("main", _ACROSS, {sidebar: 230, work: 1050}, grows=1))
        self._pages.addWidget(self.video)
        layout = column(self.top_bar, self.banner, self._pages)
        layout.setStretch(2, 1)
        self.setCentralWidget(frame(layout, ""))
        self.setStatusBar(self.status)
        self._panels: dict[str, QWidget] = {
            "sidebar": sidebar,
            "inspector": self.inspector,
            "charts": self.tabs,
        }
        for action, (name, panel) in zip(self.commands.panels, self._panels.items(), strict=True):
            action.setCheckable(True)
            action.setChecked(True)
            action.toggled.connect(panel.setVisible)
            action.setChecked(bool(self._settings.value(f"shown/{name}", True, bool)))

    def _split(
        self, name: str, direction: Qt.Orientation, sizes: dict[QWidget, int], grows: int
    ) -> QSplitter:
        self._splitters[name] = splitter = QSplitter(
            direction, handleWidth=1, childrenCollapsible=False
        )
        for widget in sizes:
            splitter.addWidget(widget)
        splitter.setStretchFactor(grows, 1)
        splitter.setSizes(list(sizes.values()))
        return splitter

    def _connect_exports(self, exports: Exports, actions: Actions) -> None:
        def chart(view: QWidget, name: str, picture: Any) -> None:
            self._show_tab(view)  # a chart is laid out only while it shows
            exports.chart(name, picture())

        for action, export in (
            (actions.export_image, exports.image),
            (actions.export_png, partial(exports.images, "png")),
            (actions.export_bmp, partial(exports.images, "bmp")),
            (actions.copy_image, exports.copy_image),
            (actions.export_crops, partial(exports.images, "crops")),
            (actions.export_sheet, partial(exports.data, "sheet")),
            (actions.export_report, partial(exports.data, "html")),
            (actions.export_stars, partial(exports.data, "stars")),
            (actions.export_coco, partial(exports.data, "coco")),
            (actions.export_csv, partial(exports.data, "csv")),
            (
                actions.export_bars,
                partial(chart, self.accuracy, "per-class", self.accuracy.bars_picture),
            ),
            (
                actions.export_curve,
                partial(chart, self.accuracy, "precision-recall", self.accuracy.curve_picture),
            ),
            (actions.export_latency, partial(chart, self.latency, "latency", self.latency.picture)),
            (actions.export_timings, partial(exports.data, "timings")),
            (actions.export_benchmark, partial(exports.benchmark, "timings")),
            (actions.export_trace, partial(exports.benchmark, "trace")),
            (actions.export_run, exports.run_file),
        ):
            action.triggered.connect(lambda _=False, export=export: export())

    def _show_tab(self, view: QWidget) -> None:
        self.state.set_video(None)
        self._pages.setCurrentIndex(1)
        self.commands.panels[-1].setChecked(True)
        self.tabs.setCurrentWidget(view)

    def _show_video(self) -> None:
        if self.state.video is not None:
            self._pages.setCurrentWidget(self.video)
            self.video.canvas.setFocus()
        elif self._pages.currentWidget() is self.video:
            self._pages.setCurrentIndex(int(self.state.evaluation is not None))

    def _show_workspace(self) -> None:
        assert self.state.evaluation
        if self._pages.currentIndex() == 0:
            self._pages.setCurrentIndex(1)
            self.viewer.canvas.setFocus()
        if self.state.comparison:
            self._show_tab(self.compare)
        count = len(self.notes.notes)
        self.tabs.setTabText(
            self.tabs.indexOf(self.notes),
            f"Dataset check ({count:,})" if count else "Dataset check",
        )
        self.setWindowTitle(f"{self.state.evaluation.dataset.name} – edgeviewer")

    def _toggle_full_screen(self) -> None:
        entering = not self.isFullScreen()
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)
        for widget in (self.menuBar(), self.top_bar, self.status):
            widget.setVisible(not entering)
        for action, panel in zip(self.commands.panels, self._panels.values(), strict=True):
            panel.setVisible(action.isChecked() and not entering)
        self.state.set_presenting(entering)
        self.commands.slideshow.setChecked(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
        elif self.isFullScreen():
            self._toggle_full_screen()
        else:
            self.state.select(None)
            self.viewer.canvas.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(
                Qt.DropAction.CopyAction
            )  # a move would have the source delete them
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.workbench.open(
            [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        )

    def _restore(self) -> None:
        self.resize((self.screen().availableSize() - _FRAME).boundedTo(QSize(1440, 900)))
        if isinstance(geometry := self._settings.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        for name, splitter in self._splitters.items():
            if isinstance(sizes := self._settings.value(f"sizes/{name}"), QByteArray):
                splitter.restoreState(sizes)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.commands.slideshow.setChecked(False)
        if self.isFullScreen():
            self._toggle_full_screen()
        self._settings.setValue("geometry", self.saveGeometry())
        self._settings.setValue("theme", self.theme.choice)
        for name, splitter in self._splitters.items() if self._pages.currentIndex() == 1 else ():
            self._settings.setValue(f"sizes/{name}", splitter.saveState())
        for action, name in zip(self.commands.panels, self._panels, strict=True):
            self._settings.setValue(f"shown/{name}", action.isChecked())
        self._settings.sync()
        self.workbench.tasks.close()
        super().closeEvent(event)

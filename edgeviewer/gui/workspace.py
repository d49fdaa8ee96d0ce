"""Everything under the top bar once something is open: the panels, and the video page."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QByteArray, QSettings, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabWidget, QWidget

from edgeviewer.gui.accuracy_view import AccuracyView
from edgeviewer.gui.actions import Actions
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
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.validation_view import ValidationView
from edgeviewer.gui.video_view import VideoView
from edgeviewer.gui.viewer import Viewer
from edgeviewer.gui.widgets import column, frame, label, row
from edgeviewer.gui.workbench import Workbench

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Workspace:
    """Adds its pages to `pages`, whose first is the welcome."""

    def __init__(
        self,
        pages: QStackedWidget,
        workbench: Workbench,
        theme: Theme,
        actions: Actions,
        menus: Menus,
    ) -> None:
        self._pages, self._state, self._actions = pages, workbench.state, actions
        state, window = workbench.state, pages.window()
        self._tools = (
            Prompts(window, workbench, actions, theme),
            ModelTools(window, workbench, actions),
            CheckTools(window, workbench, actions),
        )
        exports = Exports(window, workbench)
        self.runs = RunList(workbench, theme)
        self.images = ImageList(state, workbench.tasks, theme, actions, menus.filters)
        self.viewer = Viewer(state, workbench.tasks, theme, actions)
        self.inspector = Inspector(state, actions)
        self.accuracy = AccuracyView(workbench, theme)
        self.latency = LatencyView(state, theme, actions)
        self.errors = ErrorsView(state, theme, actions)
        self.compare = CompareView(state, theme)
        self.validation = ValidationView(state, theme, actions)
        self.benchmark = BenchmarkView(state, theme, actions)
        self.standings = StandingsView(workbench, theme)
        self.notes = NotesView(state)
        self.log = LogView()
        self.video = VideoView(workbench, theme, actions, exports)
        self._lay_out()
        self._connect_exports(exports, actions)

        actions.show_errors.triggered.connect(lambda: self._show_tab(self.errors))
        actions.show_errors.triggered.connect(self.errors.kinds.setFocus)
        actions.benchmark.triggered.connect(lambda: self._show_tab(self.benchmark))
        state.video_changed.connect(self._show_video)
        state.view_changed.connect(self._show_panels)
        state.evaluation_changed.connect(self._show_evaluation)
        state.validation_changed.connect(
            lambda: self._show_tab(self.validation) if state.validation else None
        )
        state.previewed.connect(lambda _: pages.setCurrentWidget(self._main))
        state.logged.connect(self.log.add)
        state.detailed.connect(self.log.show_line)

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
        self._main = self._split("main", _ACROSS, {sidebar: 230, work: 1050}, grows=1)
        self._pages.addWidget(self._main)
        self._pages.addWidget(self.video)
        panels = {"sidebar": sidebar, "inspector": self.inspector, "charts": self.tabs}
        self._panels = list(zip(panels, panels.values(), self._actions.panels, strict=True))
        for action in self._actions.panels:
            action.setCheckable(True)
            action.setChecked(True)
            action.toggled.connect(self._show_panels)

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
        def chart(view: QWidget, name: str, picture: Callable[[], QImage]) -> None:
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

    def _show_panels(self) -> None:
        for _, panel, action in self._panels:
            panel.setVisible(action.isChecked() and not self._state.presenting)

    def _show_tab(self, view: QWidget) -> None:
        self._state.set_video(None)
        self._pages.setCurrentWidget(self._main)
        self._actions.panels[-1].setChecked(True)
        self.tabs.setCurrentWidget(view)

    def _show_video(self) -> None:
        if self._state.video is not None:
            self._pages.setCurrentWidget(self.video)
            self.video.canvas.setFocus()
        elif self._pages.currentWidget() is self.video:
            self._pages.setCurrentIndex(int(self._state.evaluation is not None))

    def _show_evaluation(self) -> None:
        if self._pages.currentIndex() == 0:
            self._pages.setCurrentWidget(self._main)
            self.viewer.canvas.setFocus()
        if self._state.comparison:
            self._show_tab(self.compare)
        count = len(self.notes.notes)
        title = f"Dataset check ({count:,})" if count else "Dataset check"
        self.tabs.setTabText(self.tabs.indexOf(self.notes), title)

    def restore(self, settings: QSettings) -> None:
        for name, _, action in self._panels:
            action.setChecked(bool(settings.value(f"shown/{name}", True, bool)))
        for name, splitter in self._splitters.items():
            if isinstance(sizes := settings.value(f"sizes/{name}"), QByteArray):
                splitter.restoreState(sizes)

    def save(self, settings: QSettings) -> None:
        for name, _, action in self._panels:
            settings.setValue(f"shown/{name}", action.isChecked())
        if self._pages.currentWidget() is self._main:  # hidden splitters have no real sizes
            for name, splitter in self._splitters.items():
                settings.setValue(f"sizes/{name}", splitter.saveState())

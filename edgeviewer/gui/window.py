"""The main window: its bars, its welcome page, full screen, and dropped files."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from PySide6.QtCore import QByteArray, QEvent, QSettings, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from edgeviewer.core.files import storable
from edgeviewer.core.places import RESOURCES, data_folder
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.banner import Banner
from edgeviewer.gui.menus import Menus
from edgeviewer.gui.outdated import why_outdated
from edgeviewer.gui.runner import Runner
from edgeviewer.gui.state import Notice, State
from edgeviewer.gui.status_bar import StatusBar
from edgeviewer.gui.theme import Choice, Theme
from edgeviewer.gui.top_bar import TopBar
from edgeviewer.gui.welcome import Welcome
from edgeviewer.gui.widgets import column, frame
from edgeviewer.gui.workbench import RUN, Workbench

if TYPE_CHECKING:
    from edgeviewer.gui.workspace import Workspace

_FRAME = QSize(8, 40)  # the title bar and borders, whose size is unknown until the window shows


class Window(QMainWindow):
    """It paints its welcome first. Then it builds the panels, and is `ready` to open things."""

    ready = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._settings = QSettings(
            str(data_folder() / "window.ini"), QSettings.Format.IniFormat, self
        )
        choice: Any = self._settings.value("theme")
        self.theme = theme = Theme(self, choice if choice in get_args(Choice) else "system")
        self.state = state = State(self)
        self.workbench = workbench = Workbench(state)
        self.runner = Runner(workbench)
        self.commands = actions = Actions(self, workbench, self.runner, theme)
        self.menus = Menus(self.menuBar(), workbench, actions, theme)
        self.top_bar = TopBar(state, theme, actions, self.menus)
        self.banner = Banner(theme)
        self.outdated = Banner(theme)
        self.welcome, self.status = Welcome(workbench, theme, actions), StatusBar(state)
        self._outdated_text = ""
        self.workspace: Workspace | None = None
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        layout = column(self.top_bar, self.banner, self.outdated, self._pages)
        layout.setStretch(3, 1)
        self.setCentralWidget(frame(layout, ""))
        self.setStatusBar(self.status)

        actions.full_screen.triggered.connect(self._toggle_full_screen)
        state.noticed.connect(self.banner.show_notice)
        for signal in (state.inputs_changed, state.evaluation_changed, state.video_changed):
            signal.connect(self._mark_outdated)
        state.jobs_changed.connect(self._mark_outdated)
        state.evaluation_changed.connect(self._show_title)
        self._show_title()
        self.setWindowIcon(QIcon(str(RESOURCES / "icon.png")))
        self.resize((self.screen().availableSize() - _FRAME).boundedTo(QSize(1440, 900)))
        if isinstance(geometry := self._settings.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        workbench.refresh_runs()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.workspace:
            QTimer.singleShot(0, self, self._build_workspace)

    def _build_workspace(self) -> None:
        from edgeviewer.gui.workspace import Workspace

        if not self.workspace:
            self.workspace = Workspace(
                self._pages, self.workbench, self.theme, self.commands, self.menus
            )
            self.workspace.restore(self._settings)
            self.setAcceptDrops(True)
            self.ready.emit()

    def _show_title(self) -> None:
        opened = self.state.evaluation
        self.setWindowTitle(f"{opened.dataset.name} – edgeviewer" if opened else "edgeviewer")

    def _mark_outdated(self) -> None:
        text = "" if RUN in self.state.jobs else storable(why_outdated(self.state))
        if text != self._outdated_text:  # a notice that was dismissed stays away
            self._outdated_text = text
            remedies = (("Run again", self.commands.run.trigger),)
            self.outdated.show_notice(Notice("warning", text, remedies) if text else None)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.ActivationChange and self.isActiveWindow():
            self.state.saved_stars.reload()  # another window may have changed them
        super().changeEvent(event)

    def _toggle_full_screen(self) -> None:
        entering = not self.isFullScreen()
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)
        for widget in (self.menuBar(), self.top_bar, self.status):
            widget.setVisible(not entering)
        self.state.set_presenting(entering)
        self.commands.slideshow.setChecked(False)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
        elif self.isFullScreen():
            self._toggle_full_screen()
        elif self.workspace:
            self.state.select(None)
            self.workspace.viewer.canvas.setFocus()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            # A move would have the source delete them.
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.workbench.open(
            [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        self.commands.slideshow.setChecked(False)
        if self.isFullScreen():
            self._toggle_full_screen()
        self._settings.setValue("geometry", self.saveGeometry())
        self._settings.setValue("theme", self.theme.choice)
        if self.workspace:
            self.workspace.save(self._settings)
        self._settings.sync()
        self.hide()  # jobs may take a moment to end
        self.workbench.tasks.close()
        self.state.saved_stars.close()
        super().closeEvent(event)

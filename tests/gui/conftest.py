import gc

import pytest
from PySide6.QtCore import QEvent, QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from edgeviewer.gui.window import Window


class User:
    """Works the window with the mouse and the keyboard."""

    def __init__(self, qtbot):
        self.qtbot, self.window = qtbot, Window()
        self.state = self.window.state
        self.window.resize(1280, 720)
        with qtbot.waitSignal(self.window.ready), qtbot.waitActive(self.window):
            self.window.show()
            self.window.activateWindow()
        self.panels = self.window.workspace

    def leave(self):
        self.window.close()
        assert [timer for timer in self.window.findChildren(QTimer) if timer.isActive()] == []
        assert self.state.tasks.busy_threads == 0
        self.window.deleteLater()
        vars(self).clear()

    def wait(self):
        QApplication.processEvents()
        self.qtbot.waitUntil(lambda: self.window.workbench.tasks.idle, timeout=60_000)
        QApplication.processEvents()
        assert "Traceback" not in self.panels.log.toPlainText()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        self.window.dropEvent(
            QDropEvent(QPointF(9, 9), Qt.CopyAction, data, Qt.LeftButton, Qt.NoModifier)
        )
        self.wait()

    def click(self, widget, at=None, wait=True):
        assert widget.isVisible() and widget.isEnabled()
        self.qtbot.mouseClick(widget, Qt.LeftButton, pos=at or widget.rect().center())
        if wait:
            self.wait()

    def click_row(self, table, row):
        table.scrollTo(index := table.model().index(row, 0))
        self.click(table.viewport(), table.visualRect(index).center())

    def press(self, key, modifier=Qt.NoModifier):
        self.qtbot.keyClick(self.panels.viewer.canvas, key, modifier)
        self.wait()

    def shown(self, kind):
        (found,) = [one for one in self.window.findChildren(kind) if one.isVisible()]
        return found

    def choose_file(self, path):
        dialog = self.shown(QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        self.wait()

    def answer(self, title):
        (button,) = [
            one for one in self.shown(QMessageBox).buttons() if one.text().replace("&", "") == title
        ]
        self.click(button)

    def pick(self, menu, title):
        menu.aboutToShow.emit()
        self.wait()
        menu.aboutToShow.emit()
        (action,) = [one for one in menu.actions() if one.text() == title]
        action.trigger()
        self.wait()

    def remedy(self, title):
        (button,) = [one for one in self.window.banner.remedies if one.text() == title]
        self.click(button)

    @property
    def banner(self):
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""

    @property
    def outdated(self):
        return self.window.outdated.text.text() if self.window.outdated.isVisible() else ""

    @staticmethod
    def rows(table):
        model = table.model()
        return [
            [model.index(row, column).data() for column in range(model.columnCount())]
            for row in range(model.rowCount())
        ]


@pytest.fixture
def new_user(home, qtbot):
    """A closed window must leave no running timer or thread, and once deleted no widget."""
    QApplication.setAttribute(Qt.AA_DontUseNativeDialogs)
    users = []
    yield lambda: users.append(User(qtbot)) or users[-1]
    while users:
        users.pop().leave()
    QApplication.sendPostedEvents(None, QEvent.DeferredDelete)
    gc.collect()
    assert QApplication.allWidgets() == []


@pytest.fixture
def user(new_user):
    return new_user()


@pytest.fixture
def viewing(user, demo_run):
    user.drop(demo_run.run.path)
    return user

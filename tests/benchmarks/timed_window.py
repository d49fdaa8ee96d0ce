"""A window, and the timing of its jobs with the longest it goes without handling events."""

import faulthandler
import os
import time
from itertools import pairwise

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, Qt, QTimer, qInstallMessageHandler
from PySide6.QtWidgets import QApplication, QFileDialog

from edgeviewer.gui.launch import favour_the_window
from edgeviewer.gui.window import Window

application = QApplication()
qInstallMessageHandler(lambda *message: None)
window = Window()
window.resize(1280, 720)
window.show()
while not window.workspace:
    application.processEvents()
favour_the_window()
state, workbench, commands, panels = (
    window.state,
    window.workbench,
    window.commands,
    window.workspace,
)


def watched(start):
    """Seconds, and the longest gap in ms."""
    ticks, loop = [time.perf_counter()], QEventLoop()
    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)

    def tick():
        ticks.append(time.perf_counter())
        if "TRACE_GAPS" in os.environ:  # prints what every thread is doing in a gap
            faulthandler.dump_traceback_later(0.05, repeat=True)
        if state.tasks.idle:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    tick()
    start()
    loop.exec()
    timer.stop()
    window.repaint()
    faulthandler.cancel_dump_traceback_later()
    ticks.append(time.perf_counter())
    assert not window.banner.isVisible() or window.banner.property("level") != "error", (
        window.banner.text.text()
    )
    return ticks[-1] - ticks[0], 1000 * max(after - before for before, after in pairwise(ticks))


def timed(title, start):
    seconds, gap = watched(start)
    print(f"window: {title:<44} {seconds:8.3f} s  longest gap {gap:3.0f} ms", flush=True)


def choosing(open_dialog, path):
    """Opens a file dialog now; what is returned answers it."""
    open_dialog()
    application.processEvents()
    (dialog,) = [one for one in window.findChildren(QFileDialog) if one.isVisible()]
    return lambda: (dialog.filesSelected.emit([str(path)]), dialog.close())

"""A window, and the timing of its jobs with the longest it goes without handling events."""

import os
import time
from itertools import pairwise

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication

from edgeviewer.gui.window import Window

FRAME = 1 / 60
application = QApplication()
window = Window()
window.resize(1280, 720)
window.show()
while not window.workspace:
    application.processEvents()
state, workbench = window.state, window.workbench


def timed(title, start):
    ticks, loop = [time.perf_counter()], QEventLoop()
    timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: (ticks.append(time.perf_counter()), state.jobs or loop.quit()))
    timer.start()
    start()
    loop.exec()
    timer.stop()
    window.repaint()
    ticks.append(time.perf_counter())
    gap = max(after - before for before, after in pairwise(ticks))
    print(
        f"window: {title:<40} {ticks[-1] - ticks[0]:8.3f} s  longest gap "
        f"{1000 * gap:3.0f} ms, {gap / FRAME:.1f} frames"
    )

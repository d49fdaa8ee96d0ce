"""How long the window takes over each job, and the longest it goes without handling events."""

import os
import sys
import time
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog

from edgeviewer.gui.window import Window
from edgeviewer.metrics.errors import ErrorKind

FRAME = 1 / 60
model, images, labels, predictions, scratch = map(Path, sys.argv[1:])
application = QApplication()
window = Window()
window.resize(1280, 720)
window.show()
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


def export_bmp():
    window.commands.export_bmp.trigger()
    dialog = window.findChild(QFileDialog)
    dialog.filesSelected.emit([str(scratch / "exported")])
    dialog.close()


timed("open a model and 1,024 images", lambda: workbench.open([model, images]))
timed("run them", workbench.run)
timed("export them as BMP", export_bmp)
timed("score 5,000 images × 100 detections", lambda: workbench.open([labels, predictions]))
timed("reopen that run", lambda: workbench.open_run(state.evaluation.run.path))
timed("move the score slider", lambda: window.viewer.slider.setValue(5))
timed("filter by a class", lambda: state.set_filter(label=3))
state.set_filter(label=None)
window.commands.show_errors.trigger()
timed("open the crops of one kind of error", lambda: state.open_crops(kind=ErrorKind.LOCATION))
timed("move the slider, with errors and crops", lambda: window.viewer.slider.setValue(30))
timed("open the confusion matrix", lambda: state.set_view("matrix"))
window.close()

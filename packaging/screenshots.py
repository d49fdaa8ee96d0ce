"""Takes the manual's screenshots, all of the demo: python packaging/screenshots.py"""

import os
import tempfile
import time
from pathlib import Path

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

import edgeviewer
from edgeviewer.gui.window import Window
from edgeviewer.metrics.errors import ErrorKind

IMAGES = Path(__file__).parents[1] / "docs/images"
home = tempfile.TemporaryDirectory()
os.environ["EDGEVIEWER_HOME"] = home.name
application = QApplication()
window = Window()
window.resize(1280, 720)
window.show()
state, commands = window.state, window.commands


def settle():
    QTest.qWait(300)
    while not window.workspace or not state.tasks.idle:
        application.processEvents()
        time.sleep(0.005)


def take(name, widget=window):
    settle()
    settle()
    widget.grab().save(str(IMAGES / f"{name}.png"))


settle()
commands.demo.trigger()
take("window")

commands.setup.trigger()
take("setup", sheet := window.findChild(QDialog))
sheet.close()

commands.show_errors.trigger()
state.open_crops(kind=ErrorKind.CLASS)
take("errors")
commands.clear_filters.trigger()
state.set_view("image")

window.theme.choose("dark")
state.set_style(colour_by="outcome")
window.workspace.tabs.setCurrentWidget(window.workspace.latency)
state.go_to(6)
take("window-dark")
window.theme.choose("light")
state.set_style(colour_by="class")

quantised = Path(home.name, "conveyor-int8.onnx")
edgeviewer.quantize(edgeviewer.DEMO_MODEL, edgeviewer.DEMO_DATASET, quantised)
window.workbench.compare_with(edgeviewer.run(quantised, edgeviewer.DEMO_DATASET).run.path)
take("compare")
window.close()

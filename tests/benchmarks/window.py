"""The window's everyday jobs."""

import sys
from pathlib import Path

from PySide6.QtWidgets import QFileDialog
from timed_window import state, timed, window, workbench

from edgeviewer.metrics.errors import ErrorKind

model, images, labels, predictions, scratch = map(Path, sys.argv[1:])


def export_bmp():
    window.commands.export_bmp.trigger()
    dialog = window.findChild(QFileDialog)
    dialog.filesSelected.emit([str(scratch / "exported")])
    dialog.close()


timed("open a model and 1,024 images", lambda: workbench.open([model, images]))
timed("run them", window.runner.run)
timed("export them as BMP", export_bmp)
timed("score 5,000 images × 100 detections", lambda: workbench.open([labels, predictions]))
timed("reopen that run", lambda: workbench.open_run(state.evaluation.run.path))
timed("move the score slider", lambda: window.workspace.viewer.slider.setValue(5))
timed("filter by a class", lambda: state.set_filter(label=3))
state.set_filter(label=None)
window.commands.show_errors.trigger()
timed("open the crops of one kind of error", lambda: state.open_crops(kind=ErrorKind.LOCATION))
timed("move the slider, with errors and crops", lambda: window.workspace.viewer.slider.setValue(30))
timed("open the confusion matrix", lambda: state.set_view("matrix"))
window.close()

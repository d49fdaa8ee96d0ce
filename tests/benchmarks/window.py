"""The window's everyday jobs."""

import sys
from pathlib import Path

from timed_window import choosing, commands, panels, state, timed, window, workbench

from edgeviewer.metrics.errors import ErrorKind

model, images, labels, predictions, scratch = map(Path, sys.argv[1:])


timed("open a model and 1,024 images", lambda: workbench.open([model, images]))
timed("run them", window.runner.run)
timed("export them as BMP", choosing(commands.export_bmp.trigger, scratch / "exported"))
timed("score 5,000 images × 100 detections", lambda: workbench.open([labels, predictions]))
timed("reopen that run", lambda: workbench.open_run(state.evaluation.run.path))
timed("move the score slider", lambda: panels.viewer.slider.setValue(5))
timed("filter by a class", lambda: state.set_filter(label=3))
state.set_filter(label=None)
commands.show_errors.trigger()
timed("open the crops of one kind of error", lambda: state.open_crops(kind=ErrorKind.LOCATION))
timed("move the slider, with errors and crops", lambda: panels.viewer.slider.setValue(30))
timed("open the confusion matrix", lambda: state.set_view("matrix"))
window.close()

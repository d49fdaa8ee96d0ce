"""The window at the size of COCO's train2017: time, and its longest gap between events."""

import sys
import time
from pathlib import Path

from PySide6.QtCore import QTimer
from timed_window import choosing, commands, panels, state, timed, window, workbench

from edgeviewer.core.processes import peak_memory
from edgeviewer.metrics.errors import ErrorKind

folder, labels, run, scratch = map(Path, sys.argv[1:])


def stopped_after(seconds, start):
    def job():
        start()
        QTimer.singleShot(1000 * seconds, workbench.stop)

    return job


pictured, began = [], time.perf_counter()
state.previewed.connect(lambda picture: pictured.append(time.perf_counter() - began))
timed("open a folder of 118,000 images", lambda: workbench.open([folder]))
print(f"window: its first image showed after {pictured[0]:.1f} s")
timed("open their COCO file", lambda: workbench.open([labels]))
print(f"window: it has {len(state.evaluation.dataset.truth.rows):,} objects")
timed("open a run of 113,000 of them", lambda: workbench.open([run]))
timed("run the last 5,000, and score", commands.resume.trigger)
print(f"window: it has {len(state.evaluation.found.rows):,} detections")
timed("move the score slider", lambda: panels.viewer.slider.setValue(30))
timed("filter by a class", lambda: state.set_filter(label=0))
timed("filter by name", lambda: state.set_filter(label=None, name="11"))
timed("show them all as a grid", lambda: (state.set_filter(name=""), state.set_view("grid")))
timed("scroll to its end", panels.viewer.grid.scrollToBottom)
timed(
    "export PNG, and stop after 10 s",
    stopped_after(10, choosing(commands.export_png.trigger, scratch / "pictures")),
)
timed("export the predictions", choosing(commands.export_coco.trigger, scratch / "found.json"))
timed("export the report", choosing(commands.export_report.trigger, scratch / "report.html"))
timed("open the Errors tab", commands.show_errors.trigger)
timed("open the crops of one kind of error", lambda: state.open_crops(kind=ErrorKind.LOCATION))
timed("move the slider, with errors and crops", lambda: panels.viewer.slider.setValue(20))
print(f"window: its memory peaked at {peak_memory() / 1e6:.0f} MB")
window.close()

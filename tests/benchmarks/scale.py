"""The window on a dataset of COCO train2017's size: time, and its longest gap between events."""

import sys
import time
from pathlib import Path

from timed_window import state, timed, window, workbench

labels, predictions = map(Path, sys.argv[1:])
pictured, began = [], time.perf_counter()
state.previewed.connect(lambda picture: pictured.append(time.perf_counter() - began))
timed("open 118,000 images with 826,000 objects", lambda: workbench.open([labels]))
print(f"window: its first image showed after {pictured[0]:.1f} s")
timed("score 3 detections for each", lambda: workbench.open([predictions]))
timed("move the score slider", lambda: window.workspace.viewer.slider.setValue(5))
timed("filter by a class", lambda: state.set_filter(label=3))
timed("filter by name", lambda: state.set_filter(label=None, name="11"))
timed("show them all as a grid", lambda: (state.set_filter(name=""), state.set_view("grid")))
timed("scroll to its end", window.workspace.viewer.grid.scrollToBottom)
window.close()

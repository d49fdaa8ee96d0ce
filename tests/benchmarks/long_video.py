"""Memory over an hour of video: played in the window in real time, and then written out."""

import sys
from pathlib import Path

import cv2
import psutil
from PySide6.QtCore import QEventLoop, QTimer
from timed_window import panels, window, workbench

import edgeviewer

MINUTES, RATE = 60, 30
clip, player = Path(sys.argv[1]) / "hour.mp4", panels.video.player
scenes = [cv2.imread(str(one)) for one in sorted(edgeviewer.DEMO_DATASET.glob("images/*"))]
writer = cv2.VideoWriter(str(clip), cv2.VideoWriter.fourcc(*"mp4v"), RATE, scenes[0].shape[1::-1])
for number in range(MINUTES * 60 * RATE):
    writer.write(scenes[number // RATE % len(scenes)])
writer.release()


def note_memory(readings):
    processes = psutil.Process(), *psutil.Process().children()
    readings.append(round(sum(one.memory_info().rss for one in processes) / 1e6))


played, shown, loop, minutes = [], [0], QEventLoop(), QTimer(interval=60_000)
player.changed.connect(lambda: shown.append(shown.pop() + 1))
minutes.timeout.connect(lambda: (note_memory(played), len(played) == MINUTES and loop.quit()))
workbench.open([edgeviewer.DEMO_MODEL, clip])
minutes.start()
loop.exec()
window.close()
print(
    f"video: {shown[0]:,} frames shown; MB of both processes, by the minute:", *played, flush=True
)

written = []
watch = edgeviewer.Watch(
    lambda now: now.done and now.done % (600 * RATE) == 60 * RATE and note_memory(written)
)
count = edgeviewer.annotate_video(edgeviewer.DEMO_MODEL, clip, clip.with_stem("out"), watch=watch)
print(f"video: {count:,} frames written; MB, every ten minutes of it:", *written)

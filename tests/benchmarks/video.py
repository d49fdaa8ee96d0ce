"""Frames shown by the window, against the source's rate or the model's own throughput."""

import os
import sys
import time
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
sys.path.append(str(Path(__file__).parents[1]))

from inputs import MODELS
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import edgeviewer
from edgeviewer.gui.window import Window
from support.files import demo_video

SECONDS, RATE = 5, 60
application, clip = QApplication(), Path(sys.argv[1]) / "clip.mp4"
demo_video(clip, 300, RATE, (1280, 720))


def shown_per_second(model):
    window, frames = Window(), []
    window.resize(1280, 720)
    window.show()
    while not window.workspace:
        QTest.qWait(10)
    player = window.workspace.video.player
    window.workbench.open([model, clip])
    while not player.frame:
        QTest.qWait(100)
    player.changed.connect(lambda: frames.append(time.perf_counter()))
    loop = QEventLoop()
    QTimer.singleShot(1000 * SECONDS, loop.quit)
    loop.exec()
    window.close()
    return (len(frames) - 1) / (frames[-1] - frames[0])


for name in ("yolov8n_320.onnx", "yolov8n_640.onnx"):
    model = MODELS / "agpl_ultralytics" / name
    (entry,) = edgeviewer.bench(model, backends=["onnxruntime"], seconds=2).entries
    own, shown = entry.measurement.images_per_second, shown_per_second(model)
    print(
        f"video, 720p at {RATE}/s, {name}: {shown:.1f} frames/s, "
        f"{shown / min(own, RATE):.2f} × the lower of the source and the model ({own:.1f}/s)"
    )

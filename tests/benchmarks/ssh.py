"""The inference time that a run reports over ssh on loopback, against a local run's."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from inputs import MODELS
from measure import alternate, report

import edgeviewer
from support.devices import serving


def p50_seconds(**place):
    model = MODELS / "yolox_nano/yolox_nano.onnx"
    images = MODELS.parent / "datasets/coco128_yolo"
    run = edgeviewer.run(model, images, workers=1, threads=1, diagnose=False, **place)
    return run.inference_p50_ms / 1e3


with serving(Path(sys.argv[1], "board"), os.environ["EDGEVIEWER_SSHD"]) as (board, path):
    os.environ["PATH"] = path
    times = alternate(
        here=p50_seconds, there=lambda: p50_seconds(target=board.target, python=board.python)
    )
report("inference p50 over ssh", times["there"], times["here"], "a local run's")

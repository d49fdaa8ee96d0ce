"""Speed as ratios within one run, on Linux. docs/performance.md has the current figures.

EDGEVIEWER_TEST_DATA=... python tests/benchmarks/run.py [NAME...]
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import peers
from inputs import MODELS, large_coco, nearly_finished, plain_folder, repeated_coco128, train_sized
from measure import EDGEVIEWER, HERE, alternate, bare_inference, measure, report

YOLO = MODELS / "agpl_ultralytics/yolov8n_320.onnx"
_BARE_HOTCOCO = """
import sys, hotcoco
truth = hotcoco.COCO(sys.argv[1])
hotcoco.COCOeval(truth, truth.load_res(sys.argv[2]), "bbox").run()
"""
_FIRST_PAINT = """
import os
os.environ["QT_QPA_PLATFORM"] = "offscreen"
from PySide6.QtWidgets import QApplication
application = QApplication()
{}
window = Window()
window.show()
window.grab()
{}
os._exit(0)
"""


def run(folder):
    images = repeated_coco128(folder, 8)

    def first_time():
        shutil.rmtree(folder / "cache", ignore_errors=True)
        return measure(*EDGEVIEWER, "run", YOLO, images)

    results = alternate(
        bare=partial(bare_inference, YOLO, 1024),
        first=first_time,
        command=lambda: measure(*EDGEVIEWER, "run", YOLO, images),
        api=lambda: measure(
            sys.executable,
            "-c",
            "import sys, edgeviewer; edgeviewer.run(*sys.argv[1:]).metrics",
            YOLO,
            images,
        ),
    )
    for name, title in (
        ("first", "with the first diagnosis"),
        ("command", "command"),
        ("api", "API"),
    ):
        seconds, megabytes, _ = results[name]
        report(
            f"run, 1,024 images, {title}",
            seconds,
            results["bare"],
            "bare inference",
            f"{megabytes:.0f} MB",
        )


def score(folder):
    files = large_coco(folder, 5000)
    results = alternate(
        bare=lambda: measure(sys.executable, "-c", _BARE_HOTCOCO, *files),
        ours=lambda: measure(*EDGEVIEWER, "score", *files),
    )
    report(
        "score, 5,000 images × 100 detections",
        results["ours"].seconds,
        results["bare"].seconds,
        "bare hotcoco",
    )


def script(name, *arguments):
    subprocess.run([sys.executable, HERE / name, *arguments], check=True)


def window(folder):
    script("window.py", YOLO, repeated_coco128(folder, 8), *large_coco(folder, 5000), folder)


def first_paint(folder):
    ours = "from edgeviewer.gui.window import Window"
    scripts = {
        "bare": _FIRST_PAINT.format("from pyqtgraph import PlotWidget as Window", ""),
        "painted": _FIRST_PAINT.format(ours, ""),
        "ready": _FIRST_PAINT.format(
            ours, "while not window.workspace: application.processEvents()"
        ),
    }
    results = alternate(
        **{name: partial(measure, sys.executable, "-c", code) for name, code in scripts.items()}
    )
    for name, title in (("painted", "first paint"), ("ready", "every panel built")):
        report(title, results[name].seconds, results["bare"].seconds, "one bare plot")


def growth(folder):
    jobs = {
        "score": lambda count: ("score", *large_coco(folder, count, 100)),
        "run": lambda count: ("run", YOLO, train_sized(folder, count)),
    }
    for name, job in jobs.items():
        few, many = (measure(*EDGEVIEWER, *job(count)) for count in (5000, 50_000))
        note = f"{many.megabytes:.0f} MB against {few.megabytes:.0f}"
        report(f"{name}, 50,000 images", many.seconds, few.seconds, "5,000", note)


def scale(folder):
    labels = train_sized(folder, 118_000)
    script(
        "scale.py",
        plain_folder(folder, 118_000),
        labels,
        nearly_finished(YOLO, labels, 5000),
        folder,
    )


def features(folder):
    script("features.py", folder)


def long_video(folder):
    script("long_video.py", folder)


def video(folder):
    script("video.py", folder)


def ssh(folder):
    if "EDGEVIEWER_SSHD" in os.environ:
        script("ssh.py", folder)


def backends(folder):
    lines = measure(sys.executable, HERE / "backends.py").output.splitlines()
    print(*(line for line in lines if " × " in line), sep="\n")


_PEERS = (peers.ultralytics, peers.supervision) * ("EDGEVIEWER_PEERS" in os.environ)
BENCHMARKS = {
    one.__name__: one
    for one in (
        run,
        score,
        first_paint,
        window,
        features,
        growth,
        scale,
        video,
        ssh,
        backends,
        *_PEERS,
        long_video,
    )
}

if __name__ == "__main__":
    compileall.compile_dir(HERE.parents[1] / "edgeviewer", quiet=1)  # as an install does
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGEVIEWER_HOME"] = scratch
        for name in sys.argv[1:] or list(BENCHMARKS)[:-1]:  # the last takes over an hour
            BENCHMARKS[name](Path(scratch))

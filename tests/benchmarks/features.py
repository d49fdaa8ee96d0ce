"""Each feature through the command line, the API and the window, on small and awkward inputs."""

import sys
from functools import partial
from itertools import count
from pathlib import Path

from inputs import DATA, MODELS, large_coco, mosaics
from measure import EDGEVIEWER, measure
from timed_window import choosing, commands, panels, state, watched, window, workbench

from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui.check_tools import QuantiseDialog

scratch, numbers = Path(sys.argv[1]), count()
YOLO = MODELS / "agpl_ultralytics/yolov8n_320.onnx"


def fresh(suffix=""):
    return scratch / f"output{next(numbers)}{suffix}"


def three_ways(title, command, call, in_window):
    """The API's time includes starting Python, as the command's does."""
    typed = measure(*EDGEVIEWER, *command)
    called = measure(
        sys.executable, "-c", f"from edgeviewer import *; from pathlib import *; {call}"
    )
    seconds, gap = watched(in_window)
    print(
        f"  {title:<10} command {typed.seconds:6.2f} s, {typed.megabytes:4.0f} MB   "
        f"API {called.seconds:6.2f} s   window {seconds:6.2f} s, longest gap {gap:3.0f} ms",
        flush=True,
    )


def with_a_run(pictures):
    run = state.evaluation.run.path
    watched(lambda: state.set_filter(name=pictures))
    three_ways(
        f"{len(state.visible)} PNG",
        ("export", run, "-o", fresh(), "--name", pictures),
        f"export({run!r}, {fresh()!r}, images={state.visible.tolist()})",
        choosing(commands.export_png.trigger, fresh()),
    )
    watched(lambda: state.set_filter(name=""))
    three_ways(
        "report",
        ("export", run, "-o", fresh(".html")),
        f"export({run!r}, {fresh()!r}, 'html')",
        choosing(commands.export_report.trigger, fresh(".html")),
    )
    commands.show_errors.trigger()
    looks = {view: partial(state.set_view, view) for view in ("grid", "crops", "matrix", "image")}
    looks |= {"next": commands.next.trigger, "slider": lambda: panels.viewer.slider.setValue(1)}
    gaps = {name: watched(look)[1] for name, look in looks.items()}
    print("  longest gap, ms:", ", ".join(f"{name} {gap:.0f}" for name, gap in gaps.items()))
    watched(lambda: state.set_style(threshold=0.25))
    three_ways(
        "compare",
        ("compare", run, run),
        f"compare({run!r}, {run!r}).summary(0.25)",
        lambda: workbench.compare_with(run),
    )
    watched(workbench.stop_comparing)


def quantise():
    commands.quantise.trigger()
    window.findChild(QuantiseDialog).accept()


def with_a_model(model, dataset):
    three_ways(
        "validate",
        ("validate", model, dataset, "--against", model, "--layers"),
        f"validate({model!r}, {dataset!r}, {model!r}, layers=True)",
        choosing(commands.validate.trigger, model),
    )
    three_ways(
        "convert",
        ("convert", model, dataset, "-o", fresh(".mnn")),
        f"convert({model!r}, {fresh('.mnn')!r}, {dataset!r})",
        choosing(commands.convert.trigger, fresh(".mnn")),
    )
    three_ways(
        "bench",
        ("bench", model, dataset),
        f"bench({model!r}, {dataset!r})",
        commands.benchmark.trigger,
    )
    three_ways(
        "quantise",
        ("quantize", model, dataset, "-o", fresh(".onnx")),
        f"quantize({model!r}, {dataset!r}, {fresh('.onnx')!r})",
        choosing(quantise, fresh(".onnx")),
    )


def running(title, model, dataset, tools=False):
    print(title)
    watched(lambda: workbench.open([model, dataset]))
    watched(window.runner.run)  # the diagnosis is cached for all three alike
    three_ways(
        "run", ("run", model, dataset), f"run({model!r}, {dataset!r}).metrics", window.runner.run
    )
    with_a_run("")
    if tools:
        with_a_model(model, dataset)


def scoring(title, labels, found):
    print(title)
    three_ways(
        "score",
        ("score", labels, found),
        f"score({labels!r}, {found!r}).metrics",
        lambda: workbench.open([labels, found]),
    )
    with_a_run("11")


CASES = {
    "small": lambda: running("The demo", DEMO_MODEL, DEMO_DATASET, tools=True),
    "photos": lambda: running(
        "64 photos of 12 megapixels", YOLO, mosaics(scratch, 64, 1, (4000, 3000)), tools=True
    ),
    "crowds": lambda: running(
        "200 scenes of about 180 objects",
        YOLO.with_stem("yolov8n_640"),
        mosaics(scratch, 200, 5, (1920, 1440)),
    ),
    "classifier": lambda: running(
        "A classifier of 1,000 classes",
        MODELS / "mobilenet_cls/mobilenet_v2_1.0_224_quant.tflite",
        DATA / "datasets/imagenet_200",
    ),
    "classes": lambda: scoring(
        "5,000 images × 100 detections in 1,000 classes", *large_coco(scratch, 5000, 100, 1000)
    ),
}
try:
    for name in sys.argv[2:] or CASES:
        CASES[name]()
finally:
    window.close()

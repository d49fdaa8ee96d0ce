import os
import shutil
import subprocess
import sys

import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL
from support.files import cli, write

COCO_KEYS = [
    "ap",
    "ap50",
    "ap75",
    "ap_small",
    "ap_medium",
    "ap_large",
    "ar1",
    "ar10",
    "ar100",
    "ar_small",
    "ar_medium",
    "ar_large",
]
DECODER = """
from pathlib import Path
Path(__file__).with_name("ran").touch()
def decode(outputs, width, height):
    return [[0, 0, width / 2, height]], [0.75], [1]
"""


def test_run_prints_one_object_and_saves_the_run(demo_run, home):
    done = cli("run", "--demo", "--json")
    assert (done.status, done.json["images"], done.json["failed"], done.json["protocol"]) == (
        0,
        36,
        0,
        "coco",
    )
    assert list(done.json["metrics"]) == COCO_KEYS
    assert [str(path) for path in (home / "runs").iterdir()] == [done.json["run"]]
    assert edgeviewer.open_run(done.json["run"]).metrics == done.json["metrics"] == demo_run.metrics


def test_limit_protocol_and_workers():
    data = cli("run", "--demo", "--limit", 3, "--protocol", "VOC07", "--workers", 1, "--json").json
    assert (data["images"], data["protocol"], list(data["metrics"])) == (3, "voc07", ["ap"])
    assert data["latency_ms"]["under_load"] == {}
    assert list(data["latency_ms"]["one_at_a_time"]) == [
        "decode",
        "preprocess",
        "infer",
        "postprocess",
        "total",
    ]


def test_one_image_lists_its_detections(demo_run):
    image = demo_run.dataset.path(0)
    best = demo_run.marks(0, 0.25)[0]
    first = cli("run", DEMO_MODEL, image, "--json").json["detections"][0]
    assert first == {
        "class": best.name,
        "score": pytest.approx(best.score, abs=1e-4),
        "box": pytest.approx(best.box, abs=0.01),
    }
    assert f"{best.score:.3f}" in cli("run", DEMO_MODEL, image).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.onnx", DEMO_DATASET], "absent.onnx: cannot be read"),
        (["run", "file", DEMO_DATASET], "file: is not in a model format"),
        (["run", DEMO_MODEL, "absent"], "absent: cannot be read"),
        (["run", DEMO_MODEL, "file"], "neither an image nor a label file"),
        (["run", DEMO_MODEL, "bad.jpg"], "bad.jpg: is damaged"),
        (["run", "--demo", "-o", "file/run.evrun"], "cannot be written"),
        (["run", "--demo", "--backend", "abacus"], "abacus: is not a runtime"),
        (["run", "--demo", "--size", "64x64"], "cannot be reshaped to 64x64"),
        (["run", "--demo", "--set", "channels=gray"], "takes 3 channel"),
        (["run", "--demo", "--decoder", "nanodet"], "nanodet decoder cannot read"),
        (["run"], "needs a MODEL"),
        (["score", DEMO_DATASET, "file"], "file: is not valid JSON"),
        (["export", "file", "-o", "out"], "not a run file"),
    ],
)
def test_unusable_input(tmp_path, arguments, message):
    done = cli(*arguments, "--json", cwd=write(tmp_path, {"file": "text" * 50, "bad.jpg": "text"}))
    assert done.status == 2
    assert message in done.err
    assert message in done.json["error"]


def test_export_filters(demo_run, tmp_path):
    written = cli(
        "export",
        demo_run.run.path,
        "-o",
        tmp_path,
        "--format",
        "bmp",
        "--class",
        "Screw",
        "--mistakes",
        "--json",
    ).json["files"]
    screw = demo_run.label_of("screw")
    wrong = [
        i
        for i in range(36)
        if any(mark.outcome.name in ("FALSE", "MISSED") for mark in demo_run.marks(i, 0.25, screw))
    ]
    assert written == [str(tmp_path / f"belt_{i + 1:03}.bmp") for i in wrong]
    assert 0 < len(wrong) < 36


def test_inspect_saves_a_spec_only_on_request(tmp_path):
    model = shutil.copy(DEMO_MODEL, tmp_path)
    found = cli("inspect", model, DEMO_DATASET, "--json").json
    assert (
        found["spec"]["decoder"],
        found["evidence"]["labels"]["source"],
        found["diagnosis"]["verdict"],
    ) == ("yolov8", "file", "fits")
    assert len(list(tmp_path.iterdir())) == 1
    assert "usual for YOLOv8/11" in cli("inspect", model, "--set", "nms_iou=0.3", "--save").out
    assert cli("inspect", model, "--json").json["spec"] == found["spec"] | {"nms_iou": 0.3}
    assert cli("inspect", model, "--save").status == 2


def test_code_runs_only_with_consent(tmp_path):
    model, image = (
        shutil.copy(DEMO_MODEL, tmp_path / "m.onnx"),
        DEMO_DATASET / "images/belt_001.jpg",
    )
    write(tmp_path, {"mine.py": DECODER, "m.onnx.edgeviewer.toml": 'script = "mine.py"'})
    for command in ("run", "inspect"):
        refused = cli(command, model, image)
        assert (refused.status, "--allow-code" in refused.err, (tmp_path / "ran").exists()) == (
            2,
            True,
            False,
        )
    for consent in (["--allow-code"], ["--decoder", tmp_path / "mine.py"]):
        assert cli("run", model, image, *consent, "--json").json["detections"] == [
            {"class": "screw", "score": 0.75, "box": [0, 0, 384, 512]}
        ]


def test_the_engine_imports_nothing_from_the_working_folder(tmp_path):
    write(tmp_path, {"onnxruntime.py": "raise SystemExit"})
    assert "CPU" in cli("backends", "--json", cwd=tmp_path).json["backends"][0]["devices"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_headless_command_is_named():
    bare = {
        k: v
        for k, v in os.environ.items()
        if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    done = cli("--demo", env=bare)
    assert (done.status, "no display" in done.err, "edgeviewer run" in done.err) == (2, True, True)


def test_a_mistyped_command_is_not_taken_for_a_file():
    assert "Did you mean score?" in cli("scor").err


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import edgeviewer.__main__", {"numpy", "PySide6", "onnxruntime"}),
        ("import edgeviewer; edgeviewer.run", {"PySide6", "onnxruntime"}),
        ("import edgeviewer.gui.window", {"pyqtgraph", "jinja2"}),
        ("import edgeviewer.gui.workspace", {"onnxruntime", "openvino"}),
    ],
)
def test_heavy_imports_stay_where_they_belong(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not absent & set(loaded.split())

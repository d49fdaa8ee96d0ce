"""The PyInstaller build, with no Python on its path."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.core import VERSION
from edgeviewer.runs import library
from support.devices import wait_for
from support.files import demo_video

APP = Path(os.environ.get("EDGEVIEWER_APP", "")).absolute()
pytestmark = pytest.mark.skipif(
    not APP.is_file(), reason="EDGEVIEWER_APP does not name a built app"
)


@pytest.fixture
def alone(home, tmp_path):
    variables = {"EDGEVIEWER_HOME": str(home), "PATH": "", "QT_QPA_PLATFORM": "offscreen"}
    return {"env": variables, "cwd": tmp_path}


def test_its_commands(alone, tmp_path, demo_run):
    def app(*arguments):
        return subprocess.check_output([APP, *arguments], text=True, **alone)

    assert app("--version") == f"edgeviewer {VERSION}\n"
    metrics = json.loads(app("run", "--demo", "-o", "r.evrun", "--json"))["metrics"]
    assert metrics == pytest.approx(demo_run.metrics, abs=1e-4)
    app("export", "r.evrun", "-o", "report.html")
    app("quantize", DEMO_MODEL, DEMO_DATASET, "-o", "small.onnx")
    app("video", DEMO_MODEL, demo_video(tmp_path / "in.mp4"), "-o", "out.mp4")
    assert all(
        (tmp_path / name).stat().st_size for name in ("report.html", "small.onnx", "out.mp4")
    )
    assert "onnxruntime" in APP.with_name("THIRD-PARTY-NOTICES.txt").read_text("utf-8")


def test_its_window_runs_the_demo(alone, home):
    log = home / "edgeviewer.log"
    with subprocess.Popen([APP, "--demo"], **alone) as window:
        try:
            wait_for(lambda: log.exists() and "Saved" in log.read_text())
        finally:
            window.kill()
    assert [run.finished for run in library.recent()] == [36]
    assert "Traceback" not in log.read_text()

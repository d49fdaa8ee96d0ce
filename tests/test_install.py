"""The wheel, away from the checkout; and the set-up script."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_OPEN_AND_CLOSE = """
import edgeviewer.gui.window as w, edgeviewer.__main__ as m
def close_when_done(self, show=w.Window.show):
    show(self)
    print(w.__file__)
    state = self.state
    state.evaluation_changed.connect(lambda: state.evaluation.run.complete and self.close())
w.Window.show = close_when_done
m.main()
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return {"cwd": folder, "text": True}, {"PYTHONPATH": str(folder / "site")}


def test_the_wheel_runs_the_demo(installed):
    options, path = installed
    printed = subprocess.check_output(
        [sys.executable, "-m", "edgeviewer", "run", "--demo", "--json"],
        env=os.environ | path,
        **options,
    )
    assert json.loads(printed)["model"]["path"].startswith(path["PYTHONPATH"])


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_the_wheel_opens_the_demo_on_a_real_x_server(installed):
    options, path = installed
    command = ["xvfb-run", "-a", sys.executable, "-c", _OPEN_AND_CLOSE, "--demo"]
    assert subprocess.check_output(
        command, env=os.environ | path | {"QT_QPA_PLATFORM": "xcb"}, **options
    ).startswith(path["PYTHONPATH"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux needs system libraries")
def test_without_rights_the_set_up_prints_the_exact_command(monkeypatch):
    spec = importlib.util.spec_from_file_location("bootstrap", ROOT / "packaging/bootstrap.py")
    spec.loader.exec_module(bootstrap := importlib.util.module_from_spec(spec))
    monkeypatch.setattr(bootstrap, "is_missing", lambda library: "cursor" in library)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(shutil, "which", lambda program: program == "apt-get")
    with pytest.raises(
        SystemExit, match="sudo sh -c 'apt-get update && apt-get install -y libxcb-cursor0'"
    ):
        bootstrap.install_system_packages()

import os
import threading
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = os.environ.get("EDGEVIEWER_TEST_PLATFORM", "offscreen")
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import psutil
import pytest
from hypothesis import settings

import edgeviewer
from support.devices import adb, board  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def away_from_the_users_own_folder(tmp_path_factory):
    os.environ["EDGEVIEWER_HOME"] = str(tmp_path_factory.mktemp("shared home"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has its own data folder, and must leave no process or thread behind."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("EDGEVIEWER_HOME", str(folder))
    before = set(threading.enumerate())
    yield folder
    assert psutil.Process().children() == []
    # Python never forgets a thread of Qt's pool, which the window's own fixture checks.
    started = set(threading.enumerate()) - before
    assert [one.name for one in started if not one.name.startswith("Dummy")] == []


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("EDGEVIEWER_TEST_DATA")):
        pytest.skip("EDGEVIEWER_TEST_DATA does not name the folder of third-party models and data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """A finished run of the demo. Tests must not change its file."""
    path = tmp_path_factory.mktemp("demo") / "demo.evrun"
    return edgeviewer.run(edgeviewer.DEMO_MODEL, edgeviewer.DEMO_DATASET, path, diagnose=False)

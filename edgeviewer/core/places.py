"""Where edgeviewer keeps its own files. `EDGEVIEWER_HOME` moves all of them."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package in a wheel, beside it in a checkout.
RESOURCES = (_PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent) / "resources"
DEMO_MODEL = RESOURCES / "demo" / "conveyor.onnx"
DEMO_DATASET = RESOURCES / "demo" / "conveyor"
SPEC_SUFFIX = ".edgeviewer.toml"  # added to the name of the model that the spec lies beside


def data_folder() -> Path:
    home = os.environ.get("EDGEVIEWER_HOME")
    return Path(home) if home else platformdirs.user_data_path("edgeviewer", appauthor=False)


def cache_folder() -> Path:
    if os.environ.get("EDGEVIEWER_HOME"):
        return data_folder() / "cache"
    return platformdirs.user_cache_path("edgeviewer", appauthor=False)


def log_file() -> Path:
    return data_folder() / "edgeviewer.log"


def runs_folder() -> Path:
    return data_folder() / "runs"

"""What a dropped or named file is."""

from pathlib import Path
from typing import Literal

from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.predictions import looks_like_predictions
from edgeviewer.datasets.tree import head
from edgeviewer.datasets.video import VIDEO_SUFFIXES
from edgeviewer.jobs import hub
from edgeviewer.runs import file
from edgeviewer.runtimes.registry import MODEL_SUFFIXES

Kind = Literal["run", "model", "spec", "script", "image", "video", "predictions", "dataset"]

_BY_SUFFIX: dict[str, Kind] = {file.SUFFIX: "run", ".toml": "spec", ".py": "script"}
# Opened as models so that the error says what is wrong with them.
_OTHER_MODELS = (".pth", ".h5", ".engine", ".safetensors", ".mlmodel", ".bin")


def kind_of(path: Path) -> Kind:
    if hub.is_address(path):
        return "model"
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix == ".xml":
        return "model" if "<net " in head(path, 2000) else "dataset"
    if suffix in (*MODEL_SUFFIXES, *_OTHER_MODELS):
        return "model"
    if suffix == ".toml" and "stages" in head(path):
        return "model"
    if suffix in IMAGE_SUFFIXES:
        return "image"
    if suffix in VIDEO_SUFFIXES:
        return "video"
    if suffix == ".json" and '"normal"' in (start := head(path, 2000)) and '"mean"' in start:
        return "spec"
    return _BY_SUFFIX.get(suffix) or ("predictions" if looks_like_predictions(path) else "dataset")

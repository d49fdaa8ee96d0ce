"""What dropped or named files are."""

import os
from collections import defaultdict
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec.structs import replace

from edgeviewer.core.dataset import DatasetRequest
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import absolute
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.predictions import looks_like_predictions
from edgeviewer.datasets.video import VIDEO_SUFFIXES
from edgeviewer.jobs import hub
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.models.spec import Settings
from edgeviewer.models.spec_file import read_spec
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


class Given(NamedTuple):
    """Of several of one kind, the last counts."""

    dataset: DatasetRequest | None
    specs: list[Path]
    model: Path | None
    script: Path | None
    run: Path | None
    predictions: Path | None
    video: Path | None

    def model_request(
        self, opened: ModelRequest | None, allow_outside: bool = False
    ) -> ModelRequest | None:
        """Specs and scripts that come without a model apply to the one that is open."""
        stated: Settings = {"decoder": "script", "script": str(self.script)} if self.script else {}
        sources: list[Path] = []
        for path in self.specs:
            spec = read_spec(path, allow_outside)
            stated |= spec.settings
            sources += spec.files
        if not self.model and not stated:
            return None
        model = ModelRequest(self.model) if self.model else opened
        if not model:
            source = self.specs[-1] if self.specs else self.script
            raise EdgeviewerError(source, "describes a model", "Open the model with it.")
        return replace(model.stating(stated), sources=(*model.sources, *sources))


def sort_out(paths: list[Path]) -> Given:
    found: dict[Kind, list[Path]] = defaultdict(list)
    for path in paths:
        found[kind_of(path)].append(path if hub.is_address(path) else absolute(path))
    images, dataset = found["image"], None
    if found["dataset"] or len(images) == 1:
        dataset = DatasetRequest((found["dataset"] or images)[-1])
    elif images:
        folder = Path(os.path.commonpath([path.parent for path in images]))
        dataset = DatasetRequest(folder, only=tuple(images))
    singles: tuple[Kind, ...] = ("model", "script", "run", "predictions", "video")
    return Given(
        dataset, found["spec"], *(found[kind][-1] if found[kind] else None for kind in singles)
    )

"""Finding a run's files again after their project has been moved or copied."""

import os
from pathlib import Path

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.files import absolute, exists, is_file, native


def _places(path: Path, folder: Path) -> list[Path]:
    """Return where `path` would be if `folder` stood for it, or for a folder that was above it."""
    parts = path.parts
    return [folder.absolute().joinpath(*parts[len(parts) - kept :]) for kept in range(len(parts))]


def namesakes(file: Path, folder: Path) -> list[Path]:
    return list(filter(is_file, _places(file, folder)))


def find_root(dataset: Dataset, folder: Path) -> Path | None:
    for root in _places(dataset.root, folder):
        if any(is_file(root / native(name)) for name in dataset.files[:20]):
            return root
    return None


def dataset_at(dataset: Dataset, root: Path) -> Dataset:
    """Return the dataset with its images under `root`, and its labels too if they came along."""
    request = dataset.request

    def followed(path: Path) -> Path:
        if path.anchor != dataset.root.anchor:
            return path
        there = absolute(root / os.path.relpath(path, dataset.root))
        return there if there.name == path.name and exists(there) else path

    source = followed(request.path)
    if source != request.path:
        images = request.images and followed(request.images)
        only = tuple(map(followed, request.only))
        request = replace(request, path=source, images=images, only=only)
    return replace(dataset, root=root, request=request)

"""Something to look at while a large dataset is read."""

import os
from collections import deque
from itertools import islice
from pathlib import Path

from edgeviewer.core.files import entries_in, is_folder
from edgeviewer.core.images import IMAGE_SUFFIXES, read_image
from edgeviewer.datasets.layouts import is_hidden_folder, suffix_of
from edgeviewer.jobs.watch import Watch
from edgeviewer.render.viewport import Pyramid

_AFTER_SECONDS = 0.7
_MOST_FOLDERS = 50
_MOST_ENTRIES = 200


def preview(dataset: Path, watch: Watch) -> Pyramid | None:
    """An image in or beside it, unless the reading ends, and stops this, first."""
    watch.stop.wait(_AFTER_SECONDS)
    folders = deque([dataset if is_folder(dataset) else dataset.parent])
    for _ in range(_MOST_FOLDERS):
        watch.check()
        if not folders:
            break
        folder = folders.popleft()
        subfolders, files = _first_entries(folder)
        for name in files:
            if suffix_of(name) in IMAGE_SUFFIXES and not name.startswith("."):
                return Pyramid(read_image(folder / name))
        folders += [folder / name for name in subfolders if not is_hidden_folder(name)]
    return None


def _first_entries(folder: Path) -> tuple[list[str], list[str]]:
    """Return some subfolders and files, without listing all of a large folder on disk."""
    if not folder.is_dir():
        return entries_in(folder)
    with os.scandir(folder) as entries:
        first = list(islice(entries, _MOST_ENTRIES))
    subfolders = [entry.name for entry in first if entry.is_dir()]
    return subfolders, [entry.name for entry in first if not entry.is_dir()]

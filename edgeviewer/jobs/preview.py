"""Something to look at while a large dataset is read."""

import os
from collections import deque
from itertools import islice
from pathlib import Path

from edgeviewer.core.images import IMAGE_SUFFIXES, read_image
from edgeviewer.jobs.watch import Watch
from edgeviewer.render.viewport import Pyramid

_AFTER_SECONDS, _MOST_FOLDERS, _MOST_ENTRIES = 0.7, 50, 200


def preview(dataset: Path, watch: Watch) -> Pyramid | None:
    """An image in or beside it, unless the reading ends, and stops this, first."""
    watch.stop.wait(_AFTER_SECONDS)
    folders = deque([dataset if dataset.is_dir() else dataset.parent])
    for _ in range(_MOST_FOLDERS):
        watch.check()
        if not folders:
            break
        with os.scandir(folders.popleft()) as entries:
            for path in map(Path, islice(entries, _MOST_ENTRIES)):
                if path.is_dir():
                    folders.append(path)
                elif path.suffix.lower() in IMAGE_SUFFIXES:
                    return Pyramid(read_image(path))
    return None

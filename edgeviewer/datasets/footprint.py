"""What writing a file would do to a dataset."""

import os
from pathlib import Path

from edgeviewer.core.dataset import Dataset


class Footprint:
    """Judges many outputs against one dataset, whose files it looks at only once."""

    def __init__(self, dataset: Dataset) -> None:
        self._source = os.path.realpath(dataset.source)
        self._images = {os.path.realpath(dataset.path(index)) for index in range(len(dataset))}

    def harm_of_writing(self, path: Path) -> str:
        """Return why `path` must not be written, or nothing if the dataset would stay as it is."""
        real = os.path.realpath(path)
        if real in self._images:
            return "is one of the dataset's images"
        return "is one of the dataset's label files" if real == self._source else ""


def harm_of_writing(dataset: Dataset, path: Path) -> str:
    """Judge one output. For many, make one Footprint and ask it about each."""
    return Footprint(dataset).harm_of_writing(path)

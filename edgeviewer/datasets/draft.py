"""Readers add what their files say to a Draft, which assembly.py checks against the images."""

import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeviewer.core.dataset import DatasetRequest, Identifier, Note, Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import storable
from edgeviewer.core.objects import Array, Task
from edgeviewer.datasets.image_finder import ImageFinder
from edgeviewer.datasets.layouts import split_word
from edgeviewer.datasets.strays import is_stray
from edgeviewer.datasets.tree import Tree

_COLUMNS = 9


class Split(NamedTuple):
    """One readable part of a dataset. A higher `doubt` makes it a later choice.

    `sources` are the label files that it reads. A folder stands for one label file per image,
    each with the suffix `per_image`. `subject` says what a file holds in place of plain labels,
    such as captions; files with different subjects are never read together.
    """

    name: str
    read: Callable[["Draft"], None]
    doubt: int = 0
    sources: Sequence[Path] = ()
    per_image: str = ""
    subject: str = ""


class Draft:
    def __init__(self, tree: Tree, split: str, request: DatasetRequest) -> None:
        self.tree = tree
        self.split = split
        self.request = request
        self.finder = ImageFinder(tree, split_word(split), request.allow_outside, self.note)
        self.task: Task | None = "detect"
        self.protocol: Protocol = "coco"
        self.classes: list[str] = []
        self.class_ids: list[Identifier] = []
        self.class_aliases: dict[str, int] = {}
        self.fractions = False  # boxes are shares of the image's width and height
        self.one_based = False
        self.notes: list[Note] = []
        self.bad_labels: dict[int, EdgeviewerError] = {}
        self.unread: EdgeviewerError | None = None  # about a part that had to be left out
        self.paths: list[str] = []
        self.ids: list[Identifier] = []  # for formats that have them
        self.stated_sizes: list[tuple[float, float]] = []
        self.whole_folders: list[Path] = []  # every image under these belongs to the split
        self._rows = array("d")  # _COLUMNS numbers for each object
        self._ignored_regions: list[tuple[int, Sequence[float]]] = []
        self._index_of_class: dict[str, int] = {}

    def note(self, kind: str, file: object, detail: str = "") -> None:
        self.notes.append(Note(kind, storable(str(file)), storable(detail)))

    def add_image(self, path: str, size: tuple[float, float] = (0, 0)) -> int:
        self.paths.append(path)
        self.stated_sizes.append(size)
        return len(self.paths) - 1

    def find_image(
        self, names: Sequence[str], near: Path, size: tuple[float, float] = (0, 0)
    ) -> int:
        """Add the image that the first findable of `names` means, as a label file wrote it."""
        return self.add_image(self.finder.find(len(self.paths), names, near), size)

    def class_index(self, name: str) -> int:
        """Return the index of a class, for formats whose classes are the names that occur."""
        name = name.strip()
        index = self._index_of_class.setdefault(name, len(self.classes))
        if index == len(self.classes):
            self.classes.append(name)
        return index

    def sort_classes(self, order: Sequence[str] = ()) -> None:
        names = list(order or sorted(self.classes))
        position = {name: index for index, name in enumerate(names)}
        self.renumber_classes([position[name] for name in self.classes])
        self.classes = names

    def renumber_classes(self, new_labels: Sequence[int]) -> None:
        labels = np.frombuffer(self._rows)[1::_COLUMNS]
        labels[:] = np.array(new_labels)[labels.astype(int)]

    def add_object(
        self,
        image: int,
        label: int,
        box: Sequence[float] = (0, 0, 0, 0),
        area: float = np.nan,
        crowd: bool = False,
        difficult: bool = False,
    ) -> None:
        x1, y1, x2, y2 = box
        self._rows.fromlist([image, label, x1, y1, x2, y2, area, crowd, difficult])

    def add_table(self, table: Array) -> None:
        """Add objects in the form that `table` returns them."""
        self._rows.frombytes(table.tobytes())

    def ignore_region(self, image: int, box: Sequence[float]) -> None:
        """Mark a region in which predictions of any class are neither right nor wrong."""
        self._ignored_regions.append((image, box))

    def table(self) -> Array:
        """Return a row for each object: image, label, four corners, area, crowd and difficult."""
        objects = np.frombuffer(self._rows).reshape(-1, _COLUMNS)
        # A crowd has one class, so an ignored region becomes a crowd of each.
        crowds = [
            (image, label, *box, np.nan, True, False)
            for image, box in self._ignored_regions
            if image not in self.bad_labels
            for label in range(len(self.classes))
        ]
        return np.vstack([objects, crowds]) if crowds else objects

    @contextmanager
    def labels_of(self, image: int, file: Path) -> Iterator[None]:
        """Let a label file that cannot be read cost its own image, not the dataset."""
        first_row = len(self._rows)
        try:
            try:
                yield
            except (ValueError, TypeError) as error:
                raise EdgeviewerError(file, str(error), "Correct the file.") from error
        except EdgeviewerError as error:
            del self._rows[first_row:]
            self.bad_labels[image] = error

    def reject(self, file: Path, error: EdgeviewerError) -> None:
        """Account for a file that lies among per-image label files and cannot be read as one."""
        has_image = self.tree.index.has(file.stem)
        if not has_image and self.tree.is_folder and is_stray(file):
            return
        if has_image or not self.tree.images or not self.tree.is_folder:
            self.bad_labels[self.find_image([file.stem], file.parent)] = error
        else:
            self.note("other file", file, error.cause)

    def note_unlabelled_images(self) -> None:
        if not self.tree.is_folder:
            return
        used = set(self.paths)
        for folder in dict.fromkeys(path.rpartition(os.sep)[0] for path in self.paths):
            for name in self.tree.images.get(folder, ()):
                if folder + os.sep + name not in used:
                    self.note("image without a label file", Path(folder, name), "left out")

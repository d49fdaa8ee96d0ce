"""Readers add what their files say to a Draft; it checks that against the images."""

import os
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeviewer.core.boxes import areas, has_area
from edgeviewer.core.dataset import Dataset, DatasetRequest, Exif, Identifier, Note, Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import storable
from edgeviewer.core.images import read_header
from edgeviewer.core.objects import Array, PerImage, Task, Truth
from edgeviewer.datasets.tree import Tree, image_key, shared_start, split_word, stem_of

_COLUMNS = 9


class Split(NamedTuple):
    """One readable part of a dataset. A higher `doubt` makes it a later choice."""

    name: str
    read: Callable[["Draft"], None]
    doubt: int = 0


class Draft:
    def __init__(self, tree: Tree, split: str, request: DatasetRequest) -> None:
        self.tree, self.split, self.request = tree, split, request
        self.task: Task | None = "detect"
        self.protocol: Protocol = "coco"
        self.classes: list[str] = []
        self.class_ids: list[Identifier] = []
        self.fractions = False  # boxes are shares of the image's width and height
        self.one_based = False
        self.notes: list[Note] = []
        self.bad_labels: dict[int, EdgeviewerError] = {}
        self.paths: list[str] = []
        self.ids: list[Identifier] = []  # for formats that have them
        self._sizes: list[tuple[float, float]] = []
        self._rows = array("d")  # _COLUMNS numbers for each object
        self._index_of_class: dict[str, int] = {}
        self._respelled: set[str] = set()
        self._missing: dict[int, str] = {}
        self._example: tuple[str, Path] | None = None  # a name as written, and where it was found
        self._split_word = split_word(split)

    def note(self, kind: str, file: object, detail: str = "") -> None:
        self.notes.append(Note(kind, storable(str(file)), storable(detail)))

    def add_image(self, path: str, size: tuple[float, float] = (0, 0)) -> int:
        self.paths.append(path)
        self._sizes.append(size)
        return len(self.paths) - 1

    def find_image(
        self, names: Sequence[str], near: Path, size: tuple[float, float] = (0, 0)
    ) -> int:
        """Add the image that the first findable of `names` means, as a label file wrote it."""
        for name in filter(None, names):
            found = self.tree.locate(name, near, self._split_word)
            if len(found) == 1:
                self._example = self._example or (name.replace("\\", "/"), Path(found[0]))
                return self.add_image(found[0], size)
            if found:
                cause = f"names the image {name}, which could be {found[0]} or {found[1]}"
                raise EdgeviewerError(near, cause, "Name the images' folder with --images.")
        missing = next(filter(None, names), "unnamed").replace("\\", "/")
        self._missing[len(self.paths)] = missing
        return self.add_image(str(self.tree.folder / missing), size)

    def _place_missing_images(self) -> None:
        """Beside those that were found, so that a run picks them up once they are restored."""
        if self._example:
            written, found = self._example
            depth = shared_start(written.split("/")[-2::-1], found.parts[-2::-1])
            for index, name in self._missing.items():
                suffix = "" if image_key(name) != name.casefold() else found.suffix
                tail = (name + suffix).split("/")[-depth - 1 :]
                self.paths[index] = str(found.parents[depth].joinpath(*tail))

    def class_index(self, name: str) -> int:
        """For formats whose classes are simply the names that occur."""
        name = name.strip()
        index = self._index_of_class.setdefault(name.casefold(), len(self.classes))
        if index == len(self.classes):
            self.classes.append(name)
        elif name != self.classes[index] and name not in self._respelled:
            self._respelled.add(name)
            self.note(
                "class in two spellings",
                self.tree.source,
                f"{name} is read as {self.classes[index]}",
            )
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

    @contextmanager
    def labels_of(self, image: int, file: Path) -> Iterator[None]:
        """A label file that cannot be read costs its own image, not the dataset."""
        first_row = len(self._rows)
        try:
            try:
                yield
            except (ValueError, TypeError) as error:
                raise EdgeviewerError(file, str(error), "Correct the file.") from error
        except EdgeviewerError as error:
            del self._rows[first_row:]
            self.bad_labels[image] = error

    def note_unlabelled_images(self) -> None:
        used = set(self.paths)
        for folder in dict.fromkeys(path.rpartition(os.sep)[0] for path in self.paths):
            for name in self.tree.images.get(folder, ()):
                if folder + os.sep + name not in used:
                    self.note("image without a label file", Path(folder, name), "left out")

    def finish(self, format_name: str, splits: tuple[str, ...]) -> Dataset:
        if not self.paths:
            raise EdgeviewerError(self.tree.source, "lists no images", "Choose another split.")
        if len(self.bad_labels) == len(self.paths):
            raise next(iter(self.bad_labels.values()))
        self._place_missing_images()
        self.paths = [path.replace("\0", "\N{REPLACEMENT CHARACTER}") for path in self.paths]
        root = self._common_folder()
        files = [
            storable(path[len(root) :].lstrip(os.sep)).replace(os.sep, "/") for path in self.paths
        ]
        ids = (self.ids or _ids_from_names(files))[: self.request.limit]
        del files[len(ids) :]
        table = np.frombuffer(self._rows).reshape(-1, _COLUMNS)
        table = table[table[:, 0] < len(ids)]
        sizes, turned, stated = self._measure(len(ids), self.request.exif)
        truth = self._truth(table, sizes, stated)
        bad_labels = {i: storable(str(why)) for i, why in self.bad_labels.items() if i < len(ids)}
        for index in bad_labels:
            self.note(
                "unreadable labels", self.bad_labels[index].source, self.bad_labels[index].cause
            )
        if self.task and not len(truth.rows):
            self.note("no labels", self.tree.source, "no image has a labelled object")
        return Dataset(
            request=self.request,
            format=format_name,
            split=storable(self.split),
            splits=tuple(map(storable, splits)),
            task=self.task,
            protocol="topk" if self.task == "classify" else self.protocol,
            root=Path(root),
            files=files,
            ids=ids,
            sizes=sizes,
            turned=turned,
            bad_labels=bad_labels,
            classes=[storable(name) for name in self.classes],
            class_ids=self.class_ids or list(range(1, len(self.classes) + 1)),
            truth=truth,
            one_based=self.one_based,
            notes=self.notes,
        )

    def _common_folder(self) -> str:
        first, *others = {tuple(path.split(os.sep)[:-1]) for path in self.paths}  # noqa: PTH206
        depth = min((shared_start(first, other) for other in others), default=len(first))
        return os.sep.join(first[:depth]) or os.sep  # noqa: PTH118

    def _measure(self, count: int, exif: Exif) -> tuple[Array, Array, Array]:
        """Real sizes, whether EXIF rotation applies, and the sizes that the labels state."""
        stated = np.nan_to_num(np.array(self._sizes[:count])).clip(0, 1 << 30).astype(np.int32)
        sizes, turned = stated.copy(), np.full(count, exif != "ignore")
        for index, (path, claimed) in enumerate(zip(self.paths, stated.tolist(), strict=False)):
            try:
                header = read_header(path)
            except EdgeviewerError as error:
                if os.path.exists(path):  # noqa: PTH110
                    self.note("unreadable image", path, error.cause)
                else:
                    self.note("missing image", path)
                continue
            if exif == "auto" and tuple(claimed) == header.stored_size != header.upright_size:
                turned[index] = False
                self.note("rotation ignored", path, "it was labelled without its EXIF rotation")
            sizes[index] = header.upright_size if turned[index] else header.stored_size
        return sizes, turned, stated

    def _truth(self, table: Array, sizes: Array, stated: Array) -> PerImage[Truth]:
        images, boxes, area = table[:, 0].astype(np.int64), table[:, 2:6], table[:, 6]
        kept = np.ones(len(table), bool)
        if self.task == "detect":
            self._note_rows(
                "reversed box", images, (boxes[:, 2:] - boxes[:, :2]).min(1) < 0, "corners swapped"
            )
            boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
            boxes[:, :2] -= self.one_based
            scale = sizes if self.fractions else self._rescaling(images, boxes, sizes, stated)
            boxes, area = boxes * np.tile(scale[images], 2), area * scale.prod(1)[images]
            measured = sizes.min(axis=1) > 0
            for index in np.flatnonzero(~measured).tolist() if self.fractions else ():
                cause = "is missing or unreadable, and its labels are shares of its size"
                self.bad_labels[index] = EdgeviewerError(
                    self.paths[index], cause, "Restore the image."
                )
            kept = has_area(boxes) & np.isfinite(boxes).all(axis=1)
            empty = ~kept & (measured[images] | (not self.fractions))
            self._note_rows("empty box", images, empty, "skipped")
            outside = (boxes[:, :2] < -1).any(1) | (boxes[:, 2:] > sizes[images] + 1).any(1)
            self._note_rows(
                "box out of bounds", images, outside & kept & measured[images], "kept as written"
            )
        area = np.where(np.isnan(area), areas(boxes), area)
        truth = Truth(boxes, table[:, 1].astype(np.int32), area, table[:, 7] > 0, table[:, 8] > 0)
        return PerImage.grouped(truth[kept], images[kept])

    def _rescaling(self, images: Array, boxes: Array, sizes: Array, stated: Array) -> Array:
        """Images resized after labelling keep their labels; a wrong stated size changes nothing."""
        scale, reach = np.ones(sizes.shape), np.zeros(sizes.shape)
        mismatched = np.flatnonzero(stated.all(axis=1) & (stated != sizes).any(axis=1))
        if len(mismatched):
            np.maximum.at(reach, images, boxes[:, 2:] - 1)
        for index in mismatched.tolist():
            ratio = sizes[index] / stated[index]
            same_shape, overflows = (
                abs(ratio[0] / ratio[1] - 1) < 0.02,
                any(reach[index] > sizes[index]),
            )
            resized = all(reach[index] <= stated[index]) and (same_shape or overflows)
            scale[index] = ratio if resized else 1
            detail = "labelled as {}×{}, is {}×{}; ".format(*stated[index], *sizes[index])
            self.note(
                "size mismatch",
                self.paths[index],
                detail + ("boxes scaled" if resized else "boxes kept"),
            )
        return scale

    def _note_rows(self, kind: str, images: Array, rows: Array, action: str) -> None:
        for image, count in zip(*np.unique(images[rows], return_counts=True), strict=True):
            self.note(kind, self.paths[image], f"{count} {action}")


def _ids_from_names(files: list[str]) -> list[Identifier]:
    """Numbers where every file is named by one, as COCO's are; otherwise the shortest unique
    text."""
    stems = [stem_of(name) if image_key(name) != name.casefold() else name for name in files]
    choices: list[list[Identifier]] = [list(stems), list(files)]
    if all(stem.isascii() and stem.isdigit() and len(stem) < 19 for stem in stems):
        choices.insert(0, [int(stem) for stem in stems])
    unique = (ids for ids in choices if len(set(ids)) == len(ids))
    return next(unique, None) or list(range(1, len(files) + 1))

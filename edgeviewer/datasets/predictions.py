"""Predictions made elsewhere: COCO results, or a folder with a text file for each image."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Raw, Struct

from edgeviewer.core import classes
from edgeviewer.core.boxes import BoxLayout, to_corners
from edgeviewer.core.dataset import Dataset, Identifier, Note
from edgeviewer.core.documents import json_batches, read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_text, storable
from edgeviewer.core.objects import Array, Detections, PerImage
from edgeviewer.datasets.box_text import pixel_layout
from edgeviewer.datasets.coco import CocoCategory, CocoImage
from edgeviewer.datasets.fields import number, tokens
from edgeviewer.datasets.tree import Tree, head, image_key, is_name_file, names_near, stem_of


class Predictions(NamedTuple):
    """`classes` are the dataset's, then any that only the predictions have."""

    detections: PerImage[Detections]
    classes: list[str]
    notes: list[Note]


class _Result(Struct, gc=False):
    image_id: Identifier
    category_id: Identifier
    bbox: tuple[float, float, float, float]
    score: float


class _Document(Struct):
    annotations: list[Raw]
    images: list[CocoImage] = []
    categories: list[CocoCategory] = []


class _Column:
    """Ids or names as written, each stored once."""

    def __init__(self, written: Iterable[Identifier] = ()) -> None:
        self.distinct: dict[Identifier, int] = defaultdict(count().__next__)
        self._parts: list[Array] = []
        self.extend(written)

    def extend(self, written: Iterable[Identifier]) -> None:
        self._parts.append(np.fromiter(map(self.distinct.__getitem__, written), np.int32))

    def as_numbers(self, of_distinct: list[int]) -> Array:
        numbers: Array = np.array(of_distinct, np.int32)[np.concatenate(self._parts)]
        return numbers


def looks_like_predictions(path: Path) -> bool:
    if path.is_dir():
        texts = [
            one
            for one, _ in zip(path.glob("*.txt"), range(20), strict=False)
            if not is_name_file(one.name)
        ]
        rows = [tokens(start.splitlines()[0]) for one in texts if (start := head(one, 400))]
        return bool(rows) and all(len(row) == 6 for row in rows)
    return path.suffix.lower() == ".json" and head(path)[:1] == "[" and '"score"' in head(path)


def read_predictions(
    path: Path, dataset: Dataset, labels: Sequence[str] = (), box_layout: BoxLayout | None = None
) -> Predictions:
    """`labels` name the class numbers, where those are not the dataset's own."""
    if dataset.task == "classify":
        raise EdgeviewerError(
            dataset.source, "has no boxes to score against", "Open a detection dataset."
        )
    reader = _Reader(path, dataset, list(labels))
    return reader.read_text_files(box_layout) if path.is_dir() else reader.read_coco()


class _Reader:
    def __init__(self, path: Path, dataset: Dataset, labels: list[str]) -> None:
        self.path, self.dataset, self.labels = path, dataset, labels
        self.classes = list(dataset.classes)
        self.notes: list[Note] = []

    def _note(self, kind: str, detail: str) -> None:
        self.notes.append(Note(kind, storable(self.path), storable(detail)))

    def read_coco(self) -> Predictions:
        if head(self.path, 256).startswith("{"):
            document = read_json(self.path, _Document)
        else:
            document = _Document(read_json(self.path, list[Raw]))
        image_ids, class_ids, done = _Column(), _Column(), 0
        boxes, scores = (
            np.empty((len(document.annotations), 4)),
            np.empty(len(document.annotations)),
        )
        for batch in json_batches(self.path, document.annotations, _Result):
            image_ids.extend([one.image_id for one in batch])
            class_ids.extend([one.category_id for one in batch])
            sides = np.fromiter(chain.from_iterable([one.bbox for one in batch]), float)
            rows = slice(done, done := done + len(batch))
            boxes[rows] = to_corners(sides.reshape(-1, 4), "xywh")
            scores[rows] = [one.score for one in batch]
        file_of = {str(one.id): one.file_name for one in document.images if one.file_name}
        images = self._images(image_ids, file_of)
        names = {str(one.id): str(one.name) for one in document.categories}
        labels = self._labels(class_ids, names or self._names_of_ids(set(class_ids.distinct)))
        return self._finish(Detections(boxes, labels, scores), images)

    def _names_of_ids(self, ids: set[Identifier]) -> dict[str, str] | None:
        """None where the numbers are the dataset's own category ids."""
        if self.labels:
            return {str(index): name for index, name in enumerate(self.labels)}
        used, known = set(map(str, ids)), set(map(str, self.dataset.class_ids))
        if used <= known or not self.classes:
            return None
        for first in (0, 1):
            by_position = {str(i): name for i, name in enumerate(self.classes, first)}
            if used <= by_position.keys():
                self._note(
                    "class numbers", f"read as positions from {first} in the dataset's class list"
                )
                return by_position
        return None

    def read_text_files(self, box_layout: BoxLayout | None) -> Predictions:
        stems, names, values = [], [], []
        folders = Tree(self.path).by_folder(".txt")
        if not folders:
            raise EdgeviewerError(
                self.path, "holds no .txt files", "Give COCO results, or a folder of text files."
            )
        for file in (
            folder / name for folder, files in folders for name in files if not is_name_file(name)
        ):
            for line_number, line in numbered_lines(read_text(file)):
                row = tokens(line)
                try:
                    if len(row) < 6:
                        raise ValueError(
                            f"line {line_number} has {len(row)} values, not a class, "
                            "a box and a score"
                        )
                    values.append(
                        [number(text, f"line {line_number}: a value") for text in row[-5:]]
                    )
                except ValueError as error:
                    raise EdgeviewerError(
                        file, str(error), "With Ultralytics, pass save_conf=True."
                    ) from error
                stems.append(stem_of(file.name))
                names.append(" ".join(row[:-5]))
        images = self._images(_Column(stems), {stem: stem for stem in stems})
        boxes, scores = self._boxes_and_scores(np.array(values).reshape(-1, 5), images, box_layout)
        by_token = {name: name for name in names}
        if all(name.isdecimal() for name in by_token):
            nearby = None if self.labels else names_near(self.path)
            if nearby:
                self._note("class numbers", f"named by {nearby[0]}")
            listed = self.labels or (nearby[1] if nearby else self.classes)
            by_token = {str(index): name for index, name in enumerate(listed)}
        return self._finish(
            Detections(boxes, self._labels(_Column(names), by_token), scores), images
        )

    def _boxes_and_scores(
        self, table: Array, images: Array, layout: BoxLayout | None
    ) -> tuple[Array, Array]:
        """The score is last in YOLO's files and first in the VOC toolkit's."""
        sizes = self.dataset.sizes[images]
        if table.max(initial=0) > 1.5:
            score_first = table[:, 0].max() <= 1 < table[:, 4].max()
            boxes, scores = (
                (table[:, 1:], table[:, 0]) if score_first else (table[:, :4], table[:, 4])
            )
            return to_corners(
                boxes, layout or pixel_layout(boxes, sizes * (images >= 0)[:, None], self.path)
            ), scores
        if not sizes[images >= 0].all():
            cause = "has boxes as shares of images whose size is unknown"
            raise EdgeviewerError(self.path, cause, "Name the images' folder with --images.")
        readings = [
            (to_corners(table[:, :4], layout or "cxcywh"), table[:, 4]),
            (to_corners(table[:, 1:], layout or "cxcywh"), table[:, 0]),
        ]
        boxes, scores = min(readings, key=lambda one: np.sum(np.abs(one[0] - 0.5) > 0.55))
        return boxes * np.tile(sizes, 2), scores

    def _images(self, written: _Column, file_of: dict[str, str]) -> Array:
        """Each row's index in the dataset, or -1."""
        by_id = {str(one): index for index, one in enumerate(self.dataset.ids)}
        by_name: dict[str, int] = {}
        for index, file in enumerate(self.dataset.files):
            for key in {image_key(file), image_key(file.rpartition("/")[2])}:
                by_name[key] = -1 if key in by_name else index  # a shared name identifies nothing

        def find(one: Identifier) -> int:
            if name := file_of.get(str(one)):
                name = name.replace("\\", "/")
                return by_name.get(
                    image_key(name), by_name.get(image_key(name.rpartition("/")[2]), -1)
                )
            return by_id.get(str(one), by_name.get(image_key(str(one)), -1))

        index_of = {one: find(one) for one in written.distinct}
        if unknown := [one for one, index in index_of.items() if index < 0]:
            if len(unknown) == len(index_of):
                cause = f"is about other images than the dataset's (such as {unknown[0]})"
                raise EdgeviewerError(self.path, cause, "Check the dataset and its split.")
            self._note(
                "unknown images",
                f"predictions for {len(unknown)} images skipped, such as {unknown[0]}",
            )
        return written.as_numbers(list(index_of.values()))

    def _labels(self, written: _Column, names: dict[str, str] | None) -> Array:
        own = {str(one): index for index, one in enumerate(self.dataset.class_ids)}
        distinct = list(written.distinct)
        titles = [(names or {}).get(str(one), classes.numbered(one)) for one in distinct]
        matched = (
            classes.match_names(titles, self.dataset.classes)
            if names
            else [own.get(str(one)) for one in distinct]
        )
        labels = []
        for title, index in zip(titles, matched, strict=True):
            if index is None:
                index = len(self.classes)
                self.classes.append(title)
                if self.dataset.task:
                    self._note("unknown class", f"{title} is not in the dataset and is not scored")
            labels.append(index)
        return written.as_numbers(labels)

    def _finish(self, found: Detections, images: Array) -> Predictions:
        if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
            raise EdgeviewerError(
                self.path, "has a box or score that is not a number", "Remove those rows."
            )
        table = PerImage.grouped(found, images)
        return Predictions(table.where(table.images >= 0), self.classes, self.notes)

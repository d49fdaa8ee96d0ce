"""Predictions made elsewhere: COCO results, or a folder with a text file for each image."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Raw, Struct
from msgspec.structs import replace

from edgeviewer.core import classes
from edgeviewer.core.boxes import BoxLayout, to_corners
from edgeviewer.core.dataset import Dataset, Identifier, Note
from edgeviewer.core.documents import json_batches, read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import is_folder, read_text, storable
from edgeviewer.core.objects import Array, Detections, PerImage
from edgeviewer.datasets.coco import CocoCategory, CocoImage
from edgeviewer.datasets.label_studio_tasks import is_export
from edgeviewer.datasets.listing import head, name_file_near
from edgeviewer.datasets.prediction_images import ImageLookup
from edgeviewer.datasets.prediction_text import boxes_and_scores, holds_predictions, read_rows

Written = TypeVar("Written")

_ROUNDED_ONE = 1.01
_LEAST_BEST_PERCENT = 20  # lower scores may be margins or logits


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
    file_name: str | None = None


class _Document(Struct):
    annotations: list[Raw]
    images: list[CocoImage] = []
    categories: list[CocoCategory] = []


class _Column(Generic[Written]):
    """Ids or names as written, each stored once."""

    def __init__(self, written: Iterable[Written] = ()) -> None:
        self.distinct: dict[Written, int] = defaultdict(count().__next__)
        self._parts: list[Array] = []
        self.extend(written)

    def extend(self, written: Iterable[Written]) -> None:
        self._parts.append(np.fromiter(map(self.distinct.__getitem__, written), np.int32))

    def as_numbers(self, of_distinct: list[int]) -> Array:
        numbers: Array = np.array(of_distinct, np.int32)[np.concatenate(self._parts)]
        return numbers


def looks_like_predictions(path: Path) -> bool:
    if is_folder(path):
        return holds_predictions(path)
    start = head(path) if path.suffix.lower() == ".json" else ""
    return start.startswith("[") and '"score"' in start and not is_export(start)


def read_predictions(
    path: Path, dataset: Dataset, labels: Sequence[str] = (), box_layout: BoxLayout | None = None
) -> Predictions:
    """`labels` name the class numbers, where those are not the dataset's own."""
    if dataset.task == "classify":
        raise EdgeviewerError(
            dataset.source, "has no boxes to score against", "Open a detection dataset."
        )
    reader = _Reader(path, dataset, list(labels))
    if is_folder(path):
        return reader.read_text_files(box_layout)
    is_for_labels = dataset.format == "box text" and dataset.request.box_layout
    return reader.read_coco(box_layout if box_layout and not is_for_labels else "xywh")


class _Reader:
    def __init__(self, path: Path, dataset: Dataset, labels: list[str]) -> None:
        self.path = path
        self.dataset = dataset
        self.labels = labels
        self.classes = list(dataset.classes)
        self.notes: list[Note] = []
        self._lookup = ImageLookup(dataset)

    def _note(self, kind: str, detail: str) -> None:
        self.notes.append(Note(kind, storable(self.path), storable(detail)))

    def read_coco(self, box_layout: BoxLayout) -> Predictions:
        if head(self.path, 256).startswith("{"):
            document = read_json(self.path, _Document)
        else:
            document = _Document(read_json(self.path, list[Raw]))
        mentions = _Column[Identifier | tuple[str]]()  # an id, or a file's name in a tuple
        class_ids = _Column[Identifier]()
        boxes = np.empty((len(document.annotations), 4))
        scores = np.empty(len(document.annotations))
        done = 0
        for batch in json_batches(self.path, document.annotations, _Result):
            mentions.extend([(row.file_name,) if row.file_name else row.image_id for row in batch])
            class_ids.extend([row.category_id for row in batch])
            sides = np.fromiter(chain.from_iterable([row.bbox for row in batch]), float)
            rows = slice(done, done + len(batch))
            boxes[rows] = to_corners(sides.reshape(-1, 4), box_layout)
            scores[rows] = [row.score for row in batch]
            done += len(batch)
        images = self._coco_images(mentions, document.images)
        names = {str(category.id): str(category.name) for category in document.categories}
        known = self._match(names) if names else self._classes_of_ids(set(class_ids.distinct))
        return self._finish(Detections(boxes, self._labels(class_ids, known), scores), images)

    def _coco_images(
        self, mentions: _Column[Identifier | tuple[str]], listed: list[CocoImage]
    ) -> Array:
        """A file's name says more than an id, which each tool counts in its own way."""
        file_of = {str(image.id): image.file_name for image in listed if image.file_name}
        names = [
            mention[0] if isinstance(mention, tuple) else file_of.get(str(mention))
            for mention in mentions.distinct
        ]
        pairs = list(zip(names, map(str, mentions.distinct), strict=True))
        by_id, remark = self._lookup.by_ids([image_id for name, image_id in pairs if not name])
        if remark:
            self._note("image ids", remark)
        by_name = self._lookup.by_names([name for name in names if name], self.path)
        found = [by_name[name] if name else by_id[image_id] for name, image_id in pairs]
        self._report_unknown_images([name or image_id for name, image_id in pairs], found)
        return mentions.as_numbers(found)

    def _report_unknown_images(self, written: list[str], found: list[int]) -> None:
        unknown = [name for name, index in zip(written, found, strict=True) if index < 0]
        if unknown and len(unknown) == len(found):
            cause = f"is about other images than the dataset's (such as {unknown[0]})"
            raise EdgeviewerError(self.path, cause, "Check the dataset and its split.")
        if unknown:
            detail = f"predictions for {len(unknown)} of {len(found)} images skipped"
            self._note("unknown images", f"{detail}, such as {unknown[0]}")

    def _match(self, names: dict[str, str]) -> dict[str, int | str]:
        """Map each id to the index of the dataset's class, or to its name if there is none."""
        matched = classes.match_names(list(names.values()), self.dataset.classes)
        return {
            written: name if index is None else index
            for (written, name), index in zip(names.items(), matched, strict=True)
        }

    def _positions(self, first: int) -> dict[str, int | str]:
        return {str(first + index): index for index in range(len(self.dataset.classes))}

    def _classes_of_ids(self, ids: set[Identifier]) -> dict[str, int | str]:
        if self.labels:
            return self._match({str(index): name for index, name in enumerate(self.labels)})
        used = set(map(str, ids))
        own: dict[str, int | str] = {
            str(class_id): index for index, class_id in enumerate(self.dataset.class_ids)
        }
        own.update(self.dataset.class_aliases)
        if used <= own.keys() or not self.classes:
            return own
        if all(isinstance(written, str) and not written.isdecimal() for written in ids):
            return self._match({name: name for name in sorted(used)})
        for first in (0, 1):
            if used <= self._positions(first).keys():
                detail = f"read as positions from {first} in the dataset's class list"
                self._note("class numbers", detail)
                return self._positions(first)
        return own

    def read_text_files(self, box_layout: BoxLayout | None) -> Predictions:
        rows = read_rows(self.path)
        stems = _Column(rows.stems)
        found = list(self._lookup.by_names(list(stems.distinct), self.path).values())
        self._report_unknown_images(list(stems.distinct), found)
        images = stems.as_numbers(found)
        boxes, scores = boxes_and_scores(rows, images, self.dataset.sizes, box_layout)
        names = _Column[Identifier](rows.names)
        known = self._classes_of_words(sorted(set(rows.names)), rows.are_shares)
        return self._finish(Detections(boxes, self._labels(names, known), scores), images)

    def _classes_of_words(self, words: list[str], are_yolo: bool) -> dict[str, int | str]:
        as_names = self._match({word: word for word in words})
        if not all(word.isdecimal() for word in words):
            return as_names
        listed = self.labels
        if not listed and (name_file := name_file_near(self.path)):
            self._note("class numbers", f"named by {name_file}")
            listed = classes.parse_names(read_text(name_file))
        if listed:
            as_numbers = self._match({str(index): name for index, name in enumerate(listed)})
        else:
            as_numbers = self._positions(0)
        are_names = set(words) <= set(self.dataset.classes)
        if not are_names or all(as_names[word] == as_numbers.get(word) for word in words):
            return as_numbers
        # The dataset's names are digits too. YOLO's files always hold positions.
        if (are_yolo or self.labels) and set(words) <= as_numbers.keys():
            self._note("class numbers", "read as positions, although classes have such names")
            return as_numbers
        self._note("class numbers", "read as the classes' names, not as their positions")
        return as_names

    def _labels(self, written: _Column[Identifier], known: dict[str, int | str]) -> Array:
        labels = []
        for class_id in written.distinct:
            label = known.get(str(class_id), classes.numbered(class_id))
            if isinstance(label, str):
                if self.dataset.task:
                    self._note("unknown class", f"{label} is not in the dataset and is not scored")
                self.classes.append(label)
                label = len(self.classes) - 1
            labels.append(label)
        return written.as_numbers(labels)

    def _finish(self, found: Detections, images: Array) -> Predictions:
        if not (np.isfinite(found.boxes).all() and np.isfinite(found.scores).all()):
            raise EdgeviewerError(
                self.path, "has a box or score that is not a number", "Remove those rows."
            )
        table = PerImage.grouped(replace(found, scores=self._as_fractions(found.scores)), images)
        table = table.where(table.images >= 0)
        self._note_images_without(table)
        return Predictions(table, self.classes, self.notes)

    def _as_fractions(self, scores: Array) -> Array:
        if not len(scores) or (scores.min() >= 0 and scores.max() <= _ROUNDED_ONE):
            return scores
        if scores.min() >= 0 and _LEAST_BEST_PERCENT <= scores.max() <= 100:
            self._note("scores", "read as percentages")
            return scores / 100
        span = f"they go from {scores.min():g} to {scores.max():g}"
        self._note("scores", f"{span}; AP needs only their order, and thresholds apply as written")
        return scores

    def _note_images_without(self, found: PerImage[Detections]) -> None:
        count = len(self.dataset)
        has_objects = np.bincount(self.dataset.truth.images, minlength=count) > 0
        lacking = np.flatnonzero(has_objects & (np.bincount(found.images, minlength=count) == 0))
        if len(lacking):
            example = self.dataset.files[lacking[0]]
            detail = f"{len(lacking):,} images, such as {example}; their objects count as missed"
            self._note("images without predictions", detail)

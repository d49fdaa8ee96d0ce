"""Objects in images, held as parallel arrays."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple
from numpy.typing import NDArray

Array = NDArray[Any]
Task = Literal["detect", "classify"]


class Outcome(IntEnum):
    HIT = 0
    FALSE = 1
    MISSED = 2
    IGNORED = 3  # crowds, difficult objects, and predictions that fall on them
    UNSCORED = 4  # there are no labels to judge it by


class Mark(NamedTuple):
    """One object as it is shown: a prediction, or a labelled object, which has no score."""

    box: tuple[float, float, float, float]
    label: int
    name: str
    score: float | None
    outcome: Outcome
    row: int  # in the run's predictions, or in its truth
    iou: float = 0
    partner: int = -1  # the truth row that a prediction hit
    tag: str = ""  # a word that takes the outcome's place, such as "lost"
    remark: str = ""

    @property
    def key(self) -> tuple[bool, int]:
        return self.score is None, self.row


class Columns(Struct, frozen=True, eq=False):
    """`boxes` is [n, 4] float64 corners in image pixels; all zero for a whole-image class."""

    boxes: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype != bool:  # take() is several times faster
            return type(self)(*(column.take(rows, axis=0) for column in astuple(self)))
        return type(self)(*(column[rows] for column in astuple(self)))

    @classmethod
    def empty(cls) -> Self:
        raise NotImplementedError

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*map(astuple, (cls.empty(), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))


class Detections(Columns, frozen=True, eq=False):
    """A model's answers. A classifier's are its top classes, best first."""

    scores: Array

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros((0, 4)), np.zeros(0, np.int32), np.zeros(0))


class Truth(Columns, frozen=True, eq=False):
    """Labelled objects. `areas` may be a mask's, which COCO's size bands prefer to the box's."""

    areas: Array
    crowd: Array
    difficult: Array

    @classmethod
    def empty(cls) -> Self:
        flags = np.zeros(0, bool)
        return cls(np.zeros((0, 4)), np.zeros(0, np.int32), np.zeros(0), flags, flags)


Rows = TypeVar("Rows", bound=Columns)


class PerImage(Struct, Generic[Rows], frozen=True, eq=False):
    """The rows of many images in one table; `images` holds each row's image, ascending."""

    rows: Rows
    images: Array

    @staticmethod
    def grouped(rows: Rows, images: Array) -> "PerImage[Rows]":
        if np.all(images[1:] >= images[:-1]):
            return PerImage(rows, images.astype(np.int64))
        order = np.argsort(images, kind="stable")
        return PerImage(rows[order], images[order].astype(np.int64))

    @staticmethod
    def stack(parts: Sequence[Rows]) -> "PerImage[Rows]":
        """From the rows of images 0, 1, 2, ...; there must be at least one."""
        images = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return PerImage(type(parts[0]).concatenate(parts), images)

    def span(self, image: int) -> slice:
        return slice(*np.searchsorted(self.images, (image, image + 1)).tolist())

    def of(self, image: int) -> Rows:
        return self.rows[self.span(image)]

    def between(self, first: int, last: int) -> "PerImage[Rows]":
        """Those images' rows, not copied."""
        span = slice(self.span(first).start, self.span(last).stop)
        return PerImage(self.rows[span], self.images[span])

    def where(self, kept: Array) -> "PerImage[Rows]":
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        return PerImage(self.rows[rows], self.images[rows])

"""Why each false prediction is false, and the AP that each kind of error costs.

The kinds and their fixes are those of TIDE (Bolya, Foley, Hays and Hoffman, 2020).
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth
from edgeviewer.metrics.bootstrap import Ranked, Verdicts, resampled_ap
from edgeviewer.metrics.matching import Matches, overlapping_in_parts

NONE = -1
_BACKGROUND_IOU = 0.1


class ErrorKind(IntEnum):
    CLASS = 0
    LOCATION = 1
    BOTH = 2
    DUPLICATE = 3
    BACKGROUND = 4
    MISSED = 5

    @property
    def word(self) -> str:
        return self.name.lower()


class Errors(NamedTuple):
    """For each prediction."""

    kinds: Array
    about: Array  # the truth row that a class or location error was meant for

    def best_score(self, scores: Array, objects: int, kind: ErrorKind) -> Array:
        """For each truth row, among the errors of this kind that were meant for it."""
        best, rows = np.full(objects, -np.inf), np.flatnonzero(self.kinds == kind)
        for part in np.array_split(rows, 1 + len(rows) // 100_000):  # this holds the GIL
            np.maximum.at(best, self.about[part], scores[part])
        return best


def box_errors(
    found: PerImage[Detections], truth: PerImage[Truth], matches: Matches, iou: float
) -> Errors:
    false = matches.outcomes == Outcome.FALSE
    kinds = np.where(false, np.int8(ErrorKind.BACKGROUND), np.int8(NONE))
    about = np.full(len(kinds), NONE, np.int32)
    for near in overlapping_in_parts(found, truth, _BACKGROUND_IOU, any_class=True):
        near = near.where(false[near.found] & matches.counted[near.labelled])
        same = found.rows.labels[near.found] == truth.rows.labels[near.labelled]
        kinds[near.found] = ErrorKind.BOTH
        own, other = near.where(same).best(), near.where(~same).best()
        for kind, pairs in (  # the later kind wins
            (ErrorKind.DUPLICATE, own.where(own.iou >= iou)),
            (ErrorKind.CLASS, other.where(other.iou >= iou)),
            (ErrorKind.LOCATION, own.where(own.iou < iou)),
        ):
            kinds[pairs.found], about[pairs.found] = kind, pairs.labelled
    return Errors(kinds, about)


def class_errors(found: PerImage[Detections], truth: PerImage[Truth], matches: Matches) -> Errors:
    """A classifier has one kind."""
    false = (matches.outcomes == Outcome.FALSE) & np.isin(found.images, truth.images)
    return Errors(
        np.where(false, ErrorKind.CLASS, NONE),
        np.where(false, np.searchsorted(truth.images, found.images), NONE),
    )


def costs(
    found: PerImage[Detections],
    truth: PerImage[Truth],
    matches: Matches,
    errors: Errors,
    class_count: int,
    steps: int | None,
) -> Array:
    """[kinds, classes]: the AP gained by fixing that kind alone; NaN for a class without
    objects."""
    scores, kinds, about = found.rows.scores, errors.kinds, errors.about
    free = matches.counted & (matches.found_at == -np.inf)
    mendable = np.flatnonzero((kinds == ErrorKind.CLASS) | (kinds == ErrorKind.LOCATION))
    # Of the errors meant for an object that nothing hit, the best becomes a hit.
    mendable = mendable[free[about[mendable]]]
    mendable = mendable[np.argsort(-scores[mendable], kind="stable")]
    explained, first = np.unique(about[mendable], return_index=True)
    mended = mendable[first]
    free[explained] = False
    # Each joins its object's class as a row of its own, which counts only under its fix.
    labels = np.concatenate([found.rows.labels, truth.rows.labels[explained]])

    def fixing(kind: int) -> Verdicts:
        outcomes = np.where(kinds == kind, np.int8(Outcome.IGNORED), matches.outcomes)
        added = np.where(kinds[mended] == kind, np.int8(Outcome.HIT), np.int8(Outcome.IGNORED))
        counted = matches.counted & ~(free & (kind == ErrorKind.MISSED))
        return Verdicts(np.concatenate([outcomes, added]), counted)

    # As if one image held everything, and were drawn once.
    ranked = Ranked(
        labels, np.concatenate([scores, scores[mended]]), np.zeros(len(labels), np.int8)
    )
    objects, once = PerImage(truth.rows, np.zeros_like(truth.images)), np.ones((1, 1))
    verdicts = [fixing(kind) for kind in (*ErrorKind, len(ErrorKind))]  # the last fixes nothing
    *fixed, plain = resampled_ap(ranked, objects, verdicts, class_count, once, steps)[..., 0]
    gains: Array = np.nan_to_num(fixed) - plain
    return gains

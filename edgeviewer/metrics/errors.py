"""Why each false prediction is false, and the AP that each kind of error costs.

The kinds and their fixes are those of TIDE (Bolya, Foley, Hays and Hoffman, 2020).
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Rows, Truth
from edgeviewer.metrics.bootstrap import resampled_ap
from edgeviewer.metrics.matching import Matches, Pairs, overlapping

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

    def best_score(self, scores: Array, objects: int, *kinds: ErrorKind) -> Array:
        """For each truth row, among the errors of these kinds that were meant for it."""
        best, rows = np.full(objects, -np.inf), np.flatnonzero(np.isin(self.kinds, kinds))
        np.maximum.at(best, self.about[rows], scores[rows])
        return best


def _as_one_class(table: PerImage[Rows], rows: Array) -> PerImage[Rows]:
    labels = np.zeros(len(rows), np.int32)
    return PerImage(replace(table.rows[rows], labels=labels), table.images[rows])


def box_errors(
    found: PerImage[Detections], truth: PerImage[Truth], matches: Matches, iou: float
) -> Errors:
    false, counted = (
        np.flatnonzero(one) for one in (matches.outcomes == Outcome.FALSE, matches.counted)
    )
    near = overlapping(_as_one_class(found, false), _as_one_class(truth, counted), _BACKGROUND_IOU)
    near = Pairs(false[near.found], counted[near.labelled], near.iou)
    near = near.where(np.argsort(-near.iou, kind="stable"))
    same = found.rows.labels[near.found] == truth.rows.labels[near.labelled]

    def best(kept: Array) -> Pairs:
        pairs = near.where(kept)
        return pairs.where(np.unique(pairs.found, return_index=True)[1])

    kinds, about = np.full(len(found.rows), NONE, np.int8), np.full(len(found.rows), NONE)
    kinds[false], kinds[near.found] = ErrorKind.BACKGROUND, ErrorKind.BOTH
    own, other = best(same), best(~same)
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
    free = matches.counted & (matches.found_at == -np.inf)
    mendable = np.flatnonzero(np.isin(errors.kinds, (ErrorKind.CLASS, ErrorKind.LOCATION)))
    mendable = mendable[np.argsort(-found.rows.scores[mendable], kind="stable")]
    explained, first = np.unique(errors.about[mendable], return_index=True)
    mended = np.zeros(len(found.rows), bool)
    mended[mendable[first[free[explained]]]] = True
    free[explained] = False

    order = np.lexsort((-found.rows.scores, found.rows.labels))  # once, for all seven scorings
    rows, images = found.rows[order], found.images[order]
    kinds, about, mended = errors.kinds[order], errors.about[order], mended[order]
    once = np.ones((max(images.max(initial=0), truth.images.max(initial=0)) + 1, 1))

    def ap(fixed: ErrorKind | None) -> Array:
        outcomes, labels, chosen = matches.outcomes[order], rows.labels.copy(), kinds == fixed
        outcomes[chosen] = np.where(mended[chosen], Outcome.HIT, Outcome.IGNORED)
        labels[chosen & mended] = truth.rows.labels[about[chosen & mended]]
        counted = matches.counted & ~(free & (fixed == ErrorKind.MISSED))
        matching = matches._replace(outcomes=outcomes, counted=counted)
        table = PerImage(replace(rows, labels=labels), images)
        return resampled_ap(table, truth, [matching], class_count, once, steps)[:, 0]

    gains: Array = np.nan_to_num([ap(kind) for kind in ErrorKind]) - ap(None)
    return gains

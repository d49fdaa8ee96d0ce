"""Which prediction answers which labelled object, for all images at once.

Predictions claim objects best first, so raising a score threshold never changes the matches of
those that remain. One matching therefore serves every position of the score slider.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgeviewer.core.boxes import iou
from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth

_ROWS_AT_ONCE, _PAIRS_AT_ONCE = 20_000, 50_000  # so that the work stays in the cache


class Pairs(NamedTuple):
    """Rows of the predictions and of the truth that overlap."""

    found: Array
    labelled: Array
    iou: Array

    def where(self, kept: Array | slice) -> "Pairs":
        return Pairs(*(column[kept] for column in self))

    def best(self) -> "Pairs":
        """Of pairs in the order of `found`, each one's greatest overlap; of equal ones the
        first."""
        begins = np.diff(self.found, prepend=-1) != 0
        greatest = np.maximum.reduceat(self.iou, np.flatnonzero(begins))
        pairs = self.where(self.iou == greatest[begins.cumsum() - 1])
        return pairs.where(np.diff(pairs.found, prepend=-1) != 0)

    @staticmethod
    def joined(parts: "list[Pairs]") -> "Pairs":
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


class Matches(NamedTuple):
    outcomes: Array  # for each prediction
    ious: Array  # for each prediction: with its object, or else its best overlap within its class
    partners: Array  # for each prediction: the truth row it hit, or -1
    found_at: Array  # for each truth row: the score of its hit, or -inf
    counted: Array  # for each truth row: whether missing it is an error


def overlapping(
    found: PerImage[Detections], truth: PerImage[Truth], least: float, any_class: bool = False
) -> Pairs:
    """Pairs of one image, and of one class, whose IoU is at least `least`."""
    return Pairs.joined(list(overlapping_in_parts(found, truth, least, any_class)))


def overlapping_in_parts(
    found: PerImage[Detections], truth: PerImage[Truth], least: float, any_class: bool
) -> Iterator[Pairs]:
    """In the order of the predictions. All of one prediction's pairs are in one part."""
    keys = truth.images << 24 | truth.rows.labels * (not any_class)
    order = np.argsort(keys, kind="stable")
    keys, sides = keys[order], truth.rows.boxes[order].T.copy()
    crowd = truth.rows.crowd[order]
    for start in range(0, max(len(found.rows), 1), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        wanted = found.images[block] << 24 | found.rows.labels[block] * (not any_class)
        corners = found.rows.boxes[block].T.copy()
        starts = np.searchsorted(keys, wanted)
        counts = np.searchsorted(keys, wanted, "right") - starts
        edges = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
        for rows in np.split(np.arange(len(wanted)), edges):
            each = counts[rows]
            places = np.repeat(starts[rows] - each.cumsum() + each, each) + np.arange(each.sum())
            rows = np.repeat(rows, each)
            # Most pairs do not even share a column of pixels.
            near = np.flatnonzero(
                (corners[0][rows] < sides[2][places]) & (corners[2][rows] > sides[0][places])
            )
            rows, places = rows[near], places[near]
            overlap = iou(corners.take(rows, 1).T, sides.take(places, 1).T, crowd[places])
            yield Pairs(rows + start, order[places], overlap).where(
                np.flatnonzero(overlap >= least)
            )


def _firsts(values: Array) -> Array:
    """Marks the first occurrence of each row number."""
    places, first_at = np.arange(len(values)), np.empty(values.max(initial=0) + 1, np.int64)
    first_at[values[::-1].copy()] = places[
        ::-1
    ].copy()  # of several writes to one place, the last stays
    first: Array = first_at[values] == places
    return first


def _among(values: Array, others: Array) -> Array:
    """`np.isin` for row numbers. That one would hold the GIL."""
    marked = np.zeros(values.max(initial=0) + 1, bool)
    marked[others] = True
    found: Array = marked[values]
    return found


def claim(pairs: Pairs) -> Pairs:
    """What going down the list would give, taking each pair whose two sides are still free."""
    rounds = [pairs.where(slice(0))]
    while len(pairs.found):
        # Settled: no earlier pair wants either side.
        rounds.append(taken := pairs.where(_firsts(pairs.found) & _firsts(pairs.labelled)))
        pairs = pairs.where(
            ~(_among(pairs.found, taken.found) | _among(pairs.labelled, taken.labelled))
        )
    return Pairs.joined(rounds)


def match(
    found: PerImage[Detections],
    truth: PerImage[Truth],
    threshold: float,
    voc: bool,
    near: Pairs | None = None,
) -> Matches:
    """COCO gives a prediction its best unclaimed object; VOC its best object, claimed or not."""
    scores = found.rows.scores
    counted = ~(truth.rows.crowd | (truth.rows.difficult & voc))
    ious, close = np.zeros(len(scores), np.float32), []
    for part in [near] if near else overlapping_in_parts(found, truth, min(threshold, 0.1), False):
        best = part.best()
        ious[best.found] = best.iou
        close.append(part.where(part.iou >= threshold))
    pairs = Pairs.joined(close)
    # Of equally good objects, VOC takes the first and COCO the last.
    tie_break = pairs.labelled if voc else -pairs.labelled
    pairs = pairs.where(np.lexsort((tie_break, -pairs.iou, pairs.found, -scores[pairs.found])))
    if voc:
        pairs = pairs.where(_firsts(pairs.found))

    outcomes = np.full(len(scores), Outcome.FALSE, np.int8)
    outcomes[pairs.found[~counted[pairs.labelled]]] = Outcome.IGNORED
    partners, found_at = np.full(len(scores), -1, np.int32), np.full(len(counted), -np.inf)
    hits = claim(pairs.where(counted[pairs.labelled]))
    outcomes[hits.found], partners[hits.found], ious[hits.found] = (
        Outcome.HIT,
        hits.labelled,
        hits.iou,
    )
    found_at[hits.labelled] = scores[hits.found]
    return Matches(outcomes, ious, partners, found_at, counted)


def match_classes(found: PerImage[Detections], truth: PerImage[Truth]) -> Matches:
    """A classifier's first answer hits or is false; its other answers are not errors."""
    position = np.searchsorted(truth.images, found.images)
    labels, images = np.append(truth.rows.labels, -1), np.append(truth.images, -1)
    right = (images[position] == found.images) & (labels[position] == found.rows.labels)
    first = np.diff(found.images, prepend=-1) != 0
    outcomes = np.select([right, first], [Outcome.HIT, Outcome.FALSE], Outcome.IGNORED).astype(
        np.int8
    )
    found_at = np.full(len(truth.rows), -np.inf)
    found_at[position[right & first]] = np.inf  # no threshold takes a first answer away
    partners = np.where(right, position, -1)
    return Matches(outcomes, right.astype(float), partners, found_at, np.ones(len(found_at), bool))

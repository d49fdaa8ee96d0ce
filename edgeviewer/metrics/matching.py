"""Which prediction answers which labelled object, for all images at once.

Predictions claim objects best first, so raising a score threshold never changes the matches of
those that remain. One matching therefore serves every position of the score slider.
"""

from typing import NamedTuple

import numpy as np

from edgeviewer.core.boxes import iou
from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth

_PAIRS_AT_ONCE = 500_000


class Pairs(NamedTuple):
    """Rows of the predictions and of the truth that overlap."""

    found: Array
    labelled: Array
    iou: Array

    def where(self, kept: Array | slice) -> "Pairs":
        return Pairs(*(column[kept] for column in self))


class Matches(NamedTuple):
    outcomes: Array  # for each prediction
    ious: Array  # for each prediction: with its object, or else its best overlap within its class
    partners: Array  # for each prediction: the truth row it hit, or -1
    found_at: Array  # for each truth row: the score of its hit, or -inf
    counted: Array  # for each truth row: whether missing it is an error


def overlapping(found: PerImage[Detections], truth: PerImage[Truth], least: float) -> Pairs:
    """Pairs of one image and class whose IoU is at least `least`."""
    keys = truth.images << 24 | truth.rows.labels
    order = np.argsort(keys, kind="stable")
    wanted = found.images << 24 | found.rows.labels
    starts = np.searchsorted(keys[order], wanted)
    counts = np.searchsorted(keys[order], wanted, "right") - starts
    edges = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
    chunks = []
    for rows in np.split(np.arange(len(wanted)), edges):
        each = counts[rows]
        labelled = order[
            np.repeat(starts[rows] - each.cumsum() + each, each) + np.arange(each.sum())
        ]
        rows = np.repeat(rows, each)
        overlap = iou(
            found.rows.boxes[rows], truth.rows.boxes[labelled], truth.rows.crowd[labelled]
        )
        chunks.append(Pairs(rows, labelled, overlap).where(overlap >= least))
    return Pairs(*map(np.concatenate, zip(*chunks, strict=True)))


def _firsts(values: Array) -> Array:
    """Marks the first occurrence of each value."""
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first


def claim(pairs: Pairs) -> Pairs:
    """What going down the list would give, taking each pair whose two sides are still free."""
    rounds = [pairs.where(slice(0))]
    while len(pairs.found):
        # Settled: no earlier pair wants either side.
        rounds.append(taken := pairs.where(_firsts(pairs.found) & _firsts(pairs.labelled)))
        pairs = pairs.where(
            ~(np.isin(pairs.found, taken.found) | np.isin(pairs.labelled, taken.labelled))
        )
    return Pairs(*map(np.concatenate, zip(*rounds, strict=True)))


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
    pairs = near or overlapping(found, truth, min(threshold, 0.1))
    ious = np.zeros(len(scores))
    np.maximum.at(ious, pairs.found, pairs.iou)
    pairs = pairs.where(pairs.iou >= threshold)
    # Of equally good objects, VOC takes the first and COCO the last.
    tie_break = pairs.labelled if voc else -pairs.labelled
    pairs = pairs.where(np.lexsort((tie_break, -pairs.iou, pairs.found, -scores[pairs.found])))
    if voc:
        pairs = pairs.where(_firsts(pairs.found))

    outcomes = np.full(len(scores), Outcome.FALSE, np.int8)
    outcomes[pairs.found[~counted[pairs.labelled]]] = Outcome.IGNORED
    partners, found_at = np.full(len(scores), -1), np.full(len(counted), -np.inf)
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

"""What became of each object between two sets of predictions. It needs no labels."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Detections, PerImage, Truth
from edgeviewer.metrics.matching import Pairs, claim, overlapping

SAME_OBJECT_IOU, MOVED_BELOW_IOU, RESCORED_FROM = 0.5, 0.85, 0.1


class Change(IntEnum):
    SAME = 0
    LOST = 1
    GAINED = 2
    RELABELLED = 3
    MOVED = 4
    RESCORED = 5

    @property
    def word(self) -> str:
        return self.name.lower().replace("rescored", "re-scored")


class Changes(NamedTuple):
    """A row for each object that reaches the threshold on either side, in the order of images."""

    images: Array
    kinds: Array
    before: Array  # its row in the first predictions, or -1
    after: Array
    weights: Array  # its higher score
    damage: Array  # from 0, to its weight if nothing of it is left

    @property
    def agreement(self) -> float:
        """1 where both sides are identical, 0 where they have nothing in common."""
        if total := self.weights.sum():
            return float(1 - self.damage.sum() / total)
        # With every score at zero, objects count alike.
        return float(np.mean(self.kinds == Change.SAME)) if len(self.kinds) else 1.0

    def counts(self) -> dict[str, int]:
        return {kind.name.lower(): int((self.kinds == kind).sum()) for kind in Change}

    def of(self, image: int) -> "Changes":
        span = slice(*np.searchsorted(self.images, (image, image + 1)))
        return Changes(*(column[span] for column in self))


def top_answers(found: PerImage[Detections]) -> PerImage[Detections]:
    """A classifier's first answers as objects that fill the image; the others never count."""
    first = np.diff(found.images, prepend=-1) != 0
    boxes = np.tile([0.0, 0, 1, 1], (len(first), 1))
    scores = np.where(first, found.rows.scores.clip(min=0), -1)  # logits may be negative
    return PerImage(Detections(boxes, found.rows.labels, scores), found.images)


def _pair_up(
    before: PerImage[Detections],
    after: PerImage[Detections],
    rows: tuple[Array, Array],
    any_class: bool,
) -> Pairs:
    ours, theirs = before.rows[rows[0]], after.rows[rows[1]]
    unflagged = np.zeros(len(theirs), bool)
    pairs = overlapping(
        PerImage(ours, before.images[rows[0]]),
        PerImage(
            Truth(theirs.boxes, theirs.labels, theirs.scores, unflagged, unflagged),
            after.images[rows[1]],
        ),
        SAME_OBJECT_IOU,
        any_class,
    )
    likeness = pairs.iou - np.abs(ours.scores[pairs.found] - theirs.scores[pairs.labelled])
    pairs = claim(pairs.where(np.argsort(-likeness, kind="stable")))
    return Pairs(rows[0][pairs.found], rows[1][pairs.labelled], pairs.iou)


def changes(before: PerImage[Detections], after: PerImage[Detections], threshold: float) -> Changes:
    """An object that only slips across the threshold is still the same object."""
    scores = before.rows.scores, after.rows.scores
    free = [np.ones(len(one), bool) for one in scores]
    rounds = []
    near = max(threshold - RESCORED_FROM, 0)
    for floors, any_class in (
        ((threshold,) * 2, False),
        ((threshold,) * 2, True),
        ((threshold, near), False),
        ((near, threshold), False),
    ):
        first, second = (
            np.flatnonzero(free[side] & (scores[side] >= floors[side])) for side in (0, 1)
        )
        pairs = _pair_up(before, after, (first, second), any_class)
        if floors[0] != floors[1]:
            pairs = pairs.where(
                np.abs(scores[0][pairs.found] - scores[1][pairs.labelled]) < RESCORED_FROM
            )
        free[0][pairs.found] = free[1][pairs.labelled] = False
        rounds.append(pairs)
    ours, theirs, overlap = map(np.concatenate, zip(*rounds, strict=True))
    weight, gap = (
        np.maximum(scores[0][ours], scores[1][theirs]),
        np.abs(scores[0][ours] - scores[1][theirs]),
    )
    relabelled = before.rows.labels[ours] != after.rows.labels[theirs]
    kinds = np.select(
        [relabelled, overlap < MOVED_BELOW_IOU, gap >= RESCORED_FROM],
        [Change.RELABELLED, Change.MOVED, Change.RESCORED],
        Change.SAME,
    )
    damage = np.where(relabelled, weight, weight - (weight - gap) * overlap.round(9))
    lost, gained = (np.flatnonzero(free[side] & (scores[side] >= threshold)) for side in (0, 1))
    parts = (
        (before.images[ours], kinds, ours, theirs, weight, damage),
        (
            before.images[lost],
            np.full(len(lost), Change.LOST),
            lost,
            np.full(len(lost), -1),
            *[scores[0][lost]] * 2,
        ),
        (
            after.images[gained],
            np.full(len(gained), Change.GAINED),
            np.full(len(gained), -1),
            gained,
            *[scores[1][gained]] * 2,
        ),
    )
    table = Changes(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((-table.damage, table.images))
    return Changes(*(column[order] for column in table))


def agreement(reference: list[Detections], other: list[Detections], has_boxes: bool) -> float:
    """Over the confident detections or, where the images have few, over the best there are."""
    count = min(len(reference), len(other))
    before, after = PerImage.stack(reference[:count]), PerImage.stack(other[:count])
    if not has_boxes:
        return changes(top_answers(before), top_answers(after), 0).agreement
    best = np.sort(before.rows.scores)[-count:]
    return changes(before, after, min(0.25, best.min(initial=1))).agreement

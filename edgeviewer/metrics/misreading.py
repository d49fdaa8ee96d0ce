"""Signs that predictions are right but were read wrongly: other class ids, another box layout."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.boxes import BoxLayout, to_corners, to_xywh
from edgeviewer.core.objects import Detections, PerImage, Truth
from edgeviewer.metrics.matching import Pairs, claim, overlapping

_SAME_OBJECT_IOU = 0.5
_FEWEST_OBJECTS = 5
_LEAST_SHARE = 0.2  # of the objects that a box lands on; real confusions stay far below it
_CLEAR_MAJORITY = 0.7


class Landing(NamedTuple):
    """Most boxes of the class `predicted` land on objects of the class `actual`."""

    predicted: int
    actual: int
    objects: int


def _located(found: PerImage[Detections], truth: PerImage[Truth]) -> Pairs:
    """Pair each object with the most confident box on it, whatever its class."""
    pairs = overlapping(found, truth, _SAME_OBJECT_IOU, any_class=True)
    pairs = pairs.where(~truth.rows.crowd[pairs.labelled])
    other_class = found.rows.labels[pairs.found] != truth.rows.labels[pairs.labelled]
    return claim(pairs.where(np.lexsort((other_class, -found.rows.scores[pairs.found]))))


def wrong_landings(found: PerImage[Detections], truth: PerImage[Truth]) -> list[Landing]:
    """Return the classes that stand for another, commonest first; none if they are too rare."""
    pairs = _located(found, truth)
    votes: dict[int, Counter[int]] = defaultdict(Counter)
    predicted_labels = found.rows.labels[pairs.found].tolist()
    actual_labels = truth.rows.labels[pairs.labelled].tolist()
    for predicted, actual in zip(predicted_labels, actual_labels, strict=True):
        votes[predicted][actual] += 1
    landings = []
    for predicted, tally in votes.items():
        ((actual, count),) = tally.most_common(1)
        if actual != predicted and count >= max(2, _CLEAR_MAJORITY * tally.total()):
            landings.append(Landing(predicted, actual, count))
    misread = sum(landing.objects for landing in landings)
    if misread < max(_FEWEST_OBJECTS, _LEAST_SHARE * len(pairs.found)):
        return []
    return sorted(landings, key=lambda landing: -landing.objects)


def locates_most(found: PerImage[Detections], truth: PerImage[Truth]) -> bool:
    return 2 * len(_located(found, truth).found) > len(truth.rows)


def better_layout(found: PerImage[Detections], truth: PerImage[Truth]) -> BoxLayout | None:
    """Return a layout in which the numbers read as xywh would land on twice as many objects."""
    if locates_most(found, truth):
        return None
    located = len(_located(found, truth).found)
    written = to_xywh(found.rows.boxes)
    layouts: tuple[BoxLayout, ...] = ("xyxy", "cxcywh", "yxyx")
    for layout in layouts:
        reread = PerImage(replace(found.rows, boxes=to_corners(written, layout)), found.images)
        if len(_located(reread, truth).found) >= max(_FEWEST_OBJECTS, 2 * located):
            return layout
    return None

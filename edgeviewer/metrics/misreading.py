"""Signs that predictions are right but were read wrongly: other class ids, another box layout."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.boxes import BoxLayout, to_corners, to_xywh
from edgeviewer.core.objects import Array, Detections, PerImage, Truth
from edgeviewer.metrics.matching import Pairs, claim, overlapping

_SAME_OBJECT_IOU = 0.5
_FEWEST_OBJECTS = 5
_LEAST_SHARE = 0.2  # of the objects that a box lands on; real confusions stay far below it
_CLEAR_MAJORITY = 0.7
_CHANCE = 1e-4

Votes = Counter[tuple[int, int]]  # located objects, by predicted and actual class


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


def _votes(found: PerImage[Detections], truth: PerImage[Truth]) -> Votes:
    pairs = _located(found, truth)
    predicted = found.rows.labels[pairs.found].tolist()
    actual = truth.rows.labels[pairs.labelled].tolist()
    return Counter(zip(predicted, actual, strict=True))


def _totals(votes: Votes) -> tuple[Counter[int], Counter[int]]:
    """Count the located objects by their predicted class, and by their actual one."""
    by_predicted = Counter[int]()
    by_actual = Counter[int]()
    for (predicted, actual), count in votes.items():
        by_predicted[predicted] += count
        by_actual[actual] += count
    return by_predicted, by_actual


def _landings(votes: Votes) -> list[Landing]:
    by_predicted, _ = _totals(votes)
    return [
        Landing(predicted, actual, count)
        for (predicted, actual), count in votes.most_common()
        if actual != predicted and count >= max(2, _CLEAR_MAJORITY * by_predicted[predicted])
    ]


def _unless_rare(landings: list[Landing], votes: Votes) -> list[Landing]:
    misread = sum(landing.objects for landing in landings)
    return landings if misread >= max(_FEWEST_OBJECTS, _LEAST_SHARE * votes.total()) else []


def wrong_landings(found: PerImage[Detections], truth: PerImage[Truth]) -> list[Landing]:
    """Return the classes that stand for another, commonest first; none if they are too rare."""
    votes = _votes(found, truth)
    return _unless_rare(_landings(votes), votes)


def exchanged_classes(found: PerImage[Detections], truth: PerImage[Truth]) -> list[Landing]:
    """Return the wrong landings that a weak model does not explain.

    Such a class takes most objects of the other class, and leaves most of its own to others.
    """
    votes = _votes(found, truth)
    _, by_actual = _totals(votes)

    def is_exchanged(landing: Landing) -> bool:
        own = by_actual[landing.predicted]
        given_away = own - votes[landing.predicted, landing.predicted]
        takes_most = landing.objects >= _CLEAR_MAJORITY * by_actual[landing.actual]
        return takes_most and given_away >= max(1, _CLEAR_MAJORITY * own)

    return _unless_rare(list(filter(is_exchanged, _landings(votes))), votes)


def stops_short(has_predictions: Array) -> bool:
    """Tell whether the first or last images lack predictions, more of them than chance explains."""
    answered = np.flatnonzero(has_predictions)
    if not len(answered):
        return False
    between = answered[-1] - answered[0] + 1
    usual_gap = (between - len(answered) + 1) / (between + 2)
    longest_end = max(answered[0], len(has_predictions) - 1 - answered[-1])
    return bool(longest_end >= _FEWEST_OBJECTS and usual_gap**longest_end < _CHANCE)


def locates_most(found: PerImage[Detections], truth: PerImage[Truth]) -> bool:
    return 2 * len(_located(found, truth).found) > len(truth.rows)


def better_layout(found: PerImage[Detections], truth: PerImage[Truth]) -> BoxLayout | None:
    """Return a layout in which the numbers read as xywh would land on twice as many objects."""
    located = len(_located(found, truth).found)
    if 2 * located > len(truth.rows):
        return None
    written = to_xywh(found.rows.boxes)
    layouts: tuple[BoxLayout, ...] = ("xyxy", "cxcywh", "yxyx")
    for layout in layouts:
        reread = PerImage(replace(found.rows, boxes=to_corners(written, layout)), found.images)
        if len(_located(reread, truth).found) >= max(_FEWEST_OBJECTS, 2 * located):
            return layout
    return None

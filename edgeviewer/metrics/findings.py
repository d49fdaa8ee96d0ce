"""A run's objects as one table. Every count is taken from it, and so is every grid of crops."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgeviewer.core.boxes import areas
from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth
from edgeviewer.metrics import errors
from edgeviewer.metrics.errors import NONE, ErrorKind
from edgeviewer.metrics.matching import Matches

THRESHOLDS = np.arange(101) / 100
SIZES = ("small", "medium", "large")
SUSPECT_FROM = 0.7
_SIZE_EDGES = (32**2, 96**2)
_ROWS_AT_ONCE = 200_000


class Objects(NamedTuple):
    """Predictions that reach a threshold, and the labelled objects that none of them hit.

    `actual` and `predicted` are the cell of the confusion matrix, with NONE for no match.
    """

    images: Array
    rows: Array
    is_truth: Array
    labels: Array
    scores: Array  # NaN for truth
    outcomes: Array
    kinds: Array
    sizes: Array
    actual: Array
    predicted: Array

    def where(self, kept: Array | slice) -> "Objects":
        return Objects(*(column[kept] for column in self))

    @property
    def suspect(self) -> Array:
        """Where the model is this sure, the label is often what is wrong or absent."""
        against = (self.kinds == ErrorKind.CLASS) | (self.kinds == ErrorKind.BACKGROUND)
        sure: Array = against & (self.scores >= SUSPECT_FROM)
        return sure

    def confusions(self) -> dict[tuple[int, int], int]:
        """The cells that are not empty, fullest first."""
        width = int(self.labels.max(initial=0) + self.actual.max(initial=0)) + 2
        keys = (self.actual.astype(np.int64) + 1) * width + self.predicted + 1
        cells, counts = np.unique(keys[keys > 0], return_counts=True)
        order = np.argsort(-counts, kind="stable")
        actual, predicted = ((side - 1).tolist() for side in np.divmod(cells[order], width))
        return dict(zip(zip(actual, predicted, strict=True), counts[order].tolist(), strict=True))


class Curves(NamedTuple):
    """At each of THRESHOLDS. A share of no predictions, or of no objects, is NaN."""

    precision: Array
    recall: Array
    f1: Array

    @property
    def best(self) -> float:
        return float(THRESHOLDS[np.nan_to_num(self.f1).argmax()])


class Findings:
    def __init__(
        self,
        found: PerImage[Detections],
        truth: PerImage[Truth],
        matches: Matches,
        class_count: int,
        iou: float | None,
        recall_steps: int | None,
    ) -> None:
        """`iou` is None for a classifier."""
        self._found, self._truth, self._matches = found, truth, matches
        self._class_count, self._steps, self._classifies = class_count, recall_steps, iou is None
        self._errors = (
            errors.box_errors(found, truth, matches, iou)
            if iou
            else errors.class_errors(found, truth, matches)
        )
        self._confused_at, self._misplaced_at = (
            self._errors.best_score(found.rows.scores, len(truth.rows), kind)
            for kind in (ErrorKind.CLASS, ErrorKind.LOCATION)
        )
        self._last: tuple[float, Objects] | None = None

    def at(self, threshold: float) -> Objects:
        last = self._last  # read once: an export's thread may ask for another threshold
        if not last or last[0] != threshold:
            both = zip(self._predictions(threshold), self._unanswered(threshold), strict=True)
            self._last = last = threshold, Objects(*map(np.concatenate, both))
        return last[1]

    def _predictions(self, threshold: float) -> Objects:
        found = self._found.rows
        rows = np.flatnonzero(
            np.diff(self._found.images, prepend=-1)
            if self._classifies
            else found.scores >= threshold
        )
        labels, outcomes, kinds = (
            found.labels[rows],
            self._matches.outcomes[rows],
            self._errors.kinds[rows],
        )
        meant = np.append(self._truth.rows.labels, NONE)[self._errors.about[rows]]
        return Objects(
            self._found.images[rows],
            rows,
            np.zeros(len(rows), bool),
            labels,
            found.scores[rows],
            outcomes,
            kinds,
            np.searchsorted(_SIZE_EDGES, areas(found.boxes.take(rows, 0))),
            np.select([outcomes == Outcome.HIT, kinds == ErrorKind.CLASS], [labels, meant], NONE),
            np.where(outcomes <= Outcome.FALSE, labels, NONE),
        )

    def _unanswered(self, threshold: float) -> Objects:
        truth, matches = self._truth.rows, self._matches
        rows = np.flatnonzero(
            (matches.found_at < threshold) & ~(matches.counted & self._classifies) & ~truth.crowd
        )
        missed = matches.counted[rows]
        unmatched = missed & (self._confused_at[rows] < threshold)
        return Objects(
            self._truth.images[rows],
            rows,
            np.ones(len(rows), bool),
            truth.labels[rows],
            np.full(len(rows), np.nan),
            np.where(missed, Outcome.MISSED, Outcome.UNSCORED).astype(np.int8),
            np.where(
                unmatched & (self._misplaced_at[rows] < threshold), ErrorKind.MISSED, NONE
            ).astype(np.int8),
            np.searchsorted(_SIZE_EDGES, truth.areas[rows]),
            np.where(unmatched, truth.labels[rows], NONE),
            np.full(len(rows), NONE),
        )

    @cached_property
    def _costs(self) -> Array:
        return errors.costs(
            self._found, self._truth, self._matches, self._errors, self._class_count, self._steps
        )

    def costs(self, label: int | None = None) -> dict[ErrorKind, float]:
        """Over all detections, whatever the threshold. Empty where there is no AP."""
        if self._classifies:
            return {}
        gains = self._costs if label is None else self._costs[:, [label]]
        gains = gains[:, ~np.isnan(gains[0])]
        return (
            dict(zip(ErrorKind, gains.mean(axis=1).clip(0).tolist(), strict=True))
            if gains.size
            else {}
        )

    @cached_property
    def _reaching(self) -> Array:
        """[hits and false, classes, THRESHOLDS]"""
        counts = np.zeros((2, self._class_count, len(THRESHOLDS)), np.int64)
        for start in range(0, len(self._found.rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            found, outcomes = self._found.rows[block], self._matches.outcomes[block]
            bins = np.searchsorted(THRESHOLDS, found.scores, "right") - 1
            judged = (outcomes <= Outcome.FALSE) & (bins >= 0)
            cells = (outcomes[judged], found.labels[judged], bins[judged])
            np.add.at(counts.reshape(-1), np.ravel_multi_index(cells, counts.shape), 1)
        return counts[..., ::-1].cumsum(axis=-1)[..., ::-1]

    def curves(self, label: int | None = None) -> Curves:
        """Without a class, the objects of all classes are pooled."""
        hits, false = self._reaching.sum(axis=1) if label is None else self._reaching[:, label]
        labels = self._truth.rows.labels[self._matches.counted]
        objects = len(labels) if label is None else int((labels == label).sum())
        return Curves(
            _share(hits, hits + false),
            _share(hits, np.full(len(hits), objects)),
            _share(2 * hits, hits + false + objects),
        )


def _share(part: Array, whole: Array) -> Array:
    share: Array = part / np.where(whole, whole, np.nan)
    return share

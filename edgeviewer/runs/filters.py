"""Choosing a run's images by what is in them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Outcome
from edgeviewer.metrics.changes import Change
from edgeviewer.metrics.errors import NONE, ErrorKind
from edgeviewer.metrics.findings import Objects
from edgeviewer.metrics.latency import step_ms
from edgeviewer.runs.evaluation import Evaluation


class LatencyRange(NamedTuple):
    step: str
    alone: bool
    low_ms: float
    high_ms: float


class ImageFilter(NamedTuple):
    """All the conditions that are set must hold."""

    label: int | None = None
    latency: LatencyRange | None = None
    mistakes: bool = False
    failed: bool = False
    name: str = ""
    change: Change | None = None  # while two runs are compared
    starred: bool = False
    worst_first: bool = False
    # An image passes the rest if one of its objects does.
    outcome: Outcome | None = None
    kind: ErrorKind | None = None
    cell: tuple[int, int] | None = None  # of the confusion matrix: labelled, predicted
    suspect: bool = False
    size: int | None = None
    scores: tuple[float, float] | None = None

    @property
    def picks_objects(self) -> bool:
        others = self.outcome, self.kind, self.cell, self.size, self.scores
        return self.suspect or any(one is not None for one in others)

    def without_errors(self) -> "ImageFilter":
        return self._replace(outcome=None, kind=None, cell=None, suspect=False)


def class_name(evaluation: Evaluation, label: int) -> str:
    return "(no match)" if label == NONE else evaluation.classes[label]


def cell_name(evaluation: Evaluation, cell: tuple[int, int]) -> str:
    return " → ".join(class_name(evaluation, label) for label in cell)


class Tally(NamedTuple):
    """Counts for each image."""

    shown: Array
    hits: Array
    false: Array
    missed: Array
    threshold: float

    @property
    def mistakes(self) -> Array:
        total: Array = self.false + self.missed
        return total


def tally(evaluation: Evaluation, threshold: float, label: int | None = None) -> Tally:
    found, truth, matches = evaluation.found, evaluation.dataset.truth, evaluation.matches
    classifies = evaluation.task == "classify"
    shown = np.flatnonzero(
        np.diff(found.images, prepend=-1) if classifies else found.rows.scores >= threshold
    )
    missed = matches.counted & (matches.found_at < threshold)
    if label is not None and not classifies:
        shown = shown[found.rows.labels[shown] == label]
        missed &= truth.rows.labels == label
    images, outcomes = found.images[shown], matches.outcomes[shown]
    groups = (
        images,
        images[outcomes == Outcome.HIT],
        images[outcomes == Outcome.FALSE],
        truth.images[missed & (not classifies)],
    )
    total, hits, false, unanswered = (
        np.bincount(one, minlength=len(evaluation.dataset)) for one in groups
    )
    return Tally(total, hits, false, unanswered, threshold)


def _among(evaluation: Evaluation, images: Array | Collection[int]) -> Array:
    marked = np.zeros(len(evaluation.dataset), bool)
    marked[images if isinstance(images, np.ndarray) else list(images)] = True
    return marked


def whole_images(evaluation: Evaluation, wanted: ImageFilter, stars: Collection[int]) -> Array:
    """Mark the images left by name, stars, latency or failure, which are those that figures cover.

    The other filters pick images by their objects or their mistakes, and accuracy on images that
    were picked for being wrong says nothing about a model.
    """
    results, kept = evaluation.run.results, np.ones(len(evaluation.dataset), bool)
    if wanted.latency:
        step, alone, low, high = wanted.latency
        times = step_ms(results.timings_ns, step, evaluation.steps)
        kept &= _among(
            evaluation, results.done[(results.alone == alone) & (times >= low) & (times < high)]
        )
    if wanted.failed:
        kept &= _among(evaluation, evaluation.failures)
    if wanted.starred:
        kept &= _among(evaluation, stars)
    if text := wanted.name.strip().casefold():
        kept &= [text in file.casefold() for file in evaluation.dataset.files]
    return kept


def objects(
    evaluation: Evaluation, wanted: ImageFilter, threshold: float, stars: Collection[int] = ()
) -> Objects:
    """A class takes in the objects that are mistaken for it, and those mistaken for another."""
    table = evaluation.findings.at(threshold)
    kept = whole_images(evaluation, wanted, stars)[table.images]
    if wanted.label is not None:
        kept &= (table.labels == wanted.label) | (table.actual == wanted.label)
    actual, predicted = wanted.cell or (None, None)
    for column, value in (
        (table.outcomes, wanted.outcome),
        (table.kinds, wanted.kind),
        (table.sizes, wanted.size),
        (table.actual, actual),
        (table.predicted, predicted),
    ):
        if value is not None:
            kept &= column == value
    if wanted.scores:
        low, high = wanted.scores
        kept &= (table.scores >= low) & ((table.scores < high) | (high >= 1))
    if wanted.mistakes:
        kept &= (table.outcomes == Outcome.FALSE) | (table.outcomes == Outcome.MISSED)
    if wanted.suspect:
        kept &= table.suspect
    return table if kept.all() else table.where(np.flatnonzero(kept))


def most_striking_first(table: Objects) -> Objects:
    """Predictions by score, and then the labelled objects."""
    return table.where(np.argsort(-table.scores))


def select(
    evaluation: Evaluation, wanted: ImageFilter, counts: Tally, stars: Collection[int] = ()
) -> Array:
    """Image indexes. `counts` is the tally for the filter's class."""
    if wanted.picks_objects:
        kept = _among(evaluation, objects(evaluation, wanted, counts.threshold, stars).images)
    else:
        kept, truth = whole_images(evaluation, wanted, stars), evaluation.dataset.truth
        if wanted.label is not None:
            labelled = _among(evaluation, truth.images[truth.rows.labels == wanted.label])
            kept &= labelled | ((counts.shown > 0) & (evaluation.task == "detect"))
        if wanted.mistakes:
            kept &= counts.mistakes > 0
    images = np.flatnonzero(kept)
    return (
        images[np.argsort(-counts.mistakes[images], kind="stable")]
        if wanted.worst_first
        else images
    )

"""Choosing a run's images by what is in them."""

from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Outcome
from edgeviewer.metrics.changes import Change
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


class Tally(NamedTuple):
    """Counts for each image."""

    shown: Array
    hits: Array
    false: Array
    missed: Array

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
    return Tally(*(np.bincount(group, minlength=len(evaluation.dataset)) for group in groups))


def select(evaluation: Evaluation, wanted: ImageFilter, counts: Tally) -> Array:
    """Image indexes, ascending. `counts` is the tally for the filter's class."""
    dataset, results = evaluation.dataset, evaluation.run.results
    kept = np.ones(len(dataset), bool)

    def keep(images: Array | list[int]) -> None:
        kept[np.bincount(np.asarray(images, np.int64), minlength=len(kept)) == 0] = False

    if wanted.label is not None:
        labelled = dataset.truth.images[dataset.truth.rows.labels == wanted.label]
        keep(
            labelled
            if evaluation.task == "classify"
            else np.append(labelled, np.flatnonzero(counts.shown))
        )
    if wanted.latency:
        step, alone, low, high = wanted.latency
        times = step_ms(results.timings_ns, step, evaluation.steps)
        keep(results.done[(results.alone == alone) & (times >= low) & (times < high)])
    if wanted.mistakes:
        kept &= counts.mistakes > 0
    if wanted.failed:
        keep(list(evaluation.failures))
    if text := wanted.name.strip().casefold():
        keep([index for index, file in enumerate(dataset.files) if text in file.casefold()])
    return np.flatnonzero(kept)

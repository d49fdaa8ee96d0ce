"""How sure a difference in accuracy is: both runs are scored on the same resamples of the
images."""

from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array, Outcome, PerImage, Truth
from edgeviewer.metrics.matching import Matches

RESAMPLES = 200
_CELLS_AT_ONCE = 20_000_000  # predictions times resamples
FEWEST_IMAGES = 5  # resamples of fewer hardly differ, so any change would look certain


class Interval(NamedTuple):
    """Holds 95% of the resamples."""

    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 1e-9 or self.high < -1e-9


def interval(differences: Array) -> Interval | None:
    defined = differences[~np.isnan(differences)]
    return Interval(*np.percentile(defined, (2.5, 97.5)).tolist()) if len(defined) else None


def image_weights(chosen: Array, resamples: int = RESAMPLES) -> Array:
    """[images, resamples]: how often each of the `chosen` images is drawn.

    Always the same draws.
    """
    count, weights = int(chosen.sum()), np.zeros((len(chosen), resamples), np.float32)
    weights[chosen] = (
        np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples).T
    )
    return weights


class Ranked(NamedTuple):
    """What AP needs of each prediction."""

    labels: Array
    scores: Array
    images: Array


class Verdicts(NamedTuple):
    outcomes: Array  # for each prediction
    counted: Array  # for each truth row


def rows_by_class(labels: Array, class_count: int) -> list[Array]:
    # A stable sort of 16 bits or fewer is a radix sort.
    order = np.argsort(labels.astype(np.min_scalar_type(class_count)), kind="stable")
    return np.split(order, np.bincount(labels, minlength=class_count).cumsum()[:-1])


def resampled_ap(
    found: Ranked,
    truth: PerImage[Truth],
    verdicts: list[Verdicts],
    class_count: int,
    weights: Array,
    steps: int | None,
    image_ranks: Array | None = None,
) -> Array:
    """Return [verdicts, classes, resamples], at `steps` + 1 recalls or over the whole curve.

    `image_ranks` orders equal scores.
    """
    result = np.full((len(verdicts), class_count, weights.shape[1]), np.nan)
    by_class = (rows_by_class(one.labels, class_count) for one in (found, truth.rows))
    for label, (rows, labelled) in enumerate(zip(*by_class, strict=True)):
        if not len(labelled):
            continue
        if image_ranks is not None:
            rows = rows[np.argsort(image_ranks[found.images[rows]], kind="stable")]
        rows = rows[np.argsort(-found.scores[rows], kind="stable")]
        images, outcomes = found.images[rows], [one.outcomes[rows] for one in verdicts]
        counted = np.array([one.counted[labelled] for one in verdicts], weights.dtype)
        width = max(1, _CELLS_AT_ONCE // (len(rows) + len(labelled)))
        for start in range(0, weights.shape[1], width):
            some = np.ascontiguousarray(weights[:, start : start + width])
            drawn, objects = some.take(images, 0), counted @ some.take(truth.images[labelled], 0)
            seen = drawn.cumsum(axis=0)
            each = [
                _ap(drawn, seen, *one, steps)
                for one in zip(outcomes, np.maximum(objects, 1), strict=True)
            ]
            result[:, label, start : start + width] = np.where(objects > 0, each, np.nan)
    return result


def _ap(drawn: Array, seen: Array, outcomes: Array, objects: Array, steps: int | None) -> Array:
    hits, ignored = (
        np.flatnonzero(outcomes == Outcome.HIT),
        np.flatnonzero(outcomes > Outcome.FALSE),
    )
    passed_over = np.vstack([np.zeros_like(objects), drawn[ignored].cumsum(axis=0)])[
        np.searchsorted(ignored, hits)
    ]
    right = drawn[hits].cumsum(axis=0)
    envelope = np.maximum.accumulate((right / np.maximum(seen[hits] - passed_over, 1))[::-1])[::-1]
    reached = right / objects if steps is None else (right * steps // objects + 1) / (steps + 1)
    area: Array = (envelope * np.diff(reached, axis=0, prepend=0)).sum(axis=0)
    return area


def resampled_top1(
    truth: PerImage[Truth], matches: Matches, class_count: int, weights: Array
) -> tuple[Array, Array]:
    """For each class, and overall."""
    drawn, (right, total) = weights[truth.images], np.zeros((2, class_count, weights.shape[1]))
    np.add.at(total, truth.rows.labels, drawn)
    np.add.at(right, truth.rows.labels, drawn * (matches.found_at > 0)[:, None])
    return right / np.where(total, total, np.nan), right.sum(axis=0) / np.maximum(
        total.sum(axis=0), 1
    )


def mean_of_classes(per_class: Array) -> Array:
    defined = (~np.isnan(per_class)).sum(axis=0)
    mean: Array = np.nansum(per_class, axis=0) / np.where(defined, defined, np.nan)
    return mean

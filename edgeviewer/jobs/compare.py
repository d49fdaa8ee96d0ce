"""The limits that make a comparison pass or fail."""

from typing import NamedTuple

from edgeviewer.metrics.bootstrap import FEWEST_IMAGES
from edgeviewer.runs.comparison import Comparison

_ROUNDING = 1e-9


class Limits(NamedTuple):
    max_drop: float | None = None  # in points of AP or top-1
    min_agreement: float | None = None
    max_slowdown: float | None = None


def breaches(comparison: Comparison, limits: Limits, threshold: float) -> list[str]:
    """Say why the comparison fails. A limit that cannot be checked is not met."""
    if limits == Limits():
        return []
    found = [_missing_images(comparison)]
    if limits.max_drop is not None:
        found.append(_drop(comparison, limits.max_drop))
    if limits.min_agreement is not None:
        found.append(_disagreement(comparison, limits.min_agreement, threshold))
    if limits.max_slowdown is not None:
        found.append(_slowdown(comparison, limits.max_slowdown))
    return [breach for breach in found if breach]


def _missing_images(comparison: Comparison) -> str:
    first, second = (evaluation.run for evaluation in comparison.originals)
    if not first.complete or not second.complete:
        return f"The {'second' if first.complete else 'first'} run is incomplete."
    wanted = len(first.results.done)
    if missing := wanted - len(comparison.images):
        return f"The second run lacks or failed on {missing:,} of the first's {wanted:,} images."
    return ""


def _drop(comparison: Comparison, max_drop: float) -> str:
    if doubt := comparison.originals[0].doubt:
        return f"The first run's accuracy is in doubt, so the drop is unknown. {doubt}"
    if not comparison.accuracy:
        return "There are no labels, so the drop in accuracy is unknown."
    overall = comparison.accuracy[0]
    drop = -100 * overall.change
    if not drop <= max_drop + _ROUNDING:
        return f"Accuracy drops by {drop:.2f} points, more than {max_drop:g}."
    if doubt := comparison.originals[1].doubt:
        return f"The second run's accuracy is in doubt, so the drop is unknown. {doubt}"
    if not overall.interval:
        return f"A drop in accuracy cannot be judged on fewer than {FEWEST_IMAGES} images."
    return ""


def _disagreement(comparison: Comparison, min_agreement: float, threshold: float) -> str:
    changes = comparison.changes(threshold)
    if not len(changes.kinds):
        return f"Neither run has an object that scores {threshold:g}, so agreement is unknown."
    if not changes.agreement >= min_agreement:
        return f"Agreement is {changes.agreement:.3f}, less than {min_agreement:g}."
    return ""


def _slowdown(comparison: Comparison, max_slowdown: float) -> str:
    ratio = comparison.slowdown
    if ratio is None:
        return "A run has no timings, so the slowdown is unknown."
    if not ratio <= max_slowdown:
        return f"Inference takes {ratio:.2f} times as long, more than {max_slowdown:g}."
    if not comparison.timed_alike:
        return "The runs' threads, batch or machine differ, so the slowdown is unknown."
    if min(map(len, comparison.inference_ms)) < FEWEST_IMAGES:
        return f"A slowdown cannot be judged on fewer than {FEWEST_IMAGES} images."
    return ""

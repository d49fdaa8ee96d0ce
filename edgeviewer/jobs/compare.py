"""The limits that make a comparison pass or fail."""

from typing import NamedTuple

from edgeviewer.runs.comparison import Comparison


class Limits(NamedTuple):
    max_drop: float | None = None  # in points of AP or top-1
    min_agreement: float | None = None
    max_slowdown: float | None = None


def breaches(comparison: Comparison, limits: Limits, threshold: float) -> list[str]:
    """A limit that cannot be checked is not met."""
    found = []
    if limits.max_drop is not None:
        if not comparison.accuracy:
            found.append("There are no labels, so the drop in accuracy is unknown.")
        elif not (drop := -100 * comparison.accuracy[0].change) <= limits.max_drop + 1e-9:
            found.append(f"Accuracy drops by {drop:.2f} points, more than {limits.max_drop:g}.")
    share = comparison.changes(threshold).agreement
    if limits.min_agreement is not None and not share >= limits.min_agreement:
        found.append(f"Agreement is {share:.3f}, less than {limits.min_agreement:g}.")
    if limits.max_slowdown is not None:
        if (ratio := comparison.slowdown) is None:
            found.append("A run has no timings, so the slowdown is unknown.")
        elif not ratio <= limits.max_slowdown:
            found.append(
                f"Inference takes {ratio:.2f} times as long, more than {limits.max_slowdown:g}."
            )
    first, second = comparison.originals
    lost = len(second.run.results.errors) > len(first.run.results.errors) or not second.run.complete
    if lost and any(limit is not None for limit in limits):
        found.append("The second run failed on more images than the first, or is incomplete.")
    return found

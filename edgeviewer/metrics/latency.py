from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edgeviewer.core.objects import Array

# The columns of a run's timings.
STEPS = {
    "decode": "Decode image",
    "preprocess": "Pre-process",
    "infer": "Inference",
    "postprocess": "Boxes and NMS",
}
TOTAL = "total"


class Spread(NamedTuple):
    """In milliseconds."""

    mean: float
    p50: float
    p90: float
    p99: float


_BLOCKS, _LEAST_DIFFERENCE = 8, 0.03


def step_ms(timings_ns: Array, step: str, steps: Collection[str] = STEPS) -> Array:
    """`steps` names the columns: STEPS, and then any stages, which are parts of the inference."""
    whole = timings_ns[:, : len(STEPS)]
    chosen: Array = whole.sum(axis=1) if step == TOTAL else timings_ns[:, list(steps).index(step)]
    return chosen / 1e6


def spread(times_ms: Array) -> Spread:
    return Spread(float(times_ms.mean()), *np.percentile(times_ms, (50, 90, 99)).tolist())


def summarise(timings_ns: Array, steps: Collection[str] = STEPS) -> dict[str, Spread]:
    return {
        step: spread(step_ms(timings_ns, step, steps))
        for step in (*steps, TOTAL)
        if len(timings_ns)
    }


def median_interval(times_ms: Array) -> tuple[float, float]:
    """About 95%, from the medians of consecutive blocks: neighbouring times are not independent."""
    blocks = [np.median(block) for block in np.array_split(times_ms, min(_BLOCKS, len(times_ms)))]
    reach = 2.4 * np.std(blocks, ddof=1) / np.sqrt(len(blocks)) if len(blocks) > 1 else blocks[0]
    return float(np.median(times_ms) - reach), float(np.median(times_ms) + reach)


def within_noise(first_ms: Array, second_ms: Array) -> bool:
    """Two processes on one backend differ by a few per cent, however steady each is."""
    quick, slow = sorted((first_ms, second_ms), key=lambda times: float(np.median(times)))
    is_slight = np.median(slow) < (1 + _LEAST_DIFFERENCE) * np.median(quick)
    return bool(is_slight or median_interval(slow)[0] <= median_interval(quick)[1])

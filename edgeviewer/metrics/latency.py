import math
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


# A percentile is quoted only from so many samples, which leaves one or two above it.
FEWEST_SAMPLES = {"p50": 1, "p90": 20, "p99": 100}
_BLOCKS = 8
_FEWEST_TO_COMPARE = 5
_LEAST_DIFFERENCE = 0.03  # two processes on one backend differ by this, however steady each is
_SAME_UP_TO = 0.1


class Spread(NamedTuple):
    """Times in milliseconds. A percentile that the samples cannot carry is None."""

    mean: float
    p50: float
    p90: float | None
    p99: float | None
    samples: int

    @property
    def percentiles(self) -> dict[str, float | None]:
        return {"p50": self.p50, "p90": self.p90, "p99": self.p99}


def step_ms(timings_ns: Array, step: str, steps: Collection[str] = STEPS) -> Array:
    """`steps` names the columns: STEPS, and then any stages, which are parts of the inference."""
    whole = timings_ns[:, : len(STEPS)]
    chosen: Array = whole.sum(axis=1) if step == TOTAL else timings_ns[:, list(steps).index(step)]
    return chosen / 1e6


def spread(times_ms: Array, batch: int = 1) -> Spread:
    """The images of a batch share one measurement, so they count as one sample."""
    samples = math.ceil(len(times_ms) / batch)
    p50, p90, p99 = np.percentile(times_ms, (50, 90, 99)).tolist()
    return Spread(
        mean=float(times_ms.mean()),
        p50=p50,
        p90=p90 if samples >= FEWEST_SAMPLES["p90"] else None,
        p99=p99 if samples >= FEWEST_SAMPLES["p99"] else None,
        samples=samples,
    )


def summarise(
    timings_ns: Array, steps: Collection[str] = STEPS, batch: int = 1
) -> dict[str, Spread]:
    return {
        step: spread(step_ms(timings_ns, step, steps), batch)
        for step in (*steps, TOTAL)
        if len(timings_ns)
    }


def median_interval(times_ms: Array) -> tuple[float, float]:
    """Return an interval that holds the true median 93 times in 100.

    Neighbouring times are not independent, so it is taken from the medians of eight consecutive
    blocks, without the lowest and the highest. One stall of the machine then does not widen it.
    """
    blocks = np.array_split(times_ms, min(_BLOCKS, len(times_ms)))
    medians = sorted(float(np.median(block)) for block in blocks)
    inner = medians[1:-1] if len(medians) == _BLOCKS else medians
    median = float(np.median(times_ms))
    return min(inner[0], median), max(inner[-1], median)


def within_noise(first_ms: Array, second_ms: Array) -> bool:
    quick, slow = sorted((first_ms, second_ms), key=lambda times: float(np.median(times)))
    is_slight = np.median(slow) < (1 + _LEAST_DIFFERENCE) * np.median(quick)
    too_few = min(len(quick), len(slow)) < _FEWEST_TO_COMPARE
    return bool(is_slight or too_few or median_interval(slow)[0] <= median_interval(quick)[1])


def speed_verdict(first_ms: Array, second_ms: Array) -> str:
    """Say how the second compares. A gap that noise may explain is not called no gap."""
    ratio = float(np.median(second_ms) / np.median(first_ms))
    change = f"{ratio:.2f}× slower" if ratio > 1 else f"{1 / ratio:.2f}× faster"
    if not within_noise(first_ms, second_ms):
        return change
    if max(ratio, 1 / ratio) < 1 + _SAME_UP_TO:
        return "the same speed, within noise"
    return f"perhaps {change}, but the timings are too few or too unsteady to be sure"

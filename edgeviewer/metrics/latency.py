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


def step_ms(timings_ns: Array, step: str) -> Array:
    chosen: Array = (
        timings_ns.sum(axis=1) if step == TOTAL else timings_ns[:, list(STEPS).index(step)]
    )
    return chosen / 1e6


def spread(times_ms: Array) -> Spread:
    return Spread(float(times_ms.mean()), *np.percentile(times_ms, (50, 90, 99)).tolist())


def summarise(timings_ns: Array) -> dict[str, Spread]:
    return {step: spread(step_ms(timings_ns, step)) for step in (*STEPS, TOTAL) if len(timings_ns)}

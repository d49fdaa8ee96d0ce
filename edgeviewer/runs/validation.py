"""The record of feeding identical inputs to a model and a reference."""

import math
from typing import Any

from msgspec import Struct

from edgeviewer.core.objects import Array
from edgeviewer.metrics.tensors import Distance

DEFAULT_THRESHOLD, DEFAULT_SQNR_DB = 0.98, 10.0
LEAST_AGREEMENT = 0.8


class OutputCheck(Struct, frozen=True):
    """`part` is "boxes" or "scores" for a slice of an output.

    Only a `judged` one can fail on its figures.
    """

    name: str
    part: str
    distance: Distance
    judged: bool

    @property
    def title(self) -> str:
        return f"{self.name}:{self.part}" if self.part else self.name


class Histogram(Struct, frozen=True, eq=False):
    edges: Array
    tested: Array
    reference: Array


class LayerCheck(Struct, frozen=True):
    """`added` is its drift beyond that of its inputs."""

    tensor: str
    layer: str
    kind: str
    drift: float
    added: float
    distance: Distance
    histogram: Histogram


class Validation(Struct, frozen=True):
    """Without a `threshold` from the user, a floor on SQNR catches what the cosine cannot: a wrong
    scale."""

    tested: str
    reference: str
    samples: int
    threshold: float | None
    outputs: list[OutputCheck]
    agreement: float | None  # of the decoded detections or classes
    layers: list[LayerCheck]  # in the order they are computed

    def failure(self, check: OutputCheck) -> str:
        distance, threshold = (
            check.distance,
            DEFAULT_THRESHOLD if self.threshold is None else self.threshold,
        )
        if not check.judged:
            return (
                distance.fault
                if "NaN" in distance.fault
                else ""
                if distance.fault
                else distance.problem
            )
        if distance.problem:
            return distance.problem
        if not distance.similarity >= threshold:
            return f"its similarity is {distance.similarity:.6f}, below {threshold:g}"
        if self.threshold is None and not distance.sqnr_db >= DEFAULT_SQNR_DB:
            return f"its SQNR is {distance.sqnr_db:.1f} dB, below {DEFAULT_SQNR_DB:g}"
        return ""

    @property
    def failures(self) -> list[str]:
        found = [f"{check.title}: {why}." for check in self.outputs if (why := self.failure(check))]
        if self.agreement is not None and not self.agreement >= LEAST_AGREEMENT:
            found.append(
                f"The decoded answers agree by {self.agreement:.1%}, below {LEAST_AGREEMENT:.0%}."
            )
        return found if self.outputs else ["There is no output to compare."]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def worst_layers(self) -> list[LayerCheck]:
        return sorted(self.layers, key=lambda layer: -layer.added)

    def summary(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "failures": self.failures,
            "tested": self.tested,
            "reference": self.reference,
            "samples": self.samples,
            "threshold": DEFAULT_THRESHOLD if self.threshold is None else self.threshold,
            "outputs": [
                {"name": one.title, "passed": not self.failure(one), **figures(one.distance)}
                for one in self.outputs
            ],
            "agreement": self.agreement,
            "layers": [
                {
                    "layer": one.layer,
                    "kind": one.kind,
                    "tensor": one.tensor,
                    "drift": one.drift,
                    "added": one.added,
                    **figures(one.distance),
                }
                for one in self.worst_layers
            ],
        }


def figures(distance: Distance) -> dict[str, float]:
    largest = math.nan if distance.problem else distance.largest_error
    return {
        name: getattr(distance, name)
        for name in ("similarity", "sqnr", "sqnr_db", "pixel_accuracy")
    } | {"max_error": largest}

"""The record of timing one model on several backends, and what can be read from it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from edgeviewer.core.backend import Backend
from edgeviewer.core.objects import Array, Detections
from edgeviewer.metrics import latency
from edgeviewer.runs.run import ModelRecord
from edgeviewer.runtimes.session import Layer

AGREES_FROM = 0.95


class Samples(Struct, frozen=True, eq=False):
    """A row for each repetition: when it began, and the time of each of its parts."""

    starts_ns: Array
    parts_ns: Array
    names: list[str]

    @property
    def total_ms(self) -> Array:
        total: Array = self.parts_ns.sum(axis=1) / 1e6
        return total


class Measurement(Struct, frozen=True, eq=False):
    """`inference` is a tight loop over the model alone; `pipeline` takes whole images."""

    model: ModelRecord
    inference: Samples | None
    pipeline: Samples
    found: list[Detections]
    images_per_second: float | None
    peak_bytes: int | None
    layers: list[Layer]


class Entry(NamedTuple):
    backend: Backend
    measurement: Measurement | None
    agreement: float | None = None  # with the first entry, the reference
    error: str = ""

    @property
    def title(self) -> str:
        return str(self.measurement.model.used if self.measurement else self.backend)

    @property
    def agrees(self) -> bool:
        return self.agreement is not None and self.agreement >= AGREES_FROM

    @property
    def times_ms(self) -> Array:
        loop = self.measurement and self.measurement.inference
        return loop.total_ms if loop else np.zeros(0)


class Benchmark(NamedTuple):
    model: Path
    entries: list[Entry]

    @property
    def quickest(self) -> Entry | None:
        """Of those that agree with the reference, on real hardware."""
        timed = (
            one
            for one in self.entries
            if one.agrees and one.measurement and not one.measurement.model.used.emulated
        )
        return min(timed, key=lambda one: float(np.median(one.times_ms)), default=None)

    def verdict(self, entry: Entry) -> str:
        best = self.quickest
        if not entry.measurement:
            return "failed"
        if not entry.agrees:
            return "outputs differ"
        if entry.measurement.model.used.emulated or not best:
            return "emulated"
        if entry is best:
            return "fastest"
        if latency.within_noise(entry.times_ms, best.times_ms):
            return "within noise"
        return f"{np.median(entry.times_ms) / np.median(best.times_ms):.2f}× slower"

    def summary(self) -> dict[str, Any]:
        best = self.quickest
        return {
            "model": self.model,
            "fastest": best and str(best.backend),
            "backends": list(map(self._summarise, self.entries)),
        }

    def _summarise(self, entry: Entry) -> dict[str, Any]:
        about = {
            "backend": str(entry.backend),
            "verdict": self.verdict(entry),
            "error": entry.error or None,
        }
        if not (measured := entry.measurement) or not measured.inference:
            return about

        def spreads(samples: Samples) -> dict[str, Any]:
            return {
                name: latency.spread(samples.parts_ns[:, i] / 1e6)._asdict()
                for i, name in enumerate(samples.names)
            }

        return about | {
            "used": measured.model.used,
            "iterations": len(entry.times_ms),
            "latency_ms": latency.spread(entry.times_ms)._asdict(),
            "p50_interval_ms": latency.median_interval(entry.times_ms),
            "stages_ms": spreads(measured.inference),
            "steps_ms": spreads(measured.pipeline),
            "load_ms": measured.model.load_ns / 1e6,
            "first_call_ms": measured.model.first_call_ns / 1e6,
            "images_per_second": measured.images_per_second,
            "peak_memory_mb": measured.peak_bytes and measured.peak_bytes / 1e6,
            "agreement": entry.agreement,
            "agrees": entry.agrees,
            "shapes": measured.model.shapes,
            "layers": sorted(measured.layers, key=lambda layer: -layer.ms),
        }

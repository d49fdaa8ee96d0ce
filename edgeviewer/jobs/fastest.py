"""`--backend fastest`: measured once for each model and machine, then remembered."""

import dataclasses
import hashlib
import importlib.metadata
import platform
from contextlib import suppress

import msgspec
import numpy as np
from msgspec.structs import replace

from edgeviewer.core import VERSION, codec
from edgeviewer.core.backend import Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, sha256, write_bytes
from edgeviewer.core.places import cache_folder
from edgeviewer.jobs.benchmark import benchmark
from edgeviewer.jobs.measure import Plan
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Watch, usable_cores
from edgeviewer.runs.benchmark import Entry
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.interpreters import interpreter_for
from edgeviewer.runtimes.registry import RUNTIMES

_WORTH_SWITCHING = 1.05


def with_fastest(model: ModelRequest, dataset: Dataset, watch: Watch) -> ModelRequest:
    """The request must be complete. Its `choice` then says what was chosen, and why."""
    neutral = replace(model, backend=dataclasses.replace(model.backend, runtime="", precision=None))
    asked = (neutral.backend, model.settings, model.workers, model.batch)
    key = codec.pack((VERSION, sha256(onnx_file.with_weights(model.path)), asked, _machine()))
    memory = cache_folder() / "fastest" / f"{hashlib.sha256(key).hexdigest()}.json"
    try:
        chosen, reason = codec.from_json(read_bytes(memory), tuple[str, str])
    except (EdgeviewerError, msgspec.MsgspecError):
        chosen, reason = _choose(neutral, dataset, watch)
        with suppress(EdgeviewerError):
            write_bytes(memory, codec.to_json((chosen, reason)), overwrite=True)
    best = Backend.parse(chosen)  # only the names are remembered, never a library or a Python
    backend = dataclasses.replace(
        model.backend, runtime=best.runtime, devices=best.devices, precision=best.precision
    )
    return replace(model, backend=backend, choice=reason)


def _machine() -> list[object]:
    """Changes when the choice might."""
    facts: list[object] = [platform.node(), platform.machine(), usable_cores()]
    for name, runtime in RUNTIMES.items():
        facts.append(interpreter_for(name))
        with suppress(importlib.metadata.PackageNotFoundError):
            facts.append(importlib.metadata.version(runtime.install.split()[-1]))
    return facts


def _choose(model: ModelRequest, dataset: Dataset, watch: Watch) -> tuple[str, str]:
    plan = Plan(1, 0) if model.workers == 1 else Plan(0, 0.8)
    entries = benchmark(model, dataset, plan=plan, watch=watch).entries
    watch.check()

    def speed(entry: Entry) -> float:
        assert entry.measurement
        times = entry.times_ms if len(entry.times_ms) else entry.measurement.pipeline.total_ms
        return entry.measurement.images_per_second or 1e3 / float(np.median(times))

    reference, *others = (one for one in entries if one.agrees)
    best = max(others, key=speed, default=reference)
    tried = f"of {len(entries)} backends tried"
    if speed(best) < _WORTH_SWITCHING * speed(reference):
        return str(
            reference.backend
        ), f"Chose {reference.title}: none {tried} was clearly faster and agreed with it."
    gain = f"{speed(best) / speed(reference):.2f} times as fast as {reference.title}"
    return str(
        best.backend
    ), f"Chose {best.title}, the fastest {tried}: {gain}, with {best.agreement:.1%} agreement."

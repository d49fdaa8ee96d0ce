"""`--backend fastest`: timed once for each model and machine, and checked on each dataset."""

import dataclasses
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core import cache
from edgeviewer.core.backend import FASTEST, Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import sha256
from edgeviewer.core.processes import this_machine
from edgeviewer.jobs.benchmark import benchmark, sample_images
from edgeviewer.jobs.inspect import list_backends
from edgeviewer.jobs.measure import Plan
from edgeviewer.jobs.model_inputs import code_hashes, weights_hash
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.watch import Watch, usable_cores
from edgeviewer.runs.benchmark import Entry
from edgeviewer.runtimes.interpreters import builds_in, interpreter_for
from edgeviewer.runtimes.opening import readers_of
from edgeviewer.runtimes.registry import RUNTIMES

_WORTH_SWITCHING = 1.05


class _Choice(Struct, frozen=True):
    """Only the backends' names are remembered, never a library or a Python."""

    backend: str
    reference: str
    reason: str


def resolved(model: ModelRequest, dataset: Dataset | None, watch: Watch) -> ModelRequest:
    """Replace `fastest` in a complete request by a real backend; its `choice` then says why."""
    if model.backend.runtime != FASTEST:
        return model
    if dataset is None:
        fix = "Give it images to check the backends' answers on, or name a backend."
        raise EdgeviewerError(FASTEST, "needs a dataset to choose on", fix)
    neutral = replace(model, backend=dataclasses.replace(model.backend, runtime=""))
    key = _model_key(neutral, watch)
    images = [dataset.image(index) for index in sample_images(dataset)]
    contents = [(sha256([image.path]), image._replace(path=Path())) for image in images]
    for_images = cache.Entry("fastest", key, contents)
    for_model = cache.Entry("fastest", key)
    choice = for_images.read(_Choice)
    if not choice:
        choice = for_model.read(_Choice)
        if not choice:
            choice = _choose(neutral, dataset, watch)
            for_model.write(choice)
        elif not _still_agrees(choice, neutral, dataset, watch):
            choice = _choose(neutral, dataset, watch)
        for_images.write(choice)
    return replace(model, backend=_named(choice.backend, model.backend), choice=choice.reason)


def _named(name: str, asked: Backend) -> Backend:
    named = Backend.parse(name)
    return dataclasses.replace(
        asked, runtime=named.runtime, devices=named.devices, precision=named.precision
    )


def _model_key(model: ModelRequest, watch: Watch) -> list[object]:
    key: list[object] = [
        weights_hash(model),
        list(code_hashes(model).values()),
        model.backend,
        model.settings,
        model.workers,
        model.batch,
        this_machine(),
        usable_cores(),
    ]
    readers = readers_of(model.path)
    if model.backend.target:
        return [*key, list_backends(watch, readers, model.backend)]
    for name in readers:
        with suppress(EdgeviewerError):  # a Python that does not start offers no backend
            python = interpreter_for(name, model.backend.python)
            key.append(builds_in(python, [RUNTIMES[name].module]))
    return key


def _still_agrees(choice: _Choice, model: ModelRequest, dataset: Dataset, watch: Watch) -> bool:
    """Speed belongs to the machine, but a lower precision may fail on some images only."""
    if choice.backend == choice.reference:
        return True
    pair = [_named(name, model.backend) for name in (choice.reference, choice.backend)]
    entries = benchmark(model, dataset, pair, Plan(0, 0), watch).entries
    watch.check()
    return all(entry.agrees for entry in entries)


def _speed(entry: Entry) -> float:
    assert entry.measurement
    times = entry.times_ms if len(entry.times_ms) else entry.measurement.pipeline.total_ms
    return entry.measurement.images_per_second or 1e3 / float(np.median(times))


def _choose(model: ModelRequest, dataset: Dataset, watch: Watch) -> _Choice:
    plan = Plan(1, 0) if model.workers == 1 else Plan(0, 0.8)
    entries = benchmark(model, dataset, plan=plan, watch=watch).entries
    watch.check()
    reference, *others = (entry for entry in entries if entry.agrees)
    best = max(others, key=_speed, default=reference)
    gain = _speed(best) / _speed(reference)
    tried = f"of {len(entries)} backends tried"
    if gain < _WORTH_SWITCHING:
        best = reference
        reason = f"Chose {best.title}: none {tried} was clearly faster and agreed with it."
    else:
        reason = (
            f"Chose {best.title}, the fastest {tried}: {gain:.2f} times as fast as "
            f"{reference.title}, with {best.agreement:.1%} agreement."
        )
    return _Choice(str(best.backend), str(reference.backend), reason)

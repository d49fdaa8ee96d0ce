"""Time a model on one backend after another, each in an engine of its own."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.backend import FASTEST, Backend
from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.core.errors import ConsentNeededError, EdgeviewerError, StoppedError
from edgeviewer.core.places import DEMO_DATASET
from edgeviewer.datasets import open_dataset
from edgeviewer.jobs import engine
from edgeviewer.jobs.inspect import list_backends
from edgeviewer.jobs.measure import MeasureRequest, Plan, measure
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.metrics.changes import agreement
from edgeviewer.runs.benchmark import Benchmark, Entry, Measurement
from edgeviewer.runtimes.opening import readers_of
from edgeviewer.runtimes.registry import Availability

SAMPLE_IMAGES = 16
_NOT_SWEPT = ("QNN",)  # emulated on most machines, so timed only by name


def usable_backends(model: ModelRequest, present: list[Availability]) -> list[Backend]:
    """List every device and precision that can run it. The first is the default, in float32.

    If a precision is asked for, only that is listed beside float32.
    """
    if model.settings.get("stages") or model.backend.runner:
        return [model.backend]
    by_name = {one.runtime: one for one in present}
    return [
        dataclasses.replace(model.backend, runtime=name, devices=(device,), precision=precision)  # type: ignore[arg-type]
        for name in readers_of(model.path)
        if name in by_name
        for device in sorted(by_name[name].devices, key=lambda device: device != "CPU")
        if device not in _NOT_SWEPT and "." not in device
        for precision in by_name[name].precisions[device]
        if model.backend.precision in (None, precision) or precision == "f32"
    ]


def _to_time(model: ModelRequest, named: Sequence[Backend], watch: Watch) -> list[Backend]:
    """With none named, or to find the `fastest`, every usable backend follows the named ones."""
    chosen = [backend for backend in named if backend.runtime != FASTEST]
    if named and len(chosen) == len(named):
        return chosen
    usable = usable_backends(model, list_backends(watch, readers_of(model.path), model.backend))
    return chosen + [backend for backend in usable if backend not in chosen] or [model.backend]


def sample_images(dataset: Dataset, count: int = SAMPLE_IMAGES) -> list[int]:
    readable = np.flatnonzero(dataset.sizes.min(axis=1) > 0)
    readable = readable[np.linspace(0, len(readable) - 1, min(count, len(readable))).astype(int)]
    if not (present := [index for index in readable.tolist() if dataset.image(index).exists()]):
        raise EdgeviewerError(
            dataset.source, "has no image that can be read", "See its dataset check."
        )
    return present


def benchmark(
    model: ModelRequest,
    dataset: Dataset | None = None,
    backends: Sequence[Backend] = (),
    plan: Plan = Plan(),  # noqa: B008
    watch: Watch | None = None,
    observe: Callable[[Benchmark], None] = lambda so_far: None,
) -> Benchmark:
    """The first backend is the reference. Without a dataset, the demo's images are used."""
    watch = watch or Watch()
    model = completed(model, watch)
    if dataset is None:
        dataset, model = (
            open_dataset(DatasetRequest(DEMO_DATASET / "images")),
            replace(model, diagnose=False),
        )
    backends = _to_time(model, backends, watch)
    request = MeasureRequest(model, dataset, sample_images(dataset), plan)
    result, reference, errors = Benchmark(model.path, []), None, []
    with suppress(StoppedError):
        for position, backend in enumerate(backends):
            progress = Progress(f"Timing {backend or model.path.name}", position, len(backends))
            watch.report(progress)
            asked = replace(
                request,
                model=replace(model, backend=backend),
                setup=reference.model.setup if reference else None,
            )
            try:
                measured: Measurement = engine.call(
                    measure, asked, model.path, Watch(stop=watch.stop)
                )
            except ConsentNeededError:
                raise
            except EdgeviewerError as error:
                errors.append(error)
                result.entries.append(Entry(backend, None, error=str(error)))
            else:
                reference = reference or measured
                has_boxes = measured.model.setup.spec.task == "detect"
                result.entries.append(
                    Entry(backend, measured, agreement(reference.found, measured.found, has_boxes))
                )
            observe(result._replace(entries=list(result.entries)))
    if reference is None:
        watch.check()
        raise errors[0]
    return result

"""Questions that the engine answers without making a run."""

import dataclasses
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.backend import FASTEST, Backend
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.objects import Array, Detections
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.targets import test_connection
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.labels import map_classes
from edgeviewer.models.preprocess import fit
from edgeviewer.runs.run import ModelRecord
from edgeviewer.runtimes.interpreters import availability, interpreter_for, use_interpreter
from edgeviewer.runtimes.registry import RUNTIMES, Availability


class Preview(Struct, frozen=True):
    """An image as the model is given it, with detections in that picture's pixels."""

    picture: Array
    found: Detections
    names: list[str]


class Inspection(Struct, frozen=True):
    path: Path
    model: ModelRecord
    preview: Preview | None


class _Question(Struct, frozen=True):
    model: ModelRequest
    dataset: Dataset | None
    preview_image: int | None


def inspect_model(
    model: ModelRequest,
    dataset: Dataset | None = None,
    preview_image: int | None = None,
    watch: Watch | None = None,
) -> Inspection:
    model = completed(model, watch or Watch())
    if model.backend.runtime == FASTEST:  # any backend tells the same about a model
        model = replace(model, backend=dataclasses.replace(model.backend, runtime=""))
    return engine.call(_inspect, _Question(model, dataset, preview_image), model.path, watch)


def _inspect(request: _Question, channel: Channel) -> Inspection:
    dataset = request.dataset
    model = request.model.spread_over_cores(
        len(dataset) if dataset and request.model.diagnose else 1
    )
    with ThreadPoolExecutor(model.workers) as pool:
        pipeline, record = prepare(model, dataset, pool, channel.watch)
    if dataset is None or request.preview_image is None:
        return Inspection(model.path, record, None)
    image = dataset.image(request.preview_image).read()
    picture, placement = fit(image, pipeline.spec)
    mapping = map_classes(pipeline.spec, dataset.classes)
    found = pipeline.finish(pipeline.decode([image])[0], mapping)
    return Inspection(
        model.path,
        record,
        Preview(
            picture, replace(found, boxes=placement.input_from_image(found.boxes)), mapping.names
        ),
    )


def list_backends(
    watch: Watch | None = None, names: Collection[str] = RUNTIMES, place: Backend | None = None
) -> list[Availability]:
    """Here, or on the target of `place`. A native runner leaves no choice."""
    if place and place.runner:
        return []
    if place and place.target:
        return [one for one in test_connection(place, watch).backends if one.runtime in names]
    return engine.call(_list_backends, list(names), "A runtime", watch)


def _list_backends(request: list[str], channel: Channel) -> list[Availability]:
    with ThreadPoolExecutor() as pool:  # those in other Pythons take seconds to import
        elsewhere = {
            name: pool.submit(availability, name) for name in request if interpreter_for(name)
        }
        return [
            elsewhere[name].result() if name in elsewhere else availability(name)
            for name in request
        ]


def use_python(runtime: str, python: str, watch: Watch | None = None) -> None:
    engine.call(_use_python, (runtime, python), python, watch)


def _use_python(request: tuple[str, str], channel: Channel) -> None:
    use_interpreter(*request)

"""Questions that the engine answers without making a run."""

from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.images import read_image
from edgeviewer.core.objects import Array, Detections
from edgeviewer.jobs import engine
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.prepare import ModelRequest, prepare
from edgeviewer.jobs.watch import Watch
from edgeviewer.models.labels import map_classes
from edgeviewer.models.preprocess import fit
from edgeviewer.runs.run import ModelRecord
from edgeviewer.runtimes import RUNTIMES, Availability, availability


class Preview(Struct, frozen=True):
    """An image as the model is given it, with detections in that picture's pixels."""

    picture: Array
    found: Detections
    names: list[str]


class Inspection(Struct, frozen=True):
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
    return engine.call(_inspect, _Question(model, dataset, preview_image), model.path, watch)


def _inspect(request: _Question, channel: Channel) -> Inspection:
    dataset = request.dataset
    model = request.model.spread_over_cores(
        len(dataset) if dataset and request.model.diagnose else 1
    )
    with ThreadPoolExecutor(model.workers) as pool:
        pipeline, record = prepare(model, dataset, pool, channel.watch)
    if dataset is None or request.preview_image is None:
        return Inspection(record, None)
    sample = dataset.sample(request.preview_image)
    image = read_image(sample.path, sample.turned)
    picture, placement = fit(image, pipeline.spec)
    mapping = map_classes(pipeline.spec, dataset.classes)
    found = pipeline.finish(pipeline.decode([image])[0], mapping)
    return Inspection(
        record,
        Preview(
            picture, replace(found, boxes=placement.input_from_image(found.boxes)), mapping.names
        ),
    )


def list_backends(watch: Watch | None = None) -> list[Availability]:
    return engine.call(_list_backends, None, "A runtime", watch)


def _list_backends(request: None, channel: Channel) -> list[Availability]:
    return [availability(name) for name in RUNTIMES]

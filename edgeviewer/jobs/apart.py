"""Reading large files in the engine, where parsing cannot stall the window and Stop is instant."""

from pathlib import Path

from msgspec.structs import replace

from edgeviewer import datasets
from edgeviewer.core.dataset import Dataset, DatasetRequest, Note
from edgeviewer.core.files import exists, storable
from edgeviewer.jobs import engine, reopen
from edgeviewer.jobs import score as scoring
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs import library
from edgeviewer.runs.evaluation import Evaluation

LABELS_GONE = "missing dataset"


def open_dataset(request: DatasetRequest, watch: Watch) -> Dataset:
    return engine.call(_open_dataset, request, request.path, watch)


def reread(dataset: Dataset, watch: Watch) -> Dataset:
    """Read a dataset as it is on disk now. A run's copy stands in for one that is gone."""
    if not exists(dataset.source):
        detail = "it has gone, so the labels are those that were read earlier"
        gone = Note(LABELS_GONE, storable(dataset.source), detail)
        return replace(dataset, notes=[*(note for note in dataset.notes if note != gone), gone])
    request = dataset.request
    if len(dataset.splits) > 1:
        request = replace(request, split=dataset.split)
    today = open_dataset(request, watch)
    was_located = today.root != dataset.root and not today.image(0).exists()
    if was_located and dataset.image(0).exists():
        return open_dataset(replace(request, images=dataset.root), watch)
    return today


def _open_dataset(request: DatasetRequest, channel: Channel) -> Dataset:
    return datasets.open_dataset(request)


def score(dataset: Dataset, predictions: Path, watch: Watch) -> Evaluation:
    """The predictions become a run in the user's data folder."""
    request = (reread(dataset, watch), predictions)
    return reopen.open_run(engine.call(_score, request, predictions, watch))


def _score(request: tuple[Dataset, Path], channel: Channel) -> Path:
    scoring.score(*request, saved := library.new_path(request[1]))
    return saved

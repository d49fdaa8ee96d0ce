"""Reading large files in the engine, where parsing cannot stall the window and Stop is instant."""

from pathlib import Path

from edgeviewer import datasets
from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.jobs import engine, reopen
from edgeviewer.jobs import score as scoring
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs import library
from edgeviewer.runs.evaluation import Evaluation


def open_dataset(request: DatasetRequest, watch: Watch) -> Dataset:
    return engine.call(_open_dataset, request, request.path, watch)


def _open_dataset(request: DatasetRequest, channel: Channel) -> Dataset:
    return datasets.open_dataset(request)


def score(dataset: Dataset, predictions: Path, watch: Watch) -> Evaluation:
    """The predictions become a run in the user's data folder."""
    return reopen.open_run(engine.call(_score, (dataset, predictions), predictions, watch))


def _score(request: tuple[Dataset, Path], channel: Channel) -> Path:
    scoring.score(*request, saved := library.new_path(request[1]))
    return saved

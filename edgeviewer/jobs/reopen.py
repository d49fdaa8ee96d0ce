"""Opening a saved run, whose images may have moved."""

from pathlib import Path

from msgspec.structs import replace

from edgeviewer.core.dataset import Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import exists, is_folder
from edgeviewer.jobs import moved
from edgeviewer.runs import file
from edgeviewer.runs.evaluation import Evaluation


def open_run(
    path: Path,
    images: Path | None = None,
    protocol: Protocol | None = None,
    iou: float | None = None,
    max_detections: int | None = None,
) -> Evaluation:
    """`images` is where the dataset is now; a copy beside the run is found unasked."""
    run = file.read(path)
    dataset = run.dataset
    root = None
    if images:
        root = moved.find_root(dataset, images)
        if not root:
            cause = f"does not hold {dataset.files[0]}"
            raise EdgeviewerError(images, cause, "Choose the dataset's folder.")
    elif not is_folder(dataset.root):
        root = moved.find_root(dataset, path.absolute().parent)
    if root and exists(dataset.source):
        dataset = replace(dataset, root=root)
    elif root:
        dataset = moved.dataset_at(dataset, root)
    return Evaluation(run._replace(dataset=dataset), protocol, iou, max_detections)

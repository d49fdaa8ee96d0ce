"""Opening a saved run, whose images may have moved."""

from pathlib import Path

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset, Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import is_file, is_folder, native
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
    if images:
        if not (root := find_root(run.dataset, images)):
            raise EdgeviewerError(
                images, f"does not hold {run.dataset.files[0]}", "Choose the dataset's folder."
            )
    else:
        root = (
            run.dataset.root
            if is_folder(run.dataset.root)
            else find_root(run.dataset, path.absolute().parent)
        )
    dataset = replace(run.dataset, root=root or run.dataset.root)
    return Evaluation(run._replace(dataset=dataset), protocol, iou, max_detections)


def find_root(dataset: Dataset, folder: Path) -> Path | None:
    """`folder` may stand for the images' own folder, or for any folder that was above it."""
    parts = dataset.root.parts
    for kept in range(len(parts)):
        root = folder.absolute().joinpath(*parts[len(parts) - kept :])
        if any(is_file(root / native(name)) for name in dataset.files[:20]):
            return root
    return None

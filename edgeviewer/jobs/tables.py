"""A run's predictions, metrics and stars as JSON and CSV."""

import csv
import io
from collections.abc import Iterator

import msgspec
import numpy as np

from edgeviewer.core.boxes import to_xywh
from edgeviewer.core.dataset import Identifier
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.runs import file
from edgeviewer.runs.evaluation import Evaluation

_ROWS_AT_ONCE = 2000  # short steps leave the window its turn


class _CocoResult(msgspec.Struct, gc=False):
    image_id: Identifier
    category_id: Identifier
    bbox: list[float]
    score: float


def coco_results(evaluation: Evaluation, watch: Watch) -> Iterator[bytes]:
    if evaluation.task == "classify":
        raise EdgeviewerError(
            "coco", "is a format for boxes, and this run classifies", "Export it as csv."
        )
    categories, ids = evaluation.category_ids(), evaluation.dataset.ids
    found = evaluation.found.where(evaluation.found.rows.labels < len(categories))
    yield b"["
    for start in range(0, len(found.rows), _ROWS_AT_ONCE):
        watch.check()
        if start % (100 * _ROWS_AT_ONCE) == 0:
            watch.report(Progress("Exporting", start, len(found.rows)))
        block = slice(start, start + _ROWS_AT_ONCE)
        rows, images = found.rows[block], found.images[block]
        columns = zip(
            images.tolist(),
            rows.labels.tolist(),
            to_xywh(rows.boxes).tolist(),
            rows.scores.tolist(),
            strict=True,
        )
        results = [
            _CocoResult(ids[image], categories[label], box, score)
            for image, label, box, score in columns
        ]
        yield b"," * bool(start) + msgspec.json.encode(results)[1:-1]
    yield b"]"


def spreadsheet_text(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def metrics_csv(evaluation: Evaluation) -> bytes:
    if not (accuracy := evaluation.accuracy):
        fix = "Export its boxes as coco, or run it on a dataset with labels."
        raise EdgeviewerError(
            evaluation.dataset.source, "has no labels for this run, so there are no metrics", fix
        )
    text = io.StringIO()
    about = {
        "protocol": evaluation.protocol,
        "iou": evaluation.iou,
        "images": len(evaluation.dataset),
        "failed": len(evaluation.failures),
    }
    about["scored_images"] = int(evaluation.scored_images.sum())
    writer = csv.DictWriter(text, ["class", "objects", *accuracy.metrics, *about])
    writer.writeheader()
    writer.writerow(
        {"class": "(all)", "objects": accuracy.objects.sum(), **accuracy.metrics, **about}
    )
    for label in np.flatnonzero(accuracy.objects):
        figures = {name: float(values[label]) for name, values in accuracy.per_class.items()}
        name = spreadsheet_text(evaluation.classes[label])
        writer.writerow({"class": name, "objects": accuracy.objects[label], **figures, **about})
    return text.getvalue().encode()


def stars_csv(evaluation: Evaluation) -> bytes:
    stars, text = file.read_stars(evaluation.run.path) if evaluation.run.path else {}, io.StringIO()
    rows = (map(spreadsheet_text, (evaluation.dataset.files[i], note)) for i, note in stars.items())
    csv.writer(text).writerows([("image", "note"), *rows])
    return text.getvalue().encode()

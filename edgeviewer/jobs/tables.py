"""A run's predictions, metrics and stars as JSON and CSV."""

import csv
import io
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from edgeviewer.core.boxes import to_xywh
from edgeviewer.core.dataset import Identifier
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Detections, Outcome, PerImage
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.metrics.findings import Objects
from edgeviewer.runs import file
from edgeviewer.runs.evaluation import Evaluation

_ROWS_AT_ONCE = 2000  # short steps leave the window its turn


class _CocoResult(msgspec.Struct, gc=False):
    image_id: Identifier
    category_id: Identifier
    bbox: list[float]
    score: float


def coco_results(
    evaluation: Evaluation, found: PerImage[Detections], watch: Watch
) -> Iterator[bytes]:
    """`found` are those of the run's predictions that are wanted."""
    if evaluation.task == "classify":
        raise EdgeviewerError(
            "coco", "is a format for boxes, and this run classifies", "Export it as csv."
        )
    categories = evaluation.category_ids()
    ids = evaluation.dataset.ids
    found = found.where(found.rows.labels < len(categories))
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


def metrics_csv(evaluation: Evaluation, label: int | None, threshold: float | None) -> bytes:
    """With `label`, write that class alone. A `threshold` adds precision and recall at it."""
    if not (accuracy := evaluation.accuracy):
        fix = "Export its boxes as coco, or run it on a dataset with labels."
        cause = f"has no labelled results on {evaluation.coverage}, so there are no metrics"
        raise EdgeviewerError(evaluation.dataset.source, cause, fix)
    about = {
        "protocol": evaluation.protocol,
        "iou": evaluation.iou,
        "images": int(evaluation.within.sum()),
        "failed": len(evaluation.failures),
        "scored_images": int(evaluation.scored_images.sum()),
        "covers": evaluation.coverage,
        "max_detections": evaluation.cap,
        "classes_left_out": len(evaluation.classes_left_out),
        "corrections": _corrections(evaluation),
        "doubt": spreadsheet_text(evaluation.doubt),
    }
    at_threshold = [] if threshold is None else ["threshold", "precision", "recall"]
    text = io.StringIO()
    writer = csv.DictWriter(text, ["class", "objects", *accuracy.metrics, *about, *at_threshold])
    writer.writeheader()
    objects = None if threshold is None else evaluation.findings.at(threshold)

    def write(name: str, label: int | None, count: int, figures: Mapping[str, object]) -> None:
        row = {"class": name, "objects": count, **figures, **about}
        if objects:
            row |= {"threshold": threshold} | _precision_and_recall(objects, label, count)
        writer.writerow(row)

    if label is None:
        write("(all)", None, int(accuracy.objects.sum()), accuracy.metrics)
    for present in np.flatnonzero(accuracy.objects).tolist():
        if label in (None, present):
            figures = {name: float(values[present]) for name, values in accuracy.per_class.items()}
            name = spreadsheet_text(evaluation.classes[present])
            write(name, present, int(accuracy.objects[present]), figures)
    return text.getvalue().encode()


def _corrections(evaluation: Evaluation) -> str:
    """Name what the diagnosis changed, as the figures hold only for a deployment that does so."""
    model = evaluation.run.info.model
    changed = model.diagnosis.having("changed") if model and model.diagnosis else []
    return "; ".join(f"{check.factor}: {check.alternative}" for check in changed)


def _precision_and_recall(objects: Objects, label: int | None, count: int) -> dict[str, object]:
    outcomes = objects.outcomes if label is None else objects.outcomes[objects.labels == label]
    hits = int((outcomes == Outcome.HIT).sum())
    judged = hits + int((outcomes == Outcome.FALSE).sum())
    return {
        "precision": hits / judged if judged else None,
        "recall": hits / count if count else None,
    }


def stars_csv(evaluation: Evaluation) -> bytes:
    stars = file.read_stars(evaluation.run.path) if evaluation.run.path else {}
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(("image", "note"))
    for image, note in stars.items():
        if evaluation.within[image]:
            writer.writerow(map(spreadsheet_text, (evaluation.dataset.files[image], note)))
    return text.getvalue().encode()

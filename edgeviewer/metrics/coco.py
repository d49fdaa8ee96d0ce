"""COCO's twelve figures, computed by hotcoco."""

from collections.abc import Iterator
from itertools import pairwise

import hotcoco
import numpy as np

from edgeviewer.core.boxes import to_xywh
from edgeviewer.core.objects import Array, Detections, PerImage, Truth
from edgeviewer.metrics.accuracy import Accuracy, mean_defined
from edgeviewer.metrics.caps import COCO_CAP

_BANDS = {"small": 1, "medium": 2, "large": 3}
# hotcoco holds the GIL while it loads, and needs 300 bytes a row. So it gets a few classes at a
# time, and of those a few images at a time.
_ROWS_OF_CLASSES, _ROWS_OF_IMAGES = 1_000_000, 30_000
_CLASS_COST, _TRUTH_COST = 4000, 5  # in rows of detections


def coco_accuracy(
    found: PerImage[Detections],
    truth: PerImage[Truth],
    class_count: int,
    image_ranks: Array,
    iou: float | None = None,
    cap: int = COCO_CAP,
) -> Accuracy:
    """Equal scores are ordered by `image_ranks`. `iou` replaces the ten usual thresholds.

    The best `cap` detections of each image and class count. AR 1, 10 and 100 keep their own caps.
    """
    params = hotcoco.Params("bbox")
    recall_caps = {f"ar{most}": min(most, cap) for most in (1, 10, COCO_CAP)}
    if cap > COCO_CAP:
        recall_caps["ar_max"] = cap
    caps = sorted(set(recall_caps.values()))
    params.max_dets = caps
    if iou is not None:
        params.iou_thrs = [iou]
    thresholds = np.array(params.iou_thrs)
    ap = np.full((class_count, len(thresholds), 4), np.nan)  # the last is the size band
    recall = np.full((*ap.shape, len(caps)), np.nan)  # and here the limit on detections
    curves = np.full((class_count, len(params.rec_thrs)), np.nan)

    present = np.unique(truth.rows.labels)  # a class without objects has no figures
    rows = np.bincount(found.rows.labels, minlength=class_count)[present]
    for part in _parts(rows + _CLASS_COST, _ROWS_OF_CLASSES):
        labels = present[part]
        precision, reached = _tables(found, truth, labels, image_ranks, params)
        ap[labels], recall[labels] = precision.mean(axis=2), reached
        curves[labels] = precision[:, 0, :, 0]

    chosen = {
        "ap": thresholds > 0,
        "ap50": np.isclose(thresholds, 0.5),
        "ap75": np.isclose(thresholds, 0.75),
    }
    metrics = {name: mean_defined(ap[:, at, 0]) for name, at in chosen.items()}
    metrics |= {f"ap_{band}": mean_defined(ap[..., i]) for band, i in _BANDS.items()}
    metrics |= {
        name: mean_defined(recall[:, :, 0, caps.index(most)]) for name, most in recall_caps.items()
    }
    metrics |= {f"ar_{band}": mean_defined(recall[:, :, i, -1]) for band, i in _BANDS.items()}
    per_class = {name: ap[:, at, 0].mean(axis=1) for name, at in chosen.items() if at.any()}
    objects = np.bincount(truth.rows.labels[~truth.rows.crowd], minlength=class_count)
    return Accuracy(metrics, per_class, objects, curves)


def _parts(costs: Array, budget: int) -> Iterator[slice]:
    """Runs of items that cost about `budget` together."""
    starts = np.flatnonzero(np.diff((costs.cumsum() - costs) // budget, prepend=-1))
    return (slice(*ends) for ends in pairwise([*starts.tolist(), len(costs)]))


def _tables(
    found: PerImage[Detections],
    truth: PerImage[Truth],
    labels: Array,
    image_ranks: Array,
    params: hotcoco.Params,
) -> tuple[Array, Array]:
    """Precision [class, threshold, recall, size] and recall [class, threshold, size, limit]."""
    categories = [{"id": label, "name": str(label)} for label in labels.tolist()]
    stream = hotcoco.StreamingEval(categories, iou_type="bbox", params=params)
    wanted = np.zeros(labels[-1] + 2, bool)  # the last stands for all later classes
    wanted[labels] = True
    found = found.where(wanted.take(found.rows.labels, mode="clip"))
    truth = truth.where(wanted.take(truth.rows.labels, mode="clip"))
    costs = np.bincount(found.images, minlength=len(image_ranks))
    costs += _TRUTH_COST * np.bincount(truth.images, minlength=len(image_ranks))
    images = np.flatnonzero(costs)
    for part in _parts(costs[images] + 1, _ROWS_OF_IMAGES):
        first, last = images[part][[0, -1]].tolist()
        answers = found.between(first, last)
        table = (to_xywh(answers.rows.boxes), answers.rows.scores, answers.rows.labels)
        stream.update(
            [{"id": rank} for rank in image_ranks[images[part]].tolist()],
            _annotations(truth.between(first, last), image_ranks),
            np.column_stack([image_ranks[answers.images], *table]),
        )
    evaluator = stream.finalize()
    evaluator.accumulate()
    tables = evaluator.eval
    assert tables is not None
    precision, recall = (
        tables["precision"][..., -1].transpose(2, 0, 1, 3),
        tables["recall"].swapaxes(0, 1),
    )
    return np.where(precision < 0, np.nan, precision), np.where(recall < 0, np.nan, recall)


def _annotations(truth: PerImage[Truth], image_ranks: Array) -> list[dict[str, object]]:
    rows = truth.rows
    columns = (image_ranks[truth.images], rows.labels, to_xywh(rows.boxes), rows.areas, rows.crowd)
    return [
        {
            "id": number,
            "image_id": image,
            "category_id": label,
            "bbox": box,
            "area": area,
            "iscrowd": crowd,
        }
        for number, (image, label, box, area, crowd) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True), 1
        )
    ]

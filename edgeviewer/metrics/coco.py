"""COCO's twelve figures, computed by hotcoco."""

import hotcoco
import numpy as np

from edgeviewer.core.boxes import to_xywh
from edgeviewer.core.objects import Array, Detections, PerImage, Truth
from edgeviewer.metrics.accuracy import Accuracy, mean_defined

_BANDS = {"small": 1, "medium": 2, "large": 3}


def coco_accuracy(
    found: PerImage[Detections],
    truth: PerImage[Truth],
    class_count: int,
    image_ranks: Array,
    iou: float | None = None,
) -> Accuracy:
    """Equal scores are ordered by `image_ranks`. `iou` replaces the ten usual thresholds."""
    # hotcoco's tables grow with the class count, and a class without objects has no figures.
    present = np.unique(truth.rows.labels)
    found = found.where(np.isin(found.rows.labels, present))
    labelled = hotcoco.COCO.from_arrays(
        [{"id": rank} for rank in range(len(image_ranks))],
        [{"id": label, "name": str(label)} for label in present.tolist()],
        image_ranks[truth.images],
        truth.rows.labels,
        to_xywh(truth.rows.boxes),
        area=truth.rows.areas,
        iscrowd=truth.rows.crowd,
    )
    rows = found.rows
    table = np.column_stack(
        [image_ranks[found.images], to_xywh(rows.boxes), rows.scores, rows.labels]
    )
    evaluator = hotcoco.COCOeval(labelled, labelled.load_res(table), "bbox")
    if iou is not None:
        evaluator.params.iou_thrs = [iou]
    evaluator.evaluate()
    evaluator.accumulate()
    tables = evaluator.eval
    assert tables is not None
    # [threshold, recall, class, size] and [threshold, class, size, detection limit]
    precision, recall = (
        np.where(one < 0, np.nan, one) for one in (tables["precision"][..., -1], tables["recall"])
    )
    thresholds = np.array(evaluator.params.iou_thrs)
    chosen = {
        "ap": thresholds > 0,
        "ap50": np.isclose(thresholds, 0.5),
        "ap75": np.isclose(thresholds, 0.75),
    }

    metrics = {name: mean_defined(precision[at, :, :, 0]) for name, at in chosen.items()}
    metrics |= {f"ap_{band}": mean_defined(precision[..., i]) for band, i in _BANDS.items()}
    metrics |= {
        f"ar{most}": mean_defined(recall[:, :, 0, i]) for i, most in enumerate((1, 10, 100))
    }
    metrics |= {f"ar_{band}": mean_defined(recall[:, :, i, -1]) for band, i in _BANDS.items()}

    def for_all_classes(values: Array) -> Array:
        spread = np.full((class_count, *values.shape[1:]), np.nan)
        spread[present] = values
        return spread

    per_class = {
        name: for_all_classes(precision[at, :, :, 0].mean(axis=(0, 1)))
        for name, at in chosen.items()
        if at.any()
    }
    objects = np.bincount(truth.rows.labels[~truth.rows.crowd], minlength=class_count)
    return Accuracy(metrics, per_class, objects, for_all_classes(precision[0, :, :, 0].T))

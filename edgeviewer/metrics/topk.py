"""A classifier's top-1 and top-5 accuracy."""

import numpy as np

from edgeviewer.core.objects import Detections, PerImage, Truth
from edgeviewer.metrics.accuracy import Accuracy
from edgeviewer.metrics.matching import Matches


def topk_accuracy(
    found: PerImage[Detections], truth: PerImage[Truth], matches: Matches, class_count: int
) -> Accuracy:
    ranks = np.arange(len(found.images)) - np.searchsorted(found.images, found.images)
    objects = np.bincount(truth.rows.labels, minlength=class_count)
    metrics: dict[str, float | None] = {}
    per_class = {}
    for most in (1, 5):
        right = np.unique(matches.partners[(matches.partners >= 0) & (ranks < most)])
        metrics[f"top{most}"] = len(right) / len(truth.rows) if len(truth.rows) else None
        counts = np.bincount(truth.rows.labels[right], minlength=class_count)
        per_class[f"top{most}"] = counts / np.where(objects, objects, np.nan)
    return Accuracy(metrics, per_class, objects)

from typing import NamedTuple

import numpy as np

from edgeviewer.core.dataset import Protocol
from edgeviewer.core.objects import Array

RECALLS = np.linspace(0, 1, 101)
PROTOCOL_TITLES: dict[Protocol, str] = {
    "coco": "COCO",
    "voc07": "VOC07 (11-point)",
    "voc12": "VOC12 (all-point)",
    "topk": "top-1 and top-5",
}
METRIC_TITLES = {
    "ap": "AP",
    "ap50": "AP50",
    "ap75": "AP75",
    "ap_small": "AP small",
    "ap_medium": "AP medium",
    "ap_large": "AP large",
    "ar1": "AR 1",
    "ar10": "AR 10",
    "ar100": "AR 100",
    "ar_max": "AR max",
    "ar_small": "AR small",
    "ar_medium": "AR medium",
    "ar_large": "AR large",
    "top1": "Top-1",
    "top5": "Top-5",
}


class Accuracy(NamedTuple):
    """Fractions. A figure with no objects behind it is None, or NaN in an array."""

    metrics: dict[str, float | None]
    per_class: dict[str, Array]  # the first entry is the headline figure
    objects: Array  # for each class
    precision: Array | None = None  # [class, RECALLS] at the lowest IoU threshold

    @property
    def headline(self) -> str:
        return next(iter(self.metrics))


def mean_defined(values: Array) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if defined.size else None

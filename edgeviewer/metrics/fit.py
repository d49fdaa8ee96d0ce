"""How well a set-up fits a few images, and whether another one fits better beyond noise."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.boxes import iou
from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth
from edgeviewer.metrics.bootstrap import image_weights
from edgeviewer.metrics.matching import match, match_classes

_RESAMPLES = 300
_IOU_THRESHOLDS = (0.5, 0.75)
_CONFIDENT = 0.2

# A fit is an array: the figure on the images themselves, then on each bootstrap resample of them.
Fit = Array


class Lead(NamedTuple):
    margin: float
    confidence: float  # the share of resamples on which the challenger is ahead


def _weights(images: int) -> Array:
    """The same resamples for every set-up, which pairs the comparison."""
    return np.vstack(
        [np.ones(images, np.float32), image_weights(np.ones(images, bool), _RESAMPLES).T]
    )


def lead(challenger: Fit, holder: Fit) -> Lead:
    gap = challenger - holder
    return Lead(float(gap[0]), float((gap[1:] > 0).mean()))


def labelled_fit(
    found: list[Detections], truth: list[Truth], boxes: bool, any_class: bool = False
) -> Fit:
    """AP over all classes pooled, which a few dozen images measure far better than their mean."""
    predictions, objects = PerImage.stack(found), PerImage.stack(truth)
    if any_class:
        predictions = PerImage(
            replace(predictions.rows, labels=predictions.rows.labels * 0), predictions.images
        )
        objects = PerImage(replace(objects.rows, labels=objects.rows.labels * 0), objects.images)
    order = np.argsort(-predictions.rows.scores, kind="stable")
    weights, fits = _weights(len(found)), []
    for threshold in _IOU_THRESHOLDS if boxes else (0,):
        matches = (
            match(predictions, objects, threshold, False)
            if boxes
            else match_classes(predictions, objects)
        )
        ranked = order[matches.outcomes[order] != Outcome.IGNORED] if boxes else order
        hits = np.flatnonzero(matches.outcomes[ranked] == Outcome.HIT)
        counts = weights[:, predictions.images[ranked]]
        precision = counts[:, hits].cumsum(axis=1) / np.maximum(counts.cumsum(axis=1)[:, hits], 1)
        total = weights[:, objects.images[matches.counted]].sum(axis=1)
        fits.append((precision * counts[:, hits]).sum(axis=1) / np.maximum(total, 1))
    result: Array = np.mean(fits, axis=0)
    return result


def _agreement(first: Detections, second: Detections, boxes: bool) -> float:
    if boxes:
        first, second = (one[one.scores >= _CONFIDENT] for one in (first, second))
    overlap = iou(first.boxes[:, None], second.boxes[None]) if boxes else np.ones(())
    alike = (first.labels[:, None] == second.labels) * (overlap >= 0.5) * overlap
    shared = (alike * np.minimum.outer(first.scores, second.scores)).max(axis=1, initial=0).sum()
    return float(shared / (1 + (first.scores.sum() + second.scores.sum()) / 2) if boxes else shared)


def unlabelled_fit(found: list[Detections], mirrored: list[Detections], boxes: bool) -> Fit:
    """A working model gives an image and its mirror image the same confident answers.

    Confidence alone rewards a saturated model, so agreement with the next image's mirror, which
    is what a model that ignores its input achieves, is taken off. Boxes are shares of the image.
    """
    others = mirrored[1:] + mirrored[:1]
    each = [
        _agreement(one, own, boxes) - _agreement(one, other, boxes)
        for one, own, other in zip(found, mirrored, others, strict=True)
    ]
    result: Array = _weights(len(found)) @ each / len(found)
    return result

"""PASCAL VOC's AP: at 11 recalls until 2009, over the whole curve since."""

import numpy as np
from msgspec.structs import replace

from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth
from edgeviewer.metrics.accuracy import RECALLS, Accuracy, mean_defined
from edgeviewer.metrics.matching import Matches, match


def voc_match(
    found: PerImage[Detections], truth: PerImage[Truth], iou: float, one_based: bool
) -> Matches:
    """As VOC's own kit does: on the numbers in the label files, with both end pixels counted."""
    last_pixel = np.array([0, 0, 1, 1])
    found_rows = replace(found.rows, boxes=found.rows.boxes + last_pixel)
    truth_rows = replace(truth.rows, boxes=truth.rows.boxes + (1 if one_based else last_pixel))
    return match(
        PerImage(found_rows, found.images), PerImage(truth_rows, truth.images), iou, voc=True
    )


def voc_accuracy(
    found: PerImage[Detections],
    truth: PerImage[Truth],
    matches: Matches,
    class_count: int,
    image_ranks: Array,
    eleven_point: bool,
) -> Accuracy:
    objects = np.bincount(truth.rows.labels[matches.counted], minlength=class_count)
    rows = np.flatnonzero(matches.outcomes <= Outcome.FALSE)
    labels = found.rows.labels[rows]
    order = np.lexsort((image_ranks[found.images[rows]], -found.rows.scores[rows], labels))
    hits = matches.outcomes[rows[order]] == Outcome.HIT
    edges = np.searchsorted(labels[order], np.arange(class_count + 1))

    ap, curves = np.full(class_count, np.nan), np.full((class_count, len(RECALLS)), np.nan)
    for label in np.flatnonzero(objects):
        ranks = np.flatnonzero(hits[edges[label] : edges[label + 1]]) + 1
        precision = np.arange(1, len(ranks) + 1) / ranks
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        # Whole numbers keep a recall of exactly 3/10 from falling short of 0.3.
        hits_needed = -(-np.arange(len(RECALLS)) * objects[label] // 100)
        curves[label] = envelope[np.clip(hits_needed - 1, 0, len(ranks))]
        ap[label] = curves[label, ::10].mean() if eleven_point else envelope.sum() / objects[label]
    return Accuracy({"ap": mean_defined(ap)}, {"ap": ap}, objects, curves)

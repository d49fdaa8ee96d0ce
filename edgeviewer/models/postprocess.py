"""A decoder's candidates become detections in the image: layout, NMS, and the way back."""

import itertools
from typing import Any

import cv2
import numpy as np

from edgeviewer.core.boxes import has_area, to_corners
from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.preprocess import Placement
from edgeviewer.models.spec import ModelSpec

LARGEST_FRACTION = 3.0  # unclipped boxes reach well past 1


def finish(candidates: Detections, placement: Placement, spec: ModelSpec) -> Detections:
    """Best first. Candidates labelled below zero are dropped."""
    if spec.task == "classify":
        found = candidates[candidates.labels >= 0][: spec.max_detections]
        boxes = found.boxes
    else:
        found = _best_boxes(candidates, placement, spec)
        boxes = placement.image_from_input(found.boxes).round(3)
    # Rounded once, here, so that an exported file holds exactly the numbers that were scored.
    found = Detections(boxes, found.labels.astype(np.int32), found.scores.astype(float).round(7))
    return found if spec.task == "classify" else found[has_area(boxes)]


def _best_boxes(candidates: Detections, placement: Placement, spec: ModelSpec) -> Detections:
    """A box can only be suppressed by a better one, so the long tail is read only if needed."""
    wanted = np.flatnonzero((candidates.labels >= 0) & (candidates.scores >= spec.min_score))
    scores, head = candidates.scores[wanted], 3 * spec.max_detections
    fractions = spec.box_units == "fractions" or (
        spec.box_units == "auto"
        and np.abs(candidates.boxes[wanted]).max(initial=0) < LARGEST_FRACTION
    )
    while True:
        rows = (
            wanted[scores >= np.partition(scores, -head)[-head]] if head < len(wanted) else wanted
        )
        best = candidates[rows[np.argsort(-candidates.scores[rows], kind="stable")]]
        boxes = to_corners(best.boxes.astype(float), spec.box_layout)
        if fractions:
            boxes *= placement.input_size * 2
        kept = np.flatnonzero(has_area(boxes))
        if spec.nms_iou < 1:
            kept = kept[_surviving(boxes[kept], best.labels[kept], spec.nms_iou)]
        if len(kept) >= spec.max_detections or len(rows) == len(wanted):
            return Detections(boxes, best.labels, best.scores)[kept[: spec.max_detections]]
        head *= 4


def _surviving(ranked_boxes: Array, labels: Array, iou: float) -> Array:
    """Greedy NMS within each class."""
    by_class = np.argsort(labels, kind="stable")
    rects: Any = ranked_boxes[by_class]
    rects[:, 2:] -= rects[:, :2]
    rank_as_score: Any = np.arange(len(labels), 0, -1, dtype=np.float32)
    edges = [0, *(np.flatnonzero(np.diff(labels[by_class])) + 1).tolist(), len(labels)]
    kept = np.zeros(len(labels), bool)
    for start, end in itertools.pairwise(edges):
        chosen = (
            cv2.dnn.NMSBoxes(rects[start:end], rank_as_score[start:end], 0, iou)
            if end - start > 1
            else slice(None)
        )
        kept[start:end][chosen] = True
    return np.sort(by_class[kept])

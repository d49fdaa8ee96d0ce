"""A decoder's candidates become detections in the image: layout, NMS, and the way back."""

import itertools

import cv2
import numpy as np

from edgeviewer.core.boxes import has_area, to_corners
from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.preprocess import Placement
from edgeviewer.models.spec import ModelSpec

LARGEST_FRACTION = 3.0  # unclipped boxes reach well past 1


def finish(candidates: Detections, placement: Placement, spec: ModelSpec) -> Detections:
    """Best first. Candidates labelled below zero are dropped."""
    scores, labels = candidates.scores, candidates.labels
    wanted = labels >= 0
    if spec.task == "classify":
        boxes = candidates.boxes
    else:
        boxes = _input_corners(candidates.boxes.astype(np.float64), placement, spec)
        wanted &= (scores >= spec.min_score) & has_area(boxes)
    ranked = np.flatnonzero(wanted)
    ranked = ranked[np.argsort(-scores[ranked], kind="stable")]
    if spec.nms_iou < 1:
        ranked = suppress(boxes, labels, ranked, spec.nms_iou, spec.max_detections)
    ranked = ranked[: spec.max_detections]
    # Rounded once, here, so that an exported file holds exactly the numbers that were scored.
    found = Detections(
        boxes[ranked], labels[ranked].astype(np.int32), scores[ranked].astype(np.float64).round(7)
    )
    if spec.task == "classify":
        return found
    in_image = placement.image_from_input(found.boxes).round(3)
    return Detections(in_image, found.labels, found.scores)[has_area(in_image)]


def _input_corners(boxes: Array, placement: Placement, spec: ModelSpec) -> Array:
    fractions = spec.box_units == "fractions" or (
        spec.box_units == "auto" and np.abs(boxes).max(initial=0) < LARGEST_FRACTION
    )
    corners = to_corners(boxes, spec.box_layout)
    return corners * (placement.input_size * 2) if fractions else corners


def suppress(boxes: Array, labels: Array, ranked: Array, iou: float, wanted: int) -> Array:
    """Greedy NMS within each class. Of the `ranked` rows, at least the first `wanted` survivors.

    A box can only be suppressed by a better one, so the long tail is read only when it is needed.
    """
    head = 4 * wanted
    while True:
        rows = ranked[:head]
        survivors = rows[_surviving(boxes[rows], labels[rows], iou)]
        if len(survivors) >= wanted or head >= len(ranked):
            return survivors
        head *= 4


def _surviving(ranked_boxes: Array, labels: Array, iou: float) -> Array:
    by_class = np.argsort(labels, kind="stable")
    rects = ranked_boxes[by_class]
    rects[:, 2:] -= rects[:, :2]
    rank_as_score = np.arange(len(labels), 0, -1, dtype=np.float32)
    edges = [0, *(np.flatnonzero(np.diff(labels[by_class])) + 1).tolist(), len(labels)]
    kept = []
    for start, end in itertools.pairwise(edges):
        chosen = cv2.dnn.NMSBoxes(rects[start:end], rank_as_score[start:end], 0, iou)  # type: ignore[arg-type]
        kept.append(by_class[start:end][np.asarray(chosen, int)])
    return np.sort(np.concatenate(kept))

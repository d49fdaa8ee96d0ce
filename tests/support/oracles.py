"""Slow, plain implementations to check the fast ones against."""

import contextlib
import copy
import io
from fractions import Fraction

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def pycocotools(truth, results, cap=100):
    with contextlib.redirect_stdout(io.StringIO()):
        labelled = COCO()
        labelled.dataset = {"info": {}} | copy.deepcopy(truth)
        labelled.createIndex()
        evaluator = COCOeval(labelled, labelled.loadRes(copy.deepcopy(results)), "bbox")
        evaluator.params.maxDets = [min(1, cap), min(10, cap), cap]
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator


def as_stats(metrics):
    return [-1 if value is None else value for value in metrics.values()]


def overlap(a, b, extra=0):
    width = min(a[2], b[2]) - max(a[0], b[0]) + extra
    height = min(a[3], b[3]) - max(a[1], b[1]) + extra
    shared = max(width, 0) * max(height, 0)
    return shared / (
        sum((box[2] - box[0] + extra) * (box[3] - box[1] + extra) for box in (a, b)) - shared
    )


def voc_ap(objects, found, eleven_point):
    """For one class, from rows of (image, box, difficult) and of (image, box, score)."""
    total, claimed, hits, points = sum(not row[2] for row in objects), set(), 0, []
    for image, box, _ in sorted(found, key=lambda row: (-row[2], row[0])):
        near = [(overlap(box, row[1], 1), -i) for i, row in enumerate(objects) if row[0] == image]
        best, which = max(near, default=(0, 0))
        if best >= 0.5 and objects[-which][2]:
            continue
        if best >= 0.5 and which not in claimed:
            claimed.add(which)
            hits += 1
        points.append((Fraction(hits, total), hits / (len(points) + 1)))
    recalls = (
        [Fraction(i, 10) for i in range(11)]
        if eleven_point
        else [Fraction(i + 1, total) for i in range(total)]
    )
    return sum(max((p for r, p in points if r >= at), default=0) for at in recalls) / len(recalls)

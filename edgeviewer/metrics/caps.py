"""The limit on the detections that are scored, for each image and class.

COCO's is 100. A scene with more objects could never score 1 under it, so there it is raised.
"""

import numpy as np

from edgeviewer.core.objects import Array, Detections, Outcome, PerImage, Truth
from edgeviewer.metrics.matching import Matches

COCO_CAP = 100
HIGHEST_CAP = 100_000
_RAISED_CAPS = (1000, 3000, 10_000, 30_000, HIGHEST_CAP)
_DETECTIONS_PER_OBJECT = 3  # COCO's own cap leaves room for false boxes among the right ones
_IMAGES_AT_ONCE = 200


def room_for(objects: int) -> int:
    wanted = _DETECTIONS_PER_OBJECT * objects
    return next((cap for cap in _RAISED_CAPS if cap >= wanted), HIGHEST_CAP)


def most_in_an_image(truth: PerImage[Truth]) -> int:
    return int(np.bincount(truth.images[~truth.rows.crowd]).max(initial=0))


def coco_cap(truth: PerImage[Truth]) -> int:
    """Return COCO's cap, or a higher one if an image has more objects of one class than that."""
    is_crowded = np.bincount(truth.images)[truth.images] > COCO_CAP
    rows = is_crowded & ~truth.rows.crowd
    groups = _groups(truth.images[rows], truth.rows.labels[rows])
    most = int(np.unique(groups, return_counts=True)[1].max(initial=0))
    return room_for(most) if most > COCO_CAP else COCO_CAP


def _groups(images: Array, labels: Array) -> Array:
    groups: Array = images << 24 | labels
    return groups


def rows_beyond(found: PerImage[Detections], cap: int) -> Array:
    """Return the rows that are not among the best `cap` of their image and class."""
    crowded = np.flatnonzero(np.bincount(found.images) > cap)
    parts = [np.zeros(0, np.int64)]
    for start in range(0, len(crowded), _IMAGES_AT_ONCE):  # short steps leave the window its turn
        first, last = crowded[start : start + _IMAGES_AT_ONCE][[0, -1]].tolist()
        block = found.between(first, last)
        groups = _groups(block.images, block.rows.labels)
        in_order = np.sort(groups)
        overfull = in_order[cap:][in_order[cap:] == in_order[:-cap]]
        if not len(overfull):
            continue
        places = np.minimum(np.searchsorted(overfull, groups), len(overfull) - 1)
        rows = np.flatnonzero(overfull[places] == groups)
        rows = rows[np.lexsort((-block.rows.scores[rows], groups[rows]))]
        ranks = np.arange(len(rows)) - np.searchsorted(groups[rows], groups[rows])
        parts.append(rows[ranks >= cap] + found.span(first).start)
    return np.concatenate(parts)


def leave_out(matches: Matches, rows: Array) -> Matches:
    """Change `matches` in place, as if those predictions had not been made.

    They rank below all others of their image and class, so no other match depends on them.
    """
    partners = matches.partners[rows]
    matches.found_at[partners[partners >= 0]] = -np.inf
    matches.partners[rows] = -1
    matches.outcomes[rows] = Outcome.UNSCORED
    return matches

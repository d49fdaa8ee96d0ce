"""A run's objects as crops and as a contact sheet."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.images import encoded
from edgeviewer.core.objects import Array, Mark
from edgeviewer.jobs.watch import Watch, map_ahead, usable_cores
from edgeviewer.metrics.findings import Objects
from edgeviewer.render.style import Style
from edgeviewer.render.tiles import Framing, contact_sheet, load_tile
from edgeviewer.runs.evaluation import Evaluation

MOST_ON_A_SHEET = 600
_SIDE, _PAPER = 240, (255, 255, 255)


def framing(evaluation: Evaluation, image: int, mark: Mark | None = None) -> Framing:
    dataset = evaluation.dataset
    box = mark.box if mark and evaluation.task == "detect" else None
    size = tuple(dataset.sizes[image].tolist())
    return Framing(dataset.image(image), size, box)


def mark_of(evaluation: Evaluation, objects: Objects, position: int, threshold: float) -> Mark:
    row = int(objects.rows[position])
    return (
        evaluation.truth_mark(row, threshold)
        if objects.is_truth[position]
        else evaluation.mark(row)
    )


def crops_of(evaluation: Evaluation, image: int, marks: list[Mark]) -> Iterator[Array]:
    """The image's own pixels, with nothing drawn on them."""
    pixels = evaluation.dataset.image(image).read()
    limit = np.array(pixels.shape[1::-1])
    for mark in marks:
        x1, y1 = low = np.clip(np.floor(mark.box[:2]), 0, limit - 1).astype(int)
        x2, y2 = np.clip(np.ceil(mark.box[2:]), low + 1, limit).astype(int)
        yield pixels[y1:y2, x1:x2] if evaluation.task == "detect" else pixels


def sheet(
    evaluation: Evaluation,
    shown: Objects | list[int],
    style: Style,
    suffix: str,
    watch: Watch,
) -> bytes:
    """Of objects, or of whole images."""
    images = shown.images.tolist() if isinstance(shown, Objects) else shown
    if not 0 < len(images) <= MOST_ON_A_SHEET:
        cause = f"holds 1 to {MOST_ON_A_SHEET} pictures, and {len(images):,} pass the filters"
        raise EdgeviewerError("A contact sheet", cause, "Change the filters.")

    def picture(position: int) -> Array:
        image, mark = images[position], None
        if isinstance(shown, Objects):
            mark = mark_of(evaluation, shown, position, style.threshold)
        marks = [mark] if mark else evaluation.marks(image, style.threshold, style.label)
        with suppress(EdgeviewerError):  # an unreadable image is a grey square
            tile = load_tile(framing(evaluation, image, mark), _SIDE, _PAPER)
            return tile.drawn(evaluation.task, marks, style)
        return np.full((_SIDE, _SIDE, 3), 128, np.uint8)

    with ThreadPoolExecutor(usable_cores()) as pool:
        pictures = list(map_ahead(pool, picture, range(len(images)), 16, watch))
    watch.check()
    return encoded(contact_sheet(pictures, _PAPER), suffix).tobytes()

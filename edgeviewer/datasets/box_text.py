"""One text file for each image, with rows of `name x y w h` or `name x1 y1 x2 y2` in pixels."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from edgeviewer.core.boxes import BoxLayout, to_corners
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_text
from edgeviewer.core.objects import Array
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import number, tokens
from edgeviewer.datasets.tree import Tree, head

_ROW = re.compile(r"[^\W\d][^\d.]*([\s,;]+-?[\d.]+){4}(\s+difficult)?\s*")
_ENOUGH_TO_TELL = 10


def find(tree: Tree) -> Iterator[Split]:
    for folder, names in tree.by_folder(".txt"):
        starts = [start for name in names[:8] if (start := head(folder / name, 400))]
        if starts and all(_ROW.fullmatch(start.splitlines()[0]) for start in starts):
            yield Split(tree.split_name(folder), partial(_read, [folder / name for name in names]))


def pixel_layout(boxes: Array, sizes: Array, source: Path) -> BoxLayout:
    """Corners or sizes? `sizes` are those of each box's image, zero where unknown."""
    if not len(boxes) or (boxes[:, 2:] < boxes[:, :2]).any():
        return "xywh"
    overflows = (boxes[:, :2] + boxes[:, 2:] > sizes + 2) & (sizes > 0)
    if overflows.any() or len(boxes) >= _ENOUGH_TO_TELL:
        return "xyxy"
    cause = "has too few boxes to tell x y w h from x1 y1 x2 y2"
    raise EdgeviewerError(source, cause, "Say which with --box-layout, or save them as COCO JSON.")


def _read(paths: list[Path], draft: Draft) -> None:
    objects, values = [], []
    for path in paths:
        with draft.labels_of(image := draft.find_image([path.stem], path.parent), path):
            for line_number, line in numbered_lines(read_text(path)):
                row = tokens(line.removesuffix("difficult"))
                if len(row) < 5:
                    raise ValueError(f"line {line_number} is not a name and four numbers")
                values.append([number(text, f"line {line_number}: a value") for text in row[-4:]])
                objects.append((image, " ".join(row[:-4]), line.endswith("difficult")))
    boxes = np.array(values).reshape(-1, 4)
    layout = draft.request.box_layout or pixel_layout(boxes, np.zeros(2), paths[0].parent)
    for (image, name, difficult), box in zip(
        objects, to_corners(boxes, layout).tolist(), strict=True
    ):
        if image not in draft.bad_labels:
            draft.add_object(image, draft.class_index(name), box, difficult=difficult)
    draft.protocol = "voc12"
    draft.sort_classes()

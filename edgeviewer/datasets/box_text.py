"""One text file for each image, with rows of `name x y w h` or `name x1 y1 x2 y2` in pixels."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeviewer.core.boxes import BoxLayout, to_corners
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.core.objects import Array
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import is_number, name_and_numbers
from edgeviewer.datasets.layouts import suffix_of
from edgeviewer.datasets.per_image import folder_splits, mostly, text_files
from edgeviewer.datasets.tree import LabelFolder, Tree

_ENOUGH_TO_TELL = 10


class _Row(NamedTuple):
    name: str
    values: list[float]
    difficult: bool


def _parse_row(line: str) -> _Row:
    name, values = name_and_numbers(line.removesuffix("difficult"), 4)
    return _Row(name, values, line.endswith("difficult"))


def _check_row(line: str) -> None:
    """Raise ValueError unless a class's name, and nothing else, precedes the four numbers."""
    words = re.split(r"[\s,;]+", _parse_row(line).name)
    is_name = words[0][:1].isalpha() and not words[-1].endswith(":")
    if not is_name or any(is_number(word) or suffix_of(word) in IMAGE_SUFFIXES for word in words):
        raise ValueError("is a row of another format")


def find(tree: Tree) -> Iterator[Split]:
    folders = [each for each in tree.text_folders if mostly(tree.first_rows(each), _check_row)]
    return folder_splits(tree, folders, _read)


def pixel_layout(boxes: Array, sizes: Array, source: Path) -> BoxLayout:
    """Tell corners from sizes. `sizes` are those of each box's image, zero where unknown."""
    if not len(boxes) or (boxes[:, 2:] < boxes[:, :2]).any():
        return "xywh"
    overflows = (boxes[:, :2] + boxes[:, 2:] > sizes + 2) & (sizes > 0)
    if overflows.any() or len(boxes) >= _ENOUGH_TO_TELL:
        return "xyxy"
    cause = "has too few boxes to tell x y w h from x1 y1 x2 y2"
    raise EdgeviewerError(source, cause, "Say which with --box-layout, or save them as COCO JSON.")


def _read(folders: list[LabelFolder], draft: Draft) -> None:
    objects = [
        (image, row) for image, rows in text_files(folders, _parse_row, draft) for row in rows
    ]
    boxes = np.array([row.values for _, row in objects]).reshape(-1, 4)
    if len(boxes) and boxes.max() <= 1 and not draft.request.box_layout:
        cause = "has boxes as shares of the image, in a layout that it does not state"
        raise EdgeviewerError(folders[0].path, cause, "Say which with --box-layout.")
    layout = draft.request.box_layout or pixel_layout(boxes, np.zeros(2), folders[0].path)
    for (image, row), box in zip(objects, to_corners(boxes, layout).tolist(), strict=True):
        draft.add_object(image, draft.class_index(row.name), box, difficult=row.difficult)
    draft.fractions = bool(len(boxes) and boxes.max() <= 1)
    draft.protocol = "voc12"
    draft.sort_classes()
    draft.note_unlabelled_images()

"""VisDrone's text labels: rows of left, top, width, height, score, class and two more numbers."""

from collections.abc import Iterator
from typing import NamedTuple

from edgeviewer.core.classes import VISDRONE
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import Box, number, tokens
from edgeviewer.datasets.per_image import folder_splits, mostly, text_files
from edgeviewer.datasets.tree import LabelFolder, Tree

# Class numbers count from 1. Number 0 is an ignored region, and 11 is "others".
_OTHERS = 11
_VALUES = 8


class Row(NamedTuple):
    box: Box
    score: float
    category: int
    truncation: float
    occlusion: float


def parse_row(line: str) -> Row:
    row = tokens(line)
    if len(row) != _VALUES:
        raise ValueError(f"has {len(row)} values, and VisDrone has {_VALUES}")
    x, y, width, height, score, category, truncation, occlusion = (
        number(text, "has a value that") for text in row
    )
    if category not in range(_OTHERS + 1):
        raise ValueError(f"has the class {category:g}, and VisDrone has 0 to {_OTHERS}")
    return Row((x, y, x + width, y + height), score, int(category), truncation, occlusion)


def _parse_label(line: str) -> Row:
    row = parse_row(line)
    if row.score not in (0, 1):
        raise ValueError(f"has the score {row.score:g}, and a label has 0 or 1")
    return row


def _check_row(line: str) -> None:
    """Raise ValueError unless the row can only be a label of VisDrone."""
    row = _parse_label(line)
    if max(row.box) <= 2 or not {row.truncation, row.occlusion} <= {-1, 0, 1, 2}:
        raise ValueError("is a row of another format")


def find(tree: Tree) -> Iterator[Split]:
    folders = [each for each in tree.text_folders if mostly(tree.first_rows(each), _check_row)]
    return folder_splits(tree, folders, _read)


def _read(folders: list[LabelFolder], draft: Draft) -> None:
    draft.classes = list(VISDRONE)
    for image, rows in text_files(folders, _parse_label, draft):
        for row in rows:
            if row.category in (0, _OTHERS):
                draft.ignore_region(image, row.box)
            else:  # a score of 0 keeps the object out of the evaluation
                draft.add_object(image, row.category - 1, row.box, crowd=row.score == 0)
    draft.note_unlabelled_images()

"""Predictions as a text file for each image: YOLO's, the VOC toolkit's, KITTI's or VisDrone's."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeviewer.core.boxes import BoxLayout, to_corners
from edgeviewer.core.classes import VISDRONE
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import entries_in, numbered_lines
from edgeviewer.core.objects import Array
from edgeviewer.datasets import kitti, visdrone
from edgeviewer.datasets.box_text import pixel_layout
from edgeviewer.datasets.fields import is_number, name_and_numbers, tokens
from edgeviewer.datasets.layouts import is_name_file, stem_of, suffix_of
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.per_image import mostly, parsed_rows
from edgeviewer.datasets.strays import is_document
from edgeviewer.datasets.tree import Tree
from edgeviewer.datasets.yolo_labels import LARGEST_SHARE

Parser = Callable[[str], tuple[str, list[float]]]

_FILES_TO_TRY = 20


class Rows(NamedTuple):
    """`values` is [n, 5]. With `are_corners` they are x1, y1, x2, y2 and the score."""

    source: Path
    stems: list[str]  # each row's file, with its subfolders
    names: list[str]
    values: Array
    are_corners: bool

    @property
    def are_shares(self) -> bool:
        return not self.are_corners and bool(self.values.max(initial=0) <= LARGEST_SHARE)


def holds_predictions(folder: Path) -> bool:
    names = []
    with suppress(EdgeviewerError):  # opening a damaged zip as a dataset says what is wrong
        names = [name for name in entries_in(folder).files if _may_hold_rows(name)]
    starts = (head(folder / name, 400) for name in names[:_FILES_TO_TRY])
    rows = [line for start in starts for _, line in numbered_lines(start)[:1]]
    if rows and all(len(tokens(row)) == 6 and is_number(tokens(row)[1]) for row in rows):
        return True
    return mostly(rows, kitti.check_score) or mostly(rows, _check_visdrone_score)


def _may_hold_rows(name: str) -> bool:
    return suffix_of(name) == ".txt" and not is_name_file(name) and not is_document(name)


def _parse_plain(line: str) -> tuple[str, list[float]]:
    if (count := len(tokens(line))) < 6:
        raise ValueError(f"has {count} values, not a class, a box and a score")
    name, values = name_and_numbers(line, 5)
    words = tokens(name)
    if len(words) > 1 and all(map(is_number, words)):
        raise ValueError(f"has {count} numbers, not a class, a box and a score")
    return name, values


def _parse_kitti(line: str) -> tuple[str, list[float]]:
    row = kitti.parse_row(line)
    if row.score is None:
        raise ValueError("has no score, which is the 16th value of KITTI's results")
    return row.name, [*row.box, row.score]


def _parse_visdrone(line: str) -> tuple[str, list[float]]:
    row = visdrone.parse_row(line)
    name = ("ignored region", *VISDRONE, "others")[row.category]
    return name, [*row.box, row.score]


def _check_visdrone_score(line: str) -> None:
    if not 0 < visdrone.parse_row(line).score < 1:
        raise ValueError("has no score")


def read_rows(path: Path) -> Rows:
    tree = Tree(path)
    folders = tree.text_folders
    if not folders:
        fix = "Give COCO results, or a folder of text files."
        raise EdgeviewerError(path, "holds no .txt files", fix)
    samples = [row for folder in folders for row in tree.first_rows(folder)]
    parse: Parser = _parse_plain
    if mostly(samples, kitti.check_row):
        parse = _parse_kitti
    elif mostly(samples, visdrone.parse_row):
        parse = _parse_visdrone
    stems = []
    rows = []
    for folder in folders:
        start = "".join(f"{part}/" for part in folder.path.relative_to(path).parts)
        for name in folder.names:
            found = _rows_in(folder.path / name, parse)
            rows += found
            stems += [start + stem_of(name)] * len(found)
    values = np.array([numbers for _, numbers in rows]).reshape(-1, 5)
    return Rows(path, stems, [name for name, _ in rows], values, parse is not _parse_plain)


def _rows_in(file: Path, parse: Parser) -> list[tuple[str, list[float]]]:
    try:
        return parsed_rows(file, parse)
    except EdgeviewerError as error:
        if "a box and a score" not in error.cause:
            raise
        fix = "With Ultralytics, pass save_conf=True, and save boxes rather than masks."
        raise EdgeviewerError(file, error.cause, fix) from error


def boxes_and_scores(
    rows: Rows, images: Array, image_sizes: Array, layout: BoxLayout | None
) -> tuple[Array, Array]:
    """`images` holds each row's image. The score is last for YOLO and first for VOC's toolkit."""
    score_last = (rows.values[:, :4], rows.values[:, 4])
    score_first = (rows.values[:, 1:], rows.values[:, 0])
    if rows.are_corners:
        return score_last
    is_known = images >= 0
    sizes = np.where(is_known[:, None], image_sizes[images], 0)
    if not rows.are_shares:
        is_score_first = rows.values[:, 0].max() <= 1 < rows.values[:, 4].max()
        boxes, scores = score_first if is_score_first else score_last
        return to_corners(boxes, layout or pixel_layout(boxes, sizes, rows.source)), scores
    if not sizes[is_known].all():
        cause = "has boxes as shares of images whose size is unknown"
        raise EdgeviewerError(rows.source, cause, "Name the images' folder with --images.")
    readings = [
        (to_corners(boxes, layout or "cxcywh"), scores)
        for boxes, scores in (score_last, score_first)
    ]
    # The wrong reading puts more corners outside the image.
    boxes, scores = min(readings, key=lambda reading: np.sum(np.abs(reading[0] - 0.5) > 0.55))
    return boxes * np.tile(sizes, 2), scores

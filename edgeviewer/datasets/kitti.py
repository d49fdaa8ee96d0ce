"""KITTI's text labels: a file for each image, or for each sequence of its tracking benchmark."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_lines
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import is_number, name_and_numbers, tokens
from edgeviewer.datasets.image_index import Mention, split_of_folder
from edgeviewer.datasets.layouts import image_key, stem_of
from edgeviewer.datasets.listing import child
from edgeviewer.datasets.per_image import folder_splits, mostly, parsed_rows, text_files
from edgeviewer.datasets.tree import LabelFolder, Tree

# Truncation, occlusion, an angle, the box's four corners, and seven numbers of the box in 3D.
_NUMBERS = 14
_CORNERS = slice(3, 7)
_FRAME_AND_TRACK = re.compile(r"(\d+)\s+-?\d+\s+(?=[^\W\d])")
_IMAGE_SETS = ("train", "val", "trainval")  # test.txt numbers other images, which have no labels


class Row(NamedTuple):
    name: str
    box: list[float]
    score: float | None


def parse_row(line: str) -> Row:
    count = len(list(takewhile(is_number, reversed(tokens(line)[1:]))))
    if count not in (_NUMBERS, _NUMBERS + 1):
        raise ValueError(f"has {count} numbers after the class, and KITTI has {_NUMBERS}")
    name, numbers = name_and_numbers(line, count)
    return Row(name, numbers[_CORNERS], numbers[_NUMBERS] if count > _NUMBERS else None)


def check_row(line: str) -> None:
    """Raise ValueError unless the row can only be KITTI's."""
    row = parse_row(line)
    x1, y1, x2, y2 = row.box
    is_box_in_pixels = x1 <= x2 and y1 <= y2 and max(x2, y2) > 2
    if _FRAME_AND_TRACK.match(line) or (is_number(row.name) and not is_box_in_pixels):
        raise ValueError("is a row of another format")


def _parse_tracking_row(line: str) -> tuple[int, Row]:
    if not (start := _FRAME_AND_TRACK.match(line)):
        raise ValueError("does not start with a frame, a track and a class")
    return int(start[1]), parse_row(line[start.end() :])


def find(tree: Tree) -> Iterator[Split]:
    plain: list[LabelFolder] = []
    scored: list[LabelFolder] = []
    for folder in tree.text_folders:
        rows = tree.first_rows(folder)
        if mostly(rows, _parse_tracking_row):
            name = tree.split_name(folder.path)
            yield Split(name, partial(_read_sequences, folder), 0, [folder.path], ".txt")
        elif mostly(rows, check_score):
            scored.append(folder)
        elif mostly(rows, check_row):
            plain.append(folder)
    for folder in plain if tree.is_folder else ():
        for image_set in _image_sets(folder.path):
            read = partial(_read_set, folder, image_set)
            yield Split(image_set.stem, read, 0, [image_set, folder.path], ".txt")
    yield from folder_splits(tree, plain, _read)
    yield from folder_splits(tree, scored, _read, doubt=1)


def check_score(line: str) -> None:
    """Raise ValueError unless the row has a real score; labelling tools write 0 or 1 there."""
    check_row(line)
    if parse_row(line).score in (None, 0, 1):
        raise ValueError("has no score")


def _image_sets(labels: Path) -> list[Path]:
    folder = child(labels.parent.parent, "ImageSets") or child(labels.parent, "ImageSets")
    found = (child(folder, f"{name}.txt") for name in _IMAGE_SETS) if folder else ()
    return [path for path in found if path]


def _read_set(folder: LabelFolder, image_set: Path, draft: Draft) -> None:
    draft.finder.split = split_of_folder(folder.path)  # val is a part of the folder `training`
    present = {stem_of(name).casefold(): name for name in folder.names}
    wanted = dict.fromkeys(image_key(line) for line in read_lines(image_set))
    _add_files(
        [LabelFolder(folder.path, [present[key] for key in wanted if key in present])], draft
    )
    for key in wanted:
        if key not in present:
            error = EdgeviewerError(folder.path, f"has no file for {key}", "Restore the file.")
            draft.bad_labels[draft.find_image([key], folder.path)] = error


def _read(folders: list[LabelFolder], draft: Draft) -> None:
    _add_files(folders, draft)
    draft.note_unlabelled_images()


def _add_files(folders: list[LabelFolder], draft: Draft) -> None:
    scores = set()
    for image, rows in text_files(folders, parse_row, draft):
        _add_rows(image, rows, draft)
        scores |= {row.score for row in rows}
    if scores - {None, 0, 1}:
        detail = "read as labels; if they are a model's predictions, open the true labels instead"
        draft.note("labels with scores", folders[0].path, detail)
    draft.sort_classes()


def _add_rows(image: int, rows: list[Row], draft: Draft) -> None:
    for row in rows:
        if row.name.casefold() == "dontcare":
            draft.ignore_region(image, row.box)
        else:
            draft.add_object(image, draft.class_index(row.name), row.box)


def _read_sequences(folder: LabelFolder, draft: Draft) -> None:
    for file in folder.files():
        by_frame = defaultdict(list)
        for frame, row in parsed_rows(file, _parse_tracking_row):
            by_frame[frame].append(row)
        # A frame without a row shows no objects.
        for frame in sorted(by_frame.keys() | _frames_of(file, draft)):
            image = draft.find_image([f"{file.stem}/{frame:06}"], folder.path)
            _add_rows(image, by_frame[frame], draft)
    draft.sort_classes()


def _frames_of(sequence: Path, draft: Draft) -> set[int]:
    first = Mention(f"{sequence.stem}/000000", sequence.parent, draft.finder.split)
    folders = [Path(found).parent for found in draft.tree.index.locate(first)]
    if not folders or folders[0].name != sequence.stem:
        return set()
    stems = map(stem_of, draft.tree.images[str(folders[0])])
    return {int(stem) for stem in stems if stem.isdecimal()}

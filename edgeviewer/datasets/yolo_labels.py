"""YOLO's text files: where an image's file lies, and what its rows mean."""

import os
from collections import defaultdict
from pathlib import Path

from edgeviewer.core import classes
from edgeviewer.core.files import entries_in, is_folder, numbered_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.draft import Draft
from edgeviewer.datasets.fields import Box, box_around, envelope, number, tokens
from edgeviewer.datasets.layouts import image_key, is_name_file, shared_end, stem_of, suffix_of
from edgeviewer.datasets.listing import child, head, list_files, only
from edgeviewer.datasets.strays import is_stray
from edgeviewer.datasets.tree import Tree

LARGEST_SHARE = 1.5


def twin_folder(folder: Path, old: str, choices: tuple[str, ...]) -> Path | None:
    """Return the existing folder that differs from this one in its last part called `old`."""
    parts = [part.lower() for part in folder.parts]
    if old not in parts:
        return None
    at = len(parts) - 1 - parts[::-1].index(old)
    for choice in choices:
        found = child(Path(*folder.parts[:at]), choice)
        if found and is_folder(twin := found.joinpath(*folder.parts[at + 1 :])):
            return twin
    return None


def label_folder(images: Path) -> Path:
    """Return where the labels of a folder of images usually are."""
    for name in ("images", "jpegimages"):
        if twin := twin_folder(images, name, ("labels",)):
            return twin
    return child(images, "labels") or images


class _LabelFiles:
    """The text files in one folder, and which of them have met their image."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        names = [name for name in entries_in(folder).files if suffix_of(name) == ".txt"]
        self.unused = {name for name in names if not name.startswith(".")}
        self._by_stem = {stem_of(name): name for name in sorted(self.unused)}
        self._by_key = {image_key(stem): name for stem, name in self._by_stem.items()}

    def take(self, image_name: str) -> Path | None:
        name = self._by_stem.get(stem_of(image_name)) or self._by_key.get(image_key(image_name))
        if name is None:
            return None
        self.unused.discard(name)
        return self.folder / name


def read_labels(draft: Draft, key_points: int, places: dict[str, Path]) -> None:
    """Read the labels of the draft's images. `places` has the label folders that are known."""
    draft.fractions = True
    named = len(draft.classes)
    # Without names, the classes are those that occur, which must not depend on the limit.
    images = draft.paths[: draft.request.limit if named else None]
    label_files: dict[Path, _LabelFiles] = {}
    for image, path in enumerate(images):
        folder, _, name = path.rpartition(os.sep)
        if folder not in places:
            places[folder] = _find_label_folder(Path(folder), name, draft.tree)
        place = places[folder]
        if place not in label_files:
            label_files[place] = _LabelFiles(place)
        if file := label_files[place].take(name):
            with draft.labels_of(image, file):
                _add_rows(file, image, key_points, named, draft)
        else:
            draft.note("image without a label file", path, "taken to show no objects")
    if len(images) == len(draft.paths):
        _note_orphans(label_files, places, draft)
    draft.classes = [name or classes.numbered(index) for index, name in enumerate(draft.classes)]
    draft.class_ids = list(classes.usual_ids(draft.classes))


def _find_label_folder(images: Path, example: str, tree: Tree) -> Path:
    if not (tree.images_elsewhere and images.is_relative_to(tree.images_elsewhere)):
        return label_folder(images)
    key = image_key(example)
    holders = [
        Path(folder)
        for folder, names in only(list_files(tree.folder), (".txt",)).items()
        if any(image_key(stem_of(name)) == key for name in names)
    ]
    usual = label_folder(images)
    return max(holders, key=lambda folder: shared_end(folder.parts, images.parts), default=usual)


def _note_orphans(
    label_files: dict[Path, _LabelFiles], places: dict[str, Path], draft: Draft
) -> None:
    """Splits may share a folder, so a file is an orphan only if its image is nowhere in it."""
    present: dict[Path, set[str]] = defaultdict(set)
    for folder, place in places.items():
        if place in label_files and label_files[place].unused:
            names = entries_in(folder).files
            present[place] |= {image_key(n) for n in names if suffix_of(n) in IMAGE_SUFFIXES}
    for place, files in label_files.items():
        for name in sorted(files.unused):
            if image_key(stem_of(name)) not in present[place] and _is_label_file(place / name):
                draft.note("orphan label", place / name, "no image has its name")


def _is_label_file(path: Path) -> bool:
    if is_name_file(path.name) or is_stray(path):
        return False
    first_line = head(path, 1000).partition("\n")[0].strip()
    return suffix_of(first_line) not in IMAGE_SUFFIXES  # which starts a list of images


def _add_rows(file: Path, image: int, key_points: int, named: int, draft: Draft) -> None:
    for line_number, line in numbered_lines(read_text(file)):
        label, box = _parse_row(tokens(line), key_points, f"line {line_number}")
        if named and label >= named:
            raise ValueError(f"line {line_number}: class {label} is not among the {named} names")
        draft.classes += [classes.numbered(n) for n in range(len(draft.classes), label + 1)]
        draft.add_object(image, label, box)


def _parse_row(row: list[str], key_points: int, where: str) -> tuple[int, Box]:
    label, *values = (number(text, f"{where}: a value") for text in row or [""])
    if not label.is_integer() or not 0 <= label < classes.MAX_CLASSES:
        raise ValueError(f"{where}: {row[0]} is not a class number")
    if len(values) in (4, 5, 4 + key_points):  # a fifth is a score or a track number
        box = box_around(values[:2], values[2], values[3])
    elif len(values) >= 6 and len(values) % 2 == 0:
        box = envelope(values)
    else:
        raise ValueError(f"{where} has {len(row)} values, which is neither a box nor a polygon")
    if max(box) > LARGEST_SHARE:
        raise ValueError(f"{where} has coordinates in pixels, not shares of the image from 0 to 1")
    return int(label), box

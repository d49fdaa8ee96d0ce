"""YOLO text labels, described by Ultralytics' YAML, by Darknet's .data, or by their folders."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from edgeviewer.core import classes
from edgeviewer.core.documents import read_yaml
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import entries_in, is_file, is_folder, read_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.boundary import joined
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import is_number, number, tokens
from edgeviewer.datasets.image_index import Mention
from edgeviewer.datasets.layouts import is_label_folder, split_word, stem_of, suffix_of
from edgeviewer.datasets.listing import files_in, head, list_files, name_file_near, only, paths_in
from edgeviewer.datasets.per_image import folder_splits
from edgeviewer.datasets.strays import is_stray
from edgeviewer.datasets.tree import LabelFolder, Tree
from edgeviewer.datasets.yolo_config import Config
from edgeviewer.datasets.yolo_labels import LARGEST_SHARE, label_folder, read_labels, twin_folder

_NAMES_KEY = re.compile(r"(?im)^\W*(names|nc)\W*\s*[:=]")


def find(tree: Tree) -> Iterator[Split]:
    configs = tree.paths(".yaml", ".yml", ".data")
    described = [split for path in configs for split in _described(path, tree)]
    yield from described
    if any(not split.doubt for split in described) or not tree.is_folder:
        return
    readable = []
    damaged = []
    for folder in tree.text_folders:
        rows = tree.first_rows(folder)
        if any(map(_is_row, rows)) and _may_have_images(folder, tree):
            readable.append(folder)
        # Damaged files must give their error, not leave the images to open without labels.
        elif "labels" in folder.path.parts[-2:] and all(map(_is_damaged_row, rows)):
            damaged.append(folder)
    # A folder whose files are all empty is a part of its neighbours' split.
    if readable:
        readable += [folder for folder in damaged if not tree.first_rows(folder)]
        damaged = [folder for folder in damaged if tree.first_rows(folder)]
    yield from folder_splits(tree, readable, _read_folders)
    yield from folder_splits(tree, damaged, _read_folders, doubt=1)
    yield from _beside_opened_images(tree)


def _is_row(line: str) -> bool:
    row = tokens(line)
    return len(row) >= 5 and is_number(row[0]) and _are_shares(row[1:5]) and not _is_kitti(row)


def _is_kitti(row: list[str]) -> bool:
    """KITTI's rows start with small numbers too, and have a box in pixels after them."""
    return len(row) in (15, 16) and row[2] in "0123" and not _are_shares(row[6:8])


def _is_damaged_row(line: str) -> bool:
    row = tokens(line)
    return all(map(is_number, row)) and (len(row) <= 5 or _are_shares(row[1:]))


def _are_shares(texts: list[str]) -> bool:
    return all(is_number(text) and abs(number(text, "")) <= LARGEST_SHARE for text in texts)


def _may_have_images(folder: LabelFolder, tree: Tree) -> bool:
    """Rule out tables of numbers that merely lie among images."""
    if any(is_label_folder(part) for part in folder.path.parts[-2:]) or not tree.images:
        return not all(is_stray(folder.path / name) for name in folder.names)
    return any(tree.index.has(stem_of(name)) for name in folder.names)


def _beside_opened_images(tree: Tree) -> Iterator[Split]:
    labels = twin_folder(tree.source, "images", ("labels",))
    if not labels:
        return
    folders = [
        LabelFolder(Path(folder), names)
        for folder, names in only(list_files(labels), (".txt",)).items()
        if not split_word(folder.removeprefix(str(labels)))  # splits must not be scored as one
    ]
    rows = [row for folder in folders for row in tree.first_rows(folder)]
    if any(map(_is_row, rows)) or (folders and all(map(_is_damaged_row, rows))):
        sources = [folder.path for folder in folders]
        read = partial(_read_folders, folders)
        yield Split(tree.split_name(tree.source), read, 0, sources, ".txt")


def _described(path: Path, tree: Tree) -> Iterator[Split]:
    if tree.is_folder and not _NAMES_KEY.search(head(path)):
        return
    config = Config(path, tree)
    names = config.values.get("names")
    for key, entries in config.splits().items():
        places = [config.inside(entry) or config.outside(entry) for entry in entries]
        sources = [path]
        for entry in [*entries, names] if isinstance(names, str) else entries:
            sources += filter(None, (config.inside(entry), config.outside(entry)))
        sources += [label_folder(source) for source in sources if is_folder(source)]
        doubt = 0 if all(places) else 2
        yield Split(key, partial(_read_described, config, entries), doubt, sources, ".txt")


def _read_described(config: Config, entries: list[str], draft: Draft) -> None:
    draft.finder.boundary = config.boundary
    draft.finder.split = ""  # a list may take its images from any split's folder
    for entry in entries:
        found = _resolve(config, entry, draft)
        if is_folder(found):
            draft.whole_folders.append(found)
            for path in paths_in(only(list_files(found), IMAGE_SUFFIXES)):
                draft.add_image(path)
        else:
            _add_listed_images(found, config, draft)
    names = config.values.get("names") or []
    if isinstance(names, str):
        names = _listed_names(names, config, draft)
    try:
        draft.classes = classes.names_by_index(names)
        points, values = map(int, config.values.get("kpt_shape", (0, 0)))
    except (ValueError, TypeError) as error:
        cause = f"has unusable names or kpt_shape: {error}"
        raise EdgeviewerError(config.path, cause, "Correct it.") from error
    read_labels(draft, points * values, {})


def _resolve(config: Config, entry: str, draft: Draft) -> Path:
    # The folder that the user named replaces one that is lost or outside.
    images = draft.tree.images_elsewhere
    if images and suffix_of(entry) != ".txt" and config.is_elsewhere(entry):
        return _part_of(images, entry)
    found = config.resolve(entry, draft.request.allow_outside)
    if not found:
        cause = f"names {entry}, which is not there"
        raise EdgeviewerError(config.path, cause, "Correct that path.")
    if found != joined(config.bases[0], entry):
        draft.note("path corrected", config.path, f"{entry} was found at {found}")
    return found


def _part_of(images: Path, entry: str) -> Path:
    """Return the split's own folder, where the folder that the user named holds several."""
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    tails = (images.joinpath(*parts[start:]) for start in range(len(parts)))
    return next(filter(is_folder, tails), images)


def _listed_names(entry: str, config: Config, draft: Draft) -> list[str]:
    if path := config.resolve(entry, draft.request.allow_outside):
        return classes.parse_names(read_text(path))
    draft.note("missing class names", config.path, f"{entry} is not there; classes are numbered")
    return []


def _add_listed_images(listing: Path, config: Config, draft: Draft) -> None:
    folder = listing.parent
    for line in dict.fromkeys(line.replace("\\", "/") for line in read_lines(listing)):
        if path := _listed_image(line, folder, config, draft):
            draft.add_image(str(path))
        else:
            draft.find_image([line], folder)


def _listed_image(line: str, folder: Path, config: Config, draft: Draft) -> Path | None:
    """Return the image, unless it is one to be sought by its name."""
    allow_outside = draft.request.allow_outside
    for base in (folder, config.bases[0]):
        path = joined(base, line)
        if (allow_outside or config.boundary.holds_file(path)) and is_file(path):
            return path
    if draft.tree.index.locate(Mention(line, folder)):
        return None
    return config.resolve(line, allow_outside)


def _read_folders(folders: list[LabelFolder], draft: Draft) -> None:
    places: dict[str, Path] = {}
    for labels in folders:
        for images in _image_folders(labels, draft.tree):
            places.setdefault(images, labels.path)
    for images in list(places):
        names = draft.tree.images.get(images) or files_in(images)
        for name in names:
            if suffix_of(name) in IMAGE_SUFFIXES:
                draft.add_image(images + os.sep + name)
    if not draft.paths:
        cause = "has YOLO labels, which are shares of an image's size, but no images"
        raise EdgeviewerError(folders[0].path, cause, "Name the images' folder with --images.")
    draft.classes = _names_near(folders[0].path, draft.tree)
    read_labels(draft, 0, places)


def _image_folders(labels: LabelFolder, tree: Tree) -> list[str]:
    if not tree.images_elsewhere:
        for name in ("labels", "annotations"):
            twin = twin_folder(labels.path, name, ("images", "JPEGImages"))
            if twin and any(suffix_of(file) in IMAGE_SUFFIXES for file in entries_in(twin).files):
                return [str(twin)]
    located = (tree.index.locate(Mention(stem_of(name), labels.path)) for name in labels.names)
    return list(dict.fromkeys(found[0].rpartition(os.sep)[0] for found in located if found))


def _names_near(labels: Path, tree: Tree) -> list[str]:
    levels = 2
    if labels.is_relative_to(tree.folder):
        levels = max(levels, len(labels.relative_to(tree.folder).parts))
    if path := name_file_near(labels, levels):
        return classes.parse_names(read_text(path))
    for place in labels.parents[:levels]:
        for name in sorted(entries_in(place).files):
            if suffix_of(name) in (".yaml", ".yml"):
                with suppress(EdgeviewerError, ValueError, KeyError):
                    return classes.names_by_index(read_yaml(place / name)["names"])
    return []

"""YOLO text labels, described by Ultralytics' YAML, by Darknet's .data, or by their folders."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from edgeviewer.core import classes
from edgeviewer.core.documents import read_yaml
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import envelope, number, tokens
from edgeviewer.datasets.tree import (
    Tree,
    child,
    head,
    is_name_file,
    list_files,
    names_near,
    only,
    stem_of,
    suffix_of,
)

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_LARGEST_SHARE = 1.5


def find(tree: Tree) -> Iterator[Split]:
    described = [
        split for path in tree.paths(".yaml", ".yml", ".data") for split in _described(path, tree)
    ]
    yield from described
    if any(not split.doubt for split in described) or not tree.is_folder:
        return
    folders = tree.by_folder(".txt")
    if beside := _swap(tree.source, "images", ("labels",)):
        folders.append((beside, list(_label_files(beside).values())))
    for folder, names in folders:
        # Damaged files must give their error, not leave the images to open without labels.
        texts = [
            one for one in names if not (is_name_file(one) or one.lower().startswith("readme"))
        ]
        if (readable := _holds_labels(folder, texts)) or (texts and "labels" in folder.parts[-2:]):
            name = tree.split_name(folder if folder.is_relative_to(tree.folder) else tree.source)
            yield Split(name, partial(_read_folder, folder), not readable)


def _holds_labels(folder: Path, names: list[str]) -> bool:
    starts = (head(folder / name, 400) for name in names[:200])
    for row in (tokens(start.splitlines()[0]) for start in starts if start):
        with suppress(ValueError):
            if len(row) >= 5 and all(abs(number(one, "")) <= _LARGEST_SHARE for one in row[1:5]):
                return True
    return False


def _swap(folder: Path, old: str, choices: tuple[str, ...]) -> Path | None:
    """The existing folder that differs from this one in its last part called `old`."""
    parts = [part.lower() for part in folder.parts]
    if old in parts:
        at = len(parts) - 1 - parts[::-1].index(old)
        for choice in choices:
            if (found := child(Path(*folder.parts[:at]), choice)) and found.joinpath(
                *folder.parts[at + 1 :]
            ).is_dir():
                return found.joinpath(*folder.parts[at + 1 :])
    return None


def _label_files(folder: Path) -> dict[str, str]:
    with suppress(OSError):
        names = (name for name in os.listdir(folder) if suffix_of(name) == ".txt")  # noqa: PTH208
        return {
            stem_of(name).casefold(): name for name in sorted(names) if not name.startswith(".")
        }
    return {}


def _read_config(path: Path) -> dict[str, Any]:
    if path.suffix.lower() != ".data":
        return read_yaml(path)
    pairs = (line.partition("=") for line in read_lines(path))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _described(path: Path, tree: Tree) -> Iterator[Split]:
    if tree.is_folder and not re.search(r"(?im)^\W*(names|nc)\W*\s*[:=]", head(path)):
        return
    config = _read_config(path)
    for key in _SPLIT_KEYS:
        if entries := config.get(key):
            entries = [str(one) for one in (entries if isinstance(entries, list) else [entries])]
            lost = not all(_resolve(entry, path, config) for entry in entries)
            yield Split(key, partial(_read_described, path, config, entries), 2 * lost)


def _resolve(entry: str, config_path: Path, config: dict[str, Any]) -> Path | None:
    """As written, then with leading folders dropped: tools disagree about the base folder."""
    parts = PurePosixPath(entry.replace("\\", "/")).parts
    bases = (
        config_path.parent / str(config.get("path") or ".").replace("\\", "/"),
        config_path.parent,
    )
    renamed = tuple({"valid": "val", "val": "valid"}.get(part, part) for part in parts)
    # Dropping down to a bare "images" would take every split for this one.
    for dropped in range(max(1, len(parts) - (parts[-1:] == ("images",)))):
        for tail in (parts[dropped:], renamed[dropped:]):
            for base in bases:
                if base.joinpath(*tail).exists():
                    return Path(os.path.normpath(base.joinpath(*tail)))
    return None


def _read_described(path: Path, config: dict[str, Any], entries: list[str], draft: Draft) -> None:
    images: list[str] = []
    for entry in entries:
        if not (found := _resolve(entry, path, config)):
            raise EdgeviewerError(path, f"names {entry}, which is not there", "Correct that path.")
        if found != Path(os.path.normpath(path.parent / str(config.get("path") or ".") / entry)):
            draft.note("path corrected", path, f"{entry} was found at {found}")
        images += (
            _images_in(found) if found.is_dir() else _listed_images(found, path, config, draft)
        )
    names = config.get("names") or []
    if isinstance(names, str):
        listed = _resolve(names, path, config)
        names = classes.parse_names(read_text(listed)) if listed else []
    try:
        draft.classes = classes.names_by_index(names)
        points, values = map(int, config.get("kpt_shape", (0, 0)))
    except (ValueError, TypeError) as error:
        raise EdgeviewerError(
            path, f"has unusable names or kpt_shape: {error}", "Correct it."
        ) from error
    _read_labels(images, None, points * values, draft)


def _images_in(folder: Path) -> list[str]:
    listing = only(list_files(folder), IMAGE_SUFFIXES)
    return [place + os.sep + name for place, names in listing.items() for name in names]


def _listed_images(
    listing: Path, config_path: Path, config: dict[str, Any], draft: Draft
) -> list[str]:
    images = []
    for line in dict.fromkeys(read_lines(listing)):
        literal = os.path.normpath(listing.parent / line.replace("\\", "/"))
        found = (
            [literal] if Path(literal).is_file() else draft.tree.locate(line, listing.parent, "")
        )
        images.append(
            found[0] if len(found) == 1 else str(_resolve(line, config_path, config) or literal)
        )
    return images


def _read_folder(labels: Path, draft: Draft) -> None:
    beside = _swap(labels, "labels", ("images", "JPEGImages")) or _swap(
        labels, "annotations", ("images",)
    )
    folders = [str(beside)] if beside and not draft.tree.images_elsewhere else []
    if not folders:
        located = (draft.tree.locate(stem, labels, "") for stem in _label_files(labels))
        folders = list(dict.fromkeys(str(Path(found[0]).parent) for found in located if found))
    images = [
        path
        for folder in folders
        for path in _images_in(Path(folder))
        if str(Path(path).parent) == folder
    ]
    if not images:
        cause = "has YOLO labels, which are shares of an image's size, but no images"
        raise EdgeviewerError(labels, cause, "Name the images' folder with --images.")
    draft.classes = _names_near(labels)
    _read_labels(images, labels, 0, draft)


def _names_near(labels: Path) -> list[str]:
    if found := names_near(labels):
        return found[1]
    for place in labels.parents[:2]:
        for path in sorted(place.glob("*.y*ml")):
            with suppress(EdgeviewerError, ValueError, KeyError):
                return classes.names_by_index(read_yaml(path)["names"])
    return []


def _label_folder(images: Path, tree: Tree, key: str) -> Path:
    if tree.images_elsewhere:
        listing = only(list_files(tree.folder), (".txt",))
        return Path(next((f for f in listing if key in _label_files(Path(f))), images))
    beside = _swap(images, "images", ("labels",)) or _swap(images, "jpegimages", ("labels",))
    return beside or child(images, "labels") or images


def _read_labels(images: list[str], labels: Path | None, key_points: int, draft: Draft) -> None:
    draft.fractions = True
    named = len(draft.classes)
    folders: dict[str, tuple[Path, dict[str, str]]] = {}
    used = set()
    for path in images[: draft.request.limit if named else None]:
        folder, _, name = path.rpartition(os.sep)
        key, image = stem_of(name).casefold(), draft.add_image(path)
        if folder not in folders:
            place = labels or _label_folder(Path(folder), draft.tree, key)
            folders[folder] = place, _label_files(place)
        place, files = folders[folder]
        if key not in files:
            draft.note("image without a label file", path, "taken to show no objects")
            continue
        used.add((place, key))
        with draft.labels_of(image, file := place / files[key]):
            for line_number, line in numbered_lines(read_text(file)):
                label, box = _parse_row(tokens(line), key_points, f"line {line_number}")
                if named and label >= named:
                    raise ValueError(
                        f"line {line_number}: class {label} is not among the {named} names"
                    )
                draft.classes += [classes.numbered(n) for n in range(len(draft.classes), label + 1)]
                draft.add_object(image, label, box)
    for place, files in folders.values() if len(draft.paths) == len(images) else ():
        for key, name in files.items():
            if (place, key) not in used and not is_name_file(name):
                draft.note("orphan label", place / name, "no image of this split has its name")
    draft.classes = [name or classes.numbered(index) for index, name in enumerate(draft.classes)]
    draft.class_ids = list(classes.usual_ids(draft.classes))


def _parse_row(row: list[str], key_points: int, where: str) -> tuple[int, tuple[float, ...]]:
    label, *values = (number(text, f"{where}: a value") for text in row)
    if not label.is_integer() or not 0 <= label < classes.MAX_CLASSES:
        raise ValueError(f"{where}: {row[0]} is not a class number")
    if len(values) in (4, 5, 4 + key_points):  # a fifth is a score or a track number
        x, y, width, height = values[:4]
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    elif len(values) >= 6 and len(values) % 2 == 0:
        box = envelope(values)
    else:
        raise ValueError(f"{where} has {len(row)} values, which is neither a box nor a polygon")
    if max(box) > _LARGEST_SHARE:
        raise ValueError(f"{where} has coordinates in pixels, not shares of the image from 0 to 1")
    return int(label), box

"""Ultralytics' YAML and Darknet's .data, and where the paths in them lead."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from edgeviewer.core.documents import read_yaml
from edgeviewer.core.files import exists, is_folder, read_lines
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.boundary import consent_needed, joined, may_exist_outside
from edgeviewer.datasets.layouts import split_word
from edgeviewer.datasets.listing import list_files, only
from edgeviewer.datasets.tree import Tree

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_OTHER_SPELLING = {"valid": "val", "val": "valid"}
_ULTRALYTICS_PATH = re.compile(r"\.\./datasets/[^/.][^/]*(/[^/.][^/]*)*/?")


class Config:
    def __init__(self, path: Path, tree: Tree) -> None:
        self.path = path
        self.values = _read(path)
        self._tree = tree
        self._root = str(self.values.get("path") or ".").replace("\\", "/")
        # Tools take paths from the file's folder, or from the project's folder above it.
        self.bases = [joined(folder, self._root) for folder in path.parents[:2]]
        self.boundary = tree.boundary
        if _ULTRALYTICS_PATH.fullmatch(self._root):
            for base in self.bases:
                self.boundary = self.boundary.including(base)

    def splits(self) -> dict[str, list[str]]:
        """Return each split's folders and list files, as they are written."""
        written = {key: self.values[key] for key in _SPLIT_KEYS if self.values.get(key)}
        return {
            key: [str(entry) for entry in (value if isinstance(value, list) else [value])]
            for key, value in written.items()
        }

    def resolve(self, entry: str, allow_outside: bool) -> Path | None:
        """Return what the entry names. Without consent, a match inside the dataset wins."""
        outside = self.outside(entry)
        if outside and allow_outside:
            return outside
        if outside and self.is_elsewhere(entry):
            raise consent_needed(outside, self.path)
        return self.inside(entry)

    def is_elsewhere(self, entry: str) -> bool:
        """Say whether the dataset itself has no images or list for this entry."""
        inside = self.inside(entry)
        return inside is None or _is_folder_without_images(inside)

    def inside(self, entry: str) -> Path | None:
        return next((path for path in self._guesses(entry) if self._is_inside(path)), None)

    def outside(self, entry: str) -> Path | None:
        """Return what the entry names as it is written, if that is outside the dataset."""
        for base in (self.bases[0], self.path.parent, self.bases[-1]):
            path = joined(base, entry)
            if self._is_inside(path):
                return None
            if may_exist_outside(path):
                return path
        return None

    def _is_inside(self, path: Path) -> bool:
        if self.boundary.holds_folder(path):
            return exists(path)
        return self.boundary.holds_file(path) and exists(path) and not is_folder(path)

    def _guesses(self, entry: str) -> Iterator[Path]:
        """Try it as written, then with leading folders dropped: tools disagree about the base."""
        parts = PurePosixPath(entry.replace("\\", "/")).parts
        renamed = tuple(_OTHER_SPELLING.get(part, part) for part in parts)
        droppable = len(parts) - 1
        # Dropping val from val/images would take every split for this one.
        if len(parts) > 1 and parts[-1] == "images" and split_word(parts[-2]):
            droppable -= 1
        bases = self._guessed_bases()
        for dropped in range(max(droppable, 0) + 1):
            for tail in (parts[dropped:], renamed[dropped:]):
                for base in bases:
                    yield joined(base, str(PurePosixPath(*tail)))

    def _guessed_bases(self) -> list[Path]:
        """`path` often lies on its author's machine, and ends in folders that are here too."""
        folders = [
            folder
            for folder in self.path.parents
            if folder == self.path.parent or folder.is_relative_to(self._tree.folder)
        ]
        named = [part for part in self._root.split("/") if part not in ("", ".", "..")]
        tails = ["/".join(named[start:]) for start in range(len(named))]
        ends = [joined(folder, tail) for folder in folders for tail in tails]
        return list(dict.fromkeys([self.bases[0], *ends, *folders, self.bases[-1]]))


def _is_folder_without_images(path: Path) -> bool:
    return is_folder(path) and not only(list_files(path), IMAGE_SUFFIXES)


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() != ".data":
        return read_yaml(path)
    pairs = (line.partition("=") for line in read_lines(path))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}

"""Listing and glancing at files, on disk or in a zip."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import entries_in, exists, natural_key, open_binary
from edgeviewer.datasets.layouts import is_hidden_folder, is_name_file, suffix_of

MAX_FILES = 3_000_000

# Folder to file names, both as text: a million Path objects would cost seconds.
Listing = dict[str, list[str]]


def list_files(root: Path) -> Listing:
    """List everything under `root` that is not hidden, in natural order and through links."""
    listing: Listing = {}
    count = 0
    waiting = [str(root)]
    while waiting:
        folder = waiting.pop()
        subfolders, files = entries_in(folder)
        listing[folder] = _visible(files)
        for name in sorted(subfolders, key=natural_key, reverse=True):
            subfolder = Path(folder, name)
            if not is_hidden_folder(name) and not leads_back_up(subfolder):
                waiting.append(str(subfolder))
        count += len(files) + 1
        if count > MAX_FILES:
            cause = f"holds more than {MAX_FILES:,} files"
            raise EdgeviewerError(root, cause, "Open the dataset's own folder.")
    return listing


def files_in(folder: str | Path) -> list[str]:
    """Return the names of a folder's own files that are not hidden, in natural order."""
    return _visible(entries_in(folder).files)


def _visible(names: list[str]) -> list[str]:
    return sorted((name for name in names if not name.startswith(".")), key=natural_key)


def leads_back_up(folder: Path) -> bool:
    """Say whether this is a link to a folder that it lies in."""
    if not os.path.islink(folder):  # noqa: PTH114
        return False
    target = os.path.realpath(folder)
    return any(Path(os.path.realpath(above)).is_relative_to(target) for above in folder.parents)


def only(listing: Listing, suffixes: Collection[str]) -> Listing:
    kept = {
        folder: [name for name in names if suffix_of(name) in suffixes]
        for folder, names in listing.items()
    }
    return {folder: names for folder, names in kept.items() if names}


def paths_in(listing: Listing) -> list[str]:
    return [folder + os.sep + name for folder, names in listing.items() for name in names]


def child(folder: Path, name: str) -> Path | None:
    """Return the entry of that name in any letter case."""
    if exists(folder / name):
        return folder / name
    subfolders, files = entries_in(folder)
    alike = (entry for entry in (*subfolders, *files) if entry.lower() == name.lower())
    return next((folder / entry for entry in alike), None)


def head(path: Path, size: int = 65536) -> str:
    """Return the start of a file, to tell its format by."""
    with suppress(EdgeviewerError), open_binary(path) as file:
        return file.read(size).decode("utf-8-sig", "ignore").replace("\0", "").lstrip()
    return ""


def name_file_near(folder: Path, levels: int = 2) -> Path | None:
    """Return the list of class names in a folder, or in the nearest one above it."""
    for place in (folder, *folder.parents[:levels]):
        if names := sorted(filter(is_name_file, entries_in(place).files)):
            return place / names[0]
    return None

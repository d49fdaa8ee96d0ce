"""The files that the user pointed at, listed once for all formats to look through."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from edgeviewer.core.classes import parse_names
from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.core.files import natural_key, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES

MAX_FILES = 3_000_000
LABEL_FOLDERS = frozenset({"annotations", "annotation", "labels", "imagesets", "main"})
_IMAGE_FOLDERS = ("images", "jpegimages", "imgs", "data")
_NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels", "synsets.txt", "synset_words.txt")
_SPLIT_WORD = re.compile(r"(?<![a-z])(trainval|train|test|val)(?:ing|id|idation)?(?![a-z])")

# Folder to file names, both as text: a million Path objects would cost seconds.
Listing = dict[str, list[str]]


def split_word(text: str) -> str:
    """`val` for "instances_val2017.json" or "valid/images"; the last such word counts."""
    words = _SPLIT_WORD.findall(text.lower())
    return str(words[-1]) if words else ""


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower() if "." in name else ""


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def image_key(name: str) -> str:
    """What stays the same when a label file spells an image's name its own way."""
    return (stem_of(name) if suffix_of(name) in IMAGE_SUFFIXES else name).casefold()


def list_files(root: Path) -> Listing:
    listing: Listing = {}
    count = 0
    for folder, subfolders, files in os.walk(root, followlinks=True):
        subfolders[:] = [
            name
            for name in sorted(subfolders, key=natural_key)
            if not name.startswith((".", "__")) and not _loops(Path(folder, name))
        ]
        listing[folder] = sorted((n for n in files if not n.startswith(".")), key=natural_key)
        if (count := count + len(files) + 1) > MAX_FILES:
            cause = f"holds more than {MAX_FILES:,} files"
            raise EdgeviewerError(root, cause, "Open the dataset's own folder.")
    return listing


def _loops(folder: Path) -> bool:
    return folder.is_symlink() and any(folder.samefile(above) for above in folder.parents)


def only(listing: Listing, suffixes: Collection[str]) -> Listing:
    kept = {
        folder: [n for n in names if suffix_of(n) in suffixes] for folder, names in listing.items()
    }
    return {folder: names for folder, names in kept.items() if names}


def child(folder: Path, name: str) -> Path | None:
    """The entry of that name in any letter case."""
    if (folder / name).exists():
        return folder / name
    with suppress(OSError):
        return next((one for one in folder.iterdir() if one.name.lower() == name.lower()), None)
    return None


def head(path: Path, size: int = 65536) -> str:
    """The start of a file, to tell its format by."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(size).decode("utf-8-sig", "ignore").replace("\0", "").lstrip()
    return ""


def is_name_file(name: str) -> bool:
    return name.lower() in _NAME_FILES or suffix_of(name) == ".names"


def names_near(folder: Path, levels: int = 2) -> tuple[Path, list[str]] | None:
    """The class list in a folder, or in the nearest one above it."""
    for place in (folder, *folder.parents[:levels]):
        with suppress(OSError):
            if name := next(filter(is_name_file, sorted(os.listdir(place))), None):  # noqa: PTH208
                return place / name, parse_names(read_text(place / name))
    return None


class Tree:
    def __init__(
        self, source: Path, images: Path | None = None, chosen: Collection[Path] = ()
    ) -> None:
        for path in filter(None, (source, images)):
            with reading(path):
                path.stat()
        self.source, self.images_elsewhere = source, images
        self.is_folder = source.is_dir()
        self.folder = source if self.is_folder else source.parent
        self.files = list_files(source) if self.is_folder and not chosen else {}
        for path in chosen or ([] if self.is_folder else [source]):
            self.files.setdefault(str(path.parent), []).append(path.name)

    def by_folder(self, *suffixes: str) -> list[tuple[Path, list[str]]]:
        return [(Path(folder), names) for folder, names in only(self.files, suffixes).items()]

    def paths(self, *suffixes: str, most_per_folder: int = 50) -> list[Path]:
        """Candidates for a file that describes a whole dataset; a folder never has many."""
        folders = self.by_folder(*suffixes)
        return [folder / name for folder, names in folders for name in names[:most_per_folder]]

    def split_name(self, path: Path) -> str:
        """A short name for what `path` describes."""
        parts = (self.folder.name, *path.relative_to(self.folder).parts)
        named = [part for part in parts if split_word(part)]
        return stem_of((named or parts)[-1]).removeprefix("instances_")

    @cached_property
    def images(self) -> Listing:
        """Under the source; failing that, in the folders beside it where datasets keep them."""
        if self.images_elsewhere:
            return only(list_files(self.images_elsewhere), IMAGE_SUFFIXES)
        found = only(self.files if self.is_folder else list_files(self.folder), IMAGE_SUFFIXES)
        for place in (self.folder, *self.folder.parents[:2]):
            if not found and place.name.lower() in LABEL_FOLDERS:
                for sibling in place.parent.iterdir():
                    if sibling.name.lower() in _IMAGE_FOLDERS or split_word(sibling.name):
                        found |= only(list_files(sibling), IMAGE_SUFFIXES)
        return found

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        index = defaultdict(list)
        for folder, names in self.images.items():
            last = Path(folder).name.casefold()
            for name in names:
                key = image_key(name)
                index["", key].append((folder, name))
                index[last, key].append((folder, name))
        return index

    def locate(self, written: str, near: Path, split: str) -> list[str]:
        """The images that a label file in `near` may mean; more than one is a tie."""
        written = written.strip().replace("\\", "/")
        leads_elsewhere = written.startswith(("/", "../")) or written[1:2] == ":"
        if leads_elsewhere and os.path.isfile(literal := os.path.normpath(near / written)):  # noqa: PTH113
            return [literal]
        *folders, name = written.split("/")
        key, parent = image_key(name), (folders[-1] if folders else near.name).casefold()
        found = self._by_name.get((parent, key)) or self._by_name.get(("", key), [])
        if len(found) > 1:
            ranks = [self._likeness(*one, written, near, split) for one in found]
            best = max(ranks)
            found = [one for one, rank in zip(found, ranks, strict=True) if rank == best]
        # Frames of other sequences and splits often share a name with the one that is missing.
        return [
            folder + os.sep + name
            for folder, name in found
            if not self._belongs_elsewhere(folder, folders, split)
        ]

    def _belongs_elsewhere(self, folder: str, written_folders: list[str], split: str) -> bool:
        if written_folders:
            wanted = written_folders[-1].casefold()
            if wanted in self._folder_names:
                return folder.rpartition(os.sep)[2].casefold() != wanted
        word = self._split_words[folder]
        return bool(split and word and word != split and split in self._present_splits)

    @cached_property
    def _folder_names(self) -> set[str]:
        return {Path(folder).name.casefold() for folder in self.images}

    @cached_property
    def _split_words(self) -> dict[str, str]:
        return {folder: split_word("/".join(Path(folder).parts[-2:])) for folder in self.images}

    @cached_property
    def _present_splits(self) -> set[str]:
        return set(self._split_words.values())

    def _likeness(
        self, folder: str, name: str, written: str, near: Path, split: str
    ) -> tuple[int, ...]:
        parts, wanted = (*Path(folder).parts, name), written.split("/")
        return (
            shared_start(
                [p.casefold() for p in parts[-2::-1]], [p.casefold() for p in wanted[-2::-1]]
            ),
            bool(split) and self._split_words[folder] == split,
            shared_start(parts, near.parts),
            Path(folder) == near or Path(folder).name.lower() in _IMAGE_FOLDERS,
            name == wanted[-1],
            name.casefold() == wanted[-1].casefold(),
            suffix_of(name) in (".jpg", ".jpeg"),
        )


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))

"""The files that the user pointed at, listed once for all formats to look through."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from edgeviewer.core.files import entries_in, is_folder, numbered_lines, open_binary
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.boundary import Boundary
from edgeviewer.datasets.image_index import ImageIndex
from edgeviewer.datasets.layouts import (
    is_image_folder,
    is_label_folder,
    is_name_file,
    split_word,
    stem_of,
    suffix_of,
)
from edgeviewer.datasets.listing import Listing, head, list_files, only
from edgeviewer.datasets.strays import is_document

_FILES_TO_TRY = 200
_WHOLE_FILES_TO_TRY = 50
_ROWS_TO_TELL = 8

T = TypeVar("T")


class LabelFolder(NamedTuple):
    """A folder, and the names of those files in it that may hold labels."""

    path: Path
    names: list[str]

    def files(self) -> list[Path]:
        return [self.path / name for name in self.names]


class Tree:
    """`images` is their folder, if the user named one. `chosen` picks files under `source`."""

    def __init__(
        self, source: Path, images: Path | None = None, chosen: Collection[Path] = ()
    ) -> None:
        for path in filter(None, (source, images)):
            _check_readable(path)
        self.source = source
        self.images_elsewhere = images
        self.is_folder = is_folder(source)
        self.folder = source if self.is_folder else source.parent
        self.boundary = Boundary(self.folder, images) if images else Boundary(self.folder)
        self.is_whole_folder = self.is_folder and not chosen
        self._chosen = chosen
        self._first_rows: dict[Path, list[str]] = {}

    @cached_property
    def files(self) -> Listing:
        if self.is_whole_folder:
            return list_files(self.source)
        listing: Listing = {}
        for path in self._chosen or [self.source]:
            listing.setdefault(str(path.parent), []).append(path.name)
        return listing

    @cached_property
    def _other_files(self) -> dict[str, Listing]:
        """By suffix, the files that are no images."""
        by_suffix: dict[str, Listing] = defaultdict(dict)
        for folder, names in self.files.items():
            for name in names:
                if (suffix := suffix_of(name)) not in IMAGE_SUFFIXES:
                    by_suffix[suffix].setdefault(folder, []).append(name)
        return by_suffix

    def by_folder(self, *suffixes: str) -> list[LabelFolder]:
        return [
            LabelFolder(Path(folder), names)
            for suffix in suffixes
            for folder, names in self._other_files.get(suffix, {}).items()
        ]

    def paths(self, *suffixes: str) -> list[Path]:
        """Return candidates for a file that describes a whole dataset; a folder never has many."""
        folders = self.by_folder(*suffixes)
        return [folder / name for folder, names in folders for name in names[:_WHOLE_FILES_TO_TRY]]

    def search(
        self,
        find_in: Callable[[Path], Iterable[T]],
        *suffixes: str,
        tries: int = _WHOLE_FILES_TO_TRY,
    ) -> Iterator[T]:
        """Yield what `find_in` makes of each file, giving up on folders that start with nothing."""
        for folder, names in self.by_folder(*suffixes):
            has_any = False
            for position, name in enumerate(names):
                if position >= tries and not has_any:
                    break
                for found in find_in(folder / name):
                    has_any = True
                    yield found

    @cached_property
    def text_folders(self) -> list[LabelFolder]:
        """The .txt files, without lists of names and documents."""
        folders = (
            LabelFolder(folder, [name for name in names if self._may_be_labels(name)])
            for folder, names in self.by_folder(".txt")
        )
        return [folder for folder in folders if folder.names]

    def _may_be_labels(self, name: str) -> bool:
        is_other = is_name_file(name) or is_document(name)
        return not is_other or self.index.has(stem_of(name))

    def first_rows(self, folder: LabelFolder) -> list[str]:
        """Return the first rows of a few of the folder's text files, to tell their format by."""
        if folder.path not in self._first_rows:
            starts = (head(folder.path / name, 1000) for name in folder.names[:_FILES_TO_TRY])
            rows = (line for start in starts for _, line in numbered_lines(start)[:1])
            self._first_rows[folder.path] = list(islice(rows, _ROWS_TO_TELL))
        return self._first_rows[folder.path]

    def split_name(self, path: Path) -> str:
        """Return a short name for what `path` describes."""
        parts = (self.folder.name, *path.relative_to(self.folder).parts)
        named = [part for part in parts if split_word(part)]
        return stem_of((named or parts)[-1]).removeprefix("instances_")

    @cached_property
    def image_places(self) -> Listing:
        """All files where images are sought: under the source, or else in the folders beside it."""
        if self.images_elsewhere:
            return list_files(self.images_elsewhere)
        own = self.files if self.is_folder else list_files(self.folder)
        if _has_images(own):
            return own
        for place in (self.folder, *self.folder.parents[:2]):
            if is_label_folder(place.name) or suffix_of(place.name) == ".zip":
                beside = _image_folders_beside(place)
                if _has_images(beside):
                    return own | beside
        return own

    @cached_property
    def images(self) -> Listing:
        return only(self.image_places, IMAGE_SUFFIXES)

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.images)


def _check_readable(path: Path) -> None:
    if is_folder(path):
        entries_in(path)  # a damaged zip raises its error
    else:
        with open_binary(path):
            pass


def _has_images(listing: Listing) -> bool:
    return any(suffix_of(name) in IMAGE_SUFFIXES for names in listing.values() for name in names)


def _image_folders_beside(labels: Path) -> Listing:
    listing: Listing = {}
    for name in sorted(entries_in(labels.parent).subfolders):
        if is_label_folder(labels.name):
            wanted = is_image_folder(name) or bool(split_word(name))
        else:  # a zip without images often lies among unrelated downloads
            wanted = name.lower() == "images"
        if wanted:
            listing |= list_files(labels.parent / name)
    return listing

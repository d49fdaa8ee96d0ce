"""What the formats with one label file for each image have in common."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_text
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.image_index import Mention
from edgeviewer.datasets.layouts import split_word, stem_of, suffix_of
from edgeviewer.datasets.tree import LabelFolder, Tree

Reader = Callable[[list[LabelFolder], Draft], None]
Row = TypeVar("Row")

_NAMES_TO_TRY = 5


def folder_splits(
    tree: Tree, folders: list[LabelFolder], read: Reader, doubt: int = 0
) -> Iterator[Split]:
    """Make one split of the folders that are parts of it, such as one for each camera."""

    def split(name: str, parts: list[LabelFolder], doubt: int) -> Split:
        sources = [part.path for part in parts]
        return Split(name, partial(read, parts), doubt, sources, suffix_of(parts[0].names[0]))

    groups = defaultdict(list)
    for folder in folders:
        groups[_split_folder(tree, folder.path)].append(folder)
    for place, parts in groups.items():
        if len(parts) == 1 or _label_the_same_images(tree, parts):
            for part in parts:
                yield split(tree.split_name(part.path), [part], doubt)
            continue
        whole = "all" if place == tree.folder else tree.split_name(place)
        yield split(whole, parts, doubt)
        for part in parts:
            name = stem_of(part.path.name) if place == tree.folder else f"{whole}/{part.path.name}"
            yield split(name, [part], doubt + 1)


def _split_folder(tree: Tree, folder: Path) -> Path:
    """Return the nearest folder with a split's name, or else the top one."""
    while folder != tree.folder and not split_word(folder.name):
        folder = folder.parent
    return folder


def _label_the_same_images(tree: Tree, folders: list[LabelFolder]) -> bool:
    """Say whether they are versions of the same labels, and not parts of one set."""
    holders = defaultdict(list)
    for folder in folders:
        for name in folder.names:
            holders[stem_of(name)].append(folder.path)
    shared = [stem for stem, places in holders.items() if len(places) > 1]
    for stem in shared[:_NAMES_TO_TRY]:
        places = holders[stem][:_NAMES_TO_TRY]
        images = {tuple(tree.index.locate(Mention(stem, place))) for place in places}
        if len(images) == len(places):
            return False
    return bool(shared)


def text_files(
    folders: list[LabelFolder], parse: Callable[[str], Row], draft: Draft
) -> Iterator[tuple[int, list[Row]]]:
    """Add the image of each text file, and yield its index with the file's parsed rows."""
    for folder in folders:
        for file in folder.files():
            try:
                rows = parsed_rows(file, parse)
            except EdgeviewerError as error:
                draft.reject(file, error)
            else:
                yield draft.find_image([file.stem], folder.path), rows


def parsed_rows(file: Path, parse: Callable[[str], Row]) -> list[Row]:
    """`parse` raises ValueError for a row that it cannot read."""
    rows = []
    for line_number, line in numbered_lines(read_text(file)):
        try:
            rows.append(parse(line))
        except ValueError as error:
            raise EdgeviewerError(file, f"line {line_number} {error}", "Correct it.") from error
    return rows


def mostly(rows: list[str], parse: Callable[[str], object]) -> bool:
    """Say whether `parse` reads at least half of these rows."""
    readable = 0
    for row in rows:
        try:
            parse(row)
        except ValueError:
            continue
        readable += 1
    return readable > 0 and 2 * readable >= len(rows)

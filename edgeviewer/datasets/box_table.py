"""A CSV with a row for each box: Open Images', and TensorFlow's as Roboflow exports it."""

import csv
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import entries_in, read_lines
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import column_key, flag, number, read_csv
from edgeviewer.datasets.layouts import suffix_of
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.strays import is_output
from edgeviewer.datasets.tree import Tree

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IMAGE_COLUMNS = ("imageid", "filename", "image", "file")
_CLASS_COLUMNS = ("labelname", "class", "label", "classname")


def find(tree: Tree) -> Iterator[Split]:
    return tree.search(partial(_find_in, tree), ".csv", ".tsv")


def _find_in(tree: Tree, path: Path) -> Iterator[Split]:
    text = head(path, 2000)
    start = column_key(text)
    if sum(corner in start for corner in _CORNERS) < 2:
        return
    # Tables of one image's boxes have no column that names it.
    if tree.is_folder and (is_output(path) or not any(name in start for name in _IMAGE_COLUMNS)):
        return
    sources = [path, *_description_files(path.parent)]
    # A table with scores holds predictions, though Open Images gives its labels a confidence.
    headings = column_key(text.partition("\n")[0])
    has_scores = "score" in headings or ("conf" in headings and "labelname" not in headings)
    subject = "scores" if has_scores else ""
    read = partial(_read, path)
    yield Split(tree.split_name(path), read, int(has_scores), sources, subject=subject)


def _column(path: Path, row: dict[str, str], choices: tuple[str, ...]) -> str:
    if not (found := next((name for name in choices if name in row), None)):
        raise EdgeviewerError(
            path, f"has no column called {' or '.join(choices)}", "Rename the column."
        )
    return found


def _description_files(folder: Path) -> list[Path]:
    """Open Images keeps the names of its label codes in a second file."""
    return [
        place / name
        for place in (folder, folder.parent / "metadata")
        for name in sorted(entries_in(place).files)
        if "class" in name.lower() and suffix_of(name) == ".csv" and not name.startswith(".")
    ]


def _descriptions(folder: Path, codes: set[str]) -> dict[str, str]:
    rows = (row for path in _description_files(folder) for row in csv.reader(read_lines(path)))
    names = {row[0]: row[1] for row in rows if len(row) == 2 and row[0] in codes}
    # Two codes may share a name, as the animal and the computer's mouse do.
    uses = Counter(names.values())
    return {code: name if uses[name] == 1 else f"{name} ({code})" for code, name in names.items()}


def _read(path: Path, draft: Draft) -> None:
    if not (rows := read_csv(path, "xmin")):
        return
    image_column = _column(path, rows[0][1], _IMAGE_COLUMNS)
    class_column = _column(path, rows[0][1], _CLASS_COLUMNS)
    names = _descriptions(path.parent, {row.get(class_column, "") for _, row in rows})
    index_of_image: dict[str, int] = {}
    largest = 0.0
    for line, row in rows:
        if not (written := row.get(image_column)):
            raise EdgeviewerError(path, f"line {line} names no image", "Correct that line.")
        if written not in index_of_image:
            width, height = (
                int(text) if (text := row.get(side, "")).isdecimal() else 0
                for side in ("width", "height")
            )
            index_of_image[written] = draft.find_image([written], path.parent, (width, height))
        name = row.get(class_column, "")
        if name or any(row.get(corner) for corner in _CORNERS):  # else an image without objects
            with draft.labels_of(image := index_of_image[written], path):
                if not name:
                    raise ValueError(f"line {line} names no class")
                box = [number(row.get(corner), f"line {line}: {corner}") for corner in _CORNERS]
                largest = max(largest, *box)
                label = draft.class_index(names.get(name, name))
                draft.add_object(image, label, box, crowd=flag(row.get("isgroupof")))
    draft.fractions = largest < 1.5
    draft.sort_classes()

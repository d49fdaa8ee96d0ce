"""A CSV with a row for each box: Open Images', and TensorFlow's as Roboflow exports it."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_lines
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import column_key, flag, number, read_csv
from edgeviewer.datasets.tree import Tree, head

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IMAGE_COLUMNS = ("imageid", "filename", "image", "file")
_CLASS_COLUMNS = ("labelname", "class", "label", "classname")


def find(tree: Tree) -> Iterator[Split]:
    for path in tree.paths(".csv", ".tsv"):
        if sum(corner in column_key(head(path, 2000)) for corner in _CORNERS) > 1:
            yield Split(tree.split_name(path), partial(_read, path))


def _column(path: Path, row: dict[str, str], choices: tuple[str, ...]) -> str:
    if not (found := next((name for name in choices if name in row), None)):
        raise EdgeviewerError(
            path, f"has no column called {' or '.join(choices)}", "Rename the column."
        )
    return found


def _descriptions(folder: Path) -> dict[str, str]:
    """Open Images keeps the names of its label codes in a second file."""
    files = [
        path
        for place in (folder, folder.parent / "metadata")
        for path in place.glob("*[cC]lass*.[cC][sS][vV]")
    ]
    rows = (row for path in sorted(files) for row in csv.reader(read_lines(path)))
    return {row[0]: row[1] for row in rows if len(row) == 2}


def _read(path: Path, draft: Draft) -> None:
    if not (rows := read_csv(path, "xmin")):
        return
    image_column, class_column = (
        _column(path, rows[0][1], one) for one in (_IMAGE_COLUMNS, _CLASS_COLUMNS)
    )
    names, index_of_image, largest = _descriptions(path.parent), {}, 0.0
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

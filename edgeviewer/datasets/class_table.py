"""A classifier's labels in a table whose headings say which column is which."""

import csv
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.fields import column_key
from edgeviewer.datasets.layouts import suffix_of

_CLASS_COLUMNS = ("label", "labels", "class", "classname", "category", "choice", "target")
_BOX_COLUMNS = frozenset({"xmin", "x", "x1", "bbox", "left", "xcenter"})
_MARKS = frozenset({"0", "1", "0.0", "1.0"})


class _Layout(NamedTuple):
    """`label` is None where each class has a column of 0 and 1, as in Roboflow's _classes.csv."""

    heading: int  # the position of the headings among the lines
    separator: str
    image: int
    label: int | None


def is_table(lines: list[str]) -> bool:
    """Judge a file by its first lines."""
    return _layout(lines) is not None


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _layout(lines: list[str]) -> _Layout | None:
    for position, line in enumerate(lines[:-1]):
        separator = max(",;\t", key=line.count)
        headings = _cells(line, separator)
        rows = [_cells(row, separator) for row in lines[position + 1 :]]
        rows = [row for row in rows if any(row) and len(row) == len(headings)]
        if not rows or not any(headings) or _image_column(headings) is not None:
            continue
        image = _image_column(rows[0])
        keys = [column_key(heading) for heading in headings]
        if image is None or _BOX_COLUMNS & set(keys):
            continue
        for name in _CLASS_COLUMNS:
            if name in keys and not any(row[keys.index(name)].startswith("[") for row in rows):
                return _Layout(position, separator, image, keys.index(name))
        marks = {cell for row in rows for cell in row[:image] + row[image + 1 :]}
        if len(headings) > 2 and all(headings) and marks <= _MARKS:
            return _Layout(position, separator, image, None)
    return None


def _image_column(row: list[str]) -> int | None:
    return next((at for at, cell in enumerate(row) if suffix_of(cell) in IMAGE_SUFFIXES), None)


def read_rows(path: Path) -> list[tuple[str, list[str]]]:
    """Return each image's name as written, with its labels."""
    lines = numbered_lines(read_text(path))
    if not (layout := _layout([line for _, line in lines[:10]])):
        raise EdgeviewerError(path, "has no column of classes", "Call that column `label`.")
    headings = _cells(lines[layout.heading][1], layout.separator)
    rows = []
    for line_number, line in lines[layout.heading + 1 :]:
        cells = _cells(line, layout.separator)
        if any(cells):
            try:
                rows.append(_labelled(cells, headings, layout))
            except ValueError as error:
                fix = "Give each image one line, with quotes around a name that has a comma."
                raise EdgeviewerError(path, f"line {line_number} {error}", fix) from error
    return rows


def _labelled(cells: list[str], headings: list[str], layout: _Layout) -> tuple[str, list[str]]:
    if len(cells) <= layout.image or "." not in cells[layout.image]:
        raise ValueError(f"has no image's name under {headings[layout.image]}")
    if layout.label is None:
        marks = zip(headings, cells, strict=False)
        labels = [name for name, mark in marks if mark in ("1", "1.0")]
    elif layout.label < len(headings) - 1:
        if any(cells[len(headings) :]):
            raise ValueError(f"has {len(cells)} values under {len(headings)} headings")
        labels = cells[layout.label : layout.label + 1]
    elif layout.separator == "," and any(cells[len(headings) :]) and not cells[-1].isdecimal():
        labels = [", ".join(filter(None, cells[layout.label :]))]  # a name such as bolt, M8
    else:
        labels = cells[layout.label :]
    return cells[layout.image], [label for label in labels if label]

"""Numbers and rows as people and spreadsheets write them."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_text

Box = tuple[float, float, float, float]

_SEPARATORS = ",;\t"


def number(text: str | None, what: str) -> float:
    try:
        value = float((text or "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{what} is {text!r}, not a number" if text else f"{what} is missing")
    return value


def flag(text: str | None) -> bool:
    return (text or "").strip().lower() in ("1", "1.0", "true", "yes")


def tokens(line: str) -> list[str]:
    """Commas part the values, unless spaces or semicolons already do: then they are decimal."""
    line = line.replace('"', "")
    parted = line.replace(";", " ").split()
    if len(parted) >= 5 or "," not in line:
        return [part.rstrip(",") for part in parted if part != ","]
    return [part for part in re.split(r"[\s,;]+", line) if part]


def is_number(text: str) -> bool:
    try:
        number(text, "")
    except ValueError:
        return False
    return True


def name_and_numbers(line: str, count: int) -> tuple[str, list[float]]:
    """Part a row into its last `count` numbers, and the name before them as it is written."""
    row = tokens(line)
    if len(row) <= count:
        raise ValueError(f"has {len(row)} values, not a class and {count} numbers")
    end = len(line)
    for text in reversed(row[-count:]):
        end = line.rindex(text, 0, end)
    name = " ".join(line[:end].strip(' \t,;"').split())
    return name, [number(text, "has a value that") for text in row[-count:]]


def turned_box(centre: Sequence[float], size: Sequence[float], degrees: float) -> Box:
    """Return the envelope of a rectangle that is turned about its centre."""
    cos, sin = _cos_and_sin(degrees)
    width, height = size
    return box_around(centre, width * cos + height * sin, width * sin + height * cos)


def turned_ellipse(centre: Sequence[float], radii: Sequence[float], degrees: float) -> Box:
    """Return the envelope of an ellipse that is turned about its centre."""
    cos, sin = _cos_and_sin(degrees)
    across, down = radii
    width = 2 * math.hypot(across * cos, down * sin)
    height = 2 * math.hypot(across * sin, down * cos)
    return box_around(centre, width, height)


def _cos_and_sin(degrees: float) -> tuple[float, float]:
    return abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))


def box_around(centre: Sequence[float], width: float, height: float) -> Box:
    x, y = centre
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def envelope(coordinates: Sequence[float]) -> Box:
    """Return the box around the points x, y, x, y, ..."""
    if len(coordinates) < 4 or len(coordinates) % 2:
        raise ValueError("a shape needs at least two whole points")
    xs, ys = coordinates[::2], coordinates[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def column_key(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", heading.lower())


def read_csv(path: Path, heading: str) -> list[tuple[int, dict[str, str]]]:
    """Numbered rows under the first line that has the column `heading`."""
    lines = io.StringIO(read_text(path), newline=None).readlines()
    start = next((i for i, line in enumerate(lines) if heading in column_key(line)), 0)
    reader = csv.reader(
        lines[start:], delimiter=max(_SEPARATORS, key=lines[start].count), skipinitialspace=True
    )
    try:
        columns = [column_key(cell) for cell in next(reader)]
        return [
            (start + reader.line_num, dict(zip(columns, map(str.strip, row), strict=False)))
            for row in reader
            if any(map(str.strip, row))
        ]
    except csv.Error as error:
        cause = f"line {start + reader.line_num}: {error}"
        raise EdgeviewerError(path, cause, "Correct that line.") from error

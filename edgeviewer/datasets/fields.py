"""Numbers and rows as people and spreadsheets write them."""

import csv
import io
import math
import re
from collections.abc import Sequence
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_text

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
    parted = line.replace(";", " ").split()
    if len(parted) >= 5 or "," not in line:
        return [part.rstrip(",") for part in parted if part != ","]
    return [part for part in re.split(r"[\s,;]+", line) if part]


def envelope(coordinates: Sequence[float]) -> tuple[float, float, float, float]:
    """Of the points x, y, x, y, ..."""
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
        columns = [column_key(one) for one in next(reader)]
        return [
            (start + reader.line_num, dict(zip(columns, map(str.strip, row), strict=False)))
            for row in reader
            if any(map(str.strip, row))
        ]
    except csv.Error as error:
        cause = f"line {start + reader.line_num}: {error}"
        raise EdgeviewerError(path, cause, "Correct that line.") from error

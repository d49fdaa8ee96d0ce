"""A classifier's labels as lines of `file label[,label...]`; the first label counts."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from edgeviewer.core import classes
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.tree import Tree, head, names_near

_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
_LINE = re.compile(
    rf'"?(?P<file>.+?(?:{_SUFFIX}))"?[\s,;]+"?(?P<label>[^\s,;"][^,;"]*)', re.IGNORECASE
)
_LABEL_FIRST = re.compile(
    rf'"?(?P<label>[^,;\t"]+)"?[,;\t]\s*"?(?P<file>[^,;\t"]+(?:{_SUFFIX}))"?$', re.IGNORECASE
)
_BOXES = re.compile(r"([\s,;]+-?[\d.]+){4}")


def find(tree: Tree) -> Iterator[Split]:
    for path in tree.paths(".txt", ".csv", ".tsv"):
        lines = [line for _, line in numbered_lines(head(path, 4000))[:10]]
        rows = [row for line in lines if (row := _parse(line))]
        if rows and not all(_BOXES.match(row.string, row.end("file")) for row in rows):
            yield Split(tree.split_name(path), partial(_read, path))


def _parse(line: str) -> re.Match[str] | None:
    return _LINE.match(line) or _LABEL_FIRST.match(line)


def _read(path: Path, draft: Draft) -> None:
    draft.task = "classify"
    rows = []
    for line_number, line in numbered_lines(read_text(path)):
        if row := _parse(line):
            rows.append((row["file"], row["label"].strip()))
        elif line.strip(',;"\t ') and (
            rows or re.search(_SUFFIX, line, re.IGNORECASE)
        ):  # not a heading
            cause = f"line {line_number} is not an image's name and a label"
            raise EdgeviewerError(path, cause, "Write it like: cat_1.jpg 281")
    numbers = [re.fullmatch(r"([0-9]{1,5})(\.0+)?(\s+[0-9]+)*", label) for _, label in rows]
    if (
        len(rows) > sum(map(bool, numbers)) > len(rows) / 2
        and len({label for _, label in rows if not label[0].isdigit()}) <= 1
    ):
        file, label = rows[numbers.index(None)]
        raise EdgeviewerError(
            path, f"has class numbers, but {file} has {label}", "Correct that line."
        )
    if all(numbers):
        labels = [int(one[1]) for one in numbers if one]
        listed = names_near(path.parent, levels=0)
        if listed and len(listed[1]) > max(labels, default=0):
            draft.classes = listed[1]
        else:
            draft.classes = [classes.numbered(n) for n in range(max(labels, default=0) + 1)]
    else:
        labels = [draft.class_index(label) for _, label in rows]
    for (file, _), label in zip(rows, labels, strict=True):
        draft.add_object(draft.find_image([file], path.parent), label)
    if not all(numbers):
        name_classes(draft)


def name_classes(draft: Draft) -> None:
    """Sort names as trainers do. WordNet ids get their names, and their places among the 1,000."""
    table = classes.imagenet()
    if set(draft.classes) <= table.keys():
        draft.sort_classes(list(table))
        draft.classes = list(table.values())
    else:
        draft.sort_classes()

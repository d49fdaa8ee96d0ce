"""A classifier's labels as lines of `file label[,label...]`, or as a table with headings."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from edgeviewer.core import classes
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import numbered_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets import class_table
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.listing import head, name_file_near
from edgeviewer.datasets.strays import is_document, is_output
from edgeviewer.datasets.tree import Tree

Labelled = tuple[str, list[str]]  # an image's name as written, and its labels

_SUFFIX = "|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))
_LINE = re.compile(
    rf'"?(?P<file>.+?(?:{_SUFFIX}))"?(?P<gap>[\s,;]+)(?P<labels>"?[^\s,;"].*)', re.IGNORECASE
)
_LABEL_FIRST = re.compile(
    rf'(?P<label>"[^"]+"|[^,;\t"]+)[,;\t]\s*"?(?P<file>[^,;\t"]+(?:{_SUFFIX}))"?$', re.IGNORECASE
)
_BOXES = re.compile(r"([\s,;]+-?[\d.]+){4}")
_NUMBERS = re.compile(r"([0-9]{1,5})(\.0+)?([\s,]+[0-9]+)*")


def find(tree: Tree) -> Iterator[Split]:
    return tree.search(partial(_find_in, tree), ".txt", ".csv", ".tsv")


def _find_in(tree: Tree, path: Path) -> Iterator[Split]:
    lines = [line for _, line in numbered_lines(head(path, 4000))[:10]]
    is_table = class_table.is_table(lines)
    if not is_table and not _is_list(lines, tree):
        return
    is_stray = is_output(path) or (is_document(path.name) and not is_table)
    if not (tree.is_folder and is_stray):
        read = partial(_read_table if is_table else _read_list, path)
        yield Split(tree.split_name(path), read, sources=[path])


def _is_list(lines: list[str], tree: Tree) -> bool:
    rows = {line: row for line in lines if (row := _parse(line))}
    if all(_has_box(line, row) for line, row in rows.items()):
        return False
    if re.match(r'"?(id|index)?"?[,;\t]', lines[0].lower()) and not any(map(_LINE.match, rows)):
        return False  # the numbers before the names only count the rows
    if not tree.is_folder:
        return True
    # Prose that mentions an image has words before its name, and JSON has brackets after it.
    return any(
        (tree.index.has(re.split(r"[/\\]", file)[-1]) or not re.search(r"[\s,;]", file))
        and not re.search(r"[\[{]", line)
        for line, (file, _) in rows.items()
    )


def _has_box(line: str, row: Labelled) -> bool:
    file, labels = row
    # Tiny ImageNet adds a box to each class.
    is_wordnet_id = any(label in classes.imagenet() for label in labels)
    return not is_wordnet_id and bool(_BOXES.search(line, line.find(file) + len(file)))


def _parse(line: str) -> Labelled | None:
    if row := _LINE.match(line):
        return row["file"], _labels(row["labels"], row["gap"])
    if row := _LABEL_FIRST.match(line):
        return row["file"], [row["label"].strip('" ')]
    return None


def _labels(text: str, gap: str) -> list[str]:
    """Part a line's labels. `gap` is what stood between the file's name and them."""
    if quoted := re.match(r'"([^"]+)"', text):
        return [quoted[1].strip()]
    # In `bolt, M8` the comma belongs to the name, unless the line's values are parted that way.
    separator = r"[,;\t]" if ", " in gap else r",(?! )|[;\t]"
    labels = [label.strip('" ') for label in re.split(separator, text)]
    return [label for label in labels if label]


def _read_list(path: Path, draft: Draft) -> None:
    rows = []
    for line_number, line in numbered_lines(read_text(path)):
        if row := _parse(line):
            rows.append(row)
            continue
        is_heading = not rows and not re.search(_SUFFIX, line, re.IGNORECASE)
        if line.strip(',;"\t ') and not is_heading:
            cause = f"line {line_number} is not an image's name and a label"
            raise EdgeviewerError(path, cause, "Write it like: cat_1.jpg 281")
    _add_rows(rows, path, draft)


def _read_table(path: Path, draft: Draft) -> None:
    _add_rows(class_table.read_rows(path), path, draft)


def _add_rows(rows: list[Labelled], path: Path, draft: Draft) -> None:
    draft.task = "classify"
    for file in [file for file, labels in rows if not labels]:
        draft.note("image without labels", path, f"{file} has no class; left out")
    rows = [(file, labels) for file, labels in rows if labels]
    if several := [file for file, labels in rows if len(labels) > 1]:
        detail = f"the first counts for {len(several)} images, such as {several[0]}"
        draft.note("several labels", path, detail)
    numbers = _class_numbers(rows, path)
    if numbers:
        draft.classes = _names_of_numbers(max(numbers) + 1, path)
    indexes = numbers or [draft.class_index(labels[0]) for _, labels in rows]
    folder = path.parent
    for (file, _), index in zip(rows, indexes, strict=True):
        draft.add_object(draft.find_image([file], folder), index)
    if not numbers:
        name_classes(draft)


def _class_numbers(rows: list[Labelled], path: Path) -> list[int]:
    """Return each row's class number, or nothing if the classes are names."""
    matches = [_NUMBERS.fullmatch(labels[0]) for _, labels in rows]
    numbers = [int(match[1]) for match in matches if match]
    if len(numbers) == len(rows):
        return numbers
    words = {labels[0] for _, labels in rows if not labels[0][:1].isdigit()}
    if len(numbers) > len(rows) / 2 and len(words) <= 1:
        file, labels = rows[matches.index(None)]
        cause = f"has class numbers, but {file} has {labels[0]}"
        raise EdgeviewerError(path, cause, "Correct that line.")
    return []


def _names_of_numbers(count: int, path: Path) -> list[str]:
    name_file = name_file_near(path.parent, levels=0)
    if name_file and name_file != path:
        names = classes.parse_names(read_text(name_file))
        if len(names) >= count:
            return names
    return [classes.numbered(index) for index in range(count)]


def classify_by_tags(tags: dict[int, list[str]], draft: Draft) -> None:
    """Give each image the first of its tags as its class."""
    draft.task = "classify"
    for image, names in tags.items():
        if not names:
            error = EdgeviewerError(draft.paths[image], "has no class", "Tag it, or remove it.")
            draft.bad_labels[image] = error
            continue
        if len(names) > 1:
            draft.note("several labels", draft.paths[image], "the first counts")
        draft.add_object(image, draft.class_index(names[0]))


def name_classes(draft: Draft) -> None:
    """Sort names as trainers do. WordNet ids get their names, and their places among the 1,000."""
    table = classes.imagenet()
    if set(draft.classes) <= table.keys():
        draft.sort_classes(list(table))
        draft.classes = list(table.values())
    else:
        draft.sort_classes()

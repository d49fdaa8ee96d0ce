"""The tasks of a Label Studio export, with JSON and JSON-MIN brought to one form."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.layouts import suffix_of

Region = dict[str, Any]  # its geometry, its labels, and the size of its image

_LIST_OF_TASKS = re.compile(r"\[\s*\{")
_FULL = re.compile(r'"(annotations|completions)"\s*:\s*\[\s*(\]|\{.*?"result"\s*:)', re.DOTALL)
_MINIMAL = re.compile(r'"(annotation_id|annotator|\w+labels)"\s*:')
_BOOKKEEPING = frozenset(
    {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "was_cancelled"}
)


class Annotation(NamedTuple):
    """One person's answer to a task. `choices` are those of each question about the whole image."""

    regions: list[Region]
    choices: dict[str, list[str]]
    is_ground_truth: bool
    updated_at: str


class Task(NamedTuple):
    """`annotations` leaves out those that were cancelled. Predictions are never among them."""

    image: str
    annotations: list[Annotation]


class _Result(Struct):
    id: str | int | None = None
    from_name: str = ""
    value: dict[str, Any] = {}
    original_width: float | None = None
    original_height: float | None = None


class _Annotation(Struct):
    result: list[_Result] = []
    was_cancelled: bool | None = None
    skipped: bool | None = None
    ground_truth: bool | None = None
    updated_at: str | float | None = None


class _Task(Struct):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # their name before version 1.0


def is_export(start: str) -> bool:
    """Judge a JSON file by its start."""
    return bool(_LIST_OF_TASKS.match(start)) and (_is_full(start) or bool(_MINIMAL.search(start)))


def _is_full(start: str) -> bool:
    has_marks = re.search(r'"(data|result)"\s*:', start) and '"coordinates"' not in start
    return bool(has_marks and _FULL.search(start))


def read_tasks(path: Path, start: str) -> list[Task]:
    if _is_full(start):
        return [_full_task(task, path) for task in read_json(path, list[_Task])]
    # JSON-MIN has a row for each annotation.
    tasks: dict[str, Task] = {}
    for row in read_json(path, list[dict[str, Any]]):
        image = _image_in(row, path)
        annotation = _minimal_annotation(row, image)
        is_answered = annotation.regions or annotation.choices or row.get("annotation_id")
        task = tasks.setdefault(image, Task(image, []))
        if is_answered and not row.get("was_cancelled"):
            task.annotations.append(annotation)
    return list(tasks.values())


def _image_in(data: dict[str, Any], path: Path) -> str:
    """A project names its own fields, so the image is the one that looks like it."""
    texts = [value for value in data.values() if isinstance(value, str)]
    for text in texts:
        if IMAGE_SUFFIXES & {suffix_of(text), suffix_of(text.partition("?")[0])}:
            return text
    if isinstance(data.get("image"), str):
        return str(data["image"])
    cause = f"has a task without an image, whose fields are {', '.join(data) or 'none'}"
    raise EdgeviewerError(path, cause, "Export a project that shows one image in each task.")


def _full_task(task: _Task, path: Path) -> Task:
    answers = task.annotations or task.completions
    kept = [answer for answer in answers if not (answer.was_cancelled or answer.skipped)]
    return Task(_image_in(task.data, path), [_full_annotation(answer) for answer in kept])


def _full_annotation(annotation: _Annotation) -> Annotation:
    regions: dict[object, Region] = {}
    choices = {}
    for position, result in enumerate(annotation.result):
        if _is_region(result.value):
            # A shape and its labels may be separate results, with the same id and place.
            place = repr([result.value.get(key) for key in ("x", "y", "points")])
            key = position if result.id is None else (result.id, place)
            size = {
                "original_width": result.original_width,
                "original_height": result.original_height,
            }
            regions[key] = size | result.value | regions.get(key, {})
        elif chosen := _choices_in(result.value):
            choices[result.from_name] = chosen
    return Annotation(
        list(regions.values()),
        choices,
        bool(annotation.ground_truth),
        str(annotation.updated_at or ""),
    )


def _minimal_annotation(row: dict[str, Any], image: str) -> Annotation:
    regions: dict[object, Region] = {}
    choices: dict[str, list[str]] = {}
    keys = list(row)
    # The task's own data come before its id, and the answers after it.
    answers = keys[keys.index("id") :] if "id" in keys[1:] else keys
    for key, value in row.items():
        if key in _BOOKKEEPING or value == image:
            continue
        items = value if isinstance(value, list) else [value]
        for position, item in enumerate(items):
            if isinstance(item, dict) and _is_region(item):
                place = (position, repr([item.get(side) for side in ("x", "y", "points")]))
                regions[place] = item | regions.get(place, {})
            elif key in answers and (chosen := _choices_in(item)):
                choices.setdefault(key, chosen)
    return Annotation(list(regions.values()), choices, False, str(row.get("updated_at") or ""))


def _is_region(value: dict[str, Any]) -> bool:
    return any(key in value for key in ("x", "points", "rle"))


def _choices_in(value: object) -> list[str]:
    if isinstance(value, dict):
        value = value.get("choices") or value.get("taxonomy")
    items = value if isinstance(value, list) else [value]
    # A taxonomy gives the path to each chosen leaf.
    leaves = [item[-1] if isinstance(item, list) and item else item for item in items]
    return [leaf for leaf in leaves if isinstance(leaf, str) and leaf.strip()]

"""The tasks of a Label Studio export, with JSON and JSON-MIN brought to one form."""

import base64
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from msgspec import Raw, Struct

from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.layouts import suffix_of

Region = dict[str, Any]  # its geometry, its labels, and the size of its image

_LIST_OF_TASKS = re.compile(r"\[\s*\{")
_FULL = re.compile(
    r'"(annotations|completions)"\s*:\s*\[\s*\]'
    r'|"(annotations|completions|predictions|drafts)"\s*:\s*\[\s*\{.*?"result"\s*:',
    re.DOTALL,
)
_SIGNS_OF_TASK = re.compile(r'"(from_name|was_cancelled|completed_by)"\s*:')
_ANSWERS = frozenset({"annotations", "completions", "predictions"})
_STORED_FILE = re.compile(r"/(?:resolve|presign)/?\?(?:.*&)?fileuri=([^&]+)")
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


class _StoredAnnotation(_Annotation, kw_only=True):
    task: _Task


def is_export(start: str) -> bool:
    """Judge a JSON file by its start."""
    return bool(_LIST_OF_TASKS.match(start)) and (_is_full(start) or bool(_MINIMAL.search(start)))


def _is_full(start: str) -> bool:
    has_marks = re.search(r'"(data|result)"\s*:', start) and '"coordinates"' not in start
    return bool(has_marks and _FULL.search(start))


def is_single_task(start: str) -> bool:
    """Say whether a file with this start holds one task, or one annotation with its task."""
    if not start.startswith("{"):
        return False
    is_answered = '"result"' in start and bool(_SIGNS_OF_TASK.search(start))
    return is_answered and '"images"' not in start


def read_single_tasks(paths: list[Path]) -> list[Task]:
    """Gather the annotations of each image from files that hold one task or annotation each."""
    tasks: dict[str, Task] = {}
    for path in paths:
        if "data" in read_json(path, dict[str, Raw]):
            written = read_json(path, _Task)
        else:
            stored = read_json(path, _StoredAnnotation)
            written = _Task(stored.task.data, [stored])
        image, annotations = _full_task(written, path)
        tasks.setdefault(image, Task(image, [])).annotations.extend(annotations)
    return list(tasks.values())


def read_tasks(path: Path) -> list[Task]:
    # The file's start cannot tell, because long predictions may come before all else.
    if any(
        "data" in row and _ANSWERS & row.keys() for row in read_json(path, list[dict[str, Raw]])
    ):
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
    texts = [_stored_file(value) for value in data.values() if isinstance(value, str)]
    for text in texts:
        if IMAGE_SUFFIXES & {suffix_of(text), suffix_of(text.partition("?")[0])}:
            return text
    if isinstance(data.get("image"), str):
        return _stored_file(data["image"])
    cause = f"has a task without an image, whose fields are {', '.join(data) or 'none'}"
    raise EdgeviewerError(path, cause, "Export a project that shows one image in each task.")


def _stored_file(address: str) -> str:
    """Return the file in cloud storage that one of Label Studio's own addresses stands for."""
    link = _STORED_FILE.search(address)
    if not link:
        return address
    written = unquote(link[1])
    if "://" in written:
        return written
    try:
        return base64.urlsafe_b64decode(written + "==").decode()
    except ValueError:
        return address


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
        if key in _BOOKKEEPING or (isinstance(value, str) and _stored_file(value) == image):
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

"""Label Studio's JSON and JSON-MIN exports: rectangles, polygons, ellipses, or choices."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from edgeviewer.datasets.class_list import name_classes
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import Box, envelope, number, turned_box, turned_ellipse
from edgeviewer.datasets.label_studio_tasks import (
    Annotation,
    Region,
    Task,
    is_export,
    is_single_task,
    read_single_tasks,
    read_tasks,
)
from edgeviewer.datasets.layouts import without_upload_prefix
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.tree import Tree

_LOCAL_FILE = re.compile(r"/data/local-files/?\?(?:.*&)?d=([^&]*)")
_UPLOAD = re.compile(r"(?:^|/)(?:data/)?upload/(?:\d+/)?([^/]+)$")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://[^/]*/([^?]*)")

Answered = list[tuple[str, Annotation]]  # each image's address, with the annotation that counts


def find(tree: Tree) -> Iterator[Split]:
    yield from tree.search(partial(_find_in, tree), ".json")
    # A storage that Label Studio writes to has a file for each annotation, without a suffix.
    single_tasks = defaultdict(list)
    for path in tree.search(_single_task_in, ".json", ""):
        single_tasks[path.parent].append(path)
    for folder, paths in single_tasks.items():
        yield Split(tree.split_name(folder), partial(_read_single_tasks, paths), sources=paths)


def _find_in(tree: Tree, path: Path) -> Iterator[Split]:
    if is_export(head(path)):
        yield Split(tree.split_name(path), partial(_read_export, path), sources=[path])


def _single_task_in(path: Path) -> list[Path]:
    return [path] if is_single_task(head(path)) else []


def _read_export(path: Path, draft: Draft) -> None:
    _add_tasks(read_tasks(path), path, draft)


def _read_single_tasks(paths: list[Path], draft: Draft) -> None:
    _add_tasks(read_single_tasks(paths), paths[0], draft)


def _add_tasks(tasks: list[Task], path: Path, draft: Draft) -> None:
    answered = _answered(tasks, path, draft)
    has_regions = any(annotation.regions for _, annotation in answered)
    if has_regions or not any(annotation.choices for _, annotation in answered):
        _add_regions(answered, path, draft)
    else:
        _add_choices(answered, path, draft)


def _answered(tasks: list[Task], path: Path, draft: Draft) -> Answered:
    answered = []
    for task in tasks:
        if not task.annotations:
            draft.note("image without labels", path, f"{task.image} was not annotated; left out")
            continue
        if len(task.annotations) > 1:
            detail = f"{task.image}: the one marked as ground truth counts, or else the latest"
            draft.note("several annotations", path, detail)
        ranked = sorted(task.annotations, key=lambda each: (each.is_ground_truth, each.updated_at))
        answered.append((task.image, ranked[-1]))
    return answered


def _names_for(address: str, as_uploaded: dict[str, str]) -> list[str]:
    """Return the names that an image may have on disk, the likeliest first."""
    if local := _LOCAL_FILE.search(address):
        return [unquote(local[1]), local[1]]
    if upload := _UPLOAD.search(address):
        name = unquote(upload[1])
        original = without_upload_prefix(name)
        return [name, original, as_uploaded.get(original, "")]
    if url := _URL.match(address):
        return [unquote(url[1]), url[1]]
    return [address, unquote(address)]


def _as_uploaded(tree: Tree) -> dict[str, str]:
    """Map the name that uploading would give each image, without its prefix, to its own."""
    names = (name for folder in tree.images.values() for name in folder)
    return {re.sub(r"[^-\w.]", "", name.replace(" ", "_")): name for name in names}


def _add_choices(answered: Answered, path: Path, draft: Draft) -> None:
    draft.task = "classify"
    as_uploaded = _as_uploaded(draft.tree)
    questions = Counter(name for _, annotation in answered for name in annotation.choices)
    ((question, _),) = questions.most_common(1)
    if len(questions) > 1:
        draft.note("several labels", path, f"of {', '.join(questions)}, {question} gives the class")
    for address, annotation in answered:
        chosen = annotation.choices.get(question)
        if not chosen:
            draft.note("image without labels", path, f"{address} has no choice; left out")
            continue
        if len(chosen) > 1:
            draft.note("several labels", path, f"{address}: the first counts")
        image = draft.find_image(_names_for(address, as_uploaded), path.parent)
        draft.add_object(image, draft.class_index(chosen[0]))
    name_classes(draft)


def _add_regions(answered: Answered, path: Path, draft: Draft) -> None:
    draft.fractions = True
    as_uploaded = _as_uploaded(draft.tree)
    for address, annotation in answered:
        size = next(filter(all, map(_image_size, annotation.regions)), (0, 0))
        image = draft.find_image(_names_for(address, as_uploaded), path.parent, size)
        with draft.labels_of(image, path):
            for region in annotation.regions:
                if box := _box(region, address):
                    draft.add_object(image, draft.class_index(_label(region, address)), box)
                else:
                    draft.note("shape without a box", path, f"{address}: a point or brush stroke")
    draft.sort_classes()


def _image_size(region: Region) -> tuple[float, float]:
    width = region.get("original_width")
    height = region.get("original_height")
    if isinstance(width, int | float) and isinstance(height, int | float):
        return width, height
    return 0, 0


def _label(region: Region, address: str) -> str:
    keys = [key for key in region if key.endswith("labels")]
    for key in (*keys, "choices"):
        if isinstance(region.get(key), list) and region[key]:
            return str(region[key][0])
    raise ValueError(f"{address} has a region without a label")


def _box(region: Region, address: str) -> Box | None:
    """Return the region's envelope in shares of the image. The file gives it in percent."""

    def shares(*keys: str) -> list[float]:
        return [number(str(region.get(key, "")), f"{address}: {key}") / 100 for key in keys]

    if "points" in region:
        return envelope([float(value) / 100 for point in region["points"] for value in point])
    if "height" not in region and "radiusX" not in region:
        return None
    degrees = number(str(region.get("rotation") or 0), f"{address}: rotation")
    # A turn keeps angles only in pixels, so heights are brought to the scale of widths.
    aspect = _aspect(region, address) if degrees else 1
    x, y = shares("x", "y")
    if "radiusX" in region:
        across, down = shares("radiusX", "radiusY")
        x1, y1, x2, y2 = turned_ellipse((x, y * aspect), (across, down * aspect), degrees)
    else:
        width, height = shares("width", "height")
        size = (width, height * aspect)
        x1, y1, x2, y2 = turned_box(_centre((x, y * aspect), size, degrees), size, degrees)
    return x1, y1 / aspect, x2, y2 / aspect


def _aspect(region: Region, address: str) -> float:
    width, height = _image_size(region)
    if min(width, height) <= 0:
        raise ValueError(f"{address} has a rotated region without original_width and _height")
    return height / width


def _centre(
    corner: tuple[float, float], size: tuple[float, float], degrees: float
) -> tuple[float, float]:
    """Label Studio turns a rectangle clockwise about its top left corner."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    x, y = corner
    width, height = size
    return x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2

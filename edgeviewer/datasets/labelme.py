"""LabelMe: one JSON file for each image."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.class_list import classify_by_tags
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import envelope
from edgeviewer.datasets.layouts import image_key
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.per_image import folder_splits
from edgeviewer.datasets.tree import LabelFolder, Tree

_KEYS = re.compile(r'"(shapes|imagePath)"\s*:')
_WITH_AREA = ("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")


class _Shape(Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool = False


class _Document(Struct, rename="camel"):
    shapes: list[_Shape]
    flags: Any = None
    image_path: str = ""
    image_width: float | None = None
    image_height: float | None = None


def find(tree: Tree) -> Iterator[Split]:
    folders = [
        folder
        for folder in tree.by_folder(".json")
        if any(_KEYS.search(head(folder.path / name)) for name in folder.names[:8])
    ]
    return folder_splits(tree, folders, _read)


def _read(folders: list[LabelFolder], draft: Draft) -> None:
    flagged = {}
    has_shapes = False
    for path in (path for folder in folders for path in folder.files()):
        try:
            document = read_json(path, _Document)
        except EdgeviewerError as error:
            draft.reject(path, error)
            continue
        written = document.image_path.replace("\\", "/")
        renamed = image_key(written.rpartition("/")[2]) != image_key(path.stem)
        size = (document.image_width or 0, document.image_height or 0)
        image = draft.find_image([path.stem, written] if renamed else [written], path.parent, size)
        with draft.labels_of(image, path):
            _add_shapes(document.shapes, image, path, draft)
        has_shapes |= bool(document.shapes)
        flags = document.flags if isinstance(document.flags, dict) else {}
        flagged[image] = [name for name, is_set in flags.items() if is_set is True]
    if not has_shapes and any(flagged.values()):
        classify_by_tags(flagged, draft)
    draft.sort_classes()
    draft.note_unlabelled_images()


def _add_shapes(shapes: list[_Shape], image: int, path: Path, draft: Draft) -> None:
    objects: dict[object, tuple[_Shape, list[float]]] = {}
    for position, shape in enumerate(shapes):
        kind = (shape.shape_type or "polygon").strip().lower()
        if kind not in _WITH_AREA:
            draft.note("shape without a box", path, f"a {kind} of {shape.label} was skipped")
            continue
        points = [value for point in shape.points for value in point]
        if kind == "circle":
            (x, y), rim = shape.points
            radius = math.dist((x, y), rim)
            points = [x - radius, y - radius, x + radius, y + radius]
        # The pieces of a partly hidden object share a group.
        is_piece = kind == "polygon" and shape.group_id is not None
        key = (shape.label, shape.group_id) if is_piece else position
        objects.setdefault(key, (shape, []))[1].extend(points)
    for shape, points in objects.values():
        box = envelope(points)
        if shape.label == "__ignore__":
            draft.ignore_region(image, box)
        else:
            draft.add_object(image, draft.class_index(shape.label), box, difficult=shape.difficult)

"""LabelMe: one JSON file for each image."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from edgeviewer.core.documents import read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import envelope
from edgeviewer.datasets.tree import Tree, head, image_key

_WITH_AREA = ("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")


class _Shape(Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool = False


class _Document(Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str = ""
    image_width: float | None = None
    image_height: float | None = None


def find(tree: Tree) -> Iterator[Split]:
    for folder, names in tree.by_folder(".json"):
        if any(re.search(r'"(shapes|imagePath)"\s*:', head(folder / name)) for name in names[:8]):
            yield Split(tree.split_name(folder), partial(_read, [folder / name for name in names]))


def _read(paths: list[Path], draft: Draft) -> None:
    for path in paths:
        try:
            document = read_json(path, _Document)
        except EdgeviewerError as error:
            if draft.tree.locate(path.stem, path.parent, "") or len(paths) == 1:
                draft.bad_labels[draft.find_image([path.stem], path.parent)] = error
            else:
                draft.note("other file", path, error.cause)
            continue
        written = document.image_path.replace("\\", "/")
        renamed = image_key(written.rpartition("/")[2]) != path.stem.casefold()
        size = (document.image_width or 0, document.image_height or 0)
        image = draft.find_image([path.stem, written] if renamed else [written], path.parent, size)
        with draft.labels_of(image, path):
            _add_shapes(document.shapes, image, path, draft)
    draft.sort_classes()
    if draft.tree.is_folder:
        draft.note_unlabelled_images()


def _add_shapes(shapes: list[_Shape], image: int, path: Path, draft: Draft) -> None:
    objects: dict[object, tuple[_Shape, list[float]]] = {}
    for position, shape in enumerate(shapes):
        kind = (shape.shape_type or "polygon").strip().lower()
        if kind not in _WITH_AREA or shape.label == "__ignore__":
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
        draft.add_object(
            image, draft.class_index(shape.label), envelope(points), difficult=shape.difficult
        )

"""COCO JSON, Roboflow's included."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain
from math import nan
from pathlib import Path

from msgspec import Raw, Struct

from edgeviewer.core.dataset import Identifier
from edgeviewer.core.documents import json_batches, read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.tree import Tree, head

_OTHER_TASKS = ("caption", "keypoint", "panoptic", "stuff", "image_info", "result", "pred")


class CocoImage(Struct, gc=False):
    id: Identifier
    file_name: str = ""
    width: float | None = None
    height: float | None = None


class CocoCategory(Struct, gc=False):
    id: Identifier
    name: str | int = ""
    supercategory: str | int | None = None


class _Annotation(Struct, gc=False):
    image_id: Identifier
    category_id: Identifier
    bbox: tuple[float, ...] | None = None
    id: Identifier | None = None
    area: float | None = None
    iscrowd: bool | None = None


class _Document(Struct):
    images: list[CocoImage]
    annotations: list[Raw] = []
    categories: list[CocoCategory] = []


def find(tree: Tree) -> Iterator[Split]:
    for path in tree.paths(".json"):
        start = head(path)
        keyed = start.startswith("{") and re.search(
            r'"(images|annotations|categories)"\s*:\s*\[', start
        )
        # A damaged file must give its error, not leave the images to open without labels.
        named = re.search("instances|annotations", path.name.lower()) or not tree.is_folder
        if keyed or (named and not re.search(r'"(shapes|coordinates|imagePath)"', start)):
            other_task = any(word in path.name.lower() for word in _OTHER_TASKS)
            yield Split(tree.split_name(path), partial(_read, path), other_task or not keyed)


def _read(path: Path, draft: Draft) -> None:
    document = read_json(path, _Document)
    index_of_image: dict[str, int] = {}
    for image in document.images:
        if str(image.id) in index_of_image:
            cause = f"has two images with the id {image.id}"
            raise EdgeviewerError(path, cause, "Give each image an id of its own.")
        size = (image.width or 0, image.height or 0)
        index_of_image[str(image.id)] = draft.find_image(
            [image.file_name, str(image.id)], path.parent, size
        )
        draft.ids.append(image.id)

    used: dict[Identifier, int] = {}  # category ids, numbered as they first occur
    has_id_0 = False
    annotations = chain.from_iterable(json_batches(path, document.annotations, _Annotation))
    for position, one in enumerate(annotations):
        label = used.setdefault(one.category_id, len(used))
        has_id_0 |= one.id == 0
        if (index := index_of_image.get(str(one.image_id))) is None:
            draft.note(
                "orphan label", path, f"annotation {position}: no image has the id {one.image_id}"
            )
        elif not one.bbox or len(one.bbox) != 4:
            draft.note("annotation without a box", path, f"annotation {position} skipped")
        else:
            x, y, width, height = one.bbox
            draft.add_object(
                index, label, (x, y, x + width, y + height), one.area or nan, bool(one.iscrowd)
            )
    index_of_class = _add_classes(document, used, draft)
    draft.renumber_classes([index_of_class[str(one)] for one in used])
    if has_id_0:
        draft.note("annotation id 0", path, "scored correctly here; pycocotools never matches it")


def _add_classes(document: _Document, used: Collection[Identifier], draft: Draft) -> dict[str, int]:
    used_text = set(map(str, used))
    # Roboflow lists the project itself as a first category, the parent of the others.
    parents = {one.supercategory for one in document.categories}
    listed = {
        str(one.id): one
        for one in document.categories
        if str(one.id) in used_text or not (one.name in parents and one.supercategory == "none")
    }
    for missing in sorted(used, key=str):
        if str(missing) not in listed:
            listed[str(missing)] = CocoCategory(missing)
            draft.note("unlisted category", draft.tree.source, f"id {missing} has no name")
    categories = list(listed.values())
    if all(isinstance(one.id, int) for one in categories):
        categories.sort(key=lambda one: one.id)
    draft.classes = [str(one.name).strip() or f"class {one.id}" for one in categories]
    draft.class_ids = [one.id for one in categories]
    return {str(one.id): index for index, one in enumerate(categories)}

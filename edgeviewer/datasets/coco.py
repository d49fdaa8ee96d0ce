"""COCO JSON, Roboflow's and CVAT's included."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from math import nan
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from edgeviewer.core import classes
from edgeviewer.core.dataset import Identifier
from edgeviewer.core.documents import is_other_json, json_batches, read_json
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import Box, envelope, flag, turned_box
from edgeviewer.datasets.label_studio_tasks import is_export, is_single_task
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.repeated_names import merge_repeated_names
from edgeviewer.datasets.strays import is_output
from edgeviewer.datasets.tree import Tree

_OTHER_TASKS = ("caption", "keypoint", "panoptic", "stuff", "image_info", "result", "pred")
_KEYS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_SCORE = re.compile(r'"score"\s*:\s*0\.\d*[1-9]')  # a sign of predictions
_KEYS_OF_OTHER_FORMATS = re.compile(r'"(shapes|coordinates|imagePath)"')


class CocoImage(Struct, gc=False):
    id: Identifier
    file_name: str = ""
    coco_url: str | None = None  # LVIS names its images only here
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
    iscrowd: bool | float | str | None = None
    # Rarely needed, and written in many ways, so parsed only when they are.
    attributes: Raw = Raw()
    segmentation: Raw = Raw()


class _Attributes(Struct):
    rotation: float = 0


class _Document(Struct):
    images: list[CocoImage]
    annotations: list[Raw] = []
    categories: list[CocoCategory] = []


def find(tree: Tree) -> Iterator[Split]:
    return tree.search(partial(_find_in, tree), ".json")


def _find_in(tree: Tree, path: Path) -> Iterator[Split]:
    start = head(path)
    keyed = start.startswith("{") and bool(_KEYS.search(start))
    if keyed and is_single_task(start):
        return
    if tree.is_folder and keyed and (is_output(path) or _lacks_images(path, start)):
        return
    if keyed or _may_be_damaged(path, start, tree):
        subject = next((word for word in _OTHER_TASKS if word in path.name.lower()), "")
        if not subject and _SCORE.search(start):
            subject = "scores"
        doubt = int(bool(subject) or not keyed)
        yield Split(tree.split_name(path), partial(_read, path), doubt, [path], subject=subject)


def _lacks_images(path: Path, start: str) -> bool:
    """Other files share COCO's keys, such as the notes.json in Label Studio's YOLO export."""
    return '"images"' not in start and is_other_json(path, "images")


def _may_be_damaged(path: Path, start: str, tree: Tree) -> bool:
    """A damaged file must give its error, not leave the images to open without labels."""
    if _KEYS_OF_OTHER_FORMATS.search(start) or is_export(start) or is_single_task(start):
        return False
    if not tree.is_folder:
        return True
    named = re.search("instances|annotations", path.name.lower())
    return bool(named) and not is_output(path) and not is_other_json(path, "images")


def _read(path: Path, draft: Draft) -> None:
    document = read_json(path, _Document)
    index_of_image = _add_images(document, path, draft)
    used: dict[Identifier, int] = {}  # category ids, numbered as they first occur
    has_id_0 = False
    annotations = chain.from_iterable(json_batches(path, document.annotations, _Annotation))
    for position, annotation in enumerate(annotations):
        label = used.setdefault(annotation.category_id, len(used))
        has_id_0 |= annotation.id == 0
        image = index_of_image.get(str(annotation.image_id))
        if image is None:
            detail = f"annotation {position}: no image has the id {annotation.image_id}"
            draft.note("orphan label", path, detail)
        elif shape := _box_and_area(annotation):
            draft.add_object(image, label, *shape, _is_crowd(annotation.iscrowd))
        else:
            draft.note("annotation without a box", path, f"annotation {position} skipped")
    index_of_class = _add_classes(document, used, path, draft)
    draft.renumber_classes([index_of_class[str(category)] for category in used])
    merge_repeated_names(draft, path)
    if has_id_0:
        draft.note("annotation id 0", path, "scored correctly here; pycocotools never matches it")


def _add_images(document: _Document, path: Path, draft: Draft) -> dict[str, int]:
    index_of_image: dict[str, int] = {}
    folder = path.parent
    for image in document.images:
        if str(image.id) in index_of_image:
            cause = f"has two images with the id {image.id}"
            raise EdgeviewerError(path, cause, "Give each image an id of its own.")
        name = image.file_name or (image.coco_url or "").partition("://")[2] or str(image.id)
        size = (image.width or 0, image.height or 0)
        index_of_image[str(image.id)] = draft.find_image([name], folder, size)
        draft.ids.append(image.id)
    return index_of_image


def _is_crowd(written: bool | float | str | None) -> bool:
    return flag(written) if isinstance(written, str) else bool(written)


def _box_and_area(annotation: _Annotation) -> tuple[Box, float] | None:
    if not annotation.bbox or len(annotation.bbox) != 4:
        with suppress(msgspec.MsgspecError, ValueError, RecursionError):
            polygons = msgspec.json.decode(annotation.segmentation, type=list[list[float]])
            return envelope(list(chain.from_iterable(polygons))), annotation.area or nan
        return None
    x, y, width, height = annotation.bbox
    if annotation.attributes and (degrees := _rotation(annotation.attributes)):
        return turned_box((x + width / 2, y + height / 2), (width, height), degrees), nan
    return (x, y, x + width, y + height), annotation.area or nan


def _rotation(attributes: Raw) -> float:
    """CVAT writes a turned box as it was before the turn, with the angle among its attributes."""
    with suppress(msgspec.MsgspecError, RecursionError):
        return msgspec.json.decode(attributes, type=_Attributes, strict=False).rotation
    return 0


def _add_classes(
    document: _Document, used: Collection[Identifier], path: Path, draft: Draft
) -> dict[str, int]:
    used_text = set(map(str, used))
    parents = {category.supercategory for category in document.categories}
    listed: dict[str, CocoCategory] = {}
    for category in document.categories:
        # Roboflow lists the project itself as a first category, the parent of the others.
        is_project = category.name in parents and category.supercategory == "none"
        if is_project and str(category.id) not in used_text:
            continue
        earlier = listed.setdefault(str(category.id), category)
        if earlier.name != category.name:
            cause = f"gives the id {category.id} to both {earlier.name} and {category.name}"
            raise EdgeviewerError(path, cause, "Give each category an id of its own.")
    for missing in sorted(used, key=str):
        if str(missing) not in listed:
            listed[str(missing)] = CocoCategory(missing)
            draft.note("unlisted category", path, f"id {missing} has no name")
    categories = list(listed.values())
    if all(isinstance(category.id, int) for category in categories):
        categories.sort(key=lambda category: category.id)
    draft.classes = [str(each.name).strip() or classes.numbered(each.id) for each in categories]
    draft.class_ids = [category.id for category in categories]
    return {str(category.id): index for index, category in enumerate(categories)}

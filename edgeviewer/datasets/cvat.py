"""CVAT's XML export for images."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from edgeviewer.core.documents import read_xml
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.class_list import classify_by_tags
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import Box, envelope, flag, number, turned_box, turned_ellipse
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.tree import Tree


def find(tree: Tree) -> Iterator[Split]:
    return tree.search(partial(_find_in, tree), ".xml", tries=8)


def _find_in(tree: Tree, path: Path) -> Iterator[Split]:
    if not re.search(r"<annotations[\s>]", head(path).lower()):
        return
    root = read_xml(path)
    subsets = dict.fromkeys(image.get("subset") for image in root.iterfind("image"))
    if not subsets and (root.find("track") is not None or not tree.is_folder):
        subsets = {None: None}  # reading it gives the reason
    for subset in subsets:
        read = partial(_read, path, root, subset)
        yield Split(subset or tree.split_name(path), read, sources=[path])


def _read(path: Path, root: Element, subset: str | None, draft: Draft) -> None:
    if root.find("image") is None and root.find("track") is not None:
        raise EdgeviewerError(path, "holds video tracks", "Export it as `CVAT for images`.")
    for name in root.iterfind("meta//labels/label/name"):
        draft.class_index(name.text or "")
    elements = [image for image in root.iterfind("image") if image.get("subset") == subset]
    has_only_tags = {shape.tag for element in elements for shape in element} == {"tag"}
    tags = {}
    for element in elements:
        written = element.get("name", "")
        sides = [element.get(side, "") for side in ("width", "height")]
        width, height = (int(side) if side.isdecimal() else 0 for side in sides)
        is_plain = not written.startswith(("/", "..")) and written[1:2] != ":"
        in_subset = f"{subset}/{written}" if subset and is_plain else written
        image = draft.find_image([in_subset], path.parent, (width, height))
        if has_only_tags:
            tags[image] = [tag.get("label", "") for tag in element]
        else:
            with draft.labels_of(image, path):
                _add_shapes(element, image, path, draft)
    if has_only_tags:
        classify_by_tags(tags, draft)


def _add_shapes(element: Element, image: int, path: Path, draft: Draft) -> None:
    written = element.get("name", "")
    for shape in element:
        if box := _box(shape, written):
            flags = {each.get("name") for each in shape.iterfind("attribute") if flag(each.text)}
            label = draft.class_index(shape.get("label", ""))
            crowd = "is_crowd" in flags
            draft.add_object(image, label, box, crowd=crowd, difficult="difficult" in flags)
        else:
            draft.note("shape without a box", path, f"{written}: a {shape.tag} was skipped")


def _box(shape: Element, image: str) -> Box | None:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name), f"{image}: {name}") for name in names]

    if shape.tag == "polygon":
        texts = re.split("[,;]", shape.get("points", ""))
        return envelope([number(text, f"{image}: a point") for text in texts])
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    degrees = number(shape.get("rotation", "0"), f"{image}: rotation")
    if shape.tag == "ellipse":
        return turned_ellipse(values("cx", "cy"), values("rx", "ry"), degrees)
    if shape.tag != "box":
        return None
    x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
    if not degrees:
        return x1, y1, x2, y2
    return turned_box(((x1 + x2) / 2, (y1 + y2) / 2), (x2 - x1, y2 - y1), degrees)

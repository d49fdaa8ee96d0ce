"""CVAT's XML export for images."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from edgeviewer.core.documents import read_xml
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import envelope, flag, number
from edgeviewer.datasets.tree import Tree, head


def find(tree: Tree) -> Iterator[Split]:
    for path in tree.paths(".xml", most_per_folder=8):
        if re.search(r"<annotations[\s>]", head(path).lower()):
            root = read_xml(path)
            for subset in dict.fromkeys(one.get("subset") for one in root.iterfind("image")) or [
                None
            ]:
                yield Split(subset or tree.split_name(path), partial(_read, path, root, subset))


def _read(path: Path, root: Element, subset: str | None, draft: Draft) -> None:
    if root.find("image") is None and root.find("track") is not None:
        raise EdgeviewerError(path, "holds video tracks", "Export it as `CVAT for images`.")
    for name in root.iterfind("meta//labels/label/name"):
        draft.class_index(name.text or "")
    for element in root.iterfind("image"):
        if element.get("subset") != subset:
            continue
        written = element.get("name", "")
        sides = [element.get(side, "") for side in ("width", "height")]
        width, height = (int(side) if side.isdecimal() else 0 for side in sides)
        image = draft.find_image(
            [f"{subset}/{written}" if subset else written], path.parent, (width, height)
        )
        with draft.labels_of(image, path):
            for shape in element:
                if box := _box(shape, written):
                    flags = {one.get("name"): flag(one.text) for one in shape.iterfind("attribute")}
                    crowd, difficult = (
                        flags.get(name, False) for name in ("is_crowd", "difficult")
                    )
                    label = draft.class_index(shape.get("label", ""))
                    draft.add_object(image, label, box, crowd=crowd, difficult=difficult)
                else:
                    draft.note("shape without a box", path, f"{written}: a {shape.tag} was skipped")


def _box(shape: Element, image: str) -> tuple[float, ...] | None:
    def values(*names: str) -> list[float]:
        return [number(shape.get(name), f"{image}: {name}") for name in names]

    if shape.tag == "polygon":
        return envelope(
            [number(one, f"{image}: a point") for one in re.split("[,;]", shape.get("points", ""))]
        )
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    turn = math.radians(number(shape.get("rotation", "0"), f"{image}: rotation"))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    elif shape.tag == "box":
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        if not turn:
            return x1, y1, x2, y2
        x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        across, down = across * cos + down * sin, across * sin + down * cos
    else:
        return None
    return x - across, y - down, x + across, y + down

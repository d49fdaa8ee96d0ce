"""The label formats, and the splits that they find in a tree of files."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets import (
    box_table,
    box_text,
    class_list,
    coco,
    createml,
    cvat,
    folders,
    kitti,
    label_studio,
    labelme,
    visdrone,
    voc,
    yolo,
)
from edgeviewer.datasets.draft import Split
from edgeviewer.datasets.layouts import split_word
from edgeviewer.datasets.parts import with_wholes
from edgeviewer.datasets.tree import Tree
from edgeviewer.datasets.unread import OTHER_IMAGE_SUFFIXES

# Of two formats that describe the same split, the earlier is the default.
FORMATS = {
    "COCO": coco.find,
    "PASCAL VOC": voc.find,
    "YOLO": yolo.find,
    "CVAT": cvat.find,
    "LabelMe": labelme.find,
    "Label Studio": label_studio.find,
    "Create ML": createml.find,
    "KITTI": kitti.find,
    "VisDrone": visdrone.find,
    "box CSV": box_table.find,
    "box text": box_text.find,
    "class list": class_list.find,
}
WITHOUT_LABEL_FILES = {"class folders": folders.find_classes, "images": folders.find_images}
_LISTING_THEIR_IMAGES = ("COCO", "CVAT", "Label Studio", "Create ML", "box CSV", "class list")
_SPLIT_ORDER = ("val", "test", "", "trainval", "train")


class Found(NamedTuple):
    format: str
    split: Split


def find_splits(tree: Tree) -> dict[str, Found]:
    """Return the splits by unique name, the default first."""
    found = [Found(name, split) for name in FORMATS for split in _splits_in_format(name, tree)]
    for name, find in WITHOUT_LABEL_FILES.items():
        found = found or [Found(name, split) for split in find(tree)]
    if not found:
        raise _nothing_found(tree)
    found.sort(key=lambda each: (each.split.doubt, _SPLIT_ORDER.index(split_word(each.split.name))))
    splits = {}
    seen = Counter[str]()
    for each in found:
        name = each.split.name
        seen[name] += 1
        splits[name if seen[name] == 1 else f"{name}-{seen[name]}"] = each
    return splits


def _splits_in_format(name: str, tree: Tree) -> Iterator[Split]:
    splits = FORMATS[name](tree)
    return with_wholes(tree, splits) if name in _LISTING_THEIR_IMAGES else splits


def _nothing_found(tree: Tree) -> EdgeviewerError:
    if others := tree.paths(*sorted(OTHER_IMAGE_SUFFIXES)):
        cause = "is an image of a kind that cannot be read"
        return EdgeviewerError(others[0], cause, "Convert the images to PNG, JPEG or TIFF.")
    fix = "Open a folder of images, or labels in a format from docs/datasets.md."
    if not tree.is_folder:
        return EdgeviewerError(tree.source, "is neither an image nor a label file", fix)
    if zips := tree.paths(".zip"):
        fix = f"Open {zips[0].name} itself; a zip inside a zip must be unpacked first."
    return EdgeviewerError(tree.source, "holds no images, and no labels that can be read", fix)

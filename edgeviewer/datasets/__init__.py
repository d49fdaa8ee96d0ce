"""Point at a folder or a file; the format and its splits are found."""

from collections import Counter

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import absolute
from edgeviewer.datasets import (
    box_table,
    box_text,
    class_list,
    coco,
    createml,
    cvat,
    folders,
    labelme,
    voc,
    yolo,
)
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.tree import Tree, split_word

# Of two formats that describe the same split, the earlier is the default.
FORMATS = {
    "COCO": coco.find,
    "PASCAL VOC": voc.find,
    "YOLO": yolo.find,
    "CVAT": cvat.find,
    "LabelMe": labelme.find,
    "Create ML": createml.find,
    "box CSV": box_table.find,
    "box text": box_text.find,
    "class list": class_list.find,
}
_WITHOUT_LABEL_FILES = {"class folders": folders.find_classes, "images": folders.find_images}
_SPLIT_ORDER = ("val", "test", "", "trainval", "train")


def open_dataset(request: DatasetRequest) -> Dataset:
    images = request.images and absolute(request.images)
    request = replace(request, path=absolute(request.path), images=images)
    tree = Tree(request.path, request.images, request.only)
    splits = _find_splits(tree)
    name = _choose(request, list(splits))
    format_name, split = splits[name]
    draft = Draft(tree, name, request)
    split.read(draft)
    return draft.finish(format_name, tuple(splits))


def _find_splits(tree: Tree) -> dict[str, tuple[str, Split]]:
    """By unique name, the default first."""
    found = [(name, split) for name, find in FORMATS.items() for split in find(tree)]
    for name, find in _WITHOUT_LABEL_FILES.items():
        found = found or [(name, split) for split in find(tree)]
    if not found:
        cause = (
            "holds no images or labels"
            if tree.is_folder
            else "is neither an image nor a label file"
        )
        fix = "Open a folder of images, or labels in a format from docs/datasets.md."
        raise EdgeviewerError(tree.source, cause, fix)
    found.sort(key=lambda one: (one[1].doubt, _SPLIT_ORDER.index(split_word(one[1].name))))
    splits, seen = {}, Counter[str]()
    for format_name, split in found:
        seen[split.name] += 1
        splits[split.name + (f"-{seen[split.name]}" if seen[split.name] > 1 else "")] = (
            format_name,
            split,
        )
    return splits


def _choose(request: DatasetRequest, names: list[str]) -> str:
    if request.split is None:
        return names[0]
    exact = [name for name in names if name.casefold() == request.split.casefold()]
    word = split_word(request.split) if request.split.isalpha() else ""
    alike = [name for name in names if word and split_word(name) == word]
    if not exact + alike:
        raise EdgeviewerError(
            request.path, f"has no split called {request.split}", f"Choose from {', '.join(names)}."
        )
    return (exact + alike)[0]

"""Images with no label files: a folder for each class, or simply images."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.class_list import name_classes
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.layouts import is_image_folder, split_word
from edgeviewer.datasets.listing import Listing, only, paths_in
from edgeviewer.datasets.tree import Tree

_MASKS = re.compile(r"mask|segmentation|annotation|label|ground.?truth|^gt")


def find_classes(tree: Tree) -> Iterator[Split]:
    listing = only(tree.files, IMAGE_SUFFIXES)
    by_parent: dict[Path, Listing] = defaultdict(dict)
    for folder, names in listing.items():
        by_parent[Path(folder).parent][folder] = names
    if len(by_parent) > 1 and not all(split_word(parent.name) for parent in by_parent):
        return
    for parent, folders in by_parent.items():
        are_splits = all(split_word(Path(folder).name) for folder in folders)
        if len(folders) > 1 and not (are_splits or str(parent) in listing or mask_folder(folders)):
            yield Split(tree.split_name(parent), partial(_read_classes, folders))


def mask_folder(folders: Listing) -> str | None:
    """Return a folder of pictures such as `masks`, if it lies beside one such as `images`."""
    beside_images = {
        Path(folder).parent for folder in folders if is_image_folder(Path(folder).name)
    }
    for folder in folders:
        if Path(folder).parent in beside_images and _MASKS.search(Path(folder).name.lower()):
            return folder
    return None


def _read_classes(folders: Listing, draft: Draft) -> None:
    draft.task = "classify"
    draft.whole_folders.append(Path(next(iter(folders))).parent)
    for folder, names in folders.items():
        label = draft.class_index(Path(folder).name)
        for name in names:
            draft.add_object(draft.add_image(folder + os.sep + name), label)
    name_classes(draft)


def find_images(tree: Tree) -> Iterator[Split]:
    if listing := only(tree.files, IMAGE_SUFFIXES):
        yield Split("all", partial(_read_images, listing))


def _read_images(listing: Listing, draft: Draft) -> None:
    draft.task = None
    if draft.tree.is_whole_folder:
        draft.whole_folders.append(draft.tree.folder)
    for path in paths_in(listing):
        draft.add_image(path)

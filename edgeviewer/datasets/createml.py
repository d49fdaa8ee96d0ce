"""Create ML's JSON, as Roboflow exports it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from edgeviewer.core.documents import read_json
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import box_around
from edgeviewer.datasets.label_studio_tasks import is_export
from edgeviewer.datasets.layouts import split_word, stem_of
from edgeviewer.datasets.listing import head
from edgeviewer.datasets.per_image import folder_splits
from edgeviewer.datasets.strays import is_output
from edgeviewer.datasets.tree import LabelFolder, Tree


class _Centred(Struct):
    x: float
    y: float
    width: float
    height: float


class _Annotation(Struct):
    label: str
    coordinates: _Centred


class _Image(Struct):
    image: str
    annotations: list[_Annotation] = []


def find(tree: Tree) -> Iterator[Split]:
    per_image = []
    for folder, names in tree.by_folder(".json"):
        starts = (head(folder / name) for name in names[:8])
        if not any(start.startswith("[") and '"coordinates"' in start for start in starts):
            continue
        # Roboflow writes one file for a folder, and labelImg one for each image.
        lists = [name for name in names if _is_list(folder / name)]
        if any(tree.index.has(stem_of(name)) for name in lists):
            per_image.append(LabelFolder(folder, lists))
            continue
        for name in lists:
            read = partial(_read, [LabelFolder(folder, [name])])
            is_named = len(lists) > 1 or split_word(name)
            split = tree.split_name(folder / name if is_named else folder)
            yield Split(split, read, sources=[folder / name])
    yield from folder_splits(tree, per_image, _read)


def _is_list(path: Path) -> bool:
    start = head(path)
    is_other = '"image"' not in start or is_export(start) or is_output(path)
    return start.startswith("[") and not is_other


def _read(folders: list[LabelFolder], draft: Draft) -> None:
    for folder in folders:
        for path in folder.files():
            for entry in read_json(path, list[_Image]):
                image = draft.find_image([entry.image], folder.path)
                for annotation in entry.annotations:
                    at = annotation.coordinates
                    box = box_around((at.x, at.y), at.width, at.height)
                    draft.add_object(image, draft.class_index(annotation.label), box)
    draft.sort_classes()

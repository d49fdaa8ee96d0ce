"""Create ML's JSON, as Roboflow exports it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from msgspec import Struct

from edgeviewer.core.documents import read_json
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.tree import Tree, head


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
    for folder, names in tree.by_folder(".json"):
        if any(
            '"coordinates"' in (start := head(folder / name)) and start[0] == "["
            for name in names[:8]
        ):
            # Roboflow writes one file for a folder, labelImg one for each image.
            paths = [folder / name for name in names if head(folder / name, 64).startswith("[")]
            yield Split(tree.split_name(folder), partial(_read, paths))


def _read(paths: list[Path], draft: Draft) -> None:
    for path in paths:
        for entry in read_json(path, list[_Image]):
            image = draft.find_image([entry.image], path.parent)
            for one in entry.annotations:
                at, across, down = (
                    one.coordinates,
                    one.coordinates.width / 2,
                    one.coordinates.height / 2,
                )
                box = (at.x - across, at.y - down, at.x + across, at.y + down)
                draft.add_object(image, draft.class_index(one.label), box)
    draft.sort_classes()

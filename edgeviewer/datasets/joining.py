"""One draft made of several, whose label files number images and classes each in their own way."""

from collections import Counter
from itertools import count

import numpy as np

from edgeviewer.core.dataset import Identifier
from edgeviewer.datasets.draft import Draft

Piece = tuple[Draft, list[int]]  # a part, and the indexes of the images to take from it
# A name, and how often its list had it before: ImageNet has two classes called "crane".
_Class = tuple[str, int]


def join(pieces: list[Piece], whole: Draft) -> None:
    """Fill the empty draft `whole`. Classes with exactly the same name become one."""
    if not pieces:
        return
    index_of_class = _join_classes([part for part, _ in pieces], whole)
    for part, images in pieces:
        new_index = np.full(len(part.paths), -1)
        for image in images:
            index = whole.add_image(part.paths[image], part.stated_sizes[image])
            new_index[image] = index
            if part.ids:
                whole.ids.append(part.ids[image])
            if image in part.bad_labels:
                whole.bad_labels[index] = part.bad_labels[image]
        new_label = np.array([index_of_class[key] for key in _classes_of(part)])
        table = part.table().copy()
        table[:, 0] = new_index[table[:, 0].astype(int)]
        table[:, 1] = new_label[table[:, 1].astype(int)]
        whole.add_table(table[table[:, 0] >= 0])
        whole.notes += part.notes
    if len(set(map(str, whole.ids))) < len(whole.ids):
        whole.ids = []
        detail = "the label files use the same ids, so images are known by their names"
        whole.note("image ids", whole.tree.source, detail)


def _classes_of(part: Draft) -> list[_Class]:
    seen = Counter[str]()
    keys = []
    for name in part.classes:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def _join_classes(parts: list[Draft], whole: Draft) -> dict[_Class, int]:
    """Give `whole` its classes, and return their indexes. The longest list sets their order."""
    parts = sorted(parts, key=lambda part: len(part.classes), reverse=True)
    keys = list(dict.fromkeys(key for part in parts for key in _classes_of(part)))
    if parts[0].class_ids:
        ids = _join_ids(parts, whole)
        if all(isinstance(each, int) for each in ids.values()):
            keys.sort(key=lambda key: int(ids[key]))
        whole.class_ids = [ids[key] for key in keys]
    elif all(part.classes == sorted(part.classes) for part in parts):
        keys.sort()
    whole.classes = [name for name, _ in keys]
    index_of_class = {key: index for index, key in enumerate(keys)}
    own_ids = set(map(str, whole.class_ids))
    for part in parts:
        part_keys = _classes_of(part)
        written = {str(each): label for label, each in enumerate(part.class_ids)}
        for alias, label in (written | part.class_aliases).items():
            if alias not in own_ids:
                whole.class_aliases.setdefault(alias, index_of_class[part_keys[label]])
    return index_of_class


def _join_ids(parts: list[Draft], whole: Draft) -> dict[_Class, Identifier]:
    """Let each class keep its first id, unless another class has taken that."""
    written = [
        pair for part in parts for pair in zip(_classes_of(part), part.class_ids, strict=True)
    ]
    everywhere = {str(class_id) for _, class_id in written}
    unused = (number for number in count(1) if str(number) not in everywhere)
    ids: dict[_Class, Identifier] = {}
    owners: dict[str, _Class] = {}
    clashes = []
    for key, class_id in written:
        owner = owners.get(str(class_id), key)
        if owner != key:
            clashes.append(f"{class_id} is {owner[0]} here, and {key[0]} in one of the files")
        if key not in ids:
            ids[key] = class_id if owner == key else next(unused)
            owners[str(ids[key])] = key
    if clashes:
        detail = f"classes are joined by name, as their ids differ: {clashes[0]}"
        whole.note("class ids", whole.tree.source, detail)
    return ids

"""Lists of classes that have one name more than once."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from edgeviewer.core import classes
from edgeviewer.datasets.draft import Draft

# Each is the short name of two different classes of ImageNet.
_IMAGENET_NAMESAKES = ("crane", "maillot")


def merge_repeated_names(draft: Draft, file: Path) -> None:
    """Make one class of the ids that share a name. It keeps the id with the most objects."""
    repeated = _repeated(draft.classes)
    if not repeated:
        return
    objects = np.bincount(draft.table()[:, 1].astype(int), minlength=len(draft.classes)).tolist()
    targets = list(range(len(draft.classes)))
    for name, labels in repeated.items():
        commonest = max(labels, key=objects.__getitem__)
        for label in labels:
            targets[label] = commonest
        ids = " and ".join(str(draft.class_ids[label]) for label in labels)
        draft.note("repeated class name", file, f"the ids {ids} are one class, {name}")
    new_label = {label: index for index, label in enumerate(sorted(set(targets)))}
    draft.renumber_classes([new_label[target] for target in targets])
    draft.class_aliases = {
        str(draft.class_ids[label]): new_label[target]
        for label, target in enumerate(targets)
        if label != target
    }
    draft.classes = [draft.classes[label] for label in new_label]
    draft.class_ids = [draft.class_ids[label] for label in new_label]


def note_repeated_names(draft: Draft) -> None:
    """Note the repeats in a list whose positions are a model's outputs, and so must all stay."""
    for name, labels in _repeated(draft.classes).items():
        numbers = " and ".join(map(str, labels))
        detail = f"{numbers} are each called {name}, and are scored as different classes"
        fix = "if they are one, correct the labels"
        draft.note("repeated class name", draft.tree.source, f"{detail}; {fix}")


def _repeated(names: list[str]) -> dict[str, list[int]]:
    """Return the places of each name that repeats without a known reason."""
    places = defaultdict(list)
    for label, name in enumerate(names):
        if not classes.is_placeholder(name):
            places[name].append(label)
    repeated = {name: labels for name, labels in places.items() if len(labels) > 1}
    if repeated.keys() & _IMAGENET_NAMESAKES and _are_imagenets(names):
        return {name: at for name, at in repeated.items() if name not in _IMAGENET_NAMESAKES}
    return repeated


def _are_imagenets(names: list[str]) -> bool:
    table = list(classes.imagenet().values())
    return len(names) >= len(table) / 10 and classes.share_known(names, table) > 0.5

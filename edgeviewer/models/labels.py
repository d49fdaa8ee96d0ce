"""Naming a model's classes, and mapping them to a dataset's."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from edgeviewer.core import classes
from edgeviewer.core.files import read_text
from edgeviewer.core.objects import Array, Detections, Task
from edgeviewer.models import class_numbers
from edgeviewer.models.spec import ModelSpec

# How a family numbers COCO's classes: 0..79, by category id, or by category id less one.
Numbering = Literal["dense", "ids", "ids-from-zero"]
UNNAMED = "unnamed class"
_DECODERS_THAT_RESERVE_ZERO = ("detection-output", "tf-object-detection", "torchvision")


class Naming(NamedTuple):
    """Output i is called labels[i + offset]."""

    labels: tuple[str, ...]
    offset: int
    reason: str


def read_labels(path: Path) -> list[str]:
    return classes.parse_names(read_text(path, 16 << 20))


def offset_for(labels: Sequence[str], count: int, numbering: Numbering) -> int:
    """Return the shift that a background slot causes where only the outputs or the list have it."""
    is_listed = bool(labels) and classes.is_placeholder(labels[0])
    if count == len(labels) + 1:
        return -1
    if count:
        return 1 if is_listed and count == len(labels) - 1 else 0
    if numbering == "ids":
        return 0 if is_listed else -1
    if numbering == "dense":  # these families have no such slot, so `background` is a class
        return 1 if labels and classes.is_marker(labels[0]) else 0
    return 1 if is_listed else 0


def says_nothing(names: Sequence[str], dataset_classes: Sequence[str]) -> bool:
    """Tell whether a model's names only count its outputs, as an exporter's stand-ins do."""
    if not classes.are_numbered(names) or classes.share_known(dataset_classes, names):
        return False
    numbers = [classes.number_in(name) for name in names]
    if not all(name.isdecimal() for name in names):
        return numbers in (list(range(len(names))), list(range(1, len(names) + 1)))
    # Digits are names, unless they count from 0 and the dataset has only words for its classes.
    has_words = bool(dataset_classes) and not any(name.isdecimal() for name in dataset_classes)
    return has_words and numbers == list(range(len(names)))


def standard_namings(count: int, numbering: Numbering) -> list[Naming]:
    """Return the public tables that a model with `count` outputs may follow, likeliest first."""
    if not count:
        dense = Naming(classes.COCO, 0, "COCO's 80 classes, this family's usual training set")
        by_id = Naming(classes.COCO_BY_ID, 0, "COCO's category ids, as this family numbers them")
        shifted = Naming(classes.COCO_BY_ID, 1, "COCO's category ids less one")
        voc = Naming(classes.VOC, -int(numbering == "ids"), "PASCAL VOC's 20 classes")
        usual = {"dense": dense, "ids": by_id, "ids-from-zero": shifted}[numbering]
        return [usual, *(other for other in (dense, by_id, shifted, voc) if other is not usual)]
    if count in (90, 91, 92):
        reason = f"{count} classes, the range of COCO's category ids"
        return [Naming(classes.COCO_BY_ID, int(count == 90), reason)]
    tables = {"COCO": classes.COCO, "PASCAL VOC": classes.VOC}
    if count in (1000, 1001):
        tables = {"ImageNet": tuple(classes.imagenet().values())}
    return [
        Naming(table, len(table) - count, f"{count} classes, as in {name}" + extra)
        for name, table in tables.items()
        for surplus, extra in enumerate(("", " after a background class"))
        if count == len(table) + surplus
    ]


def dataset_naming(count: int, numbering: Numbering, names: Sequence[str]) -> Naming | None:
    if not names or (count and abs(count - len(names)) > 1):
        return None
    offset = offset_for(names, count, numbering)
    if count and count + offset != len(names):
        return None
    return Naming(tuple(names), offset, "the dataset's classes, in its own order")


def sorted_namings(count: int, numbering: Numbering, names: Sequence[str]) -> list[Naming]:
    """Return the two orders in which trainers put classes that are called by numbers."""
    own = dataset_naming(count, numbering, names)
    if own is None or not all(name.isdecimal() for name in names):
        return []
    return [
        Naming(tuple(sorted(names, key=int)), own.offset, "the dataset's classes, by their value"),
        Naming(tuple(sorted(names)), own.offset, "the dataset's classes, sorted as text"),
    ]


def guess_naming(
    count: int, numbering: Numbering, dataset_classes: Sequence[str], task: Task = "detect"
) -> Naming:
    """Return the likeliest names for a model that carries none."""
    own = dataset_naming(count, numbering, dataset_classes)
    if task == "classify" and class_numbers.count_without_gaps(dataset_classes):
        # Folders have no order of their own, and those called 0 to N-1 say which output they are.
        own = next(iter(sorted_namings(count, numbering, dataset_classes)), own)
    for standard in standard_namings(count, numbering)[:1]:
        if own is None or classes.share_known(dataset_classes, standard.labels) >= 0.5:
            return standard
    if own:
        return own
    offset = -int(numbering == "ids")
    labels = tuple(classes.numbered(index) for index in range(count + offset))
    return Naming(labels, offset, "the file names no classes")


class ClassMapping(NamedTuple):
    """`names` are the dataset's classes, then those that only the model has."""

    names: list[str]
    by_output: Array  # index into `names`, or -1 to drop; the last entry serves any later output
    known: list[int]  # the classes that the model can predict

    def apply(self, found: Detections) -> Detections:
        labels = self.by_output.take(found.labels, mode="clip")
        return Detections(found.boxes, np.where(found.labels < 0, -1, labels), found.scores)


def _empty_slots(spec: ModelSpec, dataset_classes: Sequence[str]) -> set[int]:
    """Return the places in the model's labels that stand for no object."""
    places = [place for place, name in enumerate(spec.labels) if classes.is_placeholder(name)]
    uses = Counter(spec.labels[place] for place in places)
    last = len(spec.labels) - 1
    reserves_zero = spec.background == "first" or spec.decoder in _DECODERS_THAT_RESERVE_ZERO
    decoders_slot = spec.class_offset if reserves_zero else None

    def is_empty(place: int) -> bool:
        name = spec.labels[place]
        is_imagenets = place == 0 and last == len(classes.imagenet())
        if not name or uses[name] > 1 or place == decoders_slot or is_imagenets:
            return True
        if spec.class_map.get(name) or classes.share_known([name], dataset_classes):
            return False
        if classes.is_marker(name):
            return True
        # A classifier that answers `background` has answered, and a YOLO has no such slot.
        may_have_slot = spec.task == "detect" and not spec.decoder.startswith("yolo")
        return may_have_slot and place in (0, last)

    return set(filter(is_empty, places))


def output_names(spec: ModelSpec, dataset_classes: Sequence[str] = ()) -> list[str]:
    """Return a name for each class output, which is empty where it stands for no object."""
    empty = _empty_slots(spec, dataset_classes)

    def name(index: int) -> str:
        if index >= len(spec.labels):
            return classes.numbered(index)
        return "" if index < 0 or index in empty else spec.labels[index]

    count = spec.class_count or len(spec.labels) - spec.class_offset
    return [name(output + spec.class_offset) for output in range(count)]


def map_classes(spec: ModelSpec, dataset_classes: Sequence[str]) -> ClassMapping:
    names = _dataset_names(spec, dataset_classes)
    own = output_names(spec, names)
    free = [output for output, name in enumerate(own) if name and name not in spec.class_map]
    matched = classes.match_names([own[output] for output in free], names)
    index_of = dict(zip(free, matched, strict=True))
    # Each target is looked up by itself, so that several classes can be asked to share one.
    for output, name in enumerate(own):
        if name and (target := spec.class_map.get(name)):
            (index_of[output],) = classes.match_names([target], names)
    by_output = np.full(len(own) + 1, -1, np.int32)
    targets = set(spec.class_map.values())
    added: dict[str, int] = {}
    for output, name in enumerate(own):
        if not name:
            continue
        # An empty target keeps a class out of the scoring, even if the dataset has its name.
        wanted = spec.class_map.get(name, name)
        index = index_of.get(output)
        if index is None:
            index = added.get(wanted, len(names))
        if index == len(names):
            names.append(wanted or name)
            if wanted and wanted in targets:
                added[wanted] = index
        by_output[output] = index
    by_output[-1] = len(names)
    names.append(UNNAMED)
    return ClassMapping(names, by_output, sorted(set(by_output[:-1].tolist()) - {-1}))


def _dataset_names(spec: ModelSpec, dataset_classes: Sequence[str]) -> list[str]:
    """Return the dataset's names, with the model's in place of those that are only positions."""
    is_visdrone = tuple(dataset_classes) == classes.VISDRONE
    if is_visdrone and not spec.class_map and not classes.share_known(dataset_classes, spec.labels):
        # Its files hold only numbers, so other classes may have been labelled in its format.
        dataset_classes = [classes.numbered(index) for index in range(len(dataset_classes))]
    if not classes.are_numbered(dataset_classes):
        return list(dataset_classes)
    return class_numbers.named_after_model(dataset_classes, spec, _empty_slots(spec, ()))


def class_pairs(spec: ModelSpec, dataset_classes: Sequence[str]) -> list[tuple[str, str | None]]:
    """Return each of the model's classes, with the dataset's class that it is scored as."""
    mapping = map_classes(spec, dataset_classes)
    own = output_names(spec, mapping.names[: len(dataset_classes)])
    return [
        (name, mapping.names[index] if index < len(dataset_classes) else None)
        for name, index in zip(own, mapping.by_output.tolist(), strict=False)
        if name
    ]

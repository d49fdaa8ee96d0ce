"""Naming a model's classes, and mapping them to a dataset's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from edgeviewer.core import classes
from edgeviewer.core.files import read_text
from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.spec import ModelSpec

# How a family numbers COCO's classes: 0..79, by category id, or by category id less one.
Numbering = Literal["dense", "ids", "ids-from-zero"]
UNNAMED = "unnamed class"


class Naming(NamedTuple):
    """Output i is called labels[i + offset]."""

    labels: tuple[str, ...]
    offset: int
    reason: str


def read_labels(path: Path) -> list[str]:
    return classes.parse_names(read_text(path, 16 << 20))


def offset_for(labels: Sequence[str], count: int, numbering: Numbering) -> int:
    """Where a background class is in the outputs but not in the list, or the reverse."""
    listed = bool(labels) and classes.is_placeholder(labels[0])
    if count:
        return -1 if count == len(labels) + 1 else int(listed and count == len(labels) - 1)
    return int(listed) - int(numbering == "ids")


def standard_namings(count: int, numbering: Numbering) -> list[Naming]:
    """The public class tables that a model with `count` outputs may follow, likeliest first."""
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


def guess_naming(count: int, numbering: Numbering, dataset_classes: Sequence[str]) -> Naming:
    """For a model that carries no names."""
    own = dataset_naming(count, numbering, dataset_classes)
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


def output_names(spec: ModelSpec) -> list[str]:
    """One per class output; empty for an output that stands for no object."""

    def name(index: int) -> str:
        if index >= len(spec.labels):
            return classes.numbered(index)
        return "" if index < 0 or classes.is_placeholder(spec.labels[index]) else spec.labels[index]

    count = spec.class_count or len(spec.labels) - spec.class_offset
    return [name(output + spec.class_offset) for output in range(count)]


def map_classes(spec: ModelSpec, dataset_classes: Sequence[str]) -> ClassMapping:
    own = [*output_names(spec), UNNAMED]
    outputs = [output for output, name in enumerate(own) if name]
    # An empty target keeps a class out of the scoring, even if the dataset has its name.
    wanted = [spec.class_map.get(own[output], own[output]) for output in outputs]
    names = list(dataset_classes)
    if classes.are_numbered(names):
        names = _named_after_model(names, spec)
    matched = [*classes.match_names(wanted[:-1], names), None]
    by_output = np.full(len(own), -1, np.int32)
    for output, target, index in zip(outputs, wanted, matched, strict=True):
        if index is None:
            index = len(names)
            names.append(target or own[output])
        by_output[output] = index
    return ClassMapping(names, by_output, sorted(set(by_output[:-1].tolist()) - {-1}))


def _named_after_model(numbered: list[str], spec: ModelSpec) -> list[str]:
    """A dataset that only numbers its classes counts through the model's list."""
    real = [name for name in spec.labels if not classes.is_placeholder(name)]
    positions = (classes.number_in(name) - spec.first_class_number for name in numbered)
    return [
        real[position]
        if 0 <= position < len(real) and name not in spec.class_map.values()
        else name
        for name, position in zip(numbered, positions, strict=True)
    ]


def class_pairs(spec: ModelSpec, dataset_classes: Sequence[str]) -> list[tuple[str, str | None]]:
    """Each of the model's classes, with the dataset's class that it is scored as."""
    mapping = map_classes(spec, dataset_classes)
    return [
        (name, mapping.names[index] if index < len(dataset_classes) else None)
        for name, index in zip(output_names(spec), mapping.by_output.tolist(), strict=False)
        if name
    ]

"""Turning a Draft into a Dataset, by checking what its labels say against its images."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeviewer.core import classes
from edgeviewer.core.boxes import areas, has_area
from edgeviewer.core.dataset import Dataset, Identifier
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import is_file, storable
from edgeviewer.core.images import (
    IMAGE_SUFFIXES,
    ImageFile,
    find_pixel_range,
    read_header,
)
from edgeviewer.core.objects import Array, PerImage, Truth
from edgeviewer.core.shared_range import SharedRange
from edgeviewer.datasets.draft import Draft
from edgeviewer.datasets.layouts import shared_start, stem_of, suffix_of
from edgeviewer.datasets.repeated_names import note_repeated_names

_LONGEST_NUMERIC_ID = 18


class _Measures(NamedTuple):
    sizes: Array
    stated_sizes: Array
    turned: Array  # whether each image's EXIF rotation applies
    deep: list[str]  # the paths of images that are deeper than eight bits


def assemble(draft: Draft, format_name: str, splits: tuple[str, ...]) -> Dataset:
    if not draft.paths:
        raise EdgeviewerError(
            draft.tree.source, "lists no labelled images", "Label some, or choose another split."
        )
    if len(draft.bad_labels) == len(draft.paths):
        raise next(iter(draft.bad_labels.values()))
    draft.finder.settle(draft.paths)
    draft.paths = [path.replace("\0", "\N{REPLACEMENT CHARACTER}") for path in draft.paths]
    root = _common_folder(draft.paths)
    files = [
        storable(path[len(root) :].lstrip(os.sep)).replace(os.sep, "/") for path in draft.paths
    ]
    ids = (draft.ids or _ids_from_names(files))[: draft.request.limit]
    count = len(ids)
    measures = _measure(draft, count)
    truth = _truth(draft, measures)
    bad_labels = {index: error for index, error in draft.bad_labels.items() if index < count}
    for error in bad_labels.values():
        draft.note("unreadable labels", error.source, error.cause)
    _note_similar_classes(draft, truth)
    note_repeated_names(draft)
    pixel_range = _pixel_range(draft, measures)
    return Dataset(
        request=draft.request,
        format=format_name,
        split=storable(draft.split),
        splits=tuple(map(storable, splits)),
        task=draft.task,
        protocol="topk" if draft.task == "classify" else draft.protocol,
        root=Path(root),
        files=files[:count],
        ids=ids,
        sizes=measures.sizes,
        turned=measures.turned,
        bad_labels={index: storable(str(error)) for index, error in bad_labels.items()},
        classes=[storable(name) for name in draft.classes],
        class_ids=draft.class_ids or list(range(1, len(draft.classes) + 1)),
        class_aliases=draft.class_aliases,
        truth=truth,
        one_based=draft.one_based,
        notes=draft.notes,
        pixel_range=pixel_range.ends if pixel_range else None,
        doubt=pixel_range.doubt if pixel_range else "",
    )


def _common_folder(paths: list[str]) -> str:
    first, *others = {tuple(path.split(os.sep)[:-1]) for path in paths}  # noqa: PTH206
    depth = min((shared_start(first, other) for other in others), default=len(first))
    return os.sep.join(first[:depth]) or os.sep  # noqa: PTH118


def _ids_from_names(files: list[str]) -> list[Identifier]:
    """Use numbers where every file is named by one, as COCO's are, or the shortest unique text."""
    stems = [stem_of(name) if suffix_of(name) in IMAGE_SUFFIXES else name for name in files]
    choices: list[list[Identifier]] = [list(stems), list(files)]
    if all(
        stem.isascii() and stem.isdigit() and len(stem) <= _LONGEST_NUMERIC_ID for stem in stems
    ):
        choices.insert(0, [int(stem) for stem in stems])
    unique = (ids for ids in choices if len(set(ids)) == len(ids))
    return next(unique, None) or list(range(1, len(files) + 1))


def _measure(draft: Draft, count: int) -> _Measures:
    exif = draft.request.exif
    stated = np.nan_to_num(np.array(draft.stated_sizes[:count])).clip(0, 1 << 30).astype(np.int32)
    sizes = stated.copy()
    turned = np.full(count, exif != "ignore")
    deep = []
    for index, (path, claimed) in enumerate(zip(draft.paths, stated.tolist(), strict=False)):
        try:
            header = read_header(path)
        except EdgeviewerError as error:
            if is_file(path):
                draft.note("unreadable image", path, error.cause)
            else:
                draft.note("missing image", path)
            continue
        if exif == "auto" and tuple(claimed) == header.stored_size != header.upright_size:
            turned[index] = False
            draft.note("rotation ignored", path, "it was labelled without its EXIF rotation")
        sizes[index] = header.upright_size if turned[index] else header.stored_size
        if header.deep:
            deep.append(path)
    return _Measures(sizes, stated, turned, deep)


def _pixel_range(draft: Draft, measures: _Measures) -> SharedRange | None:
    stated = SharedRange(draft.request.pixel_range) if draft.request.pixel_range else None
    if not measures.deep:
        if stated:
            draft.note("pixel range", draft.tree.source, "not used: no image is deeper than 8 bits")
        return stated
    found = stated or find_pixel_range(_all_deep_images(draft, measures))
    if found:
        black, white = found.ends
        origin = "as stated" if stated else "judging by the images; --pixel-range changes that"
        detail = f"in images deeper than 8 bits, {black:g} is black and {white:g} is white"
        draft.note("pixel range", draft.tree.source, f"{detail}, {origin}")
        if found.doubt or found.has_exceptions:
            detail = found.doubt or "images that plainly have another range keep their own"
            draft.note("mixed depths", draft.tree.source, detail)
    return found


def _all_deep_images(draft: Draft, measures: _Measures) -> list[ImageFile]:
    """Include those beyond the limit, so that a trial on a few images sees the same pixels."""
    paths = list(measures.deep)
    for path in draft.paths[len(measures.sizes) :]:
        with suppress(EdgeviewerError):
            if read_header(path).deep:
                paths.append(path)
    return [ImageFile(Path(path)) for path in paths]


def _note_similar_classes(draft: Draft, truth: PerImage[Truth]) -> None:
    if draft.task == "classify" and draft.classes == list(classes.imagenet().values()):
        return  # its Cardigan is a dog, and its cardigan a garment
    spellings = defaultdict(set)
    for label in np.flatnonzero(np.bincount(truth.rows.labels)).tolist():
        name = draft.classes[label]
        spellings[re.sub(r"[\s_-]+", "", name.casefold())].add(name)
    for names in spellings.values():
        if len(names) > 1:
            detail = f"{' and '.join(sorted(names))} are scored as different classes"
            fix = "if they are one, correct the labels"
            draft.note("similar class names", draft.tree.source, f"{detail}; {fix}")


def _truth(draft: Draft, measures: _Measures) -> PerImage[Truth]:
    table = draft.table()
    table = table[table[:, 0] < len(measures.sizes)]
    images = table[:, 0].astype(np.int64)
    boxes = table[:, 2:6]
    area = table[:, 6]
    kept = np.ones(len(table), bool)
    if draft.task == "detect":
        is_reversed = (boxes[:, 2:] - boxes[:, :2]).min(1) < 0
        _note_rows(draft, "reversed box", images[is_reversed], "corners swapped")
        boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        if draft.one_based:
            boxes[:, :2] -= 1
        scale = measures.sizes if draft.fractions else _rescaling(draft, images, boxes, measures)
        boxes = boxes * np.tile(scale[images], 2)
        area = area * scale.prod(1)[images]
        kept = _usable_boxes(draft, images, boxes, measures.sizes)
    area = np.where(np.isnan(area), areas(boxes), area)
    truth = Truth(boxes, table[:, 1].astype(np.int32), area, table[:, 7] > 0, table[:, 8] > 0)
    return PerImage.grouped(truth[kept], images[kept])


def _usable_boxes(draft: Draft, images: Array, boxes: Array, sizes: Array) -> Array:
    measured = sizes.min(axis=1) > 0
    kept: Array = has_area(boxes) & np.isfinite(boxes).all(axis=1)
    empty = ~kept
    if draft.fractions:
        empty &= measured[images]
        cause = "is missing or unreadable, and its labels are shares of its size"
        for index in np.flatnonzero(~measured).tolist():
            draft.bad_labels[index] = EdgeviewerError(
                draft.paths[index], cause, "Restore the image."
            )
    _note_rows(draft, "empty box", images[empty], "skipped")
    outside = (boxes[:, :2] < -1).any(1) | (boxes[:, 2:] > sizes[images] + 1).any(1)
    outside &= kept & measured[images]
    _note_rows(draft, "box out of bounds", images[outside], "kept as written")
    return kept


def _rescaling(draft: Draft, images: Array, boxes: Array, measures: _Measures) -> Array:
    """Let images resized after labelling keep their labels; a wrong stated size changes nothing."""
    sizes = measures.sizes
    stated = measures.stated_sizes
    scale = np.ones(sizes.shape)
    reach = np.zeros(sizes.shape)
    mismatched = np.flatnonzero(stated.all(axis=1) & (stated != sizes).any(axis=1))
    if len(mismatched):
        np.maximum.at(reach, images, boxes[:, 2:] - 1)
    for index in mismatched.tolist():
        ratio = sizes[index] / stated[index]
        same_shape = abs(ratio[0] / ratio[1] - 1) < 0.02
        overflows = any(reach[index] > sizes[index])
        resized = all(reach[index] <= stated[index]) and (same_shape or overflows)
        scale[index] = ratio if resized else 1
        detail = "labelled as {}×{}, is {}×{}; ".format(*stated[index], *sizes[index])
        action = "boxes scaled" if resized else "boxes kept"
        draft.note("size mismatch", draft.paths[index], detail + action)
    return scale


def _note_rows(draft: Draft, kind: str, images: Array, action: str) -> None:
    """`images` holds the image of each row that is concerned."""
    for image, count in zip(*np.unique(images, return_counts=True), strict=True):
        draft.note(kind, draft.paths[image], f"{count} {action}")

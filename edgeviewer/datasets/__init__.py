"""Point at a folder, a zip or a file; the format and its splits are found."""

import math

from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import absolute, is_file, storable
from edgeviewer.datasets.assembly import assemble
from edgeviewer.datasets.draft import Draft
from edgeviewer.datasets.formats import WITHOUT_LABEL_FILES, Found, find_splits
from edgeviewer.datasets.layouts import split_word
from edgeviewer.datasets.tree import Tree
from edgeviewer.datasets.unread import note_hidden_folders, note_other_images, unread_labels

_SKIPPED_SHAPES = ("shape without a box", "annotation without a box")


def open_dataset(request: DatasetRequest) -> Dataset:
    _check_pixel_range(request)
    images = request.images and absolute(request.images)
    request = replace(request, path=absolute(request.path), images=images)
    tree = Tree(request.path, request.images, request.only)
    splits = find_splits(tree)
    name = _choose(request, list(splits))
    format_name, split = splits[name]
    draft = Draft(tree, name, request)
    split.read(draft)
    if format_name in ("YOLO", *WITHOUT_LABEL_FILES):  # the others name each of their images
        note_other_images(draft)
        note_hidden_folders(draft)
    unread = draft.unread or _unread_labels(draft, format_name, list(splits.values()))
    if unread:
        draft.note("labels not read", unread.source, f"{unread.cause}. {unread.fix}")
    dataset = assemble(draft, format_name, tuple(splits))
    if unread:
        return replace(dataset, unread_labels=storable(str(unread)))
    if dataset.task and not len(dataset.truth.rows):
        draft.note("no labels", tree.source, "no image has a labelled object")
    return dataset


def _check_pixel_range(request: DatasetRequest) -> None:
    if request.pixel_range is None:
        return
    low, high = request.pixel_range
    if not (math.isfinite(low) and math.isfinite(high) and low < high):
        fix = "Give the value of black and then a higher one for white, such as 0 and 4095."
        raise EdgeviewerError("The pixel range", f"cannot go from {low:g} to {high:g}", fix)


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


def _unread_labels(draft: Draft, format_name: str, found: list[Found]) -> EdgeviewerError | None:
    """Look for labels that were passed by, unless label files have given objects."""
    if format_name in WITHOUT_LABEL_FILES:
        return unread_labels(draft, ())
    if len(draft.table()):
        return None
    for note in draft.notes:
        if note.kind in _SKIPPED_SHAPES:
            fix = "Export boxes or polygons, or open the images' own folder."
            return EdgeviewerError(note.file, "has labels, but none that gives a box", fix)
    if not any(map(is_file, draft.paths)):
        return None  # the missing images explain it
    own = [each.split for each in found if each.format == format_name]
    return unread_labels(draft, own)

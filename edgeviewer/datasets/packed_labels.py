"""Labels that lie in an archive, or in the files of a numerical library."""

import re
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.datasets.layouts import is_label_folder, split_word, stem_of, suffix_of
from edgeviewer.datasets.listing import list_files
from edgeviewer.datasets.strays import is_document
from edgeviewer.datasets.tree import Tree

LABEL_WORDS = re.compile(r"annot|label|ground.?truth|bbox|(^|[-_])gt([-_.]|$)")

_ARCHIVE_SUFFIXES = (".zip", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".tar", ".7z", ".rar")
_ARRAY_SUFFIXES = (".npy", ".npz", ".pkl", ".pickle", ".h5", ".hdf5")
_TEXT_SUFFIXES = (".json", ".jsonl", ".xml", ".csv", ".txt")


def packed_labels(tree: Tree) -> EdgeviewerError | None:
    """Explain the first such file. Only names tell: a.npy beside a.jpg is a trainer's cache."""
    for path in tree.paths(*_ARCHIVE_SUFFIXES):
        if _is_named_as_labels(path) or _wraps_labels(path, tree):
            fix = "Unpack it there. If it holds no labels, move it out of the dataset."
            return EdgeviewerError(path, "seems to hold labels, but is packed", fix)
    for path in tree.paths(*_ARRAY_SUFFIXES):
        if _is_named_as_labels(path):
            cause = "seems to hold labels, but is in no format that edgeviewer reads"
            fix = "Export the labels in a format from docs/datasets.md, such as COCO JSON."
            return EdgeviewerError(path, cause, fix)
    return None


def _is_named_as_labels(path: Path) -> bool:
    name = path.name.lower()
    if re.search(r"encoder|binarizer|map|names|unlabel", name):
        return False
    folder = path.parent.parent if split_word(path.parent.name) else path.parent
    is_placed_so = is_label_folder(folder.name) or folder.name.lower() in ("gt", "boxes")
    return is_placed_so or bool(LABEL_WORDS.search(name))


def _wraps_labels(path: Path, tree: Tree) -> bool:
    """Say whether this is a file such as val.json.gz, or a zip with files such as labels have."""
    if suffix_of(path.name) != ".zip":
        inner = stem_of(path.name)
        is_named_so = split_word(inner) or "instances" in inner or tree.index.has(stem_of(inner))
        return suffix_of(inner) in _TEXT_SUFFIXES and bool(is_named_so)
    try:
        names = [name for folder in list_files(path).values() for name in folder]
    except EdgeviewerError:
        return False
    return any(
        tree.index.has(stem_of(name)) or re.search("annot|instances", name.lower())
        for name in names
        if suffix_of(name) in _TEXT_SUFFIXES and not is_document(name)
    )

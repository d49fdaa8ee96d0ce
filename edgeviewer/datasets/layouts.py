"""What the names of a dataset's files and folders usually mean."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from edgeviewer.core.images import IMAGE_SUFFIXES

_SPLIT = r"(trainval|train|test|val)(?:ing|id|idation)?"
_SPLIT_WORD = re.compile(rf"(?<![a-z]){_SPLIT}(?![a-z])")
_SPLIT_FOLDER = re.compile(rf"{_SPLIT}[-_]?(\d{{4}}|dev|set|images|imgs|data|labels)?")
_LABEL_FOLDER = re.compile(r"annotations?|labels?|label_\d+|imagesets|main")
_IMAGE_FOLDER = re.compile(r"images?|image_\d+|jpegimages|imgs?|data")
_UPLOAD_PREFIX = re.compile(
    r"^([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8})[-_]"
)
_CLASS_THAT_LOOKS_HIDDEN = re.compile(r"\.\d{1,3}(\D.*)?|__background__")  # such as .22 or .5 mm
_TOOL_FOLDER = re.compile(
    r"\.(git|svn|hg|dvc|ipynb|@?_*thumb|trash|cache|venv|idea|vscode|appledouble|picasa|spotlight"
    r"|fseventsd|temporaryitems|dropbox|st(folder|versions)|sync|snapshot)|__(macosx|pycache)"
)
_NAME_FILES = ("classes.txt", "labels.txt", "_darknet.labels", "synsets.txt", "synset_words.txt")
_DEEPEST_PART = 3  # as in annotations/val/camera_1


def split_word(text: str) -> str:
    """Return `val` for "instances_val2017.json" or "valid/images"; the last such word counts."""
    words = _SPLIT_WORD.findall(text.lower())
    return str(words[-1]) if words else ""


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower() if "." in name else ""


def stem_of(name: str) -> str:
    return name.rpartition(".")[0] or name


def image_key(name: str) -> str:
    """Return what stays the same when a label file spells an image's name its own way."""
    stem = stem_of(name) if suffix_of(name) in IMAGE_SUFFIXES else name
    # macOS stores an accent apart from its letter.
    return unicodedata.normalize("NFC", stem).casefold()


def without_upload_prefix(name: str) -> str:
    """Return the name that a file had before it was uploaded to Label Studio."""
    return _UPLOAD_PREFIX.sub("", name)


def is_hidden_folder(name: str) -> bool:
    return name.startswith((".", "__")) and not _CLASS_THAT_LOOKS_HIDDEN.fullmatch(name)


def is_tool_folder(name: str) -> bool:
    """Say whether a program keeps its own files in hidden folders of this name."""
    return bool(_TOOL_FOLDER.match(name.lower()))


def is_name_file(name: str) -> bool:
    return name.lower() in _NAME_FILES or suffix_of(name) == ".names"


def is_label_folder(name: str) -> bool:
    return bool(_LABEL_FOLDER.fullmatch(name.lower()))


def is_image_folder(name: str) -> bool:
    return bool(_IMAGE_FOLDER.fullmatch(name.lower()))


def is_split_folder(name: str) -> bool:
    return bool(_SPLIT_FOLDER.fullmatch(name.lower()))


def is_usual_folder(name: str) -> bool:
    """Say whether datasets use this name for one of their parts."""
    return is_label_folder(name) or is_image_folder(name) or is_split_folder(name)


def folders_around(folder: Path) -> list[Path]:
    """Return the folders that `folder` is a usual part of, nearest first.

    For `set/labels/val` they are `set/labels` and `set`.
    """
    around: list[Path] = []
    while is_usual_folder(folder.name) and len(around) < _DEEPEST_PART:
        folder = folder.parent
        around.append(folder)
    return around


def shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the parts that two paths begin with."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))


def shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the parts that two paths end with, in any letter case."""
    return shared_start(
        [part.casefold() for part in reversed(first)],
        [part.casefold() for part in reversed(second)],
    )

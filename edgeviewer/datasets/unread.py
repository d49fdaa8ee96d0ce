"""Files that no reader took although they seem to matter: labels, and images of other kinds."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import entries_in, numbered_lines, read_text
from edgeviewer.core.images import IMAGE_SUFFIXES
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.folders import mask_folder
from edgeviewer.datasets.layouts import (
    image_key,
    is_hidden_folder,
    is_label_folder,
    is_name_file,
    is_tool_folder,
    stem_of,
    suffix_of,
    without_upload_prefix,
)
from edgeviewer.datasets.listing import files_in, head, only
from edgeviewer.datasets.packed_labels import LABEL_WORDS, packed_labels
from edgeviewer.datasets.sidecars import is_metadata
from edgeviewer.datasets.strays import is_document, is_output

TEXT_SUFFIXES = (".txt", ".xml", ".json", ".csv", ".tsv", ".jsonl", ".ndjson", ".manifest", ".odgt")
BINARY_SUFFIXES = (".mat", ".parquet", ".xlsx", ".xls", ".tfrecord", ".tfrecords", ".record")
OTHER_IMAGE_SUFFIXES = (
    frozenset(
        {".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw", ".raw"}
        | {".jp2", ".j2k", ".jpf", ".jpx", ".jxl", ".exr", ".hdr", ".pfm", ".dcm", ".dicom", ".nii"}
        | {".fits", ".psd", ".tga", ".pcx", ".dds", ".svs", ".heic", ".heif", ".avif", ".gif"}
    )
    - IMAGE_SUFFIXES
)

_CONVERT = "Export the labels in a format from docs/datasets.md, such as COCO JSON."
_IF_NO_LABELS = "If it holds no labels, move it out of the dataset."
_YAML_SUFFIXES = (".yaml", ".yml")
_NAME = re.compile(r'[^\s"\'<>,;:=/\\\[\]{}()|]+')
_CELL = re.compile(r'[^"\'<>,;\t\r\n=/\\]+')
_FILES_TO_TRY = 50
_START_BYTES = 1 << 20


def unread_labels(draft: Draft, understood: Collection[Split]) -> EdgeviewerError | None:
    """Explain the first file that seems to label the draft's images.

    The files that the `understood` splits read are not considered.
    """
    tree = draft.tree
    files = {source for split in understood for source in split.sources}
    folders = {(source, split.per_image) for split in understood for source in split.sources}
    candidates = [
        (folder, [name for name in names if folder / name not in files])
        for folder, names in tree.by_folder(*TEXT_SUFFIXES, *_YAML_SUFFIXES, *BINARY_SUFFIXES)
        if (folder, suffix_of(names[0])) not in folders
    ]
    keys = {image_key(path.rpartition(os.sep)[2]) for path in draft.paths}
    for folder, names in candidates:
        paired = [folder / name for name in names if _pairs(name, keys)]
        if example := _per_image_example(paired, _images_meant(folder, draft)):
            others = f", as do {len(paired) - 1} more files" if len(paired) > 1 else ""
            return _explained(example, f"has the name of an image{others}")
    for folder, names in candidates:
        for path in [folder / name for name in names if not _pairs(name, keys)][:_FILES_TO_TRY]:
            if reason := _describes_images(path, keys):
                return _explained(path, reason)
    if not draft.task and (masks := mask_folder(only(tree.files, IMAGE_SUFFIXES))):
        cause = "seems to hold segmentation masks, which are not read as labels"
        return EdgeviewerError(masks, cause, f"{_CONVERT} Or open the images' own folder.")
    return packed_labels(tree)


def label_key(name: str) -> str:
    """Return the key of the image that a file such as a.txt, a.jpg.json or gt_a.txt labels."""
    return re.sub(r"^gt_|[-_.](gt|labels?|annotations?|boxes)$", "", image_key(stem_of(name)))


def _pairs(name: str, keys: set[str]) -> bool:
    return image_key(stem_of(name)) in keys or label_key(name) in keys


def _images_meant(folder: Path, draft: Draft) -> int:
    return len(draft.tree.images.get(str(folder), draft.paths))


def _per_image_example(paired: list[Path], image_count: int) -> Path | None:
    """Return a file that holds labels. A caption or two among many images are none."""
    is_common = len(paired) > 1 and 2 * len(paired) >= image_count
    for path in paired[:_FILES_TO_TRY]:
        if _reading_error(path):
            return path
        start = head(path, 4000)
        if not start or is_output(path) or is_metadata(path):
            continue
        is_prose = suffix_of(path.name) == ".txt" and len(re.findall(r"\d+", start)) < 4
        if is_common or not is_prose:
            return path
    return None


def _describes_images(path: Path, keys: set[str]) -> str:
    """Return why a file seems to label many images, or nothing."""
    if is_document(path.name) or is_output(path):
        return ""
    suffix = suffix_of(path.name)
    is_named_so = bool(LABEL_WORDS.search(path.name.lower()))
    if suffix in BINARY_SUFFIXES:
        return "seems to hold labels" if is_named_so or "record" in suffix else ""
    text = head(path, _START_BYTES)
    named = set(_named_images(text, suffix)) & keys
    if named and 2 * len(named) >= min(len(keys), 6):
        return "names the dataset's images"
    if not text or is_name_file(path.name):
        return ""
    if suffix in _YAML_SUFFIXES and is_metadata(path):
        return ""
    is_placed_so = is_label_folder(path.parent.name) or path.parent.name.lower() == "gt"
    has_boxes = len(re.findall(r"\d+", text[:4000])) >= 4 and not _is_bare_list(text)
    is_annotations = suffix != ".txt" and ("annot" in path.name.lower() or '"bbox"' in text)
    if is_annotations or (has_boxes and (is_named_so or is_placed_so) and not _is_map(path)):
        return "seems to hold labels"
    return ""


def _is_map(path: Path) -> bool:
    """Say whether this is a table of the classes, such as label_map.json."""
    return bool(re.search(r"map|names|colou?rs|2id|id2|^labels?\.(json|ya?ml)", path.name.lower()))


def _is_bare_list(text: str) -> bool:
    """Say whether each line is only the name of an image or a class."""
    lines = (line for _, line in numbered_lines(text))
    return all(suffix_of(line) in IMAGE_SUFFIXES or len(_NAME.findall(line)) < 2 for line in lines)


def _named_images(text: str, suffix: str) -> Iterator[str]:
    """Yield the keys of what may be names of images, with more said about them."""
    if suffix in (".txt", ".csv", ".tsv"):
        lines = [line for _, line in numbered_lines(text)]
        if _is_bare_list(text) or (suffix == ".txt" and not _has_rows(lines)):
            return
        # A bare number elsewhere in a row is too easily an image's name by chance.
        for line in lines:
            yield from (image_key(name) for name in _NAME.findall(line)[:1])
    for name in (*_NAME.findall(text), *_CELL.findall(text)):
        if not re.fullmatch(r"[\d.]{1,5}|\w{1,3}", name):
            yield image_key(name.strip())
            yield image_key(without_upload_prefix(unquote(name)))


def _has_rows(lines: list[str]) -> bool:
    """Tell rows of values from prose."""
    numbers = sum(len(re.findall(r"(?<![\w.])\d[\d.]*(?![\w.])", line)) for line in lines)
    return numbers >= len(lines)


def _reading_error(path: Path) -> EdgeviewerError | None:
    try:
        if suffix_of(path.name) in TEXT_SUFFIXES:
            read_text(path)
    except EdgeviewerError as error:
        return error
    return None


def _explained(path: Path, reason: str) -> EdgeviewerError:
    if error := _reading_error(path):
        return EdgeviewerError(path, f"{reason}, but was not read: {error.cause}", error.fix)
    cause = f"{reason}, but is damaged or in no format that edgeviewer reads"
    if suffix_of(path.name) == ".txt":
        first_line = head(path, 80).partition("\n")[0].strip()
        cause += f" (it starts with {first_line!r})"
    return EdgeviewerError(path, cause, f"{_CONVERT} {_IF_NO_LABELS}")


def note_other_images(draft: Draft) -> None:
    """Note the pictures in the split's folders that are of a kind which cannot be read."""
    if draft.task is None and not draft.tree.is_whole_folder:
        return
    used = {path.rpartition(os.sep)[0] for path in draft.paths}
    for folder, names in only(draft.tree.image_places, OTHER_IMAGE_SUFFIXES).items():
        if folder in used or any(map(Path(folder).is_relative_to, draft.whole_folders)):
            for name in names:
                detail = f"{suffix_of(name)} files cannot be read; left out until converted to PNG"
                draft.note("unsupported image", Path(folder, name), detail)


def note_hidden_folders(draft: Draft) -> None:
    """Note the images that are left out only because their folder's name hides it."""
    for whole in dict.fromkeys(draft.whole_folders):
        for name in sorted(entries_in(whole).subfolders):
            if not is_hidden_folder(name) or is_tool_folder(name):
                continue
            count = sum(suffix_of(file) in IMAGE_SUFFIXES for file in files_in(whole / name))
            if count:
                detail = f"left out with {count} images; rename it to start with a letter or digit"
                draft.note("hidden folder", whole / name, detail)

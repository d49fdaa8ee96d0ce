"""One XML file for each image: PASCAL VOC, ImageNet's boxes, and LabelMe's web tool."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from edgeviewer.core.classes import VOC
from edgeviewer.core.documents import read_xml
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_lines
from edgeviewer.datasets.draft import Draft, Split
from edgeviewer.datasets.fields import envelope, flag, number, turned_box
from edgeviewer.datasets.layouts import image_key, split_word, stem_of, suffix_of
from edgeviewer.datasets.listing import child, files_in, head, list_files, only
from edgeviewer.datasets.per_image import folder_splits
from edgeviewer.datasets.strays import is_document
from edgeviewer.datasets.tree import LabelFolder, Tree

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROOT_TAG = re.compile(r"<(\w+:)?annotation[\s>]")


def find(tree: Tree) -> Iterator[Split]:
    is_image_set = not tree.is_folder and tree.folder.parent.name.lower() == "imagesets"
    if is_image_set and (annotations := child(tree.folder.parents[1], "Annotations")):
        read = partial(_read_set, annotations, tree.source)
        yield Split(tree.source.stem, read, 0, [tree.source, annotations], ".xml")
    by_root = defaultdict(list)
    for folder in tree.by_folder(".xml"):
        if _holds_labels(folder):
            by_root[_annotations_above(folder.path, tree)].append(folder)
    without_sets = []
    for annotations, folders in by_root.items():
        if annotations and tree.is_folder and (image_sets := _image_sets(annotations)):
            yield from _listed_splits(annotations, folders, image_sets)
        elif annotations and re.search(r"voc\W?\d{4}", annotations.parent.name.lower()):
            yield from folder_splits(tree, folders, _read_all)  # each year has its own protocol
        else:
            without_sets += folders
    yield from folder_splits(tree, without_sets, _read_all)


def _holds_labels(folder: LabelFolder) -> bool:
    starts = "".join(head(folder.path / name).lower() for name in folder.names[:8])
    if _ROOT_TAG.search(starts):
        return True
    # Damaged files must give their error, not leave the images to open without labels.
    if folder.path.name.lower() != "annotations" or "<annotations" in starts:
        return False
    try:
        read_xml(folder.path / folder.names[0])
    except EdgeviewerError:
        return True
    return False


def _annotations_above(folder: Path, tree: Tree) -> Path | None:
    places = (place for place in (folder, *folder.parents) if place.is_relative_to(tree.folder))
    return next((place for place in places if place.name.lower() == "annotations"), None)


def _image_sets(annotations: Path) -> list[Path]:
    if not (sets := child(annotations.parent, "ImageSets")):
        return []
    folder = child(sets, "Main") or sets
    names = sorted(name for name in files_in(folder) if suffix_of(name) == ".txt")
    lists = [folder / name for name in names if not is_document(name)]
    # The lists for single classes have a second column of -1, 0 or 1.
    return [
        path
        for path in lists
        if (start := head(path, 300)) and not re.match(r"\S+[ \t]+-?[01]\s", start + " ")
    ]


def _listed_splits(
    annotations: Path, folders: list[LabelFolder], image_sets: list[Path]
) -> Iterator[Split]:
    places = [folder.path for folder in folders]
    for path in image_sets:
        # The 2007 challenge is scored on its test set, whose labels are public.
        is_preferred = "2007" in annotations.parent.name and path.stem == "test"
        read = partial(_read_set, annotations, path)
        yield Split(path.stem, read, -1 if is_preferred else 0, [path, *places], ".xml")
    if all(path.stem != "all" for path in image_sets):
        yield Split("all", partial(_read_all, folders), 1, places, ".xml")


def _read_set(annotations: Path, image_set: Path, draft: Draft) -> None:
    by_path = {}
    by_name = defaultdict(list)
    for folder, names in only(list_files(annotations), (".xml",)).items():
        place = Path(folder)
        start = "".join(f"{part}/" for part in place.relative_to(annotations).parts)
        for name in names:
            by_path[start + stem_of(name)] = place / name
            by_name[image_key(stem_of(name))].append(start + stem_of(name))
    reader = _Reader(draft)
    lines = (re.sub(r"\s+-?[01]$", "", line) for line in read_lines(image_set))
    for line in dict.fromkeys(line.replace("\\", "/").removeprefix("./") for line in lines):
        namesakes = by_name[image_key(line.rpartition("/")[2])]
        meant = line if line in by_path else _meant(line, namesakes, draft.finder.split)
        try:
            if meant is None:
                raise EdgeviewerError(annotations, f"has no file for {line}", "Restore the file.")
            root = read_xml(by_path[meant])
        except EdgeviewerError as error:
            draft.bad_labels[draft.find_image([line], annotations)] = error
        else:
            reader.add(by_path[meant], root, meant)
    reader.finish(annotations)


def _meant(line: str, namesakes: list[str], split: str) -> str | None:
    """Return the one label file that a line means, if it gives more or fewer folders than that."""
    key = image_key(line)
    equal = [name for name in namesakes if image_key(name) == key]
    alike = [
        name
        for name in namesakes
        if key.endswith("/" + image_key(name)) or image_key(name).endswith("/" + key)
    ]
    in_split = [name for name in alike if split and split_word(name) == split]
    found = equal or in_split or alike
    return found[0] if len(found) == 1 else None


def _read_all(folders: list[LabelFolder], draft: Draft) -> None:
    reader = _Reader(draft)
    for folder in folders:
        for path in folder.files():
            try:
                root = read_xml(path)
                if root.tag != "annotation" and root.find("object") is None:
                    cause = f"starts with <{root.tag}>, not with VOC's <annotation>"
                    raise EdgeviewerError(path, cause, "Export the labels again.")
            except EdgeviewerError as error:
                draft.reject(path, error)
            else:
                reader.add(path, root, path.stem)
    reader.finish(_annotations_above(folders[0].path, draft.tree) or folders[0].path)
    draft.note_unlabelled_images()


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._coordinates: list[str] = []

    def add(self, path: Path, root: Element, stem: str) -> None:
        """`stem` is the label file's, after any subfolders that an image set gives."""
        written = (root.findtext("filename") or "").strip().replace("\\", "/")
        # Files get renamed in pairs, so the XML's own name is more reliable than what it says.
        agrees = image_key(written.rpartition("/")[2]) == image_key(path.stem)
        names = [written] if agrees and written.count("/") >= stem.count("/") else [stem, written]
        names.append(root.findtext("path") or "")
        image = self._draft.find_image(names, path.parent, _size(root))
        with self._draft.labels_of(image, path):
            for element in root.iterfind("object"):
                if not flag(element.findtext("deleted")):
                    self._coordinates += _add_object(element, image, self._draft)

    def finish(self, annotations: Path) -> None:
        draft = self._draft
        draft.protocol = "voc07" if "2007" in annotations.parent.name else "voc12"
        is_voc = len(draft.classes) >= len(VOC) / 2 and set(draft.classes) <= set(VOC)
        draft.sort_classes(VOC if is_voc else ())
        # VOC numbers whole pixels from 1. A zero, or decimals throughout, mean plain coordinates.
        whole = [int(text) for text in self._coordinates if text.lstrip("-").isdecimal()]
        draft.one_based = len(whole) > len(self._coordinates) / 2 and min(whole) > 0
        if self._coordinates and not draft.one_based:
            detail = "read as written, not from 1 as in VOC"
            draft.note("zero-based coordinates", annotations, detail)


def _size(root: Element) -> tuple[float, float]:
    for across, down in (("size/width", "size/height"), ("imagesize/ncols", "imagesize/nrows")):
        with suppress(ValueError):
            return number(root.findtext(across), across), number(root.findtext(down), down)
    return 0, 0


def _add_object(element: Element, image: int, draft: Draft) -> list[str]:
    """Return the corners as written, if the object has VOC's kind."""
    if not (name := (element.findtext("name") or "").strip()):
        raise ValueError("an object has no name")
    written: list[str] = []
    if points := element.findall("polygon/pt"):
        box = envelope(
            [number(point.findtext(axis), f"{name}'s {axis}") for point in points for axis in "xy"]
        )
    else:
        holder = "segm/box" if element.find("segm/box") is not None else "bndbox"
        texts = [(element.findtext(f"{holder}/{corner}") or "").strip() for corner in _CORNERS]
        x1, y1, x2, y2 = (
            number(text, f"{name}'s {corner}") for text, corner in zip(texts, _CORNERS, strict=True)
        )
        box = (x1, y1, x2, y2)
        if degrees := _rotation(element):
            box = turned_box(((x1 + x2) / 2, (y1 + y2) / 2), (x2 - x1, y2 - y1), degrees)
        if holder == "bndbox":
            written = texts
    difficult = flag(element.findtext("difficult"))
    draft.add_object(image, draft.class_index(name), box, difficult=difficult)
    return written


def _rotation(element: Element) -> float:
    """CVAT writes a turned box as it was before the turn, with the angle among its attributes."""
    attributes = element.find("attributes")
    for attribute in () if attributes is None else attributes:
        if attribute.findtext("name") == "rotation":
            with suppress(ValueError):
                return number(attribute.findtext("value"), "rotation")
    return 0

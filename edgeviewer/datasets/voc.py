"""One XML file for each image: PASCAL VOC, ImageNet's boxes, and LabelMe's web tool."""

import re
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
from edgeviewer.datasets.fields import envelope, flag, number
from edgeviewer.datasets.tree import Tree, child, head, image_key, stem_of, suffix_of

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def find(tree: Tree) -> Iterator[Split]:
    is_image_set = not tree.is_folder and tree.folder.parent.name.lower() == "imagesets"
    if is_image_set and (folder := child(tree.folder.parents[1], "Annotations")):
        yield Split(tree.source.stem, partial(_read_set, folder, tree.source))
    for folder, names in tree.by_folder(".xml"):
        starts = "".join(head(folder / name).lower() for name in names[:8])
        # Damaged files must give their error, not leave the images to open without labels.
        named = folder.name.lower() == "annotations" and "<annotations" not in starts
        if not (named or re.search(r"<(\w+:)?annotation[\s>]", starts)):
            continue
        sets = _image_sets(folder) if tree.is_folder else []
        is_2007 = "2007" in folder.parent.name
        for path in sets:
            # The 2007 challenge is scored on its test set, whose labels are public.
            yield Split(
                path.stem, partial(_read_set, folder, path), -(is_2007 and path.stem == "test")
            )
        whole = "all" if sets else tree.split_name(folder)
        if all(path.stem != whole for path in sets):
            yield Split(whole, partial(_read_all, [folder / name for name in names]), bool(sets))


def _image_sets(annotations: Path) -> list[Path]:
    sets = child(annotations.parent, "ImageSets")
    if not sets or annotations.name.lower() != "annotations":
        return []
    lists = [
        p for p in sorted((child(sets, "Main") or sets).iterdir()) if suffix_of(p.name) == ".txt"
    ]
    # The lists for single classes have a second column of -1, 0 or 1.
    return [
        p
        for p in lists
        if (start := head(p, 300)) and not re.match(r"\S+[ \t]+-?[01]\s", start + " ")
    ]


def _read_set(folder: Path, image_set: Path, draft: Draft) -> None:
    present = {
        stem_of(path.name).casefold(): path
        for path in folder.iterdir()
        if suffix_of(path.name) == ".xml"
    }
    names = dict.fromkeys(re.sub(r"\s+-?[01]$", "", line) for line in read_lines(image_set))
    _read([present.get(image_key(name), folder / f"{name}.xml") for name in names], draft)


def _read_all(paths: list[Path], draft: Draft) -> None:
    _read(paths, draft)
    if draft.tree.is_folder:
        draft.note_unlabelled_images()


def _read(paths: list[Path], draft: Draft) -> None:
    coordinates: list[str] = []
    is_2007 = bool(paths) and "2007" in paths[0].parents[1].name
    for path in paths:
        try:
            root = read_xml(path)
        except EdgeviewerError as error:
            draft.bad_labels[draft.find_image([path.stem], path.parent)] = error
            continue
        # Files get renamed in pairs, so the XML's own name is more reliable than what it says.
        written = (root.findtext("filename") or "").strip()
        names = [written] if image_key(written) == path.stem.casefold() else [path.stem, written]
        image = draft.find_image(names, path.parent, _size(root))
        with draft.labels_of(image, path):
            for element in root.iterfind("object"):
                if not flag(element.findtext("deleted")):
                    coordinates += _add_object(element, image, draft)
    draft.protocol = "voc07" if is_2007 else "voc12"
    is_voc = len(draft.classes) >= len(VOC) / 2 and set(draft.classes) <= set(VOC)
    draft.sort_classes(VOC if is_voc else ())
    # VOC numbers whole pixels from 1. A zero, or decimals throughout, mean plain coordinates.
    whole = [int(text) for text in coordinates if text.lstrip("-").isdecimal()]
    draft.one_based = len(whole) > len(coordinates) / 2 and min(whole) > 0
    if coordinates and not draft.one_based:
        draft.note(
            "zero-based coordinates", paths[0].parent, "read as written, not from 1 as in VOC"
        )


def _size(root: Element) -> tuple[float, float]:
    for across, down in (("size/width", "size/height"), ("imagesize/ncols", "imagesize/nrows")):
        with suppress(ValueError):
            return number(root.findtext(across), across), number(root.findtext(down), down)
    return 0, 0


def _add_object(element: Element, image: int, draft: Draft) -> list[str]:
    """Returns the corners as written, if the object has VOC's kind."""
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
        box, written = (x1, y1, x2, y2), texts if holder == "bndbox" else []
    draft.add_object(
        image, draft.class_index(name), box, difficult=flag(element.findtext("difficult"))
    )
    return written

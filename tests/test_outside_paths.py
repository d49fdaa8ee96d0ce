"""A path in a label file leaves the dataset only with consent, or as its format usually does."""

import pytest

from edgeviewer import open_dataset
from edgeviewer.core.errors import OutsideFileError
from support.files import coco, voc_xml, write

IMAGE = (100, 50)
ROW = "0 .2 .3 .2 .4"
PRIVATE = {"private/a.jpg": IMAGE, "private/a.txt": ROW, "private/x.names": "secret"}
NAMES = "\nnames: [cat]"

NAMING = {
    "COCO": lambda folder: {"i.json": coco([], [f"{folder}/a.jpg"])},
    "VOC filename": lambda folder: {"a.xml": voc_xml(filename=f"{folder}/a.jpg")},
    "VOC path": lambda folder: {"a.xml": f"<annotation><path>{folder}/a.jpg</path></annotation>"},
    "LabelMe": lambda folder: {"a.json": {"shapes": [], "imagePath": f"{folder}/a.jpg"}},
    "CVAT": lambda folder: {"c.xml": f'<annotations><image name="{folder}/a.jpg"/></annotations>'},
    "CSV": lambda folder: {"b.csv": f"file,class,xmin,ymin,xmax,ymax\n{folder}/a.jpg,cat,1,1,5,5"},
    "class list": lambda folder: {"list.txt": f"{folder}/a.jpg 0"},
    "YOLO list": lambda folder: {"d.yaml": "val: v.txt" + NAMES, "v.txt": f"{folder}/a.jpg"},
    "YOLO val": lambda folder: {"d.yaml": f"val: {folder}" + NAMES},
    "YOLO path": lambda folder: {"d.yaml": f"path: {folder}\nval: ." + NAMES},
}


@pytest.mark.parametrize("spelling", ["../private", "..\\private", "x/../../private", "{}/private"])
@pytest.mark.parametrize("name", NAMING)
def test_leaving_the_dataset_needs_consent(tmp_path, name, spelling):
    write(tmp_path, PRIVATE)
    folder = write(tmp_path / "set", NAMING[name](spelling.format(tmp_path)))
    with pytest.raises(OutsideFileError, match=r"private.*--allow-outside"):
        open_dataset(folder)
    assert open_dataset(folder, allow_outside=True).path(0) == tmp_path / "private/a.jpg"
    assert open_dataset(folder, images=tmp_path / "private").path(0) == tmp_path / "private/a.jpg"


@pytest.mark.parametrize("name", NAMING)
def test_an_image_inside_wins_without_a_question(tmp_path, name):
    write(tmp_path, PRIVATE)
    folder = write(tmp_path / "set", NAMING[name]("../private") | {"private/a.jpg": IMAGE})
    assert open_dataset(folder).path(0) == folder / "private/a.jpg"


def test_a_missing_image_is_not_awaited_outside(tmp_path):
    folder = write(tmp_path / "set", NAMING["COCO"]("../private"))
    assert open_dataset(folder).path(0).resolve().is_relative_to(folder)


def test_a_names_file_outside_needs_consent(tmp_path):
    files = {"set/o.data": "valid = v\nnames = ../private/x.names", "set/v/a.jpg": IMAGE}
    write(tmp_path, PRIVATE | files)
    with pytest.raises(OutsideFileError):
        open_dataset(tmp_path / "set")
    assert open_dataset(tmp_path / "set", allow_outside=True).classes == ["secret"]


@pytest.mark.parametrize(
    ("opened", "content", "image"),
    [
        ("json/a.json", {"shapes": [], "imagePath": "../images/a.jpg"}, "images/a.jpg"),
        ("annotations/i.json", coco([], ["../a.jpg"]), "a.jpg"),
        ("config/d.yaml", "val: ../valid/images" + NAMES, "valid/images/a.jpg"),
        ("config/d.yaml", "path: ..\nval: images/val" + NAMES, "images/val/a.jpg"),
        ("yolo/d.yaml", "path: ../datasets/x\nval: v" + NAMES, "datasets/x/v/a.jpg"),
        ("yolo/data/d.yaml", "path: ../datasets/x\nval: v" + NAMES, "datasets/x/v/a.jpg"),
    ],
)
def test_usual_layouts_need_no_consent(tmp_path, opened, content, image):
    write(tmp_path, {opened: content, image: IMAGE})
    assert open_dataset(tmp_path / opened).path(0) == tmp_path / image


def test_links_are_inside_unless_they_lead_back_up(tmp_path):
    folder = write(tmp_path, PRIVATE | {"set/i.json": coco([], ["up/private/a.jpg"])}) / "set"
    (folder / "up").symlink_to(tmp_path)
    with pytest.raises(OutsideFileError):
        open_dataset(folder)
    (folder / "images").symlink_to(tmp_path / "private")
    assert open_dataset(folder).path(0) == folder / "images/a.jpg"

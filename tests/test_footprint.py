"""An output is either refused, or leaves every split of the dataset as it was."""

import os
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from edgeviewer import DEMO_DATASET, EdgeviewerError, open_dataset
from edgeviewer.datasets.footprint import Footprint
from support.files import coco, objects_of, voc_xml, write, zipped
from test_datasets import FORMATS, IMAGE, YOLO_ROWS

SPLITS = ("train", "val")
DATASETS = FORMATS | {
    "images": {"a.jpg": IMAGE, "more/b.jpg": IMAGE},
    "class folders": {f"{s}/{name}/a.jpg": IMAGE for s in SPLITS for name in ("cat", "dog")},
    "class list": {"list.txt": "a.png 1", "classes.txt": "cat\ndog", "photos/a.png": IMAGE},
    "VisDrone": {"images/a.jpg": IMAGE, "annotations/a.txt": "10,5,20,20,1,4,0,0"},
    "COCO with a missing image": {"i.json": coco([], ["b.jpg", "a.png"]), "x/b.jpg": IMAGE},
    "COCO in two splits": {f"annotations/{s}.json": coco([[1, 1, 5, 5]]) for s in SPLITS}
    | {f"{split}/a.jpg": IMAGE for split in SPLITS},
    "YOLO in two splits": {"d.yaml": "train: images/train\nval: images/val\nnames: [cat, dog]"}
    | {f"images/{split}/a.jpg": IMAGE for split in SPLITS}
    | {f"labels/{split}/a.txt": YOLO_ROWS for split in SPLITS},
}
RESULTS = {
    "run.evrun": b"SQLite format 3\0",
    "report.html": "<!DOCTYPE html>",
    "results.json": [{"image_id": "a", "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}],
    "metrics.csv": "class,objects,ap\r\n(all),2,0.5\r\n",
}
OUTPUTS = RESULTS | {
    "a.png": (7, 7),
    "a.jpg": (7, 7),
    "sheet.png": (7, 7),
    "a.json": RESULTS["results.json"],
    "stars.csv": "image,note\r\na.jpg,odd\r\n",
    "model.xml": '<?xml version="1.0"?>\n<net name="m"></net>',
    "a.txt": "# a [1, 5]\n0 0.1 0.2 0.3 0.4\n",
    "output.txt": "# output [1, 5]\n0 0.1 0.2 0.3 0.4\n",
    "labels.txt": "owl\nbat\n",
    "output.npy": b"\x93NUMPY",
}


def contents(source):
    try:
        splits = [open_dataset(source, split=name) for name in open_dataset(source).splits]
    except EdgeviewerError as error:
        return str(error)
    return [(each.about, each.root, each.sizes.tolist(), objects_of(each)) for each in splits]


@pytest.mark.parametrize("name", DATASETS)
def test_an_output_is_refused_or_harmless(tmp_path, name):
    root = write(tmp_path / "set", DATASETS[name])
    before = contents(root)
    footprint = Footprint(open_dataset(root))
    folders = [root, *(path for path in root.rglob("*") if path.is_dir())]
    places = [*folders, *(folder / "pictures" for folder in folders), root / "val", tmp_path]
    allowed = [
        place / output
        for place in places
        for output in OUTPUTS
        if not footprint.harm_of_writing(place / output)
    ]
    assert {place / output for place in places for output in RESULTS} <= set(allowed)
    for path in allowed:
        assert not path.exists()
        write(path.parent, {path.name: OUTPUTS[path.name]})
        assert contents(root) == before, path
        if path.name in RESULTS:
            assert not Footprint(open_dataset(root)).harm_of_writing(path)
        path.unlink()


@pytest.mark.parametrize("name", DATASETS)
def test_no_file_of_a_dataset_is_replaced_by_any_spelling(tmp_path, name):
    root = write(tmp_path / "set", DATASETS[name])
    (tmp_path / "linked").symlink_to(root)
    dataset = open_dataset(root, limit=1)
    for number, file in enumerate(DATASETS[name]):
        hard = tmp_path / f"{number}.html"
        hard.hardlink_to(root / file)
        soft = tmp_path / f"{number}.csv"
        soft.symlink_to(root / file)
        relative = Path(os.path.relpath(root / file))
        for path in (root / file, tmp_path / "linked" / file, relative, hard, soft):
            assert Footprint(dataset).harm_of_writing(path), (file, path)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("COCO in two splits", "annotations/val.json"),
        ("YOLO in two splits", "d.yaml"),
        ("YOLO in two splits", "images/val"),
        ("PASCAL VOC", "VOCdevkit/VOC2012/ImageSets/Main/val.txt"),
        ("YOLO from Darknet", "obj.data"),
        ("class folders", "val"),
    ],
)
def test_a_part_protects_the_whole_even_after_moving(tmp_path, name, part):
    root = write(tmp_path / "set", DATASETS[name])
    dataset = open_dataset(root / part)
    assert all(Footprint(dataset).harm_of_writing(root / file) for file in DATASETS[name])
    moved = root.rename(tmp_path / "moved")
    dataset = replace(dataset, root=moved / dataset.root.relative_to(root))
    assert all(Footprint(dataset).harm_of_writing(moved / file) for file in DATASETS[name])


def test_a_zip_is_protected(tmp_path):
    path = zipped(write(tmp_path / "set", {"a.jpg": IMAGE, "a.xml": voc_xml()}), tmp_path / "s.zip")
    dataset = open_dataset(path)
    assert Footprint(dataset).harm_of_writing(path) and Footprint(dataset).harm_of_writing(
        path / "new.html"
    )
    assert not Footprint(dataset).harm_of_writing(tmp_path / "a.png")


@pytest.mark.parametrize("opened", ["a.jpg", "coco", "coco/annotations.json"])
def test_pictures_may_go_beside_what_does_not_take_them_in(tmp_path, opened):
    files = {"a.jpg": IMAGE, "coco/annotations.json": coco([]), "coco/images/a.jpg": IMAGE}
    dataset = open_dataset(write(tmp_path, files) / opened)
    pictures = [tmp_path / "a.png", tmp_path / "coco/sheet.png", tmp_path / "coco/pictures/a.png"]
    for path in pictures:
        assert not Footprint(dataset).harm_of_writing(path)
        write(path.parent, {path.name: IMAGE})
        assert not Footprint(dataset).harm_of_writing(path)


def test_many_pictures_are_judged_quickly():
    footprint = Footprint(open_dataset(DEMO_DATASET))
    began = time.process_time()
    paths = (DEMO_DATASET / "pictures" / f"{number}.png" for number in range(10_000))
    assert not any(map(footprint.harm_of_writing, paths))
    assert time.process_time() - began < 3

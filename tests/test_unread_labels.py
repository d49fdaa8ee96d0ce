"""Labels that were seen but not understood are reported, and other files are not."""

import pytest

from edgeviewer import open_dataset
from support.files import coco, write, zipped

IMAGE = (100, 50)
PLAIN = {"images/a.jpg": IMAGE, "images/b.jpg": IMAGE}
CLASS_FOLDERS = {"cat/a.jpg": IMAGE, "dog/b.jpg": IMAGE}
YOLO_WITHOUT_TEXT = PLAIN | {"data.yaml": "val: images\nnames: [cat]"}
DOTA = "10 5 30 5 30 25 10 25 ship 0\n"

UNKNOWN = [
    {"labelTxt/a.txt": DOTA},
    {"gt/a.txt": "cat", "gt/b.txt": "dog"},
    {"gt/gt_a.txt": "10,5,30,5,30,25,10,25,EXIT"},
    {"ann/a.jpg.json": {"objects": [{"classTitle": "cat"}]}},
    {"Annotations/a.xml": "<image><thing>cat</thing></image>"},
    {"boxes/a.csv": "xmin,ymin,xmax,ymax\n1,1,5,5"},
    {"boxes/a.json": '{"sha'},
    {"boxes/a.txt": "猫 a 1 2 3 4 5".encode("utf-16")},
    {"via_annotations.json": {"a.jpg1": {"filename": "a.jpg", "regions": []}}},
    {"export.jsonl": '{"file": "a.jpg", "boxes": [[1, 2, 3, 4]]}'},
    {"boxes.xml": "<dataset><image file='images/a.jpg'><box top='1'/></image></dataset>"},
    {"train.csv": 'image_id,bbox\na,"[1, 2, 3, 4]"\nb,"[1, 2, 3, 4]"'},
    {"faces.txt": "a.jpg\n1\n10 5 20 20 0 0\nb.jpg\n1\n10 5 20 20 0 0"},
    {"annotations/clip.txt": "1,0,10,5,20,20,1,4,0,0\n2,0,10,5,20,20,1,4,0,0"},
    {"boxes/a.txt": bytes(range(128, 256))},
    {"instances.json": {"annotations": [{"image_id": 1, "bbox": [1, 2, 3, 4]}]}},
    {"train.tfrecord": b"\1\2"},
    {"labels.zip": b"PK"},
    {"annotations.json.gz": b"\x1f\x8b"},
    {"val.json.gz": b"\x1f\x8b"},
    {"labels/a.npy": b"\x93NUMPY"},
    {"annotations.yaml": "- path: images/a.jpg\n  boxes: [[0, 1, 2, 3, 4]]"},
    {"ann/a.yaml": "box: [1, 2, 3, 4]"},
    {"ann/a.json": {"className": "cat", "exposure": 3}},
    {"ann/a.json": {"x": 1, "y": 2, "w": 3, "h": 4}},
    {"ann/a.json": {"cat": [1, 2, 3, 4]}},
]
STRAYS = {
    "README.txt": "a.jpg is the first of 2 images, at 100 by 50.",
    "LICENSE": "MIT",
    "notes.txt": "a.jpg blurry\nb.jpg dark",
    "photo_licences.csv": "a.jpg,4\nb.jpg,2",
    "shopping.txt": "Look at a.jpg and b.jpg again",
    "val.txt": "a.jpg\nb.jpg",
    "weights.txt": "0 .1 .2 .3 .4",
    "label_map.json": {"0": "cat", "1": "dog", "2": "owl", "3": "bat"},
    "notes.json": {"categories": [{"id": 0, "name": "cat"}]},
    "a.json": {"exposure": 3, "gain": 1, "gps": {"lat": 1.5}, "size": [100, 50]},
    "a.yaml": "exposure: 3\ngain: 1",
    "a.txt": "exposure=3\ngain=1\ntime=2024-01-05 10:00:00",
    "a.npy": b"\x93NUMPY",
    "photos.zip": b"PK",
    "labels.yaml": "0: cat\n1: dog\n2: owl\n3: bat",
    "camera.json": {"exposure": 1},
    "instances.json": [{"image_id": "a.jpg", "category_id": 1, "bbox": [1, 2, 3, 4], "score": 1}],
    "annotations.json": [],
    "metrics.csv": "class,objects,ap\n(all),2,0.5",
    "stars.csv": "image,note\r\na.jpg,odd\r\nb.jpg,dark\r\n",
    "timings.json": {"unit": "ms", "images": ["a.jpg", "b.jpg"]},
    "log.csv": "output_name,similarity,sqnr,pixel_accuracy\na.jpg,1,1,1",
    "model.xml": '<?xml version="1.0"?>\n<net name="m"></net>',
    "run.evrun": b"SQLite format 3\0a.jpg",
}


@pytest.mark.parametrize("images", [PLAIN, CLASS_FOLDERS, YOLO_WITHOUT_TEXT])
@pytest.mark.parametrize("labels", UNKNOWN, ids=lambda labels: next(iter(labels)))
def test_unknown_labels_are_reported(tmp_path, images, labels):
    dataset = open_dataset(write(tmp_path, images | labels))
    assert dataset.unread_labels.startswith(str(tmp_path / next(iter(labels))))
    assert "labels not read" in {note.kind for note in dataset.notes}


@pytest.mark.parametrize(
    "files",
    [
        PLAIN | {"masks/a.png": IMAGE, "masks/b.png": IMAGE},
        {"a.jpg": IMAGE, "i.json": coco([{"keypoints": [1, 2, 2]}])},
    ],
)
def test_labels_without_boxes_are_reported(tmp_path, files):
    assert open_dataset(write(tmp_path, files)).unread_labels


@pytest.mark.parametrize("images", [PLAIN, CLASS_FOLDERS, PLAIN | {"i.json": coco([])}])
@pytest.mark.parametrize("name", STRAYS)
def test_other_files_change_nothing(tmp_path, images, name):
    before = open_dataset(write(tmp_path, images))
    after = open_dataset(write(tmp_path, {name: STRAYS[name]}))
    assert (after.about, after.files) == (before.about, before.files)
    assert not after.unread_labels


def test_a_zip_of_any_name_may_hold_the_labels(tmp_path):
    labels = write(tmp_path / "out", {"a.txt": "0 .2 .3 .2 .4"})
    zipped(labels, write(tmp_path / "set", PLAIN) / "export.zip")
    assert "export.zip" in open_dataset(tmp_path / "set").unread_labels


def test_folders_that_start_with_a_dot_are_classes_or_are_noted(tmp_path):
    folders = (".22", ".45", "9mm", ".rejected", ".ipynb_checkpoints")
    dataset = open_dataset(write(tmp_path, {f"{name}/a.jpg": IMAGE for name in folders}))
    assert dataset.classes == [".22", ".45", "9mm"]
    assert [note.file for note in dataset.notes] == [str(tmp_path / ".rejected")]


@pytest.mark.parametrize("row", ["Boxes", "10,5,nan,20,1,4,0,0", "10,5,,20,1,4,0,0"])
@pytest.mark.parametrize("sound_files", ["", "b"])
def test_a_bad_first_row_of_visdrone_is_never_passed_over(tmp_path, row, sound_files):
    rows = "10,5,20,20,1,4,0,0\n"
    files = {f"annotations/{name}.txt": rows for name in sound_files}
    dataset = open_dataset(write(tmp_path, PLAIN | files | {"annotations/a.txt": f"{row}\n{rows}"}))
    if sound_files:
        assert "a.txt: line 1" in dataset.bad_labels[0]
    else:
        assert "a.txt" in dataset.unread_labels

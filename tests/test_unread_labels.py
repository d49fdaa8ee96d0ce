"""Labels that were seen but not understood are reported, and other files are not."""

import pytest

from edgeviewer import open_dataset
from support.files import coco, write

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

"""What each label format says beyond plain boxes, and the layouts that it comes in."""

import math
import random

import cv2
import numpy as np
import pytest

import edgeviewer
from edgeviewer import EdgeviewerError, open_dataset
from edgeviewer.core.classes import VISDRONE
from edgeviewer.jobs.opening import kind_of
from edgeviewer.models.labels import class_pairs
from edgeviewer.models.spec import ModelSpec
from support.files import coco, objects_of, voc_xml, write

IMAGE = (100, 50)
CAT = ("cat", 10, 5, 30, 25)
CAT_IN_VOC = ("cat", 11, 6, 30, 25)
CAT_IN_YOLO = "0 .2 .3 .2 .4\n"
CAT_IN_PERCENT = {"x": 10, "y": 10, "width": 20, "height": 40}
SIZE = {"original_width": 100, "original_height": 50}


def opened(folder, files, **options):
    return open_dataset(write(folder, files), **options)


def kinds(dataset):
    return sorted(note.kind for note in dataset.notes)


def kitti(name, x1, y1, x2, y2, end=""):
    return f"{name} 0.00 0 -1.5 {x1} {y1} {x2} {y2} 1.5 1.6 3.9 1 2 20 -1.5{end}\n"


@pytest.mark.parametrize(
    ("file", "rows", "category"),
    [
        ("label_2/a.txt", kitti(*CAT) + kitti("DontCare", 50, 0, 100, 50), 1),
        ("annotations/a.txt", "10,5,20,20,1,4,0,0,\n50,0,50,50,0,0,0,0,\n", 4),
        ("annotations/a.txt", "10,5,20,20,1,4,0,0\n50,0,50,50,0,11,0,0\n", 4),
        ("annotations/a.txt", "10,5,20,20,1,4,0,0\n60,10,10,10,0,4,0,0\n", 4),
    ],
)
def test_a_prediction_on_what_is_ignored_is_not_false(tmp_path, file, rows, category):
    found = [
        {"image_id": "a", "category_id": category, "bbox": box, "score": score}
        for box, score in (([60, 10, 10, 10], 0.9), ([10, 5, 20, 20], 0.5))
    ]
    write(tmp_path, {"set/images/a.jpg": IMAGE, f"set/{file}": rows, "p.json": found})
    run = edgeviewer.score(tmp_path / "set", tmp_path / "p.json")
    assert run.metrics["ap"] == pytest.approx(1)
    assert run.dataset.about["objects"] == 1


def test_visdrone_names_its_classes(tmp_path):
    dataset = opened(tmp_path, {"images/a.jpg": IMAGE, "annotations/a.txt": "10,5,20,20,1,4,0,0"})
    assert objects_of(dataset) == {"a.jpg": [("car", 10, 5, 30, 25)]}


def test_other_classes_in_visdrones_format_follow_the_model():
    def scored_as(*labels):
        return [theirs for _, theirs in class_pairs(ModelSpec(labels=labels), VISDRONE)]

    assert scored_as("bolt", "nut") == ["bolt", "nut"]
    assert scored_as("bolt", "car") == [None, "car"]


@pytest.mark.parametrize("part", ["", "training", "training/label_2"])
def test_kitti_takes_the_left_camera_of_its_training_set(tmp_path, part):
    folders = ("training/image_2", "training/image_3", "testing/image_2")
    files = {f"{folder}/000000.png": IMAGE for folder in folders}
    files["training/calib/000000.txt"] = "P0:" + " 7.0e+02" * 12
    files["training/label_2/000000.txt"] = kitti(*CAT)
    dataset = open_dataset(write(tmp_path, files) / part)
    assert (dataset.path(0), len(dataset)) == (tmp_path / "training/image_2/000000.png", 1)


def test_kitti_image_sets(tmp_path):
    files = {"ImageSets/val.txt": "01\n", "ImageSets/train.txt": "00\n", "ImageSets/test.txt": "00"}
    for stem in ("00", "01"):
        files[f"training/image_2/{stem}.png"] = IMAGE
        files[f"training/label_2/{stem}.txt"] = kitti(*CAT)
    dataset = opened(tmp_path, files)
    assert (dataset.split, objects_of(dataset)) == ("val", {"01.png": [CAT]})
    assert "test" not in dataset.splits


@pytest.mark.parametrize(
    ("name", "end", "notes"),
    [("traffic light", " 1.0", []), ("3", "", []), ("cat", " 0.83", ["labels with scores"])],
)
def test_kitti_as_other_tools_write_it(tmp_path, name, end, notes):
    rows = kitti(name, 10, 5, 30, 25, end)
    dataset = opened(tmp_path, {"images/a.jpg": IMAGE, "labels/a.txt": rows})
    assert (objects_of(dataset), kinds(dataset)) == ({"a.jpg": [(name, *CAT[1:])]}, notes)
    assert len(dataset.splits) == 1


def test_kitti_sequences_keep_their_empty_frames(tmp_path):
    files = {f"image_02/{clip}/00000{n}.png": IMAGE for clip in ("0000", "0001") for n in (0, 1)}
    files |= {"label_02/0000.txt": "1 7 " + kitti(*CAT), "label_02/0001.txt": "0 2 " + kitti(*CAT)}
    assert list(objects_of(opened(tmp_path, files)).values()) == [[], [CAT], [CAT], []]


def task(image, *values, **more):
    results = [{"from_name": "label", "value": value} | SIZE for value in values]
    return {"annotations": [{"result": results}], "data": {"photo": image}} | more


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/0a1b2c3d-my_caf%C3%A9.jpg",
        "/data/local-files/?d=project%5Cday/my%20caf%C3%A9.jpg",
        "https://example.invalid/day/my%20caf%C3%A9.jpg?token=1.2",
        "s3://bucket/day/my café.jpg",
    ],
)
def test_label_studio_addresses(tmp_path, address):
    tasks = [task(address, CAT_IN_PERCENT | {"rectanglelabels": ["cat"]})]
    dataset = opened(tmp_path, {"day/my café.jpg": IMAGE, "export.json": tasks})
    assert (objects_of(dataset), kinds(dataset)) == ({"my café.jpg": [CAT]}, [])


def test_label_studio_counts_only_what_people_submitted(tmp_path):
    cat = CAT_IN_PERCENT | {"rectanglelabels": ["cat"]}
    guess = [{"score": 0.9, "result": [{"value": CAT_IN_PERCENT | {"rectanglelabels": ["dog"]}}]}]
    cancelled = [{"was_cancelled": True, "result": guess[0]["result"]}]
    answered = task("a.jpg", cat, predictions=guess)
    answered["annotations"] += cancelled
    tasks = [
        answered,
        task("b.jpg"),
        task("c.jpg", annotations=cancelled),
        task("d.jpg", annotations=[], predictions=guess),
    ]
    dataset = opened(tmp_path, {f"{name}.jpg": IMAGE for name in "abcd"} | {"export.json": tasks})
    assert objects_of(dataset) == {"a.jpg": [CAT], "b.jpg": []}
    assert kinds(dataset) == ["image without labels"] * 2
    assert kind_of(tmp_path / "export.json") == "dataset"


def test_label_studio_turns_boxes_about_their_corner(tmp_path):
    rng = random.Random(0)
    for _ in range(20):
        degrees = rng.uniform(0, 360)
        region = CAT_IN_PERCENT | {"rotation": degrees, "width": 30, "rectanglelabels": ["cat"]}
        dataset = opened(tmp_path, {"a.jpg": IMAGE, "export.json": [task("a.jpg", region)]})
        turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
        corners = 10 + 5j + np.array([0, 30, 20j, 30 + 20j]) * turn
        expected = [corners.real.min(), corners.imag.min(), corners.real.max(), corners.imag.max()]
        assert dataset.truth.rows.boxes[0] == pytest.approx(expected)


def test_label_studio_joins_a_shape_and_its_separate_label(tmp_path):
    export = task("a.jpg", CAT_IN_PERCENT, CAT_IN_PERCENT | {"labels": ["cat"]})
    for result in export["annotations"][0]["result"]:
        result["id"] = "same"
    assert objects_of(opened(tmp_path, {"a.jpg": IMAGE, "e.json": [export]})) == {"a.jpg": [CAT]}


def test_label_studio_json_min(tmp_path):
    region = CAT_IN_PERCENT | SIZE | {"rectanglelabels": ["cat"]}
    rows = [
        {"image": "a.jpg", "id": 1, "label": [region, region], "annotation_id": 1},
        {"image": "b.jpg", "id": 2, "annotation_id": 2},
        {"image": "c.jpg", "id": 3},
    ]
    dataset = opened(tmp_path, {f"{name}.jpg": IMAGE for name in "abc"} | {"export.json": rows})
    assert objects_of(dataset) == {"a.jpg": [CAT, CAT], "b.jpg": []}


def cvat_tags(*tags):
    images = (f'<image name="{file}"><tag label="{name}"/></image>' for file, name in tags)
    return f"<annotations>{''.join(images)}</annotations>"


BOLTS = [("a.jpg", "bolt, M8"), ("b.jpg", "bolt, M6")]


@pytest.mark.parametrize(
    "files",
    [
        {"e.json": [task(file, {"choices": [name]}) for file, name in BOLTS]},
        {
            "e.json": [
                {"image": file, "site": "x", "id": 1, "choice": name, "annotation_id": 1}
                for file, name in BOLTS
            ]
        },
        {"annotations.xml": cvat_tags(*BOLTS)},
        {f"{file[0]}.json": {"shapes": [], "flags": {name: True}} for file, name in BOLTS},
        {"list.csv": 'a.jpg,"bolt, M8"\nb.jpg,"bolt, M6"'},
        {"e.csv": 'choice,image\n"bolt, M8",/upload/1/0a1b2c3d-a.jpg\n"bolt, M6",b.jpg'},
        {"list.txt": "a.jpg bolt, M8\nb.jpg\tbolt, M6"},
        {"list.csv": 'id,file,site,label\n1,a.jpg,x,"bolt, M8"\n2,b.jpg,y,"bolt, M6"'},
        {"_classes.csv": 'filename, "bolt, M6", "bolt, M8"\na.jpg, 0, 1\nb.jpg, 1, 0'},
    ],
)
def test_classes_of_whole_images(tmp_path, files):
    dataset = opened(tmp_path, {"a.jpg": IMAGE, "b.jpg": IMAGE} | files)
    names = [dataset.classes[label] for label in dataset.truth.rows.labels]
    assert (dataset.task, list(zip(dataset.files, names, strict=True))) == ("classify", BOLTS)


@pytest.mark.parametrize("names", [("P", "p"), ("bolt, M6", "bolt, M8"), ("a b", "a_b")])
def test_no_reader_merges_two_names(tmp_path, names):
    first, second = names
    layouts = [
        {"a.xml": voc_xml((first, 1, 1, 9, 9), (second, 1, 1, 9, 9))},
        {"a.txt": f"{first} 10 5 5 5\n{second} 10 5 5 5"},
        {"a.txt": kitti(first, 1, 1, 9, 9) + kitti(second, 1, 1, 9, 9)},
        {"b.csv": f'file,class,xmin,ymin,xmax,ymax\na,"{first}",1,1,9,9\na,"{second}",1,1,9,9'},
    ]
    for number, files in enumerate(layouts):
        assert opened(tmp_path / str(number), files | {"a.jpg": IMAGE}).classes == list(names)


@pytest.mark.parametrize(
    ("written", "crowd"),
    [(0.0, False), ("0", False), (False, False), (None, False), (1.0, True), ("1", True)],
)
def test_coco_numbers_however_they_are_typed(tmp_path, written, crowd):
    ids = {"id": 1.0, "image_id": 1.0, "category_id": 1.0}
    document = coco([{"bbox": [10, 5, 20, 20], "iscrowd": written} | ids])
    dataset = opened(tmp_path, {"a.jpg": IMAGE, "i.json": document})
    assert (objects_of(dataset), dataset.truth.rows.crowd.tolist()) == ({"a.jpg": [CAT]}, [crowd])


TURNED = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"


@pytest.mark.parametrize(
    "files",
    [
        {"i.json": coco([{"bbox": [10, 10, 40, 20], "attributes": {"rotation": 90.0}}])},
        {
            "i.json": coco(
                [{"bbox": [], "segmentation": [[20, 0, 40, 0, 30, 40]], "attributes": []}]
            )
        },
        {"a.xml": voc_xml(("cat", 10.0, 10.0, 50.0, 30.0, TURNED))},
    ],
)
def test_turned_boxes_and_bare_polygons_give_their_envelope(tmp_path, files):
    dataset = opened(tmp_path, {"a.jpg": IMAGE} | files)
    assert objects_of(dataset) == {"a.jpg": [("cat", 20, 0, 40, 40)]}


@pytest.mark.parametrize(
    ("images", "labels", "rows", "more"),
    [
        ("JPEGImages/{}.jpg", "Annotations/{}.xml", voc_xml(CAT_IN_VOC), {}),
        (
            "JPEGImages/{}.jpg",
            "Annotations/{}.xml",
            voc_xml(CAT_IN_VOC, filename="f.jpg"),
            {"ImageSets/Main/val.txt": "one/f\r\ntwo\\f\r\n"},
        ),
        ("{}.jpg", "{}.xml", voc_xml(CAT_IN_VOC), {}),
        ("images/val/{}.jpg", "labels/val/{}.txt", CAT_IN_YOLO, {"classes.txt": "cat"}),
        ("image_2/{}.jpg", "label_2/{}.txt", kitti(*CAT), {}),
    ],
)
def test_subfolders_of_labels_are_one_split(tmp_path, images, labels, rows, more):
    stems = ("one/f", "two/f")
    files = {images.format(stem): IMAGE for stem in stems}
    files |= {labels.format(stem): rows for stem in stems}
    assert objects_of(opened(tmp_path, files | more)) == {"one/f.jpg": [CAT], "two/f.jpg": [CAT]}


def test_two_versions_of_the_labels_are_two_splits(tmp_path):
    files = {"images/a.jpg": IMAGE, "v1/a.xml": voc_xml(CAT_IN_VOC), "v2/a.xml": voc_xml()}
    assert opened(tmp_path / "set", files).splits == ("v1", "v2")


@pytest.mark.parametrize(
    "files",
    [
        {"one/a.jpg": IMAGE, "i.json": coco([], ["one/a.jpg", "two/a.jpg"])},
        {"2.jpg": IMAGE, "i.json": coco([], ["2.jpg", "gone.jpg"])},
        {"a.jpg": IMAGE, "a.xml": voc_xml(), "b.xml": voc_xml(filename="a.jpg")},
    ],
)
def test_a_missing_image_never_borrows_another(tmp_path, files):
    dataset = opened(tmp_path, files)
    assert [dataset.image(index).exists() for index in range(2)] == [True, False]


def test_darknet_splits_that_share_a_folder_have_no_orphans(tmp_path):
    files = {"obj.data": "train = train.txt\nvalid = valid.txt\nnames = obj.names"}
    files |= {"obj.names": "cat", "train.txt": "a.jpg", "valid.txt": "b.jpg"}
    files |= {"a.jpg": IMAGE, "b.jpg": IMAGE} | {f"{stem}.txt": CAT_IN_YOLO for stem in "abc"}
    assert [note.file for note in opened(tmp_path, files).notes] == [str(tmp_path / "c.txt")]


@pytest.mark.parametrize("root", ["/elsewhere/project/data", "C:\\project\\data", "../x/data"])
def test_a_yaml_path_of_another_machine(tmp_path, root):
    files = {"data/val/images/a.jpg": IMAGE, "data/val/labels/a.txt": CAT_IN_YOLO}
    write(tmp_path, files | {"d.yaml": f"path: {root}\nval: val/images\nnames: [cat]"})
    assert objects_of(open_dataset(tmp_path / "d.yaml")) == {"a.jpg": [CAT]}


def deep_png(peak):
    samples = np.linspace(0, peak, 400).reshape(20, 20).astype(np.uint16)
    return cv2.imencode(".png", samples)[1].tobytes()


def test_deep_images_share_one_range_whatever_the_limit(tmp_path):
    files = {"v/a.png": deep_png(900), "v/b.png": deep_png(4095), "v/a.txt": CAT_IN_YOLO}
    dataset = opened(tmp_path, files | {"d.yaml": "val: v\nnames: [cat]"})
    assert dataset.pixel_range[1] == pytest.approx(4095, abs=1)
    assert "pixel range" in kinds(dataset)
    assert open_dataset(tmp_path, limit=1).pixel_range == dataset.pixel_range
    assert open_dataset(tmp_path, pixel_range=(5, 900)).about["pixel_range"] == (5, 900)


@pytest.mark.parametrize("stated", [(5, 5), (9, 1), (0, math.inf), (math.nan, 1)])
def test_a_pixel_range_must_rise(tmp_path, stated):
    with pytest.raises(EdgeviewerError, match="range"):
        opened(tmp_path, {"a.png": deep_png(900)}, pixel_range=stated)


def test_pictures_of_unreadable_kinds_are_listed(tmp_path):
    files = {"cat/a.jpg": IMAGE, "cat/b.CR2": b"?", "dog/a.jpg": IMAGE, "owl/a.dcm": b"?"}
    assert kinds(opened(tmp_path, files)) == ["unsupported image"] * 2


def test_a_box_after_a_wordnet_id_still_gives_a_class(tmp_path):
    dataset = opened(tmp_path, {"a.jpg": IMAGE, "val.txt": "a.jpg\tn01443537\t0\t32\t44\t62"})
    assert dataset.truth.rows.labels.tolist() == [1]

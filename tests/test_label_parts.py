"""Several label files for one split are read together, and versions of the same labels are not."""

import base64
import json

import pytest

from edgeviewer import EdgeviewerError, open_dataset
from edgeviewer.core.classes import imagenet
from edgeviewer.datasets import coco as coco_format
from edgeviewer.datasets.predictions import read_predictions
from support.files import coco, objects_of, write

IMAGE = (100, 50)
BOX = [10, 5, 20, 20]
IMAGES = {f"images/{name}.jpg": IMAGE for name in "abc"}


def in_coco(classes):
    """`classes` has the class of the one object in each image."""
    names = list(dict.fromkeys(classes.values()))
    rows = [
        {"image_id": image, "category_id": names.index(name) + 1, "bbox": BOX}
        for image, name in enumerate(classes.values(), 1)
    ]
    return coco(rows, list(classes), names)


def in_cvat(classes):
    box = '<image name="{}"><box label="{}" xtl="10" ytl="5" xbr="30" ybr="25"/></image>'
    return f"<annotations>{''.join(box.format(*pair) for pair in classes.items())}</annotations>"


def in_label_studio(classes):
    place = {"x": 10, "y": 10, "width": 20, "height": 40}
    return [
        {
            "data": {"image": file},
            "annotations": [
                {"result": [{"from_name": "label", "value": place | {"rectanglelabels": [name]}}]}
            ],
        }
        for file, name in classes.items()
    ]


def in_create_ml(classes):
    place = {"x": 20, "y": 15, "width": 20, "height": 20}
    return [
        {"image": file, "annotations": [{"label": name, "coordinates": place}]}
        for file, name in classes.items()
    ]


def in_table(classes):
    rows = "".join(f"{file},{name},10,5,30,25\n" for file, name in classes.items())
    return "filename,class,xmin,ymin,xmax,ymax\n" + rows


def in_list(classes):
    return "".join(f"{file} {name}\n" for file, name in classes.items())


FORMATS = pytest.mark.parametrize(
    ("suffix", "written"),
    [
        ("json", in_coco),
        ("xml", in_cvat),
        ("json", in_label_studio),
        ("json", in_create_ml),
        ("csv", in_table),
        ("txt", in_list),
    ],
)


def classes_in(dataset):
    return {file: rows[0][0] for file, rows in objects_of(dataset).items()}


def kinds(dataset):
    return {note.kind for note in dataset.notes}


@FORMATS
def test_each_camera_may_have_its_own_file(tmp_path, suffix, written):
    for camera, name in enumerate(["dog", "cat", "dog"]):
        files = {"a.jpg": IMAGE, f"export.{suffix}": written({"a.jpg": name})}
        write(tmp_path / f"val/cam{camera}", files)
    dataset = open_dataset(tmp_path)
    assert classes_in(dataset) == {"cam0/a.jpg": "dog", "cam1/a.jpg": "cat", "cam2/a.jpg": "dog"}
    assert (dataset.split, sorted(dataset.classes)) == ("val", ["cat", "dog"])
    assert (len(set(dataset.ids)), len(set(dataset.class_ids))) == (3, 2)
    assert classes_in(open_dataset(tmp_path, split="val/cam1")) == {"a.jpg": "cat"}
    assert len(open_dataset(tmp_path, limit=2)) == 2


@FORMATS
def test_many_files_in_one_folder_are_all_read(tmp_path, suffix, written):
    for batch in range(55):
        labels = written({f"frame{batch}.jpg": "cat"})
        write(tmp_path, {f"frame{batch}.jpg": IMAGE, f"batch{batch}.{suffix}": labels})
    assert len(open_dataset(tmp_path)) == 55


@FORMATS
@pytest.mark.parametrize(
    "names",
    [
        ("val", "train"),
        ("testLabels", "trainLabels"),
        ("fold1", "fold2"),
        ("val2014", "val2017"),
        ("export", "sample_submission"),
    ],
)
def test_files_with_other_purposes_are_no_parts(tmp_path, suffix, written, names):
    labels = {f"{names[0]}.{suffix}": {"a.jpg": "cat"}, f"{names[1]}.{suffix}": {"b.jpg": "dog"}}
    files = IMAGES | {name: written(classes) for name, classes in labels.items()}
    assert classes_in(open_dataset(write(tmp_path / "set", files))) == {"a.jpg": "cat"}


@FORMATS
@pytest.mark.parametrize(
    ("older", "later"),
    [("p-at-2024-01-05-10-00", "p-at-2024-03-09-09-00"), ("v9", "v10"), ("all_old", "export")],
)
def test_of_two_versions_the_later_is_read(tmp_path, suffix, written, older, later):
    files = {f"{older}.{suffix}": written({"a.jpg": "cat", "b.jpg": "cat"})}
    files[f"{later}.{suffix}"] = written({"a.jpg": "dog", "b.jpg": "dog"})
    dataset = open_dataset(write(tmp_path, IMAGES | files))
    assert (objects_of(dataset).keys(), dataset.classes) == ({"a.jpg", "b.jpg"}, ["dog"])
    (note,) = dataset.notes
    assert older in note.file
    assert later in note.detail
    assert open_dataset(tmp_path, split=older).classes == ["cat"]


def test_an_image_in_two_parts_counts_once(tmp_path):
    files = {"v1.json": in_coco({"a.jpg": "cat", "b.jpg": "cat"})}
    files["v2.json"] = in_coco({"b.jpg": "dog", "c.jpg": "dog"})
    dataset = open_dataset(write(tmp_path, IMAGES | files))
    assert classes_in(dataset) == {"a.jpg": "cat", "b.jpg": "dog", "c.jpg": "dog"}
    assert len(dataset.truth.rows) == 3


def test_a_damaged_part_puts_the_whole_in_doubt(tmp_path):
    files = {"one.json": in_coco({"a.jpg": "cat"})}
    files["two.json"] = json.dumps(in_coco({"b.jpg": "cat"}))[:-9]
    assert "two.json" in open_dataset(write(tmp_path, IMAGES | files)).unread_labels
    with pytest.raises(EdgeviewerError, match="not valid JSON"):
        open_dataset(write(tmp_path, {"one.json": files["two.json"]}))


def test_a_part_without_its_images_is_not_passed_over(tmp_path):
    files = {"one.json": in_coco({"a.jpg": "cat"}), "two.json": in_coco({"lost.jpg": "cat"})}
    assert "missing image" in kinds(open_dataset(write(tmp_path, IMAGES | files)))


def test_the_images_folders_may_keep_splits_apart(tmp_path):
    files = {"train/a.jpg": IMAGE, "one.json": in_coco({"a.jpg": "cat"})}
    files |= {"val/b.jpg": IMAGE, "two.json": in_coco({"b.jpg": "dog"})}
    assert classes_in(open_dataset(write(tmp_path / "set", files))) == {"b.jpg": "dog"}


def test_a_table_with_scores_is_no_version_of_the_labels(tmp_path):
    found = "filename,class,xmin,ymin,xmax,ymax,score\n" + "a.jpg,dog,1,1,9,9,0.5\n" * 3
    files = {"found.csv": found, "truth.csv": in_table({"a.jpg": "cat"})}
    assert open_dataset(write(tmp_path, IMAGES | files)).classes == ["cat"]


def test_only_the_chosen_file_of_coco_is_parsed(tmp_path, monkeypatch):
    names = [
        f"annotations/{task}_{split}2017.json"
        for task in ("instances", "captions", "person_keypoints")
        for split in ("train", "val")
    ]
    write(tmp_path, IMAGES | dict.fromkeys(names, in_coco({"a.jpg": "cat"})))
    parsed = []
    read_json = coco_format.read_json

    def spy(path, shape):
        parsed.append(path.name)
        return read_json(path, shape)

    monkeypatch.setattr(coco_format, "read_json", spy)
    assert open_dataset(tmp_path).split == "val2017"
    assert parsed == ["instances_val2017.json"]


@pytest.mark.parametrize("used", [(1, 3), (3, 3)])
def test_one_name_under_two_ids_is_one_class(tmp_path, used):
    rows = [{"bbox": BOX, "category_id": each} for each in used]
    found = [{"image_id": 1, "category_id": each, "bbox": BOX, "score": 1} for each in (1, 2, 3)]
    write(tmp_path / "set", IMAGES | {"i.json": coco(rows, classes=("cat", "dog", "cat"))})
    dataset = open_dataset(tmp_path / "set")
    assert sorted(dataset.classes) == ["cat", "dog"]
    assert [row[0] for row in objects_of(dataset)["a.jpg"]] == ["cat", "cat"]
    assert kinds(dataset) == {"repeated class name"}
    predictions = read_predictions(write(tmp_path, {"p.json": found}) / "p.json", dataset)
    names = [predictions.classes[label] for label in predictions.detections.rows.labels]
    assert (names, predictions.notes) == (["cat", "dog", "cat"], [])


@pytest.mark.parametrize(
    "names", [["N/A", "cat", "N/A"], [name.partition(",")[0] for name in imagenet().values()]]
)
def test_placeholders_and_imagenets_namesakes_stay_apart(tmp_path, names):
    dataset = open_dataset(write(tmp_path, IMAGES | {"i.json": coco([BOX], classes=names)}))
    assert dataset.classes == names
    assert "repeated class name" not in kinds(dataset)


def test_a_repeat_among_yolos_names_keeps_its_place_and_is_noted(tmp_path):
    files = {"labels/a.txt": "2 .2 .3 .2 .4", "data.yaml": "val: images\nnames: [cat, dog, cat]"}
    dataset = open_dataset(write(tmp_path, IMAGES | files))
    assert dataset.classes == ["cat", "dog", "cat"]
    assert "repeated class name" in kinds(dataset)


@pytest.mark.parametrize("is_stored", [False, True])
def test_label_studio_may_write_a_file_for_each_task(tmp_path, is_stored):
    classes = {"a.jpg": "cat", "b.jpg": "dog"}
    for number, task in enumerate(in_label_studio(classes)):
        stored = task["annotations"][0] | {"task": {"data": task["data"]}}
        write(tmp_path, {f"out/{number}": stored} if is_stored else {f"out/{number}.json": task})
    assert classes_in(open_dataset(write(tmp_path, IMAGES))) == classes


@pytest.mark.parametrize("route", ["tasks/7/resolve", "tasks/7/presign", "projects/1/resolve"])
def test_label_studios_links_to_cloud_storage_name_their_images(tmp_path, route):
    address = f"/{route}/?fileuri=" + base64.urlsafe_b64encode(b"s3://bucket/x/a.jpg").decode()
    dataset = open_dataset(write(tmp_path, IMAGES | {"p.json": in_label_studio({address: "cat"})}))
    assert classes_in(dataset) == {"a.jpg": "cat"}


@pytest.mark.parametrize("first", ["data", "predictions"])
def test_long_predictions_may_come_before_label_studios_annotations(tmp_path, first):
    (task,) = in_label_studio({"a.jpg": "cat"})
    task["predictions"] = in_label_studio({"a.jpg": "dog"})[0]["annotations"] * 1000
    ordered = {key: task[key] for key in (first, "predictions", "data", "annotations")}
    dataset = open_dataset(write(tmp_path, IMAGES | {"p.json": [ordered]}))
    assert classes_in(dataset) == {"a.jpg": "cat"}


def test_gaps_between_class_numbers_are_not_counted_as_classes(tmp_path):
    files = IMAGES | {"list.csv": "a.jpg,1\nb.jpg,20\nc.jpg,50"}
    assert open_dataset(write(tmp_path, files)).about["classes"] == 3

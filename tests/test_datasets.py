"""Every format is written with the same two objects and must read back the same."""

import json
import random
import re

import pytest

from edgeviewer import EdgeviewerError, open_dataset
from support.files import coco, objects_of, voc_xml, write

IMAGE = (100, 50)
EXPECTED = [("cat", 10, 5, 30, 25), ("dog", 50, 10, 90, 40)]
YOLO_ROWS = "0 0.2 0.3 0.2 0.4\n1 0.7 0.5 0.4 0.6\n"
COCO = coco([[10, 5, 20, 20], {"bbox": [50, 10, 40, 30], "category_id": 2}], classes=["cat", "dog"])
VOC = voc_xml(("cat", 11, 6, 30, 25), ("dog", 51, 11, 90, 40), filename="a.jpg")
ROBOFLOW_COCO = COCO | {
    "categories": [
        {"id": 0, "name": "cat", "supercategory": "none"},
        *(one | {"supercategory": "cat"} for one in COCO["categories"]),
    ]
}
SHAPES = [
    {"label": "cat", "points": [[30, 25], [10, 5]], "shape_type": "rectangle"},
    {"label": "dog", "points": [[50, 10], [90, 20], [60, 40]]},
]
CENTRES = [("cat", 20, 15, 20, 20), ("dog", 70, 25, 40, 30)]
STUDIO_REGIONS = [
    {"x": 10, "y": 10, "width": 20, "height": 40, "rectanglelabels": ["cat"]},
    {"points": [[50, 20], [90, 40], [60, 80]], "polygonlabels": ["dog"]},
]
STUDIO_TASK = {
    "annotations": [{"result": [{"value": region} for region in STUDIO_REGIONS]}],
    "data": {"image": "/data/upload/1/0a1b2c3d-a.jpg"},
}
FORMATS = {
    "COCO": {
        "annotations/instances_val2017.json": json.dumps(COCO, indent=1),
        "val2017/a.jpg": IMAGE,
    },
    "COCO from Roboflow": {
        "valid/_annotations.coco.json": json.dumps(ROBOFLOW_COCO),
        "valid/a.jpg": IMAGE,
    },
    "PASCAL VOC": {
        "VOCdevkit/VOC2012/Annotations/a.xml": VOC,
        "VOCdevkit/VOC2012/JPEGImages/a.jpg": IMAGE,
        "VOCdevkit/VOC2012/ImageSets/Main/val.txt": "a\n",
    },
    "PASCAL VOC beside its images": {"a.xml": VOC, "a.jpg": IMAGE},
    "YOLO": {
        "data.yaml": "val: images/val  # 🐈\nnames:\n  0: cat\n  1: dog\n",
        "images/val/a.jpg": IMAGE,
        "labels/val/a.txt": YOLO_ROWS,
    },
    "YOLO by folders": {
        "classes.txt": "cat\ndog\n",
        "images/a.jpg": IMAGE,
        "labels/a.txt": YOLO_ROWS,
    },
    "YOLO from Darknet": {
        "obj.data": "valid = data/v.txt\nnames = data/obj.names\n",
        "obj.names": "cat\ndog\n",
        "v.txt": "data/obj/a.jpg\n",
        "obj/a.jpg": IMAGE,
        "obj/a.txt": YOLO_ROWS,
    },
    "YOLO with a polygon": {
        "classes.txt": "cat\ndog\n",
        "a.jpg": IMAGE,
        "a.txt": "0 .2 .3 .2 .4\n1 .5 .2 .9 .2 .9 .8\n",
    },
    "YOLO poses": {
        "data.yaml": "val: v\nkpt_shape: [1, 2]\nnames: [cat, dog]\n",
        "v/a.jpg": IMAGE,
        "v/a.txt": YOLO_ROWS.replace("\n", " 0.9 0.9\n"),
    },
    "CVAT": {
        "images/a.jpg": IMAGE,
        "annotations.xml": '<annotations>\n<image name="a.jpg" width="100" height="50">\n'
        '<box label="cat" xtl="10" ytl="5" xbr="30" ybr="25"/>\n'
        '<polygon label="dog" points="50,10;90,20;60,40"/></image></annotations>\n',
    },
    "LabelMe": {
        "a.jpg": IMAGE,
        "a.json": json.dumps({"shapes": SHAPES, "imagePath": "..\\old\\a.jpg"}, indent=1),
    },
    "Create ML": {
        "a.jpg": IMAGE,
        "_annotations.createml.json": json.dumps(
            [
                {
                    "image": "a.jpg",
                    "annotations": [
                        {"label": n, "coordinates": {"x": x, "y": y, "width": w, "height": h}}
                        for n, x, y, w, h in CENTRES
                    ],
                }
            ]
        ),
    },
    "box CSV from Open Images": {
        "a.jpg": IMAGE,
        "class-descriptions.csv": "/m/1,cat\n/m/2,dog\n",
        "bbox.csv": (
            "ImageID,LabelName,XMin,XMax,YMin,YMax\na,/m/1,0.1,0.3,0.1,0.5\n"
            "a,/m/2,0.5,0.9,0.2,0.8\n"
        ),
    },
    "box CSV from a spreadsheet": {
        "a.jpg": IMAGE,
        "b.csv": (
            "My boxes\n\nFile Name;Class;xmin;ymin;xmax;ymax\na.jpg;cat;10,0;5;30;25\n;;;;;\n"
            "a.jpg;dog;50;10;90;40\n"
        ),
    },
    "KITTI": {
        "training/image_2/a.jpg": IMAGE,
        "training/label_2/a.txt": "cat 0.00 0 -1.5 10 5 30 25 1 1 3 1 2 20 -1.5\n"
        "dog 0.00 1 -1.5 50 10 90 40 1 1 3 1 2 20 -1.5\n",
    },
    "Label Studio": {
        "images/a.jpg": IMAGE,
        "project-1.json": json.dumps([STUDIO_TASK], indent=1),
    },
    "box text": {"a.jpg": IMAGE, "a.txt": "cat 10 5 20 20\ndog 50 10 40 30\n"},
}


def shout_suffix(name):
    return re.sub(r"\.(jpg|xml|json|csv)$", lambda found: found[0].upper(), name)


SAVED_AS = {
    "clean": lambda name, text: (name, text),
    "byte-order mark": lambda name, text: (name, "\ufeff" + text),
    "CRLF": lambda name, text: (name, text.replace("\n", "\r\n")),
    "blank lines": lambda name, text: (name, "\n" + text.replace("\n", "\n\n")),
    "trailing spaces": lambda name, text: (name, text.replace("\n", " \n")),
    "no last newline": lambda name, text: (name, text.rstrip()),
}


def only_image(dataset):
    (objects,) = objects_of(dataset).values()
    return objects


def kinds(dataset):
    return sorted(note.kind for note in dataset.notes)


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", FORMATS)
def test_a_format_however_it_was_saved(tmp_path, name, saved):
    files = dict(
        SAVED_AS[saved](*one) if isinstance(one[1], str) else one for one in FORMATS[name].items()
    )
    dataset = open_dataset(write(tmp_path, files))
    assert name.startswith(dataset.format)
    assert (only_image(dataset), dataset.classes) == (EXPECTED, ["cat", "dog"])
    assert dataset.path(0).is_file()
    assert set(kinds(dataset)) <= {"path corrected"}


@pytest.mark.parametrize("name", FORMATS)
def test_suffixes_in_capitals(tmp_path, name):
    dataset = open_dataset(
        write(tmp_path, {shout_suffix(file): one for file, one in FORMATS[name].items()})
    )
    assert only_image(dataset) == EXPECTED
    assert dataset.path(0).is_file()


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("COCO", "annotations/instances_val2017.json"),
        ("COCO", "annotations"),
        ("PASCAL VOC", "VOCdevkit/VOC2012/Annotations"),
        ("PASCAL VOC", "VOCdevkit/VOC2012/ImageSets/Main/val.txt"),
        ("YOLO", "data.yaml"),
        ("YOLO", "images/val"),
        ("YOLO", "labels/val"),
        ("CVAT", "annotations.xml"),
        ("LabelMe", "a.json"),
    ],
)
def test_pointing_at_a_part_of_the_dataset(tmp_path, name, part):
    dataset = open_dataset(write(tmp_path, FORMATS[name]) / part)
    assert only_image(dataset) == EXPECTED
    assert dataset.path(0).is_file()


@pytest.mark.parametrize("name", FORMATS)
def test_damaged_files_give_a_dataset_or_a_message(tmp_path, name):
    rng, texts, refused = (
        random.Random(0),
        {n: t for n, t in FORMATS[name].items() if isinstance(t, str)},
        0,
    )
    for _ in range(120):
        file, text = rng.choice(list(texts.items()))
        start = rng.randrange(len(text))
        insert = rng.choice(
            [
                "",
                "",
                "-",
                "nan",
                "1e999",
                '"',
                "\0",
                "[",
                "<",
                ",",
                "\n",
                "null",
                "99999999999999999999",
                "é",
            ]
        )
        write(
            tmp_path,
            FORMATS[name]
            | {file: text[:start] + insert + text[start + rng.choice([0, 1, 3, 999]) :]},
        )
        try:
            dataset = open_dataset(tmp_path)
        except EdgeviewerError as error:
            refused += 1
            assert str(tmp_path) in error.source
        else:
            assert (dataset.truth.rows.labels < len(dataset.classes)).all()
    assert refused < 120


@pytest.mark.parametrize(
    "rows",
    [
        "0,0.2,0.3,0.2,0.4",
        "0, .2, .3, .2, .4",
        "0\t0.2\t0.3\t0.2\t0.4",
        "0 0,2 0,3 0,2 0,4",
        "0;0,2;0,3;0,2;0,4",
        "0.0 2e-1 3e-1 2e-1 4e-1",
        "0 .2 .3 .2 .4 .97",
        '"0","0.2","0.3","0.2","0.4"\n,,,,',
    ],
)
def test_yolo_separators(tmp_path, rows):
    assert (
        only_image(
            open_dataset(write(tmp_path, FORMATS["YOLO by folders"] | {"labels/a.txt": rows}))
        )
        == EXPECTED[:1]
    )


def test_yolo_keeps_background_images_and_lists_orphans(tmp_path):
    more = {
        "images/b.jpg": IMAGE,
        "images/c.jpg": IMAGE,
        "labels/c.txt": "",
        "labels/d.txt": YOLO_ROWS,
    }
    dataset = open_dataset(write(tmp_path, FORMATS["YOLO by folders"] | more))
    assert objects_of(dataset) == {"a.jpg": EXPECTED, "b.jpg": [], "c.jpg": []}
    assert kinds(dataset) == ["image without a label file", "orphan label"]


@pytest.mark.parametrize(
    "entry",
    [
        "valid/images",
        "../valid/images",
        "project/valid/images",
        "[valid/images]",
        "C:\\data\\valid\\images",
        "/gone/valid/images",
    ],
)
def test_yolo_paths(tmp_path, entry):
    files = {
        "data.yaml": f"path: ../elsewhere\nval: {entry}\nnames: [cat, dog]",
        "valid/images/a.jpg": IMAGE,
        "valid/labels/a.txt": YOLO_ROWS,
    }
    assert only_image(open_dataset(write(tmp_path / "set", files))) == EXPECTED


def test_names_that_differ_only_in_case_stay_two_classes(tmp_path):
    shapes = [*SHAPES, {"label": "Cat ", "points": [[1, 1], [5, 5]], "shape_type": "Rectangle"}]
    dataset = open_dataset(write(tmp_path, {"a.jpg": IMAGE, "a.json": {"shapes": shapes}}))
    assert dataset.classes == ["Cat", "cat", "dog"]
    assert kinds(dataset) == ["similar class names"]


def test_class_names_stay_text(tmp_path):
    files = FORMATS["YOLO"] | {"data.yaml": "val: images/val\nnames: [no, 007, null]"}
    assert open_dataset(write(tmp_path, files)).classes == ["no", "007", "null"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0 .2 .3 .2", "line 1 has 4 values"),
        ("\n0 .2 .3 x .4", "line 2.*not a number"),
        ("5 .2 .3 .2 .4", "class 5"),
        ("#REF! .2 .3 .2 .4", "not a number"),
        ("0 20 15 20 20", "pixels"),
        ("0 .2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_label_file_costs_only_its_image(tmp_path, rows, message):
    dataset = open_dataset(
        write(tmp_path, FORMATS["YOLO"] | {"images/val/b.jpg": IMAGE, "labels/val/b.txt": rows})
    )
    assert objects_of(dataset) == {"a.jpg": EXPECTED, "b.jpg": []}
    assert re.search(rf"b\.txt: .*{message}", dataset.bad_labels[1])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"annotations/instances.json": '{"images": ['}, r"instances\.json: is not valid JSON"),
        ({"annotations/instances.json": ""}, r"instances\.json: is not valid JSON"),
        ({"a.json": {"images": [{"file_name": "a.jpg"}]}}, r"a\.json: .*`id`"),
        ({"a.json": {"images": [{"id": 1}, {"id": "1"}]}}, "two images with the id 1"),
        ({"Annotations/a.xml": "<annotation><object>"}, r"a\.xml: is not valid XML"),
        ({"Annotations/a.xml": ""}, r"a\.xml: is not valid XML"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'}, "XML entities"),
        ({"data.yaml": "a: &a [x]\nnames: [*a, *a]"}, "aliases"),
        ({"data.yaml": "names: [a\nval: b"}, r"data\.yaml: is not valid YAML"),
        ({"data.yaml": "names: [a]\nval: nowhere"}, "names nowhere, which is not there"),
        ({"b.csv": "image,class,xmin,ymin,xmax\na.jpg,cat,1,1,5"}, "ymax is missing"),
        ({"v.csv": "a.jpg,1\nb.jpg,2\nc.jpg,#N/A"}, "c.jpg has #N/A"),
        ({"labels/a.txt": "0 0.5 0.5"}, r"a\.txt: line 1 has 3 values"),
    ],
)
def test_broken_labels_never_open_as_plain_images(tmp_path, files, message):
    with pytest.raises(EdgeviewerError, match=message):
        open_dataset(write(tmp_path, {"images/a.jpg": IMAGE} | files))


@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ((1, 1, 10, 10), (0, 0, 10, 10)),
        ((0, 0, 9, 9), (0, 0, 9, 9)),
        ((2, 4.7, 9, 9), (1, 3.7, 9, 9)),
        (("2.0", "2.0", "9.0", "9.0"), (2, 2, 9, 9)),
    ],
)
def test_voc_pixel_numbering(tmp_path, corners, expected):
    write(tmp_path, {"a.xml": voc_xml(("cat", *corners), size=(10, 10)), "a.jpg": (10, 10)})
    assert only_image(open_dataset(tmp_path)) == [("cat", *expected)]


@pytest.mark.parametrize("options", [{"size": None}, {"size": (0, 0)}, {"filename": "b.jpg"}])
def test_incomplete_voc_files(tmp_path, options):
    part = "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>"
    write(
        tmp_path,
        {
            "a.xml": voc_xml(("cat", 11, 6, 30, 25, part), **options),
            "a.jpg": IMAGE,
            "b.jpg": (9, 9),
        },
    )
    dataset = open_dataset(tmp_path)
    assert (objects_of(dataset), dataset.sizes.tolist()) == ({"a.jpg": EXPECTED[:1]}, [[100, 50]])


@pytest.mark.parametrize(
    ("year", "split", "protocol"), [(2007, "test", "voc07"), (2012, "val", "voc12")]
)
def test_voc_image_sets_and_protocol(tmp_path, year, split, protocol):
    files = {f"Annotations/{name}.xml": VOC for name in ("train", "val", "test")}
    files |= {f"ImageSets/Main/{name}.txt": name for name in ("train", "val", "test")} | {
        "ImageSets/Main/cat_val.txt": "val  1"
    }
    dataset = open_dataset(write(tmp_path / f"VOC{year}", files).parent)
    assert (dataset.split, dataset.protocol, len(dataset)) == (split, protocol, 1)
    assert sorted(dataset.splits) == ["all", "test", "train", "val"]


def test_splits_keep_to_their_own_images(tmp_path):
    both = coco([], ["a.jpg", "b.jpg"])
    files = {
        "annotations/train.json": both,
        "annotations/val.json": both,
        "train/a.jpg": IMAGE,
        "train/b.jpg": IMAGE,
        "val/a.jpg": IMAGE,
    }
    dataset = open_dataset(write(tmp_path, files))
    assert (dataset.splits, dataset.path(0)) == (("val", "train"), tmp_path / "val/a.jpg")
    assert not dataset.path(1).exists()
    assert open_dataset(tmp_path, split="Train", limit=1).path(0) == tmp_path / "train/a.jpg"
    with pytest.raises(EdgeviewerError, match="Choose from val, train"):
        open_dataset(tmp_path, split="test")


def test_the_check_lists_each_repair_and_skip(tmp_path):
    annotations = [
        [10, 5, 0, 20],
        [90, 5, 30, 20],
        [30, 25, -20, -20],
        {"bbox": [1, 1, 2, 2], "image_id": 9},
        {"bbox": []},
        {"bbox": [10, 5, 20, 20], "image_id": 2},
    ]
    files = {
        "labels.json": coco(annotations, ["a.jpg", "half.jpg", "gone.jpg", "bad.jpg"]),
        "a.jpg": IMAGE,
        "half.jpg": (50, 25),
        "bad.jpg": b"?",
    }
    dataset = open_dataset(write(tmp_path, files))
    assert kinds(dataset) == [
        "annotation without a box",
        "box out of bounds",
        "empty box",
        "missing image",
        "orphan label",
        "reversed box",
        "size mismatch",
        "unreadable image",
    ]
    assert objects_of(dataset)["a.jpg"] == [("cat", 10, 5, 30, 25), ("cat", 90, 5, 120, 25)]
    assert objects_of(dataset)["half.jpg"] == [("cat", 5, 2.5, 15, 12.5)]


def test_ids_are_opaque(tmp_path):
    document = {
        "images": [{"id": "007", "file_name": "a.jpg"}, {"id": 2**70, "file_name": "b.jpg"}],
        "categories": [{"id": "x", "name": 12}],
        "annotations": [
            {"image_id": "007", "category_id": "x", "bbox": ["1", 2, 3, 4], "iscrowd": False}
        ],
    }
    dataset = open_dataset(write(tmp_path, {"labels.json": document}))
    assert (dataset.ids, objects_of(dataset)) == (
        ["007", 2**70],
        {"a.jpg": [("12", 1, 2, 4, 6)], "b.jpg": []},
    )


def test_a_plain_folder_is_in_natural_order_without_hidden_files(tmp_path):
    write(
        tmp_path,
        {
            "f10.png": IMAGE,
            "f2.PNG": IMAGE,
            "._f2.png": b"",
            "f2.txt": "a caption",
            "more/f1.png": IMAGE,
        },
    )
    (tmp_path / "loop").symlink_to(tmp_path)
    dataset = open_dataset(tmp_path)
    assert (dataset.task, dataset.files) == (None, ["f2.PNG", "f10.png", "more/f1.png"])
    assert open_dataset(tmp_path, limit=1).files == open_dataset(tmp_path / "f2.PNG").files


def test_class_folders(tmp_path):
    write(
        tmp_path,
        {f"{split}/{name}/1.jpg": IMAGE for split in ("train", "val") for name in ("dog", "cat")},
    )
    dataset = open_dataset(tmp_path)
    assert (dataset.task, dataset.split, dataset.classes, dataset.truth.rows.labels.tolist()) == (
        "classify",
        "val",
        ["cat", "dog"],
        [0, 1],
    )


def test_wordnet_folders_take_their_imagenet_places(tmp_path):
    dataset = open_dataset(write(tmp_path, {"n01443537/1.jpg": IMAGE, "n15075141/1.jpg": IMAGE}))
    assert (dataset.truth.rows.labels.tolist(), dataset.classes[1]) == ([1, 999], "goldfish")


@pytest.mark.parametrize(
    "text",
    [
        "a 1.jpg 3,7\nb.jpg 0",
        "label,file\n3,a 1.jpg\n0,b.jpg",
        "\ufefffile,label\r\na 1.jpg,3\r\n\r\nb.jpg,0\r\n",
        '"a 1.jpg";"3"\n.\\b.jpg\t0 5',
    ],
)
def test_class_list(tmp_path, text):
    dataset = open_dataset(write(tmp_path, {"list.txt": text, "a 1.jpg": IMAGE, "b.jpg": IMAGE}))
    assert (dataset.files, dataset.truth.rows.labels.tolist()) == (["a 1.jpg", "b.jpg"], [3, 0])

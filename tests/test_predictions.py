import pytest

import edgeviewer
from edgeviewer import EdgeviewerError
from edgeviewer.core.classes import COCO, VOC, match_names
from support.files import coco, write

TRUTH = coco(
    [[10, 5, 20, 20], {"bbox": [50, 10, 40, 30], "category_id": 2}], classes=["cat", "teddy bear"]
)


def results(image, first, second):
    rows = ((first, [10, 5, 20, 20]), (second, [50, 10, 40, 30]))
    return [
        {"image_id": image, "category_id": label, "bbox": box, "score": 0.95} for label, box in rows
    ]


FORMS = {
    "COCO results": {"p": results(1, 1, 2)},
    "ids as text": {"p": results("1", "1", "2")},
    "by file name, classes from zero": {"p": results("a", 0, 1)},
    "a whole COCO file": {
        "p": {
            "images": [{"id": 7, "file_name": "x/a.jpg"}],
            "categories": [{"id": 1, "name": "Teddy_Bear"}, {"id": 2, "name": "cat"}],
            "annotations": results(7, 2, 1),
        }
    },
    "YOLO text": {"p/a.txt": "\ufeff0 .2 .3 .2 .4 .95\r\n\r\n1 .7 .5 .4 .6 .95\r\n"},
    "YOLO text with its own names": {
        "p/a.txt": "1 .2 .3 .2 .4 .95\n0 .7 .5 .4 .6 .95",
        "p/classes.txt": "teddy bear\ncat",
    },
    "score first": {"p/a.txt": "0 .95 .2 .3 .2 .4\n1 .95 .7 .5 .4 .6"},
    "pixels and sizes": {"p/a.txt": "cat .95 10 5 20 20\nteddy bear .95 50 10 40 30"},
    "KITTI results": {
        "p/a.txt": "cat 0 0 0 10 5 30 25 0 0 0 0 0 0 0 .95\n"
        "teddy bear 0 0 0 50 10 90 40 0 0 0 0 0 0 0 .95",
        "p/README.txt": "Made on Monday.",
    },
    "classes by name": {"p": results(1, "cat", "teddy bear")},
    "a file name beside another id": {
        "p": [row | {"file_name": "a.jpg"} for row in results(7, 1, 2)]
    },
    "pixels and corners": {"p/a.txt": "cat .95 10 5 30 25\nteddy bear .95 50 10 90 40"},
}


def score(folder, files, **options):
    write(folder, {"truth/labels.json": TRUTH} | files)
    return edgeviewer.score(folder / "truth", folder / "p", **options)


@pytest.mark.parametrize("form", FORMS)
def test_perfect_predictions_in_any_form(tmp_path, form):
    run = score(tmp_path, FORMS[form], output=tmp_path / "saved.evrun")
    assert run.metrics["ap"] == pytest.approx(1)
    assert run.found.rows.scores.tolist() == [0.95, 0.95]
    assert edgeviewer.open_run(tmp_path / "saved.evrun").metrics == run.metrics


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"p": results(9, 1, 2)}, "other images than the dataset's"),
        ({"p": [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}]}, "score"),
        ({"p/a.txt": "0 .2 .3 .2 .4"}, r"a\.txt: line 1 .*save_conf"),
        ({f"p/{run}/a.txt": "0 .2 .3 .2 .4 .9" for run in "xy"}, "both x/a and y/a"),
        ({"p/a.txt": "cat .9 10 5 30 25"}, "--box-layout"),
    ],
)
def test_unusable_predictions(tmp_path, files, message):
    with pytest.raises(EdgeviewerError, match=message):
        score(tmp_path, files)


def test_strays_are_listed_not_scored(tmp_path):
    run = score(tmp_path, {"p": results(1, 1, 2) + results(9, 1, 2) + results(1, 50, 50)})
    assert run.metrics["ap"] == pytest.approx(1)
    assert {"unknown images", "unknown class"} <= {note.kind for note in run.dataset.notes}


def test_names_match_by_meaning():
    assert None not in match_names(VOC, COCO)
    assert match_names(
        ["crane", "Cardigan", "crane", "tench, Tinca tinca", "猫", "犬"],
        ["cardigan", "Cardigan", "crane", "crane", "tench", "猫"],
    ) in ([2, 1, 3, 4, 5, None], [3, 1, 2, 4, 5, None])


def test_a_long_list_names_its_faulty_row(tmp_path):
    rows = [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.5}] * 4500
    write(tmp_path, {"i.json": coco([]), "r.json": [*rows, rows[0] | {"score": "high"}]})
    with pytest.raises(edgeviewer.EdgeviewerError, match=r"row 4501: .*score"):
        edgeviewer.score(tmp_path / "i.json", tmp_path / "r.json")


def labelled_in_order(files, classes=("cat",)):
    """Give each image one box, further right than that of the image before."""
    boxes = [
        {"bbox": [30 * n, 5, 20, 20], "image_id": n + 1, "category_id": n % len(classes) + 1}
        for n in range(len(files))
    ]
    return coco(boxes, files, classes)


def perfect(truth, **columns):
    rows = [box | {"score": 0.9} for box in truth["annotations"]]
    for key, values in columns.items():
        rows = [row | {key: value} for row, value in zip(rows, values, strict=True)]
    return rows


@pytest.mark.parametrize(
    ("files", "columns"),
    [
        (["2.jpg", "1.jpg"], {"image_id": [2, 1], "file_name": ["2.jpg", "1.jpg"]}),
        (["002.jpg", "007.jpg"], {"image_id": [2, 7]}),
        (["a.jpg", "a.png", "A.jpg"], {"file_name": ["a.jpg", "a.png", "A.jpg"]}),
        (["x/a.jpg", "y/a.jpg"], {"file_name": ["/far/x/a.jpg", "C:\\far\\y\\a.jpg"]}),
    ],
)
def test_predictions_reach_the_image_that_they_name(tmp_path, files, columns):
    truth = labelled_in_order(files)
    run = score(tmp_path, {"truth/labels.json": truth, "p": perfect(truth, **columns)})
    assert run.metrics["ap"] == pytest.approx(1)


def test_ids_that_may_also_be_file_numbers_are_pointed_out(tmp_path):
    truth = labelled_in_order(["2.jpg", "1.jpg"])
    run = score(tmp_path, {"truth/labels.json": truth, "p": perfect(truth)})
    assert run.metrics["ap"] == pytest.approx(1)
    assert "image ids" in {note.kind for note in run.dataset.notes}


@pytest.mark.parametrize("names", [["p", "P"], ["bolt, M8", "bolt, M6"], ["2", "1"], ["10", "5"]])
def test_predicted_names_are_taken_at_their_word(tmp_path, names):
    truth = labelled_in_order(["a.jpg", "b.jpg"], names)
    files = {"p/a.txt": f"{names[0]} .9 0 5 20 20", "p/b.txt": f"{names[1]} .9 30 5 20 20"}
    run = score(tmp_path, {"truth/labels.json": truth} | files)
    assert run.metrics["ap"] == pytest.approx(1)

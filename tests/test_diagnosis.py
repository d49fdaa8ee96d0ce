import json
import shutil

import numpy as np
import onnx
import pytest
from PIL import Image

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.jobs.trials import BUDGET
from support import models
from support.files import cli, write

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
BUILT_IN = {
    "0..255": (
        "Value range",
        lambda path: models.with_input_change(DEMO_MODEL, path, times=1 / 255),
    ),
    "-1..1": (
        "Value range",
        lambda path: models.with_input_change(DEMO_MODEL, path, times=0.5, plus=0.5),
    ),
    "ImageNet": (
        "Value range",
        lambda path: models.with_input_change(DEMO_MODEL, path, times=STD, plus=MEAN),
    ),
    "BGR": ("Channel order", lambda path: models.with_input_change(DEMO_MODEL, path, swap=True)),
    "xyxy in pixels": (
        "Box layout",
        lambda path: models.with_rows_mixed(DEMO_MODEL, path, models.corner_boxes),
    ),
    "class offset -1": (
        "Class numbering",
        lambda path: models.with_rows_mixed(DEMO_MODEL, path, models.shifted_classes),
    ),
}


def changes(record, outcome="changed"):
    assert record.diagnosis.inferences <= BUDGET
    return [(check.factor, check.alternative) for check in record.diagnosis.having(outcome)]


def without_names(source, path):
    model = onnx.load(source)
    del model.metadata_props[:]
    onnx.save(model, path)
    return path


def test_a_right_set_up_is_left_alone():
    for dataset in (DEMO_DATASET, DEMO_DATASET / "images"):
        record = edgeviewer.inspect(DEMO_MODEL, dataset)
        assert (record.diagnosis.verdict, changes(record)) == ("fits", [])


@pytest.mark.parametrize("wanted", BUILT_IN)
def test_what_a_model_really_wants_is_found(tmp_path, demo_run, wanted):
    factor, build = BUILT_IN[wanted]
    run = edgeviewer.run(build(tmp_path / "model.onnx"), DEMO_DATASET)
    assert changes(run.run.info.model) == [(factor, wanted)]
    # The shifted model's last class has wrapped round to a slot that has no name.
    assert run.metrics["ap"] == pytest.approx(
        demo_run.metrics["ap"], abs=0.02 if "offset" in wanted else 0.002
    )


def test_two_mistakes_that_hide_each_other(tmp_path, demo_run):
    model = models.with_rows_mixed(
        BUILT_IN["0..255"][1](tmp_path / "a.onnx"), tmp_path / "b.onnx", models.corner_boxes
    )
    assert edgeviewer.run(model, DEMO_DATASET).metrics["ap"] == pytest.approx(
        demo_run.metrics["ap"], abs=0.002
    )


@pytest.mark.parametrize("wanted", ["0..255", "xyxy in pixels"])
def test_without_labels(tmp_path, wanted):
    factor, build = BUILT_IN[wanted]
    assert changes(edgeviewer.inspect(build(tmp_path / "model.onnx"), DEMO_DATASET / "images")) == [
        (factor, wanted)
    ]


def test_the_class_order_of_a_nameless_model_is_learnt(tmp_path, demo_run):
    labels = json.loads((DEMO_DATASET / "annotations.json").read_text())
    for record in (*labels["categories"], *labels["annotations"]):
        key = "category_id" if "bbox" in record else "id"
        record[key] = record[key] * 3 % 11
    dataset = edgeviewer.open_dataset(
        write(tmp_path, {"labels.json": labels}) / "labels.json", images=DEMO_DATASET
    )
    run = edgeviewer.run(without_names(DEMO_MODEL, tmp_path / "model.onnx"), dataset)
    assert run.metrics["ap"] == pytest.approx(demo_run.metrics["ap"])


def test_a_stated_setting_is_kept_and_its_fix_is_offered():
    done = cli("run", "--demo", "--set", "scale=1")
    assert done.status == 1
    assert "your 0..255 looks wrong" in done.out
    assert "--set scale=1/255" in done.out
    assert "AP50" not in done.out


def test_when_nothing_fits_no_ap_is_presented(tmp_path):
    model = models.with_input_change(DEMO_MODEL, tmp_path / "model.onnx", times=-40, plus=9)
    text, data = cli("run", model, DEMO_DATASET), cli("run", model, DEMO_DATASET, "--json").json
    assert (text.status, data["diagnosis"]["verdict"]) == (1, "no-fit")
    assert data["doubt"] in text.out
    assert "AP50" not in text.out


def test_the_answer_is_remembered_by_content(tmp_path):
    model = BUILT_IN["BGR"][1](tmp_path / "a.onnx")
    first = edgeviewer.inspect(model, DEMO_DATASET)
    again = edgeviewer.inspect(shutil.copy(model, tmp_path / "b.onnx"), DEMO_DATASET)
    replaced = edgeviewer.inspect(shutil.copy(DEMO_MODEL, model), DEMO_DATASET)
    assert [one.diagnosis.cached for one in (first, again, replaced)] == [False, True, False]
    assert [one.setup.spec.channels for one in (first, again, replaced)] == ["bgr", "bgr", "rgb"]


def colours(root, per_class=5):
    for name, colour in {
        "red": (200, 60, 60),
        "green": (60, 200, 60),
        "blue": (60, 60, 200),
    }.items():
        (root / name).mkdir(parents=True)
        for index in range(per_class):
            Image.new("RGB", (20, 12), colour).save(root / name / f"{index}.png")
    return root


@pytest.mark.parametrize(("model_batch", "asked"), [(1, 0), (4, 0), ("n", 1), ("n", 4), ("n", 64)])
def test_a_classifier_in_batches_with_a_partial_last_one(tmp_path, model_batch, asked):
    model = models.colour_classifier(
        tmp_path / "model.onnx", model_batch, names=["red", "green", "blue"]
    )
    run = edgeviewer.run(model, colours(tmp_path / "set"), batch=asked, diagnose=False)
    assert (run.protocol, run.metrics, len(run.run.results.done)) == (
        "topk",
        {"top1": 1, "top5": 1},
        15,
    )


def test_top_one_and_top_five_differ_until_the_channels_are_put_right(tmp_path):
    model = models.colour_classifier(tmp_path / "model.onnx", names=["blue", "green", "red"])
    wrong = edgeviewer.run(model, colours(tmp_path / "set"), diagnose=False)
    assert wrong.metrics == {"top1": pytest.approx(1 / 3), "top5": 1}
    assert [one["top1"] for one in wrong.summary()["per_class"]] == [0, 1, 0]
    assert edgeviewer.run(model, tmp_path / "set").metrics["top1"] == 1


@pytest.mark.parametrize("first", [0, 1])
def test_a_list_may_count_classes_from_zero_or_one(tmp_path, first):
    names = ["red", "green", "blue"]
    lines = "".join(
        f"{name}/{i}.png {number}\n" for number, name in enumerate(names, first) for i in range(5)
    )
    dataset = write(colours(tmp_path / "set"), {"val.txt": lines})
    summary = edgeviewer.run(
        models.colour_classifier(tmp_path / "model.onnx", names=names), dataset
    ).summary()
    assert [(one["class"], one["top1"]) for one in summary["per_class"]] == [
        (name, 1) for name in names
    ]

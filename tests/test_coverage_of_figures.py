"""A figure covers what it seems to, or says that it is not sure."""

import csv
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Style
from edgeviewer.core.objects import Detections, PerImage, Truth
from edgeviewer.metrics import latency, misreading
from support import copies, models, oracles
from support.files import cli, coco, many_demo_images, require, write

TRUTH = json.loads((DEMO_DATASET / "annotations.json").read_text())


def exported(run, path, *options):
    done = cli("export", run.run.path, "-o", path, "--overwrite", *options)
    assert done.status == 0, done.err
    if path.suffix == ".csv":
        return list(csv.DictReader(path.read_text().splitlines()))
    return json.loads(path.read_text()) if path.suffix == ".json" else path.read_text()


def test_a_filtered_table_has_the_figures_of_its_images(demo_run, tmp_path):
    everything = exported(demo_run, tmp_path / "all.json")
    ids = {image["id"] for image in TRUTH["images"] if "belt_01" in image["file_name"]}
    part = TRUTH | {
        "images": [image for image in TRUTH["images"] if image["id"] in ids],
        "annotations": [box for box in TRUTH["annotations"] if box["image_id"] in ids],
    }
    found = [box for box in everything if box["image_id"] in ids]
    total = exported(demo_run, tmp_path / "x.csv", "--name", "belt_01")[0]
    assert float(total["ap"]) == pytest.approx(oracles.pycocotools(part, found).stats[0])
    assert total["covers"] == "10 of 36 images"
    assert exported(demo_run, tmp_path / "x.json", "--name", "belt_01") == found
    timings = exported(demo_run, tmp_path / "t.json", "--name", "belt_01", "--format", "timings")
    assert len(timings["images"]) == len(timings["steps"]["infer"]) == 10
    report = exported(demo_run, tmp_path / "x.html", "--name", "belt_01")
    assert f"AP {100 * float(total['ap']):.1f}" in report
    assert "belt_02" not in report
    report = exported(
        demo_run, tmp_path / "x.html", "--name", "belt_01", "--against", demo_run.run.path
    )
    assert "agreement on 10 images" in report


def test_a_class_has_the_same_figures_in_its_own_table(demo_run, tmp_path):
    rows = exported(demo_run, tmp_path / "all.csv")
    assert exported(demo_run, tmp_path / "x.csv", "--class", "nut") == [
        row for row in rows if row["class"] == "nut"
    ]


def test_a_stated_threshold_is_honoured(demo_run, tmp_path):
    everything = exported(demo_run, tmp_path / "all.json")
    assert len(everything) == len(demo_run.found.rows)
    for threshold in (0.25, 0.5):
        wanted = [box for box in everything if box["score"] >= threshold]
        assert exported(demo_run, tmp_path / "x.json", "--threshold", threshold) == wanted
    edgeviewer.export(demo_run, tmp_path / "api.json", "coco", style=Style(threshold=0.5))
    assert json.loads((tmp_path / "api.json").read_text()) == wanted
    total = exported(demo_run, tmp_path / "x.csv", "--threshold", 0.5)[0]
    hits = sum(mark.outcome.name == "HIT" for i in range(36) for mark in demo_run.marks(i, 0.5)) / 2
    assert float(total["precision"]) == pytest.approx(hits / len(wanted))
    assert float(total["recall"]) == pytest.approx(hits / 501)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("convert MODEL -o m.mnn --library absent.so", "absent.so: cannot be read"),
        ("quantize MODEL DATASET -o q.onnx --library absent.so", "absent.so: cannot be read"),
        ("convert MODEL -o m.bin --soc SM8650 --size 64", "--size: has no effect"),
        ("quantize MODEL DATASET -o q.onnx --no-guard --max-drop 2", "--max-drop: has no effect"),
        ("bench MODEL --split val", "--split: has no effect"),
        ("run --demo --backend opencv@f16 --precision bf16", "--precision: has no effect"),
        ("run --demo --iou nan", "not a finite number"),
        ("export RUN -o x.csv --against RUN", "not for a comparison"),
        ("export RUN -o x.csv --mistakes", "--mistakes: has no effect"),
        ("export RUN -o x.html --kind class", "--kind: has no effect"),
        ("export RUN -o x.json --iou 0.9", "--iou: has no effect"),
        ("export RUN -o x.json --fill", "--fill: has no effect"),
        ("export RUN -o out --image belt_001.jpg --image typo.jpg", "typo.jpg: is not an image"),
    ],
)
def test_no_option_is_ignored(demo_run, tmp_path, command, cause):
    places = {"MODEL": DEMO_MODEL, "DATASET": DEMO_DATASET, "RUN": demo_run.run.path}
    done = cli(*(places.get(word, word) for word in command.split()), cwd=tmp_path)
    assert done.status == 2
    assert cause in done.err
    assert list(tmp_path.iterdir()) == []


def test_converting_and_quantising_load_the_library(tmp_path):
    require("openvino")
    options = ["--library", copies.library(tmp_path), "--no-diagnose", "--limit", 4]
    for command in (["convert", "-o", "m.xml"], ["quantize", "-o", "q.onnx", "--no-guard"]):
        assert cli(*command, DEMO_MODEL, DEMO_DATASET, *options, cwd=tmp_path).status == 0
        (tmp_path / "loaded").unlink()


def test_validating_the_fastest_backend(tmp_path):
    require("openvino")
    edgeviewer.convert(DEMO_MODEL, tmp_path / "m.xml")
    options = ["--backend", "fastest", "--against", DEMO_MODEL, "--limit", 2, "--json"]
    done = cli("validate", tmp_path / "m.xml", DEMO_DATASET, *options)
    assert done.json["tested"].startswith("m.xml on OpenVINO")


def shelves(folder, objects, images=1):
    boxes = [[40 * (n % 20), 40 * (n // 20), 30, 30] for n in range(objects)]
    rows = [{"image_id": i + 1, "bbox": box} for i in range(images) for box in boxes]
    names = [f"{i}.png" for i in range(images)]
    truth = coco([row | {"area": 900, "iscrowd": 0} for row in rows], names, size=(800, 800))
    write(folder, dict.fromkeys(names, (800, 800)) | {"labels.json": truth})
    found = [
        row | {"category_id": 1, "score": 0.9 - n % objects / 1000} for n, row in enumerate(rows)
    ]
    return truth, found


def test_the_cap_is_raised_for_crowds_and_stated(tmp_path):
    truth, found = shelves(tmp_path / "set", 250)
    predictions = write(tmp_path, {"found.json": found}) / "found.json"
    raised = cli("score", tmp_path / "set", predictions)
    assert "COCO, up to 1,000 detections" in raised.out
    assert edgeviewer.score(tmp_path / "set", predictions).metrics["ap"] == 1
    usual = cli("score", tmp_path / "set", predictions, "--max-detections", 100, "--json").json
    expected = oracles.pycocotools(truth, found).stats
    assert oracles.as_stats(usual["metrics"]) == pytest.approx(expected)


def test_a_model_keeps_as_many_boxes_as_a_crowd_needs(tmp_path):
    _, found = shelves(tmp_path / "set", 400)
    rows = [[x, y, x + 30, y + 30, 0.9, 0] for x, y, _, _ in (box["bbox"] for box in found)]
    model = models.stub(tmp_path / "m.onnx", [rows], (1, 3, 800, 800), names=["cat"])
    how = {"settings": {"decoder": "yolo-end2end"}, "diagnose": False}
    assert edgeviewer.run(model, tmp_path / "set", **how).metrics["ap"] == 1
    how["settings"]["max_detections"] = 50
    limited = edgeviewer.run(model, tmp_path / "set", **how)
    assert len(limited.found.rows) == 50
    assert "kept 50 boxes of an image with 400" in limited.protocol_title


@pytest.mark.parametrize("cap", [None, 100])
def test_the_interval_belongs_to_the_difference(tmp_path, cap):
    _, found = shelves(tmp_path / "set", 150, images=8)
    fewer = [box for n, box in enumerate(found) if n % 150 < 100]
    write(tmp_path, {"all.json": found, "fewer.json": fewer})
    how = {"max_detections": cap} if cap else {}
    first = edgeviewer.score(tmp_path / "set", tmp_path / "all.json", **how)
    second = edgeviewer.score(tmp_path / "set", tmp_path / "fewer.json")
    difference = edgeviewer.compare(first, second).accuracy[0]
    assert difference.change == pytest.approx(0 if cap else -0.337, abs=0.001)
    assert difference.interval == pytest.approx([difference.change] * 2, abs=1e-6)


@settings(max_examples=15)
@given(seed=st.integers(0, 999), cap=st.sampled_from([1, 7, 100, 130]))
def test_any_cap_matches_pycocotools_and_the_bootstrap(tmp_path_factory, seed, cap):
    folder = tmp_path_factory.mktemp("scene")
    truth, perfect = shelves(folder / "set", 120, images=2)
    chance = np.random.default_rng(seed)
    found = [
        box | {"bbox": (box["bbox"] + chance.uniform(0, 7, 4)).tolist(), "score": score}
        for box, score in zip(perfect * 2, chance.integers(1, 20, 480) / 20, strict=True)
    ]
    found = json.loads(json.dumps(found))
    run = edgeviewer.score(
        folder / "set", write(folder, {"f.json": found}) / "f.json", max_detections=cap
    )
    precision = oracles.pycocotools(truth, found, cap).eval["precision"]
    assert run.metrics["ap"] == pytest.approx(precision[:, :, 0, 0, -1].mean())
    assert run.resampled(np.ones((2, 1)))[1][0] == pytest.approx(run.metrics["ap"], abs=1e-3)


def test_limits_fail_on_a_run_that_covers_less(demo_run, tmp_path):
    def compared(first, second, *limit):
        done = cli(
            "compare", first.run.path, second.run.path, *limit or ("--max-drop", 1), "--json"
        )
        assert done.status == 1
        return " ".join(done.json["failures"])

    single = edgeviewer.run(DEMO_MODEL, DEMO_DATASET, limit=1, diagnose=False)
    assert "lacks or failed on 35" in compared(demo_run, single)
    assert "fewer than 5 images" in compared(single, single)
    assert "fewer than 5 images" in compared(single, demo_run)
    names = ["bolt", *(f"other {letter}" for letter in "abcdefg")]
    forgetful = edgeviewer.run(DEMO_MODEL, DEMO_DATASET, settings={"labels": names}, diagnose=False)
    assert "Accuracy drops by 6" in compared(demo_run, forgetful)
    blind = edgeviewer.run(DEMO_MODEL, DEMO_DATASET, settings={"scale": 0}, diagnose=False)
    assert "in doubt" in compared(blind, blind)
    assert "agreement is unknown" in compared(
        blind, blind, "--min-agreement", 0.9, "--threshold", 1
    )


def test_a_set_up_that_does_not_fit_is_in_doubt_whatever_its_ap(demo_run):

    from edgeviewer.models.diagnosis import Diagnosis

    model = replace(demo_run.run.info.model, diagnosis=Diagnosis("no-fit", True, 0.02, [], 100))
    run = demo_run.run._replace(info=replace(demo_run.run.info, model=model))
    assert "No set-up that was tried fits" in edgeviewer.Evaluation(run).doubt


MISREADINGS = {
    "a few images": (
        "cover only 5 of the 36",
        lambda box: {"image_id": box["image_id"] + 999 * (box["image_id"] > 5)},
    ),
    "a job that died": (
        "cover only 28 of the 36",
        lambda box: {"image_id": box["image_id"] + 999 * (box["image_id"] > 28)},
    ),
    "counted from 2": ("number their classes", lambda box: {"category_id": box["category_id"] + 1}),
    "corners": (
        "as corners",
        lambda box: {
            "bbox": [*box["bbox"][:2], *np.add(box["bbox"][:2], box["bbox"][2:]).tolist()]
        },
    ),
    "shares": ("Hardly a prediction", lambda box: {"bbox": [side / 768 for side in box["bbox"]]}),
}


@pytest.mark.parametrize(("cause", "change"), MISREADINGS.values(), ids=MISREADINGS)
def test_score_doubts_misread_predictions(demo_run, tmp_path, cause, change):
    right = exported(demo_run, tmp_path / "right.json")
    assert not edgeviewer.score(DEMO_DATASET, tmp_path / "right.json").doubt
    write(tmp_path, {"wrong.json": [box | change(box) for box in right]})
    done = cli("score", DEMO_DATASET, tmp_path / "wrong.json", "--json")
    assert done.status == 1
    assert cause in done.json["doubt"]


def test_score_reads_percentages_and_stated_corners_and_notes_gaps(demo_run, tmp_path):
    right = [box for box in exported(demo_run, tmp_path / "x.json") if box["image_id"] != 9]
    corners = MISREADINGS["corners"][1]
    odd = [box | corners(box) | {"score": 100 * box["score"]} for box in right]
    write(tmp_path, {"right.json": right, "odd.json": odd})
    wanted = edgeviewer.score(DEMO_DATASET, tmp_path / "right.json")
    run = edgeviewer.score(DEMO_DATASET, tmp_path / "odd.json", box_layout="xyxy")
    assert run.metrics == pytest.approx(wanted.metrics)
    assert run.found.rows.scores == pytest.approx(wanted.found.rows.scores)
    assert [note.kind for note in run.dataset.notes] == ["scores", "images without predictions"]
    assert not run.doubt


def test_a_second_class_of_one_name_is_in_doubt(demo_run):
    run = demo_run.run
    classes = [*run.info.classes[:7], "bolt", *run.info.classes[8:]]
    info = replace(run.info, classes=classes, known_classes=list(range(7)))
    assert 'two classes called "bolt"' in edgeviewer.Evaluation(run._replace(info=info)).doubt


def test_a_datasets_doubt_and_aliases_are_saved_with_its_run(demo_run, tmp_path):
    exported(demo_run, tmp_path / "x.json")
    dataset = replace(demo_run.dataset, doubt="Its depths differ.", class_aliases={"9": 0})
    edgeviewer.score(dataset, tmp_path / "x.json", tmp_path / "a.evrun")
    opened = edgeviewer.open_run(tmp_path / "a.evrun")
    assert (opened.doubt, opened.dataset.class_aliases) == ("Its depths differ.", {"9": 0})


def test_score_doubts_text_files_whose_classes_count_from_one(demo_run, tmp_path):
    for index, file in enumerate(demo_run.dataset.files):
        found = demo_run.found.of(index)
        centres = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2
        boxes = np.hstack([centres, found.boxes[:, 2:] - found.boxes[:, :2]]) / (768, 512, 768, 512)
        rows = np.column_stack([found.labels + 1, boxes, found.scores])
        np.savetxt(tmp_path / file.replace(".jpg", ".txt"), rows, "%d %f %f %f %f %f")
    run = edgeviewer.score(DEMO_DATASET, tmp_path)
    assert run.metrics["ap"] < 0.05
    assert "count from 0 or 1" in run.doubt


def test_guessed_names_that_are_wrong_are_in_doubt(tmp_path):
    def swap_two(annotation):
        annotation["category_id"] = {1: 4, 4: 1}.get(
            annotation["category_id"], annotation["category_id"]
        )

    model = copies.nameless_model(tmp_path / "m.onnx")
    dataset = copies.dataset(tmp_path / "set", labels=swap_two)
    assert '"bolt" mostly lands on "washer"' in edgeviewer.run(model, dataset, diagnose=False).doubt


def test_exchanged_names_are_in_doubt_and_correct_nothing(tmp_path):
    names = [copies.NAMES[index] for index in (1, 0, 3, 2, 4, 5, 6, 7)]
    run = edgeviewer.run(DEMO_MODEL, DEMO_DATASET, settings={"labels": names})
    assert "exchanged class names" in run.doubt
    assert run.run.info.model.diagnosis.having("changed") == []


@pytest.mark.parametrize("seed", range(20))
def test_a_weak_model_and_its_natural_gaps_are_not_in_doubt(seed):
    random = np.random.default_rng(seed)
    actual = random.choice(3, 300, p=(0.8, 0.1, 0.1))
    favourite = np.where(random.random(300) < random.random(), 1, actual)
    boxes = np.tile([0.0, 0, 1, 1], (300, 1))
    found = PerImage(Detections(boxes, favourite, np.ones(300)), np.arange(300))
    no = np.zeros(300, bool)
    truth = PerImage(Truth(boxes, actual, np.ones(300), no, no), np.arange(300))
    assert misreading.exchanged_classes(found, truth) == []
    assert not misreading.stops_short(random.random(300) < random.uniform(0.3, 1))


def test_a_report_of_one_class_keeps_the_figures_of_all_images(demo_run, tmp_path):
    page = exported(demo_run, tmp_path / "x.html", "--class", "gear", "--threshold", "0.9")
    assert "<b>AP 73.6</b>" in page
    assert "pictures show gear" in page
    page = exported(demo_run, tmp_path / "x.html", "--name", "belt_01")
    assert ", 36 images" in page.partition("To repeat")[2]


def test_exports_state_the_corrections_that_their_figures_need(tmp_path):
    model = models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", swap=True)
    run = edgeviewer.run(model, DEMO_DATASET)
    assert exported(run, tmp_path / "x.csv")[0]["corrections"] == "Channel order: BGR"
    assert "changed from RGB to BGR" in exported(run, tmp_path / "x.html")


def test_a_comparison_says_when_the_images_differ(demo_run, tmp_path):
    dataset = copies.dataset(tmp_path / "set", pixels=copies.grey)
    dataset = edgeviewer.open_dataset(dataset, pixel_range=(0, 4095))
    other = edgeviewer.run(DEMO_MODEL, dataset, diagnose=False)
    caveats = " ".join(edgeviewer.compare(demo_run, other).caveats)
    assert "36 of the images have the same name but other contents" in caveats
    assert "deeper than eight bits" in caveats
    assert "0 to 4095" in exported(other, tmp_path / "x.html")
    assert edgeviewer.compare(demo_run, demo_run).caveats == []


def test_labels_that_were_not_understood_fail_the_job(tmp_path):
    files = {f"{name}.png": (64, 64) for name in "abc"}
    files |= {f"{name}.json": {"regions": [{"x": 1, "y": 2}]} for name in "abc"}
    write(tmp_path, files)
    for command in ("run", "inspect"):
        done = cli(command, DEMO_MODEL, tmp_path)
        assert done.status == 1
        assert "a.json" in done.out


def test_inspect_counts_what_the_dataset_holds():
    command = ["inspect", DEMO_MODEL, DEMO_DATASET, "--no-diagnose"]
    assert "36 images, 501 objects, 8 classes" in cli(*command).out
    counts = cli(*command, "--json").json["dataset"]
    assert [counts[name] for name in ("images", "objects", "classes")] == [36, 501, 8]


def test_there_is_no_precision_without_predictions(demo_run):
    curves = demo_run.findings.curves()
    assert np.isnan(curves.precision[-1])
    assert 0 < curves.best < 1


def test_a_run_has_enough_timings_for_the_percentiles_that_it_quotes(tmp_path):
    images = many_demo_images(tmp_path / "images", 206)
    run = edgeviewer.run(DEMO_MODEL, images, diagnose=False, workers=2)
    times = run.summary()["latency_ms"]
    spreads = [times[mode]["infer"] for mode in ("one_at_a_time", "under_load")]
    assert sum(spread["samples"] for spread in spreads) == 206
    for spread in spreads:
        assert (spread["p99"] is None) == (spread["samples"] < 100)
    assert len(run.timings_ns(run.shows_timings_alone)) >= 100
    assert latency.spread(np.ones(160), batch=16).p90 is None


def test_an_unsure_gain_is_not_called_none():
    steady = np.full(400, 9.0)
    stalled_once = np.r_[np.full(50, 60.0), np.full(350, 3.0)]
    assert latency.speed_verdict(steady, stalled_once) == "3.00× faster"
    assert latency.speed_verdict(steady, np.full(3, 3.0)).startswith("perhaps 3.00× faster")
    assert latency.speed_verdict(steady, steady * 1.01) == "the same speed, within noise"


@pytest.mark.parametrize(("variant", "label"), [("int8", "CPU int8"), ("fp16", "(f16 weights)")])
def test_a_quantised_run_is_labelled_so(tmp_path, variant, label):
    few = edgeviewer.open_dataset(DEMO_DATASET, limit=4)
    edgeviewer.quantize(DEMO_MODEL, few, tmp_path / "q.onnx", variant=variant, max_drop=None)
    run = edgeviewer.run(tmp_path / "q.onnx", few, diagnose=False)
    assert str(run.run.info.model.used).endswith(label)
    assert run.run.info.model.setup.source_of("channels") != "user"


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        ("agpl_ultralytics/yolov8n_int8.onnx", "int8"),
        ("agpl_ultralytics/yolov8n_320.onnx", ""),
        ("agpl_ultralytics/yolov5n-int8.tflite", "int8"),
        ("mobilenet_cls/mobilenet_v2_1.0_224_quant.tflite", "int8"),
        ("mobilenet_cls/mobilenet_v1_0.25_224_1_metadata_1.tflite", ""),
        ("yolox_nano/yolox_nano_float16_quantize.tflite", "f16"),
        ("ultraface/RFB-320-quant-KL-5792.mnn", "int8"),
        ("ultraface/RFB-320.mnn", ""),
    ],
)
def test_the_weights_of_real_files_are_told(data, model, weights):
    from edgeviewer.runtimes.weight_types import weight_type

    assert weight_type(data / "models" / model) == weights


def test_a_classifier_refuses_a_detectors_options(tmp_path):
    model = models.colour_classifier(tmp_path / "m.onnx", names=["red", "green", "blue"])
    with pytest.raises(EdgeviewerError, match="is for detectors"):
        edgeviewer.run(model, DEMO_DATASET / "images", iou=0.5, limit=1)

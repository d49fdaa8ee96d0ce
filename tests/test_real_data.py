"""Third-party models and datasets, against figures published or measured with other tools."""

import json
from pathlib import Path

import numpy as np
import pytest

import edgeviewer
from edgeviewer.jobs.trials import BUDGET
from support.files import cli, objects_of
from support.oracles import as_stats, pycocotools

COCO, VOC = "datasets/coco_val2017_206", "datasets/voc2012_100"
YOLOX = "models/yolox_nano/yolox_nano.onnx"
EXAMPLE = Path(__file__).parents[1] / "docs/examples/fastestdet.py"


def test_yolox_on_coco_and_its_export_in_pycocotools(data, tmp_path):
    metrics = cli("run", data / YOLOX, data / COCO, "-o", tmp_path / "r.evrun", "--json").json[
        "metrics"
    ]
    assert metrics["ap"] == pytest.approx(0.288, abs=0.002)
    cli("export", tmp_path / "r.evrun", "-o", tmp_path / "r.json", "--format", "coco")
    truth, results = (
        json.loads(path.read_text())
        for path in (data / COCO / "annotations/instances_val2017.json", tmp_path / "r.json")
    )
    assert as_stats(metrics) == pytest.approx(pycocotools(truth, results).stats.tolist(), abs=1e-9)


def test_cocoapi_reference(data):
    folder = data / "references/cocoapi_fakebbox100"
    metrics = cli(
        "score",
        folder / "instances_val2014_100.json",
        folder / "instances_val2014_fakebbox100_results.json",
        "--json",
    ).json["metrics"]
    published = [
        0.504581,
        0.696973,
        0.572982,
        0.585626,
        0.519400,
        0.501398,
        0.386813,
        0.593680,
        0.595353,
        0.639811,
        0.566421,
        0.564291,
    ]
    assert list(metrics.values()) == pytest.approx(published, abs=1e-6)


def voc_figures(truth, predictions, iou, **options):
    return [
        100 * edgeviewer.score(truth, predictions, protocol=one, iou=iou, **options).metrics["ap"]
        for one in ("voc12", "voc07")
    ]


def test_padilla_seven_images(data):
    folder = data / "references/padilla_7images"
    assert voc_figures(folder / "groundtruths", folder / "detections", 0.3) == pytest.approx(
        [24.57, 26.84], abs=0.005
    )


@pytest.mark.parametrize("truth", ["gts_vocpascal_format", "gts_coco_format"])
def test_padilla_cats_in_every_encoding(data, truth):
    folder = data / "references/padilla_cats"
    encodings = [*folder.glob("dets_class*"), folder / "dets_coco_format/coco_dets.json"]
    assert len(encodings) == 7
    for found in encodings:
        assert voc_figures(folder / truth, found, 0.5) == pytest.approx(
            [89.58, 88.64], abs=0.005
        ), found
        if "_rel_" not in found.name:  # the published figures are for boxes rounded to pixels
            assert voc_figures(folder / truth, found, 0.75) == pytest.approx(
                [50.97, 49.24], abs=0.005
            )


def test_a_coco_model_on_voc_maps_classes_by_name(data):
    run = edgeviewer.run(data / YOLOX, data / VOC)
    assert (run.protocol, run.classes_left_out, run.accuracy.objects.sum()) == (
        "voc12",
        [],
        273 - 38,
    )
    assert min(one["ap"] for one in run.summary()["per_class"]) > 0.3


def test_a_model_that_knows_none_of_the_classes_gets_no_ap(data):
    done = cli("run", data / YOLOX, data / "datasets/bccd_test", "--limit", 4, "--no-diagnose")
    assert (done.status, "match none of the dataset's" in done.out) == (1, True)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("yolox_nano/yolox_nano_float16_quantize.tflite", 28.8),
        ("nanodet_m/nanodet_m_320.onnx", 24.2),
        ("fastestdet/FastestDet.onnx", 16.3),
        ("ssd_mobilenet_v1/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite", 18.3),
        ("agpl_ultralytics/yolo26n_int8.tflite", 41.3),
        ("agpl_ultralytics/yolov8n_int8.onnx", 38.5),
        ("agpl_ultralytics/yolov8n_320.onnx", 29.7),
        ("agpl_ultralytics/yolov5n-int8.tflite", 26.5),
        ("ov_person_detection/person-detection-retail-0013.xml", 15.1),
        ("mobilenet_cls/mobilenet_v2_1.0_224_quant.tflite", 88.0),
        ("mobilenet_cls/mobilenet_v1_0.25_224_1_metadata_1.tflite", 58.0),
    ],
)
def test_each_model_opens_unaided_under_another_name(data, tmp_path, model, expected):
    source = data / "models" / model
    for path in source.parent.glob(f"{source.stem}.*"):
        (tmp_path / f"anything{path.suffix}").symlink_to(path)
    classifies, script = "_cls" in model, {"script": str(EXAMPLE)} if "fastestdet" in model else {}
    run = edgeviewer.run(
        tmp_path / f"anything{source.suffix}",
        data / ("datasets/imagenet_200" if classifies else COCO),
        settings=script,
        allow_code=True,
    )
    assert 100 * run.metrics[run.accuracy.headline] >= expected - (3 if classifies else 1)
    # The person detector carries no name for its class, which is learnt from the labels.
    assert [check.factor for check in run.run.info.model.diagnosis.having("changed")] == [
        "Class numbering"
    ] * ("person" in model)


def test_raw_ssd_offsets_give_the_boxes_of_the_decoded_model(data):
    images = edgeviewer.open_dataset(data / VOC, limit=20)
    files = ("version-RFB-320.onnx", "version-RFB-320_without_postprocessing.tflite")
    decoded, raw = (
        edgeviewer.run(data / "models/ultraface" / name, images, diagnose=False).found.rows
        for name in files
    )
    assert (decoded.scores > 0.7).sum() > 5
    assert raw.boxes[raw.scores > 0.7] == pytest.approx(
        decoded.boxes[decoded.scores > 0.7], abs=0.05
    )


PLANTED = {
    YOLOX: [
        {"channels": "rgb"},
        {"scale": 1 / 255},
        {"resize": "crop"},
        {"box_layout": "xyxy"},
        {"class_offset": 1},
    ],
    "models/agpl_ultralytics/yolov8n_320.onnx": [
        {"channels": "bgr"},
        {"scale": 1},
        {"box_units": "fractions"},
        {"box_layout": "xywh"},
        {"class_offset": -1},
    ],
    "models/nanodet_m/nanodet_m_320.onnx": [
        {"channels": "rgb"},
        {"mean": 0, "scale": 1},
        {"mean": 0, "scale": 1 / 255},
        {"box_layout": "yxyx"},
        {"class_offset": 1},
    ],
}


@pytest.mark.parametrize(
    ("model", "mistake"), [(model, one) for model, each in PLANTED.items() for one in each], ids=str
)
def test_planted_mistakes_are_named_with_their_fix(data, model, mistake):
    right = edgeviewer.inspect(data / model).setup.spec
    record = edgeviewer.inspect(data / model, data / COCO, settings=mistake)
    diagnosis = record.diagnosis
    assert (len(diagnosis.having("suggested")), diagnosis.having("changed")) == (1, [])
    assert diagnosis.inferences <= BUDGET
    assert record.setup.spec != right
    fixed = record.setup.spec.updated(diagnosis.suggested_settings)
    assert fixed == right or (fixed.resize != "crop" and "resize" in mistake)


def test_confidence_does_not_mislead_the_check_without_labels(data):
    model, images = data / "models/agpl_ultralytics/yolov8n_320.onnx", data / COCO / "val2017"
    assert {check.outcome for check in edgeviewer.inspect(model, images).diagnosis.checks} == {
        "kept"
    }
    assert edgeviewer.inspect(
        model, images, settings={"scale": 1}
    ).diagnosis.suggested_settings == {"scale": [1 / 255]}


@pytest.mark.parametrize("protocol", ["coco", "voc07", "voc12"])
def test_every_label_format_gives_the_same_ap(data, protocol):
    folder = data / "references/voc2012_100_formats"
    names = (
        "coco_format_v1",
        "coco_format_v2",
        "cvat_format",
        "imagenet_format",
        "openimages_format",
        "yolo_format",
    )
    datasets = [edgeviewer.open_dataset(folder / "gts" / name, images=data / VOC) for name in names]
    assert [(len(one), len(one.truth.rows)) for one in datasets] == [(100, 273)] * len(names)
    figures = [
        edgeviewer.score(one, folder / "dets/abs_xywh", protocol=protocol).metrics["ap"]
        for one in datasets
    ]
    assert figures == pytest.approx([figures[0]] * len(names), abs=1e-4)
    assert figures[0] > 0.3
    labelme = objects_of(edgeviewer.open_dataset(folder / "gts/labelme_format", images=data / VOC))
    assert labelme == {file: objects_of(datasets[0])[file] for file in labelme}


def test_coco128_yolo_and_coco_labels_are_the_same_boxes(data):
    yolo, coco = (
        edgeviewer.open_dataset(data / "datasets/coco128_yolo", split=name)
        for name in ("train", "train2017")
    )
    assert (yolo.format, coco.format, len(yolo.truth.rows)) == ("YOLO", "COCO", 929)
    assert [note.kind for note in yolo.notes].count("orphan label") == 2
    for index, file in enumerate(yolo.files):
        ours, theirs = yolo.truth.of(index), coco.truth.of(coco.files.index(file))
        theirs = theirs[~theirs.crowd]
        distances = np.abs(ours.boxes[:, None] - theirs.boxes).max(axis=2) + (
            ours.labels[:, None] != theirs.labels
        )
        assert len(ours) == len(theirs)
        assert (distances.min(axis=1, initial=1) < 0.01).all()


@pytest.mark.parametrize(
    ("folder", "format_name", "images"),
    [
        ("references/datumaro_formats/coco_dataset", "COCO", 1),
        ("references/datumaro_formats/cvat_dataset/for_images/export_project", "CVAT", 2),
        ("references/datumaro_formats/cvat_dataset/for_images/export_task", "CVAT", 2),
        ("references/datumaro_formats/labelme_dataset", "PASCAL VOC", 1),
        ("references/datumaro_formats/roboflow_dataset/coco", "COCO", 1),
        ("references/datumaro_formats/roboflow_dataset/createml", "Create ML", 1),
        ("references/datumaro_formats/roboflow_dataset/voc", "PASCAL VOC", 1),
        ("references/datumaro_formats/roboflow_dataset/yolo", "YOLO", 1),
        ("references/datumaro_formats/yolo_dataset/annotations", "YOLO", 1),
        ("references/datumaro_formats/yolo_dataset/labels", "YOLO", 1),
        ("references/datumaro_formats/yolo_dataset/strict", "YOLO", 1),
        ("datasets/labelme_3", "LabelMe", 3),
        ("datasets/bccd_test", "PASCAL VOC", 72),
        ("datasets/imagenet_200/images", "class folders", 200),
    ],
)
def test_other_tools_exports_open(data, folder, format_name, images):
    dataset = edgeviewer.open_dataset(data / folder)
    assert (dataset.format, len(dataset), dataset.bad_labels) == (format_name, images, {})
    splits = [edgeviewer.open_dataset(data / folder, split=name) for name in dataset.splits]
    assert all(one.path(index).is_file() for one in splits for index in range(len(one)))
    assert sum(len(one.truth.rows) for one in splits) > 0

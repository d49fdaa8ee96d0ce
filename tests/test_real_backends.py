"""Third-party models on each runtime."""

import os

import pytest

import edgeviewer
from support import models
from support.files import assert_same_detections, cli, require, write

COCO, YOLOX = "datasets/coco_val2017_206", "models/yolox_nano/yolox_nano.onnx"


@pytest.mark.parametrize("runtime", ["openvino", "mnn", "ncnn", "opencv", "litert"])
def test_yolox_has_the_same_ap_everywhere(data, runtime):
    require(runtime)
    model = YOLOX.replace(".onnx", "_float16_quantize.tflite") if runtime == "litert" else YOLOX
    assert edgeviewer.run(data / model, data / COCO, backend=runtime, diagnose=False).metrics[
        "ap"
    ] == pytest.approx(0.2877, abs=0.002)


def test_mobilenet_agrees_on_arm_nn(data):
    require("armnn")
    model, images = (
        data / "models/mobilenet_cls/mobilenet_v1_0.25_224_1_metadata_1.tflite",
        edgeviewer.open_dataset(data / "datasets/imagenet_200", limit=6),
    )
    ours, theirs = (
        edgeviewer.run(model, images, backend=one, diagnose=False)
        for one in ("armnn:GpuAcc,CpuAcc,CpuRef", "litert")
    )
    assert ours.found.rows.labels.tolist() == theirs.found.rows.labels.tolist()
    assert ours.found.rows.scores == pytest.approx(theirs.found.rows.scores, abs=1e-4)
    assert ours.run.info.model.used.device == "CpuRef"


@pytest.fixture
def opencv4():
    return os.environ.get("EDGEVIEWER_OPENCV4_PYTHON") or pytest.skip(
        "EDGEVIEWER_OPENCV4_PYTHON names no Python with OpenCV 4"
    )


def test_darknet_through_opencv_4(data, opencv4):
    model = data / "models/yolo_fastest_darknet/yolo-fastest-1.1.weights"
    assert "backends --use opencv=" in cli("inspect", model).err
    metrics = cli("run", model, data / COCO, "--python", opencv4, "--json").json["metrics"]
    assert (metrics["ap"], metrics["ap50"]) == pytest.approx((0.124, 0.233), abs=0.01)


def test_caffe_through_opencv_4(tmp_path, opencv4):
    description = (
        'input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 }\nlayer { name: "p" type: '
        '"Pooling" bottom: "data" top: "p"\npooling_param { pool: AVE global_pooling: true } }'
    )
    write(tmp_path, {"m.prototxt": description, "m.caffemodel": b"\n\x01m", "a.png": (20, 20)})
    found = cli(
        "run",
        tmp_path / "m.caffemodel",
        tmp_path / "a.png",
        "--python",
        opencv4,
        "--set",
        "mean=0,0,100",
        "--set",
        "scale=1/255",
        "--json",
    ).json
    assert [one["score"] for one in found["detections"]] == pytest.approx(
        [128 / 255, 128 / 255, 28 / 255], abs=1e-5
    )


def test_yolox_in_two_stages(data, tmp_path):
    require("openvino")
    models.split_in_two(data / YOLOX, tmp_path)
    images = edgeviewer.open_dataset(data / COCO, limit=30)
    staged, whole = (
        edgeviewer.run(one, images, diagnose=False)
        for one in (models.stages_spec(tmp_path, "openvino", "onnxruntime"), data / YOLOX)
    )
    assert_same_detections(staged, whole)


@pytest.mark.parametrize(
    "model", ["ov_person_detection/person-detection-retail-0013.xml", "yunet/yunet_n_dynamic.onnx"]
)
@pytest.mark.parametrize(
    "size", [{"width": 448, "height": 384}, {"resize": "native"}], ids=["chosen", "native"]
)
def test_reshaped_and_in_batches(data, model, size):
    require("openvino")
    images = edgeviewer.open_dataset(data / "datasets/voc2012_100", limit=14)
    single, batched = (
        edgeviewer.run(data / "models" / model, images, settings=size, batch=batch, diagnose=False)
        for batch in (1, 4)
    )
    assert next(iter(batched.run.info.model.shapes.values()))[0] == 4
    assert (single.found.rows.scores > 0.5).sum() >= 3
    assert_same_detections(single, batched)


def test_ultraface_on_mnn(data):
    require("mnn")
    folder, images = (
        data / "models/ultraface",
        edgeviewer.open_dataset(data / "datasets/voc2012_100", limit=30),
    )
    raw, decoded = (
        edgeviewer.run(folder / name, images, diagnose=False)
        for name in ("RFB-320.mnn", "version-RFB-320.onnx")
    )
    assert raw.run.info.model.setup.spec.decoder == "ssd"
    assert_same_detections(raw, decoded, least=0.3)
    failed = cli("run", folder / "RFB-320-quant-KL-5792.mnn", data / COCO)
    assert (failed.status, "RFB-320-quant-KL-5792.mnn: MNN cannot" in failed.err) == (2, True)

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from support import models
from support.files import assert_same_detections, cli, require, write


@pytest.mark.parametrize("runtimes", ["onnxruntime openvino", "mnn onnxruntime", "opencv ncnn"])
def test_two_stages_on_two_runtimes_give_the_whole_models_detections(tmp_path, demo_run, runtimes):
    for runtime in runtimes.split():
        require(runtime)
    assert len(models.split_in_two(DEMO_MODEL, tmp_path, 0.3)) > 1
    run = edgeviewer.run(models.stages_spec(tmp_path, *runtimes.split()), DEMO_DATASET)
    assert_same_detections(run, demo_run)
    reopened = edgeviewer.open_run(run.run.path)
    assert [used.runtime for _, used in reopened.run.info.model.used.stages] == runtimes.split()
    times = reopened.summary()["latency_ms"]["one_at_a_time"]
    assert times["stage backbone"]["mean"] + times["stage head"]["mean"] == pytest.approx(
        times["infer"]["mean"]
    )


def full_hd_stages(folder):
    """A backbone with three outputs, and a detector that takes them under other names."""
    strides, grids = (
        (8, 16, 32),
        {stride: (1, 3, -(-1080 // stride), 1920 // stride) for stride in (8, 16, 32)},
    )
    pools = [
        helper.make_node("MaxPool", ["image"], [f"p{s}"], kernel_shape=[1, 1], strides=[s, s])
        for s in strides
    ]
    models.save_graph(
        folder / "backbone.onnx",
        pools,
        {"image": ("float32", (1, 3, 1080, 1920))},
        {f"p{s}": ("float32", grids[s]) for s in strides},
    )
    flat = [helper.make_node("Reshape", [f"in{s}", "column"], [f"c{s}"]) for s in strides]
    nodes = [
        *flat,
        helper.make_node("Concat", [f"c{s}" for s in strides], ["lit"], axis=1),
        helper.make_node("Mul", ["lit", "row"], ["rows"]),
    ]
    row = np.zeros(85, np.float32)
    row[:5], row[5 + 2] = (100, 200, 50, 80, 0.95), 0.98
    inputs = {f"in{s}": ("float32", grids[s]) for s in strides}
    models.save_graph(
        folder / "detector.onnx",
        nodes,
        inputs,
        {"rows": ("float32", (1, 127_800, 85))},
        {"column": [1, -1, 1], "row": row},
    )
    wiring = 'inputs = { in8 = "p8", in16 = "p16", in32 = "p32" }'
    return (
        'box_layout = "xywh"\nbox_units = "pixels"\nmin_score = 0.9\nnms_iou = 0.5\n'
        '[[stages]]\nname = "backbone"\nfile = "backbone.onnx"\n'
        f'[[stages]]\nname = "detector"\nfile = "detector.onnx"\n{wiring}\n'
    )


def test_yolov3_at_full_hd_in_stages(tmp_path):
    image = Image.new("RGB", (1920, 1080))
    image.paste((255, 255, 255), (0, 0, 64, 64))
    image.save(tmp_path / "frame.png")
    spec = full_hd_stages(tmp_path)
    write(tmp_path, {"yolo.toml": spec, "unwired.toml": spec.rpartition("inputs")[0]})
    found = cli("run", tmp_path / "yolo.toml", tmp_path / "frame.png", "--json").json["detections"]
    assert found == [{"class": "car", "score": pytest.approx(0.931), "box": [100, 200, 150, 280]}]
    assert (
        "has no tensor in8 for the stage detector" in cli("inspect", tmp_path / "unwired.toml").err
    )


def pooling_classifier(path, merges=False):
    nodes = [
        helper.make_node("GlobalAveragePool", ["image"], ["means"]),
        helper.make_node("Reshape", ["means", "shape"], ["logits"]),
    ]
    shapes = {"image": ("float32", (1, 3, 8, 8))}, {"logits": ("float32", (1, 3))}
    return models.save_graph(path, nodes, *shapes, {"shape": [1, -1] if merges else [-1, 3]})


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", "mnn", "opencv"])
def test_a_fixed_model_is_reshaped_and_batches_change_nothing(tmp_path, runtime):
    require(runtime)
    model, dataset = (
        pooling_classifier(tmp_path / "m.onnx"),
        edgeviewer.open_dataset(DEMO_DATASET / "images", limit=7),
    )
    runs = [
        edgeviewer.run(
            model,
            dataset,
            backend=runtime,
            batch=batch,
            settings={"width": 40, "height": 24},
            diagnose=False,
        )
        for batch in (1, 3)
    ]
    assert runs[1].run.info.model.shapes == {"image": (3, 3, 24, 40), "logits": (3, 3)}
    assert runs[1].found.rows.scores == pytest.approx(runs[0].found.rows.scores, abs=1e-5)
    own_size = edgeviewer.run(
        model, dataset, backend=runtime, settings={"resize": "native"}, diagnose=False
    )
    assert own_size.run.info.model.shapes["image"] == (1, 3, 512, 768)


def test_a_graph_that_would_mix_a_batch_is_refused(tmp_path):
    with pytest.raises(
        EdgeviewerError, match=r"cannot be reshaped to 8x8 in batches of 2.*mixes the images"
    ):
        edgeviewer.run(pooling_classifier(tmp_path / "m.onnx", merges=True), DEMO_DATASET, batch=2)

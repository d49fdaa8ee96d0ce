import numpy as np
import onnx
import pytest
from onnxruntime import quantization

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from edgeviewer.core.images import read_image
from edgeviewer.jobs.guard import divide
from edgeviewer.models.preprocess import fit
from edgeviewer.runtimes.ranges import least_error
from support.files import cli, write


@pytest.mark.parametrize(("variant", "size"), [("int8", 0.4), ("qnn", 0.4), ("fp16", 0.55)])
def test_the_demo_keeps_its_accuracy(tmp_path, demo_run, variant, size):
    output = tmp_path / "small.onnx"
    done = cli("quantize", DEMO_MODEL, DEMO_DATASET, "-o", output, "--variant", variant, "--json")
    assert (done.status, done.json["met"]) == (0, True)
    assert output.stat().st_size == done.json["after"]["bytes"] < size * DEMO_MODEL.stat().st_size
    run = edgeviewer.run(output, DEMO_DATASET)
    assert run.metrics["ap"] > demo_run.metrics["ap"] - 0.015
    assert edgeviewer.compare(demo_run, run).caveats == []
    assert "already exists" in cli("quantize", DEMO_MODEL, DEMO_DATASET, "-o", output).err


def test_a_budget_that_cannot_be_met_is_said(tmp_path):
    output = tmp_path / "m.onnx"
    done = cli("quantize", DEMO_MODEL, DEMO_DATASET, "-o", output, "--max-drop", 0, "--limit", 4)
    assert (done.status, "cannot be met" in done.out) == (1, True)
    with pytest.raises(EdgeviewerError, match="already quantised"):
        edgeviewer.quantize(output, DEMO_DATASET, tmp_path / "again.onnx")


def test_without_labels_agreement_decides(tmp_path, demo_run):
    write(tmp_path, {f"in/{i}.jpg": demo_run.dataset.path(i).read_bytes() for i in range(12)})
    result = edgeviewer.quantize(DEMO_MODEL, tmp_path / "in", tmp_path / "m.onnx").summary()
    assert (result["met"], result["metric"], result["check_images"]) == (True, None, 9)
    assert result["agreement"] >= 0.85


def test_calibration_and_check_share_no_image(demo_run):
    calibration, check = divide(demo_run.dataset)
    assert sorted(calibration + check) == list(range(len(demo_run.dataset)))


def test_a_rare_extreme_is_given_up_but_a_common_one_is_not():
    counts = np.zeros(1024)
    counts[:100], counts[-1] = 1e7, 1
    assert least_error(counts, (0, 10))[1] < 3
    assert least_error(np.ones(1024), (0, 10))[1] == 10


@pytest.mark.parametrize("name", ["yolox_nano/yolox_nano", "agpl_ultralytics/yolov8n_320"])
def test_naive_quantisation_fails_and_its_worst_layer_matters(data, tmp_path, name):
    model, images = data / f"models/{name}.onnx", data / "datasets/coco128_yolo"
    dataset, setup = edgeviewer.open_dataset(images), edgeviewer.inspect(model).setup
    pictures = [fit(read_image(dataset.path(i), False), setup.spec)[0] for i in range(8)]
    order = slice(None, None, -1 if setup.spec.channels == "rgb" else 1)
    tensors = [np.float32(one[None, ..., order] * setup.spec.scale[0]) for one in pictures]

    class Reader:
        def __init__(self):
            feeds = ({setup.inputs[0].name: one.transpose(0, 3, 1, 2)} for one in tensors)
            self.get_next = lambda: next(feeds, None)

    def validated(*in_float):
        graph, output = onnx.load(model).graph, tmp_path / "naive.onnx"
        made = {name for node in graph.node if node.name in in_float for name in node.output}
        # A tensor stays in float only if its readers do too.
        readers = [node.name for node in graph.node if made & set(node.input)]
        quantization.quantize_static(
            model, output, Reader(), nodes_to_exclude=[*in_float, *readers]
        )
        return edgeviewer.validate(output, images, model, limit=4, layers=True)

    naive = validated()
    assert not naive.passed
    repaired = validated(naive.worst_layers[0].layer)
    before, after = (np.mean([one.drift for one in r.layers]) for r in (naive, repaired))
    assert after < before - 0.01 or repaired.agreement > naive.agreement + 0.1

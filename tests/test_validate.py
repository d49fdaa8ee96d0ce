import csv
import math
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from onnx import helper

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from edgeviewer.metrics.tensors import Distance
from support import models
from support.files import cli, require

A, B = np.float32([[1, 2, 3]]), np.float32([[4, 0, 1]])


def distance(tested, reference):
    (result := Distance()).add(np.asarray(tested), np.asarray(reference))
    return result


def test_figures_worked_out_by_hand():
    one = distance([[3.0, 4], [0, 1]], [[4.0, 3], [0, 2]])
    assert one.similarity == pytest.approx(26 / math.sqrt(26 * 29))
    assert (one.sqnr, one.sqnr_db) == pytest.approx((29 / 3, 9.8528), abs=1e-4)
    assert (one.pixel_accuracy, one.largest_error) == (0.5, 1)
    assert distance(np.uint8([0, 255]), np.uint8([255, 0])).largest_error == 255


@pytest.mark.parametrize(
    ("tested", "reference", "passes"),
    [
        (np.zeros(4), np.zeros(4), True),
        (np.zeros(4), np.ones(4), False),
        (np.zeros(0), np.zeros(0), False),
        (np.full(4, np.nan), np.full(4, np.nan), False),
        (np.full(4, 2.0), np.ones(4), False),
        (np.ones(5), np.ones(4), False),
        (np.int8([1, -100]), np.int8([1, -100]), True),
        (
            np.arange(24.0).reshape(1, 2, 3, 4).transpose(0, 2, 3, 1),
            np.arange(24.0).reshape(1, 2, 3, 4),
            True,
        ),
    ],
)
def test_verdicts_on_dumped_tensors(tmp_path, tested, reference, passes):
    for name, tensor in (("a", tested), ("b", reference)):
        np.save(tmp_path / name, tensor)
    done = cli("validate", tmp_path / "a.npy", tmp_path, "--against", tmp_path / "b.npy", "--json")
    assert (done.status, done.json["passed"]) == (0 if passes else 1, passes)


@pytest.fixture
def two_by_two(tmp_path):
    """A model of two inputs and two outputs, and a folder of inputs."""
    kind = ("float32", (1, 3))
    nodes = [
        helper.make_node("Add", ["a", "b"], ["sum/0"]),
        helper.make_node("Mul", ["a", "b"], ["product"]),
    ]
    (inputs := tmp_path / "in").mkdir()
    (tmp_path / "gold" / "0").mkdir(parents=True)
    A.tofile(inputs / "input_0_0.raw")
    np.save(inputs / "input_0_1", B)
    shapes = {"a": kind, "b": kind}, {"sum/0": kind, "product": kind}
    return models.save_graph(tmp_path / "m.onnx", nodes, *shapes), inputs, tmp_path / "gold"


@pytest.mark.parametrize(
    "names",
    [
        ("0/sum_0.npy", "0/product.npy"),
        ("output_0_0.raw", "OUTPUT_0_1.RAW"),
        ("model_out_sum_0", "model_out_product"),
    ],
)
def test_golden_files_as_reference_or_under_test(two_by_two, names):
    model, inputs, gold = two_by_two

    def store(*tensors):
        for name, tensor in zip(names, tensors, strict=True):
            np.save(gold / name, tensor) if name.endswith("npy") else tensor.tofile(gold / name)

    store(A + B, A * B)
    assert edgeviewer.validate(model, inputs, gold).passed
    assert edgeviewer.validate(gold, inputs, model).passed
    store(A + B, A - B)
    (failure,) = edgeviewer.validate(model, inputs, gold).failures
    assert failure.startswith("product: its similarity")
    store(A + B, A[:, :2])
    assert cli("validate", model, inputs, "--against", gold).status in (1, 2)
    (gold / names[1]).unlink()
    with pytest.raises(EdgeviewerError, match="has no output product"):
        edgeviewer.validate(model, inputs, gold)


def test_golden_files_at_a_url(two_by_two, monkeypatch):
    model, inputs, gold = two_by_two
    np.save(gold / "sum_0", A + B)
    np.save(gold / "product", A * B)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=gold)) as server:
        threading.Thread(target=server.serve_forever).start()
        done = cli("validate", model, inputs, "--against", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert done.status == 0, done.err


def test_a_pickle_is_not_loaded(two_by_two):
    model, inputs, gold = two_by_two
    np.save(gold / "sum_0", np.array([{}], object))
    with pytest.raises(EdgeviewerError, match="is not the tensor expected"):
        edgeviewer.validate(model, inputs, gold)


def test_a_head_without_scores_fails_and_is_logged(tmp_path):
    model = models.with_rows_mixed(DEMO_MODEL, tmp_path / "m.onnx", models.no_scores)
    common = DEMO_DATASET, "--against", DEMO_MODEL, "--limit", 2, "--log", tmp_path / "log.csv"
    done = cli("validate", model, *common, "--json")
    outputs = {one["name"]: one for one in done.json["outputs"]}
    assert outputs["output0"]["similarity"] > 0.99999
    assert [name for name, one in outputs.items() if not one["passed"]] == ["output0:scores"]
    assert (done.status, done.json["agreement"]) == (1, 0)
    assert cli("validate", DEMO_MODEL, *common).status == 0
    header, *rows = csv.reader((tmp_path / "log.csv").read_text().splitlines())
    assert header == ["output_name", "similarity", "sqnr", "pixel_accuracy"]
    assert [float(row[1]) for row in rows if row[0] == "output0:scores"] == [0, 1]


@pytest.mark.parametrize("position", [0, 4, 9, 13])
def test_the_damaged_layer_is_named(tmp_path, position):
    layer = models.with_weights_damaged(DEMO_MODEL, model := tmp_path / "m.onnx", position)
    result = edgeviewer.validate(model, DEMO_DATASET, DEMO_MODEL, limit=2, layers=True)
    assert result.worst_layers[0].layer == layer


@pytest.mark.parametrize("runtime", ["openvino", "mnn"])
def test_inner_tensors_are_the_same_on_each_runtime(tmp_path, runtime):
    require(runtime)
    common = "validate", DEMO_MODEL, DEMO_DATASET, "--limit", 1, "--dump"
    layers = cli(*common, tmp_path / "ours", "--backend", runtime, "--layers", "--json").json[
        "layers"
    ]
    assert len(layers) > 20
    assert max(one["drift"] for one in layers) < 0.01
    assert cli(*common, tmp_path / "theirs").status == 0
    ours, theirs = (
        {path.name: np.load(path) for path in (tmp_path / side).rglob("*.npy")}
        for side in ("ours", "theirs")
    )
    shared = [name for name in ours.keys() & theirs.keys() if "Add" in name or "Sigm" in name]
    assert len(shared) > 3
    for name in shared:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-2)
    assert "already holds files" in cli(*common, tmp_path / "ours").err


def test_a_dump_as_text(two_by_two, tmp_path):
    model, inputs, _ = two_by_two
    cli("validate", model, inputs, "--dump", tmp_path / "dump", "--dump-format", "txt")
    assert np.loadtxt(tmp_path / "dump/0/sum_0.txt").tolist() == [5, 2, 4]


def test_tflite_against_onnx_with_its_inner_tensors(data, tmp_path):
    require("litert")
    folder = data / "models/yolox_nano"
    done = cli(
        *(
            "validate",
            folder / "yolox_nano_float16_quantize.tflite",
            data / "datasets/coco128_yolo",
        ),
        *("--against", folder / "yolox_nano.onnx", "--limit", 1, "--dump", tmp_path, "--json"),
    )
    assert (done.status, done.json["agreement"] > 0.97) == (0, True)
    assert len(list(tmp_path.rglob("*.npy"))) > 200


def test_a_model_without_an_image_input_cannot_be_run_on_images(two_by_two):
    with pytest.raises(EdgeviewerError, match="takes no image"):
        edgeviewer.run(two_by_two[0], DEMO_DATASET)

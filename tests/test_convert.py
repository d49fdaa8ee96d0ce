import io
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from edgeviewer.jobs import hub
from edgeviewer.jobs.engine import Channel
from edgeviewer.runtimes import wire
from support import copies, models
from support.files import assert_same_detections, cli, require

RUNTIME_OF = {".mnn": "mnn", ".xml": "openvino", ".param": "ncnn"}


@pytest.mark.parametrize("suffix", RUNTIME_OF)
def test_what_was_diagnosed_travels_with_a_converted_model(tmp_path, demo_run, suffix):
    require(RUNTIME_OF[suffix])
    source = models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", times=1 / 255)
    done = cli(
        "convert", source, DEMO_DATASET, "-o", output := tmp_path / "out" / f"new{suffix}", "--json"
    )
    assert (done.status, done.json["agrees"]) == (0, True)
    assert sorted(done.json["files"]) == sorted(map(str, output.parent.iterdir()))
    assert_same_detections(edgeviewer.run(output, DEMO_DATASET, diagnose=False), demo_run)
    assert "already exists" in cli("convert", source, "-o", output).err


def test_a_mistranslated_graph_is_never_run_as_if_it_were_right(tmp_path):
    require("ncnn")
    source = models.with_input_change(
        DEMO_MODEL, tmp_path / "m.onnx", swap=True
    )  # pnnx botches Gather
    done = cli("run", source, DEMO_DATASET, "--backend", "ncnn", "--set", "channels=bgr", "--json")
    assert "gives other answers once converted" in done.err or done.json["metrics"]["ap"] > 0.73
    converted = cli("convert", source, DEMO_DATASET, "-o", tmp_path / "m.param")
    assert (converted.status, "DIFFER" in converted.out) == (
        (1, True) if done.status else (0, False)
    )


def test_picking_a_runtime_converts_once(home):
    require("mnn")
    assert edgeviewer.inspect(DEMO_MODEL, backend="mnn").setup.source_of("labels") == "file"
    (made,) = home.rglob("*.mnn")
    before = made.stat().st_mtime_ns
    edgeviewer.inspect(DEMO_MODEL, backend="mnn")
    assert [path.stat().st_mtime_ns for path in home.rglob("*.mnn")] == [before]


@pytest.mark.parametrize("suffix", [".mnn", ".param", ".tflite"])
def test_a_conversion_that_fails_writes_nothing(tmp_path, suffix):
    require(RUNTIME_OF.get(suffix, "onnxruntime"))
    nodes = [
        helper.make_node("Hardmax", ["image"], ["peaks"]),
        helper.make_node("Det", ["peaks"], ["logits"]),
    ]
    source = models.save_graph(
        tmp_path / "m.onnx",
        nodes,
        {"image": ("float32", (1, 3, 8, 8))},
        {"logits": ("float32", (1, 3))},
    )
    with pytest.raises(EdgeviewerError, match=r"m\.onnx: .*converted"):
        edgeviewer.convert(source, tmp_path / f"new{suffix}")
    assert list(tmp_path.iterdir()) == [source]


@pytest.fixture(scope="module")
def pytorch_demo(tmp_path_factory):
    require("pytorch")
    return models.demo_in_pytorch(tmp_path_factory.mktemp("pytorch"))


@pytest.mark.parametrize("source", [".pt", ".pt2"])
@pytest.mark.parametrize("target", [None, ".onnx", ".pte"])
def test_the_demo_agrees_through_pytorch(pytorch_demo, demo_run, tmp_path, source, target):
    require("executorch" if target == ".pte" else "pytorch")
    model = pytorch_demo[source]
    if target:
        model = tmp_path / f"new{target}"
        assert edgeviewer.convert(pytorch_demo[source], model, DEMO_DATASET, allow_code=True).agrees
    assert_same_detections(
        edgeviewer.run(model, DEMO_DATASET, allow_code=not target, diagnose=False), demo_run
    )


def test_a_pytorch_file_needs_consent(tmp_path):
    (tmp_path / "m.pt").write_bytes(b"")
    for arguments in (
        ["inspect"],
        ["bench"],
        ["convert", "-o", tmp_path / "m.onnx"],
        ["inspect", "--backend", "onnxruntime"],
    ):
        assert "--allow-code" in cli(*arguments, tmp_path / "m.pt").err


def test_another_python_is_remembered_and_not_trusted_from_a_run_file(tmp_path):
    assert "cannot be started" in cli("backends", "--use", f"onnxruntime={tmp_path}/absent").err
    assert (
        cli("backends", "--use", f"onnxruntime={sys.executable}", "--json").json["backends"][0][
            "python"
        ]
        == sys.executable
    )
    cli("backends", "--use", "onnxruntime=")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/a.jpg").symlink_to(DEMO_DATASET / "images/belt_001.jpg")
    (tmp_path / "set/b.jpg").write_bytes(b"")
    cli("run", DEMO_MODEL, tmp_path / "set", "--python", sys.executable, "-o", tmp_path / "r.evrun")
    assert "--allow-code" in cli("run", "--resume", "-o", tmp_path / "r.evrun").err


@pytest.mark.parametrize("layout", [["|O", [1]], ["<f4", [2**40]], ["<f4", [-1]]])
def test_a_workers_word_on_sizes_and_types_is_not_taken(layout):
    header = json.dumps({"tensors": [["x", *layout]]}).encode()
    with pytest.raises(ValueError, match="impossible"):
        wire.receive(io.BytesIO(b"EVW1" + len(header).to_bytes(4) + header))


def test_tensors_cross_the_wire_whole():
    tensors, pipe = (
        {
            "a": np.arange(6.0).reshape(2, 3).T,
            "none": np.zeros((0, 4), np.int64),
            "one": np.array(True),
        },
        io.BytesIO(),
    )
    wire.send(pipe, {"é": 1}, tensors)
    np.testing.assert_equal(wire.receive(io.BytesIO(pipe.getvalue())), ({"é": 1}, tensors))
    with pytest.raises(EOFError):
        wire.receive(io.BytesIO(pipe.getvalue()[:-1]))


@pytest.mark.parametrize(
    ("files", "named", "expected"),
    [
        (
            "a.md onnx/model.onnx onnx/model.onnx_data onnx/model_q4.onnx",
            "",
            ("onnx/model.onnx", ["onnx/model.onnx"]),
        ),
        ("a.xml a.bin b.xml b.bin", "b.xml", ("b.xml", ["b.xml", "b.bin"])),
        (
            "config.json model.safetensors code.py weights.pt",
            "",
            (
                "",
                [
                    "model.safetensors",
                    "config.json",
                    "preprocessor_config.json",
                    "metadata.yaml",
                    "labels.txt",
                ],
            ),
        ),
    ],
)
def test_only_what_is_needed_is_taken_from_a_hub(files, named, expected):
    assert hub.choose_files("hf://a/b", files.split(), named) == expected


def test_the_weights_that_a_graph_names_are_taken_from_a_hub(tmp_path, monkeypatch):
    client = pytest.importorskip("huggingface_hub")
    remote, local = tmp_path / "remote", tmp_path / "local"
    copies.with_external_weights(remote / "onnx/model.onnx", "weights/part.bin")
    (remote / "onnx/unused.bin").write_bytes(b"not needed")
    files = [path.relative_to(remote).as_posix() for path in copies.contents(remote)]

    def download(repository, allow_patterns, local_files_only):
        for name in allow_patterns:
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(remote / name, local / name)
        return local

    monkeypatch.setattr(client, "list_repo_files", lambda repository: files)
    monkeypatch.setattr(client, "snapshot_download", download)
    model = hub._fetch(Path("hf://a/b"), Channel(io.BytesIO()))
    assert set(copies.contents(local)) == {model, local / "onnx/weights/part.bin"}


@pytest.mark.skipif(
    "EDGEVIEWER_TORCH_PYTHON" not in os.environ, reason="opt-in: it downloads models"
)
@pytest.mark.parametrize(
    ("address", "dataset", "least"),
    [
        ("timm/resnet18.a1_in1k", "imagenet_200", 0.75),
        ("microsoft/resnet-50", "imagenet_200", 0.75),
        ("facebook/detr-resnet-50", "coco_val2017_206", 0.4),
    ],
)
def test_checkpoints_from_hugging_face(data, monkeypatch, address, dataset, least):
    monkeypatch.setenv("EDGEVIEWER_PYTHON_PYTORCH", os.environ["EDGEVIEWER_TORCH_PYTHON"])
    run = edgeviewer.run(
        f"hf://{address}",
        data / "datasets" / dataset,
        limit=10 if "detr" in address else 100,
        diagnose=False,
    )
    assert run.metrics[run.accuracy.headline] > least

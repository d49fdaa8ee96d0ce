import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Listener

import numpy as np
import pytest
from onnx import helper

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Watch
from edgeviewer.runtimes.links import link_to
from support import models
from support.devices import runner, wait_for
from support.files import assert_same_detections, cli, many_demo_images

PHONE, YOLOX = "adb://usb-1", "models/yolox_nano/yolox_nano.onnx"


def few(count=3):
    return edgeviewer.open_dataset(DEMO_DATASET, limit=count)


@pytest.mark.parametrize(
    "target", ["board", "ssh://", "ssh://-oProxyCommand=x", "ssh://a b", "ftp://a"]
)
def test_what_is_no_target(target):
    with pytest.raises(EdgeviewerError, match="is not a target"):
        link_to(target)


def test_ssh_gives_the_local_detections_and_caches_the_model(board, tmp_path, demo_run):
    model = shutil.copy(DEMO_MODEL, tmp_path / "it's $(touch x) ; 猫.onnx")
    place = {"target": board.target, "python": board.python, "diagnose": False}
    run = edgeviewer.open_run(edgeviewer.run(model, DEMO_DATASET, **place).run.path)
    assert_same_detections(run, demo_run)
    assert run.summary()["latency_ms"]["one_at_a_time"]["transfer"]["p50"] > 0
    assert run.run.info.model.machine.startswith("ssh://board (")
    (sent,) = board.home.rglob("*.onnx")
    before = sent.stat().st_ino
    edgeviewer.run(model, few(), **place)
    assert (sent.name, sent.stat().st_ino, list(board.home.rglob("x"))) == (model.name, before, [])
    listed = cli("targets", board.target, "--python", board.python, "--json").json["backends"]
    assert [one["runtime"] for one in listed if one["available"]] == ["onnxruntime"]


def test_yolox_over_ssh(board, data):
    images = edgeviewer.open_dataset(data / "datasets/coco_val2017_206", limit=40)
    there = edgeviewer.run(data / YOLOX, images, target=board.target, python=board.python)
    assert_same_detections(there, edgeviewer.run(data / YOLOX, images))


def test_ssh_faults_are_named(board):
    with pytest.raises(EdgeviewerError, match=r"no-python.*not found"):
        edgeviewer.run(DEMO_MODEL, few(), target=board.target, python="no-python")
    (board.home.parent / "user.pub").write_text("")
    with pytest.raises(EdgeviewerError, match="Permission denied"):
        edgeviewer.run(DEMO_MODEL, few(), target=board.target)


def interrupted(tmp_path, count, cut, mend, **place):
    images, path, seen = many_demo_images(tmp_path / "images", count), tmp_path / "r.evrun", []

    def report(progress):
        if progress.activity == "Running" and progress.done:
            seen.append(progress.done)
            cut()

    with pytest.raises(EdgeviewerError, match=place["target"]):
        edgeviewer.run(DEMO_MODEL, images, path, diagnose=False, watch=Watch(report), **place)
    kept = edgeviewer.open_run(path)
    assert seen[-1] == len(kept.run.results.done) < count
    assert not kept.failures
    mend()
    assert cli("run", "--resume", "-o", path).status == 0
    assert_same_detections(
        edgeviewer.open_run(path), edgeviewer.run(DEMO_MODEL, images, diagnose=False)
    )


def test_a_cut_ssh_connection_resumes(board, tmp_path):
    interrupted(
        tmp_path, 400, board.pull_the_cable, lambda: None, target=board.target, python=board.python
    )


def test_an_unplugged_phone_resumes(adb, tmp_path):
    unplugged = adb / "unplugged"
    interrupted(
        tmp_path, 120, unplugged.touch, unplugged.unlink, target=PHONE, runner=runner(tmp_path)
    )


def test_a_device_that_only_a_run_names_needs_consent(adb, tmp_path, home):
    watch = Watch(lambda progress: progress.activity == "Running" and watch.stop.set())
    run = edgeviewer.run(
        DEMO_MODEL, DEMO_DATASET, target=PHONE, runner=runner(tmp_path), diagnose=False, watch=watch
    )
    (home / "targets.json").unlink()
    assert "--allow-code" in cli("run", "--resume", "-o", run.run.path).err


def test_yolox_over_adb_has_the_local_voc07_ap(adb, data, tmp_path):
    (adb / "tmp/theirs").touch()
    common = data / YOLOX, data / "datasets/voc2012_100"
    here = edgeviewer.run(*common, protocol="voc07")
    there = edgeviewer.run(
        *common, protocol="voc07", target=PHONE, runner=runner(tmp_path), diagnose=False
    )
    np.testing.assert_allclose(there.accuracy.per_class["ap"], here.accuracy.per_class["ap"])
    assert (there.inference_p50_ms, len(there.run.results.done)) == (1.25, 100)
    wait_for(lambda: [path.name for path in (adb / "tmp").iterdir()] == ["theirs"])


def test_an_ssd300_over_adb(adb, tmp_path):
    random, shapes = np.random.default_rng(0), {"offsets": (1, 8732, 4), "logits": (1, 8732, 21)}
    constants = {
        f"{name}0": np.float32(random.normal(size=shape)) for name, shape in shapes.items()
    }
    constants["logits0"][..., 0] += 5
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["mean"], keepdims=0),
        helper.make_node("Sin", ["mean"], ["nudge"]),
        *(helper.make_node("Add", [f"{name}0", "nudge"], [name]) for name in shapes),
    ]
    outputs = {name: ("float32", shape) for name, shape in shapes.items()}
    model = models.save_graph(
        tmp_path / "m.onnx", nodes, {"image": ("float32", (1, 3, 300, 300))}, outputs, constants
    )
    here = edgeviewer.run(model, few(), diagnose=False)
    assert here.run.info.model.setup.spec.decoder == "ssd"
    assert_same_detections(
        edgeviewer.run(model, few(), target=PHONE, runner=runner(tmp_path), diagnose=False), here
    )


@pytest.mark.parametrize("preset", ["qnn_executor_runner", "mace_run", "executenetwork"])
def test_each_preset_on_this_machine(tmp_path, preset):
    there = edgeviewer.run(DEMO_MODEL, few(2), runner=runner(tmp_path, preset), diagnose=False)
    assert_same_detections(there, edgeviewer.run(DEMO_MODEL, few(2), diagnose=False))


def test_a_runner_over_ssh_with_tensors_stated(board, tmp_path):
    tensors = (
        'inputs = [{name = "images", shape = [1, 3, 256, 384], dtype = "float32"}]\n'
        'outputs = [{name = "output0", shape = [1, 12, 2016], dtype = "float32"}]\n'
    )
    model = shutil.copy(DEMO_MODEL, tmp_path / "opaque.pte")
    there = edgeviewer.run(
        model, few(), target=board.target, runner=runner(tmp_path, more=tensors), diagnose=False
    )
    assert there.metrics == edgeviewer.run(DEMO_MODEL, few(), diagnose=False).metrics
    wait_for(lambda: not list(board.home.glob(".cache/edgeviewer/*")))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("crash", "Transport layer setup failed"),
        ("short", "bytes to output_0_0.raw, which is not output0"),
        ("flood", "sent too much"),
        ("silent", "printed 0 timings"),
        ("full", "No space left on device"),
        ("unplugged", "device 'usb-1' not found"),
        ("missing", "is missing"),
    ],
)
def test_a_runners_fault_is_named(adb, tmp_path, monkeypatch, fault, cause):
    monkeypatch.setenv("FAULT", fault)
    (adb / fault).touch()
    described = runner(tmp_path, more='files = ["lib.so"]' * (fault == "missing"))
    done = cli("run", "--demo", "--target", PHONE, "--runner", described)
    assert (done.status, cause in done.err) == (2, True), done.err
    wait_for(lambda: not list((adb / "tmp").iterdir()))


def test_phones_are_listed(adb):
    assert cli("targets", "--json").json["targets"] == {PHONE: "device"}
    assert list(cli("targets", "adb://lab:5038/", "--json").json["targets"]) == [
        "adb://lab:5038/lab-1"
    ]
    assert "--runner" in cli("run", "--demo", "--target", PHONE).err


def test_a_bundle_run_by_hand(tmp_path, demo_run):
    folder = tmp_path / "a bundle"
    command = "bundle", DEMO_MODEL, DEMO_DATASET, "--runner", runner(tmp_path), "-o", folder
    assert cli(*command).status == 0
    assert "already exists" in cli(*command).err
    subprocess.run(["sh", folder / "run.sh"], check=True)
    assert cli("unbundle", folder, "-o", tmp_path / "r.evrun").status == 0
    run = edgeviewer.open_run(tmp_path / "r.evrun")
    assert_same_detections(run, demo_run)
    assert run.inference_p50_ms == 1.25


@pytest.mark.parametrize(("model", "key"), [(DEMO_MODEL, "mAP"), ("absent.onnx", "Error")])
def test_a_harness_is_told(model, key):
    with Listener(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        address = f"127.0.0.1:{listener.address[1]}"
        done = pool.submit(cli, "run", model, DEMO_DATASET, "--notify", address, "--json")
        with listener.accept() as connection:
            message = json.loads(connection.recv())
    printed = done.result().json
    assert message == {key: printed["metrics"]["ap"] if key == "mAP" else printed["error"]}


def test_a_context_binary_for_each_chip(tmp_path):
    pytest.importorskip("onnxruntime_qnn")
    for chip in ("sm8550", "SM8650"):
        done = cli("convert", DEMO_MODEL, "-o", tmp_path / f"{chip}.bin", "--soc", chip)
        assert done.status == 0, done.err
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first != second and len(first) > DEMO_MODEL.stat().st_size / 4


def test_a_target_that_never_answered_is_not_listed_later(adb, tmp_path):
    done = cli("run", "--demo", "--target", "adb://mistyped", "--runner", runner(tmp_path))
    assert done.status == 2
    assert cli("targets", "--json").json["targets"] == {PHONE: "device"}

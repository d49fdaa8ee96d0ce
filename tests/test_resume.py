"""A run goes on, or is reported again, only with what it began with."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

import edgeviewer
from edgeviewer import DEMO_MODEL, EdgeviewerError
from support import copies, models
from support.copies import DEMO_AP
from support.files import cli, write

DECODER = "def decode(outputs, width, height):\n    return [[0, 0, 90, 90]], [0.75], [1]\n"


@pytest.fixture(params=["finished", "interrupted"])
def run(request, tmp_path):
    model = copies.with_external_weights(tmp_path / "m.onnx", "weights.bin")
    path = tmp_path / "run.evrun"
    edgeviewer.run(model, copies.dataset(tmp_path / "set"), path, diagnose=False)
    return path if request.param == "finished" else copies.interrupt(path, 20)


def refusal(run, *arguments):
    before = run.read_bytes()
    done = cli("run", *arguments, "--resume", "-o", run, "--json")
    assert done.status == 2
    assert run.read_bytes() == before
    return done.json["error"]


def test_another_model_is_refused(run, tmp_path):
    dataset = tmp_path / "set"
    assert "not the model of this run" in refusal(run, DEMO_MODEL, dataset)
    assert "cannot be read" in refusal(run, tmp_path / "mistyped.onnx", dataset)
    copies.ruin(tmp_path / "weights.bin")
    assert "has changed since" in refusal(run, tmp_path / "m.onnx", dataset)
    with pytest.raises(EdgeviewerError, match="has changed since"):
        edgeviewer.resume(run)


def test_another_dataset_with_the_same_names_is_refused(run, tmp_path):
    model = tmp_path / "m.onnx"
    relabelled = copies.dataset(tmp_path / "relabelled", labels=copies.moved)
    assert "labels of belt_001.jpg differ" in refusal(run, model, relabelled)
    recoloured = copies.dataset(tmp_path / "recoloured", pixels=copies.red_and_blue_swapped)
    assert "not the image" in refusal(run, model, recoloured)
    assert "other images" in refusal(run, model, tmp_path / "set", "--limit", 5)
    copies.relabel(tmp_path / "set", copies.moved)
    assert "has changed since" in refusal(run)


def test_other_settings_are_refused(run, tmp_path):
    assert "channels: is bgr now" in refusal(run, "--set", "channels=bgr")
    assert "backend: is opencv now" in refusal(run, "--backend", "opencv")
    assert "precision" in refusal(run, "--precision", "bf16")
    write(tmp_path, {"m.onnx.edgeviewer.toml": "nms_iou = 0.2"})
    assert "nms_iou" in refusal(run, tmp_path / "m.onnx", tmp_path / "set")


def test_the_same_things_in_other_places_are_accepted(run, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    for name in ("m.onnx", "weights.bin", "set"):
        shutil.move(tmp_path / name, elsewhere)
    same = ["--backend", "onnxruntime:CPU", "--set", "channels=rgb", "--resume", "--json"]
    done = cli("run", elsewhere / "m.onnx", elsewhere / "set", "-o", run, *same)
    assert done.json["metrics"]["ap"] == DEMO_AP


def test_a_moved_project_resumes_against_its_labels_as_they_are(tmp_path):
    before = tmp_path / "before"
    dataset = copies.dataset(before / "set")
    edgeviewer.run(DEMO_MODEL, dataset, before / "a.evrun", diagnose=False)
    after = before.rename(tmp_path / "after")
    run = copies.interrupt(after / "a.evrun", 20)
    assert cli("run", "--resume", "-o", run, "--json").json["metrics"]["ap"] == DEMO_AP
    copies.relabel(after / "set", copies.moved)
    assert "labels of belt_001.jpg differ" in refusal(run)
    shutil.rmtree(after / "set")
    assert cli("run", "--resume", "-o", run).status == 0


@pytest.mark.parametrize(
    ("files", "change", "cause"),
    [
        ({"m.onnx.edgeviewer.toml": 'labels = "mine.txt"'}, "mine.txt", "has changed"),
        ({"labels.txt": "\n".join(copies.NAMES)}, "labels.txt", "has changed"),
        ({}, "labels.txt", "was added"),
    ],
)
def test_other_class_names_are_refused(tmp_path, files, change, cause):
    model = copies.nameless_model(tmp_path / "m.onnx")
    write(tmp_path, {"mine.txt": "\n".join(copies.NAMES)} | files)
    run = tmp_path / "a.evrun"
    edgeviewer.run(model, edgeviewer.DEMO_DATASET, run, limit=3, diagnose=False)
    assert edgeviewer.resume(copies.interrupt(run, 1)).run.complete
    write(tmp_path, {change: "\n".join(copies.NAMES[::-1])})
    assert f"{change}: {cause}" in refusal(run)


def test_a_deleted_spec_is_refused(tmp_path):
    model = shutil.copy(DEMO_MODEL, tmp_path / "m.onnx")
    write(tmp_path, {"m.onnx.edgeviewer.toml": "nms_iou = 0.2"})
    edgeviewer.run(model, edgeviewer.DEMO_DATASET, tmp_path / "a.evrun", limit=3, diagnose=False)
    (tmp_path / "m.onnx.edgeviewer.toml").unlink()
    assert "has gone" in refusal(tmp_path / "a.evrun", model)


def test_an_old_run_whose_hash_lacks_the_weights_resumes_until_they_change(run, tmp_path):
    graph_alone = hashlib.sha256((tmp_path / "m.onnx").read_bytes()).hexdigest()
    as_an_old_run(run, lambda model: model.update(sha256=graph_alone))
    assert edgeviewer.resume(run).metrics["ap"] == DEMO_AP
    copies.ruin(tmp_path / "weights.bin")
    assert "has changed since" in refusal(run)


def as_an_old_run(path, change=lambda model: None):
    """Take away what edgeviewer 0.1 did not store."""
    with closing(sqlite3.connect(path)) as database, database:
        info = json.loads(database.execute("SELECT json FROM meta WHERE key = 'run'").fetchone()[0])
        for name in ("code", "files", "descriptions"):
            info["model"].pop(name, None)
        change(info["model"])
        database.execute("UPDATE meta SET json = ? WHERE key = 'run'", (json.dumps(info),))
        database.execute("DROP TABLE IF EXISTS checksums")


@pytest.mark.parametrize("is_old", [False, True])
def test_an_edited_decoder_is_refused(tmp_path, is_old):
    script = write(tmp_path, {"mine.py": DECODER}) / "mine.py"
    path = tmp_path / "run.evrun"
    how = {"settings": {"script": str(script)}, "diagnose": False, "allow_code": True}
    edgeviewer.run(DEMO_MODEL, edgeviewer.DEMO_DATASET, path, limit=3, **how)
    if is_old:
        as_an_old_run(path)
    assert edgeviewer.resume(copies.interrupt(path, 1), allow_code=True).run.complete
    script.write_text(DECODER.replace("0.75", "0.11"))
    with pytest.raises(EdgeviewerError, match=r"mine\.py: has changed since"):
        edgeviewer.resume(copies.interrupt(path, 1), allow_code=True)


@pytest.mark.parametrize("change", [{"device": "CUDA"}, {"version": "0.1"}])
def test_another_device_or_runtime_is_refused(demo_run, tmp_path, change):
    path = copies.interrupt(shutil.copy(demo_run.run.path, tmp_path / "run.evrun"), 20)
    as_an_old_run(path, lambda model: model["used"].update(change))
    with pytest.raises(EdgeviewerError, match="would go on on"):
        edgeviewer.resume(path)
    assert len(edgeviewer.open_run(path).run.results.done) == 20


def test_a_model_in_stages_resumes_until_one_changes(tmp_path):
    models.split_in_two(DEMO_MODEL, tmp_path)
    spec = models.stages_spec(tmp_path, "onnxruntime", "onnxruntime")
    path = tmp_path / "run.evrun"
    edgeviewer.run(spec, edgeviewer.DEMO_DATASET, path, diagnose=False)
    assert edgeviewer.resume(copies.interrupt(path, 30)).metrics["ap"] == DEMO_AP
    models.with_weights_damaged(tmp_path / "head.onnx", tmp_path / "head.onnx", 0)
    with pytest.raises(EdgeviewerError, match="has changed since"):
        edgeviewer.resume(path)

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Watch
from edgeviewer.core.codec import pack
from edgeviewer.models.spec_file import read_spec
from edgeviewer.runs.file import read_stars
from support.files import cli, many_demo_images, write

FIXTURES = Path(__file__).parent / "fixtures"


def test_a_run_reopens_whole(demo_run):
    assert pack(edgeviewer.open_run(demo_run.run.path).run) == pack(demo_run.run)


def test_the_demo_is_good_but_makes_mistakes(demo_run):
    assert 0.6 < demo_run.metrics["ap"] < 0.85
    assert len(demo_run.dataset.classes) >= 6
    assert sum(path.stat().st_size for path in DEMO_MODEL.parents[1].rglob("*")) < 3_000_000


def test_files_of_format_one_still_open():
    run = edgeviewer.open_run(FIXTURES / "format-1.evrun")
    assert (len(run.dataset), run.run.info.model.setup.spec.decoder) == (2, "yolov8")
    assert run.metrics["ap"] == pytest.approx(0.777072, abs=1e-6)
    assert run.run.info.model.diagnosis.checks
    assert read_stars(run.run.path) == {1: "two washers touch"}
    settings = read_spec(FIXTURES / "format-1.edgeviewer.toml").settings
    assert settings == run.run.info.model.setup.settings


def test_a_newer_or_damaged_run_file_is_explained(demo_run, tmp_path):
    whole = demo_run.run.path.read_bytes()
    write(
        tmp_path,
        {
            "new.evrun": whole,
            "cut.evrun": whole[: len(whole) // 2],
            "empty.evrun": b"",
            "text.evrun": "hello" * 99,
        },
    )
    with closing(sqlite3.connect(tmp_path / "new.evrun")) as database:
        database.execute("PRAGMA user_version = 99")
    for name, cause in {
        "new": "newer",
        "cut": "damaged",
        "empty": "not a run",
        "text": "not a run",
        "absent": "cannot be read",
    }.items():
        with pytest.raises(EdgeviewerError, match=rf"{name}\.evrun: .*{cause}"):
            edgeviewer.open_run(tmp_path / f"{name}.evrun")


def test_bad_images_are_counted_and_the_rest_run(tmp_path):
    dataset = shutil.copytree(DEMO_DATASET, tmp_path / "set")
    (dataset / "images/belt_001.jpg").unlink()
    cut = dataset / "images/belt_002.jpg"
    cut.write_bytes(cut.read_bytes()[:9000])
    done = cli("run", DEMO_MODEL, dataset, "--json", "-o", tmp_path / "run.evrun")
    assert (done.status, done.json["images"], done.json["failed"]) == (1, 36, 2)
    assert [one["image"] in one["error"] for one in done.json["failures"]] == [True, True]
    assert done.json["metrics"]["ap"] > 0.6

    shutil.copytree(DEMO_DATASET, dataset, dirs_exist_ok=True)
    assert edgeviewer.resume(tmp_path / "run.evrun").failures == {}


def test_a_moved_dataset_is_found_again(tmp_path):
    shutil.copytree(DEMO_DATASET, tmp_path / "old/set")
    edgeviewer.run(
        DEMO_MODEL, tmp_path / "old/set", tmp_path / "old/run.evrun", limit=2, diagnose=False
    )
    (tmp_path / "old").rename(tmp_path / "new")
    assert edgeviewer.open_run(tmp_path / "new/run.evrun").dataset.path(0).is_file()
    (tmp_path / "new/set").rename(tmp_path / "other")
    with pytest.raises(EdgeviewerError, match="--images"):
        edgeviewer.export(tmp_path / "new/run.evrun", tmp_path / "out")
    assert (
        edgeviewer.open_run(tmp_path / "new/run.evrun", images=tmp_path / "other")
        .dataset.path(0)
        .is_file()
    )


def test_a_run_does_not_resume_with_another_model(tmp_path):
    model, watch = (
        shutil.copy(DEMO_MODEL, tmp_path / "m.onnx"),
        Watch(lambda now: now.per_second and watch.stop.set()),
    )
    stopped = edgeviewer.run(
        model, many_demo_images(tmp_path / "set", 900), diagnose=False, watch=watch
    )
    assert not stopped.run.complete
    model.write_bytes(model.read_bytes().replace(b"synthetic", b"SYNTHETIC"))
    with pytest.raises(EdgeviewerError, match="has changed since"):
        edgeviewer.resume(stopped.run.path)


def test_a_failed_run_leaves_the_file_it_was_to_replace(demo_run, tmp_path):
    path = shutil.copy(demo_run.run.path, tmp_path / "run.evrun")
    with pytest.raises(EdgeviewerError, match="already exists"):
        edgeviewer.run(DEMO_MODEL, DEMO_DATASET, path)
    with pytest.raises(EdgeviewerError, match="cannot load"):
        edgeviewer.run(
            write(tmp_path, {"m.onnx": b"junk"}) / "m.onnx", DEMO_DATASET, path, overwrite=True
        )
    with pytest.raises(EdgeviewerError, match="not a run file"):
        edgeviewer.run(DEMO_MODEL, DEMO_DATASET, tmp_path / "m.onnx", overwrite=True)
    assert path.read_bytes() == demo_run.run.path.read_bytes()

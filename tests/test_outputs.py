"""No flag lets an output land on an input."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Watch
from edgeviewer.runs import file
from edgeviewer.runs.claim import claimed
from support import copies, models
from support.copies import DEMO_AP, NAMES
from support.files import cli, demo_video, write


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A model with everything around it, a dataset, predictions and four runs."""
    folder = tmp_path_factory.mktemp("project")
    model = copies.with_external_weights(folder / "m.onnx", "m.bin")
    dataset = copies.dataset(folder / "set")
    write(folder, {"m.onnx.edgeviewer.toml": 'labels = "mine.txt"', "mine.txt": "\n".join(NAMES)})
    write(folder, {"given.txt": "\n".join(NAMES), "given.toml": "pad = 0"})
    given = ["--labels", "given.txt", "--spec", "given.toml", "--limit", 2, "--no-diagnose"]
    assert cli("run", "m.onnx", "set", "-o", "b.evrun", *given, cwd=folder).status == 0
    first = edgeviewer.run(model, dataset, folder / "a.evrun", diagnose=False)
    edgeviewer.export(first, folder / "found.json", "coco")
    edgeviewer.score(dataset, folder / "found.json", folder / "scored.evrun")
    named = ["set", "found.json", "--labels", "given.txt", "-o", "named.evrun"]
    cli("score", *named, cwd=folder)
    demo_video(folder / "in.avi", frames=2)
    os.link(folder / "m.bin", folder / "alias.json")
    (folder / "link.avi").symlink_to("m.bin")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "convert m.onnx -o m.xml",
        "convert m.onnx -o m.param",
        "convert m.onnx -o m.bin --soc SM8650",
        "quantize m.onnx set -o set/../m.onnx",
        "export a.evrun -o set/annotations.json",
        "export a.evrun -o new/../set/annotations.json",
        "export a.evrun -o new/../set/images",
        "convert m.onnx -o new/../m.xml",
        "video m.onnx in.avi -o new/../in.avi",
        "export named.evrun -o given.txt --format csv",
        "export a.evrun -o set/images",
        "export a.evrun -o m.bin --format csv",
        "export a.evrun -o alias.json",
        "export a.evrun -o mine.txt --format csv",
        "export a.evrun -o m.onnx.edgeviewer.toml --format csv",
        "export b.evrun -o given.txt --format csv",
        "export b.evrun -o given.toml --format csv",
        "export a.evrun --against b.evrun -o b.evrun --format html",
        "export a.evrun --against scored.evrun -o found.json --format html",
        "export scored.evrun -o found.json",
        "bench m.onnx set --timings set/annotations.json",
        "bench m.onnx --trace m.bin",
        "video m.onnx in.avi -o link.avi",
        "validate m.onnx set --backend opencv --log m.bin",
    ],
)
def test_an_input_is_never_written(project, command):
    before = copies.contents(project)
    done = cli(*command.split(), "--overwrite", cwd=project)
    assert done.status == 2
    assert "inputs are never changed" in done.err
    assert copies.contents(project) == before


@pytest.mark.parametrize("target", ["m.onnx", "m.bin", "mine.txt", "set/annotations.json"])
def test_a_copied_project_is_protected_too(project, tmp_path, target):
    copy = shutil.copytree(project, tmp_path / "copy")
    with pytest.raises(EdgeviewerError, match="inputs are never changed"):
        edgeviewer.export(copy / "a.evrun", copy / target, "csv", overwrite=True)


def test_a_detour_needs_consent_like_the_plain_path(project, tmp_path):
    write(tmp_path, {"mine.csv": "mine"})
    with pytest.raises(EdgeviewerError, match="already exists"):
        edgeviewer.export(project / "a.evrun", tmp_path / "new/../mine.csv", "csv")
    done = cli("run", "m.onnx", "set", "-o", "new/../m.bin", "--overwrite", cwd=project)
    assert "is not a run file" in done.err


def test_a_run_stays_protected_in_another_working_directory(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    run = edgeviewer.open_run("a.evrun")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EdgeviewerError, match="inputs are never changed"):
        edgeviewer.export(run, project / "a.evrun", "csv", overwrite=True)


def test_no_export_replaces_a_run_that_is_being_written(project, tmp_path):
    growing = shutil.copy(project / "b.evrun", tmp_path / "growing.evrun")
    with claimed(growing), pytest.raises(EdgeviewerError, match="being written by another run"):
        edgeviewer.export(project / "a.evrun", growing, "csv", overwrite=True)


def test_a_name_that_is_too_long_is_not_our_fault(project):
    done = cli("export", "a.evrun", "-o", "x" * 300 + ".csv", cwd=project)
    assert (done.status, "cannot be written" in done.err) == (2, True)


def test_an_earlier_output_is_replaced_with_consent(project, tmp_path):
    for _ in range(2):
        edgeviewer.export(project / "a.evrun", tmp_path / "out.json", "coco", overwrite=True)
    assert (tmp_path / "out.json").read_bytes() == (project / "found.json").read_bytes()


def test_a_conversion_spares_another_models_weights(tmp_path):
    write(tmp_path, {"m.xml": "<net />", "m.bin": "weights"})
    with pytest.raises(EdgeviewerError, match=r"holds the weights of m\.xml"):
        edgeviewer.convert(DEMO_MODEL, tmp_path / "m.param", overwrite=True)


def test_nothing_is_added_to_a_yolo_dataset(tmp_path):
    files = {"images/val/a.png": (64, 64), "labels/val/a.txt": "0 0.5 0.5 0.2 0.2"}
    dataset = write(
        tmp_path / "set", files | {"labels/val/b.txt": "", "images/val/b.png": (64, 64)}
    )
    run = edgeviewer.run(DEMO_MODEL, dataset, diagnose=False)
    before = copies.contents(dataset)
    for format_name in ("bmp", "crops"):
        with pytest.raises(EdgeviewerError, match="inputs are never changed"):
            edgeviewer.export(run, dataset / "images/val", format_name)
    validate = ["validate", DEMO_MODEL, dataset, "--backend", "opencv"]
    assert cli(*validate, "--log", dataset / "labels/val/b.txt").status == 2
    assert copies.contents(dataset) == before


def test_no_export_becomes_a_split_that_is_named_but_absent(tmp_path):
    write(tmp_path, {"set/data.yaml": f"val: images/val\ntest: images/test\nnames: {NAMES}"})
    write(tmp_path, {"set/labels/test/a.txt": "0 0.5 0.5 0.2 0.2"})
    (tmp_path / "set/images/test").mkdir(parents=True)
    shutil.copy(DEMO_DATASET / "images/belt_001.jpg", tmp_path / "set/images/test/a.jpg")
    run = edgeviewer.run(DEMO_MODEL, tmp_path / "set", diagnose=False)
    with pytest.raises(EdgeviewerError, match="would become an image"):
        edgeviewer.export(run, tmp_path / "set/images/val")
    assert edgeviewer.export(run, tmp_path / "set/pictures").files


def test_two_runs_never_share_a_file(tmp_path):
    path = tmp_path / "run.evrun"
    other = tmp_path / "other.onnx"
    models.with_weights_damaged(DEMO_MODEL, other, 3)
    began, may_go_on = threading.Event(), threading.Event()

    def pause(progress):
        if progress.per_second:
            began.set()
            may_go_on.wait(60)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(
            edgeviewer.run, DEMO_MODEL, DEMO_DATASET, path, diagnose=False, watch=Watch(pause)
        )
        began.wait(60)
        second = cli("run", other, DEMO_DATASET, "-o", path, "--overwrite")
        may_go_on.set()
    assert second.status == 2
    assert "being written by another run" in second.err
    assert edgeviewer.open_run(path).metrics == first.result().metrics
    assert edgeviewer.open_run(path).metrics["ap"] == DEMO_AP
    assert sorted(entry.name for entry in tmp_path.iterdir()) == ["other.onnx", "run.evrun"]


def test_a_run_whose_file_was_replaced_stops_writing(demo_run, tmp_path):
    path = tmp_path / "run.evrun"

    def replace_it(progress):
        if progress.per_second:
            shutil.copy(demo_run.run.path, path)

    with pytest.raises(EdgeviewerError, match="replaced by another run"):
        edgeviewer.run(DEMO_MODEL, DEMO_DATASET, path, diagnose=False, watch=Watch(replace_it))
    assert path.read_bytes() == demo_run.run.path.read_bytes()


def test_notes_of_two_writers_are_both_kept(demo_run, tmp_path):
    path = shutil.copy(demo_run.run.path, tmp_path / "run.evrun")

    def after(seen, wanted):
        file.change_star(path, demo_run.run.info, 0, seen, wanted)
        return file.read_stars(path).get(0)

    assert after(None, "theirs") == "theirs"
    assert after(None, "") == "theirs"
    assert after("", None) == "theirs"
    assert after(None, "o") == "theirs | o"
    assert after("o", "ours") == "theirs | ours"
    assert after("o", "ours") == "theirs | ours"
    assert after("theirs | ours", None) is None

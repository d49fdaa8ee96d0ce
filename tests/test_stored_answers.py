"""No stored answer outlives what it depended on."""

import os
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from support import copies, models
from support.copies import DEMO_AP
from support.files import cli, demo_video, require, write

DECODER = "def decode(outputs, width, height):\n    return [[0, 0, 90, 90]], [0.75], [1]\n"


def channels(model, dataset, **how):
    return edgeviewer.inspect(model, dataset, **how).setup.spec.channels


def test_swapped_colours_in_one_dataset_do_not_reach_another(tmp_path):
    swapped = copies.dataset(tmp_path / "swapped", pixels=copies.red_and_blue_swapped)
    assert channels(DEMO_MODEL, swapped) == "bgr"
    assert channels(DEMO_MODEL, DEMO_DATASET / "images") == "rgb"
    assert channels(DEMO_MODEL, edgeviewer.open_dataset(DEMO_DATASET, limit=3)) == "rgb"
    assert edgeviewer.run(DEMO_MODEL, DEMO_DATASET).metrics["ap"] == DEMO_AP


def test_swapped_ids_in_one_dataset_do_not_reach_another(tmp_path):
    model = copies.nameless_model(tmp_path / "m.onnx")
    swapped = copies.dataset(tmp_path / "swapped", labels=copies.ids_rotated)
    assert edgeviewer.run(model, swapped).metrics["ap"] == DEMO_AP
    assert edgeviewer.run(model, DEMO_DATASET).metrics["ap"] == DEMO_AP
    assert cli("inspect", model, swapped, "--save").status == 0
    assert edgeviewer.run(model, DEMO_DATASET).metrics["ap"] == DEMO_AP


def test_images_that_cannot_tell_confirm_nothing_for_others(tmp_path):
    model = models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", swap=True)
    grey = copies.dataset(tmp_path / "grey", pixels=copies.grey)
    assert channels(model, grey) == "rgb"
    assert channels(model, DEMO_DATASET) == "bgr"
    assert channels(model, grey) == "rgb"
    photo = edgeviewer.inspect(model, DEMO_DATASET / "images/belt_001.jpg")
    assert photo.setup.spec.channels == "bgr"
    assert "labels of conveyor" in photo.diagnosis.summary


def test_each_input_of_a_diagnosis_is_in_its_key(tmp_path):
    model = copies.with_external_weights(tmp_path / "m.onnx", "weights.bin")
    folder = copies.dataset(tmp_path / "set")
    how = {"settings": {}, "backend": ""}

    def is_cached():
        dataset = edgeviewer.open_dataset(folder, limit=2)
        return edgeviewer.inspect(model, dataset, allow_code=True, **how).diagnosis.cached

    def use_script():
        how["settings"] = {"script": str(write(tmp_path, {"d.py": DECODER}) / "d.py")}

    changes = {
        "weights": lambda: copies.ruin(tmp_path / "weights.bin"),
        "labels": lambda: copies.relabel(folder, copies.moved),
        "image": lambda: shutil.copy(
            folder / "images/belt_009.jpg", folder / "images/belt_001.jpg"
        ),
        "setting": lambda: how.update(settings={"pad": 0}),
        "backend": lambda: how.update(backend="opencv"),
        "script": use_script,
        "edited script": lambda: write(tmp_path, {"d.py": DECODER.replace("90", "80")}),
    }
    how["settings"] = {"decoder": "yolov8"}
    assert not is_cached()
    assert is_cached()
    for name, change in changes.items():
        change()
        assert not is_cached(), name


@pytest.mark.parametrize("options", [["--backend", "mnn"], ["--compile-cache"]], ids=" ".join)
def test_external_weights_are_part_of_the_model(tmp_path, options):
    require("mnn")
    model = copies.with_external_weights(tmp_path / "m.onnx", "weights.bin")
    command = ["run", model, DEMO_DATASET, "--no-diagnose", "--decoder", "yolov8", "--json"]
    before = cli(*command, *options).json
    assert before["metrics"]["ap"] == pytest.approx(0.736, abs=0.005)
    assert cli(*command, *options).json["metrics"] == before["metrics"]
    copies.ruin(tmp_path / "weights.bin")
    after = cli(*command, *options).json
    assert after["metrics"]["ap"] < 0.01
    assert after["model"]["sha256"] != before["model"]["sha256"]


def test_ssh_sends_the_weights_that_the_graph_names(board, tmp_path):
    model = copies.with_external_weights(tmp_path / "m.onnx", "parts/weights.bin")
    place = {"target": board.target, "python": board.python, "diagnose": False}
    assert edgeviewer.run(model, DEMO_DATASET, **place).metrics["ap"] == DEMO_AP


def test_weights_are_found_wherever_the_graph_holds_them(tmp_path):
    from edgeviewer.runtimes.model_files import files_of

    def stored(name, location):
        tensor = numpy_helper.from_array(np.zeros(4, "f4"), name)
        onnx.external_data_helper.set_external_data(tensor, location)
        tensor.ClearField("raw_data")
        return tensor

    branch = helper.make_graph([], "branch", [], [], [stored("b", "in a branch")])
    nodes = [
        helper.make_node("Constant", [], ["c"], value=stored("c", "sub/constant")),
        helper.make_node("If", ["x"], ["y"], then_branch=branch, else_branch=branch),
    ]
    graph = helper.make_graph(nodes, "g", [], [], [stored("a", "plain")])
    path = write(tmp_path, {"m.onnx": helper.make_model(graph).SerializeToString()}) / "m.onnx"
    names = [file.relative_to(tmp_path).as_posix() for file in files_of(path)]
    assert names == ["m.onnx", "in a branch", "plain", "sub/constant"]
    graph.initializer.append(stored("d", "../private"))
    path.write_bytes(helper.make_model(graph).SerializeToString())
    with pytest.raises(EdgeviewerError, match="outside its own folder"):
        files_of(path)


def test_the_fastest_backend_is_chosen_again_for_other_weights(tmp_path, home):
    require("openvino")
    model = tmp_path / "m.xml"
    edgeviewer.convert(DEMO_MODEL, model)

    def remembered():
        edgeviewer.run(model, DEMO_DATASET, backend="fastest", limit=2, diagnose=False)
        return len(list((home / "cache/fastest").iterdir()))

    first = remembered()
    assert remembered() == first
    with model.with_suffix(".bin").open("ab") as weights:
        weights.write(bytes(4))
    assert remembered() == 2 * first


def test_a_conversion_is_made_again_by_a_newer_converter(tmp_path, monkeypatch):
    from edgeviewer.runtimes.registry import installed_builds

    monkeypatch.syspath_prepend(write(tmp_path, {"tool/__init__.py": ""}))
    before = installed_builds(["tool", "absent"])
    os.utime(tmp_path / "tool/__init__.py", (1, 1))
    after = installed_builds(["tool", "absent"])
    assert before[0] != after[0]
    assert before[1] == after[1] == ""


def test_the_cache_keeps_to_its_limit_and_drops_the_oldest(home, monkeypatch):
    from edgeviewer.core import cache

    monkeypatch.setenv("EDGEVIEWER_CACHE_MB", "0.35")
    entries = [cache.Entry("test", number) for number in range(6)]
    for age, entry in enumerate(entries):
        entry.write("x" * 100_000)
        os.utime(entry.folder, (age, age))
        assert entries[0].read(str)  # which keeps it fresh
    assert [entry.folder.exists() for entry in entries] == [True, False, False, False, True, True]
    write(entries[4].folder, {"m.onnx.edgeviewer.toml": ""})
    monkeypatch.setenv("EDGEVIEWER_CACHE_MB", "0")
    cache.trim()
    assert list((home / "cache/test").iterdir()) == [entries[4].folder]
    monkeypatch.setenv("EDGEVIEWER_CACHE_MB", "a lot")
    with pytest.raises(EdgeviewerError, match="not a number of megabytes"):
        cache.trim()


def test_video_uses_the_diagnosis(tmp_path):
    model = models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", swap=True)
    video = demo_video(tmp_path / "in.avi", frames=6)

    def drawn(name, *options):
        done = cli("video", model, video, "-o", tmp_path / f"{name}.avi", *options)
        assert done.status == 0
        return (tmp_path / f"{name}.avi").read_bytes(), done.out

    right, _ = drawn("right", "--set", "channels=bgr", "--no-diagnose")
    assert drawn("unchecked", "--no-diagnose")[0] != right
    assert drawn("named", "--dataset", DEMO_DATASET)[0] == right
    later, said = drawn("later")
    assert later == right
    assert "of conveyor" in said
    edgeviewer.annotate_video(model, video, tmp_path / "api.avi")
    assert (tmp_path / "api.avi").read_bytes() == right


def test_video_alone_finds_a_wrong_value_range(tmp_path):
    model = models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", times=1 / 255)
    done = cli("video", model, demo_video(tmp_path / "in.avi"), "-o", tmp_path / "out.avi")
    assert "changed from 0..1 to 0..255" in done.out


def test_a_damaged_video_is_written_whole_and_reported(tmp_path):
    video = demo_video(tmp_path / "in.mp4", frames=60, size=(192, 128))
    data = bytearray(video.read_bytes())
    middle = len(data) // 3
    data[middle : middle + len(data) // 15] = bytes(len(data) // 15)
    video.write_bytes(data)
    done = cli("video", DEMO_MODEL, video, "-o", tmp_path / "out.mp4", "--json")
    assert done.status == 1
    assert 50 < done.json["frames"] == 60 - done.json["lost_frames"]
    with pytest.warns(UserWarning, match="is damaged"):
        edgeviewer.annotate_video(DEMO_MODEL, video, tmp_path / "api.mp4", diagnose=False)


def test_inherited_settings_hold_for_their_own_file_alone(tmp_path):
    deployed = tmp_path / "deployed.onnx"
    edgeviewer.quantize(DEMO_MODEL, DEMO_DATASET, deployed, variant="fp16", max_drop=None)
    assert cli("inspect", deployed, "--set", "pad=0", "--save", "--overwrite").status == 0
    assert "labels" in edgeviewer.inspect(deployed).stated
    retrained = onnx.load(DEMO_MODEL)
    helper.set_model_props(retrained, {"names": str(dict(enumerate(copies.NAMES[::-1])))})
    onnx.save(retrained, deployed)
    spec = edgeviewer.inspect(deployed).setup.spec
    assert (spec.labels[0], spec.pad) == ("clip", 0)


def test_a_damaged_conversion_is_made_again(home):
    require("mnn")
    edgeviewer.inspect(DEMO_MODEL, backend="mnn")
    (converted,) = home.rglob("model.mnn")
    converted.write_bytes(converted.read_bytes()[:100])
    assert edgeviewer.inspect(DEMO_MODEL, backend="mnn").used.runtime == "mnn"

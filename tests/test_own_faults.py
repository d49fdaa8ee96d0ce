"""What is ours to get right: our own faults, what a received file may reach, and the API."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Style
from support import copies, models
from support.copies import NAMES
from support.files import cli, write

SHAPES_WITHOUT_ROWS = [
    (1, 0, 4),
    (1, 0, 80),
    (1, 84, 0),
    (1, 0),
    (0,),
    (0, 4),
    (0, 7),
    (1, 1, 0, 7),
]
# Python runs this in every process that it starts, the engine too.
PLANTED_FAULT = """
import sys
if any({where!r} in argument for argument in sys.orig_argv):
    import edgeviewer.models.labels, edgeviewer.runs.evaluation
    edgeviewer.{name} = lambda *arguments, **options: 1 / 0
"""


@pytest.mark.parametrize(
    ("where", "name"),
    [
        ("jobs.engine", "models.labels.map_classes"),
        ("--demo", "runs.evaluation.Evaluation.summary"),
    ],
)
def test_our_own_fault_is_called_so_and_logged(tmp_path, home, monkeypatch, where, name):
    write(tmp_path, {"sitecustomize.py": PLANTED_FAULT.format(where=where, name=name)})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = cli("run", "--demo", "--json")
    assert done.status == 3
    assert "a fault of its own (ZeroDivisionError" in done.json["error"]
    assert "damaged" not in done.json["error"]
    assert str(home / "edgeviewer.log") in done.json["error"]
    assert "sitecustomize.py" in (home / "edgeviewer.log").read_text()


@settings(max_examples=150)
@given(st.lists(st.sampled_from(SHAPES_WITHOUT_ROWS), min_size=1, max_size=3))
@example([(1, 0, 4), (1, 0, 80)])
def test_outputs_without_rows_are_read_or_refused(tmp_path_factory, shapes):
    outputs = dict(zip(("boxes", "scores", "labels"), map(np.zeros, shapes), strict=False))
    model = models.stub(tmp_path_factory.mktemp("stub") / "m.onnx", outputs)
    try:
        assert models.detect(model)[1] == []
    except EdgeviewerError as error:
        assert error.source == str(model)


@pytest.fixture
def received(tmp_path):
    write(tmp_path, {"private/notes.txt": "\n".join(NAMES)})
    (tmp_path / "model").mkdir()
    return copies.nameless_model(tmp_path / "model/m.onnx")


@pytest.mark.parametrize("way", ["../private/notes.txt", "{root}/private/notes.txt", "link.txt"])
def test_a_spec_reaches_outside_only_with_consent(received, tmp_path, way):
    (received.parent / "link.txt").symlink_to("../private/notes.txt")
    write(received.parent, {"m.onnx.edgeviewer.toml": f"labels = '{way.format(root=tmp_path)}'"})
    refused = cli("inspect", received)
    assert refused.status == 2
    assert "--allow-outside" in refused.err
    assert edgeviewer.inspect(received, allow_outside=True).setup.spec.labels == tuple(NAMES)


def test_stages_reach_outside_only_with_consent(received, tmp_path):
    write(tmp_path, {"spec/all.toml": '[[stages]]\nname = "all"\nfile = "../model/m.onnx"'})
    assert "--allow-outside" in cli("inspect", tmp_path / "spec/all.toml").err
    assert cli("inspect", tmp_path / "spec/all.toml", "--allow-outside").status == 0


def test_saving_a_setting_keeps_the_evidence_of_the_others(tmp_path):
    model = models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", swap=True)
    before = cli("inspect", model, DEMO_DATASET, "--set", "pad=0", "--save", "--json").json
    after = cli("inspect", model, "--json").json
    assert after["spec"] == before["spec"]
    assert after["evidence"]["channels"] == before["evidence"]["channels"]
    sources = [after["evidence"][name]["source"] for name in ("pad", "channels", "width")]
    assert sources == ["user", "measured", "file"]


BAD_CALLS = {
    "iou": lambda run: edgeviewer.run(DEMO_MODEL, DEMO_DATASET, iou=50),
    "protocol": lambda run: edgeviewer.run(DEMO_MODEL, DEMO_DATASET, protocol="voc"),
    "backend": lambda run: edgeviewer.inspect(DEMO_MODEL, backend=None),
    "pixel_range of one number": lambda run: edgeviewer.open_dataset(DEMO_DATASET, pixel_range=5),
    "style": lambda run: edgeviewer.export(run, "out", style={"threshold": 0.5}),
    "iou of 0": lambda run: edgeviewer.open_run(run.run.path, iou=0),
    "iou of NaN": lambda run: edgeviewer.score(DEMO_DATASET, "x.json", iou=float("nan")),
    "limit": lambda run: edgeviewer.run(DEMO_MODEL, DEMO_DATASET, limit=-1),
    "limit of 0": lambda run: edgeviewer.open_dataset(DEMO_DATASET, limit=0),
    "limit of 1.5": lambda run: edgeviewer.validate(
        DEMO_MODEL, DEMO_DATASET, DEMO_MODEL, limit=1.5
    ),
    "exif": lambda run: edgeviewer.open_dataset(DEMO_DATASET, exif="no"),
    "threads": lambda run: edgeviewer.run(DEMO_MODEL, DEMO_DATASET, threads=-2),
    "workers": lambda run: edgeviewer.run(DEMO_MODEL, DEMO_DATASET, workers=-1),
    "batch": lambda run: edgeviewer.run(DEMO_MODEL, DEMO_DATASET, batch=-1),
    "images": lambda run: edgeviewer.export(run, "out", images=[99]),
    "images of -1": lambda run: edgeviewer.export(run, "out", images=[-1]),
    "threshold": lambda run: edgeviewer.export(run, "out", style=Style(threshold=50)),
    "threshold of marks": lambda run: run.marks(0, 50),
    "threshold of a summary": lambda run: edgeviewer.compare(run, run).summary(50),
    "colour_by": lambda run: edgeviewer.export(run, "out", style=Style(colour_by="size")),
    "seconds": lambda run: edgeviewer.bench(DEMO_MODEL, seconds=-1),
    "max_drop": lambda run: edgeviewer.quantize(DEMO_MODEL, DEMO_DATASET, "q.onnx", max_drop=-1),
    "variant": lambda run: edgeviewer.quantize(DEMO_MODEL, DEMO_DATASET, "q.onnx", variant="int4"),
    "box_layout": lambda run: edgeviewer.score(DEMO_DATASET, "x", box_layout="ltrb"),
}


@pytest.mark.parametrize("name", BAD_CALLS)
def test_the_api_checks_its_arguments(demo_run, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EdgeviewerError, match=f"^{name.split()[0]}: cannot be"):
        BAD_CALLS[name](demo_run)


def test_the_api_takes_numpys_numbers_and_limits_an_open_dataset():
    dataset = edgeviewer.open_dataset(DEMO_DATASET, limit=np.int64(5))
    run = edgeviewer.run(DEMO_MODEL, dataset, limit=2, iou=np.float32(0.5), diagnose=False)
    assert len(run.dataset) == 2


def test_the_api_leaves_its_host_as_it_was():
    script = """
import os, cv2, PIL.Image
def host():
    return dict(os.environ), PIL.Image.MAX_IMAGE_PIXELS, cv2.utils.logging.getLogLevel()
for name in [name for name in os.environ if "TELEMETRY" in name or "EXECUTORCH" in name]:
    del os.environ[name]
before = host()
import edgeviewer
edgeviewer.run(edgeviewer.DEMO_MODEL, edgeviewer.DEMO_DATASET, limit=1).summary()
assert host() == before
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0

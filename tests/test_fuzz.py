"""A damaged file is read, or explained; it never raises anything else."""

import io
import json
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import edgeviewer
from edgeviewer import EdgeviewerError
from edgeviewer.models.spec_file import read_spec
from edgeviewer.runtimes import wire
from edgeviewer.runtimes.runner_file import read_runner
from support.files import coco, voc_xml, write

FIXTURES = Path(__file__).with_name("fixtures")
ODD = [
    b"",
    b"-",
    b"1e999",
    b"nan",
    b"null",
    b"9" * 30,
    b"\xff",
    b"\0",
    b'"',
    b"[",
    b"\n",
    b"{}",
    b",",
]
RESULTS = [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40], "score": 0.5}]


def mutations(data, count=150):
    chance = random.Random(0)
    for _ in range(count):
        at = chance.randrange(len(data))
        yield data[:at] + chance.choice(ODD) + data[at + chance.choice((0, 1, 1, 2, 5, 999)) :]


def dataset(path):
    return edgeviewer.open_dataset(path.parent)


def predictions(path):
    write(path.parent, {"truth.json": coco([[1, 2, 30, 40]])})
    return edgeviewer.score(path.with_name("truth.json"), path).metrics


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("a.json", json.dumps(coco([[1, 2, 30, 40]])), dataset),
        ("a.xml", voc_xml(("cat", 1, 2, 30, 40)), dataset),
        ("a.txt", "0 0.5 0.5 0.2 0.2\n1 0.3 0.3 0.1 0.1\n", dataset),
        ("a.csv", "filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,30,40\n", dataset),
        ("found.json", json.dumps(RESULTS), predictions),
        ("a.toml", (FIXTURES / "format-1.edgeviewer.toml").read_text(), read_spec),
        (
            "a.toml",
            'program = "a"\ncommand = "b"\ntiming = "([0-9.]+) ms"\n'
            'inputs = [{name = "x", shape = [1], dtype = "uint8"}]',
            read_runner,
        ),
    ],
    ids=["coco", "voc", "yolo", "csv", "results", "spec", "runner"],
)
def test_text_files(tmp_path, name, text, read):
    path = write(tmp_path, {"a.jpg": (100, 50), name: text}) / name
    assert read(path)
    for data in mutations(text.encode()):
        path.write_bytes(data)
        with suppress(EdgeviewerError):
            read(path)


def test_a_workers_messages():
    wire.send(message := io.BytesIO(), {"stage_ns": [1]}, {"a": np.ones((2, 3), np.float32)})
    assert wire.receive(io.BytesIO(message.getvalue()))[1]["a"].sum() == 6
    for data in mutations(message.getvalue(), 1000):
        with suppress(EOFError, ValueError):
            wire.receive(io.BytesIO(data))

"""Copies of the demo's dataset and model, each with one thing changed."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import cv2
import onnx
import pytest

from edgeviewer import DEMO_DATASET, DEMO_MODEL

DEMO_AP = pytest.approx(0.736, abs=0.001)
NAMES = ["bolt", "screw", "nut", "washer", "bearing", "gear", "spring", "clip"]


def dataset(folder, pixels=None, labels=None):
    """`pixels` returns each image anew, and `labels` edits each annotation."""
    shutil.copytree(DEMO_DATASET, folder)
    for path in (folder / "images").iterdir() if pixels else ():
        cv2.imwrite(str(path), pixels(cv2.imread(str(path))), [cv2.IMWRITE_JPEG_QUALITY, 98])
    if labels:
        relabel(folder, labels)
    return folder


def relabel(folder, change):
    document = json.loads((folder / "annotations.json").read_text())
    for annotation in document["annotations"]:
        change(annotation)
    (folder / "annotations.json").write_text(json.dumps(document))


def red_and_blue_swapped(image):
    return image[..., ::-1]


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def ids_rotated(annotation):
    annotation["category_id"] = (annotation["category_id"] + 2) % 8 + 1


def moved(annotation):
    annotation["bbox"][0] += 6


def nameless_model(path):
    model = onnx.load(DEMO_MODEL)
    del model.metadata_props[:]
    onnx.save(model, path)
    return path


def with_external_weights(path, location):
    (path.parent / location).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.load(DEMO_MODEL), path, save_as_external_data=True, location=location)
    return path


def ruin(weights):
    weights.write_bytes(bytes(weights.stat().st_size))


def interrupt(run, finished):
    with closing(sqlite3.connect(run)) as database, database:
        database.execute("DELETE FROM results WHERE position >= ?", (finished,))
    return run


def library(folder):
    """Build a library that does nothing but write the file `loaded` beside itself."""
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    source = Path(__file__).with_name("library.c")
    marker = f'-DMARKER="{folder / "loaded"}"'
    subprocess.run(
        ["gcc", "-shared", "-fPIC", marker, "-o", folder / "mine.so", source], check=True
    )
    return folder / "mine.so"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

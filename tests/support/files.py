import itertools
import json
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from PIL import Image

import edgeviewer
from edgeviewer.runtimes.interpreters import availability

COMMAND = [sys.executable, "-m", "edgeviewer"]


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Finished(done.returncode, done.stdout, done.stderr)


def write(root, files):
    """Text and bytes as they are, (width, height) as an image, and anything else as JSON."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            Image.new("RGB", content, (128, 128, 128)).save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
    return Path(root)


def zipped(folder, target, prefix=""):
    """Pack a folder's files, with `prefix` before each name."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                archive.writestr(prefix + path.relative_to(folder).as_posix(), path.read_bytes())
    return target


def voc_xml(*objects, size=(100, 50), filename=""):
    """Each object is (name, xmin, ymin, xmax, ymax) and perhaps more tags."""
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size) if size else ""
    parts = (
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2, *more in objects
    )
    return f"<annotation>\n<filename>{filename}</filename>{stated}\n{''.join(parts)}</annotation>\n"


def coco(annotations, images=("a.jpg",), classes=("cat",), size=(100, 50)):
    """Ids count from 1. An annotation is a box, or a dictionary of its fields."""
    fields = (one if isinstance(one, dict) else {"bbox": one} for one in annotations)
    return {
        "images": [
            {"id": i, "file_name": name, "width": size[0], "height": size[1]}
            for i, name in enumerate(images, 1)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(classes, 1)],
        "annotations": [
            {"id": i, "image_id": 1, "category_id": 1} | one for i, one in enumerate(fields, 1)
        ],
    }


def objects_of(dataset):
    """For each file, its (class, x1, y1, x2, y2) rows."""
    return {
        file: sorted(
            (dataset.classes[label], *box)
            for label, box in zip(truth.labels, truth.boxes.round(2).tolist(), strict=True)
        )
        for index, file in enumerate(dataset.files)
        for truth in [dataset.truth.of(index)]
    }


def many_demo_images(root, count):
    root.mkdir(parents=True)
    sources = sorted((edgeviewer.DEMO_DATASET / "images").iterdir())
    for index in range(count):
        (root / f"{index}.jpg").symlink_to(sources[index % len(sources)])
    return root


def require(runtime):
    if not (found := availability(runtime)).available:
        pytest.skip(f"{found.title}: {found.reason}")


def assert_same_detections(ours, theirs, least=0.1, pixels=0.05):
    """Those that are clearly above `least`, whatever their order."""
    compared = 0
    for index in range(len(ours.dataset)):
        for first, second in itertools.permutations((ours.found.of(index), theirs.found.of(index))):
            for box, label, score in zip(first.boxes, first.labels, first.scores, strict=True):
                if score > least:
                    near = (np.abs(second.boxes - box).max(axis=1) < pixels) & (
                        second.labels == label
                    )
                    assert (np.abs(second.scores[near] - score) < pixels / 10).any(), (
                        index,
                        box,
                        score,
                    )
                    compared += 1
    assert compared


def demo_video(path, frames=36, rate=30, size=None):
    """The demo's images in turn."""
    images = [
        cv2.imread(str(one)) for one in sorted((edgeviewer.DEMO_DATASET / "images").iterdir())
    ]
    size = size or images[0].shape[1::-1]
    codec = cv2.VideoWriter.fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, rate, size)
    for number in range(frames):
        writer.write(cv2.resize(images[number * len(images) // frames], size))
    writer.release()
    return path

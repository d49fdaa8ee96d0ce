"""Benchmark inputs, made in a scratch folder."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

import edgeviewer
from edgeviewer.core.boxes import to_xywh

DATA = Path(os.environ["EDGEVIEWER_TEST_DATA"]).resolve()
MODELS = DATA / "models"


def repeated_coco128(folder, times):
    """coco128_yolo's 128 validation images, linked so many times."""
    source, root = DATA / "datasets/coco128_yolo", folder / f"coco128x{times}"
    if not root.exists():
        for kind in ("images", "labels"):
            (root / kind / "val2017").mkdir(parents=True)
            for path in (source / kind / "val2017").iterdir():
                for copy in range(times):
                    (root / kind / "val2017" / f"{copy}{path.name}").symlink_to(path)
        (root / "data.yaml").write_text((source / "config.yaml").read_text())
    return root


def mosaics(folder, count, across, size):
    """Of `across` × `across` photos of coco128 each, with their labels."""
    source, root = DATA / "datasets/coco128_yolo", folder / f"mosaics{across}"
    if not root.exists():
        for kind in ("images", "labels"):
            (root / kind / "val2017").mkdir(parents=True)
        labels, rng = sorted((source / "labels/val2017").iterdir()), np.random.default_rng(0)
        width, height = size[0] // across, size[1] // across
        for number in range(count):
            picture, lines = np.zeros((size[1], size[0], 3), np.uint8), []
            for place, label in enumerate(rng.choice(labels, across**2)):
                row, column = divmod(place, across)
                photo = cv2.imread(str(source / f"images/val2017/{label.stem}.jpg"))
                picture[row * height :, column * width :][:height, :width] = cv2.resize(
                    photo, (width, height)
                )
                for name, *box in map(str.split, label.read_text().splitlines()):
                    box = (np.array(box, float) + np.array([column, row, 0, 0])) / across
                    lines.append(" ".join([name, *map(str, box)]))
            cv2.imwrite(str(root / f"images/val2017/{number}.jpg"), picture)
            (root / f"labels/val2017/{number}.txt").write_text("\n".join(lines))
        (root / "data.yaml").write_text((source / "config.yaml").read_text())
    return root


def plain_folder(folder, count):
    """Links to coco128's photos, with no labels."""
    root = folder / f"plain{count}"
    if not root.exists():
        root.mkdir()
        photos = sorted((DATA / "datasets/coco128_yolo/images/val2017").iterdir())
        for index in range(count):
            (root / f"{index}.jpg").symlink_to(photos[index % len(photos)])
    return root


def train_sized(folder, count):
    """A COCO file of coco128's photos and labels, over and over."""
    path = plain_folder(folder, count).with_name(f"train{count}") / "instances.json"
    if not path.exists():
        path.parent.mkdir()
        (path.parent / "images").symlink_to(plain_folder(folder, count))
        small = edgeviewer.open_dataset(DATA / "datasets/coco128_yolo")
        order = np.argsort(small.files).tolist()
        images, annotations = [], []
        for index in range(count):
            (width, height), truth = (
                small.sizes[like := order[index % 128]].tolist(),
                small.truth.of(like),
            )
            images.append(
                {"id": index, "file_name": f"{index}.jpg", "width": width, "height": height}
            )
            for label, box in zip(
                truth.labels.tolist(), to_xywh(truth.boxes).round(2).tolist(), strict=True
            ):
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": index,
                        "category_id": label,
                        "bbox": box,
                    }
                )
        categories = [{"id": index, "name": name} for index, name in enumerate(small.classes)]
        path.write_text(
            json.dumps({"images": images, "annotations": annotations, "categories": categories})
        )
    return path


def nearly_finished(model, labels, left):
    """A run on `train_sized` with `left` images to go. The rest repeat the first 128 results."""
    path, watch = (
        labels.with_name(f"left{left}.evrun"),
        edgeviewer.Watch(
            lambda now: now.activity == "Running" and now.done > 128 and watch.stop.set()
        ),
    )
    count = len(edgeviewer.run(model, labels, path, watch=watch, overwrite=True).dataset)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "INSERT OR IGNORE INTO results SELECT images.position, decode_ns, "
            "preprocess_ns, infer_ns, "
            "postprocess_ns, 0, stages_ns, detections FROM images "
            "JOIN results ON results.position = images.position % 128 WHERE images.position < ?",
            (count - left,),
        )
    return path


def large_coco(folder, images, detections=100, classes=80):
    """Generated labels and results, with every image a link to one real photo."""
    root = folder / f"generated{images}x{detections}x{classes}"
    if not root.exists():
        (root / "images").mkdir(parents=True)
        photo = DATA / "datasets/coco128_yolo/images/val2017/000000001532.jpg"
        for index in range(images):
            (root / "images" / f"{index}.jpg").symlink_to(photo)
        rng, objects = np.random.default_rng(0), images * 7
        boxes = np.hstack(
            [rng.uniform(0, 280, (objects, 2)), rng.uniform(12, 200, (objects, 2))]
        ).round(2)
        labels = rng.integers(1, classes + 1, objects)
        aimed = np.repeat(np.arange(images), detections) * 7 + rng.integers(
            7, size=images * detections
        )
        found = (boxes[aimed] + rng.normal(0, 8, (len(aimed), 4)).clip(-11, 11)).round(2)
        guessed = np.where(
            rng.random(len(aimed)) < 0.3, labels[aimed], rng.integers(1, classes + 1, len(aimed))
        )
        truth = {
            "images": [
                {"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 480}
                for i in range(images)
            ],
            "categories": [{"id": i, "name": f"thing {i}"} for i in range(1, classes + 1)],
            "annotations": [
                {
                    "id": i + 1,
                    "image_id": i // 7,
                    "category_id": label,
                    "bbox": box,
                    "area": box[2] * box[3],
                    "iscrowd": 0,
                }
                for i, (label, box) in enumerate(zip(labels.tolist(), boxes.tolist(), strict=True))
            ],
        }
        rows = zip(
            (aimed // 7).tolist(),
            guessed.tolist(),
            found.tolist(),
            (rng.random(len(aimed)) ** 4).round(4).tolist(),
            strict=True,
        )
        results = [
            dict(zip(("image_id", "category_id", "bbox", "score"), row, strict=True))
            for row in rows
        ]
        (root / "instances.json").write_text(json.dumps(truth))
        (root / "results.json").write_text(json.dumps(results))
    return root / "instances.json", root / "results.json"

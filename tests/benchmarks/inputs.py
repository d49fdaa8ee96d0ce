"""Benchmark inputs, made in a scratch folder."""

import json
import os
from pathlib import Path

import numpy as np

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


def large_coco(folder, images, detections=100):
    """Generated labels and results, with every image a link to one real photo."""
    root = folder / f"generated{images}"
    if not root.exists():
        (root / "images").mkdir(parents=True)
        photo = DATA / "datasets/coco128_yolo/images/val2017/000000001532.jpg"
        for index in range(images):
            (root / "images" / f"{index}.jpg").symlink_to(photo)
        rng, objects = np.random.default_rng(0), images * 7
        boxes = np.hstack(
            [rng.uniform(0, 280, (objects, 2)), rng.uniform(12, 200, (objects, 2))]
        ).round(2)
        labels = rng.integers(1, 81, objects)
        aimed = np.repeat(np.arange(images), detections) * 7 + rng.integers(
            7, size=images * detections
        )
        found = (boxes[aimed] + rng.normal(0, 8, (len(aimed), 4)).clip(-11, 11)).round(2)
        guessed = np.where(
            rng.random(len(aimed)) < 0.3, labels[aimed], rng.integers(1, 81, len(aimed))
        )
        truth = {
            "images": [
                {"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 480}
                for i in range(images)
            ],
            "categories": [{"id": i, "name": f"thing {i}"} for i in range(1, 81)],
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

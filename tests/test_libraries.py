"""Opt-in: models exported from their libraries give what those libraries give."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import edgeviewer
from edgeviewer.core.classes import COCO_BY_ID

PYTHON = os.environ.get("EDGEVIEWER_TORCH_PYTHON")
pytestmark = pytest.mark.skipif(
    not PYTHON,
    reason="EDGEVIEWER_TORCH_PYTHON names no Python with torch, torchvision, timm and transformers",
)


def both(name, dataset, folder, **settings):
    script, model = (
        Path(__file__).parent / "support/export_from_libraries.py",
        folder / "model.onnx",
    )
    printed = subprocess.check_output(
        [PYTHON, script, name, model, *map(dataset.path, range(len(dataset)))]
    )
    return edgeviewer.run(model, dataset, diagnose=False, settings=settings), json.loads(
        printed.splitlines()[-1]
    )


@pytest.mark.parametrize(
    ("name", "family", "least", "slack"),
    [("detr", "detr", 0.9, 1), ("ssdlite", "torchvision", 0, 0.05)],
)
def test_detectors(data, tmp_path, name, family, least, slack):
    run, answers = both(
        name, edgeviewer.open_dataset(data / "datasets/coco_val2017_206", limit=6), tmp_path
    )
    assert run.run.info.model.setup.spec.decoder == family
    compared = 0
    for index, theirs in enumerate(answers):
        ours = run.found.of(index)
        rows = list(zip(theirs["boxes"], theirs["scores"], theirs["labels"], strict=True))
        for box, score, label in rows[:-2]:  # a near tie for the last place can go either way
            box = np.clip(box, 0, np.tile(run.dataset.sizes[index], 2))
            if score > least and COCO_BY_ID[label] and min(box[2:] - box[:2]) > 0:
                same = ours[ours.labels == run.label_of(COCO_BY_ID[label])]
                nearest = np.abs(same.boxes - box).max(axis=1).argmin()
                assert same.boxes[nearest] == pytest.approx(box, abs=slack)
                assert same.scores[nearest] == pytest.approx(score, abs=0.02 * slack)
                compared += 1
    assert compared > 15


def test_timm_classifier(data, tmp_path):
    dataset = edgeviewer.open_dataset(data / "datasets/imagenet_200")
    # An ONNX file does not say how timm crops and samples for these weights.
    run, answers = both("resnet", dataset, tmp_path, crop_fraction=0.95, sampling="bicubic")
    ours = [run.found.of(index) for index in range(len(dataset))]
    assert [one.labels[0] for one in ours] == [one["labels"][0] for one in answers]
    assert [one.scores[0] for one in ours] == pytest.approx(
        [one["scores"][0] for one in answers], abs=0.03
    )
    unaided = edgeviewer.run(tmp_path / "model.onnx", dataset)
    assert unaided.metrics["top1"] == pytest.approx(run.metrics["top1"], abs=0.03)

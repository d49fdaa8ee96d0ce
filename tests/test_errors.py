from collections import Counter

import hotcoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeviewer
from edgeviewer.core.objects import Outcome
from edgeviewer.metrics.errors import NONE, ErrorKind
from edgeviewer.runs import filters
from edgeviewer.runs.filters import ImageFilter
from support import models
from support.files import coco, write

TIDE_NAMES = dict(zip(ErrorKind, ("Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"), strict=True))


def test_one_error_of_each_kind(tmp_path):
    objects = [[x, 0, 10, 10] for x in (0, 20, 40, 60)]
    predicted = [
        (1, [0, 0, 10, 10], 0.9),
        (1, [0, 0, 10, 9], 0.8),
        (2, [20, 0, 10, 10], 0.75),
        (1, [40, 0, 10, 3], 0.6),
        (2, [40, 0, 3, 10], 0.5),
        (1, [80, 30, 10, 10], 0.4),
    ]
    rows = [{"image_id": 1, "category_id": c, "bbox": box, "score": s} for c, box, s in predicted]
    write(tmp_path, {"d/a.json": coco(objects, classes=("cat", "dog")), "p.json": rows})
    findings = edgeviewer.score(tmp_path / "d/a.json", tmp_path / "p.json").findings
    table = findings.at(0.25)
    words = [ErrorKind(kind).word for kind in table.kinds if kind != NONE]
    assert words == ["duplicate", "class", "location", "both", "background", "missed"]
    assert table.confusions() == {(0, 0): 1, (0, 1): 1, (NONE, 0): 3, (NONE, 1): 1, (0, NONE): 2}
    assert table.scores[table.suspect].tolist() == [0.75]
    assert (findings.at(0.85).kinds == ErrorKind.MISSED).sum() == 3
    curves = findings.curves()
    assert (curves.best, curves.f1.max()) == (0.81, pytest.approx(0.4))


def test_kinds_and_costs_agree_with_hotcocos_tide(data, tmp_path):
    model, images = data / "models/yolox_nano/yolox_nano.onnx", data / "datasets/coco_val2017_206"
    run = edgeviewer.run(model, images, settings={"max_detections": 100}, diagnose=False)
    edgeviewer.export(run, tmp_path / "r.json", "coco")
    truth = hotcoco.COCO(str(next(images.rglob("instances*.json"))))
    oracle = hotcoco.COCOeval(truth, truth.load_res(str(tmp_path / "r.json")), "bbox")
    oracle.evaluate()
    theirs, counts = oracle.tide_errors(), Counter(run.findings.at(0).kinds.tolist())
    for kind, cost in run.findings.costs().items():
        assert cost == pytest.approx(theirs["delta_ap"][TIDE_NAMES[kind]], abs=1e-3)
        assert counts[kind] == pytest.approx(theirs["counts"][TIDE_NAMES[kind]], rel=0.02)


@given(st.integers(0, 100), st.none() | st.integers(0, 7), st.none() | st.integers(0, 2))
def test_every_count_is_what_its_filter_shows(demo_run, percent, label, size):
    threshold, base = percent / 100, ImageFilter(label, size=size)
    table = filters.objects(demo_run, base, threshold)
    for cell, count in table.confusions().items():
        assert len(filters.objects(demo_run, base._replace(cell=cell), threshold).rows) == count
    marks = [
        mark for i in range(len(demo_run.dataset)) for mark in demo_run.marks(i, threshold, label)
    ]
    seen = Counter(
        mark.outcome for mark in marks if mark.score is not None or mark.outcome != Outcome.HIT
    )
    hits, false, missed = (seen[one] for one in (Outcome.HIT, Outcome.FALSE, Outcome.MISSED))
    assert demo_run.findings.curves(label).f1[percent] == pytest.approx(
        2 * hits / (2 * hits + false + missed)
    )
    wanted = ImageFilter(label, outcome=Outcome.MISSED)
    assert len(filters.objects(demo_run, wanted, threshold).rows) == missed


def test_a_classifiers_confusions(tmp_path):
    model = models.colour_classifier(tmp_path / "m.onnx", names="{0: 'a', 1: 'b', 2: 'c'}")
    write(tmp_path, {f"d/{name}/{i}.png": (8, 8) for name in "abc" for i in range(2)})
    run = edgeviewer.run(model, tmp_path / "d", diagnose=False)
    (answer,) = {int(run.found.of(i).labels[0]) for i in range(6)}
    assert run.findings.at(0.99).confusions() == {(label, answer): 2 for label in range(3)}
    assert np.sum(run.findings.at(0).kinds == ErrorKind.CLASS) == 4
    edgeviewer.export(run, tmp_path / "r.html", "html")
    assert "Top-1 33.3" in (tmp_path / "r.html").read_text()

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError
from edgeviewer.core.objects import Detections, PerImage
from edgeviewer.metrics.changes import agreement, changes
from support import models
from support.files import cli, coco, write


def found(*rows):
    table = np.array(rows, float).reshape(-1, 6)
    return PerImage.stack([Detections(table[:, :4], table[:, 4].astype(np.int32), table[:, 5])])


@pytest.mark.parametrize(
    ("after", "kind", "share"),
    [
        ([(0, 0, 10, 10, 0, 0.8)], "same", 1),
        ([], "lost", 0),
        ([(0, 0, 10, 10, 1, 0.8)], "relabelled", 0),
        ([(0, 0, 10, 7, 0, 0.8)], "moved", 0.7),
        ([(0, 0, 10, 10, 0, 0.4)], "rescored", 0.5),
    ],
)
def test_what_became_of_an_object(after, kind, share):
    table = changes(found((0, 0, 10, 10, 0, 0.8)), found(*after), 0.25)
    assert {name: count for name, count in table.counts().items() if count} == {kind: 1}
    assert table.agreement == pytest.approx(share)


@pytest.mark.parametrize(("score", "has_boxes"), [(0, True), (0, False), (-2.5, False)])
def test_answers_without_a_positive_score_can_still_disagree(score, has_boxes):
    cat, dog = (found((0, 0, 9, 9, label, score)).rows for label in (0, 1))
    shares = [agreement([cat, cat], other, has_boxes) for other in ([cat, cat], [cat, dog])]
    assert shares == [1, 0.5]


def test_slipping_across_the_threshold_is_no_loss():
    table = changes(found((0, 0, 9, 9, 0, 0.26)), found((0, 0, 9, 9, 0, 0.24)), 0.25)
    assert (table.counts()["same"], table.counts()["lost"]) == (1, 0)


@given(st.integers(0, 10**6))
def test_every_object_is_counted_once_and_the_diff_is_symmetric(seed):
    random = np.random.default_rng(seed)

    def some():
        corners = random.uniform(0, 20, (count := random.integers(8), 2))
        rest = random.integers(2, size=count), random.random(count)
        return found(*np.column_stack([corners, corners + 20, *rest]))

    first, second = some(), some()
    there, back = changes(first, second, 0.3), changes(second, first, 0.3)
    for side, rows in ((first, there.before), (second, there.after)):
        confident = np.flatnonzero(side.rows.scores >= 0.3)
        assert sorted(rows[np.isin(rows, confident)]) == confident.tolist()
    assert there.counts()["lost"] == back.counts()["gained"]
    assert changes(first, first, 0.3).agreement == 1


def test_a_run_does_not_differ_from_itself(demo_run):
    limits = "--max-drop", 0, "--min-agreement", 1, "--max-slowdown", 1
    done = cli("compare", demo_run.run.path, demo_run.run.path, *limits, "--json")
    assert (done.status, done.json["worst_images"], done.json["caveats"]) == (0, [], [])
    for one in (done.json["accuracy"], *done.json["per_class"]):
        assert (one["difference"], one["interval"], one["significant"]) == (0, [0, 0], False)
    assert "no change" in cli("compare", demo_run.run.path, demo_run.run.path).out


def test_damage_is_measured_and_fails_the_job(demo_run, tmp_path):
    models.with_weights_damaged(DEMO_MODEL, model := tmp_path / "m.onnx", 3)
    worse = edgeviewer.run(model, DEMO_DATASET, diagnose=False)
    done = cli("compare", demo_run.run.path, worse.run.path, "--max-drop", 1, "--json")
    accuracy = done.json["accuracy"]
    assert (done.status, accuracy["significant"]) == (1, True)
    assert accuracy["difference"] == pytest.approx(worse.metrics["ap"] - demo_run.metrics["ap"])
    assert accuracy["interval"][0] < accuracy["difference"] < accuracy["interval"][1] < 0
    assert (
        "FAILED: Agreement"
        in cli("compare", demo_run.run.path, worse.run.path, "--min-agreement", 0.99).out
    )
    assert cli("compare", worse.run.path, demo_run.run.path, "--max-drop", 1).status == 0


@pytest.mark.parametrize("protocol", ["coco", "voc07", "voc12"])
def test_a_resample_scores_as_a_dataset_with_those_images_repeated(tmp_path, demo_run, protocol):
    def scored(name, images):
        objects, predictions = [], []
        for number, image in enumerate(images, 1):
            for mark in demo_run.marks(image, 0.01):
                x1, y1, x2, y2 = map(float, mark.box)
                row = {"image_id": number, "category_id": mark.label + 1}
                row["bbox"] = [x1, y1, x2 - x1, y2 - y1]
                if mark.score is None:
                    objects.append(row)
                else:
                    predictions.append(row | {"score": mark.score})
        files = [f"{number}.jpg" for number in range(len(images))]
        truth = coco(objects, files, demo_run.classes, (999, 999))
        write(tmp_path, {f"{name}/a.json": truth, f"{name}.json": json.dumps(predictions)})
        paths = tmp_path / name / "a.json", tmp_path / f"{name}.json"
        return edgeviewer.score(*paths, protocol=protocol)

    weights = np.float32([3, 0, 1, 2, 1, 0, 2, 1])
    resampled = scored("once", range(8)).resampled(weights[:, None])[1][0]
    repeated = scored("repeated", np.repeat(range(8), weights.astype(int)).tolist())
    assert resampled == pytest.approx(repeated.metrics["ap"], abs=2e-3)


def test_other_data_or_pre_processing_is_pointed_out(demo_run):
    other = edgeviewer.run(
        DEMO_MODEL, DEMO_DATASET, settings={"channels": "bgr"}, limit=5, diagnose=False
    )
    caveats = " ".join(edgeviewer.compare(demo_run, other).caveats)
    assert "only the 5 in both" in caveats
    assert "pre-processing differs: channels" in caveats


def test_runs_without_a_common_image_are_refused(demo_run, tmp_path):
    (tmp_path / "other.jpg").write_bytes(demo_run.dataset.path(0).read_bytes())
    other = edgeviewer.run(DEMO_MODEL, tmp_path, diagnose=False)
    with pytest.raises(EdgeviewerError, match="no image in common"):
        edgeviewer.compare(demo_run, other)
    unchecked = cli("compare", other.run.path, other.run.path, "--max-drop", 1)
    assert (unchecked.status, "no labels" in unchecked.out) == (1, True)


def test_a_few_images_prove_nothing(demo_run):
    other = edgeviewer.run(
        DEMO_MODEL, DEMO_DATASET, settings={"channels": "bgr"}, limit=3, diagnose=False
    )
    summary = edgeviewer.compare(demo_run, other).summary(0.25)
    assert not any(one["significant"] for one in (summary["accuracy"], *summary["per_class"]))

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import edgeviewer
from edgeviewer.core.objects import Outcome
from edgeviewer.runs import filters
from support.files import coco, voc_xml, write
from support.oracles import as_stats, pycocotools, voc_ap

# A coarse grid and few scores make exact overlaps and ties common.
boxes = st.tuples(
    *[st.sampled_from([0, 8, 16, 24.5])] * 2, *[st.sampled_from([16, 24, 32, 48.1, 120])] * 2
)
images, labels, scores = st.integers(1, 4), st.integers(1, 2), st.sampled_from([0.1, 0.5, 0.9])
reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def scored(folder, truth, results, **options):
    write(folder, {"truth.json": truth, "results.json": results})
    return edgeviewer.score(folder / "truth.json", folder / "results.json", **options)


def result(box, score, image=1, label=1):
    return {"image_id": image, "category_id": label, "bbox": list(box), "score": score}


@reusing_folder
@given(
    st.lists(st.tuples(images, labels, boxes, st.sampled_from([0, 0, 0, 1])), max_size=14),
    st.lists(st.tuples(boxes, scores, images, labels), min_size=1, max_size=30),
    st.permutations(range(5)),
    st.sampled_from([1, 20, 10**6]),
)
def test_coco_figures_and_matches_agree_with_pycocotools(
    tmp_path, monkeypatch, objects, found, order, rows_at_once
):
    for limit in ("_ROWS_OF_CLASSES", "_ROWS_OF_IMAGES"):
        monkeypatch.setattr(f"edgeviewer.metrics.coco.{limit}", rows_at_once)
    annotations = [
        {
            "image_id": image,
            "category_id": label,
            "bbox": list(box),
            "iscrowd": crowd,
            "area": box[2] * box[3] * 0.8,
        }
        for image, label, box, crowd in objects
    ]
    truth = coco(annotations, [f"{i}.jpg" for i in range(5)], ["a", "b"], (200, 200))
    truth["images"] = [truth["images"][i] for i in order]
    results = [result(*row) for row in found]
    run, oracle = scored(tmp_path, truth, results), pycocotools(truth, results)
    assert as_stats(run.metrics) == pytest.approx(oracle.stats.tolist(), abs=1e-9)

    whole = [one for one in oracle.evalImgs if one and one["aRng"] == oracle.params.areaRng[0]]
    expected = sorted(
        (
            one["image_id"],
            *results[number - 1]["bbox"],
            score,
            Outcome.IGNORED if ignored else Outcome.HIT if hit else Outcome.FALSE,
        )
        for one in whole
        for number, score, hit, ignored in zip(
            one["dtIds"], one["dtScores"], one["dtMatches"][0], one["dtIgnore"][0], strict=True
        )
    )
    shown = sorted(
        (image_id, x1, y1, round(x2 - x1, 6), round(y2 - y1, 6), mark.score, mark.outcome)
        for index, image_id in enumerate(run.dataset.ids)
        for mark in run.marks(index, 0)
        if mark.score is not None
        for x1, y1, x2, y2 in [mark.box]
    )
    assert shown == expected


corners = st.tuples(*[st.sampled_from([1, 5, 9])] * 2, *[st.sampled_from([14, 20, 24])] * 2)


@reusing_folder
@given(
    st.lists(st.tuples(images, corners, st.booleans()), max_size=8),
    st.lists(st.tuples(images, corners, scores), max_size=16),
    st.sampled_from(["voc07", "voc12"]),
)
def test_voc_agrees_with_a_plain_implementation(tmp_path, objects, found, protocol):
    objects = [(1, (1, 1, 20, 20), False), *objects]
    files = {
        f"voc/{image}.xml": voc_xml(
            *(
                ("cat", *box, f"<difficult>{hard:d}</difficult>")
                for i, box, hard in objects
                if i == image
            )
        )
        for image in range(1, 5)
    }
    results = [
        result((x1, y1, x2 - x1, y2 - y1), score, image) for image, (x1, y1, x2, y2), score in found
    ]
    write(tmp_path, files | {"results.json": results})
    run = edgeviewer.score(tmp_path / "voc", tmp_path / "results.json", protocol=protocol)
    assert run.metrics["ap"] == pytest.approx(voc_ap(objects, found, protocol == "voc07"))


@pytest.mark.parametrize(
    ("objects", "ranked", "expected"),
    [
        (1, "h", (1, 1, 1)),
        (2, "h", (0.5050, 0.5455, 0.5)),
        (3, "hfh", (0.5545, 0.5455, 0.5556)),
        (10, "hhh", (0.3069, 0.3636, 0.3)),
        (2, "", (0, 0, 0)),
        (2, "f", (0, 0, 0)),
    ],
)
def test_published_vectors(tmp_path, objects, ranked, expected):
    truth = coco([[30 * i, 0, 20, 20] for i in range(objects)], size=(400, 200))
    results = [
        result((30 * i, 0 if kind == "h" else 99, 20, 20), 0.9 - i / 10)
        for i, kind in enumerate(ranked)
    ]
    figures = [
        scored(tmp_path, truth, results, protocol=one, iou=0.5).metrics["ap"]
        for one in ("coco", "voc07", "voc12")
    ]
    assert figures == pytest.approx(expected, abs=5e-5)


def test_an_iou_of_exactly_a_half_is_a_hit(tmp_path):
    assert scored(tmp_path, coco([[0, 0, 10, 10]]), [result((0, 0, 10, 5), 1)]).metrics[
        "ap50"
    ] == pytest.approx(1)


def test_a_box_inside_a_crowd_costs_nothing(tmp_path):
    truth = coco([[0, 0, 10, 10], {"bbox": [20, 0, 50, 50], "iscrowd": 1}])
    results = [result((0, 0, 10, 10), 0.9), result((30, 10, 5, 5), 0.95)]
    for protocol in ("coco", "voc12"):
        assert scored(tmp_path, truth, results, protocol=protocol).metrics["ap"] == pytest.approx(1)


def test_annotation_id_zero_is_matched_and_noted(tmp_path):
    truth = coco([{"id": 0, "bbox": [0, 0, 10, 10]}, {"id": 1, "bbox": [20, 0, 10, 10]}])
    run = scored(tmp_path, truth, [result((0, 0, 10, 10), 0.9), result((20, 0, 10, 10), 0.8)])
    assert run.metrics["ap"] == pytest.approx(1)
    assert "annotation id 0" in [note.kind for note in run.dataset.notes]


def test_a_class_without_objects_is_left_out_of_the_mean(tmp_path):
    truth = coco([[0, 0, 10, 10]], classes=["cat", "dog"])
    results = [result((0, 0, 10, 10), 0.9), result((30, 0, 10, 10), 1, label=2)]
    for protocol in ("coco", "voc07"):
        assert scored(tmp_path, truth, results, protocol=protocol).metrics["ap"] == pytest.approx(1)


@pytest.mark.parametrize("threshold", [0, 0.25, 0.8])
def test_the_counts_beside_an_image_are_those_of_its_marks(demo_run, threshold):
    tally = filters.tally(demo_run, threshold)
    for image in range(len(demo_run.dataset)):
        marks = demo_run.marks(image, threshold)
        found = np.bincount([mark.outcome for mark in marks if mark.score is not None], minlength=3)
        truth = np.bincount([mark.outcome for mark in marks if mark.score is None], minlength=3)
        assert (tally.hits[image], tally.false[image], tally.missed[image]) == (
            truth[Outcome.HIT],
            found[Outcome.FALSE],
            truth[Outcome.MISSED],
        )
        assert found[Outcome.HIT] == truth[Outcome.HIT]

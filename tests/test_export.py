import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Style
from edgeviewer.core.images import read_image
from edgeviewer.core.objects import Mark, Outcome
from edgeviewer.jobs.export import picture_names
from edgeviewer.render import overlay, text
from edgeviewer.render.style import bgr, class_colour
from edgeviewer.render.viewport import Pyramid
from support.files import coco, write
from support.oracles import as_stats, pycocotools


def test_exported_results_score_the_same_in_pycocotools_and_here(demo_run, tmp_path):
    edgeviewer.export(demo_run, path := tmp_path / "results.json", "coco")
    oracle = pycocotools(
        json.loads((DEMO_DATASET / "annotations.json").read_text()), json.loads(path.read_text())
    )
    assert as_stats(demo_run.metrics) == pytest.approx(oracle.stats.tolist(), abs=1e-9)
    assert edgeviewer.score(DEMO_DATASET, path).metrics == demo_run.metrics


@pytest.mark.parametrize("format_name", ["png", "bmp"])
def test_pictures_are_full_size_with_boxes_where_the_objects_are(demo_run, tmp_path, format_name):
    style = Style(threshold=0.9, truth=False, labels=False)
    (path,) = edgeviewer.export(demo_run, tmp_path, format_name, style=style, images=[0]).files
    with Image.open(path) as image:
        assert (image.format, image.size) == (format_name.upper(), (768, 512))
    picture, changed = (
        read_image(path),
        (read_image(path) != read_image(demo_run.dataset.path(0))).any(axis=2),
    )
    marks = [mark for mark in demo_run.marks(0, 0.9) if mark.score]
    x1, y1, _, y2 = map(round, marks[0].box)
    assert tuple(picture[(y1 + y2) // 2, x1]) == bgr(class_colour(marks[0].label))
    for x1, y1, x2, y2 in (map(round, mark.box) for mark in marks):
        changed[y1 - 1 : y2 + 1, x1 - 1 : x2 + 1] = False
    assert not changed.any()


def test_nothing_is_written_if_anything_would_be_replaced(demo_run, tmp_path):
    write(tmp_path, {"belt_003.png": "mine"})
    with pytest.raises(EdgeviewerError, match=r"belt_003\.png: already exists"):
        edgeviewer.export(demo_run, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert (
        len(edgeviewer.export(demo_run, tmp_path, overwrite=True).files)
        == len(list(tmp_path.iterdir()))
        == 36
    )


def test_consent_does_not_reach_the_runs_own_files(tmp_path):
    write(tmp_path, {"a.png": (100, 50), "labels.json": coco([[1, 1, 9, 9]], ["a.png"])})
    run = edgeviewer.run(DEMO_MODEL, tmp_path / "labels.json", diagnose=False)
    for path, format_name in (
        (tmp_path, "png"),
        (run.run.path, "coco"),
        (tmp_path / "labels.json", "coco"),
    ):
        with pytest.raises(EdgeviewerError, match="inputs are never changed"):
            edgeviewer.export(run, path, format_name, overwrite=True)


@given(
    st.lists(
        st.from_regex(r"([aA_]/)?(a|A|a_a|a_jpg|a_jpg_1)\.(jpg|png)", fullmatch=True), max_size=12
    )
)
def test_picture_names_never_collide(files):
    assert len({name.casefold() for name in picture_names(files)}) == len(files)


def test_csv_has_the_figures_and_keeps_names_as_text(tmp_path):
    name = '=HYPERLINK("x"),\ncat'
    write(
        tmp_path,
        {
            "t.json": coco([[0, 0, 9, 9]], classes=[name]),
            "p": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 1}],
        },
    )
    edgeviewer.export(
        edgeviewer.score(tmp_path / "t.json", tmp_path / "p"), tmp_path / "m.csv", "csv"
    )
    with (tmp_path / "m.csv").open(newline="", encoding="utf-8") as file:
        rows = [
            (row["class"], round(float(row["ap"]), 6), row["protocol"], row["failed"])
            for row in csv.DictReader(file)
        ]
    assert rows == [("(all)", 1, "coco", "0"), (f"'{name}", 1, "coco", "0")]


coordinate = st.floats(-1e12, 1e12) | st.floats(-20, 90)


@given(
    st.lists(
        st.tuples(
            st.tuples(*[coordinate] * 4),
            st.text(st.characters(max_codepoint=0x17F), max_size=60),
            st.none() | st.floats(0, 1),
        ),
        max_size=5,
    ),
    st.floats(0.01, 64),
    st.tuples(st.floats(-3000, 80), st.floats(-3000, 80)),
    st.sampled_from(["detect", "classify"]),
)
def test_any_marks_at_any_zoom_can_be_drawn(rows, zoom, offset, task):
    marks = [
        Mark(box, 0, name, score, Outcome.MISSED, row)
        for row, (box, name, score) in enumerate(rows)
    ]
    view = overlay.View(zoom, offset, 1.5, (300, 40))
    picture = Pyramid(np.zeros((40, 300, 3), np.uint8)).render((70, 50), view, (9, 9, 9))
    overlay.draw(picture, task, marks, Style(), view, marks[0] if marks else None)
    assert picture.shape == (50, 70, 3)


def test_a_panorama_wider_than_opencv_can_warp_is_shown():
    image = np.zeros((8, 40_000, 3), np.uint8)
    image[:, 39_000] = 255
    picture = Pyramid(image).render((20, 8), overlay.View(1, (-38_990, 0)), (9, 9, 9))
    assert np.flatnonzero(picture[4, :, 0]).tolist() == [10]


def test_names_beyond_the_built_in_font_are_drawn():
    assert text.coverage("γάτα", 14).tobytes() != text.coverage("λύκο", 14).tobytes()


def test_labels_leave_a_crowd_visible():
    corners = np.random.default_rng(0).uniform(0, 480, (600, 2)).tolist()
    marks = [
        Mark((x, y, x + 9, y + 9), 0, "person", 0.5, Outcome.HIT, row)
        for row, (x, y) in enumerate(corners)
    ]
    plain, labelled = pictures = np.zeros((2, 500, 500, 3), np.uint8)
    for picture, labels in zip(pictures, (False, True), strict=True):
        overlay.draw(
            picture, "detect", marks, Style(labels=labels), overlay.View.for_export(picture)
        )
    assert 0.1 < (plain != labelled).any(axis=2).mean() < 0.21

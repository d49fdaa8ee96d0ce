import csv
import re
import shutil
import subprocess

import cv2
import numpy as np
import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Style
from edgeviewer.core.objects import Outcome
from edgeviewer.runs.file import change_star
from support.files import cli, coco, demo_video, write

HOSTILE = "=<img src=x onerror=document.title='run'>{{7*7}}猫"


@pytest.fixture
def hostile(tmp_path):
    name = f"{HOSTILE}.jpg"
    row = {"image_id": 1, "category_id": 1, "bbox": [50, 9, 20, 20], "score": 0.9}
    truth = coco([[1, 1, 20, 20]], [name], [HOSTILE])
    write(tmp_path, {"d/a.json": truth, f"d/{name}": (100, 50), "p.json": [row]})
    run = edgeviewer.score(tmp_path / "d/a.json", tmp_path / "p.json", tmp_path / "r.evrun")
    change_star(run.run.path, run.run.info, 0, None, HOSTILE)
    return run


def test_names_stay_text_in_a_browser(hostile, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    cli("export", hostile.run.path, "-o", page := tmp_path / "r.html")
    offline = "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"
    options = "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline
    dom = subprocess.run(
        [browser, *options, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=60
    ).stdout
    assert dom.count(HOSTILE.replace("<", "&lt;").replace(">", "&gt;")) >= 4
    assert set(re.findall(r'<[^>]* (?:src|href)="?(.{4})', dom)) == {"data"}
    assert "<title>run" not in dom


def test_stars_stay_text_in_a_spreadsheet(hostile, tmp_path):
    edgeviewer.export(hostile.run.path, tmp_path / "s.csv", "stars")
    rows = list(csv.reader((tmp_path / "s.csv").read_text("utf-8").splitlines()))
    assert rows == [["image", "note"], [f"'{HOSTILE}.jpg", f"'{HOSTILE}"]]


def test_a_report_can_be_repeated_from(demo_run, tmp_path):
    path = demo_run.run.path
    cli("export", path, "-o", tmp_path / "a.html")
    cli("export", path, "--against", path, "-o", tmp_path / "b.html")
    single, both = ((tmp_path / name).read_text("utf-8") for name in ("a.html", "b.html"))
    for fact in (
        f"AP {100 * demo_run.metrics['ap']:.1f}",
        "(COCO)",
        demo_run.run.info.model.sha256,
    ):
        assert fact in single
    assert (single.count("<img"), "100.0% agreement" in both) == (8, True)


def test_crops_are_the_images_own_pixels(demo_run, tmp_path):
    done = cli(
        "export",
        demo_run.run.path,
        "-o",
        tmp_path,
        "--format",
        "crops",
        "--outcome",
        "missed",
        "--json",
    )
    missed = [
        (i, mark)
        for i in range(len(demo_run.dataset))
        for mark in demo_run.marks(i, 0.25)
        if mark.outcome == Outcome.MISSED
    ]
    assert len(done.json["files"]) == len(list(tmp_path.iterdir())) == len(missed)
    path, box = demo_run.dataset.path(missed[0][0]), missed[0][1].box
    (x1, y1), (x2, y2) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    crops = [cv2.imread(str(one)) for one in tmp_path.glob(f"{path.stem}-*")]
    assert any(np.array_equal(one, cv2.imread(str(path))[y1:y2, x1:x2]) for one in crops)


def test_a_contact_sheet_has_a_tile_for_each_image(demo_run, tmp_path):
    edgeviewer.export(demo_run, tmp_path / "s.bmp", "sheet", images=range(6))
    assert (tmp_path / "s.bmp").read_bytes().startswith(b"BM")
    assert cv2.imread(str(tmp_path / "s.bmp")).shape == (2 * 246 + 6, 3 * 246 + 6, 3)


@pytest.mark.parametrize("change", [{"line_width": 5}, {"text_size": 20}, {"fill": True}])
def test_a_bolder_style_covers_more_of_the_image(demo_run, tmp_path, change):
    def covered(style):
        (path,) = edgeviewer.export(
            demo_run, tmp_path, style=style, images=[1], overwrite=True
        ).files
        return (
            (cv2.imread(str(path)) != cv2.imread(str(demo_run.dataset.path(1)))).any(axis=2).sum()
        )

    assert covered(Style(**change)) > 1.2 * covered(Style())


def test_an_annotated_video_has_every_frame_with_its_boxes(tmp_path):
    source = demo_video(tmp_path / "in %d.avi", 12)
    done = cli("video", DEMO_MODEL, source, "-o", tmp_path / "out.mp4", "--json")
    written = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    assert done.json["frames"] == written.get(cv2.CAP_PROP_FRAME_COUNT) == 12
    plain = cv2.imread(str(min((DEMO_DATASET / "images").iterdir())))
    assert (cv2.absdiff(written.read()[1], plain).max(axis=2) > 80).mean() > 0.02
    with pytest.raises(EdgeviewerError, match="inputs are never changed"):
        edgeviewer.annotate_video(DEMO_MODEL, source, source, overwrite=True)


def test_a_damaged_video_writes_nothing(tmp_path):
    write(tmp_path, {"bad.mp4": "no video"})
    with pytest.raises(EdgeviewerError, match="damaged or not a video"):
        edgeviewer.annotate_video(DEMO_MODEL, tmp_path / "bad.mp4", tmp_path / "out.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.mp4"]

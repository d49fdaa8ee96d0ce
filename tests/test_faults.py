import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import numpy as np

import edgeviewer
from edgeviewer import DEMO_MODEL, Watch
from edgeviewer.runs.file import read_stars, set_star
from support.files import assert_same_detections, cli, many_demo_images


def test_a_full_disk_keeps_the_finished_images(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    images, path = many_demo_images(tmp_path / "images", 600), tmp_path / "r.evrun"
    done = cli("run", DEMO_MODEL, images, "-o", path, "--no-diagnose", preexec_fn=small_disk)
    assert (done.status, "cannot be written" in done.err) == (2, True)
    assert 0 < len(edgeviewer.open_run(path).run.results.done) < 600
    whole = edgeviewer.run(DEMO_MODEL, images, diagnose=False)
    assert_same_detections(edgeviewer.resume(path), whole)


def test_files_that_vanish_or_break_mid_run_are_counted(tmp_path):
    images = edgeviewer.open_dataset(many_demo_images(tmp_path / "images", 600))

    def meddle(progress):
        if progress.activity == "Running" and images.path(599).exists():
            for index in (598, 599):
                images.path(index).unlink()
            images.path(598).write_text("no longer an image")

    run = edgeviewer.run(DEMO_MODEL, images, diagnose=False, watch=Watch(meddle))
    assert (list(run.failures), len(run.run.results.done)) == ([598, 599], 598)


def test_two_writers_on_one_run(tmp_path):
    images, path = many_demo_images(tmp_path / "images", 300), tmp_path / "r.evrun"
    whole = edgeviewer.run(DEMO_MODEL, images, path, diagnose=False)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM results WHERE position >= 10")
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(edgeviewer.resume, path) for _ in range(2)]
        list(pool.map(lambda image: set_star(path, image, "seen"), range(20)))
    for run in (*(one.result() for one in both), edgeviewer.open_run(path)):
        assert_same_detections(run, whole)
    assert len(read_stars(path)) == 20


def test_a_hundred_megapixels(tmp_path):
    cv2.imwrite(str(tmp_path / "huge.jpg"), np.zeros((10_000, 10_000), np.uint8))
    run = edgeviewer.run(DEMO_MODEL, tmp_path / "huge.jpg", diagnose=False)
    assert (run.failures, run.dataset.sizes.tolist()) == ({}, [[10_000, 10_000]])

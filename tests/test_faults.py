import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import cv2
import numpy as np
import psutil
import pytest

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL, EdgeviewerError, Watch
from edgeviewer.core.dataset import DatasetRequest
from edgeviewer.core.errors import StoppedError
from edgeviewer.jobs.evaluate import evaluate
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.runs import file
from edgeviewer.runs.file import change_star, read_header, read_stars
from support.devices import wait_for
from support.files import COMMAND, assert_same_detections, cli, many_demo_images, write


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


def test_stars_are_written_while_a_run_resumes(tmp_path):
    images, path = many_demo_images(tmp_path / "images", 300), tmp_path / "r.evrun"
    whole = edgeviewer.run(DEMO_MODEL, images, path, diagnose=False)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("DELETE FROM results WHERE position >= 10")
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(edgeviewer.resume, path)
        list(
            pool.map(
                lambda image: change_star(path, read_header(path).info, image, None, "seen"),
                range(20),
            )
        )
    for run in (resumed.result(), edgeviewer.open_run(path)):
        assert_same_detections(run, whole)
    assert len(read_stars(path)) == 20


def test_a_hundred_megapixels(tmp_path):
    cv2.imwrite(str(tmp_path / "huge.jpg"), np.zeros((10_000, 10_000), np.uint8))
    run = edgeviewer.run(DEMO_MODEL, tmp_path / "huge.jpg", diagnose=False)
    assert (run.failures, run.dataset.sizes.tolist()) == ({}, [[10_000, 10_000]])


def finished(path):
    with suppress(EdgeviewerError):
        return file.read_header(path).finished
    return 0


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.parametrize(
    ("victim", "status"), [("engine", 2), ("app", -signal.SIGKILL), ("ctrl-c", 130)]
)
def test_an_interrupted_run_keeps_its_images_and_resumes(tmp_path, demo_run, victim, status):
    images, path = many_demo_images(tmp_path / "set", 900), tmp_path / "run.evrun"
    command = [*COMMAND, "run", DEMO_MODEL, images, "-o", path, "--no-diagnose"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as app:
        wait_for(lambda: finished(path) > 1)
        committed, (engine,) = finished(path), app.children()
        (engine if victim == "engine" else app).send_signal(
            signal.SIGINT if victim == "ctrl-c" else signal.SIGKILL
        )
        said = app.communicate()[0]
    assert app.returncode == status
    assert {"engine": "crashed the engine", "app": "", "ctrl-c": "--resume"}[victim] in said
    wait_for(lambda: is_gone(engine))
    assert committed <= len(edgeviewer.open_run(path).run.results.done) < 900

    assert cli("run", DEMO_MODEL, images, "-o", path, "--resume").status == 0
    resumed = edgeviewer.open_run(path)
    assert all(
        np.array_equal(resumed.found.of(i).boxes, demo_run.found.of(i % 36).boxes)
        for i in range(900)
    )


def test_stop_ends_an_engine_that_hangs(tmp_path):
    write(tmp_path, {"hang.py": "import ctypes\nctypes.PyDLL(None).sleep(600)"})
    watch = Watch(lambda now: now.activity.startswith("Loading") and watch.stop.set())
    with pytest.raises(StoppedError):
        edgeviewer.run(
            DEMO_MODEL,
            DEMO_DATASET,
            settings={"script": str(tmp_path / "hang.py")},
            allow_code=True,
            watch=watch,
        )


def test_kills_at_random_moments_lose_nothing(tmp_path, demo_run):
    """Before the file exists, while the model loads, mid-run and mid-commit, of either process."""
    images, path = many_demo_images(tmp_path / "set", 1800), tmp_path / "run.evrun"
    command = [*COMMAND, "run", DEMO_MODEL, images, "-o", path, "--no-diagnose", "--resume"]
    chance, journal = random.Random(0), tmp_path / "run.evrun-journal"
    for attempt in range(12):
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as app:
            if attempt == 5:  # however slow the machine, some kills come mid-run
                wait_for(lambda: finished(path))
            time.sleep(chance.uniform(0.1, 1.3))
            committed, engines = finished(path), app.children()
            while attempt % 3 == 2 and not journal.exists() and app.poll() is None:
                pass
            with suppress(psutil.NoSuchProcess):
                (engines[0] if engines and attempt % 3 == 1 else app).kill()
        wait_for(lambda engines=engines: all(map(is_gone, engines)))
        if path.exists():
            assert len(edgeviewer.open_run(path).run.results.done) >= committed
    assert finished(path) > 0
    assert subprocess.run(command, capture_output=True).returncode == 0
    resumed = edgeviewer.open_run(path).found
    for index in range(1800):
        assert np.array_equal(resumed.of(index).boxes, demo_run.found.of(index % 36).boxes)


def test_a_slow_observer_holds_up_neither_saving_nor_stop(tmp_path):
    images, path = many_demo_images(tmp_path / "set", 3000), tmp_path / "run.evrun"
    watch, saved_meanwhile = Watch(), []

    def observe(run):
        wait_for(lambda: finished(path) > len(run.results.done))
        watch.stop.set()
        wait_for(lambda: all(map(is_gone, psutil.Process().children())))
        saved_meanwhile.append(finished(path))

    request = ModelRequest(DEMO_MODEL, diagnose=False)
    stopped = evaluate(request, DatasetRequest(images), path, watch=watch, observe=observe)
    assert 0 < saved_meanwhile[0] <= len(stopped.run.results.done) < 3000


def test_an_image_resized_after_its_labels_were_read_is_not_scored(tmp_path):
    images = edgeviewer.open_dataset(shutil.copytree(DEMO_DATASET, tmp_path / "set"), limit=3)
    cv2.imwrite(str(images.path(1)), cv2.imread(str(images.path(1)))[::2, ::2])
    run = edgeviewer.run(DEMO_MODEL, images, diagnose=False)
    assert list(run.failures) == [1]
    assert "its labels were read for" in run.failures[1]


def test_stop_keeps_the_images_of_an_engine_that_hangs_mid_run(tmp_path):
    hung = tmp_path / "hung"
    script = f"""
import ctypes, itertools, numpy
calls = itertools.count()
def decode(*given):
    if next(calls) == 300:
        open({str(hung)!r}, "w").close()
        ctypes.PyDLL(None).sleep(600)  # with the GIL
    return numpy.array([[0, 0, 9, 9]]), numpy.array([0.5]), numpy.array([0])
"""
    settings = {"script": str(write(tmp_path, {"hang.py": script}) / "hang.py")}
    images, watch = many_demo_images(tmp_path / "set", 900), Watch()
    with ThreadPoolExecutor() as pool:
        run = pool.submit(
            edgeviewer.run,
            DEMO_MODEL,
            images,
            settings=settings,
            allow_code=True,
            diagnose=False,
            watch=watch,
        )
        wait_for(lambda: hung.exists() or run.done())
        watch.stop.set()
        assert 0 < len(run.result().run.results.done) < 900

import json

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QInputDialog

from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui import model_tools
from edgeviewer.jobs import inspect
from edgeviewer.jobs.measure import Plan
from support import models
from support.files import require, write


def test_one_click_benchmarks_every_backend(viewing, monkeypatch, tmp_path):
    monkeypatch.setattr(model_tools, "_PLAN", Plan(0.05, 0.05, profile=True))
    window, view = viewing.window, viewing.panels.benchmark
    window.commands.benchmark.trigger()
    viewing.wait()
    rows = viewing.rows(view.table)
    assert view.isVisible() and {"ONNX Runtime CPU f32", "OpenCV CPU f32"} <= {
        row[0] for row in rows
    }
    assert [row[1] for row in rows].count("fastest") == 1
    assert sum(item.isVisible() for item in view.histograms.listDataItems()) == len(rows)

    view.pages.setCurrentIndex(2)
    times = [float(row[2]) for row in viewing.rows(view.layers)]
    assert times == sorted(times, reverse=True)
    viewing.click(view.layers.horizontalHeader().viewport(), QPoint(20, 8))
    names = [row[0] for row in viewing.rows(view.layers)]
    assert names == sorted(names)
    window.commands.export_trace.trigger()
    viewing.choose_file(tmp_path / "trace")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def test_convert_open_run_and_set_the_runs_side_by_side(user, tmp_path):
    require("mnn")
    user.click(user.window.welcome.demo)
    user.window.commands.convert.trigger()
    user.choose_file(tmp_path / "new.mnn")
    assert "match the source's" in user.banner
    user.remedy("Open it")
    user.click(user.window.top_bar.run)
    user.panels.tabs.setCurrentWidget(view := user.panels.standings)
    user.wait()
    assert [(row[0], row[1]) for row in user.rows(view.table)] == [
        ("new.mnn", "MNN CPU f32"),
        ("conveyor.onnx", "ONNX Runtime CPU f32"),
    ]
    assert len(view.points.points()) == 2
    user.click_row(view.table, 1)
    assert user.state.evaluation.run.info.source == DEMO_MODEL


def test_a_device_list_shows_its_fallback(user):
    user.drop(DEMO_MODEL, DEMO_DATASET)
    user.window.commands.device_list.trigger()
    dialog = user.shown(QInputDialog)
    dialog.setTextValue("onnxruntime:Abacus,CPU")
    dialog.accept()
    user.click(user.window.top_bar.run)
    assert user.banner == "Abacus is not available; ran on CPU."


def test_stages_are_timed_apart(user, tmp_path):
    models.split_in_two(DEMO_MODEL, tmp_path)
    user.drop(models.stages_spec(tmp_path, "onnxruntime", "opencv"), DEMO_DATASET)
    user.click(user.window.top_bar.run)
    assert {"Stage backbone", "Stage head"} <= {
        row[0] for row in user.rows(user.panels.latency.steps)
    }
    user.window.commands.setup.trigger()
    user.wait()
    assert user.banner == ""


@pytest.mark.parametrize("suffix", ["tflite", "mnn", "param", "pte", "pb", "weights"])
def test_the_window_outlives_a_damaged_model(viewing, tmp_path, suffix):
    viewing.drop(
        write(tmp_path, {f"bad.{suffix}": bytes(range(256)) * 9, "bad.bin": b"", "bad.cfg": ""})
        / f"bad.{suffix}"
    )
    assert viewing.window.banner.property("level") == "error"
    assert viewing.state.model.path == DEMO_MODEL


def test_reopening_the_menu_does_not_start_the_search_over(user, monkeypatch):
    searches, listed = [], inspect.list_backends
    monkeypatch.setattr(
        inspect,
        "list_backends",
        lambda *given, **more: searches.append(1) or listed(*given, **more),
    )
    for _ in range(3):
        user.window.menus.backend.aboutToShow.emit()
        user.qtbot.wait(20)
    user.wait()
    assert (len(searches), bool(user.state.backends)) == (1, True)

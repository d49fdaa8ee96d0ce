import json
import shlex
import shutil

import numpy as np
import psutil
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QIcon, QImage, QWheelEvent
from PySide6.QtWidgets import QApplication, QFileDialog, QLabel, QMenu, QToolButton

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.core.images import read_image
from edgeviewer.core.objects import Outcome
from edgeviewer.gui.theme import DARK
from edgeviewer.gui.window import Window
from edgeviewer.jobs.export import annotated
from edgeviewer.runs.file import read_stars
from support import models
from support.files import cli, coco, many_demo_images, write


def on_canvas(canvas, x, y):
    view = canvas.view
    return (
        QPointF(x * view.zoom + view.offset[0], y * view.zoom + view.offset[1]) / view.unit
    ).toPoint()


def pixels(widget):
    image = widget.grab().toImage().convertToFormat(QImage.Format_BGR888)
    rows = np.array(image.constBits()).reshape(image.height(), -1)
    return rows[:, : 3 * image.width()].reshape(image.height(), -1, 3)


def test_open_run_click_a_class_select_a_box_and_export_bmp(user, demo_run, tmp_path):
    window, state = user.window, user.state
    assert window.welcome.isVisible() and not window.top_bar.run.isEnabled()
    user.drop(DEMO_DATASET, DEMO_MODEL)
    user.click(window.top_bar.run)
    assert window.workspace.accuracy.figure.text() == f"{100 * demo_run.metrics['ap']:.1f}"
    assert window.status.summary.text().startswith("36/36 · 0 failed · ONNX Runtime CPU f32")

    worst = min(demo_run.summary()["per_class"], key=lambda one: one["ap"])["class"]
    user.click_row(window.workspace.accuracy.bars, 0)
    with_class = [i for i in range(36) if worst in {mark.name for mark in demo_run.marks(i, 0.25)}]
    assert (state.visible.tolist(), window.workspace.images.chips["label"].text()) == (
        with_class,
        worst,
    )
    assert {row[0] for row in user.rows(window.workspace.inspector.table)} == {worst}

    best = state.marks[0]
    user.click(
        window.workspace.viewer.canvas,
        on_canvas(window.workspace.viewer.canvas, best.box[0], (best.box[1] + best.box[3]) / 2),
    )
    assert state.selected == best
    assert [
        index.row() for index in window.workspace.inspector.table.selectionModel().selectedRows()
    ] == [0]

    window.commands.export_bmp.trigger()
    user.choose_file(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        f"belt_{i + 1:03}.bmp" for i in with_class
    ]
    assert (
        read_image(min(tmp_path.iterdir())) == annotated(demo_run, with_class[0], state.style)
    ).all()
    assert [header.path for header in state.runs] == [state.evaluation.run.path]


def test_try_the_demo_fits_a_small_screen(user):
    user.click(user.window.welcome.demo)
    assert user.state.evaluation.metrics["ap"] > 0.6
    assert (user.window.width(), user.window.height()) == (1280, 720)
    assert user.panels.viewer.canvas.height() > 300


def test_at_actual_size_the_screen_shows_the_export(viewing):
    window = viewing.window
    if window.devicePixelRatioF() != 1:
        pytest.skip("strokes are thicker on a scaled screen")
    for panel in window.commands.panels:
        panel.setChecked(False)
    viewing.wait()
    viewing.press(Qt.Key_1)
    x, y = map(int, window.workspace.viewer.canvas.view.offset)
    exported = annotated(viewing.state.evaluation, 0, viewing.state.style)
    assert (pixels(window.workspace.viewer.canvas)[y : y + 512, x : x + 768] == exported).all()


def test_the_wheel_zooms_at_the_pointer_and_dragging_pans(viewing, qtbot):
    canvas = viewing.panels.viewer.canvas
    fitted, at = canvas.view, on_canvas(canvas, 200, 150)
    wheel = QWheelEvent(
        at, at, QPoint(), QPoint(0, 480), Qt.NoButton, Qt.NoModifier, Qt.NoScrollPhase, False
    )
    QApplication.sendEvent(canvas, wheel)
    assert canvas.view.zoom > 2 * fitted.zoom
    assert (on_canvas(canvas, 200, 150) - at).manhattanLength() <= 3
    before = on_canvas(canvas, 200, 150)
    qtbot.mousePress(canvas, Qt.LeftButton, pos=at)
    qtbot.mouseMove(canvas, at + QPoint(40, 20))
    qtbot.mouseRelease(canvas, Qt.LeftButton, pos=at + QPoint(40, 20))
    assert (on_canvas(canvas, 200, 150) - before, viewing.state.selected) == (QPoint(40, 20), None)
    viewing.press(Qt.Key_F)
    assert canvas.view == fitted


def test_the_slider_acts_at_once_and_leaves_ap_alone(viewing):
    window = viewing.window
    figure, picture = (
        window.workspace.accuracy.figure.text(),
        pixels(window.workspace.viewer.canvas),
    )
    window.workspace.viewer.slider.setValue(100)
    assert {row[2] for row in viewing.rows(window.workspace.inspector.table)} == {"missed"}
    assert (pixels(window.workspace.viewer.canvas) != picture).any()
    assert window.workspace.accuracy.figure.text() == figure


def test_keys(viewing):
    state = viewing.state
    for key in (
        Qt.Key_Right,
        Qt.Key_Right,
        Qt.Key_Left,
        Qt.Key_T,
        Qt.Key_L,
        Qt.Key_C,
        Qt.Key_BracketRight,
    ):
        viewing.press(key)
    assert (state.image, state.style) == (1, edgeviewer.Style(0.3, True, False, False, "outcome"))
    visited = set()
    for _ in range(36):
        viewing.press(Qt.Key_N)
        visited.add(state.image)
        assert {Outcome.FALSE, Outcome.MISSED} & {mark.outcome for mark in state.marks}
    viewing.press(Qt.Key_M)
    assert visited == set(state.visible.tolist())


def test_typing_a_name_filters_without_firing_shortcuts(viewing, qtbot):
    search = viewing.panels.images.search
    search.setFocus()
    qtbot.keyClicks(search, "LT_01")
    assert (len(viewing.state.visible), viewing.state.style) == (10, edgeviewer.Style())
    qtbot.keyClicks(search, "x")
    assert (viewing.state.image, viewing.rows(viewing.panels.inspector.table)) == (None, [])


def test_every_action_has_a_menu_entry(user):
    listed = {action for menu in user.window.findChildren(QMenu) for action in menu.actions()}
    assert set(user.window.commands.all) <= listed


def test_bars_sort_and_the_protocol_switches(viewing, demo_run):
    view = viewing.panels.accuracy
    header = view.bars.horizontalHeader()
    viewing.click(header.viewport(), QPoint(20, 8))
    assert [row[0] for row in viewing.rows(view.bars)] == sorted(demo_run.dataset.classes)
    viewing.qtbot.keyClick(view.protocol, Qt.Key_Down)
    viewing.wait()
    expected = edgeviewer.open_run(demo_run.run.path, protocol="voc07").metrics["ap"]
    assert view.figure.text() == f"{100 * expected:.1f}"


def test_a_latency_bar_leads_to_its_images(viewing):
    view = viewing.panels.latency
    viewing.panels.tabs.setCurrentWidget(view)
    viewing.click_row(view.steps, 0)
    heights = view.histogram.opts["height"]
    tallest = int(heights.argmax())
    centre = QPointF(
        (view.histogram.opts["x0"][tallest] + view.histogram.opts["x1"][tallest]) / 2,
        heights[tallest] / 2,
    )
    viewing.click(
        view.plot.viewport(), view.plot.mapFromScene(view.plot.getViewBox().mapViewToScene(centre))
    )
    assert (viewing.state.filter.latency.step, len(viewing.state.visible)) == (
        "decode",
        heights[tallest],
    )
    viewing.click(viewing.panels.images.chips["latency"])
    assert len(viewing.state.visible) == 36


@pytest.mark.parametrize(
    ("action", "name"),
    [
        ("image", "a.bmp"),
        ("coco", "a.json"),
        ("csv", "a.csv"),
        ("bars", "a.png"),
        ("curve", "a.png"),
        ("latency", "a.bmp"),
        ("run", "a.evrun"),
    ],
)
def test_each_export_asks_before_replacing(viewing, tmp_path, action, name):
    path = write(tmp_path, {name: "mine"}) / name
    for answer in ("Cancel", "Replace"):
        assert path.read_bytes() == b"mine"
        getattr(viewing.window.commands, f"export_{action}").trigger()
        viewing.choose_file(path)
        viewing.answer(answer)
    assert viewing.banner == f"Exported {path}."
    assert path.stat().st_size > 400
    if path.suffix in (".png", ".bmp"):
        assert len(np.unique(read_image(path))) > 50


def test_copied_commands_repeat_the_run_and_the_export(user, tmp_path):
    def copied():
        user.window.commands.copy_command.trigger()
        return shlex.split(QApplication.clipboard().text())[1:]

    user.drop(
        DEMO_MODEL, DEMO_DATASET, write(tmp_path, {"it's.toml": "nms_iou = 0.3"}) / "it's.toml"
    )
    user.click(user.window.top_bar.run)
    assert cli(*copied(), "--json").json["metrics"] == user.state.evaluation.metrics
    user.state.set_filter(label=1, mistakes=True)
    user.press(Qt.Key_C)
    (folder := tmp_path / "my pictures").mkdir()
    user.window.commands.export_png.trigger()
    user.choose_file(folder)
    first = {path: path.read_bytes() for path in folder.iterdir()}
    shutil.rmtree(folder)
    cli(*copied())
    assert {path: path.read_bytes() for path in folder.iterdir()} == first


def start_long_run(user, tmp_path):
    user.drop(DEMO_MODEL, many_demo_images(tmp_path / "set", 1500))
    user.click(user.window.top_bar.run, wait=False)
    user.qtbot.waitUntil(lambda: len(user.state.evaluation.run.results.done) > 1, timeout=60_000)


def test_results_show_as_they_arrive_and_stop_keeps_them(user, tmp_path):
    start_long_run(user, tmp_path)
    assert user.window.top_bar.run.text() == "Stop"
    assert "images/s" in user.window.status.activity.text()
    assert user.state.marks and user.panels.latency.currentIndex() == 1
    user.click(user.window.top_bar.run)
    assert "incomplete" in user.banner
    user.remedy("Resume")
    assert (user.banner, len(user.state.evaluation.run.results.done)) == ("", 1500)


def test_a_crashed_engine_leaves_the_window_and_the_run(user, tmp_path):
    start_long_run(user, tmp_path)
    (engine,) = psutil.Process().children()
    engine.kill()
    user.wait()
    assert "crashed the engine process" in user.banner
    assert user.window.commands.resume.isEnabled()


def test_closing_mid_run_leaves_no_process(user, tmp_path):
    start_long_run(user, tmp_path)
    user.window.close()
    assert psutil.Process().children() == []


@pytest.mark.parametrize("name", ["bad.onnx", "bad.evrun", "bad.json", "bad.toml", "bad.pth"])
def test_a_failed_load_is_explained_and_changes_nothing(viewing, tmp_path, name):
    before = viewing.state.evaluation, viewing.state.model
    viewing.drop(write(tmp_path, {name: "{junk"}) / name)
    assert viewing.banner.startswith(f"{tmp_path / name}: ")
    assert (viewing.state.evaluation, viewing.state.model) == before


def test_failed_images_are_listed_and_names_stay_text(user, tmp_path):
    name = "<b>a&b<img src=x>"
    write(
        tmp_path / name,
        {
            f"{name}.jpg": (100, 50),
            "bad.jpg": "?",
            "labels.json": coco([[1, 1, 9, 9]], [f"{name}.jpg", "bad.jpg"], ["bolt"]),
        },
    )
    user.drop(DEMO_MODEL, tmp_path / name)
    user.click(user.window.top_bar.run)
    assert "1 image failed" in user.banner
    assert user.window.top_bar.dataset.text() == name.replace("&", "&&")
    naming = [one for one in user.window.findChildren(QLabel) if name in one.text()]
    assert naming and all(
        one.textFormat() == Qt.PlainText and "<img" not in one.toolTip() for one in naming
    )
    user.remedy("Show failed")
    assert (user.state.visible.tolist(), user.rows(user.panels.notes.table)[0][:2]) == (
        [1],
        ["failed", "bad.jpg"],
    )


def test_images_can_be_browsed_without_a_model_and_splits_picked(user, tmp_path):
    user.drop(*sorted((DEMO_DATASET / "images").iterdir())[:3])
    assert user.state.evaluation.dataset.files == ["belt_001.jpg", "belt_002.jpg", "belt_003.jpg"]
    user.drop(
        write(
            tmp_path,
            {
                "val.json": coco([[1, 1, 9, 9]]),
                "train.json": coco([], ["a.jpg", "b.jpg"]),
                "a.jpg": (100, 50),
            },
        )
    )
    assert user.rows(user.panels.inspector.table) == [["cat", "", "truth"]]
    user.pick(user.window.menus.splits, "train")
    assert (
        user.panels.tabs.tabText(user.panels.tabs.indexOf(user.panels.notes)) == "Dataset check (2)"
    )


def test_predictions_made_elsewhere_open_as_a_run(user, demo_run, tmp_path):
    edgeviewer.export(demo_run, tmp_path / "theirs.json", "coco")
    user.drop(tmp_path / "theirs.json", DEMO_DATASET)
    assert user.state.evaluation.metrics == demo_run.metrics
    assert [header.info.source.name for header in user.state.runs] == ["theirs.json"]
    user.window.commands.delete_run.trigger()
    user.answer("Delete")
    assert (user.state.runs, json.loads((tmp_path / "theirs.json").read_text()) != []) == ([], True)


def test_the_picked_backend_runs_and_earlier_runs_reopen(user):
    pytest.importorskip("openvino")
    user.click(user.window.welcome.demo)
    user.pick(user.window.menus.backend, "OpenVINO CPU")
    user.click(user.window.top_bar.run)
    assert "OpenVINO CPU f32" in user.window.status.summary.text()
    user.click_row(user.panels.runs, 1)
    assert "ONNX Runtime CPU f32" in user.window.status.summary.text()


def test_a_classifier_shows_its_top_classes(user, tmp_path):
    write(tmp_path, {"set/red/a.png": (300, 200), "set/blue/a.png": (300, 200)})
    user.drop(
        models.colour_classifier(tmp_path / "m.onnx", names=["red", "green", "blue"]),
        tmp_path / "set",
    )
    user.click(user.window.top_bar.run)
    assert [(row[0], row[2]) for row in user.rows(user.panels.inspector.table)] == [
        ("blue", "hit"),
        ("green", ""),
        ("red", ""),
        ("blue", "truth"),
    ]
    assert (user.panels.accuracy.figure.text(), user.panels.viewer.slider.isVisible()) == (
        "50.0",
        False,
    )


def test_the_layout_and_theme_persist(new_user, demo_run):
    first = new_user()
    first.window.theme.choose("dark")
    first.window.commands.panels[1].trigger()
    first.window.close()
    second = new_user()
    second.drop(demo_run.run.path)
    assert (
        second.window.theme.colours,
        second.panels.inspector.isVisible(),
        second.panels.tabs.isVisible(),
    ) == (DARK, False, True)


def test_errors_reach_the_log_file(user, home, tmp_path):
    user.drop(write(tmp_path, {"100%s.onnx": "junk"}) / "100%s.onnx")
    assert user.banner in (home / "edgeviewer.log").read_text("utf-8")


def test_an_image_shows_while_a_dataset_is_read(user, monkeypatch):
    monkeypatch.setattr("edgeviewer.jobs.preview._AFTER_SECONDS", 0)
    seen = []
    user.state.previewed.connect(
        lambda _: seen.append((user.state.evaluation, user.panels.viewer.isVisible()))
    )
    user.drop(DEMO_DATASET)
    assert seen[0] == (None, True)


def test_the_first_window_leaves_room_for_its_title_bar(new_user, qtbot):
    qtbot.addWidget(window := Window())
    assert window.height() <= window.screen().availableSize().height() - 30


def test_results_of_another_model_are_named_as_such(viewing, tmp_path):
    assert not viewing.outdated
    viewing.drop(shutil.copy(DEMO_MODEL, tmp_path / "other.onnx"))
    assert viewing.outdated.startswith("The results below are of conveyor.onnx")
    viewing.click(viewing.window.top_bar.run)
    assert not viewing.outdated


def test_a_size_leads_to_its_objects(viewing):
    (link,) = [
        one for one in viewing.panels.accuracy.findChildren(QToolButton) if one.text() == "AP small"
    ]
    viewing.click(link)
    assert (viewing.state.view, set(viewing.state.objects.sizes.tolist())) == ("crops", {0})


def test_the_file_dialogs_buttons_have_room_for_their_icons(user):
    user.window.commands.open_model.trigger()
    user.wait()
    button = user.shown(QFileDialog).findChild(QToolButton, "toParentButton")
    with_icon = button.grab().toImage()
    button.setIcon(QIcon())
    assert button.grab().toImage() != with_icon


def test_two_windows_on_one_run(new_user, tmp_path):
    running, looking = new_user(), new_user()
    running.drop(DEMO_MODEL, many_demo_images(tmp_path / "set", 900))
    running.window.runner.run()
    running.qtbot.waitUntil(lambda: running.state.evaluation.run.path is not None, timeout=60_000)
    looking.drop(path := running.state.evaluation.run.path)
    looking.state.set_star("seen from the second window")
    running.wait()
    running.state.go_to(5)
    running.state.set_star("and from the first")
    assert edgeviewer.open_run(path).run.complete
    assert read_stars(path) == {0: "seen from the second window", 5: "and from the first"}

import shutil

import cv2
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from edgeviewer import DEMO_MODEL
from support.files import demo_video, require


def test_each_bar_and_cell_opens_as_many_crops_as_it_counts(viewing):
    user, window = viewing, viewing.window
    user.press(Qt.Key_E)
    for table in (window.workspace.errors.kinds, window.workspace.errors.confusions):
        for position, row in enumerate(user.rows(table)):
            user.click_row(table, position)
            assert (
                window.workspace.viewer.grid.isVisible(),
                window.workspace.viewer.grid.count,
            ) == (True, int(row[1]))
    user.press(Qt.Key_X)
    matrix = window.workspace.viewer.matrix
    count = matrix.counts[(matrix.labels[1],) * 2]
    user.click(matrix.viewport(), matrix.visualRect(matrix.model().index(1, 1)).center())
    assert window.workspace.viewer.grid.count == count
    user.click(window.workspace.images.chips["cell"])
    assert window.workspace.viewer.grid.count > count


def test_a_crop_leads_to_its_object_from_the_keyboard(viewing):
    user, grid = viewing, viewing.panels.viewer.grid
    user.pick(user.window.menus.filters.actions()[1].menu(), "Missed")
    user.press(Qt.Key_O)
    grid.setFocus()
    for key in (Qt.Key_Down, Qt.Key_Right, Qt.Key_Return):
        user.qtbot.keyClick(grid, key)
    assert (user.state.view, user.state.selected.outcome.name) == ("image", "MISSED")


def test_the_best_threshold_and_the_worst_image(viewing, demo_run):
    viewing.press(Qt.Key_B)
    assert viewing.state.style.threshold == demo_run.findings.curves().best
    viewing.press(Qt.Key_W)
    mistakes = viewing.state.selection.tally.mistakes[viewing.state.visible].tolist()
    assert mistakes == sorted(mistakes, reverse=True)


def test_stars_and_notes_are_kept_in_the_run(new_user, demo_run, tmp_path):
    path = shutil.copy(demo_run.run.path, tmp_path)
    (user := new_user()).drop(path)
    user.press(Qt.Key_S)
    user.press(Qt.Key_Right)
    user.qtbot.keyClicks(user.panels.inspector.stars.note, "glare & <b>")
    user.press(Qt.Key_S)
    user.answer("Cancel")
    (other := new_user()).drop(path)
    assert other.state.stars == {0: "", 1: "glare & <b>"}
    other.window.commands.switches["starred"].trigger()
    assert other.state.visible.tolist() == [0, 1]
    other.window.commands.export_report.trigger()
    other.choose_file(tmp_path / "r.html")
    assert "glare &amp; &lt;b&gt;" in (tmp_path / "r.html").read_text("utf-8")


def test_copying_and_presenting(viewing, demo_run):
    user, presentation = viewing, viewing.panels.viewer.presentation
    user.window.commands.copy_image.trigger()
    user.wait()
    assert QApplication.clipboard().image().size().toTuple() == tuple(demo_run.dataset.sizes[0])
    QApplication.clipboard().clear()
    user.press(Qt.Key_F11)
    assert presentation.figures.isVisible() and "AP 73.6" in presentation.figures.text()
    presentation.timer.setInterval(10)
    user.window.commands.slideshow.trigger()
    user.qtbot.waitUntil(lambda: user.state.image > 1)
    user.press(Qt.Key_Escape)
    assert not presentation.timer.isActive() and not presentation.figures.isVisible()


def test_a_video_plays_pauses_scrubs_and_changes_backend(user, tmp_path, demo_run):
    require("openvino")
    view, player = user.panels.video, user.panels.video.player

    def until(condition):
        user.qtbot.waitUntil(lambda: bool(player.frame and condition()), timeout=30_000)

    user.drop(DEMO_MODEL)
    user.window.workbench.open([demo_video(tmp_path / "belt.avi")])
    until(lambda: player.frame.position > 3)
    assert view.isVisible() and "ONNX Runtime" in view.figures.text()
    user.window.commands.play.trigger()
    view.scrubber.setValue(30 if view.scrubber.value() != 30 else 31)
    position = view.scrubber.value()
    until(lambda: player.frame.position == position)
    expected = (demo_run.found.of(position).scores > 0.6).sum()
    assert (player.frame.found.scores > 0.6).sum() == pytest.approx(expected, abs=2)
    user.state.set_backend(runtime="openvino")
    until(lambda: "OpenVINO" in player.opened.backend)
    assert (player.frame.position, player.playing) == (position, False)
    user.window.commands.save_frame.trigger()
    user.window.commands.close_video.trigger()
    user.choose_file(tmp_path / "frame.bmp")
    assert cv2.imread(str(tmp_path / "frame.bmp")).shape == (512, 768, 3)
    assert not view.isVisible()


def test_a_missing_camera_is_explained(user):
    user.drop(DEMO_MODEL)
    user.state.set_video(63)
    user.wait()
    assert user.banner.startswith("Camera 63: is missing or busy")

import shutil

import pytest
from PySide6.QtCore import Qt

from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui.setup_sheet import SetupSheet
from edgeviewer.models.spec_file import read_spec
from support import models
from support.files import write


def open_sheet(user):
    user.window.commands.setup.trigger()
    user.wait()
    return user.shown(SetupSheet)


def type_in(user, editor, text):
    editor.selectAll()
    user.qtbot.keyClicks(editor, text)
    user.qtbot.keyClick(editor, Qt.Key_Return)
    user.wait()


def test_an_edit_changes_the_preview_and_is_saved_on_request(user, tmp_path):
    user.drop(shutil.copy(DEMO_MODEL, tmp_path / "m.onnx"), DEMO_DATASET)
    sheet = open_sheet(user)
    before = sheet.preview.grab().toImage()
    type_in(user, sheet.form.editors["max_detections"], "2")
    assert sheet.preview.grab().toImage() != before
    type_in(user, sheet.form.editors["width"], "64")
    assert ("cannot be reshaped" in sheet.problem.text(), sheet.apply.isEnabled()) == (True, False)
    type_in(user, sheet.form.editors["width"], "384")
    assert len(list(tmp_path.iterdir())) == 1
    user.click(sheet.save)
    assert read_spec(tmp_path / "m.onnx.edgeviewer.toml").settings["max_detections"] == 2
    user.click(user.window.top_bar.run)
    assert len(user.state.evaluation.found.rows) == 2 * 36


def test_a_class_is_mapped_to_another(user):
    user.drop(DEMO_MODEL, DEMO_DATASET)
    sheet = open_sheet(user)
    sheet.tabs.setCurrentWidget(sheet.classes)
    user.click_row(sheet.classes.table, 1)
    user.qtbot.keyClicks(sheet.classes.target, "bo")
    user.wait()
    assert user.rows(sheet.classes.table)[:2] == [["bolt", "bolt"], ["screw", "bolt"]]
    user.click(sheet.apply)
    user.click(user.window.top_bar.run)
    assert user.state.evaluation.classes_left_out == ["screw"]


def test_a_correction_is_announced_with_its_margin(user, tmp_path):
    user.drop(
        models.with_input_change(DEMO_MODEL, tmp_path / "m.onnx", times=1 / 255), DEMO_DATASET
    )
    user.click(user.window.top_bar.run)
    assert "Value range: changed from 0..1 to 0..255 (fit " in user.banner
    user.remedy("Set-up…")
    sheet = user.shown(SetupSheet)
    type_in(user, sheet.form.editors["nms_iou"], "0.5")
    assert sheet.form.editors["scale"].text() == "1"
    sheet.reject()


def test_a_wrong_setting_is_fixed_with_one_click(user, demo_run, tmp_path):
    user.drop(
        DEMO_MODEL, DEMO_DATASET, write(tmp_path, {"s.toml": "box_layout = 'xyxy'"}) / "s.toml"
    )
    user.click(user.window.top_bar.run)
    assert user.panels.accuracy.message.isVisible()
    user.remedy("Fix and run again")
    assert (user.banner, user.state.evaluation.metrics) == ("", pytest.approx(demo_run.metrics))


def test_a_decoder_script_waits_for_consent(user, tmp_path):
    script = (
        "from pathlib import Path\nPath(__file__).with_name('ran').touch()\n"
        "decode = lambda *_: ([[0, 0, 9, 9]], [1], [0])"
    )
    write(
        tmp_path,
        {
            "m.onnx": DEMO_MODEL.read_bytes(),
            "mine.py": script,
            "m.onnx.edgeviewer.toml": "script = 'mine.py'",
        },
    )
    user.drop(tmp_path / "m.onnx", DEMO_DATASET / "images/belt_001.jpg")
    assert (user.state.model, (tmp_path / "ran").exists()) == (None, False)
    user.remedy("Run this code")
    user.click(user.window.top_bar.run)
    assert [mark.box for mark in user.state.marks] == [(0, 0, 18, 18)]

    (tmp_path / "ran").unlink()
    user.drop(user.state.evaluation.run.path)
    user.click(user.window.top_bar.run)
    assert ("is Python code" in user.banner, (tmp_path / "ran").exists()) == (True, False)

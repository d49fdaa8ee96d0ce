from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui.targets_dialog import TargetsDialog


def test_a_board_is_tested_chosen_and_run_on(board, adb, user):
    user.drop(DEMO_MODEL, DEMO_DATASET)
    user.window.commands.targets.trigger()
    user.wait()
    dialog = user.shown(TargetsDialog)
    assert dialog.address.findText("adb://usb-1") > 0
    dialog.address.setEditText(board.target)
    dialog.python.setText(board.python)
    user.click(dialog.test)
    assert "Connected to" in dialog.outcome.text() and "ONNX Runtime" in dialog.outcome.text()
    user.click(dialog.use)
    user.pick(user.window.menus.backend, "ONNX Runtime CPU")
    assert [one.runtime for one in user.state.backends if one.available] == ["onnxruntime"]
    user.click(user.window.top_bar.run)
    assert user.state.evaluation.run.info.model.used.target.startswith(board.target)
    assert user.state.evaluation.metrics["ap"] > 0.73

import cv2

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui.check_tools import QuantiseDialog
from support import models


def test_comparing_starts_at_the_worst_image(viewing, demo_run, tmp_path):
    user, window = viewing, viewing.window
    models.with_weights_damaged(DEMO_MODEL, tmp_path / "m.onnx", 3)
    worse = edgeviewer.run(tmp_path / "m.onnx", DEMO_DATASET, diagnose=False)
    window.commands.compare_file.trigger()
    user.choose_file(worse.run.path)
    summary = edgeviewer.compare(demo_run, worse).summary(0.25)
    assert demo_run.dataset.files[user.state.image] == summary["worst_images"][0]["image"]
    assert dict(user.rows(window.workspace.compare.kinds))["lost"] == str(
        summary["changes"]["lost"]
    )
    assert window.workspace.compare.figure.text().startswith("−")

    first, second = window.workspace.viewer.canvas, window.workspace.viewer.second_canvas
    before = second.grab().toImage()
    window.commands.zoom_in.trigger()
    assert second.isVisible() and second.grab().toImage() != before
    window.commands.export_image.trigger()
    user.choose_file(tmp_path / "both.bmp")
    width = demo_run.dataset.sizes[user.state.image][0]
    assert cv2.imread(str(tmp_path / "both.bmp")).shape[1] >= 2 * width
    window.commands.difference.trigger()
    assert first.isVisible() and not second.isVisible()

    window.commands.stop_comparing.trigger()
    user.wait()
    assert user.state.evaluation.metrics == demo_run.metrics


def test_validating_names_the_damaged_layer(user, tmp_path):
    layer = models.with_weights_damaged(DEMO_MODEL, tmp_path / "m.onnx", 4)
    user.drop(tmp_path / "m.onnx", DEMO_DATASET)
    user.window.commands.validate.trigger()
    user.choose_file(DEMO_MODEL)
    view = user.panels.validation
    assert view.isVisible() and view.verdict.text().startswith("Failed")
    assert user.rows(view.layers)[0][0] == layer


def test_quantising_opens_in_compare(user, tmp_path):
    user.drop(DEMO_MODEL, DEMO_DATASET)
    user.window.commands.quantise.trigger()
    user.click(user.shown(QuantiseDialog).go)
    user.choose_file(tmp_path / "small.onnx")
    assert "layers stay in float" in user.banner
    assert user.state.comparison.titles == (DEMO_MODEL.name, "small.onnx")
    assert user.panels.compare.isVisible()
    user.remedy("Validate it")
    assert user.state.validation.tested.startswith("small.onnx")
    assert user.state.validation.reference.startswith(DEMO_MODEL.name)

"""What the window shows is of the files and settings of now, or says that it is not."""

import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt

import edgeviewer
from edgeviewer import DEMO_DATASET, DEMO_MODEL
from edgeviewer.gui.setup_sheet import SetupSheet
from edgeviewer.runs.file import read_stars
from support import copies, models
from support.copies import DEMO_AP, NAMES
from support.files import many_demo_images, write


def open_sheet(user):
    user.window.commands.setup.trigger()
    user.wait()
    return user.shown(SetupSheet)


def test_run_reads_the_labels_as_they_are_now(user, tmp_path):
    dataset = copies.dataset(tmp_path / "set", labels=copies.moved)
    user.drop(DEMO_MODEL, dataset)
    shutil.copy(DEMO_DATASET / "annotations.json", dataset)
    user.click(user.window.top_bar.run)
    assert user.state.evaluation.metrics["ap"] == DEMO_AP


def test_run_reads_the_labels_of_a_moved_project_and_says_when_they_have_gone(user, tmp_path):
    dataset = copies.dataset(tmp_path / "before/set", labels=copies.moved)
    edgeviewer.run(DEMO_MODEL, dataset, tmp_path / "before/a.evrun", diagnose=False)
    after = (tmp_path / "before").rename(tmp_path / "after")
    shutil.copy(DEMO_DATASET / "annotations.json", after / "set")
    user.drop(after / "a.evrun")
    user.click(user.window.top_bar.run)
    assert user.state.evaluation.metrics["ap"] == DEMO_AP
    user.drop(after / "set/annotations.json")
    (after / "set/annotations.json").unlink()
    user.click(user.window.top_bar.run)
    assert "annotations.json: it has gone" in user.banner


def test_a_run_that_took_the_shown_ones_place_is_not_copied_or_deleted(user, demo_run, tmp_path):
    path = shutil.copy(demo_run.run.path, tmp_path / "a.evrun")
    user.drop(path)
    edgeviewer.run(DEMO_MODEL, DEMO_DATASET, path, limit=2, overwrite=True)
    user.window.commands.export_run.trigger()
    user.choose_file(tmp_path / "copy.evrun")
    assert "replaced by another run" in user.banner
    user.window.commands.delete_run.trigger()
    user.answer("Delete")
    assert list(tmp_path.iterdir()) == [path]


def test_results_are_marked_after_the_names_or_the_check_change(user, tmp_path):
    model = copies.nameless_model(tmp_path / "m.onnx")
    write(tmp_path, {"labels.txt": "\n".join(NAMES)})
    user.drop(model, DEMO_DATASET)
    user.click(user.window.top_bar.run)
    user.state.set_options(diagnose=False)
    assert "the check of the set-up" in user.outdated
    user.state.set_options(diagnose=True)
    user.drop(model)
    assert not user.outdated
    write(tmp_path, {"labels.txt": "\n".join(NAMES[::-1])})
    user.drop(model)
    assert "labels.txt" in user.outdated


def test_a_benchmark_goes_with_its_model(viewing, tmp_path):
    viewing.state.set_benchmark(
        edgeviewer.bench(DEMO_MODEL, backends=["onnxruntime"], seconds=0.05)
    )
    viewing.drop(DEMO_MODEL)
    assert viewing.panels.benchmark.currentIndex() == 1
    models.with_weights_damaged(DEMO_MODEL, tmp_path / "other.onnx", 1)
    viewing.drop(tmp_path / "other.onnx")
    assert viewing.panels.benchmark.currentIndex() == 0
    assert not viewing.window.commands.export_benchmark.isEnabled()


def test_results_are_marked_while_a_setting_differs(user, tmp_path):
    model = shutil.copy(DEMO_MODEL, tmp_path / "m.onnx")
    user.drop(model, DEMO_DATASET)
    user.click(user.window.top_bar.run)
    assert not user.outdated
    user.state.set_backend(runtime="opencv", devices=("CPU",))
    assert user.outdated.endswith("backend.")
    user.state.set_backend(runtime="onnxruntime")
    assert not user.outdated
    user.drop(write(tmp_path, {"tight.toml": "nms_iou = 0.2"}) / "tight.toml")
    assert user.outdated.endswith("nms_iou.")
    user.click(user.window.outdated.remedies[0])
    assert not user.outdated
    assert user.state.evaluation.run.info.model.setup.spec.nms_iou == 0.2
    models.with_weights_damaged(DEMO_MODEL, model, 1)
    user.drop(model)
    assert "the file has changed" in user.outdated


def test_an_old_run_shows_its_own_settings(user, tmp_path):
    model = shutil.copy(DEMO_MODEL, tmp_path / "m.onnx")
    run = edgeviewer.run(model, DEMO_DATASET, limit=4, diagnose=False)
    write(tmp_path, {"m.onnx.edgeviewer.toml": 'channels = "bgr"'})
    user.drop(run.run.path)
    sheet = open_sheet(user)
    assert sheet.form.editors["channels"].currentText() == "rgb"
    assert sheet.origin.isVisible()
    user.click(sheet.apply)
    assert not user.outdated


def test_saving_one_setting_leaves_the_others_their_evidence(user, tmp_path):
    user.drop(shutil.copy(DEMO_MODEL, tmp_path / "m.onnx"))
    before = user.state.model_record.setup.evidence
    sheet = open_sheet(user)
    sheet.form.edited.emit("nms_iou", "0.3")
    user.wait()
    user.click(sheet.save)
    after = user.state.model_record.setup.evidence
    assert [name for name in after if after[name] != before[name]] == ["nms_iou"]


def test_a_file_outside_is_read_after_consent(user, tmp_path):
    write(tmp_path, {"private.txt": "\n".join(NAMES[::-1])})
    write(tmp_path, {"model/m.onnx.edgeviewer.toml": 'labels = "../private.txt"'})
    user.drop(shutil.copy(DEMO_MODEL, tmp_path / "model/m.onnx"))
    assert user.state.model is None
    user.remedy("Read it")
    assert user.state.model_record.setup.spec.labels[0] == "clip"


def test_a_filter_changes_the_figures_in_sight(viewing, demo_run, tmp_path):
    panels = viewing.panels
    panels.tabs.setCurrentWidget(panels.errors)

    def figures():
        costs = [row[2] for row in viewing.rows(panels.errors.kinds)]
        return panels.accuracy.figure.text(), costs, panels.errors._curves[1].getData()[1].tolist()

    before = figures()
    assert "all images" in panels.errors.basis.text()
    viewing.qtbot.keyClicks(panels.images.search, "belt_01")
    viewing.wait()
    assert all(now != then for now, then in zip(figures(), before, strict=True))
    assert "10 of 36 images" in panels.errors.basis.text()
    assert "10 of 36 images" in panels.accuracy.basis.text()
    assert "10 samples" in panels.latency.plot.titles["bottom"]
    viewing.window.commands.export_csv.trigger()
    viewing.choose_file(tmp_path / "x.csv")
    ap = float((tmp_path / "x.csv").read_text().splitlines()[1].split(",")[2])
    assert f"{100 * ap:.1f}" == panels.accuracy.figure.text()
    viewing.state.set_filter(name="nothing")
    viewing.wait()
    assert "passes the filters" in panels.accuracy.message.text()
    viewing.state.set_filter(name="", size=0)
    viewing.wait()
    assert figures() == before
    assert "objects of all sizes" in panels.errors.basis.text()


def test_no_precision_is_shown_where_nothing_is_predicted(viewing):
    viewing.press(Qt.Key_E)
    viewing.state.set_style(threshold=1.0)
    assert viewing.panels.errors._figures[0].text() == "Precision –"


def test_a_comparison_says_that_it_covers_all_images(viewing, demo_run):
    viewing.window.workbench.compare_with(demo_run.run.path)
    viewing.wait()
    view = viewing.panels.compare
    assert view.basis.isHidden()
    viewing.qtbot.keyClicks(viewing.panels.images.search, "belt_01")
    viewing.wait()
    assert not view.basis.isHidden()
    assert "all 36 images" in view.basis.text()


def test_a_comparisons_legend_follows_the_theme(viewing, demo_run):
    viewing.window.workbench.compare_with(demo_run.run.path)
    viewing.wait()
    for theme in ("dark", "light"):
        viewing.window.theme.choose(theme)
        viewing.wait()
        pages = [label.item.toHtml() for _, label in viewing.panels.compare._legend.items]
        assert [viewing.window.theme.colours.text.lower() in page for page in pages] == [True] * 2


def test_the_errors_tab_gives_the_reason_for_a_doubt(user, tmp_path):
    user.drop(DEMO_MODEL, copies.dataset(tmp_path / "set", labels=copies.ids_rotated))
    user.click(user.window.top_bar.run)
    assert "exchanged class names" in user.panels.errors.reason.text()


def test_the_histogram_is_a_real_distribution(user, tmp_path):
    run = edgeviewer.run(
        DEMO_MODEL, many_demo_images(tmp_path / "s", 206), workers=2, diagnose=False
    )
    few_alone = replace(run.run.results, alone=np.arange(206) < 12)
    user.state.show(
        user.state.selected_from(edgeviewer.Evaluation(run.run._replace(results=few_alone)))
    )
    view = user.panels.latency
    assert sum(view.histogram.opts["height"]) == 194
    assert "194 samples under load" in view.plot.titles["bottom"]
    view.mode.setCurrentIndex(0)
    view.mode.activated.emit(0)
    assert user.rows(view.steps)[2][3:] == ["–", "–"]


@pytest.fixture
def own_run(demo_run, tmp_path):
    return shutil.copy(demo_run.run.path, tmp_path / "run.evrun")


def test_a_star_in_a_second_window_keeps_the_firsts_note(new_user, own_run):
    first, second = new_user(), new_user()
    for user in (first, second):
        user.drop(own_run)
    first.state.set_star("check this nut")
    first.wait()
    second.window.commands.star.trigger()
    second.wait()
    assert read_stars(own_run) == {0: "check this nut"}
    assert second.panels.inspector.stars.note.text() == "check this nut"


def test_typing_a_note_does_not_wait_for_the_file(user, own_run):
    user.drop(own_run)
    note = user.panels.inspector.stars.note
    with closing(sqlite3.connect(own_run)) as reader:
        reader.execute("BEGIN EXCLUSIVE")
        user.qtbot.keyClicks(note, "bent")
        assert user.state.stars == {0: "bent"}
    user.qtbot.keyClicks(note, " bolt")
    user.window.close()
    assert read_stars(own_run) == {0: "bent bolt"}


def test_a_chart_that_is_out_of_sight_is_exported(viewing, tmp_path):
    viewing.window.commands.full_screen.trigger()
    viewing.panels.accuracy._curves.resize(300, 0)
    viewing.window.commands.export_curve.trigger()
    viewing.choose_file(tmp_path / "curve.png")
    picture = cv2.imread(str(tmp_path / "curve.png"))
    assert min(picture.shape[:2]) >= 300
    blue = picture[..., 0].astype(int) - picture[..., 2] > 60
    assert blue[:, picture.shape[1] // 2 :].any()


def test_the_arrows_go_on_past_the_end_of_a_row(viewing):
    viewing.press(Qt.Key_G)
    grid = viewing.panels.viewer.grid
    visited = []
    for key in [Qt.Key_Right] * 37 + [Qt.Key_Down] + [Qt.Key_Left] * 9:
        viewing.qtbot.keyClick(grid, key)
        visited.append(viewing.state.image)
    assert visited == [*range(1, 36), 35, 35, 35, *range(34, 25, -1)]

"""The Export menu's work: ask where, write in the background, and ask before replacing."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PySide6.QtCore import QBuffer, QPoint, QSize, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication, QImage, QPainter
from PySide6.QtWidgets import QWidget

from edgeviewer.core.files import Content, blocks_of, write_bytes
from edgeviewer.gui import commands, dialogs
from edgeviewer.gui.state import Notice
from edgeviewer.gui.widgets import as_qimage
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs import export, timings
from edgeviewer.jobs.export import Exported, Format
from edgeviewer.jobs.outputs import Inputs, check_outputs
from edgeviewer.jobs.watch import Watch
from edgeviewer.runs import file, filters
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.filters import ImageFilter

PICTURES = {".png": "PNG image", ".bmp": "BMP image"}
_DATA_FILES = {
    "coco": ("predictions", {".json": "COCO results"}),
    "csv": ("metrics", {".csv": "CSV table"}),
    "timings": ("timings", {".json": "JSON"}),
    "html": ("report", {".html": "Web page"}),
    "sheet": ("contact-sheet", PICTURES),
    "stars": ("stars", {".csv": "CSV table"}),
}
_CHART_SCALE = 2
_LARGEST_CHART_SIDE = 32000
_SMALLEST_CHART = QSize(480, 180)


class Exports:
    def __init__(self, window: QWidget, workbench: Workbench) -> None:
        self._window, self._workbench, self._state = window, workbench, workbench.state

    def _write(self, work: Callable[[bool, Watch], Exported], overwrite: bool = False) -> None:
        def done(result: Exported) -> None:
            if not result.files:
                return
            first = result.files[0]
            text = (
                f"Exported {first}."
                if len(result.files) == 1
                else f"Exported {len(result.files):,} images to {first.parent}."
            )
            if len(result.failures) > 1:
                text += f" {len(result.failures):,} could not be read."
            if result.failures:
                text += f" {result.failures[0]}"
            reveal = (
                "Open folder",
                lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(first.parent)),
            )
            self._state.notify(Notice("warning" if result.failures else "info", text, (reveal,)))

        def failed(error: Exception) -> None:
            if not dialogs.offered_to_replace(self._window, error, lambda: self._write(work, True)):
                self._state.fail(error)

        # Its own key, so that a second export does not end the first.
        self._workbench.start(
            f"export {id(work)}", "Exporting", lambda watch: work(overwrite, watch), done, failed
        )

    def _export(
        self, subject: Evaluation | export.Compared, path: Path, format_name: Format, **shown: Any
    ) -> None:
        job = partial(export.export, subject, path, format_name, **shown)
        self._write(lambda overwrite, watch: job(overwrite=overwrite, watch=watch))

    def to_file(
        self,
        title: str,
        name: str,
        kinds: dict[str, str],
        write: Callable[[Path, bool, Watch], Exported],
    ) -> None:
        """Nothing that is open in the window may be written over."""
        model = self._state.model
        evaluation = self._state.evaluation
        subject = evaluation and self._as_on_screen(evaluation)
        video = self._state.video

        def checked(path: Path, overwrite: bool, watch: Watch) -> Exported:
            inputs = export.inputs_of(subject) if subject else Inputs()
            if model:
                inputs += Inputs.of_model(model)
            if isinstance(video, Path):
                inputs += Inputs((video,))
            check_outputs([path], inputs, overwrite)
            return write(path, overwrite, watch)

        dialogs.choose_target(
            self._window, title, name, kinds, lambda path: self._write(partial(checked, path))
        )

    def _as_on_screen(self, evaluation: Evaluation) -> Evaluation | export.Compared:
        comparison = self._state.comparison
        return (
            export.Compared(comparison, self._state.shows_difference) if comparison else evaluation
        )

    def image(self) -> None:
        evaluation, index, style = self._state.evaluation, self._state.image, self._state.style
        if not evaluation or index is None:
            return
        subject = self._as_on_screen(evaluation)

        def chosen(path: Path) -> None:
            if subject is evaluation and (
                command := commands.export(evaluation, path.parent, path.suffix[1:].lower())
            ):
                self._state.command = command + commands.pictures(
                    evaluation, style, self._state.filter, [index]
                )
            self._write(
                lambda overwrite, watch: export.export_pictures(
                    subject, [index], lambda _: path, style, overwrite, watch
                )
            )

        name = PurePosixPath(evaluation.dataset.files[index]).stem
        dialogs.choose_target(
            self._window, "Export this image", f"{name}-annotated", PICTURES, chosen
        )

    def images(self, format_name: Format) -> None:
        evaluation, style, wanted = self._state.evaluation, self._state.style, self._state.filter
        images = self._state.visible.tolist()
        if not evaluation:
            return
        subject, objects = self._as_on_screen(evaluation), None
        if format_name == "crops":
            subject = evaluation
            objects = filters.objects(evaluation, wanted, style.threshold, self._state.stars)

        def chosen(folder: Path) -> None:
            self._state.command = []
            if (
                subject is evaluation
                and not objects
                and (command := commands.export(evaluation, folder, format_name))
            ):
                by_name = (
                    images
                    if wanted.latency or wanted.failed or wanted.starred or wanted.picks_objects
                    else None
                )
                self._state.command = command + commands.pictures(
                    evaluation, style, wanted, by_name
                )
            self._export(subject, folder, format_name, style=style, images=images, objects=objects)

        what = f"{len(objects.images):,} crops" if objects else f"{len(images):,} images"
        dialogs.choose_folder(self._window, f"Export {what} to a folder", chosen)

    def copy_image(self) -> None:
        evaluation, index, style = self._state.evaluation, self._state.image, self._state.style
        if evaluation and index is not None:
            subject = self._as_on_screen(evaluation)
            self._workbench.start(
                "copy",
                "Copying",
                lambda watch: as_qimage(export.annotated(subject, index, style)),
                QGuiApplication.clipboard().setImage,
            )

    def data(self, format_name: Format) -> None:
        """A sheet shows what is listed. The rest cover the images that the figures in sight do."""
        state = self._state
        if not (evaluation := state.evaluation) or not state.selection:
            return
        name, kinds = _DATA_FILES[format_name]
        subject: Evaluation | export.Compared = evaluation
        if format_name == "html":
            subject = self._as_on_screen(evaluation)
        elif state.comparison and format_name != "sheet":
            subject = state.comparison.originals[0]
        style = state.style
        wanted = state.filter
        within = state.selection.within
        if format_name == "sheet":
            shown = {"style": style, "images": state.visible.tolist(), "objects": state.objects}
        else:
            style = style._replace(label=None)
            shown = {"style": style, "images": np.flatnonzero(within).tolist()}

        def chosen(path: Path) -> None:
            state.command = []
            if isinstance(subject, Evaluation) and format_name != "sheet":
                is_by_name = wanted.latency or wanted.failed or wanted.starred
                images = np.flatnonzero(within).tolist() if is_by_name else None
                state.command = [
                    *commands.export(subject, path, format_name),
                    *(commands.drawing(style) if format_name == "html" else []),
                    *commands.choosing(subject, ImageFilter(name=wanted.name), images),
                ]
            self._export(subject, path, format_name, **shown)

        covered = "" if within.all() else f" of {within.sum():,} filtered images"
        dialogs.choose_target(self._window, f"Export {name}{covered}", name, kinds, chosen)

    def _bytes(
        self,
        title: str,
        name: str,
        kinds: dict[str, str],
        content: Callable[[Path, Watch], Content],
    ) -> None:
        def write(path: Path, overwrite: bool, watch: Watch) -> Exported:
            write_bytes(path, content(path, watch), overwrite=overwrite)
            return Exported([path], [])

        self.to_file(title, name, kinds, write)

    def chart(self, name: str, picture: QImage) -> None:
        def encoded(path: Path, watch: Watch) -> bytes:
            buffer = QBuffer()
            picture.save(buffer, path.suffix[1:].upper())  # type: ignore[call-overload]
            return bytes(buffer.data().data())

        self._bytes("Export chart", name, PICTURES, encoded)

    def benchmark(self, format_name: timings.TimingFormat) -> None:
        if not (result := self._state.benchmark):
            return

        def write(path: Path, overwrite: bool, watch: Watch) -> Exported:
            timings.write_benchmark(result, path, format_name, overwrite)
            return Exported([path], [])

        self.to_file("Export the benchmark", format_name, {".json": "JSON"}, write)

    def run_file(self) -> None:
        if not self._state.evaluation or not (saved := self._state.evaluation.run.path):
            return
        info = self._state.evaluation.run.info

        def blocks(path: Path, watch: Watch) -> Iterator[bytes]:
            file.check_holds(saved, info)
            for block in blocks_of(saved):
                watch.check()
                yield block

        self._bytes("Save a copy of the run", saved.stem, {file.SUFFIX: "edgeviewer run"}, blocks)


def picture_of(widget: QWidget) -> QImage:
    """Draw it at a fixed scale, so that the screen's own does not change the file.

    A chart that is hidden or squeezed on screen is given room for the moment.
    """
    on_screen = widget.size()
    widget.resize(on_screen.expandedTo(_SMALLEST_CHART))
    if layout := widget.layout():
        layout.activate()
    scale = min(_CHART_SCALE, _LARGEST_CHART_SIDE / widget.height())
    picture = QImage(widget.size() * scale, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(scale)
    picture.fill(widget.palette().base().color())
    with QPainter(picture) as painter:
        QWidget.render(widget, painter, QPoint(), renderFlags=QWidget.RenderFlag.DrawChildren)
    widget.resize(on_screen)
    return picture

"""A video or a camera with live boxes, its controls, and a rolling plot of the latency."""

import time
from pathlib import Path

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSlider

from edgeviewer.core.files import write_bytes
from edgeviewer.core.images import encoded
from edgeviewer.datasets.video import VIDEO_SUFFIXES
from edgeviewer.gui import dialogs
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.canvas import Canvas
from edgeviewer.gui.exports import PICTURES, Exports
from edgeviewer.gui.player import Player
from edgeviewer.gui.plots import Plot, series_colour
from edgeviewer.gui.presentation import figures_overlay
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.viewer import score_slider
from edgeviewer.gui.widgets import action_button, column, frame, label, row
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs import video
from edgeviewer.jobs.export import Exported
from edgeviewer.jobs.watch import Watch
from edgeviewer.render.viewport import Pyramid

_FIGURES_EVERY_SECONDS = 0.25


def _clock(frames: int, rate: float) -> str:
    return "{}:{:02}".format(*divmod(int(frames / rate), 60))


class VideoView(QFrame):
    def __init__(
        self, workbench: Workbench, theme: Theme, actions: Actions, exports: Exports
    ) -> None:
        super().__init__()
        self._state, self._actions, self._exports = workbench.state, actions, exports
        self.player, self.canvas = Player(workbench), Canvas(theme)
        self.figures, self._figures_at = figures_overlay(self.canvas), 0.0
        self.scrubber, self._time = QSlider(Qt.Orientation.Horizontal), label(role="muted")
        self.scrubber.setAccessibleName("Place in the video")
        self.plot = Plot(theme, "", "Inference, ms")
        self.plot.hideAxis("bottom")
        self.plot.setFixedHeight(104)
        self._curve = self.plot.plot(pen=pyqtgraph.mkPen(series_colour(0)))
        saving = map(action_button, (actions.save_frame, actions.save_video, actions.close_video))
        controls = row(
            action_button(actions.play),
            self.scrubber,
            self._time,
            label("Score", "muted"),
            score_slider(self._state),
            *saving,
            margins=(10, 6),
            spacing=10,
        )
        self._below = frame(column(frame(controls, "bar"), self.plot))
        self.setLayout(layout := column(self.canvas, self._below))
        layout.setStretch(0, 1)

        player = self.player
        self.scrubber.valueChanged.connect(lambda position: player.order(player.playing, position))
        player.changed.connect(self._refresh)
        self._state.marks_changed.connect(self._refresh)
        for action, does in (
            (actions.play, lambda: player.order(not player.playing)),
            (actions.open_video, self._ask_for_video),
            (actions.open_camera, self._ask_for_camera),
            (actions.save_frame, self._save_frame),
            (actions.save_video, self._save_video),
        ):
            action.triggered.connect(lambda _=False, does=does: does())

    def _ask_for_video(self) -> None:
        videos = dialogs.kind("Videos", VIDEO_SUFFIXES)
        dialogs.choose_files(
            self, "Open a video", videos, lambda paths: self._state.set_video(paths[0])
        )

    def _ask_for_camera(self) -> None:
        numbers, prompt = list("012345"), "Its number; 0 is the first or built-in one"
        dialogs.choose_text(
            self,
            "Open a camera",
            prompt,
            "0",
            lambda text: self._state.set_video(int(text)),
            numbers,
        )

    def _refresh(self) -> None:
        state, opened, shown = self._state, self.player.opened, self.player.frame
        self._actions.play.setIconText("Pause" if self.player.playing else "Play")
        self._below.setVisible(not state.presenting)
        self.figures.setVisible(shown is not None)
        if not opened or not shown:
            waiting = "Loading the model and checking its set-up…" if self.player.playing else ""
            prompt = "Drop a model here to play this with its boxes."
            self.canvas.show_image(None, waiting if state.model else prompt)
            return
        self.canvas.show_image(Pyramid(shown.pixels))
        style = state.canvas_style
        self.canvas.show_marks(opened.task, opened.marks(shown.found, style.threshold), style, None)
        if time.monotonic() - self._figures_at > _FIGURES_EVERY_SECONDS or not self.player.playing:
            self._figures_at = time.monotonic()
            self._show_figures(opened, shown.position)

    def _show_figures(self, opened: video.Opened, position: int) -> None:
        times, rate = np.array(self.player.latencies), self.player.frames_per_second
        speed = f"{rate:.0f} frames/s  ·  " if rate and self.player.playing else ""
        self.figures.setText(f"{speed}{np.median(times):.1f} ms on {opened.backend}")
        self.figures.adjustSize()
        self._curve.setData(times)
        self.plot.setRange(xRange=(0, self.player.latencies.maxlen), yRange=(0, times.max()))
        self._time.setText(
            " / ".join(
                _clock(one, opened.rate)
                for one in (position, opened.length)[: 1 + bool(opened.length)]
            )
        )
        self.scrubber.setEnabled(opened.length > 0)
        if not self.scrubber.isSliderDown():
            self.scrubber.blockSignals(True)
            self.scrubber.setRange(0, max(opened.length - 1, 0))
            self.scrubber.setPageStep(round(5 * opened.rate))
            self.scrubber.setValue(position)
            self.scrubber.blockSignals(False)

    def _save_frame(self) -> None:
        opened, shown, style = self.player.opened, self.player.frame, self._state.style
        if not opened or not shown:
            return

        def write(path: Path, overwrite: bool, watch: Watch) -> Exported:
            picture = encoded(shown.annotated(opened, style), path.suffix)
            write_bytes(path, picture, overwrite=overwrite)
            return Exported([path], [])

        self._exports.to_file("Save this frame", f"frame-{shown.position}", PICTURES, write)

    def _save_video(self) -> None:
        request, style = self.player.request, self._state.style
        if not request or not request.file:
            return

        def write(path: Path, overwrite: bool, watch: Watch) -> Exported:
            recorded = video.record(request, path, style, overwrite, watch)
            return Exported([path], [recorded.damage] if recorded.damage else [])

        self.player.order(False)
        kinds = {suffix: f"{suffix[1:].upper()} video" for suffix in video.CODECS}
        self._exports.to_file(
            "Save the annotated video", f"{request.file.stem}-annotated", kinds, write
        )

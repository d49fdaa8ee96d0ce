"""The canvas with its controls, showing the state's current image."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSlider

from edgeviewer.core.files import storable
from edgeviewer.core.images import read_image
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.canvas import Canvas
from edgeviewer.gui.state import State
from edgeviewer.gui.tasks import Tasks
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import RIGHT, ShortLabel, column, flat_button, frame, label, row
from edgeviewer.render.viewport import Pyramid

_LOAD = "image"


class Viewer(QFrame):
    def __init__(self, state: State, tasks: Tasks, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._tasks = state, tasks
        self._shown: tuple[Path, bool] | None = None
        self.canvas = Canvas(theme)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, 100)
        self.slider.setFixedWidth(120)
        self.slider.setAccessibleName("Lowest score shown")
        self.slider.setToolTip("Lowest score shown ([ and ]). AP always uses every detection.")
        self._place, self._score, self._zoom = ShortLabel("muted"), label(), label(role="muted")
        self._zoom.setAlignment(RIGHT)
        self._zoom.setFixedWidth(self.fontMetrics().horizontalAdvance("6400%"))
        self._score_parts = (label("Score", "muted"), self.slider, self._score)
        toggles = (actions.predictions, actions.truth, actions.labels, actions.by_outcome)
        controls = row(
            *map(flat_button, (actions.previous, actions.next, actions.next_mistake)),
            self._place,
            None,
            row(*self._score_parts, margins=(8, 0)),
            *map(flat_button, toggles),
            self._zoom,
            flat_button(actions.fit),
            margins=(6, 3),
            spacing=3,
        )
        self.bar = frame(controls, "bar")
        self.setLayout(column(self.bar, self.canvas))

        self.slider.valueChanged.connect(lambda value: state.set_style(threshold=value / 100))
        self.canvas.picked.connect(state.select)
        self.canvas.zoomed.connect(self._show_zoom)
        actions.fit.triggered.connect(self.canvas.fit)
        actions.actual_size.triggered.connect(lambda: self.canvas.zoom_to(1))
        actions.zoom_in.triggered.connect(lambda: self.canvas.zoom_by(1))
        actions.zoom_out.triggered.connect(lambda: self.canvas.zoom_by(-1))
        for signal in (state.image_changed, state.images_changed):
            signal.connect(self._load)
        state.marks_changed.connect(self._show_marks)
        self._show_marks()
        self._load()

    def _show_zoom(self) -> None:
        self._zoom.setText(f"{self.canvas.view.zoom:.0%}" if self._shown else "")

    @property
    def _wanted(self) -> tuple[Path, bool] | None:
        if not self._state.evaluation or self._state.image is None:
            return None
        sample = self._state.evaluation.dataset.sample(self._state.image)
        return sample.path, sample.turned

    def _load(self) -> None:
        state, wanted = self._state, self._wanted
        position = "–" if state.position is None else f"{state.position + 1:,}"
        self._place.setText(f"{position} of {len(state.visible):,}" if state.evaluation else "")
        if not wanted:
            self._shown = None
            self.canvas.show_image(
                None,
                "No image passes the filters."
                if state.evaluation
                else "Drop a dataset, a folder of images or one image here.",
            )
        elif wanted != self._shown and not self._tasks.is_running(_LOAD):
            # One at a time: a held arrow key then skips images instead of queueing them.
            self._tasks.start(
                _LOAD,
                lambda watch: Pyramid(read_image(*wanted)),
                lambda pyramid: self._loaded(wanted, pyramid, ""),
                lambda error: self._loaded(wanted, None, storable(str(error))),
            )

    def _loaded(self, image: tuple[Path, bool], pyramid: Pyramid | None, message: str) -> None:
        self._shown = image
        self.canvas.show_image(pyramid, message)
        self._show_marks()
        self._load()

    def _show_marks(self) -> None:
        state = self._state
        self.slider.blockSignals(True)
        self.slider.setValue(round(state.style.threshold * 100))
        self.slider.blockSignals(False)
        self._score.setText(f"{state.style.threshold:.2f}")
        for part in self._score_parts:
            part.setVisible(not state.evaluation or state.evaluation.task == "detect")
        # Until the next picture has loaded, the last one keeps its own boxes.
        if state.evaluation and self._shown == self._wanted:
            self.canvas.show_marks(state.evaluation.task, state.marks, state.style, state.selected)
            if state.selected:
                self.canvas.reveal(state.selected)

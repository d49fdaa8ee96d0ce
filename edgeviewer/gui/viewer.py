"""The canvas with its controls, showing the state's current image."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QSizePolicy, QSlider, QStackedWidget

from edgeviewer.core.files import storable
from edgeviewer.core.images import ImageFile
from edgeviewer.core.objects import Mark
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.canvas import Canvas
from edgeviewer.gui.grid_view import GridView
from edgeviewer.gui.matrix_view import MatrixView
from edgeviewer.gui.presentation import Presentation
from edgeviewer.gui.state import State
from edgeviewer.gui.tasks import Tasks
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import RIGHT, ShortLabel, column, flat_button, frame, label, row
from edgeviewer.render.viewport import Pyramid

_LOAD = "image"


def score_slider(state: State) -> QSlider:
    slider = QSlider(Qt.Orientation.Horizontal)
    slider.setRange(0, 100)
    slider.setFixedWidth(120)
    slider.setAccessibleName("Lowest score shown")
    slider.setToolTip("Lowest score shown ([ and ]). AP always uses every detection.")

    def follow() -> None:
        slider.blockSignals(True)
        slider.setValue(round(state.style.threshold * 100))
        slider.blockSignals(False)

    follow()
    state.marks_changed.connect(follow)
    slider.valueChanged.connect(lambda value: state.set_style(threshold=value / 100))
    return slider


class Viewer(QFrame):
    def __init__(self, state: State, tasks: Tasks, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._tasks = state, tasks
        self._shown: ImageFile | None = None
        self.canvas, self.second_canvas = Canvas(theme), Canvas(theme)
        self._titles = ShortLabel("muted"), ShortLabel("muted")
        self._second_side = frame(column(self._titles[1], self.second_canvas))
        for title in self._titles:
            title.setContentsMargins(8, 2, 8, 2)
            title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._difference = flat_button(actions.difference)
        self.slider = score_slider(state)
        self._place, self._score, self._zoom = ShortLabel("muted"), label(), label(role="muted")
        self._zoom.setAlignment(RIGHT)
        self._zoom.setFixedWidth(self.fontMetrics().horizontalAdvance("6400%"))
        self._score_parts = (label("Score", "muted"), self.slider, self._score)
        toggles = (actions.predictions, actions.truth, actions.labels, actions.by_outcome)
        controls = row(
            row(*map(flat_button, actions.views.values()), margins=(4, 0), spacing=1),
            *map(flat_button, (actions.previous, actions.next, actions.next_mistake)),
            self._place,
            None,
            row(*self._score_parts, margins=(8, 0)),
            self._difference,
            *map(flat_button, toggles),
            self._zoom,
            flat_button(actions.fit),
            margins=(6, 3),
            spacing=3,
        )
        self.bar = frame(controls, "bar")
        sides = row(frame(column(self._titles[0], self.canvas)), self._second_side, spacing=2)
        for side in (0, 1):
            sides.setStretch(side, 1)
        self.grid, self.matrix = GridView(state, tasks, theme), MatrixView(state, theme)
        self._pages = QStackedWidget()
        for page in (frame(sides), self.grid, self.matrix):
            self._pages.addWidget(page)
        self.setLayout(column(self.bar, self._pages))
        self.presentation = Presentation(self.canvas, state, actions)
        state.previewed.connect(self.canvas.show_image)
        state.jobs_changed.connect(lambda: None if state.jobs or state.evaluation else self._load())
        state.view_changed.connect(self._show_page)
        state.dataset_read.connect(self._forget_picture)

        self.canvas.picked.connect(lambda mark: self._pick(mark, 0))
        self.second_canvas.picked.connect(lambda mark: self._pick(mark, 1))
        self.canvas.zoomed.connect(lambda: self.second_canvas.follow(self.canvas))
        self.second_canvas.zoomed.connect(lambda: self.canvas.follow(self.second_canvas))
        self.second_canvas.zoomed.connect(self._show_zoom)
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

    def _show_page(self) -> None:
        page = {"image": 0, "matrix": 2}.get(self._state.view, 1)
        self.bar.setVisible(not self._state.presenting)
        self._zoom.setVisible(not page)
        if page != self._pages.currentIndex():
            was_here = self._pages.isAncestorOf(self.window().focusWidget() or self)
            self._pages.setCurrentIndex(page)
            if was_here:
                (self.canvas, self.grid, self.matrix)[page].setFocus()

    def _forget_picture(self) -> None:
        self._shown = None

    def _show_zoom(self) -> None:
        self._zoom.setText(f"{self.canvas.view.zoom:.0%}" if self._shown else "")

    @property
    def _wanted(self) -> ImageFile | None:
        if not self._state.evaluation or self._state.image is None:
            return None
        return self._state.evaluation.dataset.image(self._state.image)

    def _load(self) -> None:
        state, wanted = self._state, self._wanted
        position = "–" if state.position is None else f"{state.position + 1:,}"
        self._place.setText(f"{position} of {len(state.visible):,}" if state.evaluation else "")
        if state.objects:
            self._place.setText(f"{len(state.objects.images):,} objects")
        if not wanted:
            self._shown = None
            self.second_canvas.show_image(None)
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
                lambda watch: Pyramid(wanted.read()),
                lambda pyramid: self._loaded(wanted, pyramid, ""),
                lambda error: self._loaded(wanted, None, storable(str(error))),
            )

    def _loaded(self, image: ImageFile, pyramid: Pyramid | None, message: str) -> None:
        self._shown = image
        for canvas in (self.canvas, self.second_canvas):
            canvas.show_image(pyramid, message)
        self._show_marks()
        self._load()

    def _show_marks(self) -> None:
        state = self._state
        self._score.setText(f"{state.style.threshold:.2f}")
        for part in self._score_parts:
            part.setVisible(not state.evaluation or state.evaluation.task == "detect")
        comparison, side_by_side = state.comparison, self._side_by_side
        self._second_side.setVisible(side_by_side)
        self._difference.setVisible(comparison is not None)
        self._titles[0].setVisible(comparison is not None)
        if comparison:
            first, second = map(storable, comparison.titles)
            self._titles[0].setText(first if side_by_side else f"{first} (dashed) → {second}")
            self._titles[1].setText(second)
        # Until the next picture has loaded, the last one keeps its own boxes.
        if not state.evaluation or state.image is None or self._shown != self._wanted:
            return
        style = state.canvas_style
        if comparison and side_by_side:
            for side, (canvas, run) in enumerate(
                ((self.canvas, comparison.first), (self.second_canvas, comparison.second))
            ):
                marks = run.marks(state.image, state.style.threshold, state.style.label)
                chosen = state.selected and next(
                    (one for one in marks if _is_part_of(one, side, state.selected)), None
                )
                canvas.show_marks(run.task, marks, style, chosen)
        else:
            self.canvas.show_marks(state.evaluation.task, state.marks, style, state.selected)
        if state.selected:
            self.canvas.reveal(state.selected)

    @property
    def _side_by_side(self) -> bool:
        comparison = self._state.comparison
        return comparison is not None and not (
            self._state.shows_difference and comparison.first.task == "detect"
        )

    def _pick(self, mark: Mark | None, side: int) -> None:
        if mark and self._side_by_side:
            mark = next(
                (change for change in self._state.marks if _is_part_of(mark, side, change)), None
            )
        self._state.select(mark)


def _is_part_of(mark: Mark, side: int, change: Mark) -> bool:
    """Whether a prediction of the first (0) or second (1) run is what a change is about."""
    rows = (change.row, -1) if change.score is None else (change.partner, change.row)
    return mark.score is not None and mark.row == rows[side]

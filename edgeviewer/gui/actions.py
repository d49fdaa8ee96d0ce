"""Every command of the window, with its key, and when it applies."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from edgeviewer.gui.runner import Runner
from edgeviewer.gui.state import State, View
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ask
from edgeviewer.gui.workbench import Workbench
from edgeviewer.runs.filters import ImageFilter
from edgeviewer.runtimes.conversion import targets_of

_THRESHOLD_STEP = 0.05


class Actions:
    """Those that only change the state act at once; panels and the window connect the others."""

    def __init__(self, window: QWidget, workbench: Workbench, runner: Runner, theme: Theme) -> None:
        self._window, self._theme = window, theme
        self._state = state = workbench.state
        self.all: list[QAction] = []
        add = self._add

        self.open_model = add("Open &model…", "Ctrl+O")
        self.open_folder = add("Open &dataset folder…", "Ctrl+D")
        self.open_files = add("Open labels or &images…", "Ctrl+Shift+D")
        self.open_predictions = add("Open &predictions…")
        self.open_run = add("Open &run…", "Ctrl+Shift+O")
        self.locate_images = add("&Locate the images…")
        self.pixel_range = add("&Range of deep images…")
        self.open_video = add("Open &video…")
        self.open_camera = add("Open &camera…")
        self.play = add("Pla&y or pause", "Space")
        self.save_frame = add("Save &frame…")
        self.save_video = add("&Save video…")
        self.close_video = add("Cl&ose video", does=lambda: state.set_video(None))
        self.demo = add("Try the d&emo", does=runner.try_demo)
        self.setup = add("&Set-up…", "Ctrl+U")
        self.open_hub = add("Open from &Hugging Face…")
        self.convert = add("&Convert…")
        self.benchmark = add("Benchmark &all backends", "Ctrl+B")
        self.device_list = add("Device &preferences…")
        self.targets = add("Tar&gets…", "Ctrl+T")
        self.add_library = add("Load a &library…")
        self.use_python = add("Use another P&ython…")
        self.compile_cache = add(
            "&Compile cache", toggles=lambda on: state.set_backend(compile_cache=on)
        )
        self.quantise = add("&Quantise…")
        self.validate = add("&Validate against a model…")
        self.validate_files = add("Validate against &golden files…")
        self.compare_file = add("With a run &file…")
        self.difference = add(
            "&Difference on one canvas", "D", "vector-difference", toggles=state.show_difference
        )
        self.stop_comparing = add("&Stop comparing", does=workbench.stop_comparing)
        self.quit = add("&Quit", "Ctrl+Q", does=window.close)

        self.run = add("&Run", "Ctrl+R", does=runner.run)
        self.stop = add("&Stop", "Ctrl+.", does=workbench.stop)
        self.resume = add("Res&ume", does=runner.resume)
        self.one_at_a_time = add(
            "&One image at a time, for true latency",
            toggles=lambda on: state.set_options(workers=int(on)),
        )
        self.diagnose = add(
            "&Check the set-up first", toggles=lambda on: state.set_options(diagnose=on)
        )
        self.copy_command = add("Copy as &command", "Ctrl+Shift+C")
        self.delete_run = add("&Delete this run…")

        self.export_image = add("This &image…", "Ctrl+E")
        self.export_png = add("Filtered images as &PNG…", "Ctrl+Shift+E")
        self.export_bmp = add("Filtered images as &BMP…")
        self.copy_image = add("Cop&y this image", "Ctrl+Alt+C")
        self.export_report = add("Rep&ort as HTML…", "Ctrl+Shift+R")
        self.export_crops = add("Filtered ob&jects as crops…")
        self.export_sheet = add("Contact &sheet…")
        self.export_stars = add("St&arred images as CSV…")
        self.export_coco = add("Predictions as &COCO JSON…")
        self.export_csv = add("&Metrics as CSV…")
        self.export_bars = add("Per-c&lass chart…")
        self.export_curve = add("Precision-&recall chart…")
        self.export_latency = add("La&tency chart…")
        self.export_timings = add("This run's timi&ngs as JSON…")
        self.export_benchmark = add("Benchmar&k timings as JSON…")
        self.export_trace = add("Benchmark as a C&hrome trace…")
        self.export_run = add("A copy of the r&un…", "Ctrl+S")

        self.previous = add("&Previous image", "Left", "chevron-left", lambda: state.step(False))
        self.next = add("&Next image", "Right", "chevron-right", lambda: state.step(True))
        self.next_mistake = add("Next &mistake", "N", "debug-step-over", state.next_mistake)
        self.find = add("&Filter by name", "Ctrl+F")
        self.only_mistakes = add(
            "&Only images with mistakes",
            "M",
            "alert-circle-outline",
            toggles=lambda on: state.set_filter(mistakes=on),
        )
        self.switches = {
            name: add(title, key, toggles=partial(self._switch, name))
            for name, title, key in (
                ("starred", "Only s&tarred images", "Shift+S"),
                ("suspect", "Likel&y label mistakes", ""),
                ("worst_first", "&Worst first", "W"),
            )
        }
        self.star = add("&Star this image", "S", "star-outline", toggles=self._star)
        self.edit_note = add("&Add a note", "Ctrl+N")
        self.show_errors = add("Errors ta&b", "E")
        self.clear_filters = add(
            "&Clear filters", "Backspace", does=lambda: state.set_filter(**ImageFilter()._asdict())
        )

        self.predictions = add(
            "&Predictions",
            "P",
            "rectangle-outline",
            toggles=lambda on: state.set_style(predictions=on),
        )
        self.truth = add("&Truth", "T", "selection", toggles=lambda on: state.set_style(truth=on))
        self.labels = add(
            "&Labels", "L", "label-outline", toggles=lambda on: state.set_style(labels=on)
        )
        self.by_outcome = add(
            "&Colour by outcome",
            "C",
            "palette-outline",
            toggles=lambda on: state.set_style(colour_by="outcome" if on else "class"),
        )
        self.lower = add("Lo&wer the score threshold", "[", does=lambda: self._move_threshold(-1))
        self.higher = add("&Raise the score threshold", "]", does=lambda: self._move_threshold(1))
        self.best_threshold = add("Use the &best threshold", "B", does=self._use_best_threshold)
        self.fill = add("Fill t&he boxes", toggles=lambda on: state.set_style(fill=on))
        views: tuple[tuple[View, str, str, str], ...] = (
            ("image", "Ima&ge", "I", "image-outline"),
            ("grid", "Gri&d", "G", "view-grid-outline"),
            ("crops", "Crops of ob&jects", "O", "crop"),
            ("matrix", "Confusion &matrix", "X", "table-large"),
        )
        self.views = {
            view: add(title, key, icon, partial(state.set_view, view))
            for view, title, key, icon in views
        }
        self.slideshow = add("Slidesho&w", "F5")
        for action in (*self.views.values(), self.slideshow):
            action.setCheckable(True)
        self.fit = add("&Fit", "F", "fit-to-screen-outline")
        self.actual_size = add("&Actual size", "1")
        self.zoom_in = add("Zoom &in", "+")
        self.zoom_in.setShortcuts([QKeySequence("+"), QKeySequence("=")])
        self.zoom_out = add("Zoom &out", "-")
        self.panels = [
            add(title, key)
            for title, key in (
                ("&Sidebar", "Ctrl+1"),
                ("I&nspector", "Ctrl+2"),
                ("C&harts", "Ctrl+3"),
            )
        ]
        self.full_screen = add("Presentation, f&ull screen", "F11")
        self.keys = add("&Keys", "?")
        self.about = add("&About edgeviewer")

        for signal in (
            state.inputs_changed,
            state.images_changed,
            state.figures_changed,
            state.marks_changed,
            state.jobs_changed,
            state.video_changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _add(
        self,
        title: str,
        key: str = "",
        icon: str = "",
        does: Callable[[], object] | None = None,
        toggles: Callable[[bool], object] | None = None,
    ) -> QAction:
        action = QAction(title, self._window, checkable=toggles is not None)
        action.setShortcut(QKeySequence(key))
        action.setToolTip(action.toolTip() + (f" ({key})" if key else ""))
        action.setIconVisibleInMenu(False)
        if icon:
            self._theme.give_icon(action, icon)
        if does:
            action.triggered.connect(lambda: does())
        if toggles:
            action.triggered.connect(lambda: toggles(action.isChecked()))
        self._window.addAction(action)  # so that its key works with the menu bar hidden
        self.all.append(action)
        return action

    def _switch(self, name: str, on: bool) -> None:
        self._state.set_filter(**{name: on})

    def _star(self, on: bool) -> None:
        state = self._state
        if on or state.image is None or not state.stars.get(state.image):
            state.set_star("" if on else None)
        else:
            self.star.setChecked(True)
            ask(
                self._window,
                "This also deletes the image's note.",
                "Delete",
                lambda: state.set_star(None),
            )

    def _use_best_threshold(self) -> None:
        if figures := self._state.figures:
            self._state.set_style(threshold=figures.findings.curves(self._state.filter.label).best)

    def _move_threshold(self, steps: int) -> None:
        threshold = self._state.style.threshold + steps * _THRESHOLD_STEP
        self._state.set_style(threshold=round(min(max(threshold, 0), 1), 2))

    def _refresh(self) -> None:
        state = self._state
        for action, on in (
            (self.predictions, state.style.predictions),
            (self.truth, state.style.truth),
            (self.labels, state.style.labels),
            (self.by_outcome, state.style.colour_by == "outcome"),
            (self.only_mistakes, state.filter.mistakes),
            (self.fill, state.style.fill),
            (self.star, state.image in state.stars),
            *((action, state.view == view) for view, action in self.views.items()),
            *((action, getattr(state.filter, name)) for name, action in self.switches.items()),
            (self.one_at_a_time, state.options.workers == 1),
            (self.diagnose, state.options.diagnose),
            (self.difference, state.shows_difference),
            (self.compile_cache, state.options.backend.compile_cache),
        ):
            action.setChecked(on)
        for actions, applies in self._conditions(state):
            for action in actions:
                action.setEnabled(bool(applies))

    def _conditions(self, state: State) -> list[tuple[tuple[QAction, ...], object]]:
        playing, busy = state.video is not None, bool(state.jobs)
        evaluation = None if playing else state.evaluation
        run = evaluation and evaluation.run
        has_results = run and len(run.results.done)
        accuracy = evaluation and not evaluation.doubt and evaluation.accuracy
        charted = accuracy and state.figures and state.figures.accuracy
        viewing = (
            self.previous,
            self.next,
            self.fit,
            self.actual_size,
            self.zoom_in,
            self.zoom_out,
        )
        return [
            ((self.run,), state.model and state.evaluation and not busy),
            ((self.play, self.save_frame), playing and state.model),
            ((self.save_video,), isinstance(state.video, Path) and state.model),
            ((self.close_video,), playing),
            ((self.stop,), busy),
            ((self.setup, self.device_list), state.model),
            ((self.benchmark,), state.model and not busy),
            ((self.validate, self.validate_files), state.model and evaluation and not busy),
            (
                (self.quantise,),
                state.model
                and state.model.path.suffix.lower() == ".onnx"
                and evaluation
                and not busy,
            ),
            ((self.compare_file,), has_results and not busy),
            ((self.stop_comparing,), state.comparison),
            ((self.difference,), state.comparison and state.comparison.first.task == "detect"),
            ((self.next_mistake,), accuracy or state.comparison),
            ((self.convert,), state.model and targets_of(state.model.path) and not busy),
            ((self.export_benchmark, self.export_trace), state.benchmark),
            (
                (self.resume,),
                run
                and run.info.model
                and len(run.results.done) < len(run.dataset)
                and not (busy or state.comparison),
            ),
            ((self.export_run, self.delete_run), run and run.path and not busy),
            ((self.copy_command,), state.command),
            ((self.pixel_range,), evaluation and evaluation.dataset.pixel_range),
            (
                (self.open_predictions, self.locate_images, self.find, self.clear_filters),
                evaluation,
            ),
            (
                (*viewing, self.export_image, self.copy_image),
                evaluation and state.image is not None,
            ),
            (
                (self.export_png, self.export_bmp, self.export_crops, self.export_sheet),
                len(state.visible),
            ),
            ((*self.views.values(), *self.switches.values(), self.slideshow), evaluation),
            ((self.star, self.edit_note), run and run.path and state.image is not None),
            ((self.export_report,), has_results),
            ((self.export_stars,), state.stars),
            ((self.best_threshold,), accuracy and accuracy.precision is not None),
            ((self.export_coco,), has_results and evaluation and evaluation.task == "detect"),
            ((self.export_csv, self.export_bars), charted),
            ((self.only_mistakes,), accuracy or state.filter.mistakes),
            ((self.export_curve,), charted and charted.precision is not None),
            ((self.export_latency, self.export_timings), has_results and run and run.info.model),
        ]

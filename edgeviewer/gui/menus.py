"""The menus. Those that list runs or splits are made anew each time they open."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QMenuBar

from edgeviewer.gui.actions import Actions
from edgeviewer.gui.backend_menu import BackendMenu
from edgeviewer.gui.choices import Entries, choices, fill
from edgeviewer.gui.run_list import describe_run
from edgeviewer.gui.theme import Choice, Theme
from edgeviewer.gui.view_menus import filter_menus, style_menus
from edgeviewer.gui.widgets import caption
from edgeviewer.gui.workbench import Workbench


class Menus:
    def __init__(self, bar: QMenuBar, workbench: Workbench, actions: Actions, theme: Theme) -> None:
        self._bar, self._workbench, self._state = bar, workbench, workbench.state
        a, state = actions, workbench.state
        self.model = self._menu(
            "&Model",
            [
                a.open_model,
                a.open_hub,
                None,
                a.setup,
                a.convert,
                a.quantise,
                None,
                a.validate,
                a.validate_files,
            ],
        )
        self.splits = choices(
            self._bar,
            "S&plit",
            self._splits,
            lambda: state.evaluation and state.evaluation.dataset.split,
            partial(self._reopen, "split"),
        )
        limits = self._dataset_choices(
            "&Use", "limit", {None: "All images", 100: "The first 100", 1000: "The first 1,000"}
        )
        exif = self._dataset_choices(
            "&EXIF rotation",
            "exif",
            {"auto": "As labelled", "apply": "Always apply", "ignore": "Never apply"},
        )
        self.dataset = self._menu(
            "&Dataset",
            [
                a.open_folder,
                a.open_files,
                a.open_predictions,
                None,
                a.open_video,
                a.open_camera,
                self._menu("Vid&eo", [a.play, a.save_frame, a.save_video, a.close_video]),
                None,
                self.splits,
                limits,
                exif,
                a.pixel_range,
                a.locate_images,
            ],
        )
        for menu in (self.splits, limits, exif):
            menu.setEnabled(False)
            state.evaluation_changed.connect(partial(menu.setEnabled, True))

        self.backend = BackendMenu(bar, workbench, actions)
        self._comparing: list[QAction | None] = [
            a.compare_file,
            None,
            a.difference,
            a.stop_comparing,
        ]
        self.compare = self._menu("&Compare", self._comparing)
        self.compare.aboutToShow.connect(self._list_runs)
        self.run_options = self._menu(
            "", [a.resume, None, a.one_at_a_time, a.diagnose, None, a.copy_command]
        )
        charts = [a.export_bars, a.export_curve, a.export_latency]
        self.export = self._menu(
            "&Export",
            [
                a.export_report,
                None,
                a.export_image,
                a.copy_image,
                a.export_png,
                a.export_bmp,
                a.export_crops,
                a.export_sheet,
                None,
                a.export_coco,
                a.export_csv,
                a.export_stars,
                a.export_timings,
                None,
                a.export_benchmark,
                a.export_trace,
                None,
                *charts,
                None,
                a.export_run,
            ],
        )
        themes = choices(
            self._bar,
            "Th&eme",
            lambda: {one: one.capitalize() for one in get_args(Choice)},
            lambda: theme.choice,
            theme.choose,
        )
        overlay = [a.predictions, a.truth, a.labels, a.by_outcome, a.fill]
        narrowing: Entries = [
            *filter_menus(bar, state),
            None,
            a.only_mistakes,
            *a.switches.values(),
            None,
            a.clear_filters,
        ]
        self.filters = self._menu("", narrowing)
        for menu in (
            self._menu("&File", [a.open_run, a.delete_run, None, a.demo, None, a.quit]),
            self.model,
            self.dataset,
            self.backend,
            self._menu("&Run", [a.run, a.stop, *self.run_options.actions()]),
            self._menu(
                "&Go",
                [
                    a.previous,
                    a.next,
                    a.next_mistake,
                    a.show_errors,
                    None,
                    a.star,
                    a.edit_note,
                    None,
                    a.find,
                    *narrowing,
                ],
            ),
            self._menu(
                "&View",
                [
                    *a.views.values(),
                    None,
                    *overlay,
                    *style_menus(bar, state),
                    None,
                    a.lower,
                    a.higher,
                    a.best_threshold,
                    None,
                    a.fit,
                    a.actual_size,
                    a.zoom_in,
                    a.zoom_out,
                    None,
                    *a.panels,
                    a.full_screen,
                    a.slideshow,
                    themes,
                ],
            ),
            self.compare,
            self.export,
            self._menu("&Help", [a.keys, a.about]),
        ):
            bar.addMenu(menu)

    def _menu(self, title: str, entries: Entries) -> QMenu:
        return fill(QMenu(title, self._bar), entries)

    def _splits(self) -> dict[str, str]:
        return (
            {name: name for name in self._state.evaluation.dataset.splits}
            if self._state.evaluation
            else {}
        )

    def _dataset_choices(self, title: str, field: str, options: dict[Any, str]) -> QMenu:
        state = self._state
        return choices(
            self._bar,
            title,
            lambda: options,
            lambda: state.evaluation and getattr(state.evaluation.dataset.request, field),
            partial(self._reopen, field),
        )

    def _reopen(self, field: str, value: object) -> None:
        if self._state.evaluation:
            self._workbench.open_dataset(
                replace(self._state.evaluation.dataset.request, **{field: value})
            )

    def _list_runs(self) -> None:
        """The others on the open dataset."""
        self.compare.clear()
        run = self._state.evaluation and self._state.evaluation.run
        if run and len(run.results.done):
            others = [
                one
                for one in self._state.runs
                if one.dataset == run.dataset.source.name and one.path != run.path
            ]
            for other in others[:12]:
                name, how, when = describe_run(other)
                action = self.compare.addAction(
                    caption(f"With {name} · {how.rpartition(' · ')[2]} · {when}", 80)
                )
                action.triggered.connect(partial(self._compare_with, other.path))
        fill(self.compare, self._comparing)

    def _compare_with(self, path: Path) -> None:
        self._workbench.compare_with(path)

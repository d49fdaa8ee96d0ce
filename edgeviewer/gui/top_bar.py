"""Model, dataset, backend and Run: the job from left to right."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QMenu, QPushButton, QToolButton

from edgeviewer.core.backend import FASTEST, UsedBackend
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.menus import Menus
from edgeviewer.gui.state import State
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import ShortLabel, caption, row, tooltip, with_role
from edgeviewer.runtimes.registry import RUNTIMES


class TopBar(QFrame):
    def __init__(self, state: State, theme: Theme, actions: Actions, menus: Menus) -> None:
        super().__init__()
        with_role(self, "bar")
        self._state, self._theme, self._actions = state, theme, actions
        self.model = self._picker("cube-outline", menus.model)
        self.dataset = self._picker("folder-multiple-image", menus.dataset)
        self.backend = self._picker("chip", menus.backend)
        self.export = self._picker("tray-arrow-up", menus.export)
        self.export.setText("Export")
        self.compare = self._picker("compare-horizontal", menus.compare)
        self.compare.setText("Compare")
        self.run = with_role(QToolButton(), "accent")
        self.run.setMinimumWidth(104)
        self.run.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.run.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.run.setMenu(menus.run_options)
        self.run.clicked.connect(lambda: (actions.stop if state.jobs else actions.run).trigger())
        self.about = ShortLabel("muted")
        self.setLayout(
            row(
                self.model,
                self.dataset,
                self.backend,
                self.run,
                self.about,
                None,
                self.compare,
                self.export,
                margins=(10, 6),
                spacing=8,
            )
        )
        for signal in (
            state.inputs_changed,
            state.evaluation_changed,
            state.jobs_changed,
            state.video_changed,
            theme.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _picker(self, icon: str, menu: QMenu) -> QPushButton:
        picker = with_role(QPushButton(), "menu")
        picker.setAccessibleName(menu.title().replace("&", ""))
        picker.setMenu(menu)
        self._theme.give_icon(picker, icon)
        return picker

    def _refresh(self) -> None:
        state, record = self._state, self._state.model_record
        dataset = state.evaluation.dataset if state.evaluation else None
        self.model.setText(caption(state.model.path.name) if state.model else "Model")
        self.model.setToolTip(tooltip(str(state.model.path) if state.model else ""))
        self.dataset.setText(caption(dataset.name) if dataset else "Dataset")
        self.dataset.setToolTip(
            tooltip(
                f"{dataset.source}\n{dataset.format}, {len(dataset):,} images" if dataset else ""
            )
        )
        runtime, device = state.chosen_backend()
        title = "Backend"
        if runtime in RUNTIMES:
            precision = state.options.backend.precision or "f32"
            chosen = UsedBackend(runtime, RUNTIMES[runtime].title, "", device, precision, 0)
            title = str(chosen.with_weights(record.used.weights if record else ""))
        if runtime == FASTEST:
            title = "Fastest"
        elif record and (
            record.used.stages
            or not (state.options.backend.runtime or state.options.backend.precision)
        ):
            title = str(record.used)
        if (place := state.options.backend).target or place.runner:
            title = (
                f"{Path(place.runner).stem or RUNTIMES.get(runtime, ('Backend',))[0]} "
                f"on {place.target or 'this machine'}"
            )
        self.backend.setText(caption(title, 36))
        spec = record.setup.spec if record else None
        self.about.setText(f"{spec.decoder} · {record.shapes_text}" if record and spec else "")

        busy = bool(state.jobs)
        self.run.setEnabled(busy or bool(state.model and dataset))
        self.run.setText("Stop" if busy else "Run")
        self.run.setIcon(self._theme.icon("stop" if busy else "play", "white"))
        self.run.setToolTip((self._actions.stop if busy else self._actions.run).toolTip())
        self.compare.setEnabled(dataset is not None)
        self.export.setEnabled(dataset is not None)

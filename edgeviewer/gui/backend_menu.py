"""Every runtime and device, listed anew each time the menu opens, and how to run on them."""

from functools import partial
from typing import Any, get_args

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from edgeviewer.core.backend import FASTEST, Precision
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.choices import choices, fill, option
from edgeviewer.gui.state import Notice
from edgeviewer.gui.widgets import caption
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs.watch import usable_cores
from edgeviewer.runtimes.opening import readers_of
from edgeviewer.runtimes.registry import Availability


class BackendMenu(QMenu):
    def __init__(self, parent: QWidget, workbench: Workbench, actions: Actions) -> None:
        super().__init__("&Backend", parent)
        self._workbench, self._state, self._use_python = (
            workbench,
            workbench.state,
            actions.use_python,
        )
        a, state = actions, workbench.state
        cores = sorted({1, 2, 4, 8, usable_cores()} & set(range(usable_cores() + 1)))
        self._tuning: list[QAction | QMenu | None] = [
            a.targets,
            None,
            self._backend_choices(
                "&Precision",
                "precision",
                {None: "Default (f32)"} | {name: name for name in get_args(Precision)[1:]},
            ),
            self._backend_choices(
                "&Threads for each request",
                "threads",
                {0: "Automatic"} | {n: str(n) for n in cores},
            ),
            choices(
                self,
                "&Batch",
                lambda: {0: "The model's own"} | {n: str(n) for n in (2, 4, 8, 16, 32)},
                lambda: state.options.batch,
                lambda n: state.set_options(batch=n),
            ),
            a.device_list,
            a.compile_cache,
            None,
            a.add_library,
            a.use_python,
            None,
            a.benchmark,
        ]
        fill(self, self._tuning)
        self.aboutToShow.connect(self._list_backends)
        state.inputs_changed.connect(lambda: self._list_backends() if self.isVisible() else None)

    def _backend_choices(self, title: str, field: str, options: dict[Any, str]) -> QMenu:
        return choices(
            self,
            title,
            lambda: options,
            lambda: getattr(self._state.options.backend, field),
            lambda value: self._state.set_backend(**{field: value}),
        )

    def _list_backends(self) -> None:
        state = self._state
        self.clear()
        if state.options.backend.runner:
            fill(self, self._tuning)
            return
        if not state.backends:
            self.addAction("Looking for runtimes…").setEnabled(False)
            self._workbench.refresh_backends()
        current = state.chosen_backend()
        option(
            self,
            "Fastest that agrees with float32",
            current[0] == FASTEST,
            partial(state.set_backend, runtime=FASTEST, devices=(), precision=None),
        )
        for one in state.backends:
            if not one.available:
                self.addAction(
                    caption(f"{one.title}: {one.reason} ({one.install})", 90)
                ).triggered.connect(partial(self._offer_install, one))
            reads = not state.model or one.runtime in readers_of(state.model.path)
            for device in one.devices:
                converts = state.model and state.model.path.suffix.lower() not in one.formats
                how = (
                    f": reads only {' '.join(one.formats)}"
                    if not reads
                    else " (converts it)"
                    if converts
                    else ""
                )
                title = f"{one.title} {device}{how}"
                choose = partial(self._state.set_backend, runtime=one.runtime, devices=(device,))
                option(
                    self, caption(title, 90), current == (one.runtime, device), choose
                ).setEnabled(reads)
        fill(self, [None, *self._tuning])

    def _offer_install(self, runtime: Availability) -> None:
        text = (
            f"{runtime.title}: {runtime.reason}. In edgeviewer's environment, run: "
            f"{runtime.install}"
        )
        copy = ("Copy command", lambda: QApplication.clipboard().setText(runtime.install))
        self._state.notify(
            Notice(
                "info",
                text,
                (
                    copy,
                    ("Use another Python…", self._use_python.trigger),
                    ("Look again", self._workbench.refresh_backends),
                ),
            )
        )

"""Choosing where models run: here, on a board over ssh, or on a phone over adb."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtWidgets import QDialog, QFormLayout, QLineEdit, QWidget

from edgeviewer.core.backend import Backend
from edgeviewer.gui import dialogs
from edgeviewer.gui.widgets import button, column, label, picker, row, with_role
from edgeviewer.gui.workbench import Workbench
from edgeviewer.jobs import targets
from edgeviewer.jobs.targets import Device


class TargetsDialog(QDialog):
    def __init__(self, parent: QWidget, workbench: Workbench) -> None:
        super().__init__(parent)
        self._workbench, self._tasks = workbench, workbench.tasks
        backend = workbench.state.options.backend
        self.setWindowTitle("Targets")
        self.setMinimumWidth(560)
        self.address = picker("Device")
        self.address.setEditable(True)
        self.address.setLineEdit(
            QLineEdit(placeholderText="ssh://user@host or adb://SERIAL; empty for this machine")
        )
        self.address.setEditText(backend.target)
        self.python = QLineEdit(backend.python, placeholderText="python3")
        self.runner = QLineEdit(backend.runner, placeholderText="None; adb needs one")
        self.outcome = label(
            "ssh uses your own keys and config. The device needs Python, "
            "numpy and a runtime, or a runner.",
            "muted",
            wrap=True,
        )
        self.outcome.setMinimumHeight(4 * self.fontMetrics().height())
        form = QFormLayout()
        form.addRow("Device", self.address)
        form.addRow("Its Python", self.python)
        form.addRow("Native runner", row(self.runner, button("Choose…", self._choose_runner)))
        self.test, self.use = (
            button("Test connection", self._test),
            button("Use", self._use, "accent"),
        )
        self.use.setDefault(True)
        layout = column(
            self.outcome,
            row(self.test, None, button("Cancel", self.reject), self.use),
            margins=(18, 16),
            spacing=14,
        )
        layout.insertLayout(0, form)
        self.setLayout(layout)
        self.finished.connect(self._finish)
        self._tasks.start((self, "list"), targets.known, self._list, self._failed)

    def _finish(self) -> None:
        for job in ("list", "test"):
            self._tasks.cancel((self, job))
        self.deleteLater()

    def _list(self, known: dict[str, str]) -> None:
        typed = self.address.currentText()
        self.address.addItems(["", *known])
        self.address.setEditText(typed)

    def _choose_runner(self) -> None:
        dialogs.choose_files(
            self,
            "Choose the runner's file",
            dialogs.kind("Runners", [".toml"]),
            lambda paths: self.runner.setText(str(paths[0])),
        )

    @property
    def _chosen(self) -> Backend:
        target, runner = self.address.currentText().strip(), self.runner.text().strip()
        return replace(
            self._workbench.state.options.backend,
            target=target,
            python=self.python.text().strip() if target else "",
            runner=runner and str(Path(runner).absolute()),
        )

    def _say(self, text: str, role: str) -> None:
        with_role(self.outcome, role).setText(text)

    def _failed(self, error: Exception) -> None:
        self._say(str(error), "error")

    def _test(self) -> None:
        def reached(device: Device) -> None:
            found = [f"{one.title} {one.version}" for one in device.backends if one.available]
            self._say(f"Connected to {device.facts}.\n{', '.join(found)}", "")

        backend = self._chosen
        self._say("Connecting…", "muted")
        self._tasks.start(
            (self, "test"),
            lambda watch: targets.test_connection(backend, watch),
            reached,
            self._failed,
        )

    def _use(self) -> None:
        state = self._workbench.state
        state.backends = []  # they are listed anew, from the device
        state.set_options(backend=self._chosen)
        self.accept()

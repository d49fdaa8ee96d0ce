"""The empty state: a drop area, the demo, and recent runs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from edgeviewer.gui.actions import Actions
from edgeviewer.gui.run_list import RunList
from edgeviewer.gui.theme import Theme
from edgeviewer.gui.widgets import button, column, frame, label, row
from edgeviewer.gui.workbench import Workbench

_WIDTH, _RECENT_ROWS = 620, 4


class Welcome(QFrame):
    def __init__(self, workbench: Workbench, theme: Theme, actions: Actions) -> None:
        super().__init__()
        self._state, self._theme = workbench.state, theme
        self._icon, self._title = label(), label(role="title")
        self._hint = label(role="muted", wrap=True)
        for one in (self._icon, self._title, self._hint):
            one.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.demo = button("Try the demo", actions.demo.trigger, "accent")
        choices = row(
            None,
            button("Open model…", actions.open_model.trigger),
            button("Open dataset…", actions.open_folder.trigger),
            self.demo,
            None,
            margins=(0, 8),
            spacing=8,
        )
        drop = frame(
            column(self._icon, self._title, self._hint, choices, margins=(36, 30), spacing=10),
            "drop",
        )
        self._runs = RunList(workbench, theme)
        self._recent = frame(column(label("Recent runs", "heading"), self._runs, spacing=6), "")
        centre = frame(column(None, drop, self._recent, None, spacing=20), "")
        centre.setFixedWidth(_WIDTH)
        self.setLayout(row(None, centre, None))
        for signal in (self._state.runs_changed, self._state.inputs_changed, theme.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        has_model = self._state.model is not None
        self._icon.setPixmap(
            self._theme.icon("tray-arrow-down", self._theme.colours.accent).pixmap(48)
        )
        self._title.setText(
            "Now drop a dataset here" if has_model else "Drop a model and a dataset here"
        )
        datasets = "COCO, VOC, YOLO and other labels, a folder of images, or one image."
        self._hint.setText(
            datasets
            if has_model
            else (
                "A detector or classifier: ONNX, TFLite, OpenVINO, MNN, ncnn, "
                f"ExecuTorch and more.\n{datasets}"
            )
        )
        rows = min(len(self._state.runs), _RECENT_ROWS)
        self._runs.setFixedHeight(rows * self._runs.verticalHeader().defaultSectionSize())
        self._recent.setVisible(rows > 0)

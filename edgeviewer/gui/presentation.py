"""What full screen adds to the picture: the run's figures, and a slideshow."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLabel, QWidget

from edgeviewer.gui.actions import Actions
from edgeviewer.gui.figures import percent
from edgeviewer.gui.state import State
from edgeviewer.gui.widgets import label
from edgeviewer.metrics.accuracy import METRIC_TITLES

_SLIDE_MS = 3000


def figures_overlay(over: QWidget) -> QLabel:
    made = label(role="overlay")
    made.setParent(over)
    made.move(16, 16)
    made.hide()
    return made


class Presentation:
    def __init__(self, over: QWidget, state: State, actions: Actions) -> None:
        self._state = state
        self.figures, self.timer = figures_overlay(over), QTimer(over, interval=_SLIDE_MS)
        self.timer.timeout.connect(self._advance)
        actions.slideshow.toggled.connect(
            lambda on: self.timer.start() if on else self.timer.stop()
        )
        state.marks_changed.connect(self._refresh)

    def _advance(self) -> None:
        state = self._state
        if len(state.visible):
            position = -1 if state.position is None else state.position
            state.go_to(int(state.visible[(position + 1) % len(state.visible)]))

    def _refresh(self) -> None:
        evaluation = self._state.evaluation
        self.figures.setVisible(
            bool(self._state.presenting and evaluation and len(evaluation.run.results.done))
        )
        if self._state.presenting and evaluation:
            parts = [evaluation.run.info.source.name]
            if not evaluation.doubt and (accuracy := evaluation.accuracy):
                parts.append(
                    f"{METRIC_TITLES[accuracy.headline]} "
                    f"{percent(accuracy.metrics[accuracy.headline])}"
                )
            if (model := evaluation.run.info.model) and (p50 := evaluation.inference_p50_ms):
                parts.append(f"{p50:.1f} ms on {model.used}")
            if len(self._state.visible) < len(evaluation.dataset):
                parts.append("on all images")
            self.figures.setText("  ·  ".join(parts))
            self.figures.adjustSize()

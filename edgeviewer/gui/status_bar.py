from PySide6.QtWidgets import QProgressBar, QStatusBar

from edgeviewer.core.files import storable
from edgeviewer.gui.figures import milliseconds
from edgeviewer.gui.state import State
from edgeviewer.gui.widgets import ShortLabel
from edgeviewer.runs.evaluation import Evaluation


class StatusBar(QStatusBar):
    def __init__(self, state: State) -> None:
        super().__init__(sizeGripEnabled=False)
        self._state = state
        self.summary, self.activity = ShortLabel("muted"), ShortLabel()
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(160)
        self.setContentsMargins(8, 0, 8, 0)
        self.addWidget(self.summary, 1)
        self.addPermanentWidget(self.activity)
        self.addPermanentWidget(self._bar)
        state.evaluation_changed.connect(lambda: self.summary.setText(_summary(state.evaluation)))
        state.jobs_changed.connect(self._show_progress)
        self._show_progress()

    def _show_progress(self) -> None:
        progress = next(reversed(self._state.jobs.values()), None)
        self._bar.setVisible(progress is not None)
        self.activity.setText(
            storable(f"{progress.activity}  {progress.figures}") if progress else ""
        )
        self._bar.setRange(0, progress.total if progress else 1)
        self._bar.setValue(progress.done if progress else 0)


def _summary(evaluation: Evaluation | None) -> str:
    if not evaluation:
        return ""
    run, model = evaluation.run, evaluation.run.info.model
    if not model:
        labelled = f"{len(run.dataset.truth.rows):,} labels" if run.dataset.task else "no labels"
        return f"{len(run.dataset):,} images · {run.dataset.format} · {labelled}"
    parts = [
        f"{len(run.results.done):,}/{len(run.dataset):,}",
        f"{len(evaluation.failures):,} failed",
        str(model.used),
    ]
    if (p50 := evaluation.inference_p50_ms) is not None:
        samples = evaluation.spreads(alone=True)["infer"].samples
        parts.append(f"inference p50 {milliseconds(p50)} ms ({samples:,} samples, unfiltered)")
    return " · ".join(parts)

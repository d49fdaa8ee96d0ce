"""The current image's objects, one to a row."""

from collections import Counter
from pathlib import PurePosixPath

from PySide6.QtWidgets import QFrame

from edgeviewer.core.objects import Mark, Outcome
from edgeviewer.gui.actions import Actions
from edgeviewer.gui.stars import StarBar
from edgeviewer.gui.state import State
from edgeviewer.gui.table import Cell, Column, Table
from edgeviewer.gui.widgets import ShortLabel, column, label, tooltip, with_role
from edgeviewer.metrics.latency import STEPS
from edgeviewer.render.style import OUTCOME_COLOURS, TAG_COLOURS, class_colour
from edgeviewer.runs.evaluation import Evaluation

_COLUMNS = Column("Class"), Column("Score", 5, numeric=True)


class Inspector(QFrame):
    def __init__(self, state: State, actions: Actions) -> None:
        super().__init__()
        with_role(self, "panel")
        self._state = state
        self._rows: list[Mark] = []
        self._name, self._facts = ShortLabel("strong"), ShortLabel("muted")
        self._counts = ShortLabel("muted")
        self._problem, self._details = (
            label(role="error", wrap=True),
            label(role="muted", wrap=True),
        )
        self._details.setContentsMargins(10, 6, 10, 6)
        self.table = Table("Objects in this image")
        about = column(
            self._name, self._facts, self._counts, self._problem, margins=(10, 8), spacing=2
        )
        self.stars = StarBar(state, actions)
        self.setLayout(column(about, column(self.table, margins=(5, 0)), self._details, self.stars))
        self.table.chosen.connect(lambda row: state.select(self._rows[row]))
        state.marks_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        state = self._state
        # An object that was hit is told by its prediction's row.
        hit = {mark.partner for mark in state.marks}
        classifies = state.evaluation and state.evaluation.task == "classify"
        self._rows = rows = [
            mark
            for mark in state.marks
            if mark.score is not None or mark.row not in hit or classifies
        ]
        columns = *_COLUMNS, Column("Result", 11 if state.comparison else 8)
        self.table.fill(columns, len(rows), lambda row: _cells(rows[row], bool(classifies)))
        selected = state.selected
        answers = [
            m for m in rows if selected and selected.score is None and m.partner == selected.row
        ]
        shown = selected if selected in rows else next(iter(answers), None)
        self.table.choose(rows.index(shown) if shown else None)
        self._details.setText(_details(selected) if selected and not classifies else "")
        self._details.setVisible(bool(self._details.text()))

        name, facts, problem = "", "", ""
        if state.evaluation and state.image is not None:
            name, facts = (
                state.evaluation.dataset.files[state.image],
                _facts(state.evaluation, state.image),
            )
            problem = state.evaluation.failures.get(state.image, "")
        self._name.setText(PurePosixPath(name).name or "Inspector")
        self._name.setToolTip(tooltip(name))
        self._facts.setText(facts)
        words = (
            mark.tag or mark.outcome.name.lower()
            for mark in rows
            if mark.tag or mark.outcome <= Outcome.MISSED
        )
        counts = Counter(() if classifies else words)
        self._counts.setText(" · ".join(f"{count} {word}" for word, count in counts.items()))
        self._counts.setVisible(bool(counts))
        self._problem.setText(problem.replace("/", "/\N{ZERO WIDTH SPACE}"))
        self._problem.setVisible(bool(problem))


def _cells(mark: Mark, classifies: bool) -> tuple[Cell, str, Cell]:
    is_truth = mark.score is None
    result = Cell(mark.outcome.name.lower(), OUTCOME_COLOURS[mark.outcome])
    if mark.tag:
        result = Cell(mark.tag, TAG_COLOURS[mark.tag])
    elif mark.outcome == Outcome.UNSCORED or (
        classifies and (is_truth or mark.outcome == Outcome.IGNORED)
    ):
        result = Cell("truth" if is_truth else "")
    return (
        Cell(mark.name, class_colour(mark.label), hollow=is_truth),
        "" if is_truth else f"{mark.score:.2f}",
        result,
    )


def _facts(evaluation: Evaluation, image: int) -> str:
    width, height = evaluation.dataset.sizes[image]
    facts = [f"{width}×{height}"] if width else []
    results = evaluation.run.results
    if evaluation.run.info.model:
        timings = results.timings_ns[results.done == image]
        if len(timings):
            facts.append(f"inference {timings[0, list(STEPS).index('infer')] / 1e6:.1f} ms")
        elif image not in evaluation.failures:
            facts.append("not run yet")
    return " · ".join(facts)


def _details(mark: Mark) -> str:
    x1, y1, x2, y2 = mark.box
    lines = [
        f"{x2 - x1:.0f}×{y2 - y1:.0f} at ({x1:.0f}, {y1:.0f})",
        *filter(None, [mark.remark.capitalize()]),
    ]
    if mark.score is None:
        reasons = {
            Outcome.MISSED: "No prediction above the threshold matches it.",
            Outcome.IGNORED: "A crowd or difficult object.",
        }
    else:
        reasons = {
            Outcome.HIT: f"IoU {mark.iou:.2f} with its object.",
            Outcome.FALSE: f"IoU {mark.iou:.2f} with the nearest object of its class."
            if mark.iou
            else "No object of its class is here.",
            Outcome.IGNORED: "It falls on a crowd or difficult object.",
        }
    return "\n".join([*lines, reasons[mark.outcome]] if mark.outcome in reasons else lines)

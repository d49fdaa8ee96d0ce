"""Runs, diagnoses and dataset checks as terminal text."""

import shlex
from collections import defaultdict
from itertools import zip_longest
from typing import Any

from edgeviewer.cli.console import CHECK_FAILED, INTERRUPTED, Answer, columns, milliseconds
from edgeviewer.core.dataset import Dataset
from edgeviewer.metrics import latency
from edgeviewer.metrics.accuracy import METRIC_TITLES
from edgeviewer.models.diagnosis import Diagnosis
from edgeviewer.models.settings import as_arguments
from edgeviewer.render.style import Style
from edgeviewer.runs.evaluation import Evaluation

_MOST_LISTED = 10


def answer(evaluation: Evaluation, per_class: bool) -> Answer:
    data = evaluation.summary()
    if len(evaluation.dataset) == 1:
        data["detections"] = _detections(evaluation)
    status = CHECK_FAILED if evaluation.failures or evaluation.doubt else 0
    return Answer(
        data,
        lambda: _lines(evaluation, data, per_class),
        status if evaluation.run.complete else INTERRUPTED,
    )


def _detections(evaluation: Evaluation) -> list[dict[str, Any]]:
    has_boxes = evaluation.task == "detect"
    return [
        {"class": mark.name, "score": mark.score, "box": mark.box if has_boxes else None}
        for mark in evaluation.marks(0, Style().threshold)
        if mark.score is not None
    ]


def _lines(evaluation: Evaluation, data: dict[str, Any], per_class: bool) -> list[str]:
    run, model = evaluation.run, evaluation.run.info.model
    about = [["Dataset", describe_dataset(run.dataset) + f", {len(evaluation.failures)} failed"]]
    if model:
        spec = model.setup.spec
        about.insert(
            0, ["Model", f"{run.info.source.name} ({spec.decoder}, {spec.width}x{spec.height})"]
        )
        requests = f"{model.workers} in flight, {model.used.threads} thread(s) each"
        about.append(["Backend", f"{model.used}, {requests}. {model.used.fallback}"])
        about += [["", model.choice]] * bool(model.choice) + [["Shapes", model.shapes_text]]
    if run.path:
        about.append(["Saved as", str(run.path)])
    sections = [
        columns(about),
        diagnosis_lines(model.diagnosis, everything=False) if model and model.diagnosis else [],
        _accuracy_lines(evaluation, data["per_class"] if per_class else []),
        _latency_lines(evaluation),
        _detection_lines(data["detections"]) if "detections" in data else [],
        note_lines(run.dataset, everything=False),
        [f"Failed: {why}" for why in list(evaluation.failures.values())[:_MOST_LISTED]],
        []
        if run.complete
        else [
            f"Stopped after {len(run.results.done)} images. Continue with: "
            f"edgeviewer run --resume -o {shlex.quote(str(run.path))}"
        ],
    ]
    return joined(sections)


def joined(sections: list[list[str]]) -> list[str]:
    return [line for section in sections if section for line in (*section, "")][:-1]


def describe_dataset(dataset: Dataset) -> str:
    return f"{dataset.name}: {dataset.format}, {len(dataset):,} image{'s' * (len(dataset) != 1)}"


def _fraction(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _accuracy_lines(evaluation: Evaluation, per_class: list[dict[str, Any]]) -> list[str]:
    if evaluation.doubt:
        return [evaluation.doubt]
    if not evaluation.metrics:
        return ["No accuracy: the dataset has no labels for this kind of model."]
    figures = [
        [METRIC_TITLES[name], _fraction(value)] for name, value in evaluation.metrics.items()
    ]
    precisions, recalls = figures[:6], figures[6:]
    rows = [[*left, *right] for left, right in zip_longest(precisions, recalls, fillvalue=["", ""])]
    lines = [f"Accuracy, {evaluation.protocol_title}", *("  " + line for line in columns(rows))]
    if left_out := evaluation.classes_left_out:
        listed = ", ".join(left_out[:5]) + "…" * (len(left_out) > 5)
        lines.append(
            f"  Not scored, as the model has no output for them: {len(left_out)} classes ({listed})"
        )
    if per_class:
        names = list(per_class[0])[2:]
        table = [
            [one["class"], str(one["objects"]), *(_fraction(one[name]) for name in names)]
            for one in per_class
        ]
        lines += [
            "",
            *columns(
                [["Class", "Objects", *map(METRIC_TITLES.__getitem__, names)], *table], right_from=1
            ),
        ]
    return lines


def _latency_lines(evaluation: Evaluation) -> list[str]:
    rows = [["Inference (ms)", "p50", "p90", "p99", "samples"]]
    for title, alone in (("  one at a time", True), ("  under load", False)):
        if spreads := evaluation.spreads(alone):
            stages = list(evaluation.steps)[len(latency.STEPS) :]
            titles = {"infer": title} | {stage: f"    {stage}" for stage in stages}
            for step, step_title in titles.items():
                times = map(milliseconds, spreads[step].percentiles.values())
                rows.append([step_title, *times, str(spreads[step].samples)])
    return columns(rows, right_from=1) if len(rows) > 1 else []


def _detection_lines(detections: list[dict[str, Any]]) -> list[str]:
    rows = [
        [one["class"], f"{one['score']:.3f}", " ".join(f"{v:7.1f}" for v in one["box"] or ())]
        for one in detections
    ]
    boxed = "x1 y1 x2 y2" if any(one["box"] for one in detections) else ""
    return (
        columns([["Class", "Score", boxed], *rows], right_from=1)
        if rows
        else [f"Nothing scores {Style().threshold} or more."]
    )


def diagnosis_lines(diagnosis: Diagnosis, everything: bool) -> list[str]:
    checks = [check for check in diagnosis.checks if everything or check.outcome != "kept"]
    lines = [diagnosis.summary, *(f"  {check}" for check in checks)]
    if diagnosis.suggested_settings:
        lines.append(f"  To fix it: {shlex.join(as_arguments(diagnosis.suggested_settings))}")
    return lines


def note_lines(dataset: Dataset, everything: bool) -> list[str]:
    by_kind = defaultdict(list)
    for note in dataset.notes:
        by_kind[note.kind].append(f"{note.file}{': ' if note.detail else ''}{note.detail}")
    lines = []
    for kind, notes in by_kind.items():
        if everything:
            lines += [f"  {kind}: {note}" for note in notes]
        else:
            lines.append(
                f"  {kind}: {notes[0]}" + (f" (and {len(notes) - 1} more)" if notes[1:] else "")
            )
    return ["Dataset check", *lines] if lines else []

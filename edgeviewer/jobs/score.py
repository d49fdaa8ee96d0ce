"""Predictions made elsewhere become a run, and a dataset alone a run with no results."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edgeviewer.core import VERSION
from edgeviewer.core.boxes import BoxLayout
from edgeviewer.core.dataset import Dataset, Protocol
from edgeviewer.datasets.predictions import read_predictions
from edgeviewer.jobs.outputs import Inputs, check_outputs, check_run_output
from edgeviewer.metrics.latency import STEPS
from edgeviewer.runs import file
from edgeviewer.runs.claim import claimed
from edgeviewer.runs.evaluation import Evaluation, protocol_for
from edgeviewer.runs.run import Results, Run, RunInfo


def blank_run(dataset: Dataset) -> Run:
    task = dataset.task or "detect"
    info = RunInfo(
        created=datetime.now().astimezone().isoformat(),
        version=VERSION,
        source=dataset.source,
        model=None,
        task=task,
        protocol=protocol_for(task, None, dataset.protocol),
        iou=None,
        classes=dataset.classes,
        known_classes=list(range(len(dataset.classes))),
    )
    return Run(None, info, dataset, Results.empty())


def score(
    dataset: Dataset,
    predictions: Path,
    output: Path | None = None,
    *,
    overwrite: bool = False,
    protocol: Protocol | None = None,
    iou: float | None = None,
    max_detections: int | None = None,
    labels: Sequence[str] = (),
    box_layout: BoxLayout | None = None,
    sources: Sequence[Path] = (),
) -> Evaluation:
    """Save the run only if `output` is given. `sources` are the files that gave the `labels`."""
    if output:
        check_run_output(output, overwrite)
        check_outputs([output], Inputs((predictions, *sources), (dataset,)), overwrite)
    found, classes, notes = read_predictions(predictions, dataset, labels, box_layout)
    dataset = replace(dataset, notes=dataset.notes + notes)
    info = replace(
        blank_run(dataset).info,
        source=predictions.absolute(),
        protocol=protocol_for("detect", protocol, dataset.protocol),
        iou=iou,
        max_detections=max_detections,
        classes=classes,
        sources=[path.absolute() for path in sources],
    )
    count = len(dataset)
    results = Results(
        np.arange(count), np.zeros((count, len(STEPS)), np.int64), np.zeros(count, bool), found, {}
    )
    run = Run(output, info, dataset, results)
    if output:
        save_whole(run, overwrite)
    return Evaluation(run)


def save_whole(run: Run, overwrite: bool) -> None:
    assert run.path
    with claimed(run.path):
        file.create(run.path, run.info, run.dataset, overwrite=overwrite)
        file.append(run.path, run.info, run.results)

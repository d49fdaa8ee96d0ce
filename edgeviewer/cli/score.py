from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import Answer, subcommand


@subcommand
@click.argument("dataset", type=options.PATH)
@click.argument("predictions", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, help="Also save it as a run.")
@options.overwrite
@click.option("--per-class", is_flag=True, help="List each class's figures.")
@options.scoring
@options.dataset
@options.labels
def score(dataset: Path, predictions: Path, output: Path | None, **given: Any) -> Answer:
    """Score PREDICTIONS (COCO results, or a folder of text files) against DATASET."""
    from edgeviewer.cli import report
    from edgeviewer.datasets import open_dataset
    from edgeviewer.jobs.score import score as score_job
    from edgeviewer.models.labels import read_labels

    evaluation = score_job(
        open_dataset(options.dataset_request(dataset, given)),
        predictions,
        output,
        labels=read_labels(given["labels"]) if given["labels"] else (),
        sources=[given["labels"]] if given["labels"] else [],
        **{name: given[name] for name in ("overwrite", "box_layout", *options.SCORING)},
    )
    return report.answer(evaluation, given["per_class"])

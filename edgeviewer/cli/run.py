from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import Answer, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError


@subcommand
@click.argument("model", type=options.PATH, required=False)
@click.argument("dataset", type=options.PATH, required=False)
@click.option("--demo", is_flag=True, help="Run the built-in model on its synthetic images.")
@click.option("-o", "--output", type=options.PATH, help="Default: a new file in your data folder.")
@options.overwrite
@click.option("--resume", is_flag=True, help="Continue the run in OUTPUT.")
@click.option("--per-class", is_flag=True, help="List each class's figures.")
@click.option("--notify", metavar="HOST:PORT", help="Send the result or error to a harness.")
@options.scoring
@options.dataset
@options.model
def run(model: Path | None, dataset: Path | None, output: Path | None, **given: Any) -> Answer:
    """Run MODEL on DATASET, score it, and save the run."""
    if not given["notify"]:
        return _run(model, dataset, output, given)
    from edgeviewer.cli.harness import notifying

    return notifying(given["notify"], lambda: _run(model, dataset, output, given))


def _run(
    model: Path | None, dataset: Path | None, output: Path | None, given: options.Options
) -> Answer:
    from edgeviewer.cli import report
    from edgeviewer.core.places import DEMO_DATASET, DEMO_MODEL
    from edgeviewer.jobs.evaluate import AS_RECORDED, evaluate, resume
    from edgeviewer.runs.evaluation import Evaluation

    if given["demo"]:
        if model:
            raise EdgeviewerError("--demo", "brings its own model and dataset", "Leave them out.")
        model, dataset = DEMO_MODEL, DEMO_DATASET
    if given["resume"] and not output:
        raise EdgeviewerError("--resume", "needs the run to continue", "Name it with -o RUN.")
    with watched() as watch:
        if given["resume"] and output and (output.exists() or not dataset):
            resumed = resume(
                output,
                options.model_request(model or AS_RECORDED, given),
                options.dataset_request(dataset or AS_RECORDED, given),
                watch=watch,
            )
            evaluation = Evaluation(resumed.run, *(given[name] for name in options.SCORING))
        elif model and dataset:
            requests = options.model_request(model, given), options.dataset_request(dataset, given)
            evaluation = evaluate(
                *requests,
                output,
                overwrite=given["overwrite"],
                protocol=given["protocol"],
                iou=given["iou"],
                watch=watch,
            )
        else:
            raise EdgeviewerError(
                "run", "needs a MODEL and a DATASET", "Or try: edgeviewer run --demo"
            )
    return report.answer(evaluation, given["per_class"])

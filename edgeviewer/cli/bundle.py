from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import Answer, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="A new folder.")
@options.dataset
@options.model
def bundle(model: Path, dataset: Path, output: Path, **given: Any) -> Answer:
    """Write a runner, its model, DATASET's inputs and a script to a folder, to run by hand."""
    from edgeviewer.datasets import open_dataset
    from edgeviewer.jobs.bundle import export_bundle

    if not given["runner"]:
        raise EdgeviewerError("bundle", "needs a runner", "Give --runner.")
    with watched() as watch:
        images = open_dataset(options.dataset_request(dataset, given))
        count = export_bundle(options.model_request(model, given), images, output, watch)
    lines = [
        f"Wrote {count:,} inputs to {output}. On the device: sh run.sh",
        "Then copy outputs/ and log.txt back, and use `edgeviewer unbundle`.",
    ]
    return Answer({"output": output, "inputs": count}, lambda: lines)


@subcommand
@click.argument("folder", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, help="Default: a new file in your data folder.")
@click.option("--allow-code", is_flag=True, help="Run a decoder script that the bundle names.")
@options.overwrite
def unbundle(folder: Path, output: Path | None, allow_code: bool, overwrite: bool) -> Answer:
    """Decode and score the outputs in a bundle's FOLDER, and save them as a run."""
    from edgeviewer.cli import report
    from edgeviewer.jobs.bundle import import_bundle

    with watched() as watch:
        return report.answer(import_bundle(folder, output, overwrite, allow_code, watch), False)

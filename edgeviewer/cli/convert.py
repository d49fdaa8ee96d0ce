from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, subcommand, watched


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH, required=False)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help=".mnn, .xml, .param, .onnx or .pte"
)
@options.overwrite
@options.dataset
@options.model_without_backend
def convert(model: Path, dataset: Path | None, output: Path, **given: Any) -> Answer:
    """Convert MODEL, and check the result against it on DATASET or on built-in images."""
    from edgeviewer.datasets import open_dataset
    from edgeviewer.jobs.convert import convert as convert_job

    with watched() as watch:
        images = open_dataset(options.dataset_request(dataset, given)) if dataset else None
        result = convert_job(
            options.model_request(model, given),
            output,
            images,
            overwrite=given["overwrite"],
            watch=watch,
        )
    lines = [f"Wrote {', '.join(map(str, result.files))}", result.verdict]
    return Answer(
        result._asdict() | {"agrees": result.agrees},
        lambda: lines,
        0 if result.agrees else CHECK_FAILED,
    )

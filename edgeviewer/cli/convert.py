from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH, required=False)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help=".mnn, .xml, .param, .onnx or .pte"
)
@click.option("--soc", metavar="SM8650", help="Write a QNN context binary (.bin) for this chip.")
@options.overwrite
@options.dataset
@options.model_without_backend
def convert(model: Path, dataset: Path | None, output: Path, **given: Any) -> Answer:
    """Convert MODEL, and check the result against it on DATASET or on built-in images."""
    from edgeviewer.jobs.convert import convert as convert_job
    from edgeviewer.jobs.qnn_context import compile_for

    with watched() as watch:
        if given["soc"]:
            options.refuse(given.keys() - {"soc", "overwrite"}, "with --soc")
            if dataset:
                cause = "has no use with --soc, whose result is not run"
                raise EdgeviewerError(dataset, cause, "Leave it out.")
            compile_for(given["soc"], model, output, given["overwrite"], watch)
            return Answer(
                {"files": [output]},
                lambda: [f"Wrote {output}. Check it on the device: it was not run."],
            )
        options.refuse(["compile_cache"], "on convert")
        images = options.optional_dataset(dataset, given)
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

from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, columns, subcommand, watched


@subcommand
@click.argument("model", type=options.PATH)
@click.argument("dataset", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True)
@click.option(
    "--max-drop", type=options.Number(0), default=1.0, metavar="AP_POINTS", help="Default: 1."
)
@click.option("--variant", type=options.choice("int8", "qnn", "fp16"), default="int8")
@click.option("--guard/--no-guard", default=True, help="Keep sensitive layers in float.")
@options.overwrite
@options.dataset
@options.model_without_backend
def quantize(model: Path, dataset: Path, output: Path, **given: Any) -> Answer:
    """Quantise the ONNX MODEL, calibrated and checked on DATASET."""
    from edgeviewer.datasets import open_dataset
    from edgeviewer.jobs.quantize import quantize as job

    options.refuse(["precision"], "on quantize, where --variant says what to make")
    if not given["guard"]:
        options.refuse(["max_drop"], "with --no-guard")
    with watched() as watch:
        result = job(
            options.model_request(model, given),
            open_dataset(options.dataset_request(dataset, given)),
            output,
            variant=given["variant"],
            max_drop=given["max_drop"] if given["guard"] else None,
            overwrite=given["overwrite"],
            watch=watch,
        )
    done = result.guarded
    sizes, times = (
        "{:.2f} → {:.2f}".format(*pair)
        for pair in ([size / 1e6 for size in result.sizes], result.p50_ms)
    )
    rows = [["Wrote", str(output)], ["Size", f"{sizes} MB"], ["Inference", f"{times} ms"]]
    rows += [
        ["In float", f"{layer} (alone it costs {done.sensitivity[layer]:.1%} agreement)"]
        for layer in done.after.in_float
    ]
    return Answer(
        result.summary(),
        lambda: [*columns(rows), "", result.verdict],
        0 if result.met else CHECK_FAILED,
    )

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, Answer, columns, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.runs.validation import Validation

_DTYPES = ("float32", "float16", "float64", "int8", "uint8", "int16", "uint16", "int32", "int64")


@subcommand
@click.argument("model")
@click.argument("dataset", type=options.PATH)
@click.option(
    "--against",
    metavar="MODEL|FOLDER|URL",
    help="The reference. Default: MODEL on its default backend.",
)
@click.option("--against-backend", metavar=options.BACKEND, default="")
@click.option(
    "--threshold",
    type=options.Number(-1, 1),
    help="The lowest cosine that passes. Default: 0.98, and 10 dB.",
)
@click.option("--layers", is_flag=True, help="Follow the error through the graph.")
@click.option("--log", type=options.PATH, help="Append the figures to this CSV file.")
@click.option("--dump", type=options.PATH, help="Write MODEL's inner tensors to this folder.")
@click.option("--dump-format", type=options.choice("npy", "txt"), default="npy")
@click.option("--shape", "shapes", multiple=True, metavar="[NAME=]1,3,4", help="Of a raw file.")
@click.option("--dtype", type=options.choice(*_DTYPES), help="Of raw outputs.")
@options.overwrite
@options.dataset
@options.model
def validate(model: str, dataset: Path, **given: Any) -> Answer:
    """Compare MODEL's outputs with a reference's, on 16 images or tensor files of DATASET.

    MODEL may also be a folder of outputs that another engine dumped.
    """
    from msgspec.structs import replace

    from edgeviewer.core.backend import Backend
    from edgeviewer.jobs import validate as job
    from edgeviewer.jobs.sides import RawLayout

    if not (
        given["against"]
        or given["against_backend"]
        or given["backend"]
        or given["precision"]
        or given["target"]
        or given["runner"]
        or given["dump"]
    ):
        raise EdgeviewerError(
            "validate", "has nothing to compare with", "Give --against, or a --backend to test."
        )
    against = given["against"] or model
    tested, reference = (
        side if job.is_stored(side) else options.model_request(Path(side), given)
        for side in (model, against)
    )
    if not isinstance(reference, str):
        libraries = options.backend("", given).libraries
        backend = Backend.parse(given["against_backend"], libraries=libraries)
        reference = replace(reference, backend=backend)
    else:
        options.refuse(["against_backend"], "on stored outputs")
    if isinstance(tested, str):
        options.refuse(["backend", "precision", "target", "runner", "python"], "on stored outputs")
    if not given["dump"]:
        options.refuse(["dump_format"], "without --dump")
    with watched() as watch:
        limit = given["limit"] or job.DEFAULT_SAMPLES
        request = job.ValidateRequest(
            tested,
            reference,
            *job.inputs_at(options.dataset_request(dataset, given)),
            limit,
            given["threshold"],
            given["layers"],
            RawLayout(dict(map(_shape, given["shapes"])), given["dtype"] or ""),
            given["dump"],
            given["dump_format"] == "txt",
            given["log"],
        )
        result = job.validate(request, given["overwrite"], watch)
    return Answer(result.summary(), lambda: _lines(result), 0 if result.passed else CHECK_FAILED)


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    try:
        return name, tuple(
            int(size) for size in sizes.strip("[]() ").lower().replace("x", ",").split(",")
        )
    except ValueError as error:
        raise EdgeviewerError(text, "is not a shape", "Write it like output=1,1000.") from error


def _lines(result: "Validation") -> list[str]:
    from edgeviewer.cli.report import joined

    rows = [["Output", "", "similarity", "SQNR", "dB", "pixel accuracy", "largest error"]]
    for check in result.outputs:
        one = check.distance
        verdict = "FAIL" if result.failure(check) else "pass" if check.judged else "not judged"
        rows.append(
            [
                check.title,
                verdict,
                f"{one.similarity:.6f}",
                f"{one.sqnr:.4g}",
                f"{one.sqnr_db:.1f}",
                f"{one.pixel_accuracy:.4f}",
                f"{one.largest_error:.4g}",
            ]
        )
    layers = [
        [one.layer, one.kind, f"{one.added:+.3f}", f"{one.drift:.3f}"]
        for one in result.worst_layers[:10]
    ]
    decoded = (
        []
        if result.agreement is None
        else [f"The decoded answers agree by {result.agreement:.1%}."]
    )
    return joined(
        [
            [f"{result.tested} against {result.reference}, on {result.samples} input(s)"],
            columns(rows, right_from=2) + decoded,
            columns(
                [["Layers that add the most error", "", "added", "drift"], *layers], right_from=2
            )
            if layers
            else [],
            [f"FAILED: {why}" for why in result.failures] or ["Passed."],
        ]
    )

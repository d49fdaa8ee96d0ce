from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, INTERRUPTED, Answer, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError

_FORMAT_OF_SUFFIX = {".json": "coco", ".csv": "csv", ".html": "html"}
_KINDS = ("class", "location", "both", "duplicate", "background", "missed")


@subcommand
@click.argument("run", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="A folder for png, bmp, crops."
)
@click.option(
    "--format",
    type=options.choice("png", "bmp", "coco", "csv", "timings", "html", "crops", "sheet", "stars"),
    help="Default: by OUTPUT's suffix, else png.",
)
@options.overwrite
@options.threshold
@click.option("--colour-by", "--color-by", type=options.choice("class", "outcome"), default="class")
@click.option("--truth/--no-truth", default=True)
@click.option("--predictions/--no-predictions", default=True)
@click.option("--labels/--no-labels", default=True)
@click.option("--line-width", type=click.FloatRange(0.5, 40), default=2)
@click.option("--text-size", type=click.FloatRange(6, 100), default=11)
@click.option("--fill", is_flag=True, help="Tint the predicted boxes.")
@click.option("--against", type=options.PATH, help="A second run: export the comparison.")
@click.option("--outcome", type=options.choice("hit", "false", "missed"))
@click.option("--kind", type=options.choice(*_KINDS), help="Only this kind of error.")
@click.option("--starred", is_flag=True, help="Only starred images.")
@click.option("--class", "class_name", help="Only this class, and the images that have it.")
@click.option("--mistakes", is_flag=True, help="Only images with a false or missed object.")
@click.option("--name", default="", help="Only images whose file name contains this.")
@click.option(
    "--image", "files", multiple=True, help="Only this image, by its path in the dataset."
)
@options.scoring
@options.images
def export(run: Path, output: Path, **given: Any) -> Answer:
    """Write RUN's annotated pictures, crops, predictions, metrics or report."""
    import numpy as np

    from edgeviewer.core.objects import Outcome
    from edgeviewer.jobs.export import Compared
    from edgeviewer.jobs.export import export as export_job
    from edgeviewer.jobs.reopen import open_run
    from edgeviewer.metrics.errors import ErrorKind
    from edgeviewer.render.style import Style
    from edgeviewer.runs import file, filters
    from edgeviewer.runs.comparison import Comparison

    evaluation = open_run(run, given["images"], given["protocol"], given["iou"])
    label = evaluation.label_of(given["class_name"]) if given["class_name"] else None
    style = Style(label=label, **{name: given[name] for name in Style._fields if name in given})
    format_name: Any = given["format"] or _FORMAT_OF_SUFFIX.get(output.suffix.lower(), "png")
    images, objects = None, None
    if format_name in ("png", "bmp", "crops", "sheet"):
        wanted = filters.ImageFilter(
            label,
            **{name: given[name] for name in ("mistakes", "name", "starred")},
            outcome=given["outcome"] and Outcome[given["outcome"].upper()],
            kind=given["kind"] and ErrorKind[given["kind"].upper()],
        )
        stars, counts = file.read_stars(run), filters.tally(evaluation, style.threshold, label)
        images = filters.select(evaluation, wanted, counts, stars).tolist()
        if files := set(given["files"]):
            images = [index for index in images if evaluation.dataset.files[index] in files]
        if not images:
            raise EdgeviewerError(run, "has no image that passes these filters", "Loosen them.")
        if format_name == "crops" or wanted.picks_objects:
            objects = filters.objects(evaluation, wanted, style.threshold, stars)
            objects = filters.most_striking_first(objects.where(np.isin(objects.images, images)))
    against = given["against"] and Compared(
        Comparison(evaluation, open_run(given["against"])), False
    )
    with watched() as watch:
        written, failures = export_job(
            against or evaluation,
            output,
            format_name,
            style=style,
            images=images,
            objects=objects,
            overwrite=given["overwrite"],
            watch=watch,
        )
    lines = [
        f"Wrote {len(written)} file{'s' * (len(written) != 1)} to {output}",
        *(f"Failed: {why}" for why in failures),
    ]
    data = {"format": format_name, "files": written, "failed": len(failures), "failures": failures}
    return Answer(
        data, lambda: lines, INTERRUPTED if watch.stop.is_set() else CHECK_FAILED if failures else 0
    )

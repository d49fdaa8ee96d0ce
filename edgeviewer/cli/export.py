from pathlib import Path
from typing import Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, INTERRUPTED, Answer, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError

_FORMAT_OF_SUFFIX = {".json": "coco", ".csv": "csv"}


@subcommand
@click.argument("run", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="A folder for png and bmp.")
@click.option(
    "--format",
    type=options.choice("png", "bmp", "coco", "csv", "timings"),
    help="Default: by OUTPUT's suffix, else png.",
)
@options.overwrite
@options.threshold
@click.option("--colour-by", "--color-by", type=options.choice("class", "outcome"), default="class")
@click.option("--truth/--no-truth", default=True)
@click.option("--predictions/--no-predictions", default=True)
@click.option("--labels/--no-labels", default=True)
@click.option("--class", "class_name", help="Only this class, and the images that have it.")
@click.option("--mistakes", is_flag=True, help="Only images with a false or missed object.")
@click.option("--name", default="", help="Only images whose file name contains this.")
@click.option(
    "--image", "files", multiple=True, help="Only this image, by its path in the dataset."
)
@options.scoring
@options.images
def export(run: Path, output: Path, **given: Any) -> Answer:
    """Write RUN's annotated pictures, its predictions or its metrics."""
    from edgeviewer.jobs.export import export as export_job
    from edgeviewer.jobs.reopen import open_run
    from edgeviewer.render.style import Style
    from edgeviewer.runs import filters

    evaluation = open_run(run, given["images"], given["protocol"], given["iou"])
    label = evaluation.label_of(given["class_name"]) if given["class_name"] else None
    style = Style(label=label, **{name: given[name] for name in Style._fields if name in given})
    format_name: Any = given["format"] or _FORMAT_OF_SUFFIX.get(output.suffix.lower(), "png")
    images = None
    if format_name in ("png", "bmp"):
        wanted = filters.ImageFilter(label, mistakes=given["mistakes"], name=given["name"])
        images = filters.select(
            evaluation, wanted, filters.tally(evaluation, style.threshold, label)
        ).tolist()
        if files := set(given["files"]):
            images = [index for index in images if evaluation.dataset.files[index] in files]
        if not images:
            raise EdgeviewerError(run, "has no image that passes these filters", "Loosen them.")
    with watched() as watch:
        written, failures = export_job(
            evaluation,
            output,
            format_name,
            style=style,
            images=images,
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

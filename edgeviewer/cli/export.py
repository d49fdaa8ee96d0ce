from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeviewer.cli import options
from edgeviewer.cli.console import CHECK_FAILED, INTERRUPTED, Answer, subcommand, watched
from edgeviewer.core.errors import EdgeviewerError

if TYPE_CHECKING:
    from edgeviewer.metrics.findings import Objects
    from edgeviewer.runs.evaluation import Evaluation

_FORMAT_OF_SUFFIX = {".json": "coco", ".csv": "csv", ".html": "html"}
_KINDS = ("class", "location", "both", "duplicate", "background", "missed")
_DRAWING = ("colour_by", "truth", "predictions", "labels", "line_width", "text_size", "fill")
_DRAWN_FORMATS = ("png", "bmp", "sheet", "html")
_WITH_FIGURES = ("csv", "html")
_WITHOUT_SCORING = ("coco", "timings", "stars")
_ERROR_FILTERS = ("mistakes", "outcome", "kind")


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
@click.option("--line-width", type=options.Number(0.5, 40), default=2)
@click.option("--text-size", type=options.Number(6, 100), default=11)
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
    from edgeviewer.jobs.export import Compared
    from edgeviewer.jobs.export import export as export_job
    from edgeviewer.jobs.reopen import open_run
    from edgeviewer.render.style import Style
    from edgeviewer.runs.comparison import Comparison

    format_name: Any = given["format"] or _FORMAT_OF_SUFFIX.get(output.suffix.lower(), "png")
    _refuse_idle_options(format_name, given)
    evaluation = open_run(run, given["images"], *(given[name] for name in options.SCORING))
    label = evaluation.label_of(given["class_name"]) if given["class_name"] else None
    style = Style(label=label, **{name: given[name] for name in Style._fields if name in given})
    # A class's figures need all images, also those on which it is neither labelled nor found.
    needs_all = format_name in (*_WITH_FIGURES, "coco") and not _picks_errors(given)
    by_class = None if needs_all else label
    images, objects = _filtered(evaluation, by_class, format_name, given)
    subject: Evaluation | Compared = evaluation
    if given["against"]:
        subject = Compared(Comparison(evaluation, open_run(given["against"])), False)
    with watched() as watch:
        written, failures = export_job(
            subject,
            output,
            format_name,
            style=style,
            images=images,
            objects=objects,
            threshold=given["threshold"] if options.is_stated("threshold") else None,
            overwrite=given["overwrite"],
            watch=watch,
        )
    covered = f", on {len(images):,} of {len(evaluation.dataset):,} images"
    if len(images) == len(evaluation.dataset):
        covered = ""
    lines = [
        f"Wrote {len(written)} file{'s' * (len(written) != 1)} to {output}{covered}",
        *(f"Failed: {why}" for why in failures),
    ]
    data = {
        "format": format_name,
        "files": written,
        "images": len(images),
        "failed": len(failures),
        "failures": failures,
    }
    return Answer(
        data, lambda: lines, INTERRUPTED if watch.stop.is_set() else CHECK_FAILED if failures else 0
    )


def _picks_errors(given: options.Options) -> bool:
    return any(given[name] for name in _ERROR_FILTERS)


def _refuse_idle_options(format_name: str, given: options.Options) -> None:
    if format_name not in _DRAWN_FORMATS:
        options.refuse(_DRAWING, f"on {format_name}, in which nothing is drawn")
    if format_name in _WITH_FIGURES:
        options.refuse(_ERROR_FILTERS, f"on {format_name}, whose figures count right and wrong")
    if format_name in _WITHOUT_SCORING and not _picks_errors(given):
        options.refuse(options.SCORING, f"on {format_name}, in which nothing is scored")


def _filtered(
    evaluation: "Evaluation", label: int | None, format_name: str, given: options.Options
) -> "tuple[list[int], Objects | None]":
    """Return the images that pass the filters, and the objects where the filters pick some."""
    import numpy as np

    from edgeviewer.core.objects import Outcome
    from edgeviewer.metrics.errors import ErrorKind
    from edgeviewer.runs import file, filters

    run = evaluation.run.path
    assert run
    wanted = filters.ImageFilter(
        label=label,
        mistakes=given["mistakes"],
        name=given["name"],
        starred=given["starred"],
        outcome=given["outcome"] and Outcome[given["outcome"].upper()],
        kind=given["kind"] and ErrorKind[given["kind"].upper()],
    )
    threshold = given["threshold"]
    stars = file.read_stars(run)
    images = list(range(len(evaluation.dataset)))
    if wanted != filters.ImageFilter():
        counts = filters.tally(evaluation, threshold, label)
        images = filters.select(evaluation, wanted, counts, stars).tolist()
    if files := set(given["files"]):
        if unknown := files.difference(evaluation.dataset.files):
            fix = f"Name it like {evaluation.dataset.files[0]}."
            raise EdgeviewerError(min(unknown), "is not an image of this run", fix)
        images = [index for index in images if evaluation.dataset.files[index] in files]
    if not images:
        raise EdgeviewerError(run, "has no image that passes these filters", "Loosen them.")
    if format_name != "crops" and not wanted.picks_objects:
        return images, None
    objects = filters.objects(evaluation, wanted, threshold, stars)
    return images, filters.most_striking_first(objects.where(np.isin(objects.images, images)))

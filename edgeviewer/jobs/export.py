"""A run's pictures, predictions and figures as files."""

import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import Content, native, write_bytes
from edgeviewer.core.images import encoded
from edgeviewer.core.objects import Array, Detections, Mark, PerImage
from edgeviewer.core.ranges import check_choice
from edgeviewer.datasets.layouts import stem_of
from edgeviewer.jobs import crops, tables, timings
from edgeviewer.jobs.outputs import Inputs, check_outputs
from edgeviewer.jobs.report import report
from edgeviewer.jobs.watch import Progress, Watch, map_ahead, usable_cores
from edgeviewer.metrics.findings import Objects
from edgeviewer.render import overlay
from edgeviewer.render.style import Style
from edgeviewer.runs import filters
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation

Format = Literal["png", "bmp", "coco", "csv", "timings", "html", "crops", "sheet", "stars"]

_OF_COMPARISONS = ("png", "bmp", "html")
_MOST_WORKERS = 8


class Exported(NamedTuple):
    files: list[Path]
    failures: list[str]


class Compared(NamedTuple):
    """Pictures of a comparison: the two runs side by side, or their difference."""

    comparison: Comparison
    as_difference: bool

    @property
    def sources(self) -> tuple[Evaluation | Comparison, ...]:
        one = self.as_difference and self.comparison.first.task == "detect"
        return (self.comparison,) if one else (self.comparison.first, self.comparison.second)


def export(
    subject: Evaluation | Compared,
    path: Path,
    format: Format,
    *,
    style: Style | None = None,
    images: Sequence[int] | None = None,
    objects: Objects | None = None,
    threshold: float | None = None,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Exported:
    """For png, bmp and crops, `path` is a folder.

    Every format covers `images` alone, and coco, crops and a sheet cover `objects` alone, where
    they are given. Pictures are drawn from the style's threshold. The tables have none unless
    `threshold` is given.
    """
    check_choice("format", format, get_args(Format))
    if isinstance(subject, Compared) and format not in _OF_COMPARISONS:
        fix = f"Export one run at a time, or choose from {', '.join(_OF_COMPARISONS)}."
        raise EdgeviewerError(format, "is a format for one run, not for a comparison", fix)
    evaluation = _first(subject)
    style = style or Style()
    watch = watch or Watch()
    chosen = range(len(evaluation.dataset)) if images is None else images
    within = np.zeros(len(evaluation.dataset), bool)
    within[list(chosen)] = True
    if format == "crops":
        objects = objects or _objects_within(evaluation, within, style)
        return _export_crops(evaluation, objects, path, style.threshold, overwrite, watch)
    if format in ("png", "bmp"):
        names = picture_names(evaluation.dataset.files)
        return export_pictures(
            subject,
            chosen,
            lambda i: path / native(f"{names[i]}.{format}"),
            style,
            overwrite,
            watch,
        )
    check_outputs([path], inputs_of(subject), overwrite)
    content: Content
    if format == "sheet":
        suffix = ".bmp" if path.suffix.lower() == ".bmp" else ".png"
        content = crops.sheet(evaluation, objects or list(chosen), style, suffix, watch)
    elif format == "html":
        reported = _restricted(subject, within)
        content = report(reported, style, lambda i: annotated(subject, i, style), watch)
    elif format == "coco":
        found = _predictions(evaluation, within, objects, style.label, threshold)
        content = tables.coco_results(evaluation, found, watch)
    elif format == "csv":
        content = tables.metrics_csv(evaluation.restricted(within), style.label, threshold)
    elif format == "stars":
        content = tables.stars_csv(evaluation.restricted(within))
    else:
        content = timings.of_run(evaluation.restricted(within))
    write_bytes(path, content, overwrite=overwrite)
    return Exported([path], [])


def inputs_of(subject: Evaluation | Compared) -> Inputs:
    if isinstance(subject, Evaluation):
        return Inputs.of_run(subject.run)
    first, second = subject.comparison.originals
    return Inputs.of_run(first.run) + Inputs.of_run(second.run)


def _restricted(subject: Evaluation | Compared, within: Array) -> Evaluation | Comparison:
    if isinstance(subject, Evaluation):
        return subject.restricted(within)
    first, second = subject.comparison.originals
    return subject.comparison if within.all() else Comparison(first.restricted(within), second)


def _objects_within(evaluation: Evaluation, within: Array, style: Style) -> Objects:
    every = filters.objects(evaluation, filters.ImageFilter(style.label), style.threshold)
    return every.where(within[every.images])


def _predictions(
    evaluation: Evaluation,
    within: Array,
    objects: Objects | None,
    label: int | None,
    threshold: float | None,
) -> PerImage[Detections]:
    found = evaluation.found
    kept = within[found.images]
    if objects:
        picked = np.zeros(len(kept), bool)
        picked[objects.rows[~objects.is_truth]] = True
        kept &= picked
    elif label is not None:
        kept &= found.rows.labels == label
    if threshold is not None:
        kept &= found.rows.scores >= threshold
    return found.where(kept)


def picture_names(files: list[str]) -> list[str]:
    """The stem; where that is shared, the whole path; and a number if even that is."""
    stems = [stem_of(file.rpartition("/")[2]) for file in files]
    shared = Counter(stem.casefold() for stem in stems)
    taken = {stem for stem, count in shared.items() if count == 1}
    names = []
    for file, name in zip(files, stems, strict=True):
        if shared[name.casefold()] > 1:
            name = base = file.replace("/", "_").replace(".", "_")[-180:]
            while name.casefold() in taken:
                shared[base] += 1
                name = f"{base}_{shared[base]}"
            taken.add(name.casefold())
        names.append(name)
    return names


def annotated(evaluation: Evaluation | Compared, index: int, style: Style) -> Array:
    """The image at full resolution, with its overlay."""
    run = _first(evaluation)
    image, pictures = run.dataset.image(index).read(), []
    sources = evaluation.sources if isinstance(evaluation, Compared) else (evaluation,)
    for source in sources:
        pictures.append(picture := image.copy() if sources[1:] else image)
        marks = source.marks(index, style.threshold, style.label)
        overlay.draw(picture, run.task, marks, style, overlay.View.for_export(picture))
    return np.hstack(pictures) if sources[1:] else image


def _first(evaluation: Evaluation | Compared) -> Evaluation:
    return evaluation.comparison.first if isinstance(evaluation, Compared) else evaluation


def export_pictures(
    subject: Evaluation | Compared,
    images: Sequence[int],
    target: Callable[[int], Path],
    style: Style,
    overwrite: bool,
    watch: Watch,
) -> Exported:
    """Each target's suffix gives its format."""
    return _write_pictures(
        subject,
        images,
        lambda i: [target(i)],
        lambda i: [annotated(subject, i, style)],
        overwrite,
        watch,
    )


def _export_crops(
    evaluation: Evaluation,
    objects: Objects,
    folder: Path,
    threshold: float,
    overwrite: bool,
    watch: Watch,
) -> Exported:
    names, objects = (
        picture_names(evaluation.dataset.files),
        objects.where(np.argsort(objects.images, kind="stable")),
    )

    def marks(image: int) -> list[Mark]:
        positions = range(*np.searchsorted(objects.images, (image, image + 1)))
        return [crops.mark_of(evaluation, objects, position, threshold) for position in positions]

    def target(image: int, number: int, mark: Mark) -> Path:
        name = re.sub(r"\W+", "_", mark.name)[:20]
        return folder / native(f"{names[image]}-{number}-{name}-{mark.outcome.name.lower()}.png")

    return _write_pictures(
        evaluation,
        np.flatnonzero(np.bincount(objects.images)).tolist(),
        lambda i: [target(i, *one) for one in enumerate(marks(i), 1)],
        lambda i: list(crops.crops_of(evaluation, i, marks(i))),
        overwrite,
        watch,
    )


def _write_pictures(
    subject: Evaluation | Compared,
    images: Sequence[int],
    targets: Callable[[int], list[Path]],
    pictures: Callable[[int], list[Array]],
    overwrite: bool,
    watch: Watch,
) -> Exported:
    """An unreadable image is listed and the rest go on."""
    images = list(dict.fromkeys(images))
    evaluation = _first(subject)
    check_outputs((path for i in images for path in targets(i)), inputs_of(subject), overwrite)
    _ = evaluation.matches  # once, before the threads all ask for it

    def write(index: int) -> Exported:
        try:
            made = pictures(index)
        except EdgeviewerError as error:
            return Exported([], [str(error)])
        for path, picture in zip(paths := targets(index), made, strict=True):
            write_bytes(path, encoded(picture, path.suffix), overwrite=overwrite)
        return Exported(paths, [])

    result, began, workers = Exported([], []), time.monotonic(), min(usable_cores(), _MOST_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        for done, written in enumerate(map_ahead(pool, write, images, 2 * workers, watch), 1):
            result.files.extend(written.files)
            result.failures.extend(written.failures)
            watch.report(
                Progress("Exporting", done, len(images), done / max(time.monotonic() - began, 1e-3))
            )
    if result.failures and not result.files and not watch.stop.is_set():
        fix = "If the dataset has moved, say where its images are now (--images)."
        raise EdgeviewerError(
            evaluation.dataset.root, f"no image could be read. {result.failures[0]}", fix
        )
    return result

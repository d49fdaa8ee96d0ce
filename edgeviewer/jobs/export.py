"""A run's pictures, predictions and figures as files."""

import csv
import io
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, get_args

import cv2
import msgspec
import numpy as np

from edgeviewer.core.boxes import to_xywh
from edgeviewer.core.dataset import Identifier
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import native, write_bytes
from edgeviewer.core.images import read_image
from edgeviewer.core.objects import Array
from edgeviewer.jobs import timings
from edgeviewer.jobs.outputs import check_exports
from edgeviewer.jobs.watch import Progress, Watch, map_ahead, usable_cores
from edgeviewer.render import overlay
from edgeviewer.render.style import Style
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation

Format = Literal["png", "bmp", "coco", "csv", "timings"]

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
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Exported:
    """For pictures, `path` is a folder and `images` chooses among the dataset's."""
    evaluation = _first(subject)
    if format in ("png", "bmp"):
        names = picture_names(evaluation.dataset.files)
        chosen = range(len(names)) if images is None else images
        targets = {index: path / native(f"{names[index]}.{format}") for index in chosen}
        return export_pictures(subject, targets, style or Style(), overwrite, watch or Watch())
    writers = {"coco": _coco_results, "csv": _metrics_csv, "timings": timings.of_run}
    if format not in writers:
        raise EdgeviewerError(
            format, "is not an export format", f"Choose from {', '.join(get_args(Format))}."
        )
    check_exports([path], evaluation.run, overwrite)
    write_bytes(
        path,
        writers[format](evaluation),
        overwrite=overwrite,
    )
    return Exported([path], [])


def picture_names(files: list[str]) -> list[str]:
    """The stem; where that is shared, the whole path; and a number if even that is."""
    stems = [PurePosixPath(file).stem for file in files]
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
    image, pictures = read_image(run.dataset.path(index), run.dataset.turned[index]), []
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
    targets: dict[int, Path],
    style: Style,
    overwrite: bool,
    watch: Watch,
) -> Exported:
    """Each target's suffix gives its format. An unreadable image is listed and the rest go on."""
    evaluation = _first(subject)
    check_exports(list(targets.values()), evaluation.run, overwrite)
    _ = evaluation.matches  # once, before the threads all ask for it

    def write(index: int) -> Path | str:
        try:
            picture = annotated(subject, index, style)
        except EdgeviewerError as error:
            return str(error)
        write_bytes(
            targets[index],
            cv2.imencode(targets[index].suffix, picture)[1].data,
            overwrite=overwrite,
        )
        return targets[index]

    result, began, workers = Exported([], []), time.monotonic(), min(usable_cores(), _MOST_WORKERS)
    with ThreadPoolExecutor(workers) as pool:
        for done, written in enumerate(map_ahead(pool, write, targets, 2 * workers, watch), 1):
            if isinstance(written, Path):
                result.files.append(written)
            else:
                result.failures.append(written)
            watch.report(
                Progress(
                    "Exporting", done, len(targets), done / max(time.monotonic() - began, 1e-3)
                )
            )
    if result.failures and not result.files and not watch.stop.is_set():
        fix = "If the dataset has moved, say where its images are now (--images)."
        raise EdgeviewerError(
            evaluation.dataset.root, f"no image could be read. {result.failures[0]}", fix
        )
    return result


class _CocoResult(msgspec.Struct, gc=False):
    image_id: Identifier
    category_id: Identifier
    bbox: list[float]
    score: float


def _coco_results(evaluation: Evaluation) -> bytes:
    if evaluation.task == "classify":
        raise EdgeviewerError(
            "coco", "is a format for boxes, and this run classifies", "Export it as csv."
        )
    categories, ids = evaluation.category_ids(), evaluation.dataset.ids
    found = evaluation.found.where(evaluation.found.rows.labels < len(categories))
    chunks = []
    for start in range(0, len(found.rows), 10_000):  # short steps leave the window its turn
        rows, images = found.rows[start : start + 10_000], found.images[start : start + 10_000]
        columns = zip(
            images.tolist(),
            rows.labels.tolist(),
            to_xywh(rows.boxes).tolist(),
            rows.scores.tolist(),
            strict=True,
        )
        results = [
            _CocoResult(ids[image], categories[label], box, score)
            for image, label, box, score in columns
        ]
        chunks.append(msgspec.json.encode(results)[1:-1])
    return b"[" + b",".join(chunks) + b"]"


def spreadsheet_text(text: str) -> str:
    """Spreadsheets run a cell that starts like a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _metrics_csv(evaluation: Evaluation) -> bytes:
    if not (accuracy := evaluation.accuracy):
        fix = "Export its boxes as coco, or run it on a dataset with labels."
        raise EdgeviewerError(
            evaluation.dataset.source, "has no labels for this run, so there are no metrics", fix
        )
    text = io.StringIO()
    about = {
        "protocol": evaluation.protocol,
        "iou": evaluation.iou,
        "images": len(evaluation.dataset),
        "failed": len(evaluation.failures),
    }
    about["scored_images"] = int(evaluation.scored_images.sum())
    writer = csv.DictWriter(text, ["class", "objects", *accuracy.metrics, *about])
    writer.writeheader()
    writer.writerow(
        {"class": "(all)", "objects": accuracy.objects.sum(), **accuracy.metrics, **about}
    )
    for label in np.flatnonzero(accuracy.objects):
        figures = {name: float(values[label]) for name, values in accuracy.per_class.items()}
        name = spreadsheet_text(evaluation.classes[label])
        writer.writerow({"class": name, "objects": accuracy.objects[label], **figures, **about})
    return text.getvalue().encode()

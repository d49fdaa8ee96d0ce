"""The command lines that repeat what the window did."""

import os
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import msgspec

from edgeviewer.core.dataset import Dataset
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.models.settings import as_arguments
from edgeviewer.render.style import Style
from edgeviewer.runs.evaluation import Evaluation
from edgeviewer.runs.filters import ImageFilter


def quoted(arguments: list[str]) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["edgeviewer", *arguments])


def _options(**values: object) -> list[str]:
    """Those that are set; True is a bare flag."""
    flags = ((f"--{name.replace('_', '-')}", value) for name, value in values.items() if value)
    return [
        part for flag, value in flags for part in ([flag] if value is True else [flag, str(value)])
    ]


def _dataset(dataset: Dataset) -> list[str]:
    request = dataset.request
    split = dataset.split != dataset.splits[0] and dataset.split
    exif = request.exif != "auto" and request.exif
    options = _options(
        split=split,
        limit=request.limit,
        images=request.images,
        exif=exif,
        allow_outside=request.allow_outside,
    )
    if request.pixel_range:
        options += ["--pixel-range", *(f"{end:g}" for end in request.pixel_range)]
    return options


def scoring(evaluation: Evaluation) -> list[str]:
    usual = evaluation.protocol in (evaluation.dataset.protocol, "topk")
    return _options(
        protocol=not usual and evaluation.protocol,
        iou=evaluation.iou,
        max_detections=evaluation.stated_cap,
    )


def run(model: ModelRequest, dataset: Dataset) -> list[str]:
    return on_dataset("run", model, dataset)


def on_dataset(command: str, model: ModelRequest, dataset: Dataset | None, *more: str) -> list[str]:
    if dataset and dataset.request.only:  # a hand-picked set of images has no command line
        return []
    return [command, str(model.path), *(_on(dataset) if dataset else ()), *_model(model), *more]


def about_model(
    command: str, model: ModelRequest, dataset: Dataset | None, *more: str
) -> list[str]:
    """For the commands that choose their own backends."""
    neutral = msgspec.structs.replace(
        model, backend=replace(model.backend, runtime="", devices=(), precision=None)
    )
    return on_dataset(command, neutral, dataset, *more)


def _on(dataset: Dataset) -> list[str]:
    return [str(dataset.source), *_dataset(dataset)]


def _model(model: ModelRequest) -> list[str]:
    backend = model.backend
    options = _options(
        backend=str(replace(backend, precision=None)),
        precision=backend.precision,
        target=backend.target,
        python=backend.python,
        runner=backend.runner,
        compile_cache=backend.compile_cache,
        threads=backend.threads,
        workers=model.workers,
        batch=model.batch,
        no_diagnose=not model.diagnose,
        no_saved_spec=not model.use_saved_spec,
        allow_code=bool(model.trusted),
        allow_outside=model.allow_outside,
    )
    libraries = [part for library in backend.libraries for part in ("--library", library)]
    return [*options, *libraries, *as_arguments(model.settings)]


def score(dataset: Dataset, predictions: Path) -> list[str]:
    if dataset.request.only:
        return []
    return ["score", str(dataset.source), str(predictions), *_dataset(dataset)]


def export(evaluation: Evaluation, path: Path, format_name: str) -> list[str]:
    if not evaluation.run.path:
        return []
    protocol = evaluation.protocol != evaluation.run.info.protocol and evaluation.protocol
    return [
        "export",
        str(evaluation.run.path),
        "-o",
        str(path),
        *_options(format=format_name, protocol=protocol),
    ]


def drawing(style: Style) -> list[str]:
    return _options(
        threshold=f"{style.threshold:g}",
        colour_by=style.colour_by,
        line_width=style.line_width != Style().line_width and style.line_width,
        text_size=style.text_size != Style().text_size and style.text_size,
        fill=style.fill,
        no_truth=not style.truth,
        no_predictions=not style.predictions,
        no_labels=not style.labels,
    )


def choosing(evaluation: Evaluation, wanted: ImageFilter, images: list[int] | None) -> list[str]:
    """`images` are named one by one, for a choice that the command's own filters cannot make."""
    options = _options(
        mistakes=wanted.mistakes,
        name=wanted.name,
        **{"class": wanted.label is not None and evaluation.classes[wanted.label]},
    )
    return options + [
        part for index in images or () for part in ("--image", evaluation.dataset.files[index])
    ]


def pictures(
    evaluation: Evaluation, style: Style, wanted: ImageFilter, images: list[int] | None
) -> list[str]:
    return drawing(style) + choosing(evaluation, wanted, images)

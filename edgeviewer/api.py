"""The Python API: plain arguments over the same jobs as the window. docs/api.md has examples."""

import warnings
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from edgeviewer import datasets
from edgeviewer.core.backend import Backend, Precision
from edgeviewer.core.boxes import BoxLayout
from edgeviewer.core.dataset import Dataset, DatasetRequest, Exif, Protocol
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.places import DEMO_DATASET as DEMO_DATASET
from edgeviewer.core.places import DEMO_MODEL as DEMO_MODEL
from edgeviewer.core.ranges import check_choice, check_count, check_number, check_type
from edgeviewer.jobs import convert as converting
from edgeviewer.jobs import evaluate, reopen
from edgeviewer.jobs import export as exporting
from edgeviewer.jobs import quantize as quantising
from edgeviewer.jobs import score as scoring
from edgeviewer.jobs import validate as validating
from edgeviewer.jobs.benchmark import benchmark
from edgeviewer.jobs.inspect import inspect_model, list_backends
from edgeviewer.jobs.measure import Plan
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.video import VideoRequest, record
from edgeviewer.jobs.watch import Watch as Watch
from edgeviewer.metrics.caps import HIGHEST_CAP
from edgeviewer.models.settings import checked
from edgeviewer.models.spec import Settings
from edgeviewer.render.style import Style as Style
from edgeviewer.runs.benchmark import Benchmark
from edgeviewer.runs.comparison import Comparison
from edgeviewer.runs.evaluation import Evaluation as Evaluation
from edgeviewer.runs.run import ModelRecord
from edgeviewer.runs.validation import Validation
from edgeviewer.runtimes.onnx_quantize import Variant
from edgeviewer.runtimes.registry import Availability

PathLike = str | Path

_MOST_THREADS = 1024
_LARGEST_BATCH = 4096
_LEAST_IOU = 0.001


def _path(path: PathLike | None) -> Path | None:
    """Make it absolute, as a result that holds it may outlive the working directory."""
    return None if path is None else Path(path).absolute()


def _backend(text: str, **others: Any) -> Backend:
    check_type("backend", text, str, "a name such as 'openvino:CPU'")
    return Backend.parse(text, **others)


def open_dataset(
    path: PathLike,
    *,
    split: str | None = None,
    limit: int | None = None,
    images: PathLike | None = None,
    exif: Exif = "auto",
    pixel_range: tuple[float, float] | None = None,
    allow_outside: bool = False,
) -> Dataset:
    """Read a dataset. Its `notes` list every repair and skip."""
    check_choice("exif", exif, get_args(Exif))
    if pixel_range is not None:
        if not isinstance(pixel_range, Sized) or len(pixel_range) != 2:
            fix = "Give the values of black and white."
            raise EdgeviewerError("pixel_range", f"cannot be {pixel_range!r}", fix)
        for end in pixel_range:
            check_number("pixel_range", end, -1e38, 1e38)
    request = DatasetRequest(
        Path(path),
        split=split,
        limit=_checked_limit(limit),
        images=_path(images),
        exif=exif,
        pixel_range=pixel_range,
        allow_outside=allow_outside,
    )
    return datasets.open_dataset(request)


def _checked_limit(limit: int | None) -> int | None:
    if limit is None:
        return None
    check_count("limit", limit, 1)
    return int(limit)


def _check_scoring(
    protocol: Protocol | None, iou: float | None, max_detections: int | None
) -> None:
    if protocol is not None:
        check_choice("protocol", protocol, get_args(Protocol))
    if iou is not None:
        check_number("iou", iou, _LEAST_IOU, 1)
    if max_detections is not None:
        check_count("max_detections", max_detections, 1, HIGHEST_CAP)


def _checked_style(style: Style | None) -> Style:
    style = style or Style()
    check_type("style", style, Style, "an edgeviewer.Style")
    check_number("threshold", style.threshold, 0, 1)
    check_number("line_width", style.line_width, 0.5, 40)
    check_number("text_size", style.text_size, 6, 100)
    check_choice("colour_by", style.colour_by, ("class", "outcome"))
    if style.label is not None:
        check_count("label", style.label, 0)
    return style


def _opened(dataset: PathLike | Dataset, allow_outside: bool = False) -> Dataset:
    if isinstance(dataset, Dataset):
        return dataset
    return open_dataset(dataset, allow_outside=allow_outside)


def _opened_if_given(dataset: PathLike | Dataset | None, allow_outside: bool) -> Dataset | None:
    return None if dataset is None else _opened(dataset, allow_outside)


def _request(
    model: PathLike,
    backend: Backend,
    settings: Settings | None,
    allow_code: bool,
    allow_outside: bool,
) -> ModelRequest:
    check_count("threads", backend.threads, 0, _MOST_THREADS)
    if backend.precision is not None:
        check_choice("precision", backend.precision, get_args(Precision))
    return ModelRequest(
        Path(model),
        backend,
        checked(settings or {}, "settings"),
        allow_code=allow_code,
        allow_outside=allow_outside,
    )


def run(
    model: PathLike,
    dataset: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    backend: str = "",
    target: str = "",
    python: str = "",
    runner: PathLike | None = None,
    precision: Precision | None = None,
    threads: int = 0,
    workers: int = 0,
    batch: int = 0,
    settings: Settings | None = None,
    diagnose: bool = True,
    allow_code: bool = False,
    allow_outside: bool = False,
    limit: int | None = None,
    protocol: Protocol | None = None,
    iou: float | None = None,
    max_detections: int | None = None,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Evaluation:
    """Run a model on a dataset, or on its first `limit` images, and save the run."""
    _check_scoring(protocol, iou, max_detections)
    check_count("workers", workers, 0, _MOST_THREADS)
    check_count("batch", batch, 0, _LARGEST_BATCH)
    limit = _checked_limit(limit)
    place = _backend(
        backend,
        precision=precision,
        threads=threads,
        target=target,
        python=python,
        runner=str(Path(runner).absolute()) if runner else "",
    )
    request = replace(
        _request(model, place, settings, allow_code, allow_outside),
        diagnose=diagnose,
        workers=workers,
        batch=batch,
        max_detections=max_detections,
    )
    images: Dataset | DatasetRequest
    if not isinstance(dataset, Dataset):
        images = DatasetRequest(Path(dataset), limit=limit, allow_outside=allow_outside)
    elif limit and limit < len(dataset):
        images = replace(dataset.request, limit=limit)
    else:
        images = dataset
    return evaluate.evaluate(
        request, images, _path(output), overwrite=overwrite, protocol=protocol, iou=iou, watch=watch
    )


def resume(
    run: PathLike,
    *,
    allow_code: bool = False,
    allow_outside: bool = False,
    watch: Watch | None = None,
) -> Evaluation:
    """Run the missing and failed images, provided that nothing has changed since the run began."""
    model = _request(evaluate.AS_RECORDED, Backend(), None, allow_code, allow_outside)
    return evaluate.resume(Path(run).absolute(), model, watch=watch)


def score(
    dataset: PathLike | Dataset,
    predictions: PathLike,
    output: PathLike | None = None,
    *,
    protocol: Protocol | None = None,
    iou: float | None = None,
    max_detections: int | None = None,
    labels: Sequence[str] = (),
    box_layout: BoxLayout | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score predictions made elsewhere; with `output`, also save them as a run."""
    _check_scoring(protocol, iou, max_detections)
    if box_layout is not None:
        check_choice("box_layout", box_layout, get_args(BoxLayout))
    if isinstance(labels, str):
        raise EdgeviewerError("labels", f"cannot be {labels!r}", "Give a list of class names.")
    return scoring.score(
        _opened(dataset),
        Path(predictions),
        _path(output),
        overwrite=overwrite,
        protocol=protocol,
        iou=iou,
        max_detections=max_detections,
        labels=labels,
        box_layout=box_layout,
    )


def open_run(
    run: PathLike,
    *,
    images: PathLike | None = None,
    protocol: Protocol | None = None,
    iou: float | None = None,
    max_detections: int | None = None,
) -> Evaluation:
    """Open a saved run, and score it as it was saved unless the arguments say otherwise."""
    _check_scoring(protocol, iou, max_detections)
    return reopen.open_run(Path(run).absolute(), _path(images), protocol, iou, max_detections)


def export(
    run: PathLike | Evaluation | Comparison,
    path: PathLike,
    format: exporting.Format = "png",
    *,
    style: Style | None = None,
    images: Sequence[int] | None = None,
    threshold: float | None = None,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> exporting.Exported:
    """Write a run's pictures, predictions or figures. For png, bmp and crops, `path` is a folder.

    `images` are positions in the dataset. The coco format holds every prediction, unless a
    `threshold` is given or the style's has been changed.
    """
    style = _checked_style(style)
    if threshold is not None:
        style = _checked_style(style._replace(threshold=threshold))
    elif style.threshold != Style().threshold:
        threshold = style.threshold
    opened = open_run(run) if isinstance(run, str | Path) else run
    subject = exporting.Compared(opened, False) if isinstance(opened, Comparison) else opened
    first = opened.first if isinstance(opened, Comparison) else opened
    if style.label is not None:
        check_count("label", style.label, 0, len(first.classes) - 1)
    if images is not None:
        images = list(images)
        for image in images:
            check_count("images", image, 0, len(first.dataset) - 1)
    return exporting.export(
        subject,
        Path(path),
        format,
        style=style,
        images=images,
        threshold=threshold,
        overwrite=overwrite,
        watch=watch,
    )


def inspect(
    model: PathLike,
    dataset: PathLike | Dataset | None = None,
    *,
    backend: str = "",
    settings: Settings | None = None,
    allow_code: bool = False,
    allow_outside: bool = False,
) -> ModelRecord:
    """Return the model's `setup`, and with a dataset its `diagnosis`."""
    request = _request(model, _backend(backend), settings, allow_code, allow_outside)
    return inspect_model(request, _opened_if_given(dataset, allow_outside)).model


def bench(
    model: PathLike,
    dataset: PathLike | Dataset | None = None,
    *,
    backends: Sequence[str] = (),
    seconds: float = 2,
    profile: bool = False,
    threads: int = 0,
    settings: Settings | None = None,
    allow_code: bool = False,
    allow_outside: bool = False,
    watch: Watch | None = None,
) -> Benchmark:
    """Time each of `backends`, or every usable one; see the result's `summary()`."""
    check_number("seconds", seconds, 0.01)
    request = _request(model, Backend(threads=threads), settings, allow_code, allow_outside)
    names = [backends] if isinstance(backends, str) else backends
    return benchmark(
        request,
        _opened_if_given(dataset, allow_outside),
        [_backend(name, threads=threads) for name in names],
        Plan(seconds, min(1, seconds), profile=profile),
        watch,
    )


def convert(
    model: PathLike,
    output: PathLike,
    dataset: PathLike | Dataset | None = None,
    *,
    settings: Settings | None = None,
    allow_code: bool = False,
    allow_outside: bool = False,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> converting.Converted:
    """Convert a model to the format of `output`'s suffix, and check that its answers agree."""
    return converting.convert(
        _request(model, Backend(), settings, allow_code, allow_outside),
        Path(output),
        _opened_if_given(dataset, allow_outside),
        overwrite=overwrite,
        watch=watch,
    )


def compare(first: PathLike | Evaluation, second: PathLike | Evaluation) -> Comparison:
    """Compare two runs on the images that both finished; see the result's `summary(threshold)`."""
    ours, theirs = (
        run if isinstance(run, Evaluation) else open_run(run) for run in (first, second)
    )
    return Comparison(ours, theirs)


def validate(
    model: PathLike,
    inputs: PathLike,
    against: PathLike,
    *,
    backend: str = "",
    limit: int = validating.DEFAULT_SAMPLES,
    threshold: float | None = None,
    layers: bool = False,
    allow_code: bool = False,
    allow_outside: bool = False,
    watch: Watch | None = None,
) -> Validation:
    """Compare outputs. `model` and `against` are models, or places that hold their outputs."""
    check_count("limit", limit, 1)
    if threshold is not None:
        check_number("threshold", threshold, -1, 1)
    tested, reference = (
        str(side)
        if validating.is_stored(str(side))
        else _request(side, _backend(runtime), None, allow_code, allow_outside)
        for side, runtime in ((model, backend), (against, ""))
    )
    given = validating.inputs_at(DatasetRequest(Path(inputs), allow_outside=allow_outside))
    return validating.validate(
        validating.ValidateRequest(tested, reference, *given, limit, threshold, layers), watch=watch
    )


def quantize(
    model: PathLike,
    dataset: PathLike | Dataset,
    output: PathLike,
    *,
    variant: Variant = "int8",
    max_drop: float | None = 1,
    settings: Settings | None = None,
    allow_code: bool = False,
    allow_outside: bool = False,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> quantising.Quantised:
    """Quantise an ONNX model within `max_drop` points of accuracy; None quantises every layer."""
    check_choice("variant", variant, get_args(Variant))
    if max_drop is not None:
        check_number("max_drop", max_drop, 0, 100)
    return quantising.quantize(
        _request(model, Backend(), settings, allow_code, allow_outside),
        _opened(dataset, allow_outside),
        Path(output),
        variant=variant,
        max_drop=max_drop,
        overwrite=overwrite,
        watch=watch,
    )


def annotate_video(
    model: PathLike,
    video: PathLike,
    output: PathLike,
    *,
    dataset: PathLike | Dataset | None = None,
    backend: str = "",
    style: Style | None = None,
    settings: Settings | None = None,
    diagnose: bool = True,
    allow_code: bool = False,
    allow_outside: bool = False,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> int:
    """Draw a model's answers on every frame, and return the number of frames.

    The set-up is checked on `dataset`, or else on the video. A damaged video raises a warning.
    """
    style = _checked_style(style)
    request = _request(model, _backend(backend), settings, allow_code, allow_outside)
    playing = VideoRequest(
        replace(request, diagnose=diagnose),
        Path(video),
        dataset=_opened_if_given(dataset, allow_outside),
    )
    recorded = record(playing, Path(output), style, overwrite, watch)
    if recorded.damage:
        warnings.warn(f"{video}: {recorded.damage}", stacklevel=2)
    return recorded.frames


def backends() -> list[Availability]:
    """List every runtime, with its devices or the way to install it."""
    return list_backends()

"""The Python API: plain arguments over the same jobs as the window. docs/api.md has examples."""

from collections.abc import Sequence
from pathlib import Path

from edgeviewer import datasets
from edgeviewer.core.backend import Backend, Precision
from edgeviewer.core.boxes import BoxLayout
from edgeviewer.core.dataset import Dataset, DatasetRequest, Exif, Protocol
from edgeviewer.core.places import DEMO_DATASET as DEMO_DATASET
from edgeviewer.core.places import DEMO_MODEL as DEMO_MODEL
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


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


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
    """Its `notes` list every repair and skip."""
    request = DatasetRequest(
        Path(path),
        split=split,
        limit=limit,
        images=_path(images),
        exif=exif,
        pixel_range=pixel_range,
        allow_outside=allow_outside,
    )
    return datasets.open_dataset(request)


def _opened(dataset: PathLike | Dataset) -> Dataset:
    return dataset if isinstance(dataset, Dataset) else open_dataset(dataset)


def _request(
    model: PathLike, backend: Backend, settings: Settings | None, allow_code: bool
) -> ModelRequest:
    return ModelRequest(
        Path(model), backend, checked(settings or {}, "settings"), allow_code=allow_code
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
    limit: int | None = None,
    protocol: Protocol | None = None,
    iou: float | None = None,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> Evaluation:
    """Run a model and save the run. `limit` applies to a dataset given by its path."""
    request = ModelRequest(
        Path(model),
        Backend.parse(
            backend,
            precision=precision,
            threads=threads,
            target=target,
            python=python,
            runner=str(Path(runner).absolute()) if runner else "",
        ),
        checked(settings or {}, "settings"),
        allow_code=allow_code,
        diagnose=diagnose,
        workers=workers,
        batch=batch,
    )
    images = dataset if isinstance(dataset, Dataset) else DatasetRequest(Path(dataset), limit=limit)
    return evaluate.evaluate(
        request, images, _path(output), overwrite=overwrite, protocol=protocol, iou=iou, watch=watch
    )


def resume(run: PathLike, *, allow_code: bool = False, watch: Watch | None = None) -> Evaluation:
    return evaluate.resume(Path(run), allow_code=allow_code, watch=watch)


def score(
    dataset: PathLike | Dataset,
    predictions: PathLike,
    output: PathLike | None = None,
    *,
    protocol: Protocol | None = None,
    iou: float | None = None,
    labels: Sequence[str] = (),
    box_layout: BoxLayout | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Score predictions made elsewhere; with `output`, also save them as a run."""
    return scoring.score(
        _opened(dataset),
        Path(predictions),
        _path(output),
        overwrite=overwrite,
        protocol=protocol,
        iou=iou,
        labels=labels,
        box_layout=box_layout,
    )


def open_run(
    run: PathLike,
    *,
    images: PathLike | None = None,
    protocol: Protocol | None = None,
    iou: float | None = None,
) -> Evaluation:
    return reopen.open_run(Path(run), _path(images), protocol, iou)


def export(
    run: PathLike | Evaluation | Comparison,
    path: PathLike,
    format: exporting.Format = "png",
    *,
    style: Style | None = None,
    images: Sequence[int] | None = None,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> exporting.Exported:
    """For png, bmp and crops, `path` is a folder. `images` are positions in the dataset."""
    opened = open_run(run) if isinstance(run, str | Path) else run
    subject = exporting.Compared(opened, False) if isinstance(opened, Comparison) else opened
    return exporting.export(
        subject, Path(path), format, style=style, images=images, overwrite=overwrite, watch=watch
    )


def inspect(
    model: PathLike,
    dataset: PathLike | Dataset | None = None,
    *,
    backend: str = "",
    settings: Settings | None = None,
    allow_code: bool = False,
) -> ModelRecord:
    """The model's `setup`, and with a dataset its `diagnosis`."""
    request = _request(model, Backend.parse(backend), settings, allow_code)
    return inspect_model(request, None if dataset is None else _opened(dataset)).model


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
    watch: Watch | None = None,
) -> Benchmark:
    """Time each of `backends`, or every usable one; see its `summary()`."""
    request = _request(model, Backend(threads=threads), settings, allow_code)
    named = [Backend.parse(one, threads=threads) for one in backends]
    return benchmark(
        request,
        _opened(dataset) if dataset else None,
        named,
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
    overwrite: bool = False,
    watch: Watch | None = None,
) -> converting.Converted:
    request = _request(model, Backend(), settings, allow_code)
    return converting.convert(
        request,
        Path(output),
        _opened(dataset) if dataset else None,
        overwrite=overwrite,
        watch=watch,
    )


def compare(first: PathLike | Evaluation, second: PathLike | Evaluation) -> Comparison:
    """See its `summary(threshold)`."""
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
    watch: Watch | None = None,
) -> Validation:
    """`model` and `against` are models, or places that hold their outputs."""
    tested, reference = (
        str(side)
        if validating.is_stored(str(side))
        else _request(side, Backend.parse(runtime), None, allow_code)
        for side, runtime in ((model, backend), (against, ""))
    )
    given = validating.inputs_at(DatasetRequest(Path(inputs)))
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
    overwrite: bool = False,
    watch: Watch | None = None,
) -> quantising.Quantised:
    request = _request(model, Backend(), settings, allow_code)
    return quantising.quantize(
        request,
        _opened(dataset),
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
    backend: str = "",
    style: Style | None = None,
    settings: Settings | None = None,
    allow_code: bool = False,
    overwrite: bool = False,
    watch: Watch | None = None,
) -> int:
    """Returns the number of frames."""
    request = VideoRequest(
        _request(model, Backend.parse(backend), settings, allow_code), Path(video)
    )
    return record(request, Path(output), style or Style(), overwrite, watch)


def backends() -> list[Availability]:
    return list_backends()

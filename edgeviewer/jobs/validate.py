"""Feed identical inputs to a model and a reference, and measure how far their outputs differ."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset, DatasetRequest
from edgeviewer.core.errors import EdgeviewerError, OutputExistsError, UnknownFamilyError, writing
from edgeviewer.core.objects import Detections
from edgeviewer.datasets import open_dataset
from edgeviewer.datasets.tensor_files import SUFFIXES, TensorFiles, holds_tensors, is_url
from edgeviewer.jobs import engine, sides
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.fastest import resolved
from edgeviewer.jobs.layer_drift import LayerTracker, dump
from edgeviewer.jobs.loading import load
from edgeviewer.jobs.outputs import Inputs, check_harmless
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest, completed
from edgeviewer.jobs.sides import Input, ModelSide, RawLayout
from edgeviewer.jobs.tables import spreadsheet_text
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.metrics.changes import agreement
from edgeviewer.metrics.tensors import Distance, aligned
from edgeviewer.models.inputs import find_image_input
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.spec import PRE_PROCESSING, Settings
from edgeviewer.runs.validation import OutputCheck, Validation
from edgeviewer.runtimes.session import Tensors

LOG_HEADER = ("output_name", "similarity", "sqnr", "pixel_accuracy")
DEFAULT_SAMPLES = 16
_LAYER_SAMPLES = 4


class ValidateRequest(Struct, frozen=True):
    """A side is a model, or the place of tensors that were computed elsewhere."""

    tested: ModelRequest | str
    reference: ModelRequest | str
    dataset: Dataset | None = None
    tensors: Path | None = None  # inputs, instead of a dataset
    limit: int = DEFAULT_SAMPLES
    threshold: float | None = None
    layers: bool = False
    raw: RawLayout = RawLayout()
    dump: Path | None = None
    dump_as_text: bool = False
    log: Path | None = None  # a CSV file to which the figures are appended


def validate(
    request: ValidateRequest, overwrite: bool = False, watch: Watch | None = None
) -> Validation:
    watch = watch or Watch()
    if request.dump and not overwrite and request.dump.is_dir() and any(request.dump.iterdir()):
        raise OutputExistsError(
            request.dump,
            "already holds files",
            "Choose an empty folder, or allow overwriting (--overwrite).",
        )
    tested, reference = (
        side if isinstance(side, str) else completed(side, watch)
        for side in (request.tested, request.reference)
    )
    _check_outputs(replace(request, tested=tested, reference=reference))
    tested, reference = (
        side if isinstance(side, str) else resolved(side, request.dataset, watch)
        for side in (tested, reference)
    )
    request = replace(request, tested=tested, reference=reference)
    result = engine.call(_validate, request, _title(tested), watch)
    if request.log:
        _append_to_log(result, request.log)
    return result


def _check_outputs(request: ValidateRequest) -> None:
    tensor_places = [request.tensors] if request.tensors else []
    inputs = Inputs(datasets=(request.dataset,) if request.dataset else ())
    for side in (request.tested, request.reference):
        if not isinstance(side, str):
            inputs += Inputs.of_model(side)
        elif not is_url(side):
            tensor_places.append(Path(side))
    inputs += Inputs(tuple(tensor_places))
    if request.log:
        check_harmless([request.log], inputs)
    if not request.dump:
        return
    for place in tensor_places:
        if request.dump.resolve().is_relative_to(place.resolve()):
            cause = f"lies in {place}, from which this job reads tensors"
            raise EdgeviewerError(request.dump, cause, "Write to another place.")
    # The tensors' names are not known yet, so one stands for all that are new.
    suffix = ".txt" if request.dump_as_text else ".npy"
    example = request.dump / "sample" / f"tensor{suffix}"
    check_harmless([example, *request.dump.glob(f"*/*{suffix}")], inputs)


def is_stored(side: str) -> bool:
    """Whether it names tensors rather than a model."""
    return is_url(side) or Path(side).is_dir() or Path(side).suffix.lower() in SUFFIXES


def inputs_at(request: DatasetRequest) -> tuple[Dataset | None, Path | None]:
    """Images, or else tensor files."""
    try:
        return open_dataset(request), None
    except EdgeviewerError:
        if not (request.path.exists() and holds_tensors(request.path)):
            raise
    return None, request.path


def _title(side: ModelRequest | str) -> str:
    return side if isinstance(side, str) else str(side.path)


def _append_to_log(result: Validation, path: Path) -> None:
    with writing(path), path.open("a+", newline="", encoding="utf-8", errors="replace") as log:
        log.seek(0)
        before = log.read().removeprefix("\ufeff")
        if before.strip() and not before.lstrip().startswith(",".join(LOG_HEADER)):
            raise EdgeviewerError(path, "is not a validation log", "Name a new file.")
        log.write("\n" * bool(before and not before.endswith("\n")))
        writer = csv.writer(log, lineterminator="\n")
        writer.writerows([LOG_HEADER] * (not before.strip()))
        writer.writerows(
            (
                spreadsheet_text(one.title),
                one.distance.similarity,
                one.distance.sqnr,
                one.distance.pixel_accuracy,
            )
            for one in result.outputs
        )


def _open_model(
    model: ModelRequest, request: ValidateRequest, shared: Settings, watch: Watch
) -> ModelSide:
    """`shared` is the other side's pre-processing."""
    model = replace(model, workers=1).spread_over_cores(1)
    if shared:
        session = load(model)
        if np.issubdtype(find_image_input(model.path, session.inputs).tensor.dtype, np.integer):
            shared = {
                name: one for name, one in shared.items() if name not in ("mean", "scale")
            }  # it has its own
        session.close()
        model = replace(model, settings=model.settings | shared, diagnose=False)
    with ThreadPoolExecutor(1) as pool:
        try:
            pipeline = prepare(model, request.dataset, pool, watch).pipeline
        except EdgeviewerError as error:
            if not request.dataset:
                return ModelSide(load(model), None)
            if not isinstance(error, UnknownFamilyError) and "NaN" not in error.cause:
                raise
            pipeline = prepare(
                replace(model, settings=model.settings | {"decoder": "none"}, diagnose=False),
                request.dataset,
                pool,
                watch,
            ).pipeline
    return ModelSide(pipeline.session, pipeline)


class _Comparer:
    """`decoder` reads outputs in the reference's form."""

    def __init__(self, decoder: Pipeline | None) -> None:
        self._decoder = decoder if decoder and decoder.spec.decoder != "none" else None
        self._distances: dict[tuple[str, str], Distance] = defaultdict(Distance)
        self._answers: tuple[list[Detections], list[Detections]] = [], []

    def add(self, tested: Tensors, reference: Tensors, size: tuple[int, int]) -> None:
        ours = {}
        for name, other in sides.pair_outputs(tested, reference).items():
            if other is None:
                self._distances[name, ""].fault = "the model under test has no such output"
                continue
            ours[name] = aligned(tested[other], reference[name])
            self._distances[name, ""].add(ours[name], reference[name])
        if not self._decoder:
            return
        with suppress(EdgeviewerError):  # a reference that cannot be decoded has failed above
            self._answers[1].append(self._decoder.answers(reference, size))
            self._answers[0].append(Detections.empty())
            self._answers[0][-1] = self._decoder.answers(ours, size)
            for key, theirs in self._decoder.parts(reference).items():
                self._distances[key].add(self._decoder.parts(ours)[key], theirs)

    def result(self) -> tuple[list[OutputCheck], float | None]:
        # The rows of a finished list change places at the slightest difference, so only their
        # meaning is judged.
        judged = not (self._decoder and self._decoder.gives_finished_lists)
        checks = [
            OutputCheck(name, part, one, judged) for (name, part), one in self._distances.items()
        ]
        if not self._decoder or not self._answers[1]:
            return checks, None
        return checks, agreement(
            self._answers[1], self._answers[0], self._decoder.spec.task == "detect"
        )


def _inputs(request: ValidateRequest, model: ModelSide | None) -> Iterator[Input]:
    if request.dataset:
        return sides.image_inputs(request.dataset, request.limit)
    if not model or not request.tensors:
        return iter([Input(0, "0")])
    return sides.tensor_inputs(request.tensors, model.session.inputs, request.raw, request.limit)


def _validate(request: ValidateRequest, channel: Channel) -> Validation:
    watch, models = channel.watch, dict[str, ModelSide]()
    shared: Settings = {}
    for role, side in (("reference", request.reference), ("tested", request.tested)):
        if not isinstance(side, str):
            models[role] = opened = _open_model(side, request, shared, watch)
            if opened.pipeline and request.dataset:
                shared = {name: getattr(opened.pipeline.spec, name) for name in PRE_PROCESSING}
    stored = {
        role: TensorFiles(side, "output")
        for role, side in (("reference", request.reference), ("tested", request.tested))
        if isinstance(side, str)
    }
    if (request.layers and stored) or (request.dump and "tested" in stored):
        raise EdgeviewerError(
            next(iter(stored.values())).place,
            "holds outputs only",
            "Give models to see their layers.",
        )
    first = next(iter(models.values()), None)
    comparer, samples = _Comparer(first.pipeline if first else None), 0
    tracker = (
        LayerTracker(
            first.session.model, bool(first.pipeline and first.pipeline.spec.layout == "nhwc")
        )
        if first
        else None
    )

    for given in _inputs(request, first):
        watch.check()
        watch.report(Progress("Validating", given.number, request.limit))
        feeds = {role: model.feeds(given) for role, model in models.items()}
        raw = {role: model.session.infer(feeds[role]) for role, model in models.items()}
        outputs = {role: model.session.real(raw[role]) for role, model in models.items()}
        for role, files in stored.items():
            like = next(iter(raw.values()), None)
            names = list(like or stored["reference"].names(given.stem))
            outputs[role] = sides.stored_outputs(
                files, given, like, first.session.outputs if first else [], request.raw, names
            )
        size = (
            first.pipeline.feeder.size_of(next(iter(feeds.values())))
            if first and first.pipeline
            else (0, 0)
        )
        comparer.add(outputs["tested"], outputs["reference"], size)
        samples += 1
        if (request.layers or request.dump) and samples <= _LAYER_SAMPLES:
            inside = models["tested"].session.intermediates(feeds["tested"])
            if request.dump:
                dump(inside, request.dump / given.stem, request.dump_as_text)
            if request.layers and tracker:
                tracker.add(inside, models["reference"].session.intermediates(feeds["reference"]))

    titles = (
        f"{models[role].session.model.name} on {models[role].session.used}"
        if role in models
        else stored[role].place
        for role in ("tested", "reference")
    )
    checks, share = comparer.result()
    return Validation(
        next(titles),
        next(titles),
        samples,
        request.threshold,
        checks,
        share,
        tracker.result() if request.layers and tracker else [],
    )

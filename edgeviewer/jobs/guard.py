"""Inside the engine: quantise, and keep as few layers in float as the accuracy budget allows."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array, Detections, PerImage
from edgeviewer.jobs.engine import Channel
from edgeviewer.jobs.prepare import prepare
from edgeviewer.jobs.request import ModelRequest
from edgeviewer.jobs.score import blank_run
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.metrics.changes import agreement
from edgeviewer.metrics.latency import STEPS
from edgeviewer.models.labels import map_classes
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.preprocess import Placement, fit
from edgeviewer.models.spec import Setup
from edgeviewer.runs.evaluation import Evaluation, protocol_for
from edgeviewer.runs.run import Results
from edgeviewer.runtimes.onnx_quantize import Quantiser, Variant
from edgeviewer.runtimes.opening import open_session

_MOST_CALIBRATION, _MOST_CHECK, _SENSITIVITY_IMAGES = 64, 200, 8
_AGREEMENT_PER_POINT = 0.15  # what detectors had lost when they had lost one AP point
_MOST_IN_FLOAT = 0.5  # beyond this share of the layers, it is hardly a quantised model


class GuardRequest(Struct, frozen=True):
    """The result is left in `scratch`. With no `max_drop`, every layer is quantised."""

    model: ModelRequest
    dataset: Dataset
    scratch: Path
    variant: Variant
    max_drop: float | None


class Trial(Struct, frozen=True):
    """On the check images. `accuracy` is None without labels."""

    in_float: list[str]
    accuracy: float | None
    agreement: float


class Guarded(Struct, frozen=True):
    file: Path
    setup: Setup
    before: Trial
    after: Trial
    met: bool
    metric: str
    layers: int
    sensitivity: dict[str, float]  # the agreement lost with only that layer quantised
    calibration_images: list[int]
    check_images: list[int]
    doubt: str  # why the float model's own figure cannot be trusted


def needed_agreement(max_drop: float) -> float:
    """AP on a hundred images is too noisy to judge alone; lost AP grows as the square of lost
    agreement."""
    return 1 - _AGREEMENT_PER_POINT * math.sqrt(max_drop)


def divide(dataset: Dataset) -> tuple[list[int], list[int]]:
    """Images to calibrate on, and other images to check on."""
    usable = [
        i
        for i in np.flatnonzero(dataset.sizes.min(axis=1) > 0).tolist()
        if i not in dataset.bad_labels
    ]
    shuffled: list[int] = np.random.default_rng(0).permutation(usable).tolist()
    cut = min(_MOST_CALIBRATION, max(1, len(usable) // 4))
    return shuffled[:cut], sorted(shuffled[cut : cut + _MOST_CHECK])


class _Fitted(NamedTuple):
    image: int
    picture: Array
    placement: Placement


class _Judge:
    """Pictures are kept as the model sees them, so each trial only infers."""

    def __init__(
        self,
        reference: Pipeline,
        dataset: Dataset,
        model: ModelRequest,
        pool: ThreadPoolExecutor,
        watch: Watch,
    ) -> None:
        self._reference = reference
        self._dataset = dataset
        self._allow_code = model.trusts(reference.spec.script)
        self._backend = dataclasses.replace(model.backend, threads=1, compile_cache=False)
        self._pool = pool
        self._watch = watch
        self._mapping = map_classes(reference.spec, dataset.classes)

    def fitted(self, images: list[int]) -> list[_Fitted]:
        def one(image: int) -> _Fitted | None:
            try:
                return _Fitted(
                    image,
                    *fit(
                        self._dataset.image(image).read(),
                        self._reference.spec,
                    ),
                )
            except EdgeviewerError:
                return None

        return list(filter(None, self._pool.map(one, images)))

    def answers(
        self, model: Path | None, pictures: Sequence[_Fitted], nms: bool = True
    ) -> list[Detections]:
        """Of the float model, unless another is given."""
        session = open_session(model, self._backend) if model else self._reference.session
        spec = self._reference.spec if nms else replace(self._reference.spec, nms_iou=1)
        pipeline = Pipeline(session, spec, self._allow_code)

        def one(given: _Fitted) -> Detections:
            self._watch.check()
            try:
                return pipeline.finish(
                    pipeline.decode_fitted([(given.picture, given.placement)])[0], self._mapping
                )
            except EdgeviewerError:  # an overflow is this trial's answer
                return Detections.empty()

        return list(self._pool.map(one, pictures))

    def agreement(self, reference: list[Detections], other: list[Detections]) -> float:
        return agreement(reference, other, self._reference.spec.task == "detect")

    def accuracy(
        self, found: list[Detections], pictures: Sequence[_Fitted]
    ) -> tuple[str, float | None]:
        done, table, task = (
            np.array([one.image for one in pictures]),
            PerImage.stack(found),
            self._reference.spec.task,
        )
        run = blank_run(self._dataset)
        protocol = protocol_for(task, None, self._dataset.protocol)
        info = replace(
            run.info,
            task=task,
            protocol=protocol,
            classes=self._mapping.names,
            known_classes=self._mapping.known,
        )
        results = Results(
            done,
            np.zeros((len(done), len(STEPS))),
            np.zeros(len(done), bool),
            PerImage(table.rows, done[table.images]),
            {},
        )
        figures = Evaluation(run._replace(info=info, results=results)).accuracy
        return (figures.headline, figures.metrics[figures.headline]) if figures else ("", None)


def guard(request: GuardRequest, channel: Channel) -> Guarded:
    watch, dataset, budget = channel.watch, request.dataset, request.max_drop
    model = request.model.spread_over_cores(len(dataset))
    with ThreadPoolExecutor(model.workers) as pool:
        pipeline, record = prepare(model, dataset, pool, watch)
        judge = _Judge(pipeline, dataset, model, pool, watch)
        calibration, check = map(judge.fitted, divide(dataset))
        if not calibration or not check:
            raise EdgeviewerError(
                dataset.source, "has fewer than two readable images", "Give a hundred or more."
            )
        watch.report(Progress("Calibrating"))
        quantiser = Quantiser(
            model.path,
            request.variant,
            request.scratch,
            {one.name: one.shape for one in record.setup.inputs},
            model.backend.libraries,
        )
        trial_file, best_file = request.scratch / "trial.onnx", request.scratch / "best.onnx"
        slots = pipeline.feeder.image.batch or 1
        quantiser.calibrate(
            lambda: (pipeline.feeder([one.picture] * slots) for one in calibration), trial_file
        )
        reference = judge.answers(None, check)
        metric, accuracy = judge.accuracy(reference, check)
        before, trials = Trial(list(quantiser.layers), accuracy, 1), dict[int, Trial]()

        def passes(in_float: list[str]) -> bool:
            watch.report(Progress(f"Checking with {len(in_float)} layers in float"))
            quantiser.build(trial_file, in_float)
            found = judge.answers(trial_file, check)
            trials[len(in_float)] = trial = Trial(
                in_float, judge.accuracy(found, check)[1], judge.agreement(reference, found)
            )
            drop = 100 * ((before.accuracy or 0) - (trial.accuracy or 0))
            return budget is None or (
                drop <= budget and trial.agreement >= needed_agreement(budget)
            )

        sensitivity, kept, met = dict[str, float](), 0, passes([])
        if not met:
            sensitivity = _sensitivity(
                quantiser, judge, calibration[:_SENSITIVITY_IMAGES], trial_file, watch
            )
            ranked = _worth_keeping_first(sensitivity, quantiser.weight_counts)
            most = max(1, int(len(ranked) * _MOST_IN_FLOAT))
            kept, met = _fewest(lambda count: passes(ranked[:count]), most)
        quantiser.build(best_file, trials[kept].in_float)
    doubt = dataset.reason_for_doubt
    if record.diagnosis and record.diagnosis.verdict == "no-fit":
        doubt = record.diagnosis.summary
    return Guarded(
        file=best_file,
        setup=record.setup,
        before=before,
        after=trials[kept],
        met=met and not doubt,
        metric=metric,
        layers=len(quantiser.layers),
        sensitivity=sensitivity,
        calibration_images=[fitted.image for fitted in calibration],
        check_images=[fitted.image for fitted in check],
        doubt=doubt,
    )


def _sensitivity(
    quantiser: Quantiser, judge: _Judge, pictures: Sequence[_Fitted], scratch: Path, watch: Watch
) -> dict[str, float]:
    """Most sensitive first. NMS is left out: it turns the slightest change into another box."""
    reference, lost = judge.answers(None, pictures, nms=False), {}
    for position, layer in enumerate(quantiser.layers):
        watch.report(Progress("Measuring each layer", position, len(quantiser.layers)))
        quantiser.build(scratch, quantiser.layers.keys() - {layer})
        lost[layer] = 1 - judge.agreement(reference, judge.answers(scratch, pictures, nms=False))
    return dict(sorted(lost.items(), key=lambda one: -one[1]))


def _worth_keeping_first(sensitivity: dict[str, float], weights: dict[str, int]) -> list[str]:
    """A layer in float costs time, and space for its weights."""
    usual = max(sum(weights.values()) / len(weights), 1)
    return sorted(sensitivity, key=lambda layer: -sensitivity[layer] / (1 + weights[layer] / usual))


def _fewest(passes: Callable[[int], bool], most: int) -> tuple[int, bool]:
    """By doubling and then halving. 0 is known to fail."""
    fails, count = 0, 1
    while not passes(count):
        if count == most:
            return most, False
        fails, count = count, min(2 * count, most)
    while count - fails > 1:
        middle = (count + fails) // 2
        fails, count = (fails, middle) if passes(middle) else (middle, count)
    return count, True

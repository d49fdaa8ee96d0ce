"""Running candidate set-ups on the same few images, without ever running one twice."""

from concurrent.futures import Executor
from typing import NamedTuple

import cv2
import numpy as np
from msgspec.structs import replace

from edgeviewer.core import codec
from edgeviewer.core.dataset import Dataset
from edgeviewer.core.errors import EdgeviewerError, RuntimeLostError
from edgeviewer.core.objects import Array, Detections, Truth
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.metrics.fit import Fit, labelled_fit, unlabelled_fit
from edgeviewer.models.labels import map_classes
from edgeviewer.models.pipeline import Decoded, Pipeline
from edgeviewer.models.postprocess import finish
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.session import Session

BUDGET = 200
_LONGEST_SIDE = 1600
_SCORE_FLOOR = 0.02
_USUAL_DETECTIONS = 100
_CANDIDATES_PER_DETECTION = 15
_NAMING = {"labels": (), "class_offset": 0, "first_class_number": 0, "class_map": {}}


class Example(NamedTuple):
    image: Array
    truth: Truth


def load_example(dataset: Dataset, index: int) -> Example | None:
    try:
        return example_of(dataset.image(index).read(), dataset.truth.of(index))
    except EdgeviewerError:
        return None


def example_of(image: Array, truth: Truth) -> Example:
    """Large photos are reduced, because a few dozen are held at once."""
    height, width = image.shape[:2]
    if (shrink := _LONGEST_SIDE / max(height, width)) >= 1:
        return Example(image, truth)
    size = (max(1, round(width * shrink)), max(1, round(height * shrink)))
    return Example(cv2.resize(image, size), replace(truth, boxes=truth.boxes * shrink))


class Trials:
    """Without labels, each example is run twice: as it is, and mirrored."""

    def __init__(
        self,
        session: Session,
        examples: list[Example],
        dataset_classes: list[str] | None,
        allow_code: bool,
        pool: Executor,
        watch: Watch,
    ) -> None:
        self.examples, self.labelled = examples, dataset_classes is not None
        self.classes = dataset_classes or []
        self.inferences = 0
        most_objects = max((len(example.truth) for example in examples), default=0)
        self._most_detections = max(_USUAL_DETECTIONS, 2 * most_objects)
        self._session, self._allow_code, self._pool, self._watch = session, allow_code, pool, watch
        self._views = 1 if self.labelled else 2
        self._decoded: dict[bytes, list[Decoded | None]] = {}
        self._finished: dict[bytes, list[Detections]] = {}

    @staticmethod
    def _inference_key(spec: ModelSpec) -> bytes:
        after_decoding = {"box_layout": "xyxy", "box_units": "pixels", "max_detections": 1}
        return codec.pack(replace(spec, min_score=0, **after_decoding, **_NAMING))

    def cost(self, specs: list[ModelSpec], images: int) -> int:
        """The inferences still needed to judge all of `specs` on so many images."""
        keys = set(map(self._inference_key, specs))
        return sum(max(0, images * self._views - len(self._decoded.get(key, ()))) for key in keys)

    def unnamed(self, spec: ModelSpec, images: int) -> list[Detections]:
        """Detections labelled by output index, one entry for each view."""
        if spec.task == "detect":
            spec = replace(spec, min_score=_SCORE_FLOOR, max_detections=self._most_detections)
        return self._finish(spec, self._decode(spec, images * self._views))

    def _decode(self, spec: ModelSpec, views: int) -> list[Decoded | None]:
        known = self._decoded.setdefault(self._inference_key(spec), [])
        if missing := range(len(known), views):
            pipeline = Pipeline(self._session, spec, self._allow_code)
            known += self._pool.map(lambda view: self._decode_view(pipeline, view), missing)
            self.inferences += len(missing)
            self._watch.report(
                Progress("Checking the set-up", min(self.inferences, BUDGET), BUDGET)
            )
        return known[:views]

    def _decode_view(self, pipeline: Pipeline, view: int) -> Decoded | None:
        self._watch.check()
        index, mirrored = divmod(view, self._views)
        image = self.examples[index].image
        try:
            (decoded,) = pipeline.decode([cv2.flip(image, 1) if mirrored else image])
        except RuntimeLostError:
            raise
        except EdgeviewerError:  # a wrong value range can overflow; that is its answer
            return None
        most = _CANDIDATES_PER_DETECTION * self._most_detections
        best = np.argsort(-decoded.candidates.scores, kind="stable")[:most]
        return decoded._replace(candidates=decoded.candidates[best])

    def _finish(self, spec: ModelSpec, decoded: list[Decoded | None]) -> list[Detections]:
        known = self._finished.setdefault(codec.pack(replace(spec, **_NAMING)), [])
        known += [
            finish(one.candidates, one.placement, spec) if one else Detections.empty()
            for one in decoded[len(known) :]
        ]
        return known[: len(decoded)]

    def fit(
        self, spec: ModelSpec, images: int, *, any_class: bool = False, own_classes: bool = False
    ) -> Fit:
        """`own_classes` leaves out the objects of classes that the model does not have."""
        found, has_boxes = self.unnamed(spec, images), spec.task == "detect"
        if not self.labelled:
            shares = [self._as_shares(one, view) for view, one in enumerate(found)]
            return unlabelled_fit(shares[::2], shares[1::2], has_boxes)
        truth = [example.truth for example in self.examples[:images]]
        if any_class and has_boxes:
            return labelled_fit(found, truth, True, any_class=True)
        mapping = map_classes(spec, self.classes)
        limit = len(self.classes) if has_boxes else len(mapping.names)
        named = (mapping.apply(one) for one in found)
        if own_classes:
            truth = [one[np.isin(one.labels, mapping.known)] for one in truth]
        return labelled_fit(
            [one[(one.labels >= 0) & (one.labels < limit)] for one in named], truth, has_boxes
        )

    def _as_shares(self, found: Detections, view: int) -> Detections:
        boxes = found.boxes / (self.examples[view // 2].image.shape[1::-1] * 2)
        return replace(
            found,
            boxes=(1, 0, 1, 0) + boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) if view % 2 else boxes,
        )

"""Pre-process, infer and decode: one model, ready to be called from any thread."""

from collections import defaultdict
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array, Detections
from edgeviewer.models.decoders import family_of
from edgeviewer.models.inputs import Feeder
from edgeviewer.models.labels import ClassMapping
from edgeviewer.models.postprocess import finish
from edgeviewer.models.preprocess import Placement, Size, fit
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.session import Session, Tensors


class Decoded(NamedTuple):
    """Candidates as the decoder gave them. Times are this image's share of its batch."""

    candidates: Detections
    placement: Placement
    preprocess_ns: int
    stage_ns: tuple[int, ...]
    decode_ns: int
    transfer_ns: int


class Pipeline:
    def __init__(self, session: Session, spec: ModelSpec, allow_code: bool = False) -> None:
        self.session, self.spec = session, spec
        self.feeder = Feeder(session.model, session.inputs, spec)
        self.shapes: dict[str, tuple[int, ...]] = {}  # of the last inputs and outputs
        self._family = family_of(spec, allow_code)

    def decode(self, images: list[Array]) -> list[Decoded]:
        started = perf_counter_ns()
        fitted = [fit(image, self.spec) for image in images]
        fit_ns = (perf_counter_ns() - started) // len(images)
        by_size = defaultdict(list)
        for index, (_, placement) in enumerate(fitted):
            by_size[placement.input_size].append(index)
        results: dict[int, Decoded] = {}
        for indexes in by_size.values():
            batch = self.decode_fitted([fitted[index] for index in indexes], fit_ns)
            results.update(zip(indexes, batch, strict=True))
        return [results[index] for index in range(len(images))]

    def decode_fitted(
        self, fitted: list[tuple[Array, Placement]], fit_ns: int = 0
    ) -> list[Decoded]:
        """One batch, of pictures that share a size."""
        started = perf_counter_ns()
        feeds = self.feeder([picture for picture, _ in fitted])
        fed = perf_counter_ns()
        stored, stage_ns, transfer_ns = self.session.timed(feeds)
        inferred = perf_counter_ns()
        outputs, slots = self.session.real(stored), self.feeder.image.batch or len(fitted)
        candidates = [
            self._candidates(outputs, slot, slots, one.input_size)
            for slot, (_, one) in enumerate(fitted)
        ]
        self.shapes = {name: tensor.shape for name, tensor in (feeds | stored).items()}
        spans = (fed - started, perf_counter_ns() - inferred, transfer_ns, *stage_ns)
        feed_ns, decode_ns, transfer_ns, *shares = (span // len(fitted) for span in spans)
        return [
            Decoded(one, placement, fit_ns + feed_ns, tuple(shares), decode_ns, transfer_ns)
            for one, (_, placement) in zip(candidates, fitted, strict=True)
        ]

    def _candidates(self, outputs: Tensors, slot: int, slots: int, size: Size) -> Detections:
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                found = self._family.decode(
                    self._family.select(outputs, slot, slots), self.spec, size
                )
            if np.isnan(found.boxes).any() or np.isnan(found.scores).any():
                raise FloatingPointError
        except FloatingPointError as error:
            fix = "Check its value range and precision; float16 overflows easily."
            raise EdgeviewerError(self.session.model, "returned NaN", fix) from error
        except (ValueError, IndexError, KeyError) as error:
            cause = f"has outputs that the {self.spec.decoder} decoder cannot read ({error})"
            fix = "Check the decoder and its settings with `edgeviewer inspect`."
            raise EdgeviewerError(self.session.model, cause, fix) from error
        return found

    def answers(self, outputs: Tensors, size: Size) -> Detections:
        """For the first image of outputs computed anywhere, in the input's own pixels."""
        candidates = self._candidates(outputs, 0, self.feeder.image.batch or 1, size)
        return finish(candidates, Placement(size, size, (1, 1), (0, 0)), self.spec)

    def parts(self, outputs: Tensors) -> dict[tuple[str, str], Array]:
        return self._family.parts(
            self._family.select(outputs, 0, self.feeder.image.batch or 1), self.spec
        )

    @property
    def gives_finished_lists(self) -> bool:
        return self._family.finished

    def finish(self, decoded: Decoded, mapping: ClassMapping) -> Detections:
        """Classes are mapped first, so that two which merge also suppress each other."""
        return finish(mapping.apply(decoded.candidates), decoded.placement, self.spec)

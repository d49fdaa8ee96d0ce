"""Several sessions run as one, each output going to the later input of the same name."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edgeviewer.core.backend import UsedBackend
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.runtimes.session import Layer, Session, Shape, Tensor, TensorInfo, Tensors, Timed

_LAYOUT_CHANGES = ((0, 2, 3, 1), (0, 3, 1, 2))


class LoadedStage(NamedTuple):
    """`wiring` names the earlier tensor for an input that is called something else."""

    name: str
    session: Session
    wiring: dict[str, str]

    def source_of(self, tensor: TensorInfo) -> str:
        return self.wiring.get(tensor.name, tensor.name)


def _fits(shape: tuple[int, ...], wanted: Shape) -> bool:
    return len(shape) == len(wanted) and all(
        size in (have, None) for have, size in zip(shape, wanted, strict=True)
    )


def fitted(tensor: Tensor, wanted: Shape) -> Tensor | None:
    """As it is, or between NCHW and NHWC; None if neither has the wanted shape."""
    choices = [tensor, *(tensor.transpose(order) for order in _LAYOUT_CHANGES if tensor.ndim == 4)]
    return next((one for one in choices if not wanted or _fits(one.shape, wanted)), None)


class StagedSession(Session):
    def __init__(self, description: Path, stages: list[LoadedStage]) -> None:
        super().__init__(description)
        self._stages = stages
        self.inputs = list(stages[0].session.inputs)
        known, self._taken = {one.name for one in self.inputs}, set()
        for position, stage in enumerate(stages):
            for tensor in stage.session.inputs if position else ():
                if stage.source_of(tensor) not in known and all(
                    one.session.outputs for one in stages[:position]
                ):
                    cause = f"has no tensor {stage.source_of(tensor)} for the stage {stage.name}"
                    fix = (
                        f"Wire it with inputs = {{ {tensor.name} = NAME }}, "
                        f"choosing from {', '.join(sorted(known))}."
                    )
                    raise EdgeviewerError(description, cause, fix)
                self._taken.add(stage.source_of(tensor))
            known |= {one.name for one in stage.session.outputs}
        left = [
            one
            for stage in stages[:-1]
            for one in stage.session.outputs
            if one.name not in self._taken
        ]
        self.outputs = [replace(one, scale=0) for one in (*left, *stages[-1].session.outputs)]
        sessions = [stage.session for stage in stages]
        self.metadata = {
            key: value for session in sessions for key, value in session.metadata.items()
        }
        self.conversions = [path for session in sessions for path in session.conversions]
        self.load_ns = sum(session.load_ns for session in sessions)
        fallback = " ".join(
            f"{name}: {session.used.fallback}"
            for name, session, _ in stages
            if session.used.fallback
        )
        each = tuple((name, session.used) for name, session, _ in stages)
        self.used = UsedBackend(
            "", "Stages", "", "", "", sessions[0].used.threads, fallback, stages=each
        )

    def _feeds(self, stage: LoadedStage, tensors: Tensors) -> Tensors:
        feeds = {}
        for info in stage.session.inputs:
            given = tensors[stage.source_of(info)]
            if (tensor := fitted(given, info.shape)) is None:
                cause = f"gives {list(given.shape)} to the stage {stage.name}, which takes {info}"
                raise EdgeviewerError(self.model, cause, "Check the stages' wiring.")
            feeds[info.name] = info.encode(tensor)
        return feeds

    def _run(
        self, feeds: Tensors, visit: Callable[[LoadedStage, Tensors], object] = lambda *_: None
    ) -> Timed:
        tensors = {info.name: info.decode(feeds[info.name]) for info in self.inputs}
        outputs: Tensors = {}
        times = []
        for position, stage in enumerate(self._stages):
            given = self._feeds(stage, tensors) if position else feeds
            visit(stage, given)
            stored, stage_ns, _ = stage.session.timed(given)
            tensors |= (real := stage.session.real(stored))
            outputs |= {
                name: one
                for name, one in real.items()
                if name not in self._taken or stage is self._stages[-1]
            }
            times.append(sum(stage_ns))
        return Timed(outputs, tuple(times))

    def _new_runner(self) -> Callable[[Tensors], Timed]:
        return self._run

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        layers: list[Layer] = []
        self._run(
            feeds,
            lambda stage, given: layers.extend(
                replace(one, name=f"{stage.name}: {one.name}")
                for one in stage.session.profile(given, runs)
            ),
        )
        return layers

    def intermediates(self, feeds: Tensors) -> Tensors:
        found: Tensors = {}
        self._run(feeds, lambda stage, given: found.update(stage.session.intermediates(given)))
        return found

    def memory_elsewhere(self) -> int:
        return sum(stage.session.memory_elsewhere() for stage in self._stages)

    def close(self) -> None:
        for stage in self._stages:
            stage.session.close()

"""What every runtime offers: tensors in, tensors out."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter_ns
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeviewer.core.backend import UsedBackend
from edgeviewer.core.errors import EdgeviewerError, NoLayersError

Tensor = NDArray[Any]
Tensors = dict[str, Tensor]
Shape = tuple[int | None, ...]


@dataclass(frozen=True)
class TensorInfo:
    """`None` in the shape is a free dimension. A scale of 0 means "not quantised"."""

    name: str
    shape: Shape
    dtype: str
    scale: float = 0
    zero_point: int = 0

    def __str__(self) -> str:
        shape = ",".join("?" if size is None else str(size) for size in self.shape)
        quantised = f" (scale {self.scale:.6g}, zero {self.zero_point})" if self.scale else ""
        return f"{self.name} {self.dtype} [{shape}]{quantised}"

    def encode(self, real: Tensor) -> Tensor:
        """Real values in this tensor's own type: rounded and saturated where that is an integer."""
        if self.scale:
            real = real / self.scale + self.zero_point
        if np.issubdtype(self.dtype, np.integer) and real.dtype != self.dtype:
            limits = np.iinfo(self.dtype)
            real = np.rint(real).clip(limits.min, limits.max)
        return real.astype(self.dtype, copy=False)

    def decode(self, stored: Tensor) -> Tensor:
        if self.scale:
            real: Tensor = np.subtract(stored, self.zero_point, dtype=np.float32)
            real *= np.float32(self.scale)
            return real
        return stored.astype(np.float32) if stored.dtype == np.float16 else stored


@dataclass(frozen=True)
class Layer:
    """One row of a profile: its mean time in an inference."""

    name: str
    kind: str
    ms: float


class Timed(NamedTuple):
    """`stage_ns` is measured where the model runs, so it holds no transfer."""

    outputs: Tensors
    stage_ns: tuple[int, ...]
    transfer_ns: int = 0  # the rest of the round trip to a device


@contextmanager
def blamed_on(model: object, failure: str, fix: str) -> Iterator[None]:
    """Runtimes raise every kind of exception; users need the file's name and the gist."""
    try:
        yield
    except EdgeviewerError:
        raise
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        gist = " ".join(line for line in lines if not line.startswith("Exception from"))
        gist = gist if len(gist) <= 500 else f"{gist[:200]} … {gist[-300:]}"
        raise EdgeviewerError(model, f"{failure}: {gist or type(error).__name__}", fix) from error


class Session(ABC):
    """A loaded model. It may be called from any number of threads."""

    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    used: UsedBackend
    load_ns: int

    def __init__(self, model: Path) -> None:
        self.model = model
        self.metadata: dict[str, str] = {}
        self.conversions: list[Path] = []  # the cached files that run in place of the model
        self.first_call_ns = 0
        self._per_thread = threading.local()

    @abstractmethod
    def _new_runner(self) -> Callable[[Tensors], Timed]:
        """A callable for one thread's use, whose results later calls do not overwrite."""

    def timed(self, feeds: Tensors) -> Timed:
        """Outputs in their stored types; `real` undoes quantisation."""
        with blamed_on(
            self.model,
            f"{self.used.title} cannot run it",
            "Check its input size, or try another backend.",
        ):
            started, mine = perf_counter_ns(), self._per_thread
            if not hasattr(mine, "runner"):
                mine.runner = self._new_runner()
            result: Timed = mine.runner(feeds)
            mine.warm = True
            self.first_call_ns = self.first_call_ns or perf_counter_ns() - started
            return result

    def infer(self, feeds: Tensors) -> Tensors:
        return self.timed(feeds).outputs

    @property
    def is_warm(self) -> bool:
        """Whether the calling thread has its slow first inference behind it."""
        return hasattr(self._per_thread, "warm")

    def real(self, stored: Tensors) -> Tensors:
        known = {info.name: info for info in self.outputs}
        return {
            name: known[name].decode(one) if name in known else one for name, one in stored.items()
        }

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        """Empty where the runtime has no profiler."""
        return []

    def intermediates(self, feeds: Tensors) -> Tensors:
        """The real values of the tensors inside the graph, in the order they are computed."""
        fix = "Use ONNX Runtime, OpenVINO, LiteRT or MNN."
        raise NoLayersError(self.used.title, "does not show the tensors inside a model", fix)

    def memory_elsewhere(self) -> int:
        """The peak, in bytes, of any other process that runs it."""
        return 0

    def close(self) -> None:  # noqa: B027
        """End any process that it started."""

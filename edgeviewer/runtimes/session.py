"""What every runtime offers: tensors in, tensors out."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter_ns

import numpy as np
from msgspec import Struct

from edgeviewer.core.backend import Backend, UsedBackend
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array

Tensors = dict[str, Array]
Request = Callable[[Tensors], Tensors]


class TensorInfo(Struct, frozen=True):
    """`None` in the shape is a free dimension. A scale of 0 means "not quantised"."""

    name: str
    shape: tuple[int | None, ...]
    dtype: str
    scale: float = 0
    zero_point: int = 0

    def __str__(self) -> str:
        shape = ",".join("?" if size is None else str(size) for size in self.shape)
        quantised = f" (scale {self.scale:.6g}, zero {self.zero_point})" if self.scale else ""
        return f"{self.name} {self.dtype} [{shape}]{quantised}"

    def encode(self, real: Array) -> Array:
        """Real values in this tensor's own type: rounded and saturated where that is an integer."""
        if self.scale:
            real = real / self.scale + self.zero_point
        if np.issubdtype(self.dtype, np.integer):
            limits = np.iinfo(self.dtype)
            real = np.rint(real).clip(limits.min, limits.max)
        return real.astype(self.dtype)

    def decode(self, stored: Array) -> Array:
        if self.scale:
            real = np.subtract(stored, self.zero_point, dtype=np.float32)
            real *= np.float32(self.scale)
            return real
        return stored.astype(np.float32) if stored.dtype == np.float16 else stored


@contextmanager
def blamed_on(model: Path, failure: str, fix: str) -> Iterator[None]:
    """Runtimes raise every kind of exception; users need the file's name and the gist."""
    try:
        yield
    except EdgeviewerError:
        raise
    except Exception as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        gist = " ".join(line for line in lines if not line.startswith("Exception from"))[:500]
        raise EdgeviewerError(model, f"{failure}: {gist or type(error).__name__}", fix) from error


class Session(ABC):
    """A loaded model. `infer` may be called from any number of threads."""

    inputs: list[TensorInfo]
    outputs: list[TensorInfo]

    def __init__(self, model: Path, backend: Backend, title: str) -> None:
        self.model, self.backend, self.title = model, backend, title
        self.files = [model]  # with any weights kept beside it
        self.metadata: dict[str, str] = {}
        self.precision: str = "f32"
        self.device = self._choose_device()
        self._per_thread = threading.local()
        self.first_call_ns = 0
        started = perf_counter_ns()
        self._load()
        self.load_ns = perf_counter_ns() - started

    @staticmethod
    @abstractmethod
    def version() -> str: ...

    @staticmethod
    @abstractmethod
    def devices() -> list[str]: ...

    @abstractmethod
    def _load(self) -> None:
        """Set `inputs` and `outputs`, and correct `device` and `precision` to what is used."""

    @abstractmethod
    def _new_request(self) -> Request:
        """A callable for one thread's use, whose results later calls do not overwrite."""

    def _choose_device(self) -> str:
        present = {device.casefold(): device for device in self.devices()}
        for wanted in self.backend.devices or ("CPU",):
            if wanted.casefold() in present:
                return present[wanted.casefold()]
        cause = f"has no device called {' or '.join(self.backend.devices)} on this machine"
        raise EdgeviewerError(self.title, cause, f"Choose from {', '.join(present.values())}.")

    @property
    def used(self) -> UsedBackend:
        asked, changes = self.backend, []
        if asked.devices and asked.devices[0].casefold() != self.device.casefold():
            changes.append(f"{asked.devices[0]} is not available; ran on {self.device}.")
        if asked.precision not in ("f32", self.precision):
            changes.append(f"{asked.precision} is not available; ran in {self.precision}.")
        return UsedBackend(
            asked.runtime,
            self.title,
            self.version(),
            self.device,
            self.precision,
            asked.threads,
            " ".join(changes),
        )

    def infer(self, feeds: Tensors) -> Tensors:
        """Outputs in their stored types; `real` undoes quantisation."""
        with blamed_on(self.model, f"{self.title} cannot run it", "Check its input size."):
            if self.is_warm:
                request: Request = self._per_thread.request
                return request(feeds)
            started = perf_counter_ns()
            request = self._new_request()
            outputs = request(feeds)
            self._per_thread.request = request
            self.first_call_ns = self.first_call_ns or perf_counter_ns() - started
            return outputs

    @property
    def is_warm(self) -> bool:
        """Whether the calling thread has its slow first inference behind it."""
        return hasattr(self._per_thread, "request")

    def real(self, stored: Tensors) -> Tensors:
        return {info.name: info.decode(stored[info.name]) for info in self.outputs}

"""A session on a runtime that is imported into this process."""

import platform
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter_ns
from typing import ClassVar

import numpy as np

from edgeviewer.core.backend import Backend, UsedBackend
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.runtimes.session import Layer, Session, Shape, TensorInfo, Tensors, Timed, blamed_on

ON_ARM = platform.machine().lower() in ("aarch64", "arm64")  # where CPUs compute in float16
Request = Callable[[Tensors], Tensors]


@dataclass(frozen=True)
class Loading:
    """`shapes` reshape inputs. `declared` are the inputs, for a runtime that does not tell them."""

    title: str
    shapes: dict[str, Shape] = field(default_factory=dict)
    declared: tuple[TensorInfo, ...] = ()
    cache: str = ""  # a folder for this model's compiled form


class NativeSession(Session):
    DEFAULT_DEVICES: ClassVar[tuple[str, ...]] = ("CPU",)
    UNLISTED_DEVICES: ClassVar[tuple[str, ...]] = ()  # that can only be found by trying them
    LOADS_LIBRARIES: ClassVar[bool] = False

    def __init__(self, model: Path, backend: Backend, loading: Loading) -> None:
        super().__init__(model)
        self.file = (
            model  # `model` is what the user opened, and may be what this was converted from
        )
        self.backend, self.loading = backend, loading
        if backend.libraries and not self.LOADS_LIBRARIES:
            raise EdgeviewerError(
                loading.title, "loads no libraries", "Leave them out, or choose another backend."
            )
        self.candidates = self._present_devices()
        started = perf_counter_ns()
        for wanted in self.candidates:
            self.device, self.precision = wanted, "f32"
            self.remarks: list[str] = []
            self.emulated = self.from_cache = False
            try:
                with blamed_on(
                    model,
                    f"{loading.title} cannot load it",
                    "Export it again, or try another backend.",
                ):
                    self._load()
            except EdgeviewerError:
                if wanted == self.candidates[-1]:
                    raise
                continue
            if self.device == wanted:
                break
        self.load_ns = perf_counter_ns() - started
        self.inputs = [
            replace(one, shape=loading.shapes.get(one.name, one.shape)) for one in self.inputs
        ]
        self.used = self._describe_use()

    @staticmethod
    @abstractmethod
    def version() -> str: ...

    @staticmethod
    def devices() -> list[str]:
        return ["CPU"]

    @staticmethod
    def precisions(device: str) -> list[str]:
        """Those that differ on this device."""
        return ["f32"]

    @abstractmethod
    def _load(self) -> None:
        """Set `inputs` and `outputs`, and correct `device` and `precision` to what is used."""

    @abstractmethod
    def _new_request(self) -> Request:
        """A callable for one thread's use, whose results later calls do not overwrite."""

    def _present_devices(self) -> list[str]:
        wanted = self.backend.devices or self.DEFAULT_DEVICES
        present = ["CPU"] if wanted == ("CPU",) == self.DEFAULT_DEVICES else self.devices()
        known = {device.casefold(): device for device in (*self.UNLISTED_DEVICES, *present)}
        if found := [known[one.casefold()] for one in wanted if one.casefold() in known]:
            return list(dict.fromkeys(found))
        cause = f"has no device called {' or '.join(wanted)} on this machine"
        raise EdgeviewerError(self.loading.title, cause, f"Choose from {', '.join(present)}.")

    def _describe_use(self) -> UsedBackend:
        asked, changes = self.backend, list(self.remarks)
        if asked.devices and asked.devices[0].casefold() != self.device.casefold():
            changes.append(f"{asked.devices[0]} is not available; ran on {self.device}.")
        if (asked.precision or "f32") != self.precision:
            changes.append(f"{asked.precision or 'f32'} is not available; ran in {self.precision}.")
        return UsedBackend(
            asked.runtime,
            self.loading.title,
            self.version(),
            self.device,
            self.precision,
            asked.threads,
            " ".join(changes),
            self.emulated,
            self.from_cache,
        )

    def _new_runner(self) -> Callable[[Tensors], Timed]:
        request = self._new_request()

        def run(feeds: Tensors) -> Timed:
            # Several runtimes read a strided array as if it were plain, without a word.
            plain = {name: np.require(tensor, requirements="C") for name, tensor in feeds.items()}
            started = perf_counter_ns()
            outputs = request(plain)
            return Timed(outputs, (perf_counter_ns() - started,))

        return run


def mean_layers(samples: Iterable[tuple[str, str, float]], runs: int) -> list[Layer]:
    """From (name, kind, ms) for every layer of every run."""
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for name, kind, ms in samples:
        totals[name, kind] += ms
    return [Layer(name, kind, total / runs) for (name, kind), total in totals.items()]


def free_where_unset(sizes: Iterable[object]) -> Shape:
    return tuple(
        int(size) if isinstance(size, int | np.integer) and size > 0 else None for size in sizes
    )

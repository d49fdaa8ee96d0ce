"""A runtime in another Python, reached through worker processes."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from time import perf_counter_ns
from typing import Any, NamedTuple, Self

from edgeviewer.core import log
from edgeviewer.core.backend import Backend, UsedBackend
from edgeviewer.core.errors import EdgeviewerError, RuntimeLostError, error_called
from edgeviewer.core.processes import NO_WINDOW, last_words
from edgeviewer.runtimes import wire
from edgeviewer.runtimes.native import Loading
from edgeviewer.runtimes.session import Layer, Session, TensorInfo, Tensors, Timed
from edgeviewer.runtimes.worker import Reply, tuples

PACKAGE = Path(__file__).resolve().parents[1]
# Only this package is lent, so that none of our own libraries shadow that Python's. The working
# folder, which may be a downloaded dataset, is taken off the import path.
LAUNCH = """
import sys
sys.path[:] = filter(None, sys.path)
import types
package = sys.modules["edgeviewer"] = types.ModuleType("edgeviewer")
package.__path__ = sys.argv[1:]
import edgeviewer.runtimes.worker as worker
worker.serve()
"""


class Launch(NamedTuple):
    """How a worker is started, and what to say if it dies."""

    command: list[str]
    place: str
    advice: str
    environment: dict[str, str] | None = None


def in_python(python: str) -> Launch:
    # Converters call tools that are installed beside their Python.
    path = os.pathsep.join([str(Path(python).parent), os.environ.get("PATH", "")])
    advice = (
        "The file may be damaged. That Python must be 3.10 or newer, with numpy and the runtime."
    )
    return Launch(
        [python, "-B", "-c", LAUNCH, str(PACKAGE)], python, advice, os.environ | {"PATH": path}
    )


class Worker:
    """One process. A request travels while the one before it is answered.

    `subject` is blamed if it dies.
    """

    def __init__(self, launch: Launch, subject: object) -> None:
        self._launch, self._subject = launch, subject
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        try:
            self._process = subprocess.Popen(
                launch.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=launch.environment,
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            self._log.close()
            cause = f"cannot be started ({error.strerror})"
            raise EdgeviewerError(
                launch.command[0], cause, "Name a Python's executable."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in filter(None, (self._process.stdin, self._process.stdout, self._log)):
            with suppress(OSError):
                pipe.close()

    def ask(self, do: str, feeds: Tensors | None = None, **details: Any) -> Reply:
        assert self._process.stdin and self._process.stdout
        try:
            with self._sending:
                wire.send(self._process.stdin, {"do": do, **details}, feeds)
                self._receiving.acquire()  # taken in turn, so that each gets its own reply
            try:
                header, tensors = wire.receive(self._process.stdout)
            finally:
                self._receiving.release()
        except (EOFError, OSError, ValueError) as error:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.kill()
            how = (
                error
                if isinstance(error, ValueError)
                else last_words(self._process.wait(), self._log)
            )
            raise RuntimeLostError(
                self._subject,
                f"lost the worker in {self._launch.place} ({how})",
                self._launch.advice,
            ) from error
        if "fault" in header:
            raise log.own_fault(header["fault"])
        if "error" in header:
            raise error_called(*header["error"])
        return tuples(header), tensors


class RemoteSession(Session):
    """Each calling thread gets a worker of its own, except on a device, where they share one."""

    def __init__(
        self, model: Path, backend: Backend, loading: Loading, launch: Launch, on_device: str = ""
    ) -> None:
        """`on_device` is the model's path there."""
        super().__init__(model)
        self._launch, self._shared = launch, bool(on_device)
        self._request = {
            "model": on_device or str(model),
            "backend": asdict(backend),
            "loading": asdict(loading),
        }
        self._workers: list[Worker] = []
        self._first, about = self._start()
        self._spare = [self._first]
        self.inputs, self.outputs = (
            [TensorInfo(**one) for one in about[side]] for side in ("inputs", "outputs")
        )
        self.used, self.metadata, self.load_ns = (
            UsedBackend(**about["used"]),
            about["metadata"],
            about["load_ns"],
        )

    def _start(self) -> tuple[Worker, dict[str, Any]]:
        self._workers.append(worker := Worker(self._launch, self.model))
        try:
            return worker, worker.ask("open", None, **self._request)[0]
        except EdgeviewerError:
            worker.close()
            raise

    def _new_runner(self) -> Callable[[Tensors], Timed]:
        try:
            worker = self._first if self._shared else self._spare.pop()
        except IndexError:
            worker, _ = self._start()

        def run(feeds: Tensors) -> Timed:
            started = perf_counter_ns()
            header, outputs = worker.ask("infer", feeds)
            rest = max(0, perf_counter_ns() - started - sum(header["stage_ns"]))
            self.first_call_ns = self.first_call_ns or header["first_call_ns"]
            return Timed(outputs, header["stage_ns"], rest)

        return run

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        return [Layer(**one) for one in self._first.ask("profile", feeds, runs=runs)[0]["layers"]]

    def intermediates(self, feeds: Tensors) -> Tensors:
        return self._first.ask("intermediates", feeds)[1]

    def memory_elsewhere(self) -> int:
        return int(self._first.ask("memory")[0]["bytes"] or 0)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

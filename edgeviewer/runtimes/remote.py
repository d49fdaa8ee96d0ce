"""A runtime in another Python, reached through worker processes."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from edgeviewer.core.backend import Backend, UsedBackend
from edgeviewer.core.errors import EdgeviewerError, RuntimeLostError, error_called
from edgeviewer.core.processes import NO_WINDOW, last_words
from edgeviewer.runtimes import wire
from edgeviewer.runtimes.native import Loading
from edgeviewer.runtimes.session import Layer, Session, TensorInfo, Tensors, Timed
from edgeviewer.runtimes.worker import Reply, tuples

_PACKAGE = Path(__file__).resolve().parents[1]
# Only this package is lent, so that none of our own libraries shadow that Python's. The working
# folder, which may be a downloaded dataset, is taken off the import path.
_LAUNCH = """
import sys
sys.path[:] = filter(None, sys.path)
import types
package = sys.modules["edgeviewer"] = types.ModuleType("edgeviewer")
package.__path__ = sys.argv[1:]
import edgeviewer.runtimes.worker as worker
worker.serve()
"""


class Worker:
    """One process, for one caller at a time. `subject` is blamed if it dies."""

    def __init__(self, python: str, subject: object) -> None:
        self._python, self._subject = python, subject
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # Converters call tools that are installed beside their Python.
        path = os.pathsep.join([str(Path(python).parent), os.environ.get("PATH", "")])
        try:
            self._process = subprocess.Popen(
                [python, "-B", "-c", _LAUNCH, _PACKAGE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=os.environ | {"PATH": path},
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            self._log.close()
            raise EdgeviewerError(
                python, f"cannot be started ({error.strerror})", "Name a Python's executable."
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
            wire.send(self._process.stdin, {"do": do, **details}, feeds)
            header, tensors = wire.receive(self._process.stdout)
        except (EOFError, OSError, ValueError) as error:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.kill()
            how = (
                error
                if isinstance(error, ValueError)
                else last_words(self._process.wait(), self._log)
            )
            fix = (
                "The file may be damaged. That Python must be 3.10 or newer, "
                "with numpy and the runtime."
            )
            raise RuntimeLostError(
                self._subject, f"ended the worker in {self._python} ({how})", fix
            ) from error
        if "error" in header:
            raise error_called(*header["error"])
        return tuples(header), tensors


class RemoteSession(Session):
    """Each calling thread gets a worker of its own."""

    def __init__(self, model: Path, backend: Backend, loading: Loading, python: str) -> None:
        super().__init__(model)
        self._python = python
        self._request = {
            "model": str(model),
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
        self.files = [model.with_name(name) for name in about["files"]]

    def _start(self) -> tuple[Worker, dict[str, Any]]:
        self._workers.append(worker := Worker(self._python, self.model))
        try:
            return worker, worker.ask("open", None, **self._request)[0]
        except EdgeviewerError:
            worker.close()
            raise

    def _new_runner(self) -> Callable[[Tensors], Timed]:
        try:
            worker = self._spare.pop()
        except IndexError:
            worker, _ = self._start()

        def run(feeds: Tensors) -> Timed:
            header, outputs = worker.ask("infer", feeds)
            self.first_call_ns = self.first_call_ns or header["first_call_ns"]
            return Timed(outputs, header["stage_ns"])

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

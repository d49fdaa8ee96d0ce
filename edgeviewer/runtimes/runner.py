"""A session on a vendor's runner: push a chunk of inputs, execute, pull the outputs."""

import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from edgeviewer.core.backend import UsedBackend
from edgeviewer.core.errors import writing
from edgeviewer.core.files import sha256
from edgeviewer.runtimes import runner_file
from edgeviewer.runtimes.links import Link
from edgeviewer.runtimes.runner_file import OUTPUTS, Runner
from edgeviewer.runtimes.session import Session, Tensors, Timed

_GATHER_SECONDS = 0.03


def used_by(runner: Runner, target: str) -> UsedBackend:
    """A runner has no version to ask for, so its hash stands in. Its precision is the model's."""
    program = Path(runner.program)
    version = sha256([program])[:12]
    return UsedBackend("", program.name, version, runner.device, "as compiled", 0, target=target)


def copy_files(runner: Runner, folder: Path) -> None:
    for path in runner_file.carried_files(runner):
        with writing(folder):
            shutil.copyfile(path, folder / path.name)


class RunnerSession(Session):
    """The calls that are waiting at one moment form a chunk, so its size is the number of
    threads."""

    def __init__(self, model: Path, runner: Runner, link: Link) -> None:
        super().__init__(model)
        self._runner, self._link = runner, link
        self.inputs, self.outputs, self.load_ns = list(runner.inputs), list(runner.outputs), 0
        self.used = used_by(runner, f"{link.title} ({link.facts})")
        self._waiting: list[tuple[Tensors, Future[Timed]]] = []
        self._turn = threading.Lock()
        self._folder, self._janitor = link.workspace()
        with tempfile.TemporaryDirectory() as scratch:
            copy_files(runner, Path(scratch))
            link.push(Path(scratch), self._folder)

    @property
    def is_warm(self) -> bool:
        return True  # every chunk starts the runner anew

    def _new_runner(self) -> Callable[[Tensors], Timed]:
        return self._join_chunk

    def _join_chunk(self, feeds: Tensors) -> Timed:
        self._waiting.append((feeds, mine := Future[Timed]()))
        with self._turn:
            if not mine.done():
                time.sleep(_GATHER_SECONDS)
                chunk = [self._waiting.pop(0) for _ in range(len(self._waiting))]
                try:
                    answers = self._run([feeds for feeds, _ in chunk])
                    for (_, future), answer in zip(chunk, answers, strict=True):
                        future.set_result(answer)
                except Exception as error:
                    for _, future in chunk:
                        future.set_exception(error)
        return mine.result()

    def _run(self, chunk: list[Tensors]) -> list[Timed]:
        runner, link, started = self._runner, self._link, time.perf_counter_ns()
        with tempfile.TemporaryDirectory() as scratch:
            for sample, feeds in enumerate(chunk):
                runner_file.write_inputs(runner, Path(scratch), sample, feeds)
            Path(scratch, "run.sh").write_bytes(runner_file.script(runner, len(chunk)).encode())
            link.push(
                Path(scratch), self._folder
            )  # over the last chunk's, so the disk does not fill
        log = link.run(
            f"cd {shlex.quote(self._folder)} && sh run.sh", f"could not run {self.used.title}"
        )
        files = link.pull(
            f"{self._folder}/{OUTPUTS}", runner_file.output_bytes(runner) * len(chunk)
        )
        outputs = [runner_file.read_outputs(runner, files, sample) for sample in range(len(chunk))]
        times = runner_file.read_timings_ns(runner, log, len(chunk))
        rest = max(0, time.perf_counter_ns() - started - sum(times)) // len(chunk)
        self.first_call_ns = self.first_call_ns or times[0]
        return [Timed(one, (ns,), rest) for one, ns in zip(outputs, times, strict=True)]

    def close(self) -> None:
        self._janitor.communicate()

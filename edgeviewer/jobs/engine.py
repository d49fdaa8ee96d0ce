"""Running a task in a child process, where a runtime can hang or crash without taking us along.

A task is a module-level function `task(request, channel) -> result` whose annotations give the
types on the pipe. The caller may go on sending orders. Closing the child's standard input asks
it to stop.
"""

import importlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Generic, Self, TypeVar, get_type_hints

import msgspec

from edgeviewer.core import codec, log
from edgeviewer.core.errors import EdgeviewerError, StoppedError, error_called
from edgeviewer.core.files import storable
from edgeviewer.core.processes import NO_WINDOW, kill_group, last_words
from edgeviewer.core.quiet import quieten_libraries
from edgeviewer.jobs.watch import Progress, Watch
from edgeviewer.runtimes import switch_telemetry_off

GRACE_SECONDS = 1.0
_LOGGED_BYTES = 20_000  # of what a crashed engine last printed
_PACKAGE_PARENT = str(Path(__file__).resolve().parents[2])
# -P keeps the working folder, which may be a downloaded dataset, off the import path.
_LAUNCH = (
    "-P",
    "-c",
    "import sys; sys.path.append(sys.argv[1]); import edgeviewer.jobs.engine as e; "
    "e.serve(*sys.argv[2:])",
)

_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # the engine's pool has the cores
    # glibc would hand each image's buffers back to the kernel, and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}

Request = TypeVar("Request")
Result = TypeVar("Result")
Frame = tuple[str, msgspec.Raw]


def _write(pipe: IO[bytes], kind: str, record: object) -> None:
    data = codec.pack((kind, record))
    pipe.write(len(data).to_bytes(8) + data)
    pipe.flush()


def _frames(pipe: IO[bytes]) -> Iterator[Frame]:
    while len(header := pipe.read(8)) == 8:
        size = int.from_bytes(header)
        if len(data := pipe.read(size)) < size:
            return
        yield codec.unpack(data, tuple[str, msgspec.Raw])


class Channel:
    """The task's side of the pipe."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._lock = pipe, threading.Lock()
        self.watch = Watch(self.send)
        self.inbox: queue.SimpleQueue[msgspec.Raw] = queue.SimpleQueue()

    def orders(self, kind: type[Request], wait: float) -> list[Request]:
        """All that have come, waiting so many seconds for the first."""
        found: list[Request] = []
        with suppress(queue.Empty):
            while True:
                found.append(codec.unpack(self.inbox.get(timeout=0 if found else wait), kind))
        return found

    def send(self, event: object, kind: str = "") -> None:
        with self._lock:
            _write(self._pipe, kind or type(event).__name__, event)


class Engine(Generic[Request, Result]):
    """Starts at once, so that the child imports its libraries while the caller prepares."""

    def __init__(self, task: Callable[[Request, Channel], Result]) -> None:
        self._result_type = get_type_hints(task)["return"]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, *_LAUNCH, _PACKAGE_PARENT, task.__module__, task.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_ENVIRONMENT | dict(os.environ),
            creationflags=NO_WINDOW,
            start_new_session=True,
        )
        self._inbox: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        self._pump: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._kill()
        self._process.wait()
        if self._pump:
            self._pump.join()
        for pipe in filter(None, (self._process.stdin, self._process.stdout, self._log)):
            with suppress(OSError):
                pipe.close()

    def _kill(self) -> None:
        if self._process.returncode is None:  # not yet waited for, so the id is still its own
            kill_group(self._process.pid)

    def _exchange(self, request: Request, sent: threading.Event) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            with suppress(OSError):  # a child that died early is reported as a crash
                _write(self._process.stdin, "request", request)
            sent.set()
            for frame in _frames(self._process.stdout):
                self._inbox.put(frame)
        finally:
            self._inbox.put(None)

    def call(
        self,
        request: Request,
        subject: object,
        watch: Watch,
        handlers: Mapping[Any, Callable[[Any], None]] | None = None,
        orders: "queue.SimpleQueue[object] | None" = None,
    ) -> Result:
        """`handlers` take the task's events by type. A crash is blamed on `subject`."""
        by_kind = {
            kind.__name__: (kind, handle)
            for kind, handle in {Progress: watch.report, **(handlers or {})}.items()
        }
        sent, deadline = threading.Event(), None
        self._pump = threading.Thread(
            target=self._exchange, args=(request, sent), name="engine pipe"
        )
        self._pump.start()
        while True:
            if watch.stop.is_set():
                deadline = deadline or time.monotonic() + GRACE_SECONDS
                if not sent.is_set() or time.monotonic() > deadline:
                    self._kill()
                elif self._process.stdin:
                    with suppress(OSError):
                        self._process.stdin.close()
            elif orders and sent.is_set() and self._process.stdin:
                with suppress(OSError, queue.Empty):
                    while True:
                        _write(self._process.stdin, "order", orders.get_nowait())
            try:
                frame = self._inbox.get(timeout=0.05)
            except queue.Empty:
                continue
            if frame is None or frame[0] == "stopped":
                watch.check()
                raise self._crash(subject)
            kind, data = frame
            if kind == "result":
                result: Result = codec.unpack(data, self._result_type)
                return result
            if kind == "fault":
                raise log.own_fault(codec.unpack(data, str))
            if kind == "out of memory":
                fix = "Close other programs, or use smaller inputs or fewer workers."
                raise EdgeviewerError(subject, "is too large for the memory available", fix)
            if kind == "error":
                raise error_called(*codec.unpack(data, list[str]))
            event_type, handle = by_kind[kind]
            handle(codec.unpack(data, event_type))

    def _crash(self, subject: object) -> EdgeviewerError:
        self._kill()  # it has ended already; its workers may not have
        cause = f"crashed the engine process ({last_words(self._process.wait(), self._log)})"
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOGGED_BYTES))
        log.write(f"{subject} {cause}\n{self._log.read().decode(errors='replace')}")
        return EdgeviewerError(
            subject, cause, "It may be damaged or too large for memory; try another backend."
        )


def call(
    task: Callable[[Request, Channel], Result],
    request: Request,
    subject: object,
    watch: Watch | None = None,
) -> Result:
    with Engine(task) as engine:
        return engine.call(request, subject, watch or Watch())


def serve(module: str, name: str) -> None:
    """The child's main function."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches us as a request from the parent
    switch_telemetry_off()
    quieten_libraries()
    channel = Channel(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # runtimes print to standard output
    try:
        task = getattr(importlib.import_module(module), name)
        _, data = next(_frames(sys.stdin.buffer))
        threading.Thread(target=_await_stop, args=(channel,), daemon=True).start()
        channel.send(task(codec.unpack(data, get_type_hints(task)["request"]), channel), "result")
    except StoppedError:
        channel.send(None, "stopped")
    except EdgeviewerError as error:
        channel.send(
            [type(error).__name__, *map(storable, (error.source, error.cause, error.fix))], "error"
        )
    except MemoryError:
        channel.send(None, "out of memory")
    except BaseException as error:
        channel.send(log.traceback_of(error), "fault")
    os._exit(1)  # nothing here needs cleaning up, and some runtimes hang when asked to


def _await_stop(channel: Channel) -> None:
    for _, order in _frames(sys.stdin.buffer):
        channel.inbox.put(order)
    channel.watch.stop.set()
    time.sleep(2 * GRACE_SECONDS)  # still here: the parent is gone
    kill_group(os.getpid())

"""Keeping two jobs from writing one run file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from edgeviewer.core.errors import EdgeviewerError, writing


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Hold the right to write a run to `path`. The system takes it back if the process dies."""
    real = path.resolve()
    lock_file = real.with_name(f".{real.name[-200:]}.lock")
    lock = filelock.FileLock(lock_file, blocking=False)
    with writing(path):
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            fix = "Wait until that has ended, or write to another file."
            raise EdgeviewerError(path, "is being written by another run", fix) from error
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows, releasing it removes it
            lock_file.unlink()
        lock.release()

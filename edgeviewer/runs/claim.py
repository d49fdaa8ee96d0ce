"""Keeping two jobs from writing one run file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.files import as_written_to, is_file


def _lock_file(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    return real.with_name(f".{real.name[-200:]}.lock")


def refuse_claimed(path: Path) -> None:
    """Raise an error if a run is being written to `path`."""
    if is_file(as_written_to(path)) and is_file(_lock_file(path)):
        with claimed(path):
            pass


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Hold the right to write a run to `path`. The system takes it back if the process dies."""
    lock_file = _lock_file(path)
    lock = filelock.FileLock(lock_file, blocking=False)
    with writing(path):
        lock_file.parent.mkdir(parents=True, exist_ok=True)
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

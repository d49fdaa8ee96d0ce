"""The one cache: answers and files that can be made again, within a limit on their size.

An entry is a folder, named by the hash of everything that its content depends on. Files enter a
key by their content, never by their name or date.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from edgeviewer.core import VERSION, codec
from edgeviewer.core.errors import EdgeviewerError, writing
from edgeviewer.core.files import read_bytes, write_bytes
from edgeviewer.core.places import SPEC_SUFFIX, cache_folder

T = TypeVar("T")

_DEFAULT_LIMIT_MB = 4096
_LIMIT_VARIABLE = "EDGEVIEWER_CACHE_MB"
_ANSWER = "answer.json"

# A runtime may open its files again at any time, for instance for each new thread.
_in_use: set[Path] = set()


class Entry:
    """The place for one answer, or for the files of one conversion. It need not exist yet."""

    def __init__(self, kind: str, *key: object) -> None:
        digest = hashlib.sha256(codec.pack((VERSION, key))).hexdigest()
        self.folder = cache_folder() / kind / digest[:32]

    def read(self, shape: type[T]) -> T | None:
        """Return the stored answer, or None if there is none or it is damaged."""
        try:
            answer = codec.from_json(read_bytes(self.folder / _ANSWER), shape)
        except (EdgeviewerError, msgspec.MsgspecError):
            return None
        self._mark_as_recent()
        return answer

    def write(self, answer: object) -> None:
        """Store an answer. A cache that cannot be written only costs time."""
        with suppress(EdgeviewerError):
            write_bytes(self.folder / _ANSWER, codec.to_json(answer), overwrite=True)
        trim(keep=self.folder)

    def hold(self) -> Path:
        """Return the folder, which this process will not trim away from now on."""
        _in_use.add(self.folder)
        self._mark_as_recent()
        return self.folder

    @contextmanager
    def filling(self) -> Iterator[Path]:
        """Give an empty folder, which becomes the entry once the block has succeeded."""
        with writing(self.folder):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            scratch = Path(tempfile.mkdtemp(dir=self.folder.parent, prefix="."))
        try:
            yield scratch
            with suppress(OSError):  # another process got there first
                scratch.rename(self.folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        trim(keep=self.folder)

    def discard(self) -> None:
        _remove(self.folder)

    def _mark_as_recent(self) -> None:
        with suppress(OSError):
            os.utime(self.folder)


def limit_bytes() -> float:
    text = os.environ.get(_LIMIT_VARIABLE, "").strip() or str(_DEFAULT_LIMIT_MB)
    if not text.replace(".", "", 1).isdecimal():
        cause = f"is {text!r}, which is not a number of megabytes"
        raise EdgeviewerError(_LIMIT_VARIABLE, cause, "Set it to a number such as 4096.")
    return float(text) * (1 << 20)


def trim(keep: Path | None = None) -> None:
    """Remove the entries that were used longest ago, until the rest fit the limit."""
    entries = []
    for entry in cache_folder().glob("*/*"):
        with suppress(OSError):  # another process may be trimming too
            entries.append((entry.stat().st_mtime_ns, _size_of(entry), entry))
    excess = sum(size for _, size, _ in entries) - limit_bytes()
    for _, size, entry in sorted(entries):
        if excess <= 0:
            return
        if entry != keep and entry not in _in_use and not _holds_a_spec(entry):
            _remove(entry)
            excess -= size


def _size_of(entry: Path) -> int:
    files = entry.rglob("*") if entry.is_dir() else [entry]
    return sum(file.stat().st_size for file in files)


def _holds_a_spec(entry: Path) -> bool:
    """A user may save settings beside a checkpoint's export, and those cannot be made again."""
    return any(entry.glob(f"*{SPEC_SUFFIX}"))


def _remove(entry: Path) -> None:
    # Renamed first, so that no other process finds half an entry.
    with suppress(OSError), tempfile.TemporaryDirectory(dir=entry.parent, prefix=".") as trash:
        entry.rename(Path(trash, "entry"))

"""Reading users' files, and writing without losing what was there.

The reading functions take a zip for a folder: `set.zip/images/a.jpg` is a file.
"""

import hashlib
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from edgeviewer.core import archives
from edgeviewer.core.errors import EdgeviewerError, OutputExistsError, reading, writing

MAX_FILE_BYTES = 2 << 30
# A spreadsheet's errors, such as #N/A and #REF!, only look like comments.
_SAYS_NOTHING = re.compile(r"[,;\s]*$|#(?!N/A|[A-Z/0]+[!?])")
Content = bytes | memoryview | Iterator[bytes]
FileIdentity = tuple[int, int]  # its device and its inode

# File names that are not valid UTF-8 reach Python as lone surrogates, which no JSON, SQLite or
# Qt string can hold. They travel as private-use characters.
_STORABLE = {0xDC00 + byte: 0xEF00 + byte for byte in range(0x80, 0x100)}
_SURROGATE = re.compile("[\udc80-\udcff]")
_NATIVE = {stored: native for native, stored in _STORABLE.items()}


def storable(name: str | Path) -> str:
    text = str(name)
    return text if text.isascii() or not _SURROGATE.search(text) else text.translate(_STORABLE)


def native(name: str) -> str:
    return name if name.isascii() else name.translate(_NATIVE)


def absolute(path: Path) -> Path:
    """Without `..`, but with links kept: labels are found beside the link, not its target."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def as_written_to(path: Path) -> Path:
    """Return where a file lands once its folders are made: `new/../a` is `a`."""
    if ".." not in path.parts:
        return path
    return absolute(Path(os.path.realpath(path.parent), path.name))


def identity_of(path: str | Path) -> FileIdentity | None:
    """Return what all links to a file, and all spellings of its path, have in common."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def on_disk(path: Path) -> Path:
    """Return the zip that holds `path`, or else `path` itself."""
    zipped = archives.split_at_zip(path)
    return Path(zipped[0]) if zipped else path


def is_file(path: str | Path) -> bool:
    """Say whether this is a file on disk, or a member of a zip that can be read."""
    if os.path.isfile(path):  # noqa: PTH113
        return True
    zipped = archives.split_at_zip(path)
    try:
        return zipped is not None and zipped[1] in archives.contents(zipped[0]).members
    except EdgeviewerError:
        return False


def is_folder(path: str | Path) -> bool:
    """Say whether this is a folder on disk, a zip, or a folder in a zip that can be read."""
    if os.path.isdir(path):  # noqa: PTH112
        return True
    if not (zipped := archives.split_at_zip(path)):
        return False
    zip_path, name = zipped
    try:
        return not name or name in archives.contents(zip_path).folders
    except EdgeviewerError:
        return False


def exists(path: str | Path) -> bool:
    return is_file(path) or is_folder(path)


def entries_in(folder: str | Path) -> archives.Folder:
    """List a folder. One that is missing or closed to the user is empty."""
    if zipped := archives.split_at_zip(folder):
        zip_path, name = zipped
        return archives.contents(zip_path).folders.get(name, archives.Folder([], []))
    if "\0" in os.fspath(folder):
        return archives.Folder([], [])
    _, subfolders, files = next(os.walk(folder), ("", [], []))
    return archives.Folder(subfolders, files)


@contextmanager
def _opened(path: str | Path) -> Iterator[tuple[IO[bytes], int | None]]:
    """Give the file, and its unpacked size if it is a member of a zip."""
    zipped = archives.split_at_zip(path)
    if zipped and zipped[1]:
        with archives.open_member(*zipped) as member:
            yield member
    else:
        with reading(path), open(path, "rb") as file:  # noqa: PTH123
            yield file, None


@contextmanager
def open_binary(path: str | Path) -> Iterator[IO[bytes]]:
    """Give a seekable file. A failure to open or read it raises EdgeviewerError."""
    with _opened(path) as (file, _):
        yield file


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with _opened(path) as (file, unpacked_size):
        size = os.fstat(file.fileno()).st_size if unpacked_size is None else unpacked_size
        if size > limit:
            cause = f"is larger than the limit of {limit >> 20} MiB"
            raise EdgeviewerError(path, cause, "Split it into smaller files.")
        # A zip may understate a member's size, so no more than that is unpacked.
        return file.read() if unpacked_size is None else file.read(unpacked_size)


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EdgeviewerError(path, f"line {line} is not UTF-8", "Save it as UTF-8.") from error


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Return the lines that say something: stripped, without empty rows and `#` comments."""
    lines = enumerate((line.strip() for line in text.splitlines()), 1)
    return [(number, line) for number, line in lines if not _SAYS_NOTHING.match(line)]


def read_lines(path: Path) -> list[str]:
    return [line for _, line in numbered_lines(read_text(path))]


def natural_key(name: str) -> list[str | int]:
    """Sorts frame_2 before frame_10."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def blocks_of(path: Path) -> Iterator[bytes]:
    with open_binary(path) as file:
        while block := file.read(1 << 20):
            yield block


def sha256(paths: Iterable[Path]) -> str:
    """Of the files' contents, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        for block in blocks_of(path):
            digest.update(block)
    return digest.hexdigest()


def refuse_existing(paths: Iterable[Path]) -> None:
    if existing := [path for path in paths if os.path.lexists(as_written_to(path))]:
        others = f", as do {len(existing) - 1} more of the files" if len(existing) > 1 else ""
        fix = "Choose another place, or allow overwriting (--overwrite)."
        raise OutputExistsError(existing[0], f"already exists{others}", fix)


def write_bytes(path: Path, data: Content, *, overwrite: bool = False) -> None:
    """Write beside the target and rename, so that a failure leaves the old file whole."""
    if not overwrite:
        refuse_existing([path])
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines([data] if isinstance(data, bytes | memoryview) else data)
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise

"""Zip files, read in place: `set.zip/images/a.jpg` is a member of `set.zip`.

Only a zip's table of contents is kept. Every read opens the zip anew, so threads and processes
share no file position, and a zip that was replaced on disk is noticed.
"""

import os
import re
import stat
import struct
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from edgeviewer.core.errors import EdgeviewerError, reading

# A zip, or a member, is refused if it is above both limits once unpacked.
MAX_EXPANSION = 200
MAX_EXPANDED_BYTES = 256 << 20

_ZIP_PART = re.compile(r"\.zip(?=[/\\]|$)", re.IGNORECASE)
_CLIMBING_START = re.compile(r"^(?:\.\./|/|[A-Za-z]:/)+")
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature, and the lengths of two fields
_UNPACK = "Unpack it, and open the folder."
_FETCH_AGAIN = "Download or export it again."

_listing_lock = threading.Lock()


class Folder(NamedTuple):
    subfolders: list[str]
    files: list[str]


class Archive(NamedTuple):
    """A zip's table of contents. Names are parted by `/`, and the top folder's is empty."""

    path: str
    members: dict[str, zipfile.ZipInfo]
    folders: dict[str, Folder]


def split_at_zip(path: str | Path) -> tuple[str, str] | None:
    """Return the zip that `path` is or lies in, and the name inside it."""
    text = os.fspath(path)
    for match in _ZIP_PART.finditer(text):
        if os.path.isfile(text[: match.end()]):  # noqa: PTH113
            inside = text[match.end() + 1 :]
            return text[: match.end()], inside.replace(os.sep, "/")
    return None


def contents(zip_path: str) -> Archive:
    """Return the table of contents of the zip as it is on disk now."""
    with reading(zip_path):
        status = os.stat(zip_path)  # noqa: PTH116
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    with _listing_lock:
        return _read_contents(zip_path, version)


@lru_cache(maxsize=4)
def _read_contents(zip_path: str, version: tuple[int, ...]) -> Archive:
    with reading(zip_path), Path(zip_path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            with zipfile.ZipFile(file) as opened:
                entries = opened.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
            cause = f"is damaged, cut short or not a zip file ({error})"
            raise EdgeviewerError(zip_path, cause, _FETCH_AGAIN) from error
    members = _by_name(zip_path, entries)
    _check_readable(zip_path, members, size)
    return Archive(zip_path, members, _folders_of(members))


def _written_name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    # macOS writes UTF-8 without saying so, and zipfile then decodes it as code page 437.
    if not entry.flag_bits & _UTF8_FLAG and name == entry.orig_filename:
        name = name.encode("cp437").decode("utf-8", "surrogateescape")
    return name.replace("\\", "/")


def _by_name(zip_path: str, entries: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    named = {_written_name(entry): entry for entry in entries}
    files = {name: entry for name, entry in named.items() if name and not name.endswith("/")}
    # `zip -r set.zip ../set` starts every name with `../`, which then means nothing.
    starts = {name.removesuffix(_CLIMBING_START.sub("", name)) for name in files}
    start = len(starts.pop()) if len(starts) == 1 else 0
    members = {}
    for name, entry in files.items():
        parts = name[start:].split("/")
        if ".." in parts or not parts[0] or parts[0].endswith(":"):
            cause = f"has a member called {name}, which leads out of the zip"
            raise EdgeviewerError(zip_path, cause, "Zip the dataset's folder again.")
        members["/".join(part for part in parts if part not in ("", "."))] = entry
    return members


def _check_readable(zip_path: str, members: dict[str, zipfile.ZipInfo], zip_size: int) -> None:
    _refuse_bomb(zip_path, sum(entry.file_size for entry in members.values()), zip_size)
    for name, entry in members.items():
        _refuse_bomb(zip_path, entry.file_size, entry.compress_size)
        if entry.flag_bits & _ENCRYPTED_FLAG:
            fix = "Unpack it with its password, and open the folder."
            raise EdgeviewerError(zip_path, "is encrypted", fix)
        # zipfile cannot bound the memory that the other methods take.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            cause = f"packs {name} with a method other than Deflate"
            raise EdgeviewerError(zip_path, cause, _UNPACK)


def _refuse_bomb(zip_path: str, unpacked: int, packed: int) -> None:
    if unpacked > MAX_EXPANDED_BYTES and unpacked > MAX_EXPANSION * packed:
        cause = (
            f"would unpack to {unpacked >> 20:,} MiB, "
            f"above the limit of {MAX_EXPANSION} times the packed size"
        )
        raise EdgeviewerError(zip_path, cause, "If you trust it, unpack it and open the folder.")


def _folders_of(members: dict[str, zipfile.ZipInfo]) -> dict[str, Folder]:
    folders = {"": Folder([], [])}
    for name in members:
        folder, _, file = name.rpartition("/")
        unseen = []
        above = folder
        while above not in folders:
            unseen.append(above)
            above = above.rpartition("/")[0]
        for new in reversed(unseen):
            parent, _, last = new.rpartition("/")
            folders[parent].subfolders.append(last)
            folders[new] = Folder([], [])
        folders[folder].files.append(file)
    return folders


@contextmanager
def open_member(zip_path: str, name: str) -> Iterator[tuple[IO[bytes], int]]:
    """Give a member as a seekable file, with its unpacked size."""
    shown = os.path.join(zip_path, name)  # noqa: PTH118
    entry = contents(zip_path).members.get(name)
    if entry is None:
        raise EdgeviewerError(shown, "is not in the zip", "Check the path.")
    if stat.S_ISLNK(entry.external_attr >> 16):
        fix = "Zip the files themselves, not links to them."
        raise EdgeviewerError(shown, "is only a link in the zip", fix)
    with reading(shown), open(zip_path, "rb") as file:  # noqa: PTH123
        try:
            _seek_to_data(file, entry)
            with zipfile.ZipExtFile(file, "r", entry) as member:
                yield member, entry.file_size  # type: ignore[misc]
        except (zipfile.BadZipFile, zlib.error, struct.error, EOFError) as error:
            raise EdgeviewerError(shown, "is damaged in the zip", _FETCH_AGAIN) from error


def _seek_to_data(file: IO[bytes], entry: zipfile.ZipInfo) -> None:
    file.seek(entry.header_offset)
    signature, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    if signature != b"PK\x03\x04":
        raise zipfile.BadZipFile("a member's header is missing")
    file.seek(name_length + extra_length, os.SEEK_CUR)

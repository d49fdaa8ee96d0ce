"""Tensors that other tools wrote: .npy, .npz or raw, in a folder or at a URL that the user gave."""

import io
import math
import re
import urllib.error
import urllib.parse
import urllib.request
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import MAX_FILE_BYTES, natural_key, read_bytes
from edgeviewer.core.objects import Array

SUFFIXES = (".npy", ".npz", ".raw", ".bin")
_TIMEOUT_SECONDS = 60


class Wanted(NamedTuple):
    """The `position`th of `total` tensors. `shape` and `dtypes` are for a raw file."""

    name: str
    position: int
    total: int
    shape: tuple[int | None, ...] | None = None
    dtypes: tuple[str, ...] = ("float32",)


def is_url(place: str) -> bool:
    return place.lower().startswith(("http://", "https://"))


def file_name(tensor: str) -> str:
    return re.sub(r"[^0-9A-Za-z]+", "_", tensor)


def holds_tensors(path: Path) -> bool:
    files = (
        (one for pattern in ("*", "*/*") for one in path.glob(pattern)) if path.is_dir() else [path]
    )
    return any(
        one.suffix.lower() in SUFFIXES or one.name.startswith(("model_out_", "model_input_"))
        for one in files
    )


class TensorFiles:
    """`role` is "input" or "output". docs/compare.md lists the ways in which files may be named."""

    def __init__(self, place: str, role: str) -> None:
        self.place, self._role = place, role
        self._single = (
            PurePosixPath(urllib.parse.urlsplit(place).path).suffix.lower() in SUFFIXES
            if is_url(place)
            else Path(place).is_file()
        )
        self._files: dict[str, Path] = {}
        if not is_url(place) and not self._single:
            found = (
                one
                for pattern in ("*", "*/*")
                for one in Path(place).glob(pattern)
                if one.is_file()
            )
            self._files = {
                one.relative_to(place).as_posix().casefold(): one
                for one in sorted(found, key=lambda one: natural_key(str(one)))
            }

    def _stems(self, wanted: Wanted, sample: int, stem: str) -> Iterator[str]:
        names = dict.fromkeys((wanted.name.replace("/", "_"), file_name(wanted.name)))
        for owner in dict.fromkeys((stem, str(sample))):
            yield from (
                form
                for name in names
                for form in (f"{owner}/{name}", f"{owner}_{name}", f"{name}_{owner}")
            )
        yield f"{self._role}_{sample}_{wanted.position}"  # ExecuTorch's runners
        if wanted.total == 1:
            yield stem
        if sample == 0:
            yield from (
                prefix + name for name in names for prefix in ("", "model_out_", "model_input_")
            )  # MACE's

    def loose_files(self) -> list[str]:
        """Those directly in the folder."""
        return [
            path.name
            for name, path in self._files.items()
            if "/" not in name and path.suffix.lower() in SUFFIXES
        ]

    def names(self, stem: str) -> list[str]:
        """Of the first sample's tensors, where no model tells them."""
        if self._single:
            return list(self._archive(self.place) or [PurePosixPath(self.place).stem])
        inside = [
            path.stem
            for name, path in self._files.items()
            if name.rpartition("/")[0] in (stem.casefold(), "0")
        ]
        numbered = [path.stem for name, path in self._files.items() if name.startswith("output_0_")]
        loose = [
            path.stem.removeprefix("model_out_")
            for name, path in self._files.items()
            if path.suffix.lower() in SUFFIXES or name.startswith("model_out_")
        ]
        return inside or [f"output{i}" for i in range(len(numbered))] or loose

    def _archive(self, location: str) -> dict[str, Array] | None:
        if not location.lower().endswith(".npz") or (data := _fetch(location)) is None:
            return None
        with _explained(location), np.load(io.BytesIO(data)) as archive:
            if sum(one.file_size for one in archive.zip.infolist()) > MAX_FILE_BYTES:
                raise ValueError("it unpacks to more than 2 GiB")
            return dict(archive)

    def _locations(self, stem: str, suffixes: tuple[str, ...]) -> Iterator[str]:
        for name in (stem + suffix for suffix in suffixes):
            if is_url(self.place):
                yield f"{self.place.rstrip('/')}/{urllib.parse.quote(name)}"
            elif name.casefold() in self._files:
                yield str(self._files[name.casefold()])

    def find(self, wanted: Wanted, sample: int, stem: str) -> Array | None:
        archives = (
            [self.place] * (sample == 0) if self._single else self._locations(stem, (".npz",))
        )
        for archive in filter(None, map(self._archive, archives)):
            return archive.get(wanted.name, archive.get(f"arr_{wanted.position}"))
        locations = [
            one
            for form in self._stems(wanted, sample, stem)
            for one in self._locations(form, (".npy", ".raw", ".bin", ""))
        ]
        if self._single:
            locations = [self.place] * (sample == 0 and wanted.total == 1)
        elif sample == 0 and wanted.total == len(self._files) == 1:
            locations += map(str, self._files.values())
        for location in locations:
            if (data := _fetch(location)) is not None:
                with _explained(location):
                    return _parse(data, wanted)
        return None

    def read(self, wanted: Wanted, sample: int, stem: str) -> Array:
        if (tensor := self.find(wanted, sample, stem)) is None:
            fix = (
                f"Name it {stem}/{file_name(wanted.name)}.npy or "
                f"{self._role}_{sample}_{wanted.position}.raw, or lower --limit."
            )
            raise EdgeviewerError(self.place, f"has no {self._role} {wanted.name} for {stem}", fix)
        return tensor


@contextmanager
def _explained(location: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, EOFError, OSError, MemoryError, zipfile.BadZipFile) as error:
        fix = "For a raw file, give --shape and --dtype."
        raise EdgeviewerError(location, f"is not the tensor expected ({error})", fix) from error


def _parse(data: bytes, wanted: Wanted) -> Array:
    if data.startswith(b"\x93NUMPY"):
        tensor: Array = np.load(io.BytesIO(data))
        if tensor.dtype.kind not in "fiub":
            raise ValueError(f"it holds {tensor.dtype}")
        return tensor
    if wanted.shape is None:
        return np.frombuffer(data, wanted.dtypes[0])
    count = math.prod(size or 1 for size in wanted.shape)
    dtype = next(
        (one for one in wanted.dtypes if np.dtype(one).itemsize * count == len(data)),
        wanted.dtypes[0],
    )
    return np.frombuffer(data, dtype).reshape(
        [-1 if size is None else size for size in wanted.shape]
    )


def _fetch(location: str) -> bytes | None:
    """None for a URL with nothing behind it."""
    if not is_url(location):
        return read_bytes(Path(location))
    try:
        with urllib.request.urlopen(location, timeout=_TIMEOUT_SECONDS) as response:
            data: bytes = response.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        if isinstance(error, urllib.error.HTTPError) and error.code in (403, 404):
            return None
        raise EdgeviewerError(
            location, f"cannot be fetched ({error})", "Check the address."
        ) from error
    if len(data) > MAX_FILE_BYTES:
        raise EdgeviewerError(location, "is larger than 2 GiB", "Give a smaller tensor.")
    return data

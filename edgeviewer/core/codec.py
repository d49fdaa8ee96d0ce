"""Typed records to and from bytes, for pipes, caches and run files. Never pickle."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from edgeviewer.core.files import native, storable

T = TypeVar("T")


def _encode(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return storable(value)
    raise NotImplementedError(type(value))


def _decode(wanted: type, value: Any) -> object:
    if wanted is Path:
        return Path(native(value))
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape)


def pack(record: object) -> bytes:
    return msgspec.msgpack.encode(record, enc_hook=_encode)


def unpack(data: bytes | msgspec.Raw, shape: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=shape, dec_hook=_decode)


def to_json(record: object) -> bytes:
    return msgspec.json.encode(record, enc_hook=_encode)


def from_json(data: bytes | str, shape: type[T]) -> T:
    return msgspec.json.decode(data, type=shape, dec_hook=_decode)

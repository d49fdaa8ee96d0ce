"""Messages to and from a worker: a JSON header, then raw arrays. Never pickle."""

import json
import math
from typing import IO, Any

import numpy as np

from edgeviewer.runtimes.session import Tensors

MAX_HEADER_BYTES, MAX_TENSOR_BYTES = 64 << 20, 4 << 30
_MARK = b"EVW1"


def send(pipe: IO[bytes], header: dict[str, Any], tensors: Tensors | None = None) -> None:
    arrays = {name: np.require(one, requirements="C") for name, one in (tensors or {}).items()}
    layout = [(name, one.dtype.str, one.shape) for name, one in arrays.items()]
    text = json.dumps(header | {"tensors": layout}).encode()
    pipe.write(_MARK + len(text).to_bytes(4, "big") + text)
    for one in arrays.values():
        pipe.write(one.reshape(-1).view(np.uint8).data)
    pipe.flush()


def _exactly(pipe: IO[bytes], size: int) -> bytearray:
    """Memory grows with what arrives, not with what was announced."""
    data = bytearray()
    while len(data) < size:
        if not (block := pipe.read(min(size - len(data), 16 << 20))):
            raise EOFError
        data += block
    return data


def receive(pipe: IO[bytes]) -> tuple[dict[str, Any], Tensors]:
    """Raises EOFError when the other side has gone, and ValueError when it talks nonsense."""
    start = _exactly(pipe, 8)
    if start[:4] != _MARK or (size := int.from_bytes(start[4:], "big")) > MAX_HEADER_BYTES:
        raise ValueError(f"it sent {bytes(start)!r} instead of a message")
    try:
        return _with_tensors(pipe, json.loads(_exactly(pipe, size)))
    except (TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"it sent a damaged message ({error!r})") from error


def _with_tensors(pipe: IO[bytes], header: dict[str, Any]) -> tuple[dict[str, Any], Tensors]:
    tensors, total = {}, 0
    for name, code, shape in header.pop("tensors"):
        dtype = np.dtype(code)
        total += (size := math.prod(shape) * dtype.itemsize)
        if dtype.kind not in "fiub" or min(shape, default=0) < 0 or total > MAX_TENSOR_BYTES:
            raise ValueError(f"it announced an impossible tensor, {code} {shape}")
        tensors[name] = np.frombuffer(_exactly(pipe, size), dtype).reshape(shape)
    return header, tensors

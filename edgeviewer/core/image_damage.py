"""How much of a picture may be lost, and reading what is left of a file that ends early."""

import math
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from edgeviewer.core.image_header import PARSING_ERRORS
from edgeviewer.core.objects import Array

MOST_LOST = 0.02  # of a picture's area

Decode = Callable[[bytes], Array]

_FILLER = b"\x55"
_SHORTEST_ZERO_RUN = 256
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by colour type


class DamagedError(Exception):
    """Too much of the picture is lost. The message continues a sentence about the file."""

    def __init__(self, cause: str = "is cut short or damaged") -> None:
        super().__init__(cause)


def check_loss(lost: float, allowed: float = MOST_LOST) -> None:
    if lost > allowed:
        # Rounded up, so that a loss just above the allowance does not read as within it.
        percent = math.ceil(lost * 1000) / 10 if lost < 2 * allowed else round(lost * 100)
        amount = f"{percent:g}% of the picture is lost, and at most {allowed:.0%} may be"
        raise DamagedError(f"is cut short or damaged: {amount}")


def decode_padded(data: bytes, decode: Decode) -> Array:
    """Decode a file that lacks its last bytes. The lost pixels are those that padding changes."""
    length = int(len(data) * MOST_LOST) + 16
    pixels = decode(data + bytes(length))
    _check_alike(pixels, decode(data + _FILLER * length))
    return pixels


def check_zeros(data: bytes, pixels: Array, decode: Decode) -> None:
    """Refuse a compressed file in which a long run of zeros has replaced part of the picture."""
    zeros = bytes(max(int(len(data) * MOST_LOST), _SHORTEST_ZERO_RUN))
    if zeros not in data:
        return
    stripped = data.rstrip(b"\0")
    if zeros not in stripped:
        with suppress(DamagedError, *PARSING_ERRORS):
            decode(stripped)
            return  # they only follow the picture
    _check_alike(pixels, decode(data.replace(zeros, _FILLER * len(zeros))))


def _check_alike(pixels: Array, other: Array) -> None:
    if other.shape != pixels.shape:
        raise DamagedError
    changed = np.atleast_3d(pixels != other).any(axis=2)
    check_loss(float(changed.mean()))


def mended_png(data: bytes) -> bytes:
    """Return a whole PNG file made from one that ends early. Its lost rows are black."""
    data = data.rstrip(b"\0")
    width, height, depth, colour_type, interlaced = struct.unpack_from(">IIBB2xB", data, 16)
    head = data[:8]
    parts: list[bytes] = []
    position = 8
    while position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        chunk = data[position : position + length + 12]
        payload = chunk[8 : 8 + length]
        position += length + 12
        if name == b"IDAT":
            if position < len(data) and chunk != _png_chunk(name, payload):
                raise DamagedError
            parts.append(payload)
        elif parts:
            break
        else:
            head += chunk
    row_length = 1 + (width * depth * _PNG_CHANNELS[colour_type] + 7) // 8
    size = height * row_length
    try:
        rows = zlib.decompressobj().decompress(b"".join(parts), 2 * size + 64)
    except zlib.error as error:
        raise DamagedError from error
    if not interlaced:
        check_loss(1 - len(rows) / size)
        rows = rows.ljust(size, b"\0")
    return head + _png_chunk(b"IDAT", zlib.compress(rows, 0)) + _png_chunk(b"IEND", b"")


def _png_chunk(name: bytes, payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + name + payload + zlib.crc32(name + payload).to_bytes(4)

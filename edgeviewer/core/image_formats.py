"""From a file's bytes to its samples, for each format."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import AvifImagePlugin, Image

from edgeviewer.core.image_damage import DamagedError, decode_padded, mended_png
from edgeviewer.core.image_header import PARSING_ERRORS, Header, open_heic, pnm_fields
from edgeviewer.core.jpeg import decode_jpeg
from edgeviewer.core.objects import Array


def decode_samples(data: bytes, header: Header, path: Path, reduction: int = 1) -> Array:
    """Return grey or BGR samples, at the file's own depth and as it stores them.

    Only a JPEG is made smaller by `reduction`. Raises DamagedError and MemoryError.
    """
    try:
        samples = _decode(data, header, path, reduction)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from error
        raise DamagedError from error
    except PARSING_ERRORS as error:
        raise DamagedError from error
    if samples.ndim == 2 or samples.shape[2] == 3:
        return samples
    return np.ascontiguousarray(samples[..., :3] if samples.shape[2] > 3 else samples[..., 0])


def _decode(data: bytes, header: Header, path: Path, reduction: int) -> Array:
    if header.format == "JPEG":
        return decode_jpeg(data, reduction)
    if header.format == "HEIC":
        return np.array(open_heic(io.BytesIO(data), path))
    if header.format == "AVIF":
        return _decode_avif(data)
    if header.format == "GIF":
        return _decode_with_opencv(_first_gif_frame(data), cv2.IMREAD_COLOR)
    # Only this mode keeps deep samples, and reads a TIFF's 32-bit ones at all.
    mode = cv2.IMREAD_UNCHANGED if header.deep or header.format == "TIFF" else cv2.IMREAD_COLOR
    try:
        samples = _decode_with_opencv(data, mode)
    except DamagedError:
        if header.format == "PNG":
            samples = _decode_with_opencv(mended_png(data), mode)
        else:
            samples = decode_padded(data, lambda padded: _decode_with_opencv(padded, mode))
    if samples.shape[2:] == (4,) and not header.deep:  # libtiff multiplies by alpha
        return cv2.cvtColor(samples, cv2.COLOR_mRGBA2RGBA)
    if data.startswith((b"P5", b"P6")) and not header.deep:
        white = pnm_fields(data[: 1 << 16])[2]
        if white < 255:  # OpenCV scales only the text variants
            return cv2.convertScaleAbs(samples, alpha=255 / white)
    return samples


def _decode_with_opencv(data: bytes, mode: int) -> Array:
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if samples is None:
        raise DamagedError
    return samples


def _decode_avif(data: bytes) -> Array:
    try:
        picture = AvifImagePlugin.AvifImageFile(io.BytesIO(data)).convert("RGB")
    except (*PARSING_ERRORS, Image.DecompressionBombError):
        # Pillow obeys the host program's pixel limit. OpenCV does not, but some builds lack AVIF.
        return _decode_with_opencv(data, cv2.IMREAD_COLOR)
    return cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)


def _first_gif_frame(data: bytes) -> bytes:
    """Return a GIF file of the first frame alone, without transparency.

    OpenCV would refuse the whole file for damage in a later frame.
    """

    def palette_length(flags: int) -> int:
        return 3 * 2 ** ((flags & 7) + 1) if flags & 0x80 else 0

    def end_of_blocks(position: int) -> int:
        while position != len(data) and data[position]:
            position += data[position] + 1
        return position

    head_end = 13 + palette_length(data[10])
    start = head_end
    while data[start] == ord("!"):  # an extension
        start = end_of_blocks(start + 2) + 1
    end = end_of_blocks(start + 11 + palette_length(data[start + 9]))
    return data[:head_end] + data[start:end] + b"\0;"

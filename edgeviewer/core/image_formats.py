"""From a file's bytes to its samples, for each format."""

import io
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import AvifImagePlugin, Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.image_damage import (
    MOST_LOST,
    DamagedError,
    Decode,
    check_zeros,
    decode_padded,
    mended_png,
)
from edgeviewer.core.image_header import PARSING_ERRORS, Header, open_heic, pnm_fields, tiff_tags
from edgeviewer.core.jpeg import decode_jpeg
from edgeviewer.core.objects import Array

_WITHOUT_CHECKSUM = ("WEBP", "AVIF", "HEIC")  # compressed, yet they decode zeros as a picture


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
    if header.format == "GIF":
        return _decode_with_opencv(_first_gif_frame(data), cv2.IMREAD_COLOR)
    if header.format == "TIFF":
        return _decode_tiff(data, header, path)
    decode: Decode
    if header.format == "HEIC":
        decode = partial(_decode_heic, path=path)
    elif header.format == "AVIF":
        decode = _decode_avif
    else:
        mode = cv2.IMREAD_UNCHANGED if header.deep else cv2.IMREAD_COLOR
        decode = partial(_decode_with_opencv, mode=mode)
    try:
        samples = decode(data)
    except DamagedError:
        samples = (
            decode(mended_png(data)) if header.format == "PNG" else decode_padded(data, decode)
        )
    if header.format in _WITHOUT_CHECKSUM:
        check_zeros(data, samples, decode)
    if data.startswith((b"P5", b"P6")):
        white = pnm_fields(data[: 1 << 16])[2]
        if white < 255:  # OpenCV scales only the text variants
            return cv2.convertScaleAbs(samples, alpha=255 / white)
    return samples


def _decode_tiff(data: bytes, header: Header, path: Path) -> Array:
    tags = tiff_tags(io.BytesIO(data))
    is_planar = tags.get(Tag.PlanarConfiguration) == 2 and tags.get(Tag.SamplesPerPixel, 1) > 1
    if header.deep and is_planar:  # OpenCV would scramble it
        cause = "keeps its deep channels in separate planes, which cannot be read"
        raise EdgeviewerError(path, cause, "Save it with interleaved (contiguous) samples.")
    if tags.get(Tag.SampleFormat) == 3 and tags.get(Tag.BitsPerSample) == 16:
        cause = "has 16-bit float samples, which cannot be read"
        raise EdgeviewerError(path, cause, "Save it with 32-bit floats or 16-bit integers.")
    decode = partial(_decode_with_opencv, mode=cv2.IMREAD_UNCHANGED)  # no other reads 32 bits
    try:
        samples = decode(data)
    except DamagedError:
        samples = decode_padded(data, decode)
    if header.deep:
        is_zero_white = tags.get(Tag.PhotometricInterpretation) == 0
        return ~samples if is_zero_white and samples.dtype == np.uint16 else samples
    _check_tiff_strips(data, samples)
    if samples.shape[2:] == (4,):  # libtiff multiplies by alpha
        return cv2.cvtColor(samples, cv2.COLOR_mRGBA2RGBA)
    return samples


def _decode_with_opencv(data: bytes, mode: int) -> Array:
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if samples is None:
        raise DamagedError
    return samples


def _check_tiff_strips(data: bytes, samples: Array) -> None:
    """Ask Pillow about a picture with much black: OpenCV leaves a broken strip black in silence."""
    sampled = np.atleast_3d(samples)[::2, ::8, :3]
    if sampled.any(axis=2).mean() >= 1 - MOST_LOST / 2:
        return
    try:
        picture = TiffImagePlugin.TiffImageFile(io.BytesIO(data))
    except (*PARSING_ERRORS, Image.DecompressionBombError, Warning):
        return  # a kind of TIFF that Pillow does not read
    limit = Image.MAX_IMAGE_PIXELS
    if limit is None or picture.width * picture.height <= limit:
        with suppress(Image.DecompressionBombError, Warning):  # the host program's settings
            picture.load()


def _decode_heic(data: bytes, path: Path) -> Array:
    return np.array(open_heic(io.BytesIO(data), path))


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

"""The one image reader, shared by model, screen and export. Pixels are 8-bit BGR."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import is_file, open_binary, read_bytes
from edgeviewer.core.image_damage import DamagedError
from edgeviewer.core.image_formats import decode_samples
from edgeviewer.core.image_header import REPLACE_IT, parse_header
from edgeviewer.core.image_header import Header as Header
from edgeviewer.core.objects import Array
from edgeviewer.core.pixel_range import SIXTEEN_BITS, PixelRange, suitable_range, to_eight_bits
from edgeviewer.core.shared_range import SharedRange, range_for, shared_range

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"}
    | {".avif", ".heic", ".heif", ".gif", ".ppm", ".pgm", ".pbm", ".pnm"}
)
MAX_PIXELS = 400_000_000

_FILES_FOR_RANGE = 32
_TILE_IT = "Cut it into tiles."
# Photos hold no repeats worth searching for: this is a quarter faster, and 3% larger.
_QUICK_PNG = [
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP),
]
_MIRROR = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # by EXIF orientation, after transposing 5 to 8


class ImageFile(NamedTuple):
    """An image's file, with the way in which its dataset reads it.

    `turned` says whether its EXIF rotation applies. `pixel_range` holds the samples that become
    black and white where the file is deeper than eight bits. Unless the user has stated it, a file
    that plainly has another range keeps its own.
    """

    path: Path
    turned: bool = True
    pixel_range: PixelRange | None = None
    is_range_stated: bool = False

    def exists(self) -> bool:
        return is_file(self.path)

    def read(self, enough: int | None = None) -> Array:
        """Return the pixels as `read_image` does, but in the dataset's range."""
        samples, header = _read_samples(self.path, enough)
        pixel_range = self.pixel_range
        if pixel_range is None and samples.dtype == np.uint16:
            pixel_range = SIXTEEN_BITS  # runs that recorded no range were made with this one
        elif pixel_range and header.deep and not self.is_range_stated:
            pixel_range = range_for(samples, header.white, pixel_range)
        pixels = _as_bgr_bytes(samples, pixel_range)
        return _upright(pixels, header) if self.turned else pixels


def read_header(path: str | Path) -> Header:
    with open_binary(path) as file:
        return parse_header(file, path)


def read_image(path: Path, turned: bool = True, enough: int | None = None) -> Array:
    """Return an image that belongs to no dataset, as [height, width, 3] and without alpha.

    `turned` applies the EXIF rotation. With `enough`, a JPEG may come back smaller, but with at
    least so many pixels on each side. A deep image gets the range that suits it alone.
    """
    samples, header = _read_samples(path, enough)
    shared = shared_range([(samples, header.white)]) if header.deep else None
    pixels = _as_bgr_bytes(samples, shared.ends if shared else None)
    return _upright(pixels, header) if turned else pixels


def find_pixel_range(files: Sequence[ImageFile]) -> SharedRange | None:
    """Return the samples that become black and white, judging by a few files spread over these.

    The answer is None if none of those files is deeper than eight bits.
    """

    def deep_images() -> Iterator[tuple[Array, int | None]]:
        count = min(len(files), _FILES_FOR_RANGE)
        for index in np.linspace(0, len(files) - 1, count).round().astype(int).tolist():
            try:
                if read_header(files[index].path).deep:
                    samples, header = _read_samples(files[index].path)
                    yield samples, header.white
            except EdgeviewerError:
                continue  # the run lists it among its failed images

    return shared_range(deep_images())


def encoded(picture: Array, suffix: str) -> memoryview:
    """Return the picture as the contents of a file with that suffix."""
    options = _QUICK_PNG if suffix.lower() == ".png" else []
    return cv2.imencode(suffix, picture, options)[1].data


def _read_samples(path: Path, enough: int | None = None) -> tuple[Array, Header]:
    data = read_bytes(path)
    header = parse_header(io.BytesIO(data), path)
    width, height = header.stored_size
    if width * height > MAX_PIXELS:
        cause = f"has {width}×{height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels"
        raise EdgeviewerError(path, cause, _TILE_IT)
    reduction = 1
    if enough:
        reduction = next((by for by in (8, 4, 2) if min(width, height) >= by * enough), 1)
    try:
        return decode_samples(data, header, path, reduction), header
    except DamagedError as error:
        raise EdgeviewerError(path, str(error), REPLACE_IT) from error
    except MemoryError as error:
        cause = f"has {width}×{height} pixels, too many for the memory available"
        raise EdgeviewerError(path, cause, _TILE_IT) from error


def _as_bgr_bytes(samples: Array, pixel_range: PixelRange | None) -> Array:
    if samples.dtype == np.int8:
        samples = to_eight_bits(samples, (-128, 127))
    elif samples.dtype != np.uint8:
        samples = to_eight_bits(samples, pixel_range or suitable_range([samples]) or SIXTEEN_BITS)
    return cv2.cvtColor(samples, cv2.COLOR_GRAY2BGR) if samples.ndim == 2 else samples


def _upright(pixels: Array, header: Header) -> Array:
    if header.is_transposed:
        pixels = cv2.transpose(pixels)
    if header.orientation in _MIRROR:
        pixels = cv2.flip(pixels, _MIRROR[header.orientation])
    return pixels

"""The one image decoder, shared by model, screen and export. Pixels are 8-bit BGR."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.core.files import read_bytes
from edgeviewer.core.objects import Array
from edgeviewer.core.pixel_range import SIXTEEN_BITS, PixelRange, suitable_range, to_eight_bits

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"})
MAX_PIXELS = 400_000_000

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_FIX = "Replace the file, or take it out of the dataset."
_REDUCED = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}
# Photos hold no repeats worth searching for: this is a quarter faster, and 3% larger.
_QUICK_PNG = [
    *(cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY),
    *(cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP),
]
_MIRROR = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # by EXIF orientation, after transposing 5 to 8

# Pillow reads headers only here, and MAX_PIXELS guards the decoding.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # harmless damage in EXIF blocks
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class Header(NamedTuple):
    stored_size: tuple[int, int]
    orientation: int
    format: str | None
    deep: bool = False

    @property
    def upright_size(self) -> tuple[int, int]:
        return self.stored_size[::-1] if self.orientation in (5, 6, 7, 8) else self.stored_size


class ImageFile(NamedTuple):
    """An image's file, with the way in which its dataset reads it.

    `turned` says whether its EXIF rotation applies. `pixel_range` holds the samples that become
    black and white where the file is deeper than eight bits.
    """

    path: Path
    turned: bool = True
    pixel_range: tuple[float, float] | None = None

    def exists(self) -> bool:
        return self.path.is_file()

    def read(self, enough: int | None = None) -> Array:
        """Return the pixels as `read_image` does."""
        return read_image(self.path, self.turned, enough, self.pixel_range)


def read_header(path: str | Path) -> Header:
    with reading(path), open(path, "rb") as file:  # noqa: PTH123
        return _parse_header(file, path)


def _parse_header(file: IO[bytes], path: str | Path) -> Header:
    try:
        with Image.open(file, formats=_FORMATS) as image:
            # A TIFF has no "exif" entry: both libraries turn it upright themselves.
            exif: Mapping[int, int] = image.getexif() if "exif" in image.info else {}
            deep = image.mode in ("I", "F") or ";16" in f"{image.mode} {image.tile}"
            return Header(image.size, exif.get(ExifTags.Base.Orientation, 1), image.format, deep)
    except (OSError, SyntaxError, ValueError) as error:
        cause = "is damaged, or not a JPEG, PNG, BMP, WebP or TIFF image"
        raise EdgeviewerError(path, cause, _FIX) from error


def read_image(
    path: Path,
    turned: bool = True,
    enough: int | None = None,
    pixel_range: PixelRange | None = None,
) -> Array:
    """[height, width, 3]. `turned` applies the EXIF rotation; alpha is dropped.

    With `enough`, a JPEG may come back smaller, but with at least so many pixels on each side.
    """
    pixels, header = _decode(path, enough)
    pixels = _as_bgr_bytes(pixels, pixel_range)
    if turned and header.orientation in (5, 6, 7, 8):
        pixels = cv2.transpose(pixels)
    if turned and header.orientation in _MIRROR:
        pixels = cv2.flip(pixels, _MIRROR[header.orientation])
    return pixels


def find_pixel_range(files: Sequence[ImageFile]) -> PixelRange | None:
    """Return the samples that become black and white, or None if no sampled file is deep."""

    def deep_images() -> Iterator[Array]:
        for index in np.linspace(0, len(files) - 1, min(len(files), 32)).round():
            try:
                pixels, header = _decode(files[int(index)].path, None)
            except EdgeviewerError:
                continue
            if header.deep:
                yield pixels if pixels.ndim == 2 else np.ascontiguousarray(pixels[..., :3])

    return suitable_range(deep_images())


def _decode(path: Path, enough: int | None) -> tuple[Array, Header]:
    data = read_bytes(path)
    header = _parse_header(io.BytesIO(data), path)
    width, height = header.stored_size
    if width * height > MAX_PIXELS:
        cause = f"has {width}×{height} pixels, above the limit of {MAX_PIXELS // 10**6} megapixels"
        raise EdgeviewerError(path, cause, "Cut it into tiles.")
    # Only this mode reads a TIFF's 32-bit samples.
    mode = cv2.IMREAD_UNCHANGED if header.format == "TIFF" or header.deep else cv2.IMREAD_COLOR
    if enough and header.format == "JPEG":
        mode = next(
            (flag for by, flag in _REDUCED.items() if min(width, height) >= by * enough), mode
        )
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            cause = f"has {width}×{height} pixels, too many for the memory available"
            raise EdgeviewerError(path, cause, "Cut it into tiles.") from error
        pixels = None
    if pixels is None:
        raise EdgeviewerError(path, "is cut short or damaged", _FIX)
    if pixels.shape[2:] == (4,) and pixels.dtype == np.uint8:  # libtiff multiplies by alpha
        pixels = cv2.cvtColor(pixels, cv2.COLOR_mRGBA2RGBA)
    return pixels, header


def encoded(picture: Array, suffix: str) -> memoryview:
    """As a file of that suffix."""
    return cv2.imencode(suffix, picture, _QUICK_PNG * (suffix.lower() == ".png"))[1].data


def _as_bgr_bytes(pixels: Array, pixel_range: PixelRange | None) -> Array:
    if pixels.dtype != np.uint8:
        if pixel_range is None and pixels.dtype != np.uint16:
            pixel_range = suitable_range([pixels])
        pixels = to_eight_bits(pixels, pixel_range or SIXTEEN_BITS)
    return (
        cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
        if pixels.ndim == 2
        else np.ascontiguousarray(pixels[..., :3])
    )

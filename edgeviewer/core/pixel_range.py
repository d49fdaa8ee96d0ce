"""Which samples of a deep image become black and white."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from edgeviewer.core.objects import Array

PixelRange = tuple[float, float]
SIXTEEN_BITS: PixelRange = (0.0, 65535.0)

_EIGHT_BITS: PixelRange = (0.0, 255.0)
_USUAL_WHITES = (1, 255, 511, 1023, 2047, 4095, 8191, 16383, 65535)
_PIXELS_PER_IMAGE = 1 << 16
_OUTLYING_SHARE = 1e-4
_FEWEST_LEVELS = 16  # with fewer, a gap between two levels is part of the picture


class Samples(NamedTuple):
    """Some of an image's finite samples, as they are and without hot pixels."""

    raw: Array
    smooth: Array
    are_integers: bool


def to_eight_bits(samples: Array, pixel_range: PixelRange) -> Array:
    """Spread the range evenly over 256 levels. Samples beyond it are clipped, and NaN is black."""
    if samples.dtype == np.uint16:
        table = to_eight_bits(np.arange(65536), pixel_range)
        return np.take(table, samples)
    black, white = pixel_range
    with np.errstate(over="ignore", invalid="ignore"):
        levels = np.subtract(samples, black, dtype=np.float64)
        levels *= 256 / (white - black)
    np.nan_to_num(levels, copy=False)
    clipped: Array = levels.clip(0, 255, out=levels)
    return clipped.astype(np.uint8)


def samples_of(image: Array) -> Samples:
    smooth = finite_sample(_without_hot_pixels(image))
    return Samples(finite_sample(image), smooth, image.dtype.kind in "iu")


def suitable_range(images: Iterable[Array]) -> PixelRange | None:
    """Return one range for all of these images, or None if they hold no finite sample."""
    parts = [samples for samples in map(samples_of, images) if samples.raw.size]
    return range_of_samples(parts) if parts else None


def ends_of(parts: Sequence[Samples]) -> PixelRange:
    """Return the lowest and the highest sample that belong to the pictures."""
    raw = np.concatenate([part.raw for part in parts])
    smooth = np.concatenate([part.smooth for part in parts])
    smooth = _without_fill_values(smooth if smooth.size else raw)
    low = float(np.quantile(smooth, _OUTLYING_SHARE, method="higher"))
    high = float(np.quantile(smooth, 1 - _OUTLYING_SHARE, method="lower"))
    if high <= low:  # a plain background: the few other samples are the picture
        return float(raw.min()), float(raw.max())
    return low, high


def range_of_samples(parts: Sequence[Samples]) -> PixelRange:
    """Return the range of the bit depth that the samples fill, so brightness is the camera's.

    Samples that are negative, or keep to a narrow band, are stretched instead.
    """
    raw = np.concatenate([part.raw for part in parts])
    are_integers = all(part.are_integers for part in parts)
    low, high = ends_of(parts)
    if are_integers and low >= 0:
        if high <= 255:
            return _EIGHT_BITS
        if high <= 65535 and was_widened_from_bytes(raw):
            return SIXTEEN_BITS
    white = next((white for white in _USUAL_WHITES if high <= white), high)
    span = high - low
    if span == 0:
        return (0.0, float(white)) if low >= 0 else (low, 0.0)
    if 0 <= low <= high / 2 and span >= white / 4:
        return (0.0, float(white))
    # Smoothing took the tips off the band, so the raw samples near it give its ends.
    band = raw[(raw >= low - span / 4) & (raw <= high + span / 4)]
    return float(band.min(initial=low)), float(band.max(initial=high))


def finite_sample(image: Array) -> Array:
    step = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _PIXELS_PER_IMAGE))
    samples = image[::step, ::step].ravel()
    finite: Array = samples[np.isfinite(samples)]
    return finite.astype(np.float64)


def _without_hot_pixels(image: Array) -> Array:
    if image.dtype != np.uint16:
        with np.errstate(over="ignore"):
            image = image.astype(np.float32)
    return cv2.medianBlur(image, 3)


def _without_fill_values(samples: Array) -> Array:
    """Drop a lowest or highest value that lies far from all others, such as -9999 for no data."""
    levels = np.unique(samples)
    if len(levels) < _FEWEST_LEVELS:
        return samples
    span = levels[-2] - levels[1]
    if levels[1] - levels[0] > span:
        samples = samples[samples > levels[0]]
    if levels[-1] - levels[-2] > span:
        samples = samples[samples < levels[-1]]
    return samples


def was_widened_from_bytes(samples: Array) -> bool:
    """Tell whether these are eight-bit samples scaled to sixteen, however dark or flat."""
    return not (samples % 257).any() or not (samples % 256).any()

"""One pixel range for a dataset, and the images that plainly were not made in it."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from edgeviewer.core.objects import Array
from edgeviewer.core.pixel_range import (
    SIXTEEN_BITS,
    PixelRange,
    Samples,
    ends_of,
    finite_sample,
    range_of_samples,
    samples_of,
    suitable_range,
    was_widened_from_bytes,
)

# How an image's samples came about. The first two say by themselves what white is.
_Kind = Literal["stated", "widened", "float", "integer"]

_CAMERA_WHITES = (255, 1023, 4095, 16383)
_UNIT: PixelRange = (0.0, 1.0)
_MOST_COINCIDING_LEVELS = 64  # so many multiples of 256 fit into 14 bits
_OVERFLOWING_SHARE = 0.02
_NEARLY_FULL = 0.8
_SATURATED = 0.995
_FEWEST_ALIKE = 3  # fewer images may end just below a power of two by chance
_SET_IT = "Save all images with the same depth, or state black and white with --pixel-range."


class SharedRange(NamedTuple):
    """`has_exceptions` says that some images need their own. `doubt` says why it may be wrong."""

    ends: PixelRange
    has_exceptions: bool = False
    doubt: str = ""


class _Image(NamedTuple):
    kind: _Kind
    white: int | None
    samples: Samples


def shared_range(images: Iterable[tuple[Array, int | None]]) -> SharedRange | None:
    """Judge images, each with the white that its file states. None means no finite sample."""
    sampled = [_Image(_kind(pixels, white), white, samples_of(pixels)) for pixels, white in images]
    sampled = [image for image in sampled if image.samples.raw.size]
    if not sampled:
        return None
    # The kinds that say least about their own range are those that need the dataset's.
    kinds = {image.kind for image in sampled}
    kind = next(each for each in ("integer", "float", "stated", "widened") if each in kinds)
    deciding = [image for image in sampled if image.kind == kind]
    doubt = ""
    if kind == "stated":
        ((white, _),) = Counter(image.white for image in deciding).most_common(1)
        deciding = [image for image in deciding if image.white == white]
    else:
        deciding, doubt = _without_deeper_images(deciding)
    ends = range_of_samples([image.samples for image in deciding])
    if deciding[0].white and ends[0] == 0:
        ends = (0.0, float(deciding[0].white))
    floats = [image.samples for image in sampled if image.kind == "float"]
    if kind == "integer" and floats and not _floats_fit(floats, ends):
        doubt = f"The images mix floats and integers that cannot share one range. {_SET_IT}"
    has_exceptions = any(
        _evident_range(image.kind, image.white, image.samples.raw, ends) not in (None, ends)
        or _overflows(image.samples.smooth, ends)
        for image in sampled
    )
    return SharedRange(ends, has_exceptions, doubt)


def range_for(pixels: Array, white: int | None, shared: PixelRange) -> PixelRange:
    """Return the dataset's range, unless this image shows that it has another."""
    sample = finite_sample(pixels)
    if not sample.size:
        return shared
    if evident := _evident_range(_kind(pixels, white), white, sample, shared):
        return evident
    if _overflows(sample, shared):
        own = suitable_range([pixels])
        if own and own[1] > shared[1]:  # else what overflows only marks missing data
            return own
    return shared


def _kind(pixels: Array, white: int | None) -> _Kind:
    if white:
        return "stated"
    if pixels.dtype.kind == "f":
        return "float"
    if pixels.dtype != np.uint16 or not was_widened_from_bytes(pixels[::16, ::16]):
        return "integer"
    sample = finite_sample(pixels)
    levels = len(np.unique(sample))
    is_certain = levels > _MOST_COINCIDING_LEVELS or (levels > 2 and not (sample % 257).any())
    return "widened" if is_certain and was_widened_from_bytes(sample) else "integer"


def _evident_range(
    kind: _Kind, white: int | None, sample: Array, shared: PixelRange
) -> PixelRange | None:
    if white:
        is_band_within = shared[0] > 0 and shared[1] <= white  # as in thermal frames
        return None if is_band_within else (0.0, float(white))
    if kind == "widened":
        return SIXTEEN_BITS
    return _UNIT if kind == "float" and _is_unit_among_larger(sample, shared) else None


def _is_unit_among_larger(sample: Array, shared: PixelRange) -> bool:
    return bool(shared[1] >= 255 and sample.min() >= 0 and np.quantile(sample, 0.99) <= 1)


def _overflows(sample: Array, shared: PixelRange) -> bool:
    """Tell whether part of an image lies far above white. A band has no depth to exceed."""
    black, white = shared
    return bool(black == 0 and (sample > 2 * white).sum() > _OVERFLOWING_SHARE * sample.size)


def _floats_fit(floats: list[Samples], shared: PixelRange) -> bool:
    others = [each for each in floats if not _is_unit_among_larger(each.raw, shared)]
    if not others:
        return True
    own = range_of_samples(others)
    overlap = min(own[1], shared[1]) - max(own[0], shared[0])
    return overlap >= max(own[1] - own[0], shared[1] - shared[0]) / 3


def _without_deeper_images(images: list[_Image]) -> tuple[list[_Image], str]:
    """Drop a minority that has more bits than the rest. Return a doubt where that is unclear.

    Dark frames and frames of fewer bits have equally low samples. Only the second kind fills its
    range to the top, and there it saturates.
    """
    highs = np.array([ends_of([image.samples])[1] for image in images])
    peaks = np.array([image.samples.raw.max() for image in images])
    for white in _CAMERA_WHITES:
        is_within = highs <= white
        within = int(is_within.sum())
        has_gap = within < len(images) and highs[~is_within].min() > 2 * white
        filling = int((is_within & (highs >= _NEARLY_FULL * white)).sum())
        if not has_gap or filling < max(_FEWEST_ALIKE, within / 2):
            continue
        saturated = (peaks >= _SATURATED * white) & (peaks <= white)
        if 2 * within > len(images) and saturated.sum() >= max(_FEWEST_ALIKE, within / 4):
            return [image for image, kept in zip(images, is_within, strict=True) if kept], ""
        return images, (
            f"Some images end at {white} and others reach {highs.max():.0f}, so they seem to "
            f"differ in depth, and the first come out too dark. {_SET_IT}"
        )
    return images, ""

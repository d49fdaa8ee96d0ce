"""An image becomes a model's input, together with the way back."""

from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from edgeviewer.core.objects import Array
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.session import TensorInfo

_CONVERSIONS = {"gray": cv2.COLOR_BGR2GRAY, "rgba": cv2.COLOR_BGR2RGBA, "bgra": cv2.COLOR_BGR2BGRA}
_PILLOW_FILTERS = {"antialiased": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}
CHANNEL_COUNTS = {"gray": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}

Size = tuple[int, int]


class Placement(NamedTuple):
    """input = image * scale + offset, on each axis."""

    image_size: Size
    input_size: Size
    scale: tuple[float, float]
    offset: tuple[float, float]

    def image_from_input(self, boxes: Array) -> Array:
        moved = (boxes - self.offset * 2) / (self.scale * 2)
        clipped: Array = np.minimum(np.maximum(moved, 0), self.image_size * 2)
        return clipped

    def input_from_image(self, boxes: Array) -> Array:
        moved: Array = boxes * (self.scale * 2) + self.offset * 2
        return moved


def fit(image: Array, spec: ModelSpec) -> tuple[Array, Placement]:
    """The BGR picture that the model sees."""
    image_size = width, height = image.shape[1], image.shape[0]
    if spec.resize == "crop":
        return _centre_crop(image, spec)
    content, canvas = _sizes(image_size, spec)
    spare_x, spare_y = canvas[0] - content[0], canvas[1] - content[1]
    left, top = (spare_x // 2, spare_y // 2) if spec.resize == "letterbox" else (0, 0)
    picture = _resample(image, content, spec)
    if spare_x or spare_y:
        borders = (top, spare_y - top, left, spare_x - left)
        picture = cv2.copyMakeBorder(picture, *borders, cv2.BORDER_CONSTANT, value=[spec.pad] * 3)
    scale = (content[0] / width, content[1] / height)
    return picture, Placement(image_size, canvas, scale, (left, top))


def _centre_crop(image: Array, spec: ModelSpec) -> tuple[Array, Placement]:
    """As torchvision and timm resize and then crop, without resizing what would be cut off."""
    source, wanted = np.array(image.shape[1::-1]), np.array([spec.width, spec.height])
    resized = np.floor(source * (np.floor(wanted / spec.crop_fraction) / source).max() + 1e-6)
    start = ((resized - wanted) / 2).round()
    region = np.array([start, start + wanted]) * source / resized
    size = (spec.width, spec.height)
    if spec.sampling in _PILLOW_FILTERS:
        box = tuple(np.minimum(region, source).ravel().tolist())
        picture = np.asarray(
            Image.fromarray(image).resize(size, _PILLOW_FILTERS[spec.sampling], box)
        )
    else:
        region[0] = np.minimum(region[0].round(), source - 1)
        region[1] = np.maximum(region[1].round(), region[0] + 1)
        (left, top), (right, bottom) = region.astype(int)
        picture = _resample(image[top:bottom, left:right], size, spec)
    scale = wanted / (region[1] - region[0])
    return picture, Placement(tuple(source.tolist()), size, tuple(scale), tuple(-region[0] * scale))


def _sizes(source: Size, spec: ModelSpec) -> tuple[Size, Size]:
    """Of the resized picture, and of the padded input around it."""
    wanted = (spec.width, spec.height)
    if spec.resize == "stretch":
        return wanted, wanted
    if spec.resize == "native":
        width, height = (side + -side % spec.size_multiple for side in source)
        return source, (width, height)
    if spec.resize == "short-side":
        ratio = min(min(wanted) / min(source), max(wanted) / max(source))
    else:
        ratio = min(spec.width / source[0], spec.height / source[1])
    # Ultralytics rounds and YOLOX truncates; the nudge keeps 415.9999 from becoming 415.
    nudge = 0.5 if spec.resize == "letterbox" else 1e-6
    width, height = (max(1, int(side * ratio + nudge)) for side in source)
    return (width, height), (width, height) if spec.resize == "short-side" else wanted


def _resample(image: Array, size: Size, spec: ModelSpec) -> Array:
    height, width = image.shape[:2]
    if size == (width, height):
        return image
    if spec.sampling in _PILLOW_FILTERS:
        return np.asarray(Image.fromarray(image).resize(size, _PILLOW_FILTERS[spec.sampling]))
    if spec.sampling == "corner":
        step_x, step_y = (width - 1) / max(size[0] - 1, 1), (height - 1) / max(size[1] - 1, 1)
        matrix = np.array([[step_x, 0, 0], [0, step_y, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


class Normaliser:
    """Channel order, mean, scale and quantisation, as one table look-up per channel."""

    def __init__(self, spec: ModelSpec, tensor: TensorInfo) -> None:
        self._spec = spec
        count = CHANNEL_COUNTS[spec.channels]
        mean, scale = _per_channel(spec.mean, count, 0), _per_channel(spec.scale, count, 1)
        self._tables = tensor.encode((np.arange(256) - mean) * scale)

    def __call__(self, pictures: list[Array], slots: int) -> Array:
        """A batch of `slots` images; those beyond `pictures` are zero."""
        height, width = pictures[0].shape[:2]
        batch = np.empty((slots, len(self._tables), height, width), self._tables.dtype)
        batch[len(pictures) :] = 0
        for picture, planes_out in zip(pictures, batch, strict=False):
            if self._spec.channels in _CONVERSIONS:
                picture = cv2.cvtColor(picture, _CONVERSIONS[self._spec.channels])
            planes = cv2.split(picture)[:: -1 if self._spec.channels == "rgb" else 1]
            for plane, table, out in zip(planes, self._tables, planes_out, strict=True):
                cv2.LUT(plane, table, out)
        return batch if self._spec.layout == "nchw" else batch.transpose(0, 2, 3, 1).copy()


def _per_channel(values: tuple[float, ...], count: int, neutral: float) -> Array:
    padded = values * count if len(values) == 1 else (*values, neutral, neutral)
    return np.array(padded[:count], np.float64)[:, None]

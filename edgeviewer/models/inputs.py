"""Which input takes the image, and what the others are given."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.objects import Array
from edgeviewer.models.preprocess import CHANNEL_COUNTS, Normaliser
from edgeviewer.models.spec import ModelSpec
from edgeviewer.runtimes.session import TensorInfo, Tensors


class ImageInput(NamedTuple):
    """`None` marks a dimension that the model leaves free."""

    tensor: TensorInfo
    layout: Literal["nchw", "nhwc"]
    batch: int | None
    channels: int | None
    height: int | None
    width: int | None


def find_image_input(model: Path, inputs: list[TensorInfo]) -> ImageInput:
    for tensor in sorted(inputs, key=lambda tensor: -len(tensor.shape)):
        if len(tensor.shape) in (3, 4) and "mask" not in tensor.name.lower():
            batch, first, second, last = (1, *tensor.shape)[-4:]
            if first in (1, 3, 4) or (first is None and last not in (1, 3, 4)):
                return ImageInput(tensor, "nchw", batch, first, second, last)
            if last in (1, 3, 4):
                return ImageInput(tensor, "nhwc", batch, last, first, second)
    cause = f"takes no image (its inputs: {'; '.join(map(str, inputs)) or 'none'})"
    raise EdgeviewerError(model, cause, "Export it with an input of 1, 3 or 4 channels.")


class Feeder:
    def __init__(self, model: Path, inputs: list[TensorInfo], spec: ModelSpec) -> None:
        self.image = find_image_input(model, inputs)
        self._model, self._spec = model, spec
        self._others = [tensor for tensor in inputs if tensor != self.image.tensor]
        self._normalise = Normaliser(spec, self.image.tensor)
        self._check_fit()

    def _check_fit(self) -> None:
        spec, image = self._spec, self.image
        if image.channels not in (None, CHANNEL_COUNTS[spec.channels]):
            cause = f"takes {image.channels} channel(s), which {spec.channels} does not have"
            raise EdgeviewerError(self._model, cause, "Change the channels setting.")
        resized = image.width not in (None, spec.width) or image.height not in (None, spec.height)
        if resized or (spec.resize in ("native", "short-side") and (image.width or image.height)):
            cause = f"has a fixed input size of {image.width}x{image.height}"
            fix = "Run it at that size, or export it with a free width and height."
            raise EdgeviewerError(self._model, cause, fix)

    def __call__(self, pictures: list[Array]) -> Tensors:
        """`pictures` share one size. A fixed batch is filled up with blanks."""
        slots = self.image.batch or len(pictures)
        batch = self._normalise(pictures, slots)
        feeds = {self.image.tensor.name: batch if len(self.image.tensor.shape) == 4 else batch[0]}
        height, width = pictures[0].shape[:2]
        for tensor in self._others:
            feeds[tensor.name] = self._fill(tensor, slots, width, height).astype(tensor.dtype)
        return feeds

    def size_of(self, feeds: Tensors) -> tuple[int, int]:
        """Width and height."""
        shape = feeds[self.image.tensor.name].shape
        height, width = shape[-2:] if self.image.layout == "nchw" else shape[-3:-1]
        return width, height

    def _fill(self, tensor: TensorInfo, slots: int, width: int, height: int) -> Array:
        """Sizes are the input's own, so that boxes come out in input pixels like any other's."""
        name = tensor.name.lower()
        if "mask" in name and len(tensor.shape) == 3:
            return np.ones((slots, tensor.shape[1] or height, tensor.shape[2] or width))
        if tensor.shape and tensor.shape[-1] in (2, 3) and len(tensor.shape) <= 2:
            size = (width, height) if self._spec.size_order == "wh" else (height, width)
            row = np.array((1, 1, 1) if "scale" in name else (*size, 1))[: tensor.shape[-1]]
            return row if len(tensor.shape) == 1 else np.tile(row, (slots, 1))
        cause = f"has an input that is neither an image, a mask nor a size: {tensor}"
        raise EdgeviewerError(self._model, cause, "Export it with that input as a constant.")

"""The part of an image that a zoomed view shows."""

import cv2
import numpy as np

from edgeviewer.core.objects import Array
from edgeviewer.render.overlay import View
from edgeviewer.render.style import Bgr

_SMALLEST_SIDE = 256
_SHOW_PIXELS_FROM = 4


class Pyramid:
    """An image with its halvings, so that any zoom costs the same and none aliases."""

    def __init__(self, image: Array) -> None:
        self.size = (image.shape[1], image.shape[0])
        self._levels = [image]
        while max(image.shape[:2]) > _SMALLEST_SIDE and min(image.shape[:2]) > 1:
            half = (image.shape[1] // 2, image.shape[0] // 2)
            self._levels.append(image := cv2.resize(image, half, interpolation=cv2.INTER_AREA))

    def render(self, size: tuple[int, int], view: View, ground: Bgr) -> Array:
        level = self._levels[int(np.clip(np.floor(-np.log2(view.zoom)), 0, len(self._levels) - 1))]
        zoom = view.zoom * np.divide(self.size, level.shape[1::-1])
        picture = np.empty((size[1], size[0], 3), np.uint8)
        cv2.rectangle(picture, (0, 0), size, ground, cv2.FILLED)
        corners = np.reshape(view.rect((0, 0, *self.size)), (2, 2)).clip(0, size)
        (x1, y1), (x2, y2) = corners.tolist()
        # Warping only the visible source also keeps within OpenCV's limit of 32,767 pixels a side.
        (left, top), (right, bottom) = (
            ((corners - view.offset) / zoom + [[-1], [2]]).clip(0).astype(int).tolist()
        )
        source = level[top:bottom, left:right]
        if x2 > x1 and y2 > y1 and source.size:
            shift = view.offset + (np.array([left, top]) + 0.5) * zoom - 0.5 - (x1, y1)
            flags = cv2.INTER_NEAREST if view.zoom >= _SHOW_PIXELS_FROM else cv2.INTER_LINEAR
            matrix = np.column_stack([np.diag(zoom), shift])
            cv2.warpAffine(
                source,
                matrix,
                (x2 - x1, y2 - y1),
                picture[y1:y2, x1:x2],
                flags,
                cv2.BORDER_REPLICATE,
            )
        return picture

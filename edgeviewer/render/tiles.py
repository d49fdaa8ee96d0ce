"""Square pictures of an image or of one object, for grids and contact sheets."""

import math
from typing import NamedTuple

import numpy as np

from edgeviewer.core.images import ImageFile
from edgeviewer.core.objects import Array, Mark, Task
from edgeviewer.render import overlay
from edgeviewer.render.overlay import View
from edgeviewer.render.style import Bgr, Style
from edgeviewer.render.viewport import Pyramid

_CONTEXT, _LEAST_EXTENT = 1.3, 32


class Framing(NamedTuple):
    """Without a `box`, the whole image."""

    image: ImageFile
    size: tuple[int, int]
    box: tuple[float, float, float, float] | None = None


class Tile(NamedTuple):
    pixels: Array
    view: View

    def drawn(self, task: Task, marks: list[Mark], style: Style, unit: float = 1) -> Array:
        picture = self.pixels.copy()
        overlay.draw(picture, task, marks, style, self.view._replace(unit=unit))
        return picture


def load_tile(framing: Framing, side: int, ground: Bgr) -> Tile:
    x1, y1, x2, y2 = framing.box or (0, 0, *framing.size)
    zoom = side / max(max(x2 - x1, y2 - y1) * (_CONTEXT if framing.box else 1), _LEAST_EXTENT)
    view = View(
        zoom, ((side - (x1 + x2) * zoom) / 2, (side - (y1 + y2) * zoom) / 2), 1, framing.size
    )
    image = framing.image.read(math.ceil(min(framing.size) * zoom))
    reduced = view._replace(zoom=zoom * max(framing.size[0], 1) / image.shape[1])
    return Tile(Pyramid(image).render((side, side), reduced, ground), view)


def contact_sheet(pictures: list[Array], ground: Bgr, gap: int = 6) -> Array:
    step, across = len(pictures[0]) + gap, math.ceil(math.sqrt(1.5 * len(pictures)))
    across = min(across, len(pictures))
    shape = math.ceil(len(pictures) / across) * step + gap, across * step + gap, 3
    sheet = np.full(shape, ground, np.uint8)
    for position, picture in enumerate(pictures):
        y, x = (gap + step * place for place in divmod(position, across))
        sheet[y : y + len(picture), x : x + len(picture)] = picture
    return sheet

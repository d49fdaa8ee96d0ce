"""The marks that damage in the middle of a JPEG leaves in its picture.

The decoder soon finds its step again, but puts all later units in the wrong places and colours.
That leaves a seam across the picture where it went wrong, and one down it where the rows wrap.
"""

import cv2
import numpy as np

from edgeviewer.core.objects import Array

_STRONGEST_NATURAL_SEAM = 0.6  # as a share of the picture's width; few sound photos pass it


def has_seam(pixels: Array, unit: tuple[int, int]) -> bool:
    """Tell whether the picture jumps along a line between its coded units, of this size."""
    width, height = unit
    if pixels.shape[0] < 4 * height or pixels.shape[1] < 4 * width:
        return True  # too small to tell
    shares = _jumps(pixels, height).mean(axis=1)[:-1]
    shares -= np.median(shares)
    # The seam steps from one line to the next where the damage is.
    across = (shares[:-1] + shares[1:]).max()
    jumps = _jumps(pixels.swapaxes(0, 1), width)
    rows = len(pixels)
    # An edge that is also at the top of the picture belongs to the scene.
    down = (jumps[:, rows * 2 // 3 :].mean(axis=1) - jumps[:, : rows // 8].mean(axis=1)).max()
    return bool(across + down / 2 > _STRONGEST_NATURAL_SEAM)


def _jumps(pixels: Array, spacing: int) -> Array:
    """Return, for each line between rows of units, the columns where the picture jumps over it."""
    lines = np.arange(spacing, len(pixels) - 2, spacing)

    def step(offset: int) -> Array:
        below = pixels[lines + offset].astype(np.float32)
        above = pixels[lines + offset - 1]
        differences: Array = np.abs(below - above).max(axis=2)
        return cv2.blur(differences, (16, 1))

    def is_plain(offset: int) -> Array:
        spread: Array = np.ptp(pixels[lines + offset], axis=1).max(axis=1)
        return spread <= 2

    jumps: Array = step(0) > 1.5 * np.maximum(step(-1), step(1)) + 2
    jumps[is_plain(-2) | is_plain(1)] = False  # the edge of a letterbox's bar
    return jumps

"""Labels as small pictures, drawn once and pasted many times."""

import threading
from functools import lru_cache

import cv2
import numpy as np

from edgeviewer.core.objects import Array
from edgeviewer.render.style import Bgr

_MOST_CHARACTERS = 40
_WEIGHT = 500
_FONT = cv2.FontFace("sans")
_FONT_LOCK = threading.Lock()  # a FontFace keeps its size and weight between calls


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"


@lru_cache(maxsize=2048)
def coverage(text: str, size: int) -> Array:
    """[height, width] of ink, 0 to 255, with a margin around the text."""
    margin, height = round(size * 0.35), round(size * 1.4)
    ink = np.zeros((height, size * (2 * len(text) + 1)), np.uint8)
    with _FONT_LOCK:
        (end, _), _ = cv2.putText(
            ink, text, (margin, round(size * 1.05)), (255,), _FONT, size, _WEIGHT
        )
    return ink[:, : end + margin].copy()


@lru_cache(maxsize=1024)
def chip(text: str, size: int, ink: Bgr, paper: Bgr) -> Array:
    shades = np.linspace(paper, ink, 256).round().astype(np.uint8)
    picture: Array = shades[coverage(text, size)]
    return picture


def paste(picture: Array, sprite: Array, x: int, y: int) -> None:
    """At a corner inside the picture; whatever does not fit is cut off."""
    area = picture[y : y + sprite.shape[0], x : x + sprite.shape[1]]
    area[:] = sprite[: area.shape[0], : area.shape[1]]

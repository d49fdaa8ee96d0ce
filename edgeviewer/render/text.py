"""Labels as small pictures, drawn once and pasted many times."""

import re
import shutil
import subprocess
import threading
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgeviewer.core.objects import Array
from edgeviewer.render.style import Bgr

_MOST_CHARACTERS = 40
_WEIGHT = 500
_BEYOND_BUILT_IN = re.compile("[^\u0020-\u017f\u0400-\u045f…]")  # Latin and Cyrillic
_WIDE_FONTS = ("C:/Windows/Fonts/msyh.ttc", "/System/Library/Fonts/Supplemental/Arial Unicode.ttf")
_FONT = cv2.FontFace("sans")
_FONT_LOCK = threading.Lock()  # a FontFace keeps its size and weight between calls


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"


@lru_cache(maxsize=2048)
def coverage(text: str, size: int) -> Array:
    """[height, width] of ink, 0 to 255, with a margin around the text."""
    margin, height, baseline = (round(size * share) for share in (0.35, 1.4, 1.05))
    ink = np.zeros((height, size * (2 * len(text) + 1)), np.uint8)
    if font_file := _system_font(frozenset(_BEYOND_BUILT_IN.findall(text))):
        font, page = ImageFont.truetype(font_file, size), Image.fromarray(ink).copy()
        ImageDraw.Draw(page).text((margin, baseline), text, 255, font, anchor="ls")
        return np.array(page)[:, : round(font.getlength(text)) + 2 * margin]
    with _FONT_LOCK:
        (end, _), _ = cv2.putText(ink, text, (margin, baseline), (255,), _FONT, size, _WEIGHT)
    return ink[:, : end + margin].copy()


@cache
def _system_font(characters: frozenset[str]) -> str | None:
    """A font file for scripts that OpenCV's own font lacks."""
    if not characters:
        return None
    if finder := shutil.which("fc-match"):
        wanted = " ".join(f"{ord(one):x}" for one in sorted({*characters, *"0a."}))
        command = [finder, "--format=%{file}", f"sans:scalable=true:color=false:charset={wanted}"]
        return subprocess.run(command, capture_output=True, text=True).stdout or None
    return next((file for file in _WIDE_FONTS if Path(file).is_file()), None)


@lru_cache(maxsize=1024)
def chip(text: str, size: int, ink: Bgr, paper: Bgr) -> Array:
    shades = np.linspace(paper, ink, 256).round().astype(np.uint8)
    picture: Array = shades[coverage(text, size)]
    return picture


def paste(picture: Array, sprite: Array, x: int, y: int) -> None:
    """At a corner inside the picture; whatever does not fit is cut off."""
    area = picture[y : y + sprite.shape[0], x : x + sprite.shape[1]]
    area[:] = sprite[: area.shape[0], : area.shape[1]]

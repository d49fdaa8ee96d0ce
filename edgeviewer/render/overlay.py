"""Boxes, labels and a classifier's bars, drawn onto BGR pixels."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from edgeviewer.core.objects import Array, Mark, Outcome, Task
from edgeviewer.render import text
from edgeviewer.render.style import OUTCOME_COLOURS, Bgr, Style, bgr

_DARK, _WHITE = (24, 19, 16), (255, 255, 255)
_DASH = 5
_LABELS_SHARE, _FEW_LABELS = 0.2, 12  # more than a few labels may cover this much of the image
_SCREEN_SIDE = 1000  # an export's strokes look as they do with the image this large on screen

Rect = tuple[int, int, int, int]


class View(NamedTuple):
    """picture = image * zoom + offset. `unit` is picture pixels to a point of stroke or text."""

    zoom: float = 1
    offset: tuple[float, float] = (0, 0)
    unit: float = 1
    image_size: tuple[int, int] = (0, 0)

    @classmethod
    def for_export(cls, image: Array) -> "View":
        height, width = image.shape[:2]
        return cls(unit=max(1, max(width, height) / _SCREEN_SIDE), image_size=(width, height))

    def rect(self, box: tuple[float, float, float, float]) -> Rect:
        x1, y1, x2, y2 = (
            round(min(max(value * self.zoom + shift, -1e8), 1e8))
            for value, shift in zip(box, self.offset * 2, strict=True)
        )
        return x1, y1, x2, y2

    def pixels(self, points: float) -> int:
        return max(1, round(points * self.unit))


def draw(
    picture: Array,
    task: Task,
    marks: list[Mark],
    style: Style,
    view: View,
    selected: Mark | None = None,
) -> None:
    marks = [mark for mark in marks if style.shows(mark)]
    if task == "classify":
        _draw_bars(picture, marks, style, view)
        return
    height, width = picture.shape[:2]
    placed = [(mark, view.rect(mark.box)) for mark in marks]
    placed = [(m, r) for m, r in placed if r[0] < width and r[1] < height and r[2] > 0 and r[3] > 0]
    placed.sort(key=lambda one: one[0] != selected)
    for mark, rect in reversed(placed):
        stroke = view.pixels(style.line_width * (0.7 if mark.score is None else 1))
        if mark == selected or (style.fill and mark.score is not None):
            _tint(picture, rect, bgr(style.colour(mark)))
        if mark == selected:
            _outline(picture, _grown(rect, view.pixels(2)), _WHITE, view.pixels(2), 0)
        dash = view.pixels(_DASH) if mark.score is None else 0
        _outline(picture, rect, bgr(style.colour(mark)), stroke, dash)
    _draw_labels(picture, placed, style, view, selected)


def _grown(rect: Rect, by: int) -> Rect:
    return rect[0] - by, rect[1] - by, rect[2] + by, rect[3] + by


def _area(picture: Array, x1: int, y1: int, x2: int, y2: int) -> Array:
    return picture[max(y1, 0) : max(y2, 0), max(x1, 0) : max(x2, 0)]


def _tint(picture: Array, rect: Rect, colour: Bgr, share: float = 0.2) -> None:
    if (area := _area(picture, *rect)).size:
        cv2.transform(
            area, np.column_stack([np.eye(3) * (1 - share), np.multiply(colour, share)]), area
        )


def _outline(picture: Array, rect: Rect, colour: Bgr, stroke: int, dash: int) -> None:
    """Centred on the box's edge."""
    x1, y1, x2, y2 = _grown(rect, stroke // 2)
    line, period = _line(colour, dash, max(picture.shape[:2])), 2 * dash or 1
    across, down = line[-min(x1, 0) % period :], line[-min(y1, 0) % period :, None]
    for y in (y1, y2 - stroke):
        area = _area(picture, x1, y, x2, y + stroke)
        area[:] = across[: area.shape[1]]
    for x in (x1, x2 - stroke):
        area = _area(picture, x, y1, x + stroke, y2)
        area[:] = down[: len(area)]


@lru_cache(maxsize=64)
def _line(colour: Bgr, dash: int, length: int) -> Array:
    """Dashes alternate with dark, so they show on any ground."""
    gaps = np.arange(length + 2 * dash) % (2 * dash or 1) > dash
    return np.array([colour, _DARK], np.uint8).take(gaps.view(np.uint8), axis=0)


def _caption(mark: Mark, style: Style) -> str | None:
    name = text.shortened(mark.name)
    if mark.tag:
        is_quiet = mark.tag == "same" or (mark.tag == "moved" and mark.score is None)
        return None if is_quiet else f"{name} {mark.tag}"
    if mark.score is not None:
        return f"{name} {mark.score:.2f}"
    if not style.predictions or mark.outcome == Outcome.UNSCORED:
        return name
    return f"{name} missed" if mark.outcome == Outcome.MISSED else None


def _draw_labels(
    picture: Array, placed: list[tuple[Mark, Rect]], style: Style, view: View, selected: Mark | None
) -> None:
    """In order of importance. One with no free place is left out rather than drawn over another."""
    height, width = picture.shape[:2]
    taken = np.zeros((height, width), bool)
    # Labels keep to the image, as they must in an export.
    left, top, right, bottom = np.clip(
        view.rect((0, 0, *view.image_size)), 0, (width, height) * 2
    ).tolist()
    room, drawn = _LABELS_SHARE * (right - left) * (bottom - top), 0
    for mark, rect in placed:
        if room <= 0 and drawn >= _FEW_LABELS:
            break
        caption = _caption(mark, style) if style.labels else None
        if mark == selected:
            caption = _caption(mark, style) or text.shortened(mark.name)
        if not caption:
            continue
        colour = bgr(style.colour(mark))
        ink, paper = (colour, _DARK) if mark.score is None else (_DARK, colour)
        sprite = text.chip(caption, view.pixels(style.text_size), ink, paper)
        down, across = sprite.shape[:2]
        x1, y1, x2, y2 = _grown(rect, view.pixels(style.line_width) // 2)
        corners = [(x, y) for y in (y1 - down, y2) for x in (x1, x2 - across)]
        inside = [(x1, y1), (x1, y2 - down)] if x2 - x1 > across and y2 - y1 > 2 * down else []
        for x, y in (corners[0], *inside, *corners[1:]):
            x, y = max(left, min(x, right - across)), max(top, min(y, bottom - down))
            if not (spot := taken[y : y + down, x : x + across]).any():
                spot[:] = True
                text.paste(picture, sprite, x, y)
                room, drawn = room - spot.size, drawn + 1
                break


def _draw_bars(picture: Array, marks: list[Mark], style: Style, view: View) -> None:
    if not marks:
        return
    size, gap = view.pixels(style.text_size), view.pixels(3)
    captions = [
        f"{'Truth:' if m.score is None else f'{m.score:.0%}'}  {text.shortened(m.name)}"
        for m in marks
    ]
    inks = [text.coverage(caption, size) for caption in captions]
    width, step = max(view.pixels(150), *(ink.shape[1] for ink in inks)), inks[0].shape[0] + 2 * gap
    x, y = (max(0, round(shift)) + 3 * gap for shift in view.offset)
    _tint(picture, (x - gap, y - gap, x + width + gap, y + step * len(marks) + gap), _DARK, 0.82)
    for row, (mark, ink) in enumerate(zip(marks, inks, strict=True)):
        top, colour = y + row * step, bgr(OUTCOME_COLOURS[mark.outcome])
        area = _area(picture, x, top, x + ink.shape[1], top + ink.shape[0])
        share = ink[: area.shape[0], : area.shape[1], None] / 255
        area[:] = area * (1 - share) + share * (colour if mark.score is None else _WHITE)
        if mark.score is not None:
            length = max(1, round((width - 2 * gap) * min(max(mark.score, 0), 1)))
            _area(picture, x + gap, top + step - 2 * gap, x + gap + length, top + step - gap)[:] = (
                colour
            )

"""Height maps of the demo's machine parts, on a grid that spans -1..1.

A height of zero or less is empty space. Bolts resemble screws and washers resemble bearings on
purpose, so that the detector has something to get wrong.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.float32]
Shape = Callable[[Grid, Grid, np.random.Generator], Grid]


def _bevel(depth_inside: Grid, width: float, height: float) -> Grid:
    return height * np.sqrt(np.clip(depth_inside / width, 0, 1))


def _rod(x: Grid, y: Grid, start: float, end: float, radius: Grid | float) -> Grid:
    section = np.sqrt(np.clip(np.maximum(radius, 0) ** 2 - y**2, 0, None))
    return np.where((x > start) & (x < end), section, 0)


def _ring(radius: Grid, inner: float, outer: float, height: float) -> Grid:
    return _bevel(np.minimum(outer - radius, radius - inner), 0.09, height)


def bolt(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    radius = rng.uniform(0.12, 0.18)
    thread = np.where(x > rng.uniform(-0.4, 0.2), 0.018 * np.sin(x * 62 + y * 9), 0.01)
    head_inside = np.minimum(0.14 - np.abs(x + 0.76), radius * 1.85 - np.abs(y))
    head = _bevel(head_inside, 0.04, 0.3) * np.minimum(1, 1.45 - np.abs(y) / radius / 2)
    return np.maximum(_rod(x, y, -0.7, 0.92, radius + thread), head)


def screw(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    radius = rng.uniform(0.1, 0.15)
    taper = np.clip((0.95 - x) / rng.uniform(0.2, 0.5), 0, 1)
    shank = _rod(x, y, -0.7, 0.95, (radius + 0.03 * np.sin(x * 44 + y * 12)) * taper)
    return np.maximum(shank, _rod(x, y, -0.9, -0.66, radius + (-0.66 - x) * 0.75))


def nut(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    hexagon = np.maximum(np.abs(y), np.abs(x) * 0.866 + np.abs(y) * 0.5)
    radius = np.hypot(x, y)
    inside = np.minimum(0.82 - hexagon, (radius - rng.uniform(0.38, 0.48)) * 0.5)
    return _bevel(inside, 0.07, 0.3) * np.clip(1.9 - radius * 1.2, 0, 1)


def washer(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    return _ring(np.hypot(x, y), rng.uniform(0.3, 0.55), 0.94, 0.1)


def bearing(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    radius, balls = np.hypot(x, y), rng.integers(8, 13)
    along = (np.arctan2(y, x) * balls / (2 * np.pi) % 1 - 0.5) * 2 * np.pi * 0.62 / balls
    ball = 1.6 * np.sqrt(np.clip(0.135**2 - along**2 - (radius - 0.62) ** 2, 0, None))
    races = np.maximum(_ring(radius, 0.75, 0.95, 0.22), _ring(radius, 0.3, 0.49, 0.22))
    return np.maximum(np.maximum(races, ball), _ring(radius, 0.35, 0.9, 0.02))


def gear(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    radius, angle = np.hypot(x, y), np.arctan2(y, x)
    rim = 0.86 + 0.09 * np.clip(1.8 * np.sin(angle * rng.integers(10, 20)), -1, 1)
    inside = np.minimum(rim - radius, radius - rng.uniform(0.12, 0.2))
    if holes := rng.choice([0, 4, 5, 6]):
        along = (angle * holes / (2 * np.pi) % 1 - 0.5) * 2 * np.pi * 0.5 / holes
        inside = np.minimum(inside, np.hypot(along, radius - 0.5) - 0.12)
    recess = np.clip((0.2 - np.abs(radius - 0.5)) / 0.04, 0, 1)
    return _bevel(inside, 0.05, 0.16) * (1 - 0.4 * recess)


def spring(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    radius, pitch = rng.uniform(0.18, 0.3), rng.uniform(0.16, 0.26)
    arc = np.sqrt(np.clip(radius**2 - y**2, 0, None))
    coils = np.zeros_like(x)
    for lean, lift in ((1, 1.0), (-1, 0.3)):
        offset = (x + lean * y * pitch / (4 * radius) + lean * pitch / 4) % pitch - pitch / 2
        wire = np.sqrt(np.clip(0.045**2 - offset**2, 0, None))
        coils = np.maximum(coils, np.where((wire > 0) & (arc > 0), (wire + arc) * lift, 0))
    return np.where(np.abs(x) < 0.9, coils, 0)


def clip(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    gap = rng.uniform(0.16, 0.3)
    band = np.minimum(0.92 - np.hypot(x, y), np.hypot(x - 0.06, y) - 0.66)
    band = np.minimum(band, np.where(x > 0, np.abs(y) - gap, 1))
    from_lug = np.hypot(x - 0.66, np.abs(y) - gap - 0.17)
    return _bevel(np.minimum(np.maximum(band, 0.2 - from_lug), from_lug - 0.07), 0.05, 0.08)


def swarf(x: Grid, y: Grid, rng: np.random.Generator) -> Grid:
    """A metal shaving or an offcut: clutter that carries no label."""
    curl = y - rng.uniform(0, 0.35) * np.sin(x * rng.uniform(2, 8) + rng.uniform(0, 6))
    return _rod(x, curl, -0.8, 0.8, rng.uniform(0.04, 0.13))


# Shape, and the range of its longest side in pixels.
PARTS: dict[str, tuple[Shape, int, int]] = {
    "bolt": (bolt, 44, 190),
    "screw": (screw, 36, 150),
    "nut": (nut, 18, 76),
    "washer": (washer, 16, 84),
    "bearing": (bearing, 30, 130),
    "gear": (gear, 44, 200),
    "spring": (spring, 44, 160),
    "clip": (clip, 20, 80),
}

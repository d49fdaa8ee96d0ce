"""How far one tensor is from its reference, summed over any number of inputs."""

import math
from dataclasses import dataclass

import numpy as np

from edgeviewer.core.objects import Array


@dataclass
class Distance:
    """`fault` is set once the two cannot be compared; the figures then mean nothing."""

    product: float = 0
    signal: float = 0
    tested: float = 0
    noise: float = 0
    largest_error: float = 0
    rows: int = 0
    same_peak: int = 0
    fault: str = ""

    def add(self, tested: Array, reference: Array) -> None:
        if tested.shape != reference.shape:
            self.fault = (
                f"its shape is {list(tested.shape)}, the reference's {list(reference.shape)}"
            )
        elif not (np.isfinite(tested).all() and np.isfinite(reference).all()):
            self.fault = (
                f"{'the reference' if np.isfinite(tested).all() else 'it'} holds NaN or infinity"
            )
        elif tested.size:
            # In float64: integers would wrap round, and float16 overflow.
            ours, theirs = (np.atleast_1d(one).astype(np.float64) for one in (tested, reference))
            error = ours - theirs
            self.product += float(np.vdot(ours, theirs))
            self.signal += float(np.vdot(theirs, theirs))
            self.tested += float(np.vdot(ours, ours))
            self.noise += float(np.vdot(error, error))
            self.largest_error = max(self.largest_error, float(np.abs(error).max()))
            self.rows += ours.size // ours.shape[-1]
            self.same_peak += int((ours.argmax(axis=-1) == theirs.argmax(axis=-1)).sum())

    @property
    def problem(self) -> str:
        return self.fault or ("" if self.rows else "it is empty")

    @property
    def similarity(self) -> float:
        """The cosine. Two all-zero tensors agree; one of them agrees with nothing else."""
        if self.problem:
            return math.nan
        if not self.noise:
            return 1.0
        lengths = math.sqrt(self.signal) * math.sqrt(self.tested)
        return min(self.product / lengths, 1) if lengths else 0.0

    @property
    def sqnr(self) -> float:
        """The power of the reference over the power of the error."""
        return math.nan if self.problem else self.signal / self.noise if self.noise else math.inf

    @property
    def sqnr_db(self) -> float:
        return 10 * math.log10(self.sqnr) if self.sqnr else -math.inf

    @property
    def pixel_accuracy(self) -> float:
        """How often the largest value along the last axis is in the same place."""
        return math.nan if self.problem else self.same_peak / self.rows


class Drift:
    """Error over signal for each channel, then their mean.

    A whole tensor's ratio follows its largest channels, and hides those that were rounded away.
    """

    def __init__(self) -> None:
        self._signal: Array | float = 0.0
        self._noise: Array | float = 0.0

    def add(self, tested: Array, reference: Array, channels_last: bool) -> None:
        shape = reference.shape
        if len(shape) == 4:
            axis = 3 if channels_last else 1
        else:  # in a head's table, the attributes are fewer than the candidates
            axis = 1 + int(shape[2] < shape[1]) if len(shape) == 3 else 0
        ours, theirs = (
            np.moveaxis(np.atleast_1d(one).astype(np.float32), axis, 0).reshape(
                shape[axis] if len(shape) > 2 else 1, -1
            )
            for one in (tested, reference)
        )
        if np.shape(self._signal) in ((), (len(theirs),)):
            with np.errstate(invalid="ignore", over="ignore"):
                self._signal = self._signal + np.square(theirs).sum(axis=1, dtype=np.float64)
                self._noise = self._noise + np.square(ours - theirs).sum(axis=1, dtype=np.float64)

    @property
    def value(self) -> float:
        """From 0 for identical to 1 for nothing in common."""
        signal, noise = np.atleast_1d(self._signal, self._noise)
        ratios = np.nan_to_num(noise / np.maximum(signal + noise, 1e-30), nan=1)
        return float(np.sqrt(ratios.mean()))


def aligned(tested: Array, reference: Array) -> Array:
    """`tested` in the reference's shape, where they differ only in layout or in axes of one."""
    swaps = {4: ((0, 3, 1, 2), (0, 2, 3, 1)), 3: ((0, 2, 1),)}.get(tested.ndim, ())
    for choice in (tested, *map(tested.transpose, swaps)):
        if choice.squeeze().shape == reference.squeeze().shape:
            return choice.reshape(reference.shape)
    return tested

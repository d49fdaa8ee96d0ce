"""The range over which each tensor's 256 levels are spread."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.session import Tensor, Tensors

Range = tuple[float, float]

_BINS, _LEVELS = 1024, 255
_SIGMOID_REACH, _SILU_REACH = 10, 7
# Rounding errors cancel each other; clipping is all one way, and hits what stands out.
_CLIPPING_WEIGHT = 10
_SHARES = np.linspace(0.1, 1, 37)


def narrowed(
    graph: Any, extremes: dict[str, Range], samples: Iterable[Tensors]
) -> dict[str, Range]:
    """Hidden tensors give up their rare extremes where that lowers the squared error.

    Those past the last weights keep theirs: there, the rare high value is the detection.
    """
    ranges, flat = dict(extremes), _beyond_which_flat(graph)
    for name in flat.keys() & ranges.keys():
        low, high = np.clip(ranges[name], *flat[name]).tolist()
        ranges[name] = (low, high)
    hidden = {
        name
        for name in onnx_file.before_weights(graph) & ranges.keys()
        if ranges[name][1] > ranges[name][0]
    }
    counts: dict[str, Tensor] = defaultdict(lambda: np.zeros(_BINS, np.int64))
    for tensors in samples:
        for name in hidden & tensors.keys():
            low, high = ranges[name]
            bins = ((tensors[name].ravel() - low) * (_BINS / (high - low))).clip(0, _BINS - 1)
            counts[name] += np.bincount(bins.astype(np.intp), minlength=_BINS)
    return ranges | {name: least_error(one, ranges[name]) for name, one in counts.items()}


def least_error(counts: Tensor, extent: Range) -> Range:
    edges = np.linspace(*extent, len(counts) + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    lows, highs = min(extent[0], 0) * _SHARES, max(extent[1], 0) * _SHARES
    cut_below = np.square(np.maximum(lows[:, None] - centres, 0)) @ counts
    cut_above = np.square(np.maximum(centres - highs[:, None], 0)) @ counts
    rounding = np.square((highs - lows[:, None]) / _LEVELS) / 12 * counts.sum()
    low, high = np.unravel_index(
        (_CLIPPING_WEIGHT * (cut_below[:, None] + cut_above) + rounding).argmin(), rounding.shape
    )
    return float(lows[low]), float(highs[high])


def _beyond_which_flat(graph: Any) -> dict[str, Range]:
    """A sigmoid is flat far from zero, and SiLU far below it, so levels spent there are wasted."""
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    found: dict[str, Range] = {}
    for name in readers.keys() - {one.name for one in graph.output}:
        kinds = {node.op_type: node for node in readers[name]}
        if kinds.keys() == {"Sigmoid"}:
            found[name] = (-_SIGMOID_REACH, _SIGMOID_REACH)
        elif (
            len(readers[name]) == 2
            and kinds.keys() == {"Sigmoid", "Mul"}
            and kinds["Sigmoid"].output[0] in kinds["Mul"].input
        ):
            found[name] = (-_SILU_REACH, np.inf)
    return found

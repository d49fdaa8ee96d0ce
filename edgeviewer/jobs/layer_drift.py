"""Following the error through a graph, and dumping the tensors inside it."""

import io
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np

from edgeviewer.core.errors import NoLayersError
from edgeviewer.core.files import write_bytes
from edgeviewer.core.objects import Array
from edgeviewer.datasets.tensor_files import file_name
from edgeviewer.metrics.tensors import Distance, Drift, aligned
from edgeviewer.runs.validation import Histogram, LayerCheck
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.session import Tensors

_BINS = 64


class LayerTracker:
    """Tensors are paired by name, which quantisers and converters keep."""

    def __init__(self, reference_model: Path, channels_last: bool) -> None:
        self._model, self._channels_last = reference_model, channels_last
        self._distances: dict[str, Distance] = defaultdict(Distance)
        self._drifts: dict[str, Drift] = defaultdict(Drift)
        self._histograms: dict[str, Histogram] = {}

    def add(self, tested: Tensors, reference: Tensors) -> None:
        tested = _with_fused_renamed(tested, reference)
        for name, theirs in reference.items():
            if name in tested and theirs.dtype.kind == "f" and theirs.size > 1:
                ours = aligned(tested[name], theirs)
                if ours.shape == theirs.shape:
                    self._distances[name].add(ours, theirs)
                    self._drifts[name].add(ours, theirs, self._channels_last)
                    if name not in self._histograms:
                        self._histograms[name] = _histogram(ours, theirs)

    def result(self) -> list[LayerCheck]:
        if len(self._drifts) < 2:
            fix = "Compare a model with its own quantised or converted form."
            raise NoLayersError(
                self._model, "shares no inner tensor names with the model under test", fix
            )
        drift = {name: one.value for name, one in self._drifts.items()}
        origins = self._origins(drift)
        return [
            LayerCheck(
                name,
                layer,
                kind,
                drift[name],
                drift[name] - inherited,
                self._distances[name],
                self._histograms[name],
            )
            for name in drift
            for layer, kind, inherited in [origins[name]]
        ]

    def _origins(self, drift: dict[str, float]) -> dict[str, tuple[str, str, float]]:
        """Each tensor's layer, its kind, and the most drift among its inputs."""
        earlier = [0.0, *drift.values()]
        found = {name: (name, "", before) for name, before in zip(drift, earlier, strict=False)}
        if (
            self._model.suffix.lower() == ".onnx"
        ):  # otherwise the tensor before it stands for its inputs
            carried: dict[str, float] = {}
            for node in onnx_file.computed_nodes(onnx_file.load(self._model, weights=False).graph):
                inherited = max(carried.get(name, 0) for name in node.input)
                for name in node.output:
                    carried[name] = drift.get(name, inherited)
                    found[name] = (node.name or name, node.op_type, inherited)
        return found


def _with_fused_renamed(tested: Tensors, reference: Tensors) -> Tensors:
    """A runtime that folds an activation into the layer before it may keep that layer's name."""
    renamed = dict(tested)
    for name, following in pairwise(reference):
        if name in tested and following not in tested:
            before, after = reference[name], reference[following]
            ours = aligned(tested[name], before)
            comparable = ours.shape == before.shape == after.shape and after.dtype.kind == "f"
            if comparable and np.abs(ours - after).sum() < np.abs(ours - before).sum():
                renamed[following] = renamed.pop(name)
    return renamed


def _histogram(tested: Array, reference: Array) -> Histogram:
    ours, theirs = (one[np.isfinite(one)].astype(np.float64) for one in (tested, reference))
    low, high = (
        min(ours.min(initial=0), theirs.min(initial=0)),
        max(ours.max(initial=0), theirs.max(initial=0)),
    )
    (counts, edges), (others, _) = (
        np.histogram(one, _BINS, (low, max(high, low + 1e-9))) for one in (ours, theirs)
    )
    return Histogram(edges, counts, others)


def dump(tensors: Tensors, folder: Path, as_text: bool) -> None:
    """Text has the shape on its first line, and a line for each run of the last axis."""
    taken: set[str] = set()
    for position, (name, tensor) in enumerate(tensors.items()):
        stem = file_name(name)[-200:]
        stem = f"{stem}_{position}" if stem.casefold() in taken else stem
        taken.add(stem.casefold())
        buffer = io.BytesIO()
        if as_text:
            rows = tensor.reshape(-1, tensor.shape[-1] if tensor.ndim and tensor.size else 1)
            np.savetxt(
                buffer, rows, "%.9g", header=f"{name} {list(tensor.shape)}", encoding="utf-8"
            )
        else:
            np.save(buffer, tensor)
        write_bytes(
            folder / f"{stem}.{'txt' if as_text else 'npy'}", buffer.getbuffer(), overwrite=True
        )

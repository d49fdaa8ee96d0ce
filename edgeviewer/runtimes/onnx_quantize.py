"""ONNX Runtime's quantiser, calibrated once and then asked for any subset of the layers."""

import logging
import math
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np

from edgeviewer.core.backend import Backend
from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.opening import open_session
from edgeviewer.runtimes.ranges import narrowed
from edgeviewer.runtimes.session import Tensors, blamed_on

Variant = Literal["int8", "qnn", "fp16"]

_QUANTISED = ("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear", "QLinearConv")
_PER_CHANNEL_OPSET = 13
TAIL = "the output decoding"


class _Reader:
    def __init__(self, feeds: Iterator[Tensors]) -> None:
        self._feeds = feeds

    def get_next(self) -> Tensors | None:
        return next(self._feeds, None)


def layers_of(graph: Any) -> dict[str, list[str]]:
    """Each node with weights, and the nodes that follow from it before the next such.

    Runtimes fuse these, so they are quantised together. What follows the last weights is one layer.
    """
    nodes, feeds_weights = onnx_file.computed_nodes(graph), onnx_file.before_weights(graph)
    layers: dict[str, list[str]] = {}
    layer_of: dict[str, tuple[int, str]] = {}
    for position, node in enumerate(nodes):
        earlier = [layer_of[name] for name in node.input if name in layer_of]
        owner = (
            (position, node.name)
            if node.op_type in onnx_file.WEIGHTED or not earlier
            else max(earlier)
        )
        if node.op_type not in onnx_file.WEIGHTED and not feeds_weights.intersection(node.output):
            owner = (position, TAIL)
        layer_of |= dict.fromkeys(node.output, owner)
        layers.setdefault(owner[1], []).append(node.name)
    return layers


class Quantiser:
    def __init__(
        self,
        model: Path,
        variant: Variant,
        scratch: Path,
        shapes: dict[str, Any],
        libraries: tuple[str, ...] = (),
    ) -> None:
        import onnx

        logging.disable(logging.WARNING)  # advice on pre-processing, which would rename tensors
        self._model, self._variant = model, variant
        self._libraries = libraries
        self._source, self._ranges = scratch / "float.onnx", scratch / "ranges.json"
        loaded = onnx_file.load(model, shapes)
        if any(node.op_type in _QUANTISED for node in loaded.graph.node):
            raise EdgeviewerError(model, "is already quantised", "Start from the float model.")
        with self._explained():
            if (
                next(one.version for one in loaded.opset_import if one.domain in ("", "ai.onnx"))
                < _PER_CHANNEL_OPSET
            ):
                metadata = list(loaded.metadata_props)
                loaded = onnx.version_converter.convert_version(loaded, _PER_CHANNEL_OPSET)
                onnx.helper.set_model_props(loaded, {one.key: one.value for one in metadata})
            _tidy(loaded.graph)
            onnx.save(loaded, self._source)
        self._graph, self.layers = loaded.graph, layers_of(loaded.graph)

    @property
    def weight_counts(self) -> dict[str, int]:
        """For each layer."""
        stored = {one.name: math.prod(one.dims) for one in self._graph.initializer}
        read = {
            node.name: sum(stored.get(one, 0) for one in node.input) for node in self._graph.node
        }
        return {layer: sum(read[node] for node in nodes) for layer, nodes in self.layers.items()}

    def _explained(self) -> Any:
        return blamed_on(
            self._model, "cannot be quantised", "Simplify it, or export it at opset 17."
        )

    def calibrate(self, feeds: Callable[[], Iterator[Tensors]], scratch: Path) -> None:
        """ONNX Runtime finds each tensor's extremes; they are then narrowed to what is worth a
        level."""
        if self._variant == "fp16":
            return
        from onnxruntime.quantization import calibrate

        with self._explained():
            found = self._extremes(feeds(), scratch)
        extremes = {name: (found[name].lowest.item(), found[name].highest.item()) for name in found}
        session = open_session(self._source, Backend("onnxruntime", libraries=self._libraries))
        for name, ends in narrowed(
            self._graph, extremes, map(session.intermediates, feeds())
        ).items():
            low, high = (
                np.full_like(old, end)
                for old, end in zip(found[name].range_value, ends, strict=True)
            )
            found[name] = calibrate.TensorData(lowest=low, highest=high)
        calibrate.save_tensors_data(found, self._ranges)

    def _extremes(self, feeds: Iterator[Tensors], scratch: Path) -> Any:
        """Run ONNX Runtime's calibrator. Left alone, it would open the model without libraries."""
        import onnxruntime
        from onnxruntime.quantization.calibrate import MinMaxCalibrater

        calibrator = MinMaxCalibrater(self._source, augmented_model_path=str(scratch))
        calibrator.augment_graph()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        for library in self._libraries:
            options.register_custom_ops_library(library)
        calibrator.infer_session = onnxruntime.InferenceSession(
            scratch, options, ["CPUExecutionProvider"]
        )
        calibrator.collect_data(_Reader(feeds))
        return calibrator.compute_data()

    def build(self, target: Path, in_float: Collection[str]) -> None:
        """Nodes that belong to no layer, such as those that build a grid, stay in float."""
        chosen = {node for layer in self.layers.keys() - in_float for node in self.layers[layer]}
        excluded = [node.name for node in self._graph.node if node.name not in chosen]
        self._build(target, excluded)

    def _build(self, target: Path, excluded: list[str]) -> None:
        import onnx
        from onnxruntime import quantization
        from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config
        from onnxruntime.transformers import float16

        with self._explained():
            if self._variant == "fp16":
                halved = float16.convert_float_to_float16(
                    onnx.load(self._source), keep_io_types=True, node_block_list=excluded
                )
                quantization.onnx_model.ONNXModel(halved).save_model_to_file(
                    target
                )  # sorts the new casts in
                return
            # Unsigned activations with signed weights is the pair that x86 and Arm have kernels
            # for.
            options: dict[str, Any] = {
                "activation_type": quantization.QuantType.QUInt8,
                "weight_type": quantization.QuantType.QInt8,
                "per_channel": True,
            }
            if self._variant == "qnn":
                config = get_qnn_qdq_config(
                    self._source, _Reader(iter(())), nodes_to_exclude=excluded, **options
                )
                options |= {
                    "op_types_to_quantize": sorted(config.op_types_to_quantize),
                    "extra_options": config.extra_options,
                }
            quantization.quantize_static(
                self._source,
                target,
                _Reader(iter(())),
                nodes_to_exclude=excluded,
                calibration_cache_path=self._ranges,
                **options,
            )
            built = onnx.load(target)
            del built.graph.value_info[:]
            onnx.save(built, target)


def _tidy(graph: Any) -> None:
    """The quantiser picks nodes by name, and takes only initialisers for weights."""
    taken, aliases, nodes = set(), dict[str, str](), []
    constants = {one.name for one in graph.initializer}
    outputs = {one.name for one in graph.output}
    for node in graph.node:
        node.input[:] = [aliases.get(name, name) for name in node.input]
        if (
            node.op_type == "Identity"
            and node.input[0] in constants
            and node.output[0] not in outputs
        ):
            aliases[node.output[0]] = node.input[0]
        elif (
            node.op_type == "Constant"
            and node.attribute[0].name == "value"
            and node.output[0] not in outputs
        ):
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
        else:
            if not node.name or node.name in taken:
                node.name = f"{node.op_type} {node.output[0]}"
            taken.add(node.name)
            nodes.append(node)
    inputs = [one for one in graph.input if one.name not in constants]
    for field, kept in ((graph.node, nodes), (graph.input, inputs)):
        del field[:]
        field.extend(kept)

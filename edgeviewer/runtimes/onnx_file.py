"""Reading and editing ONNX graphs. The onnx package is slow to import, so each use asks for it."""

import mmap
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from edgeviewer.core.errors import EdgeviewerError, reading
from edgeviewer.core.files import absolute
from edgeviewer.runtimes.native import free_where_unset
from edgeviewer.runtimes.session import Shape, TensorInfo, Tensors, blamed_on

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_LOCATION_KEY = b"\x0a\x08location"  # how protobuf spells the key of a tensor's external file


def mentions(model: Path, spellings: Iterable[bytes]) -> bool:
    """Search the file's bytes, which spares most models the import of onnx."""
    with reading(model), model.open("rb") as file:
        if not model.stat().st_size:
            return False
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return any(content.find(spelling) >= 0 for spelling in spellings)


def tensors_in(message: Any) -> Iterator[Any]:
    """Yield every stored tensor, also those of attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type and field.message_type.name != "ValueInfoProto":
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from tensors_in(part)


def external_weights(model: Path) -> list[Path]:
    """Return the files in which the graph says that its weights are."""
    if not mentions(model, [_LOCATION_KEY]):
        return []
    locations = {
        entry.value
        for tensor in tensors_in(load(model, weights=False))
        if tensor.data_location == tensor.EXTERNAL
        for entry in tensor.external_data
        if entry.key == "location"
    }
    folder = absolute(model).parent
    files = sorted({absolute(folder / location) for location in locations})
    for path in files:
        if not path.is_relative_to(folder):
            cause = f"takes weights from {path}, outside its own folder"
            raise EdgeviewerError(model, cause, "Export it again with its weights beside it.")
    return files


def load(model: Path, shapes: dict[str, Shape] | None = None, weights: bool = True) -> Any:
    import onnx

    with blamed_on(model, "is not a readable ONNX model", "Export it again."):
        loaded = onnx.load(model, "protobuf", weights)
        if not loaded.graph.node:
            raise ValueError("it has no nodes")
    if shapes:
        for value in loaded.graph.input:
            dimensions = value.type.tensor_type.shape.dim
            for axis, size in enumerate(shapes.get(value.name, ())):
                if size:
                    dimensions[axis].dim_value = size
                else:
                    dimensions[axis].dim_param = f"free{axis}"
        del loaded.graph.value_info[:]
        for value in loaded.graph.output:
            for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
                dimension.dim_param = f"{value.name}{axis}"
    return loaded


def reshaped(model: Path, shapes: dict[str, Shape]) -> bytes:
    return bytes(load(model, shapes).SerializeToString())


def describe(model: Path) -> tuple[list[TensorInfo], list[TensorInfo], dict[str, str]]:
    """Inputs, outputs and metadata."""
    import onnx

    loaded = load(model, weights=False)
    constants = {one.name for one in loaded.graph.initializer}

    def described(values: Any) -> list[TensorInfo]:
        return [
            TensorInfo(
                one.name,
                free_where_unset(size.dim_value for size in one.type.tensor_type.shape.dim),
                onnx.helper.tensor_dtype_to_np_dtype(one.type.tensor_type.elem_type or 1).name,
            )
            for one in values
            if one.name not in constants
        ]

    metadata = {one.key: one.value for one in loaded.metadata_props}
    return described(loaded.graph.input), described(loaded.graph.output), metadata


def pool_strided_slices(graph: Any) -> None:
    """Every nth row or column, as in YOLOX's first layer, becomes a pooling with that stride.

    ncnn has no strided slice.
    """
    from onnx import helper, numpy_helper

    constants = {one.name: one for one in graph.initializer}
    constants |= {
        node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
    }
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if (
            node.op_type != "Slice"
            or len(node.input) < 5
            or not constants.keys() >= set(node.input[3:])
        ):
            continue
        axes, steps = (numpy_helper.to_array(constants[name]).tolist() for name in node.input[3:])
        if max(steps) > 1 and min(steps) > 0 and set(axes) <= {2, 3}:
            strides = [dict(zip(axes, steps, strict=True)).get(axis, 1) for axis in (2, 3)]
            result, node.output[0] = node.output[0], f"{node.output[0]} unstrided"
            del node.input[4]
            nodes.append(
                helper.make_node(
                    "MaxPool", node.output, [result], kernel_shape=[1, 1], strides=strides
                )
            )
    del graph.node[:]
    graph.node.extend(nodes)


def computed_nodes(graph: Any) -> list[Any]:
    """Those that depend on the input's values, in order."""
    reached, nodes = {one.name for one in graph.input} - {one.name for one in graph.initializer}, []
    for node in graph.node:
        if node.op_type != "Shape" and reached.intersection(node.input):
            reached.update(node.output)
            nodes.append(node)
    return nodes


def before_weights(graph: Any) -> set[str]:
    """The tensors that still have a layer with weights ahead of them."""
    found = set[str]()
    for node in reversed(computed_nodes(graph)):
        if node.op_type in WEIGHTED or found.intersection(node.output):
            found.update(node.input)
    return found


def with_every_output(model: Path, shapes: dict[str, Shape]) -> bytes:
    loaded = load(model, shapes)
    graph = loaded.graph
    names = [
        name
        for node in computed_nodes(graph)
        if node.op_type != "QuantizeLinear"
        for name in node.output
        if name
    ]
    finals = [one.name for one in graph.output]
    del graph.output[:]
    for name in dict.fromkeys(names + finals):
        graph.output.add().name = name
    return bytes(loaded.SerializeToString())


@lru_cache(maxsize=8)
def _float_names(model: Path, modified: int) -> dict[str, str]:
    """For each dequantised tensor, the tensor that was quantised to make it."""
    graph = load(model, weights=False).graph
    quantised = {
        node.output[0]: node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"
    }
    finals = {one.name for one in graph.output}
    return {
        node.output[0]: quantised[node.input[0]]
        for node in graph.node
        if node.op_type == "DequantizeLinear"
        and node.input[0] in quantised
        and node.output[0] not in finals
    }


def as_float_graph(tensors: Tensors, model: Path) -> Tensors:
    """A quantised tensor under the name that it has in the float model, and with its rounding."""
    names = _float_names(model, model.stat().st_mtime_ns)
    return {names.get(name, name): tensor for name, tensor in tensors.items()}

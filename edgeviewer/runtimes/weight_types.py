"""The number type in which a model's file holds its weights, whichever runtime runs it."""

import math
import re
import struct
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.flatbuffer import Table

_LEAST_SHARE = 0.1  # of the weights; a few small tables of another type say nothing
_SHORT_NAMES = {"float16": "f16", "bfloat16": "bf16", "uint8": "int8", "uint4": "int4"}
_NARROW = ("int4", "int8", "f8", "f16", "bf16")

_TFLITE_TYPES = {1: "f16", 3: "int8", 9: "int8", 17: "int4"}
_OPENVINO_TYPES = {"i8": "int8", "u8": "int8", "i4": "int4", "u4": "int4"}
_MNN_CONVOLUTION, _MNN_HALF = 9, 3

# How a graph's bytes spell a quantised operator, or the start of a float16 or bfloat16 tensor.
_ONNX_HINTS = (
    b"QuantizeLinear",
    b"quantizeLinear",
    b"QLinear",
    b"Integer",
    b"MatMulNBits",
    b"\x10\x0aB",
    b"\x10\x0a*",
    b"\x10\x10B",
)


def weight_type(model: Path) -> str:
    """Return a name such as int8 or f16; nothing for float32, or where the format does not tell."""
    reader = _READERS.get(model.suffix.lower())
    # The runtime has loaded the file, so a layout that is new to us is no reason to fail.
    with suppress(EdgeviewerError, struct.error, IndexError):
        counts = reader(model) if reader else Counter()
        for name in _NARROW:
            if counts[name] and counts[name] >= _LEAST_SHARE * counts.total():
                return name
    return ""


def _of_onnx(model: Path) -> Counter[str]:
    if not onnx_file.mentions(model, _ONNX_HINTS):
        return Counter()
    import onnx

    graph = onnx_file.load(model, weights=False).graph
    rounded = {node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    counts = Counter[str]()
    for tensor in onnx_file.tensors_in(graph):
        name = onnx.TensorProto.DataType.Name(tensor.data_type).lower()
        if tensor.name in rounded:  # as training with quantisation leaves them
            name = "int8"
        elif name.startswith("float8"):
            name = "f8"
        counts[_SHORT_NAMES.get(name, name)] += math.prod(tensor.dims)
    return counts


def _of_tflite(model: Path) -> Counter[str]:
    root = Table(read_bytes(model))
    buffers = root.children(4)
    counts = Counter[str]()
    for tensor in root.children(2)[0].children(0):
        buffer = buffers[tensor.number(2, "I")]
        is_constant = buffer.blob(0) or buffer.number(2, "Q")
        if is_constant:
            name = _TFLITE_TYPES.get(tensor.number(1, "b"), "other")
            counts[name] += math.prod(tensor.numbers(0, "i"))
    return counts


def _of_openvino(model: Path) -> Counter[str]:
    text = read_bytes(model).decode(errors="replace")
    if 'type="FakeQuantize"' in text:
        return Counter(["int8"])
    counts = Counter[str]()
    for name, size in re.findall(r'<data element_type="(\w+)"[^>]* size="(\d+)"', text):
        counts[_OPENVINO_TYPES.get(name, name)] += int(size)
    return counts


def _of_ncnn(model: Path) -> Counter[str]:
    """Count layers. A layer's parameter 8 says that it has scales for int8."""
    text = read_bytes(model).decode(errors="replace")
    layers = re.findall(r"(?m)^(?:Convolution|InnerProduct).*", text)
    return Counter("int8" if re.search(r" 8=[1-9]", layer) else "other" for layer in layers)


def _of_mnn(model: Path) -> Counter[str]:
    """Count convolutions, each of which says whether its weights are packed."""
    counts = Counter[str]()
    for operator in Table(read_bytes(model)).children(3):
        settings = operator.child(2)
        if settings and operator.number(1, "B") == _MNN_CONVOLUTION:
            packed = settings.child(3)
            if packed and packed.number(2, "i") == _MNN_HALF:
                counts["f16"] += 1
            else:
                counts["int8" if packed or settings.child(4) else "other"] += 1
    return counts


_READERS: dict[str, Callable[[Path], Counter[str]]] = {
    ".onnx": _of_onnx,
    ".tflite": _of_tflite,
    ".xml": _of_openvino,
    ".param": _of_ncnn,
    ".mnn": _of_mnn,
}

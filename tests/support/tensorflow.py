import flatbuffers
import pytest


def scaling_model(path, dtype):
    """x + x on a [1, 8, 8, 3] image in 0..1, in float or quantised."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")

    def tensor(name, scale):
        zero = {"uint8": 0, "int8": -128}.get(dtype)
        quantisation = (
            None
            if zero is None
            else schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero])
        )
        return schema.TensorT(
            shape=[1, 8, 8, 3],
            type=getattr(schema.TensorType, dtype.upper()),
            name=name,
            quantization=quantisation,
        )

    add = schema.OperatorT(
        inputs=[0, 0],
        outputs=[1],
        builtinOptionsType=schema.BuiltinOptions.AddOptions,
        builtinOptions=schema.AddOptionsT(),
    )
    graph = schema.SubGraphT(
        tensors=[tensor("x", 1 / 255), tensor("y", 2 / 255)],
        inputs=[0],
        outputs=[1],
        operators=[add],
    )
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT()],
        subgraphs=[graph],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def doubling_graph(path):
    """The same as a TensorFlow frozen graph, in protobuf's wire format."""

    def field(number, content):
        content = content.encode() if isinstance(content, str) else content
        return bytes([number << 3 | 2, len(content)]) + content

    def attribute(name, value):
        return field(5, field(1, name) + field(2, value))

    float32 = bytes([6 << 3, 1])
    shape = field(7, b"".join(field(2, bytes([1 << 3, size])) for size in (1, 8, 8, 3)))
    image = (
        field(1, "x")
        + field(2, "Placeholder")
        + attribute("dtype", float32)
        + attribute("shape", shape)
    )
    doubled = field(1, "y") + field(2, "AddV2") + field(3, "x") * 2 + attribute("T", float32)
    path.write_bytes(field(1, image) + field(1, doubled))
    return path

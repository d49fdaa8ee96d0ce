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

"""Tiny ONNX models, and real ones with a mistake built in."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeviewer.core.backend import Backend
from edgeviewer.models.labels import map_classes
from edgeviewer.models.pipeline import Pipeline
from edgeviewer.models.recognise import recognise
from edgeviewer.runtimes.interpreters import interpreter_for
from edgeviewer.runtimes.onnx_file import computed_nodes
from edgeviewer.runtimes.opening import open_session


def save_graph(path, nodes, inputs, outputs, constants=None, metadata=None):
    """`inputs` and `outputs` map names to (dtype, shape)."""

    def declared(tensors):
        return [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for name, (dtype, shape) in tensors.items()
        ]

    weights = [
        numpy_helper.from_array(np.asarray(value), name)
        for name, value in (constants or {}).items()
    ]
    graph = helper.make_graph(nodes, "test", declared(inputs), declared(outputs), weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in (metadata or {}).items()})
    onnx.save(model, path)
    return path


def stub(path, outputs, shape=(1, 3, 64, 64), dtype="float32", more_inputs=None, **metadata):
    """A model that gives `outputs` whatever it is shown."""
    outputs = outputs if isinstance(outputs, dict) else {"output": outputs}
    arrays = {name: np.asarray(value) for name, value in outputs.items()}
    arrays = {
        name: one.astype(np.float32) if one.dtype.kind == "f" else one
        for name, one in arrays.items()
    }
    return save_graph(
        path,
        [helper.make_node("Identity", [f"{name} value"], [name]) for name in arrays],
        {"image": (dtype, shape), **(more_inputs or {})},
        {name: (one.dtype, one.shape) for name, one in arrays.items()},
        {f"{name} value": one for name, one in arrays.items()},
        metadata,
    )


def grey(width, height):
    return np.full((height, width, 3), 128, np.uint8)


def detect(model, images=None, classes=(), least=0.3, backend="", **stated):
    """The spec, and for the first image (or each of a list) its (class, score, box) rows."""
    batch = images if isinstance(images, list) else [grey(64, 64) if images is None else images]
    session = open_session(model, Backend.parse(backend, threads=1))
    spec = recognise(session, stated, batch[:1], classes, allow_code=True).spec
    pipeline, mapping = Pipeline(session, spec, allow_code=True), map_classes(spec, classes)
    results = []
    for decoded in pipeline.decode(batch):
        found = pipeline.finish(decoded, mapping)
        rows = zip(
            found.labels, found.scores.round(2).tolist(), found.boxes.round(1).tolist(), strict=True
        )
        results.append(
            [(mapping.names[label], score, box) for label, score, box in rows if score >= least]
        )
    return spec, results if isinstance(images, list) else results[0]


def with_input_change(source, path, *, swap=False, times=1.0, plus=0.0):
    """The model, now wanting x such that `x * times + plus`, perhaps reversed, is its old input."""
    model = onnx.load(source)
    name = model.graph.input[0].name
    for node in model.graph.node:
        node.input[:] = ["changed" if one == name else one for one in node.input]
    constants = {
        "order": np.array([2, 1, 0] if swap else [0, 1, 2]),
        "times": np.reshape(np.float32(times), (1, -1, 1, 1)),
        "plus": np.reshape(np.float32(plus), (1, -1, 1, 1)),
    }
    nodes = [
        helper.make_node("Mul", [name, "times"], ["scaled"]),
        helper.make_node("Add", ["scaled", "plus"], ["shifted"]),
        helper.make_node("Gather", ["shifted", "order"], ["changed"], axis=1)
        if swap
        else helper.make_node("Identity", ["shifted"], ["changed"]),
        *model.graph.node,
    ]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(
        numpy_helper.from_array(value, key) for key, value in constants.items()
    )
    onnx.save(model, path)
    return path


def with_rows_mixed(source, path, change):
    """A [1, attributes, cells] model, its attributes mixed by what `change` does to an identity."""
    model = onnx.load(source)
    output = model.graph.output[0]
    matrix = np.eye(output.type.tensor_type.shape.dim[1].dim_value, dtype=np.float32)
    change(matrix)
    model.graph.initializer.append(numpy_helper.from_array(matrix, "mix"))
    model.graph.node.append(helper.make_node("MatMul", ["mix", output.name], ["mixed"]))
    output.name = "mixed"
    onnx.save(model, path)
    return path


def corner_boxes(matrix):
    matrix[:4, :4] = [[1, 0, -0.5, 0], [0, 1, 0, -0.5], [1, 0, 0.5, 0], [0, 1, 0, 0.5]]


def shifted_classes(matrix):
    matrix[4:, 4:] = np.roll(matrix[4:, 4:], 1, axis=0)


def colour_classifier(path, batch=1, **metadata):
    """Three classes, whose logits are the means of the input's channels."""
    nodes = [
        helper.make_node("ReduceMean", ["image"], ["means"], axes=[2, 3], keepdims=0),
        helper.make_node("Cast", ["means"], ["logits"], to=TensorProto.FLOAT),
    ]
    shapes = {"image": ("float32", (batch, 3, 8, 8))}, {"logits": ("float32", (batch, 3))}
    return save_graph(path, nodes, *shapes, metadata=metadata)


def demo_in_pytorch(folder):
    script = Path(__file__).with_name("save_demo_in_pytorch.py")
    subprocess.run(
        [interpreter_for("pytorch") or sys.executable, "-P", "-B", script, folder],
        check=True,
        capture_output=True,
    )
    return {suffix: folder / f"demo{suffix}" for suffix in (".pt", ".pt2")}


def split_in_two(source, folder, share=0.6):
    """A backbone and a head, cut after so much of the graph; returns the tensors between them."""
    model = onnx.shape_inference.infer_shapes(onnx.load(source))
    nodes = computed_nodes(model.graph)
    cut = next(i for i in range(int(len(nodes) * share), len(nodes)) if nodes[i].op_type == "Conv")
    made = {name for node in nodes[:cut] for name in node.output}
    between = sorted({name for node in nodes[cut:] for name in node.input if name in made})
    extractor = onnx.utils.Extractor(model)
    onnx.save(
        extractor.extract_model([model.graph.input[0].name], between), folder / "backbone.onnx"
    )
    head = extractor.extract_model(between, [one.name for one in model.graph.output])
    head.metadata_props.extend(model.metadata_props)
    onnx.save(head, folder / "head.onnx")
    return between


def stages_spec(folder, first, second):
    stages = (("backbone", first), ("head", second))
    (folder / "both.toml").write_text(
        "".join(
            f'[[stages]]\nname = "{n}"\nfile = "{n}.onnx"\nbackend = "{b}"\n' for n, b in stages
        )
    )
    return folder / "both.toml"


def with_weights_damaged(source, path, position):
    """Noise is added to one convolution; returns its name."""
    model = onnx.load(source)
    layer = [node for node in model.graph.node if node.op_type == "Conv"][position]
    (stored,) = [one for one in model.graph.initializer if one.name == layer.input[1]]
    weights = numpy_helper.to_array(stored)
    noise = np.random.default_rng(position).normal(0, weights.std(), weights.shape)
    stored.CopyFrom(numpy_helper.from_array(np.float32(weights + noise), stored.name))
    onnx.save(model, path)
    return layer.name


def no_scores(matrix):
    matrix[4:] = 0

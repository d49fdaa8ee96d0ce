"""The vendors' converters. Each runs in a worker, in the Python that has its tool."""

import importlib
import importlib.util
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from edgeviewer.core.errors import EdgeviewerError

_OPSET = 18
Named = tuple[tuple[str, tuple[int | None, ...]], ...]


def _tool(module: str, install: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise EdgeviewerError(
            module, "is needed for this conversion", f"Install it: {install}"
        ) from error


def onnx_to_mnn(source: Path, target: Path, metadata: dict[str, str], **_: Any) -> None:
    # MNN's own `mnnconvert` script installs a logger and uploads the model's details; this does
    # not.
    arguments = [
        "-f",
        "ONNX",
        "--modelFile",
        source,
        "--MNNModel",
        target,
        "--bizCode",
        json.dumps(metadata),
    ]
    _tool("_tools", "pip install MNN").mnnconvert(["mnnconvert", *map(str, arguments)])
    if not target.is_file():  # it reports success either way
        raise ValueError("MNN's converter wrote nothing; it may lack one of the model's operators")


def onnx_to_openvino(source: Path, target: Path, **_: Any) -> None:
    openvino = _tool("openvino", "pip install openvino")
    openvino.save_model(openvino.Core().read_model(source), target, compress_to_fp16=False)


def onnx_to_ncnn(source: Path, target: Path, inputs: Named, outputs: Named, **_: Any) -> None:
    package = importlib.util.find_spec("pnnx")  # importing it would ask for PyTorch
    program = shutil.which("pnnx", path=str(Path(str(package.origin)).parent) if package else None)
    if not program:
        raise EdgeviewerError(
            "pnnx", "is needed to convert to ncnn", "Install it: pip install --no-deps pnnx"
        )

    def shapes(side: int) -> str:
        return ",".join(
            str([1, *(size or side for size in shape[1:])]).replace(" ", "") for _, shape in inputs
        )

    is_free = any(None in shape[1:] for _, shape in inputs)
    arguments = [f"inputshape={shapes(640)}", *[f"inputshape2={shapes(320)}"] * is_free, "fp16=0"]
    arguments += [f"ncnnparam={target}", f"ncnnbin={target.with_suffix('.bin')}"]
    done = subprocess.run(
        [program, source.name, *arguments],
        cwd=source.parent,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not target.is_file():
        raise ValueError(f"pnnx failed: {done.stderr[-300:]}")
    # pnnx numbers the inputs and outputs, and does not record the input's size.
    names = {
        f"{side}{i}": "_".join(name.split())
        for side, ends in (("in", inputs), ("out", outputs))
        for i, (name, _) in enumerate(ends)
    }
    header, counts, *layers = target.read_text().splitlines()
    for index, layer in enumerate(layers):
        kind, title, taken, given, *rest = layer.split()
        ends = int(taken) + int(given)
        if "." in kind or "::" in kind:  # pnnx leaves what it cannot translate under PyTorch's name
            raise ValueError(f"ncnn has no layer for {kind}")
        if kind == "Input":
            sizes = inputs[int(rest[0].removeprefix("in"))][1][:0:-1]
            rest += [f"{key}={size}" for key, size in enumerate(sizes) if size]
        blobs = [names.get(blob) or f"blob_{blob}" for blob in rest[:ends]]
        layers[index] = " ".join([kind, title, taken, given, *blobs, *rest[ends:]])
    target.write_text("\n".join([header, counts, *layers, ""]))


def _pytorch_model(
    source: Path, inputs: Named, size: tuple[int, int] | None
) -> tuple[Any, tuple[Any, ...], list[str], dict[str, str]]:
    """With example inputs, their names, and metadata."""
    torch = _tool("torch", "pip install torch")
    model, declared, metadata = importlib.import_module("edgeviewer.runtimes.pytorch").load(source)
    shapes = [dict(inputs).get(one.name, one.shape) for one in declared]
    if size and None in shapes[0][2:]:
        shapes[0] = (*shapes[0][:2], *size[::-1])
    if any(None in shape[1:] for shape in shapes):
        raise EdgeviewerError(source, "does not say what size its input is", "Give it with --size.")
    examples = (
        torch.ones([side or 1 for side in shape], dtype=getattr(torch, one.dtype))
        for one, shape in zip(declared, shapes, strict=True)
    )
    return model, tuple(examples), [one.name for one in declared], metadata


def _write_onnx(
    model: Any, examples: tuple[Any, ...], target: Path, metadata: dict[str, str], **options: Any
) -> None:
    torch, onnx = _tool("torch", "pip install torch"), _tool("onnx", "pip install onnx onnxscript")
    is_program = not isinstance(model, torch.nn.Module)
    if is_program:
        _tool("onnxscript", "pip install onnxscript")
    torch.onnx.export(
        model,
        examples,
        target,
        opset_version=_OPSET,
        dynamo=is_program,
        external_data=False,
        **options,
    )
    exported = onnx.load(target)
    onnx.helper.set_model_props(exported, metadata)
    onnx.save(exported, target)


def pytorch_to_onnx(
    source: Path, target: Path, inputs: Named, size: tuple[int, int] | None, **_: Any
) -> None:
    model, examples, names, metadata = _pytorch_model(source, inputs, size)
    _write_onnx(model, examples, target, metadata, input_names=names)


def pytorch_to_executorch(
    source: Path, target: Path, inputs: Named, size: tuple[int, int] | None, **_: Any
) -> None:
    exir = _tool("executorch.exir", "pip install executorch")
    xnnpack = _tool(
        "executorch.backends.xnnpack.partition.xnnpack_partitioner", "pip install executorch"
    )
    program, examples, _names, _metadata = _pytorch_model(source, inputs, size)
    if isinstance(program, importlib.import_module("torch").nn.Module):
        program = (
            importlib.import_module("torch._export.converter")
            .TS2EPConverter(program, examples)
            .convert()
        )
    lowered = exir.to_edge_transform_and_lower(program, partitioner=[xnnpack.XnnpackPartitioner()])
    target.write_bytes(lowered.to_executorch().buffer)


def checkpoint_to_onnx(source: Path, target: Path, **_: Any) -> None:
    """A folder from a model hub, holding a timm or Transformers model as safetensors."""
    config = json.loads((source / "config.json").read_text())
    export = _timm_to_onnx if "pretrained_cfg" in config else _transformers_to_onnx
    export(source, target, config)


def _timm_to_onnx(source: Path, target: Path, config: dict[str, Any]) -> None:
    timm, torch = _tool("timm", "pip install timm"), _tool("torch", "pip install torch")
    if not re.fullmatch(r"\w+", config["architecture"]):
        raise ValueError("its architecture is not one of timm's own")
    model = timm.create_model(f"local-dir:{source}", pretrained=True).eval()
    data = timm.data.resolve_model_data_config(model)
    metadata: dict[str, Any] = {
        "mean": [255 * one for one in data["mean"]],
        "std": [255 * one for one in data["std"]],
        "preprocessing": {
            "crop_fraction": data["crop_pct"],
            "sampling": "bicubic" if data["interpolation"] == "bicubic" else "antialiased",
        },
        "names": config.get("label_names"),
    }
    free_batch = {"image": {0: "batch"}, "logits": {0: "batch"}}
    stated = {key: json.dumps(value) for key, value in metadata.items() if value}
    _write_onnx(
        model,
        (torch.ones(1, *data["input_size"]),),
        target,
        stated,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes=free_batch,
    )


def _transformers_to_onnx(source: Path, target: Path, config: dict[str, Any]) -> None:
    transformers, torch = (
        _tool("transformers", "pip install transformers"),
        _tool("torch", "pip install torch"),
    )
    detects = "ObjectDetection" in str(config.get("architectures"))
    loader = (
        transformers.AutoModelForObjectDetection
        if detects
        else transformers.AutoModelForImageClassification
    )
    model = loader.from_pretrained(source, trust_remote_code=False, use_safetensors=True).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    wide, tall = (
        processor(torch.zeros(3, *size, dtype=torch.uint8), return_tensors="pt")["pixel_values"]
        for size in ((480, 640), (640, 480))
    )
    outputs = ["logits", "pred_boxes"] if detects else ["logits"]

    class OnlyOutputs(torch.nn.Module):  # type: ignore[name-defined,misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixel_values: Any) -> Any:
            result = self.model(pixel_values=pixel_values)
            return tuple(result[name] for name in outputs)

    normalises = getattr(processor, "do_normalize", False)
    crops = getattr(processor, "do_center_crop", False) or getattr(processor, "crop_pct", None)
    is_free = wide.shape != tall.shape
    metadata = {
        "mean": [255 * one for one in processor.image_mean] if normalises else [0],
        "std": [255 * one for one in processor.image_std] if normalises else [255],
        "preprocessing": {"sampling": "bicubic" if processor.resample == 3 else "antialiased"}
        | ({} if crops or is_free else {"resize": "stretch"}),
        "names": model.config.id2label,
    }
    free = {"pixel_values": {2: "height", 3: "width"} if is_free else {0: "batch"}}
    stated = {key: json.dumps(value) for key, value in metadata.items()}
    _write_onnx(
        OnlyOutputs().eval(),
        (wide,),
        target,
        stated,
        input_names=["pixel_values"],
        output_names=outputs,
        dynamic_axes=free,
    )

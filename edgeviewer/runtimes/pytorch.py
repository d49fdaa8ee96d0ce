import json
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from edgeviewer.runtimes.native import NativeSession, Request, free_where_unset
from edgeviewer.runtimes.session import Layer, TensorInfo, Tensors

_DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def load(model: Path) -> tuple[Any, list[TensorInfo], dict[str, str]]:
    """A TorchScript module or an exported program, its inputs, and any metadata."""
    with zipfile.ZipFile(model) as archive:
        names = archive.namelist()
    if not any(name.endswith("constants.pkl") for name in names):
        if model.suffix.lower() != ".pt2":
            raise ValueError(
                "it is a checkpoint of weights; save it with torch.export or TorchScript"
            )
        program = torch.export.load(model)
        values = {node.name: node.meta.get("val") for node in program.graph.nodes}
        inputs = [
            TensorInfo(
                name,
                free_where_unset(values[name].shape),
                str(values[name].dtype).removeprefix("torch."),
            )
            for name in program.graph_signature.user_inputs
        ]
        return program, inputs, {}
    extra = {"config.txt": ""}  # where Ultralytics keeps its metadata
    traced = any(name.endswith("traced_inputs.pkl") for name in names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = torch.jit.load(model, "cpu", extra, _restore_shapes=traced).eval()
    metadata = {}
    with suppress(ValueError, AttributeError):
        metadata = {key: str(value) for key, value in json.loads(extra["config.txt"]).items()}
    inputs = [
        TensorInfo(
            value.debugName().split(".")[0],
            tuple(value.type().sizes() or (None, 3, None, None)),
            "float32",
        )
        for value in list(module.graph.inputs())[1:]
    ]
    return module, inputs, metadata


def flattened(result: Any, name: str = "output") -> dict[str, Any]:
    if isinstance(result, dict):
        return {
            key: tensor
            for part, one in result.items()
            for key, tensor in flattened(one, part).items()
        }
    if isinstance(result, list | tuple):
        return {
            key: tensor
            for i, one in enumerate(result)
            for key, tensor in flattened(one, f"{name}{i}").items()
        }
    return {name: result} if isinstance(result, torch.Tensor) else {}


class PyTorchSession(NativeSession):
    LOADS_LIBRARIES = True

    @staticmethod
    def version() -> str:
        return str(torch.__version__)

    @staticmethod
    def devices() -> list[str]:
        return (
            ["CPU"]
            + ["CUDA"] * torch.cuda.is_available()
            + ["MPS"] * torch.backends.mps.is_available()
        )

    @staticmethod
    def precisions(device: str) -> list[str]:
        return ["f32", "bf16" if device == "CPU" else "f16"]

    def _load(self) -> None:
        for library in self.backend.libraries:
            torch.ops.load_library(library)
        torch.set_num_threads(self.backend.threads or torch.get_num_threads())
        torch.backends.cudnn.allow_tf32 = False
        loaded, self.inputs, self.metadata = load(self.file)
        module = loaded if isinstance(loaded, torch.nn.Module) else loaded.module()
        self.precision = self.backend.precision or "f32"
        self._module = module.to(self.device.lower(), _DTYPES[self.precision])
        self.outputs = []  # known only from a first answer

    def _run(self, feeds: Tensors) -> Tensors:
        tensors = (
            torch.from_numpy(feeds[info.name]).to(self.device.lower()) for info in self.inputs
        )
        with torch.no_grad():
            result = self._module(
                *(
                    one.to(_DTYPES[self.precision]) if one.is_floating_point() else one
                    for one in tensors
                )
            )
        return {
            name: (one.float() if one.is_floating_point() else one).cpu().numpy()
            for name, one in flattened(result).items()
        }

    def _new_request(self) -> Request:
        torch.set_num_threads(
            self.backend.threads or torch.get_num_threads()
        )  # a setting of each thread
        return self._run

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        with torch.profiler.profile(record_shapes=True) as profiler:
            for _ in range(runs):
                self._run(feeds)
        return [
            Layer(
                f"{one.key} {next(iter(one.input_shapes), '')}",
                one.key,
                (one.self_device_time_total or one.self_cpu_time_total) / runs / 1e3,
            )
            for one in profiler.key_averages(group_by_input_shape=True)
        ]

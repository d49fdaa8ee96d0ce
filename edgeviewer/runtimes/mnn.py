import json
from contextlib import suppress
from pathlib import Path
from time import perf_counter
from typing import Any

import MNN
import numpy as np

from edgeviewer.core.files import read_bytes
from edgeviewer.runtimes.flatbuffer import Table
from edgeviewer.runtimes.native import ON_ARM, NativeSession, Request, free_where_unset, mean_layers
from edgeviewer.runtimes.session import Layer, Tensor, TensorInfo, Tensors

_DEVICES = {0: "CPU", 13: "CPU", 1: "Metal", 2: "CUDA", 3: "OpenCL", 7: "Vulkan"}
_REAL_BACKEND = 2  # a key of getSessionInfo
_TYPES = {
    "float32": MNN.Halide_Type_Float,
    "int32": MNN.Halide_Type_Int,
    "uint8": MNN.Halide_Type_Uint8,
}


def _dtype(tensor: Any) -> str:
    return next((name for name, kind in _TYPES.items() if tensor.getDataType() == kind), "float32")


def _host_twin(tensor: Any, values: Tensor) -> Any:
    """In plain layout: MNN's own tensors may pack channels in fours."""
    is_nhwc = tensor.getDimensionType() == MNN.Tensor_DimensionType_Tensorflow
    layout = MNN.Tensor_DimensionType_Tensorflow if is_nhwc else MNN.Tensor_DimensionType_Caffe
    return MNN.Tensor(values.shape, tensor.getDataType(), values, layout)


def _read(tensor: Any) -> Tensor:
    shape = tensor.getShape()
    host = _host_twin(tensor, np.empty(shape or (1,), _dtype(tensor)))
    tensor.copyToHostTensor(host)
    return np.array(host.getNumpyData()).reshape(shape)


class _Instance:
    """One cannot be shared between threads."""

    def __init__(self, model: Path, config: dict[str, object], cache: Path | None) -> None:
        self.interpreter = MNN.Interpreter(str(model))
        if cache:
            self.interpreter.setCacheFile(str(cache))
        self.session = self.interpreter.createSession(config)
        if cache:
            self.interpreter.updateCacheFile(self.session, 0)
        self.inputs = self.interpreter.getSessionInputAll(self.session)

    def feed(self, feeds: Tensors) -> None:
        # An input of another shape would be copied as it is, and give garbage.
        if any(tuple(self.inputs[name].getShape()) != one.shape for name, one in feeds.items()):
            for name, one in feeds.items():
                self.interpreter.resizeTensor(self.inputs[name], one.shape)
            self.interpreter.resizeSession(self.session)
        for name, one in feeds.items():
            self.inputs[name].copyFrom(_host_twin(self.inputs[name], one))

    def run(self, feeds: Tensors) -> Tensors:
        self.feed(feeds)
        if code := self.interpreter.runSession(self.session):
            raise RuntimeError(f"error code {code}; it may use a layer that this MNN lacks")
        return {
            name: _read(one)
            for name, one in self.interpreter.getSessionOutputAll(self.session).items()
        }


class MnnSession(NativeSession):
    UNLISTED_DEVICES = ("OpenCL", "Vulkan", "CUDA", "Metal")

    @staticmethod
    def version() -> str:
        return str(MNN.version())

    @staticmethod
    def precisions(device: str) -> list[str]:
        return ["f32", "f16"] if ON_ARM or device != "CPU" else ["f32"]

    def _instance(self) -> _Instance:
        config = {
            "backend": self.device.upper(),
            "numThread": self.backend.threads or 4,
            "precision": "low" if self.precision == "f16" else "high",
        }
        return _Instance(
            self.file,
            config,
            Path(self.loading.cache, f"{self.device}.cache") if self.loading.cache else None,
        )

    def _load(self) -> None:
        if self.backend.precision == "f16" and "f16" in self.precisions(self.device):
            self.precision = "f16"
        first = self._instance()
        self.device = _DEVICES.get(
            first.interpreter.getSessionInfo(first.session, _REAL_BACKEND), self.device
        )
        if self.precision not in self.precisions(self.device):
            self.precision = "f32"
        self.inputs, self.outputs = (
            [
                TensorInfo(name, free_where_unset(one.getShape()), _dtype(one))
                for name, one in tensors.items()
            ]
            for tensors in (first.inputs, first.interpreter.getSessionOutputAll(first.session))
        )
        with suppress(ValueError, AttributeError):  # exporters keep JSON in the "business code"
            stated = json.loads(Table(read_bytes(self.file)).blob(0))
            self.metadata = {key: str(value) for key, value in stated.items()}
        self._spare = [first]

    def _new_request(self) -> Request:
        with suppress(IndexError):
            return self._spare.pop().run
        return self._instance().run

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        instance, samples, started = self._instance(), [], [0.0]

        def before(tensors: Any, layer: Any) -> bool:
            started[0] = perf_counter()
            return True

        def after(tensors: Any, layer: Any) -> bool:
            ms = 1e3 * (perf_counter() - started[0])
            samples.append((layer.getName(), layer.getType(), ms))
            return True

        instance.run(feeds)
        for _ in range(runs):
            instance.feed(feeds)
            instance.interpreter.runSessionWithCallBackInfo(instance.session, before, after)
        return mean_layers(samples, runs)

    def intermediates(self, feeds: Tensors) -> Tensors:
        instance, found = self._instance(), {}

        def after(tensors: Any, layer: Any) -> bool:
            for index, tensor in enumerate(tensors):
                found[layer.getName() + (f":{index}" if index else "")] = _read(tensor)
            return True

        instance.feed(feeds)
        instance.interpreter.runSessionWithCallBackInfo(instance.session, lambda *_: True, after)
        return found | instance.run(feeds)

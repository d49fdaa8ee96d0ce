import json
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarmnn

from edgeviewer.runtimes.native import NativeSession, Request, mean_layers
from edgeviewer.runtimes.session import Layer, TensorInfo, Tensors

_DTYPES = {
    pyarmnn.DataType_Float32: "float32",
    pyarmnn.DataType_Float16: "float16",
    pyarmnn.DataType_QAsymmU8: "uint8",
    pyarmnn.DataType_QAsymmS8: "int8",
    pyarmnn.DataType_QSymmS8: "int8",
    pyarmnn.DataType_Signed32: "int32",
}
_LOCK = threading.Lock()


@cache
def _runtime() -> Any:
    """One for the process: a second, made while the first is released, loses its devices."""
    return pyarmnn.IRuntime(pyarmnn.CreationOptions())


def _describe(name: str, binding: Any) -> TensorInfo:
    info = binding[1]
    scale = info.GetQuantizationScale() if info.IsQuantized() else 0
    return TensorInfo(
        name,
        tuple(info.GetShape()),
        _DTYPES[info.GetDataType()],
        scale,
        info.GetQuantizationOffset(),
    )


def _timed_layers(events: dict[str, Any]) -> Iterator[tuple[str, str, float]]:
    leaves = [
        (name, one)
        for name, one in events.items()
        if isinstance(one, dict) and one.get("type") == "Event"
    ]
    for position, (name, event) in enumerate(leaves):
        if "Workload" not in name:
            yield from _timed_layers(event)
        else:
            kind = name.partition("Workload")[0]
            times = next(one["raw"] for key, one in event.items() if key.startswith("Wall clock"))
            yield f"{position} {kind}", kind, sum(times) / 1e3


class ArmNnSession(NativeSession):
    DEFAULT_DEVICES = ("CpuAcc", "CpuRef")

    @staticmethod
    def version() -> str:
        return str(pyarmnn.GetVersion())

    @staticmethod
    def devices() -> list[str]:
        return sorted(map(str, _runtime().GetDeviceSpec().GetSupportedBackends()))

    def _load(self) -> None:
        if self.loading.shapes:
            raise ValueError("Arm NN runs a model only at the shapes in its file")
        parser = pyarmnn.ITfLiteParser()
        network = parser.CreateNetworkFromBinaryFile(str(self.file))
        self._inputs = {
            n: parser.GetNetworkInputBindingInfo(0, n)
            for n in parser.GetSubgraphInputTensorNames(0)
        }
        self._outputs = {
            n: parser.GetNetworkOutputBindingInfo(0, n)
            for n in parser.GetSubgraphOutputTensorNames(0)
        }
        self.inputs = [_describe(*one) for one in self._inputs.items()]
        self.outputs = [_describe(*one) for one in self._outputs.items()]
        # Arm NN gives each layer to the first of these devices that supports it.
        devices = self.candidates[self.candidates.index(self.device) :]
        options = pyarmnn.OptimizerOptions()
        if self.backend.precision == "f16":
            options.m_ReduceFp32ToFp16, self.precision = True, "f16"
        optimised, warnings = pyarmnn.Optimize(
            network, list(map(pyarmnn.BackendId, devices)), _runtime().GetDeviceSpec(), options
        )
        if warnings and devices[1:]:
            self.remarks.append(f"Some layers fell back to {' or '.join(devices[1:])}.")
        self._network, _ = _runtime().LoadNetwork(optimised)

    def _run(self, feeds: Tensors) -> Tensors:
        inputs = pyarmnn.make_input_tensors(
            list(self._inputs.values()), [feeds[name] for name in self._inputs]
        )
        outputs = pyarmnn.make_output_tensors(list(self._outputs.values()))
        with _LOCK:
            _runtime().EnqueueWorkload(self._network, inputs, outputs)
        pairs = zip(self.outputs, outputs, strict=True)
        return {
            info.name: np.array(tensor.get_memory_area()).reshape(tuple(tensor.GetShape()))
            for info, (_, tensor) in pairs
        }

    def _new_request(self) -> Request:
        return self._run

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        profiler = _runtime().GetProfiler(self._network)
        profiler.EnableProfiling(True)
        self._run(feeds)  # once: its reference kernels take seconds
        profiler.EnableProfiling(False)
        return mean_layers(_timed_layers(json.loads(profiler.as_json())["ArmNN"]), 1)

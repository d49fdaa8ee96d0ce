from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from edgeviewer.core.files import read_bytes
from edgeviewer.runtimes.session import Request, Session, TensorInfo, Tensors


def _describe(detail: dict[str, Any], name: str) -> TensorInfo:
    shape = tuple(int(size) if size > 0 else None for size in detail["shape_signature"])
    dtype = np.dtype(detail["dtype"])
    scale, zero_point = detail["quantization"] if dtype.kind in "iu" else (0, 0)
    return TensorInfo(name, shape, dtype.name, float(scale), int(zero_point))


class LiteRtSession(Session):
    @staticmethod
    def version() -> str:
        return str(ai_edge_litert.__version__)

    @staticmethod
    def devices() -> list[str]:
        return ["CPU"]

    def _interpreter(self) -> Interpreter:
        return Interpreter(model_content=self._content, num_threads=self.backend.threads or None)

    def _load(self) -> None:
        self._content = read_bytes(self.model)
        interpreter = self._interpreter()
        # A signature has the exporter's names, where the tensors have "StatefulPartitionedCall:2".
        signature: dict[str, Any] = next(iter(interpreter._get_full_signature_list().values()), {})
        names = {index: name for name, index in signature.get("outputs", {}).items()}
        self.inputs = [_describe(one, one["name"]) for one in interpreter.get_input_details()]
        self.outputs = [
            _describe(one, names.get(one["index"], one["name"]))
            for one in interpreter.get_output_details()
        ]

    def _new_request(self) -> Request:
        interpreter = self._interpreter()  # one cannot be shared between threads
        inputs = {one["name"]: one["index"] for one in interpreter.get_input_details()}
        outputs = [one["index"] for one in interpreter.get_output_details()]
        allocated: dict[str, tuple[int, ...]] = {}

        def request(feeds: Tensors) -> Tensors:
            shapes = {name: tensor.shape for name, tensor in feeds.items()}
            if shapes != allocated:
                allocated.clear()
                for name, shape in shapes.items():
                    interpreter.resize_tensor_input(inputs[name], shape)
                interpreter.allocate_tensors()
                allocated.update(shapes)
            for name, tensor in feeds.items():
                interpreter.set_tensor(inputs[name], tensor)
            interpreter.invoke()
            pairs = zip(self.outputs, outputs, strict=True)
            return {info.name: interpreter.get_tensor(index) for info, index in pairs}

        return request

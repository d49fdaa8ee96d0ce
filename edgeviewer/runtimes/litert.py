from pathlib import Path
from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter, load_delegate

from edgeviewer.core.files import read_bytes
from edgeviewer.runtimes.native import NativeSession, Request, free_where_unset
from edgeviewer.runtimes.session import TensorInfo, Tensors


def _describe(detail: dict[str, Any], name: str) -> TensorInfo:
    shape = free_where_unset(detail["shape_signature"])
    dtype = np.dtype(detail["dtype"])
    scale, zero_point = detail["quantization"] if dtype.kind in "iu" else (0, 0)
    return TensorInfo(name, shape, dtype.name, float(scale), int(zero_point))


class LiteRtSession(NativeSession):
    LOADS_LIBRARIES = True

    @staticmethod
    def version() -> str:
        return str(ai_edge_litert.__version__)

    def _interpreter(self, **options: Any) -> Interpreter:
        delegates = []
        for library in self.backend.libraries:  # PATH;KEY=VALUE;...
            path, *settings = library.split(";")
            delegates.append(load_delegate(path, dict(one.partition("=")[::2] for one in settings)))
        threads = self.backend.threads or None
        return Interpreter(
            model_content=self._content,
            num_threads=threads,
            experimental_delegates=delegates,
            **options,
        )

    def _load(self) -> None:
        self._content = read_bytes(self.file)
        interpreter = self._interpreter()
        if self.backend.libraries:
            self._note_delegation(interpreter)
        # A signature has the exporter's names, where the tensors have "StatefulPartitionedCall:2".
        signature: dict[str, Any] = next(iter(interpreter._get_full_signature_list().values()), {})
        names = {index: name for name, index in signature.get("outputs", {}).items()}
        self.inputs = [_describe(one, one["name"]) for one in interpreter.get_input_details()]
        self.outputs = [
            _describe(one, names.get(one["index"], one["name"]))
            for one in interpreter.get_output_details()
        ]

    def _note_delegation(self, interpreter: Interpreter) -> None:
        """Asked before tensors are allocated, when LiteRT's own CPU delegate has yet to join."""
        names = "+".join(Path(one.split(";")[0]).stem for one in self.backend.libraries)
        if any(one["op_name"] == "DELEGATE" for one in interpreter._get_ops_details()):
            self.device = f"CPU+{names}"
        else:
            self.remarks.append(f"{names} took no part of the model.")

    def _new_request(self) -> Request:
        return self._request_on(self._interpreter())  # one cannot be shared between threads

    def intermediates(self, feeds: Tensors) -> Tensors:
        interpreter = self._interpreter(experimental_preserve_all_tensors=True)
        outputs = self.real(self._request_on(interpreter)(feeds))
        details = {one["index"]: one for one in interpreter.get_tensor_details()}
        reached, found = {one["index"] for one in interpreter.get_input_details()}, {}
        for operator in interpreter._get_ops_details():
            if operator["op_name"] != "DELEGATE" and reached.intersection(operator["inputs"]):
                reached.update(operator["outputs"])
                for index in operator["outputs"]:
                    info = _describe(details[index], details[index]["name"])
                    found[info.name] = info.decode(interpreter.get_tensor(index))
        return found | outputs

    def _request_on(self, interpreter: Interpreter) -> Request:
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

import importlib.metadata
import importlib.util
from contextlib import suppress
from typing import Any

import numpy as np
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime, Verification

from edgeviewer.runtimes.native import NativeSession, Request
from edgeviewer.runtimes.session import TensorInfo, Tensors

_DTYPES = {
    0: "uint8",
    1: "int8",
    2: "int16",
    3: "int32",
    4: "int64",
    5: "float16",
    6: "float32",
    11: "bool",
}


def _describe(name: str, tensor: Any) -> TensorInfo:
    return TensorInfo(name, tuple(tensor.sizes()), _DTYPES[int(tensor.dtype())])


class ExecuTorchSession(NativeSession):
    @staticmethod
    def version() -> str:
        return importlib.metadata.version("executorch")

    def _method(self) -> tuple[Any, Any]:
        """With its program, which must outlive it."""
        program = Runtime.get().load_program(
            self.file, verification=Verification.InternalConsistency
        )
        return program, program.load_method("forward")

    def _load(self) -> None:
        if self.loading.shapes:
            raise ValueError("its shapes were fixed when it was exported")
        if self.backend.threads:
            portable_lib._unsafe_reset_threadpool(self.backend.threads)
        self._spare = [self._method()]
        about = self._spare[0][1].metadata
        self.inputs = [
            _describe(f"input{i}", about.input_tensor_meta(i)) for i in range(about.num_inputs())
        ]
        self.outputs = [
            _describe(f"output{i}", about.output_tensor_meta(i)) for i in range(about.num_outputs())
        ]

    def _new_request(self) -> Request:
        loaded = None
        with suppress(IndexError):
            loaded = self._spare.pop()
        loaded = loaded or self._method()
        # Releases before 1.6 take only PyTorch's tensors; later ones run without PyTorch.
        wrap = (
            importlib.import_module("torch").from_numpy
            if importlib.util.find_spec("torch")
            else np.asarray
        )

        def request(feeds: Tensors) -> Tensors:
            results = loaded[1].execute([wrap(feeds[info.name]) for info in self.inputs])
            return {
                info.name: np.asarray(one).copy()
                for info, one in zip(self.outputs, results, strict=True)
            }

        return request

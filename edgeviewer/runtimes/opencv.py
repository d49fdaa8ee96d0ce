import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_text
from edgeviewer.runtimes.model_files import files_of
from edgeviewer.runtimes.native import NativeSession, Request, mean_layers
from edgeviewer.runtimes.session import Layer, TensorInfo, Tensors


def _stated_input(description: Path) -> TensorInfo:
    text = read_text(description)
    if description.suffix == ".cfg":
        found = (
            re.search(rf"(?m)^\s*{key}\s*=\s*(\d+)", text)
            for key in ("channels", "height", "width")
        )
        return TensorInfo("data", (1, *(int(one[1]) if one else None for one in found)), "float32")
    sizes = [int(size) for size in re.findall(r"dim:\s*(\d+)", text)[1:4]]
    return TensorInfo("data", (1, *(sizes if len(sizes) == 3 else (3, None, None))), "float32")


class OpenCvSession(NativeSession):
    @staticmethod
    def version() -> str:
        return str(cv2.__version__)

    @staticmethod
    def devices() -> list[str]:
        return ["CPU"] + ["CUDA"] * bool(len(cv2.dnn.getAvailableTargets(cv2.dnn.DNN_BACKEND_CUDA)))

    def _net(self) -> Any:
        net = cv2.dnn.readNet(str(self._pair[-1]), str(self._pair[0]) if self._pair[1:] else "")
        if net.empty():
            raise ValueError("it has no layers")
        if self.device == "CUDA":
            net.setPreferableBackend(cv2.dnn.DNN_BACKEND_CUDA)
            net.setPreferableTarget(cv2.dnn.DNN_TARGET_CUDA)
        return net

    def _load(self) -> None:
        is_onnx = self.file.suffix.lower() == ".onnx"
        self._pair = [self.file] if is_onnx else files_of(self.file)
        if not is_onnx and not hasattr(cv2.dnn, "readNetFromDarknet"):
            fix = (
                "Install opencv-python-headless 4 in another Python, and name it: "
                "edgeviewer backends --use opencv=PYTHON"
            )
            raise EdgeviewerError(
                self.file, f"is in a format that OpenCV {self.version()} no longer reads", fix
            )
        cv2.setNumThreads(self.backend.threads or -1)
        self._spare = [self._net()]
        self.inputs = list(self.loading.declared) or [_stated_input(self._pair[0])]
        self.outputs = [
            TensorInfo(name, (), "float32")
            for name in self._spare[0].getUnconnectedOutLayersNames()
        ]

    def _run(self, net: Any, feeds: Tensors) -> Tensors:
        for name, tensor in feeds.items():
            net.setInput(tensor, name if self.loading.declared else "")
        names = [info.name for info in self.outputs]
        return {
            name: np.array(output) for name, output in zip(names, net.forward(names), strict=True)
        }

    def _new_request(self) -> Request:
        net = None
        with suppress(IndexError):
            net = self._spare.pop()
        net = net or self._net()
        return lambda feeds: self._run(net, feeds)

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        net = self._net()
        samples: list[tuple[str, str, float]] = []
        self._run(net, feeds)
        names = net.getLayerNames()
        kinds = [net.getLayer(net.getLayerId(name)).type for name in names]
        for _ in range(runs):
            self._run(net, feeds)
            times = net.getPerfProfile()[1].ravel() * 1e3 / cv2.getTickFrequency()
            samples += zip(names, kinds, times.tolist(), strict=True)
        return [layer for layer in mean_layers(samples, runs) if layer.ms]

import re

import ncnn
import numpy as np

from edgeviewer.core.files import read_text
from edgeviewer.runtimes.native import ON_ARM, NativeSession, Request
from edgeviewer.runtimes.session import TensorInfo, Tensors


def _check(code: int, what: str) -> None:
    """ncnn returns its errors, and crashes later if they are ignored."""
    if code:
        raise RuntimeError(f"{what} (error code {code})")


class NcnnSession(NativeSession):
    @staticmethod
    def version() -> str:
        return str(ncnn.__version__)

    @staticmethod
    def devices() -> list[str]:
        return ["CPU"] + ["Vulkan"] * (getattr(ncnn, "get_gpu_count", int)() > 0)

    @staticmethod
    def precisions(device: str) -> list[str]:
        return ["f32", "bf16"] + ["f16"] * (ON_ARM or device != "CPU")

    def _load(self) -> None:
        weights = self.file.with_suffix(".bin")
        if self.backend.precision in self.precisions(self.device):
            self.precision = str(self.backend.precision)
        self._net = net = ncnn.Net()
        half = self.precision == "f16"  # its default, even for float32 weights
        net.opt.use_fp16_storage = net.opt.use_fp16_packed = net.opt.use_fp16_arithmetic = half
        net.opt.use_bf16_storage = self.precision == "bf16"
        net.opt.use_vulkan_compute = self.device == "Vulkan"
        net.opt.num_threads = self.backend.threads or net.opt.num_threads
        _check(net.load_param(str(self.file)), "its layers are unreadable or unknown")
        _check(net.load_model(str(weights)), f"{weights.name} is missing or does not fit it")
        stated = {
            line.split()[4]: dict(re.findall(r" ([012])=(\d+)", line))
            for line in read_text(self.file).splitlines()
            if line.startswith("Input ")
        }
        self.inputs = []
        for name in net.input_names():
            width, height, channels = (
                int(stated.get(name, {}).get(key, 0)) or None for key in "012"
            )
            self.inputs.append(TensorInfo(name, (1, channels or 3, height, width), "float32"))
        self.outputs = [TensorInfo(name, (), "float32") for name in net.output_names()]

    def _one_image(self, feeds: Tensors, slot: int) -> Tensors:
        found = {}
        with self._net.create_extractor() as extractor:
            for name, tensor in feeds.items():
                extractor.input(name, ncnn.Mat(tensor[slot]).clone())
            for info in self.outputs:
                code, output = extractor.extract(info.name)
                _check(code, f"{info.name} cannot be computed")
                found[info.name] = np.array(output)
        return found

    def _new_request(self) -> Request:
        def request(feeds: Tensors) -> Tensors:
            each = [self._one_image(feeds, slot) for slot in range(len(next(iter(feeds.values()))))]
            return {
                name: np.stack([one[name] for one in each]) if each[1:] else each[0][name][None]
                for name in each[0]
            }

        return request

import importlib
import json
import pkgutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime

from edgeviewer.core.errors import EdgeviewerError
from edgeviewer.core.files import read_bytes, storable
from edgeviewer.runtimes import onnx_file
from edgeviewer.runtimes.native import NativeSession, Request, free_where_unset, mean_layers
from edgeviewer.runtimes.session import Layer, TensorInfo, Tensors, blamed_on

_PROVIDER = "ExecutionProvider"
_REMOTE_PROVIDERS = {"Azure"}  # sends tensors to a service
_DTYPES = {"float": "float32", "double": "float64"}
# Without a chip to imitate (here the Snapdragon 8 Gen 3), QNN's emulator fails on larger graphs.
_EMULATED_CHIP = {"soc_model": "57", "htp_arch": "75"}


@cache
def _plugins() -> dict[str, Any]:
    """Register the providers that are installed as packages of their own."""
    found = {}
    for module in pkgutil.iter_modules():
        if module.name == "onnxruntime_qnn" or module.name.startswith("onnxruntime_ep_"):
            with suppress(Exception):  # one that does not load simply offers no device
                package = importlib.import_module(module.name)
                name = package.get_ep_name()
                onnxruntime.register_execution_provider_library(name, package.get_library_path())
                found[name] = package
    return found


def _describe(node: Any) -> TensorInfo:
    dtype = node.type.removeprefix("tensor(").removesuffix(")")
    return TensorInfo(node.name, free_where_unset(node.shape), _DTYPES.get(dtype, dtype))


class OnnxRuntimeSession(NativeSession):
    LOADS_LIBRARIES = True

    @staticmethod
    def version() -> str:
        return str(onnxruntime.__version__)

    @staticmethod
    def devices() -> list[str]:
        plugins = _plugins()
        names = [name for name in onnxruntime.get_available_providers() if name not in plugins]
        names += (
            [one.ep_name for one in onnxruntime.get_ep_devices() if one.ep_name in plugins]
            if plugins
            else []
        )
        return [
            one
            for name in dict.fromkeys(names)
            if (one := name.removesuffix(_PROVIDER)) not in _REMOTE_PROVIDERS
        ]

    def _options(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.backend.threads
        options.log_severity_level = 4
        for library in self.backend.libraries:
            options.register_custom_ops_library(library)
        return options

    def _open(self, source: Path | bytes, options: Any) -> Any:
        provider = self.device + _PROVIDER
        if self.device == "CPU":
            return onnxruntime.InferenceSession(source, options, [provider], enable_fallback=False)
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if provider not in _plugins():
            settings = {"use_tf32": "0"} if self.device == "CUDA" else {}
            return onnxruntime.InferenceSession(
                source, options, [(provider, settings)], enable_fallback=False
            )
        devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == provider]
        settings = {}
        if self.device == "QNN":
            self.emulated = all(one.device.type.name == "CPU" for one in devices)
            settings = {"backend_path": _plugins()[provider].get_qnn_htp_path()}
            settings |= _EMULATED_CHIP if self.emulated else {}
        options.add_provider_for_devices(devices, settings)
        return onnxruntime.InferenceSession(source, options, enable_fallback=False)

    def _source(self) -> Path | bytes:
        if self.loading.shapes:
            return onnx_file.reshaped(self.file, self.loading.shapes)
        # By path, so that weights beside it are found, unless the path is not valid Unicode.
        return self.file if storable(self.file) == str(self.file) else read_bytes(self.file)

    def _load(self) -> None:
        options, source = self._options(), self._source()
        if self.loading.cache and self.device in ("CPU", "QNN"):
            compiled = Path(self.loading.cache, f"{self.device}-{self.version()}.onnx")
            if compiled.is_file():
                source, self.from_cache = compiled, True
                options.graph_optimization_level = (
                    onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
                )
            elif self.device == "CPU":
                options.optimized_model_filepath = str(compiled)
            else:
                for key, value in (
                    ("enable", "1"),
                    ("embed_mode", "1"),
                    ("file_path", str(compiled)),
                ):
                    options.add_session_config_entry(f"ep.context_{key}", value)
        self._session = self._open(source, options)
        if self.device != "CPU":
            self._note_where_it_runs()
        self.inputs = [_describe(node) for node in self._session.get_inputs()]
        self.outputs = [_describe(node) for node in self._session.get_outputs()]
        self.metadata = dict(self._session.get_modelmeta().custom_metadata_map)

    def _note_where_it_runs(self) -> None:
        """A provider stays listed even when it takes none of the graph."""
        assigned = [
            (part.ep_name, len(part.get_nodes()))
            for part in self._session.get_provider_graph_assignment_info()
        ]
        on_cpu = sum(count for name, count in assigned if name == "CPU" + _PROVIDER)
        total = sum(count for _, count in assigned)
        if on_cpu == total:
            self.device, self.emulated = "CPU", False
        elif on_cpu:
            self.remarks.append(f"{on_cpu} of {total} nodes ran on the CPU.")
        if self.device == "QNN":
            self.precision = "f16"  # the HTP's only float type

    def _new_request(self) -> Request:
        names = [info.name for info in self.outputs]
        return lambda feeds: dict(zip(names, self._session.run(names, feeds), strict=True))

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        with tempfile.TemporaryDirectory() as folder:
            options = self._options()
            options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "p"))
            session = self._open(self._source(), options)
            for _ in range(runs + 1):
                session.run(None, feeds)
            events = json.loads(read_bytes(Path(session.end_profiling())))
        first = next(one for one in events if one["name"] == "model_run")
        samples = (
            (one["name"].removesuffix("_kernel_time"), one["args"]["op_name"], one["dur"] / 1e3)
            for one in events
            if one["name"].endswith("_kernel_time") and one["ts"] > first["ts"] + first["dur"]
        )
        return mean_layers(samples, runs)

    def intermediates(self, feeds: Tensors) -> Tensors:
        if not hasattr(self, "_tapped"):
            self._tapped = self._open(
                onnx_file.with_every_output(self.file, self.loading.shapes), self._options()
            )
        names = [one.name for one in self._tapped.get_outputs() if one.type.startswith("tensor")]
        return onnx_file.as_float_graph(
            dict(zip(names, self._tapped.run(names, feeds), strict=True)), self.file
        )


def write_qnn_context(model: Path, chip: tuple[int, int], folder: Path) -> Path:
    provider = "QNN" + _PROVIDER
    if provider not in _plugins():
        raise EdgeviewerError("onnxruntime-qnn", "is not installed", "pip install onnxruntime-qnn")
    options = onnxruntime.SessionOptions()
    for key, value in {
        "ep.context_enable": "1",
        "ep.context_embed_mode": "0",
        "ep.context_file_path": str(folder / "context.onnx"),
        "session.disable_cpu_ep_fallback": "1",  # the binary must be the whole model
    }.items():
        options.add_session_config_entry(key, value)
    settings = {
        "backend_path": _plugins()[provider].get_qnn_htp_path(),
        "soc_model": str(chip[0]),
        "htp_arch": str(chip[1]),
        "offload_graph_io_quantization": "0",
    }
    devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == provider]
    options.add_provider_for_devices(devices, settings)
    fix = "Give it fixed shapes, and try `edgeviewer quantize --variant qnn`."
    with blamed_on(model, "cannot be compiled whole for the HTP", fix):
        onnxruntime.InferenceSession(model, options, enable_fallback=False)
        (made,) = folder.glob("*.bin")
    return made

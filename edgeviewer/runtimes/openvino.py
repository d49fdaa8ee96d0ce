from pathlib import Path
from typing import Any

import openvino

from edgeviewer.runtimes import tflite_file
from edgeviewer.runtimes.native import NativeSession, Request, mean_layers
from edgeviewer.runtimes.session import Layer, TensorInfo, Tensors


class OpenVinoSession(NativeSession):
    LOADS_LIBRARIES = True

    @staticmethod
    def version() -> str:
        return str(openvino.get_version()).split("-")[0]

    @staticmethod
    def devices() -> list[str]:
        names = openvino.Core().available_devices
        return list(
            dict.fromkeys([*(name.partition(".")[0] for name in names), *names])
        )  # GPU, GPU.0

    @staticmethod
    def precisions(device: str) -> list[str]:
        able = openvino.Core().get_property(device, "OPTIMIZATION_CAPABILITIES")
        return [
            name
            for name, word in (("f32", "FP32"), ("bf16", "BF16"), ("f16", "FP16"))
            if word in able
        ]

    def _load(self) -> None:
        self._core = openvino.Core()
        for library in self.backend.libraries:
            self._core.add_extension(library)
        self._graph = graph = self._core.read_model(self.file)
        suffix = self.file.suffix.lower()
        if self.loading.shapes:
            graph.reshape(
                {
                    name: [size or -1 for size in shape]
                    for name, shape in self.loading.shapes.items()
                }
            )
        # OpenVINO keeps a TFLite file's integer inputs and outputs but forgets their scales.
        scales = tflite_file.quantisation(self.file) if suffix == ".tflite" else {}
        self.inputs = [_describe(port, i, scales) for i, port in enumerate(graph.inputs)]
        self.outputs = [_describe(port, i, scales) for i, port in enumerate(graph.outputs)]
        self.metadata = _metadata(graph)
        self._spare = [self._compile(graph)]
        self.precision = self._spare[0].get_property("INFERENCE_PRECISION_HINT").get_type_name()
        self.from_cache = bool(
            self.loading.cache and self._spare[0].get_property("LOADED_FROM_CACHE")
        )

    def _compile(self, graph: Any, **more: object) -> Any:
        # Left alone, OpenVINO runs in bf16 on any CPU that has it.
        settings: dict[str, object] = {"INFERENCE_PRECISION_HINT": self.backend.precision or "f32"}
        if self.device == "CPU":
            settings |= {"INFERENCE_NUM_THREADS": self.backend.threads, "ENABLE_CPU_PINNING": False}
        if self.loading.cache:
            settings["CACHE_DIR"] = Path(self.loading.cache)
        return self._core.compile_model(graph, self.device, settings | more)

    def _ordered(self, feeds: Tensors) -> list[Any]:
        return [feeds[info.name] for info in self.inputs]

    def _new_request(self) -> Request:
        # Requests of one compiled model queue for its threads, so each caller gets its own.
        try:
            compiled = self._spare.pop()
        except IndexError:
            compiled = self._compile(self._graph)
        infer_request = compiled.create_infer_request()

        def request(feeds: Tensors) -> Tensors:
            results = infer_request.infer(self._ordered(feeds), True)
            return {info.name: results[index] for index, info in enumerate(self.outputs)}

        return request

    def profile(self, feeds: Tensors, runs: int) -> list[Layer]:
        request = self._compile(self._graph, PERF_COUNT=True).create_infer_request()
        for _ in range(runs + 1):
            request.infer(self._ordered(feeds))
        ran = (
            one for one in request.profiling_info if one.status.name == "EXECUTED"
        )  # already means
        return mean_layers(
            ((one.node_name, one.node_type, one.real_time.total_seconds() * 1e3) for one in ran), 1
        )

    def intermediates(self, feeds: Tensors) -> Tensors:
        if not hasattr(self, "_tapped"):
            graph, reached, ports = self._graph.clone(), set(), dict[str, Any]()
            for node in graph.get_ordered_ops():
                sources = {one.get_node().get_name() for one in node.input_values()}
                if node.get_type_name() == "Parameter":
                    reached.add(node.get_name())
                elif sources & reached and node.get_type_name() not in ("ShapeOf", "Result"):
                    reached.add(node.get_name())
                    ports |= {
                        port.get_any_name(): port for port in node.outputs() if port.get_names()
                    }
            tapped = openvino.Model(list(ports.values()), graph.get_parameters())
            self._tapped = list(ports), self._compile(tapped)
        names, compiled = self._tapped
        results = compiled.create_infer_request().infer(self._ordered(feeds))
        return self.real({name: results[index] for index, name in enumerate(names)})


def _describe(
    port: openvino.Output, index: int, scales: dict[str, tuple[float, int]]
) -> TensorInfo:
    name = port.get_any_name() if port.get_names() else f"tensor{index}"
    dimensions = port.get_partial_shape() if port.get_partial_shape().rank.is_static else []
    shape = tuple(size.get_length() if size.is_static else None for size in dimensions)
    dtype = port.get_element_type().to_dtype()
    scale, zero_point = scales.get(name, (0, 0)) if dtype.kind in "iu" else (0, 0)
    return TensorInfo(name, shape, dtype.name, scale, zero_point)


def _metadata(graph: openvino.Model) -> dict[str, str]:
    found: dict[str, str] = {}
    for section in ("framework", "model_info"):  # the first holds an ONNX file's own metadata
        if graph.has_rt_info(section):
            entries = graph.get_rt_info(section).astype(dict)
            found |= {key: graph.get_rt_info([section, key]).astype(str) for key in entries}
    for node in graph.get_ops():
        if node.get_type_name() == "DetectionOutput":
            offsets, scores = (node.input(i).get_partial_shape()[1] for i in (0, 1))
            if offsets.is_static and scores.is_static and node.get_attributes()["share_location"]:
                found["class_count"] = str(scores.get_length() * 4 // offsets.get_length())
    return found

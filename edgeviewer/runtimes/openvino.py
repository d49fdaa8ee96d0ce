from functools import partial

import openvino

from edgeviewer.runtimes import tflite_file
from edgeviewer.runtimes.session import Request, Session, TensorInfo, Tensors


class OpenVinoSession(Session):
    @staticmethod
    def version() -> str:
        return str(openvino.get_version()).split("-")[0]

    @staticmethod
    def devices() -> list[str]:
        return list(openvino.Core().available_devices)

    def _load(self) -> None:
        core = openvino.Core()
        graph = core.read_model(self.model)
        suffix = self.model.suffix.lower()
        if suffix == ".xml" and self.model.with_suffix(".bin").is_file():
            self.files.append(self.model.with_suffix(".bin"))
        # OpenVINO keeps a TFLite file's integer inputs and outputs but forgets their scales.
        scales = tflite_file.quantisation(self.model) if suffix == ".tflite" else {}
        self.inputs = [_describe(port, i, scales) for i, port in enumerate(graph.inputs)]
        self.outputs = [_describe(port, i, scales) for i, port in enumerate(graph.outputs)]
        self.metadata = _metadata(graph)
        # Left alone, OpenVINO runs in bf16 on any CPU that has it.
        settings: dict[str, object] = {"INFERENCE_PRECISION_HINT": self.backend.precision}
        if self.device == "CPU":
            settings["INFERENCE_NUM_THREADS"] = self.backend.threads
            settings["ENABLE_CPU_PINNING"] = False
        self._compile = partial(core.compile_model, graph, self.device, settings)
        self._spare = [self._compile()]
        self.precision = self._spare[0].get_property("INFERENCE_PRECISION_HINT").get_type_name()

    def _new_request(self) -> Request:
        # Requests of one compiled model queue for its threads, so each caller gets its own.
        try:
            compiled = self._spare.pop()
        except IndexError:
            compiled = self._compile()
        infer_request = compiled.create_infer_request()

        def request(feeds: Tensors) -> Tensors:
            results = infer_request.infer([feeds[info.name] for info in self.inputs], True)
            return {info.name: results[index] for index, info in enumerate(self.outputs)}

        return request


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

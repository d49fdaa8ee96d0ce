import onnxruntime

from edgeviewer.core.files import read_bytes, storable
from edgeviewer.runtimes.session import Request, Session, TensorInfo

_PROVIDER = "ExecutionProvider"
_REMOTE_PROVIDERS = {"Azure"}  # sends tensors to a service
_DTYPES = {"float": "float32", "double": "float64"}


def _describe(node: onnxruntime.NodeArg) -> TensorInfo:
    dtype = node.type.removeprefix("tensor(").removesuffix(")")
    shape = tuple(size if isinstance(size, int) and size > 0 else None for size in node.shape)
    return TensorInfo(node.name, shape, _DTYPES.get(dtype, dtype))


class OnnxRuntimeSession(Session):
    @staticmethod
    def version() -> str:
        return str(onnxruntime.__version__)

    @staticmethod
    def devices() -> list[str]:
        names = (name.removesuffix(_PROVIDER) for name in onnxruntime.get_available_providers())
        return [name for name in names if name not in _REMOTE_PROVIDERS]

    def _load(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.backend.threads
        options.log_severity_level = 4
        # By path, so that weights beside it are found, unless the path is not valid Unicode.
        source = self.model if storable(self.model) == str(self.model) else read_bytes(self.model)
        self._session = onnxruntime.InferenceSession(
            source, options, [self.device + _PROVIDER], enable_fallback=False
        )
        # A provider that fails to start is dropped with no more than a warning.
        self.device = self._session.get_providers()[0].removesuffix(_PROVIDER)
        self.inputs = [_describe(node) for node in self._session.get_inputs()]
        self.outputs = [_describe(node) for node in self._session.get_outputs()]
        self.metadata = dict(self._session.get_modelmeta().custom_metadata_map)
        beside = (self.model.with_name(self.model.name + end) for end in (".data", "_data"))
        self.files += [weights for weights in beside if weights.is_file()]

    def _new_request(self) -> Request:
        names = [info.name for info in self.outputs]
        return lambda feeds: dict(zip(names, self._session.run(names, feeds), strict=True))

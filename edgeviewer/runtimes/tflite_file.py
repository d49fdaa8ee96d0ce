"""Facts read straight from a .tflite file, so that they hold on whichever runtime runs it."""

from pathlib import Path
from typing import Any

from flatbuffers import encode, number_types, packer
from flatbuffers.table import Table

from edgeviewer.core.files import read_bytes

_NORMALIZATION_OPTIONS = 1


class _Node:
    """A FlatBuffers table whose fields are addressed by their position in the schema."""

    def __init__(self, data: bytes, position: int | None = None) -> None:
        root = encode.Get(packer.uoffset, data, 0) if position is None else position
        self._data, self._table = data, Table(data, root)

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def number(self, field: int, kind: Any) -> int:
        return int(self._table.GetSlot(4 + 2 * field, 0, kind))

    def numbers(self, field: int, kind: Any) -> list[Any]:
        offset = self._offset(field)
        return list(self._table.GetVectorAsNumpy(kind, offset).tolist()) if offset else []

    def blob(self, field: int) -> bytes:
        offset = self._offset(field)
        return bytes(self._table.String(self._table.Pos + offset)) if offset else b""

    def child(self, field: int) -> "_Node | None":
        offset = self._offset(field)
        return _Node(self._data, self._table.Indirect(self._table.Pos + offset)) if offset else None

    def children(self, field: int) -> list["_Node"]:
        if not (offset := self._offset(field)):
            return []
        start = self._table.Vector(offset)
        slots = range(start, start + 4 * self._table.VectorLen(offset), 4)
        return [_Node(self._data, self._table.Indirect(slot)) for slot in slots]


def normalisation(path: Path) -> tuple[list[float], list[float]] | None:
    """The first input's mean and standard deviation, where TFLITE_METADATA states them."""
    model = _Node(read_bytes(path))
    for entry in model.children(6):
        if entry.blob(0) != b"TFLITE_METADATA":
            continue
        stored = model.children(4)[entry.number(1, number_types.Uint32Flags)].blob(0)
        graphs = _Node(stored).children(3) if stored else []
        inputs = graphs[0].children(2) if graphs else []
        for unit in inputs[0].children(4) if inputs else []:
            options = unit.child(1)
            if options and unit.number(0, number_types.Uint8Flags) == _NORMALIZATION_OPTIONS:
                floats = number_types.Float32Flags
                return options.numbers(0, floats), options.numbers(1, floats)
    return None


def quantisation(path: Path) -> dict[str, tuple[float, int]]:
    """Scale and zero point of each quantised input and output, by tensor name."""
    graph = _Node(read_bytes(path)).children(2)[0]
    tensors, found = graph.children(0), {}
    for field in (1, 2):
        for index in graph.numbers(field, number_types.Int32Flags):
            parameters = tensors[index].child(4)
            if parameters and (scales := parameters.numbers(2, number_types.Float32Flags)):
                zero_points = parameters.numbers(3, number_types.Int64Flags) or [0]
                found[tensors[index].blob(3).decode()] = scales[0], zero_points[0]
    return found

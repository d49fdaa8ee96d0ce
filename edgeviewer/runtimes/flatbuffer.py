"""Just enough of FlatBuffers to read a few fields of TFLite and MNN files without their
runtimes."""

import struct
from typing import Any


class Table:
    """Fields are addressed by their position in the schema, and typed by a `struct` code."""

    def __init__(self, data: bytes, position: int | None = None) -> None:
        self._data = data
        self._at = self._follow(0) if position is None else position

    def _read(self, code: str, at: int) -> int:
        return int(struct.unpack_from(f"<{code}", self._data, at)[0])

    def _follow(self, at: int) -> int:
        return at + self._read("I", at)

    def _field(self, field: int) -> int | None:
        layout, slot = self._at - self._read("i", self._at), 4 + 2 * field
        offset = self._read("H", layout + slot) if slot < self._read("H", layout) else 0
        return self._at + offset if offset else None

    def _vector(self, field: int) -> tuple[int, int]:
        """Its start and its length."""
        if (at := self._field(field)) is None:
            return 0, 0
        return self._follow(at) + 4, self._read("I", self._follow(at))

    def number(self, field: int, code: str) -> int:
        return 0 if (at := self._field(field)) is None else self._read(code, at)

    def numbers(self, field: int, code: str) -> list[Any]:
        start, count = self._vector(field)
        return list(struct.unpack_from(f"<{count}{code}", self._data, start))

    def blob(self, field: int) -> bytes:
        start, count = self._vector(field)
        return self._data[start : start + count]

    def child(self, field: int) -> "Table | None":
        return None if (at := self._field(field)) is None else Table(self._data, self._follow(at))

    def children(self, field: int) -> list["Table"]:
        start, count = self._vector(field)
        return [Table(self._data, self._follow(start + 4 * index)) for index in range(count)]

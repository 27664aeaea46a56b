"""Universal Binary JSON, as XGBoost writes it. Arrays of one type of number stay NumPy arrays."""

import struct
from typing import Any

import numpy as np

from mlcore._model.limits import MAX_DEPTH, NESTING_MESSAGE

INTEGERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q"}
NUMBERS = INTEGERS | {b"d": ">f", b"D": ">d"}
CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    reader = _Reader(content)
    value = reader.value(reader.take(1))
    if reader.position != len(content):
        raise ValueError("more follows its end")
    return value


class _Reader:
    """Every item takes a byte or more, so time and memory are in proportion to the content."""

    def __init__(self, content: bytes) -> None:
        self._content, self.position, self._depth = content, 0, 0

    def take(self, size: int) -> bytes:
        start, self.position = self.position, self.position + size
        if self.position > len(self._content):
            raise ValueError("it is cut short")
        return self._content[start : self.position]

    def value(self, marker: bytes) -> Any:
        if marker in (b"[", b"{"):
            self._depth += 1
            if self._depth > MAX_DEPTH:
                raise ValueError(NESTING_MESSAGE)
            container = self._array() if marker == b"[" else self._object()
            self._depth -= 1
            return container
        if marker == b"S":
            return self._text(self.take(1))
        if marker in NUMBERS:
            return struct.unpack(NUMBERS[marker], self.take(struct.calcsize(NUMBERS[marker])))[0]
        if marker in CONSTANTS:
            return CONSTANTS[marker]
        raise ValueError(f"byte {self.position:,} is no type of UBJSON")

    def _length(self, marker: bytes) -> int:
        length: int = self.value(marker) if marker in INTEGERS else -1
        if length < 0:
            raise ValueError(f"the length that ends at byte {self.position:,} is malformed")
        return length

    def _text(self, marker: bytes) -> str:
        return self.take(self._length(marker)).decode()

    def _object(self) -> dict[str, Any]:
        items = {}
        while (marker := self.take(1)) != b"}":
            key = self._text(marker)
            items[key] = self.value(self.take(1))
        return items

    def _array(self) -> Any:
        marker = self.take(1)
        if marker == b"$":
            kind, count_marker = self.take(1), self.take(1)
            if kind not in NUMBERS or count_marker != b"#":
                raise ValueError(f"the array at byte {self.position:,} is malformed")
            dtype = np.dtype(NUMBERS[kind])
            return np.frombuffer(self.take(self._length(self.take(1)) * dtype.itemsize), dtype)
        if marker == b"#":
            return [self.value(self.take(1)) for _ in range(self._length(self.take(1)))]
        items = []
        while marker != b"]":
            items.append(self.value(marker))
            marker = self.take(1)
        return items

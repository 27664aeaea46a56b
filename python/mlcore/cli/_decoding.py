"""A text file's bytes as UTF-8, with the quotes and separators that pyarrow understands."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlcore.cli._layout import OTHER_SEPARATOR, Layout
from mlcore.cli._paths import COMPRESSIONS

HEAD_BYTES, TAIL_BYTES, LONGEST_LINE = 1 << 21, 1 << 12, 1 << 25


class DecodedFile:
    def __init__(self, path: Path, layout: Layout) -> None:
        self._path, self._layout, self._encoding = path, layout, layout.encoding
        self._rewrites: dict[str, str] = {}
        try:
            self._head = bytes(self._decoded().read(HEAD_BYTES))
        except UnicodeError:
            raise self.encoding_error() from None
        self.is_small = len(self._head) < HEAD_BYTES
        """Whether the head is all of the file, which then need not be read again."""
        first_line = self._head.partition(b"\n")[0].partition(b"\r")[0]
        has_quotes = self._head.find(b'"', len(first_line)) >= 0
        self.is_plain = self.is_small and self._head.isascii() and not has_quotes
        """Whether it is known to be ASCII, with no quote below the first line."""
        self.may_hide_escapes = False
        """Whether backslashes may escape quotes after the head, although none does within it."""

    def standardize(self, separator: str) -> str:
        """Plans the rewrites that make this standard CSV. Returns the separator after them."""
        head, mark = self._head if self._layout.quotes is not False else b"", re.escape(separator)
        # Spark and MySQL write a quote within quotes as \", where others double it.
        escaped = rf'(?m)(^|{mark})"[^"\n]*\\"([^"{mark}\r\n]|"({mark}|\r?$))'.encode()
        has_escapes = self._layout.backslash_escapes or (b"\\" in head and re.search(escaped, head))
        self.may_hide_escapes = bool(head) and not has_escapes and not self.is_small
        if has_escapes:
            self._rewrites |= {r'(?<!\\)((?:\\\\)*)\\"': r'\1""', r"\\\\": r"\\"}
        if not re.search(rf"{mark}\S".encode(), head[:200]) and f'{separator} "'.encode() in head:
            self._rewrites[rf'({mark}) +"(?!"[^{mark}\r\n])'] = r'\1"'
        if len(separator.encode()) > 1:
            self._rewrites[mark] = separator = OTHER_SEPARATOR
        return separator

    def na_is_missing(self) -> bool | None:
        """R puts all text in quotes, so its bare NA is a missing value. None if there is no NA."""
        if b"N" not in self._head or not re.search(rb"NA\b(?<!\wNA)", self._head):
            return None
        unquoted = re.sub(rb'"[^"]*("|$)|NA|NaN|Inf|TRUE|FALSE|\d[eE]', b"", self._head[: 1 << 14])
        return b'"NA"' not in self._head and not re.search(rb"[A-Za-z]{2}", unquoted)

    def may_end_in_quote(self) -> bool:
        """A compressed file that is cut short is noticed anyway."""
        tail = self._head[-TAIL_BYTES:] if self.is_small else b""
        if not self.is_small and self._path.suffix.lower() not in COMPRESSIONS:
            with self._path.open("rb") as file:
                file.seek(-TAIL_BYTES, io.SEEK_END)
                tail = file.read()
        return tail.rpartition(b"\n")[2].count(b'"') % 2 == 1

    def _decompressed(self) -> Any:
        return pa.input_stream(self._path, COMPRESSIONS.get(self._path.suffix.lower()))

    def _decoded(self) -> Any:
        return pa.transcoding_input_stream(self._decompressed(), self._encoding, "utf-8")

    def stream(self) -> Any:
        unfinished = b""

        def rewrite(block: Any) -> bytes:
            nonlocal unfinished
            text: bytes = unfinished + block.to_pybytes()
            end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 if block.size else len(text)
            text, unfinished = text[:end], text[end:]
            for old, new in self._rewrites.items():
                text = re.sub(old.encode(), new.encode(), text)
            return text

        stream = pa.BufferReader(self._head) if self.is_small else self._decoded()
        return pa.TransformInputStream(stream, rewrite) if self._rewrites else stream

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.stream(), "utf-8-sig", newline="") as text:
            try:
                yield from iter(partial(text.readline, LONGEST_LINE), "")
            except UnicodeError:
                raise self.encoding_error() from None

    def encoding_error(self) -> ValueError:
        with io.TextIOWrapper(self._decompressed(), self._encoding, "replace") as text:
            line = next(
                (line for line, read in enumerate(text, 1) if re.search("[\0\ufffd]", read)), 1
            )
        return ValueError(
            f"line {line:,} is not {self._encoding} text. Name the file's encoding in --encoding "
            "or, if it is a workbook or a .zip or .xz archive, save it as CSV"
        )

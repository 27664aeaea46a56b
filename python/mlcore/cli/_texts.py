"""Operations on Arrow columns of text."""

from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlcore._core import PADDING

TEXT = pa.large_string()


class BadValue(Exception):
    """A value that cannot be read. Without a `complaint`, it is not of its column's kind."""

    def __init__(self, row: int, complaint: str = "", column: str = "") -> None:
        self.row, self.complaint, self.column = row, complaint, column


def is_text(column: Any) -> bool:
    return column.type in (pa.string(), TEXT)


def holds_text(column: Any) -> bool:
    """Plainly, or in a dictionary."""
    return is_text(decoded(column[:0]))


def is_text_or_dictionary(column: Any) -> bool:
    return is_text(column) or bool(pa.types.is_dictionary(column.type))


def decoded(column: Any) -> Any:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def encode_dictionary(column: Any) -> Any:
    """One dictionary array for all chunks, in which null is a value like any other."""
    return pc.dictionary_encode(column, null_encoding="encode").combine_chunks()


def matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, pattern)


def first_row(mask: Any) -> int | None:
    return None if (row := pc.index(mask, True).as_py()) < 0 else int(row)


def refuse_any(mask: Any, complaint: str = "") -> None:
    if (row := first_row(mask)) is not None:
        raise BadValue(row, complaint)


def is_among(texts: Any, choices: Collection[str]) -> Any:
    return pc.is_in(texts, pa.array(choices, TEXT))


def by_distinct(texts: Any, convert: Callable[[str], object], arrow_type: Any) -> Any:
    """`convert` raises a `ValueError` for text that it cannot read."""
    distinct, converted = pc.unique(texts).drop_null(), []
    for text in distinct.to_pylist():
        try:
            converted.append(convert(text))
        except ValueError:
            refuse_any(pc.equal(texts, text))
    return pa.array(converted, arrow_type).take(pc.index_in(texts, distinct))


def trimmed(column: Any) -> Any:
    return pc.utf8_trim(column.cast(TEXT), PADDING)


def null_where(mask: Any, texts: Any) -> Any:
    """In some releases of pyarrow, `if_else` with a null garbles the text of a slice."""
    return pc.case_when(pc.make_struct(pc.invert(mask)), texts)

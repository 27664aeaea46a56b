"""One column of a table, whichever library holds it, in the form that the core reads."""

import datetime
import json
from collections.abc import Callable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._input.arrays import READABLE, Array, Floats, as_array, is_missing
from mlcore._input.pandas_text import interval_text, period_texts, without_zero_fractions

Kind = Literal["numbers", "booleans", "dates", "durations", "text", "nothing"]
Chunk = tuple[Array, Array | None]
"""Values, and a bit for each that is clear if it is null."""
Series = tuple[list[Chunk], int, Floats | None]
"""For the core: chunks, how many of their values make a second, and a table to look them up in."""

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
EPOCH = datetime.datetime(1970, 1, 1)
# Before 1.33, polars exports these only as part of a frame.
POLARS_LOGICAL_TYPES = {"Date", "Datetime", "Duration", "Time", "Decimal", "Categorical", "Enum"}
PANDAS_EXTENSIONS = ("pandas.interval", "pandas.period")
ARRAY_KINDS: dict[str, Kind] = {
    "b": "booleans",
    "M": "dates",
    "m": "durations",
    "U": "text",
    "T": "text",
}
ARRAY_KINDS |= dict.fromkeys("iuf", "numbers")
OBJECT_KINDS: list[tuple[Any, Kind]] = [
    (str, "text"),
    (bool | np.bool_, "booleans"),
    (datetime.date | np.datetime64, "dates"),
    (datetime.timedelta | np.timedelta64 | datetime.time, "durations"),
    (Real | Decimal, "numbers"),
]


class Values(NamedTuple):
    chunks: list[Chunk]
    categories: list[Any] | None = None
    """If the chunks hold indices, what those stand for: text, numbers, seconds, or None."""

    def series(self) -> Series:
        """The values as numbers. Times are in seconds, and dates count from 1970 in UTC."""
        if self.categories is not None:
            return self.chunks, 0, np.array(self.categories, dtype=np.float64)
        if (dtype := self.chunks[0][0].dtype).kind in "Mm":
            ticks = [(values.view(np.int64), validity) for values, validity in self.chunks]
            return ticks, TICKS[np.datetime_data(dtype)[0]], None
        if dtype in READABLE:
            return self.chunks, 0, None
        return [(values.astype(np.float64), validity) for values, validity in self.chunks], 0, None

    def present(self) -> Array:
        """The stored values that are not null."""
        parts = [
            values
            if bits is None
            else values[np.unpackbits(bits, count=len(values), bitorder="little").view(bool)]
            for values, bits in self.chunks
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def numbered(self) -> tuple[list[Chunk], list[Any]]:
        """The values as indices into a list of categories."""
        if self.categories is not None:
            return self.chunks, self.categories
        values = np.concatenate([values for values, _ in self.chunks])
        first_rows, codes = _core.number_items(values, 1)
        distinct = values[first_rows]
        if distinct.dtype.kind not in "iub":
            distinct = _core.decode(Values([(distinct, None)]).series())
        ends = np.cumsum([len(values) for values, _ in self.chunks])
        chunks = zip(
            np.split(codes, ends[:-1]), [validity for _, validity in self.chunks], strict=True
        )
        return list(chunks), [
            None if category != category else category for category in distinct.tolist()
        ]

    def number_with_nulls(self) -> tuple[list[Chunk], list[Any]]:
        """As `numbered`, in one chunk without nulls. Those index a last category of None."""
        chunks, categories = self.numbered()
        indices = np.nan_to_num(_core.decode((chunks, 0, None)), nan=len(categories))
        indices[indices < 0] = len(categories)
        return [(indices.astype(np.intp), None)], [*categories, None]

    def tolist(self) -> list[Any]:
        [(indices, _)], categories = self.number_with_nulls()
        return list(np.array(categories, dtype=object)[indices])


def count_indices(chunks: list[Chunk], size: int, weights: Floats | None = None) -> Array:
    """Counts or weighs the rows: first those with no index, then each index below `size`."""
    if not chunks or weights is not None or any(validity is not None for _, validity in chunks):
        indices = np.nan_to_num(_core.decode((chunks, 0, None)), copy=False, nan=-1)
    else:
        indices = Values(chunks).present()
    return np.bincount(np.add(indices, 1, dtype=np.intp, casting="unsafe"), weights, size + 1)


class Column(NamedTuple):
    kind: Kind
    load: Callable[[], Values]
    """Reads the values. Any pass over the rows is put off until this is called."""
    is_categorical: bool = False
    ordered_categories: Callable[[], list[Any]] | None = None
    """Lists an ordered categorical's categories, whether or not any row has them."""
    is_zoned: bool = False
    merges_decimals: Callable[[], bool] | None = None
    """Tells whether loading turns different decimals into one float."""


def storage_of(column: Any) -> Any:
    """What holds a pandas, polars or Arrow column. If Arrow does, that is an `ArrowColumn`."""
    dtype = getattr(column, "dtype", None)
    # pandas wraps its storage, and converts any other kind to Arrow on demand.
    column = column if dtype is None else getattr(column, "array", column)
    if getattr(dtype, "storage", None) == "pyarrow":
        column = column.__arrow_array__()
    elif type(dtype).__name__ == "Object":
        # polars would export the addresses of Python objects.
        return column.to_numpy()
    elif type(dtype).__name__ in POLARS_LOGICAL_TYPES:
        try:
            return (_core.ArrowColumn(column.to_frame()).children() or [])[0]
        except ValueError as error:
            raise ValueError(f"{error} (this type may need polars 1.33 or later)") from error
    is_arrow = hasattr(column, "__arrow_c_stream__") or hasattr(column, "__arrow_c_array__")
    return _core.ArrowColumn(column) if is_arrow else column


def is_pandas_categorical(storage: object) -> bool:
    return hasattr(storage, "codes") and hasattr(storage, "categories")


def read_column(column: Any, n_jobs: int | None = 1) -> Column:
    """Takes a NumPy, pandas or Arrow array. A `TypeError` or `ValueError` says what is amiss."""
    if type(column) is np.ndarray:
        return _from_array(column)
    if isinstance(column := storage_of(column), _core.ArrowColumn):
        return _from_arrow(column, n_jobs)
    if is_pandas_categorical(column):
        return _from_dictionary(column.categories.array, [(column.codes, None)], column.ordered)
    if hasattr(column, "_data") and hasattr(column, "isna"):
        return _from_array(column._data, np.packbits(~column.isna(), bitorder="little"))
    if getattr(column, "tz", None) is not None:
        return _from_array(as_array(column.tz_convert(None), "it"))._replace(is_zoned=True)
    return _from_array(as_array(column, "it"))


def _from_dictionary(dictionary: Any, indices: list[Chunk], is_ordered: bool) -> Column:
    whole = read_column(dictionary)

    def all_categories() -> list[Any]:
        if whole.kind == "text" and hasattr(getattr(dictionary, "dtype", None), "storage"):
            # pandas' categories are distinct and never missing, so they need no numbering.
            return list(np.asarray(dictionary, object).tolist())
        return whole.load().tolist()

    def load() -> Values:
        if len(dictionary) <= 8 * sum(len(chunk) for chunk, _ in indices) + 64:
            return Values(indices, all_categories())
        # A few rows sliced from a large table keep its whole dictionary.
        chunks, entries = Values(indices).numbered() if indices else ([], [])
        used = sorted(entry for entry in entries if 0 <= entry < len(dictionary))
        taken = read_column(dictionary.take(used)).load().tolist() if used else []
        categories = dict(zip(used, taken, strict=True))
        return Values(chunks, [categories.get(entry) for entry in entries])

    return whole._replace(
        load=load, is_categorical=True, ordered_categories=all_categories if is_ordered else None
    )


def _from_arrow(column: _core.ArrowColumn, n_jobs: int | None) -> Column:
    if dictionary := column.dictionary():
        return _from_dictionary(*dictionary)
    if column.is_text:

        def load() -> Values:
            categories, (_, codes) = column.number_strings(n_jobs)
            return Values([(codes, None)], categories)

        return Column("text", load)
    if (extension := column.extension) and extension[0] in PANDAS_EXTENSIONS:
        return Column("text", lambda: _as_pandas_text(column, json.loads(extension[1])))
    chunks = column.chunks()
    if extension and extension[0] == "arrow.bool8":
        return Column("booleans", lambda: Values([(item != 0, bits) for item, bits in chunks]))
    kind = chunks[0][0].dtype.kind
    return Column(
        ARRAY_KINDS[kind],
        lambda: Values(chunks),
        is_zoned=column.is_zoned,
        merges_decimals=column.merges_decimals if kind == "f" else None,
    )


def _as_pandas_text(column: _core.ArrowColumn, parameters: dict[str, str]) -> Values:
    if (children := column.children()) is None:
        chunks, ordinals = Values(column.chunks()).numbered()
        return Values(chunks, period_texts(ordinals, parameters["freq"]))
    left, right = map(read_column, children)
    if left.kind != "numbers":
        raise TypeError(f"it holds intervals of {left.kind}: store them as text")
    ends = list(zip(left.load().tolist(), right.load().tolist(), strict=True))
    first_rows, codes = _core.number_objects(ends)
    texts = [
        None if low is None else interval_text(low, high, parameters["closed"])
        for low, high in map(ends.__getitem__, first_rows)
    ]
    return Values([(codes, None)], texts)


def _from_array(array: Array, validity: Array | None = None) -> Column:
    if array.dtype.kind in "OUT":
        return _from_objects(array.astype(object, copy=False))
    if array.dtype.kind not in ARRAY_KINDS:
        raise TypeError(f"it has the dtype {array.dtype}")
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype) not in [
        (unit, 1) for unit in TICKS
    ]:
        is_fine = np.datetime_data(array.dtype)[0] in ("ms", "us", "ns", "ps", "fs", "as")
        array = array.astype(f"{array.dtype.kind}8[{'ns' if is_fine else 's'}]")
    array = array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
    return Column(ARRAY_KINDS[array.dtype.kind], lambda: Values([(array, validity)]))


def _from_objects(objects: Array) -> Column:
    first = next((item for item in objects if not is_missing(item)), None)
    kind = _kind_of(first)

    def load() -> Values:
        first_rows, codes = _core.number_objects(np.require(objects, requirements=["C", "A"]))
        distinct = objects[first_rows].tolist()
        if set(map(type, distinct)) == {str}:
            return Values([(codes, None)], distinct)
        for row, item in zip(first_rows, distinct, strict=True):
            if not are_comparable(kind, _kind_of(item)):
                raise TypeError(f"it mixes {kind}, such as {first!r}, with {item!r} in row {row}")
        return Values([(codes, None)], list(map(_category, distinct)))

    def merges_decimals() -> bool:
        exact = {item for item in objects if not is_missing(item)}
        return len(set(map(_category, exact))) < len(exact)

    return Column(
        kind,
        load,
        is_zoned=getattr(first, "tzinfo", None) is not None,
        merges_decimals=merges_decimals if isinstance(first, Decimal) else None,
    )


def are_comparable(first: Kind, second: Kind) -> bool:
    return len({first, second} - {"nothing"}) < 2 or {first, second} == {"numbers", "booleans"}


def _kind_of(item: object) -> Kind:
    if is_missing(item):
        return "nothing"
    if type(item).__name__ in ("Interval", "Period"):
        return "text"
    for types, kind in OBJECT_KINDS:
        if isinstance(item, types):
            return kind
    raise TypeError(f"it holds {item!r}, but an argument must be a string, a number or a time")


def _category(item: Any) -> Any:
    if is_missing(item):
        return None
    if isinstance(item, str):
        return str.__str__(item)
    if _kind_of(item) == "text":
        return without_zero_fractions(str(item))
    if isinstance(item, datetime.time):
        item = datetime.datetime.combine(EPOCH, item.replace(tzinfo=None)) - EPOCH
    if isinstance(item, datetime.datetime) and (offset := item.utcoffset()) is not None:
        item = item.replace(tzinfo=None) - offset
    if isinstance(item, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        convert: Any = np.datetime64 if _kind_of(item) == "dates" else np.timedelta64
        time = np.array([item.to_numpy() if hasattr(item, "to_numpy") else convert(item)])
        return float(_core.decode(_from_array(time).load().series())[0])
    is_whole = isinstance(item, Integral | np.bool_) or (
        isinstance(item, Decimal) and item.is_finite() and item == int(item)
    )
    return int(item) if is_whole else float(item)

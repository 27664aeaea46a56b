"""Reading labels from lists, NumPy arrays, and pandas, polars and Arrow columns."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from mlcore import _core
from mlcore._input.arrays import READABLE, Array, as_array, as_numbers, is_missing
from mlcore._input.columns import is_pandas_categorical, storage_of
from mlcore._input.labels import Classes, Labels, unique, whole_numbers

# A list of strings gives NumPy's fixed-width ones, as in scikit-learn, unless one is longer than
# this. Every label and every prediction would take the room of the longest.
WIDEST_FIXED_LABEL = 64


def read_labels(values: Any, name: str, n_jobs: int | None = None) -> Labels | Array:
    """One column as `Labels`, or several as an array of two dimensions."""
    if type(values) is not np.ndarray:
        if (labels := _read_container(values, name, n_jobs)) is not None:
            return labels
        array = as_array(values, name)
        is_coerced = isinstance(values, list | tuple) and _may_be_coerced(array)
        values = np.array(values, dtype=object) if is_coerced else array
    if values.ndim == 1 or values.shape[1:] == (1,):
        return read_label_array(values.reshape(-1), name, n_jobs)
    if values.ndim != 2 or values.shape[1] == 0:
        raise ValueError(
            f"{name} must have a label or a row of labels for each sample, but has shape "
            f"{values.shape}"
        )
    table: Array = values
    return table


def read_label_array(column: Array, name: str, n_jobs: int | None = None) -> Labels:
    """Reads an array of one dimension."""
    kind = column.dtype.kind
    is_beyond_int64 = kind == "u" and column.itemsize == 8 and column.max(initial=0) >= 2**63
    if kind not in "OTUSMm" and not is_beyond_int64:
        return Labels(name, column if column.dtype in READABLE else as_numbers(column, name))
    if kind == "O":
        first_rows, codes = number_objects(np.require(column, requirements=["C", "A"]), name)
        return _from_objects(name, column[first_rows].tolist(), first_rows, codes)
    number = _core.number_strings if kind == "T" else _core.number_items
    first_rows, codes = number(np.ascontiguousarray(column), n_jobs)
    distinct = column[first_rows]
    if kind in "TMm":
        _refuse_missing(name, distinct.tolist(), first_rows)
    # A StringDType may spell its missing value as a string, which then stands twice.
    if kind == "T" and hasattr(column.dtype, "na_object"):
        distinct, _, indices = unique(distinct)
        codes = indices[codes]
    return Labels(name, codes, distinct)


def read_label_list(labels: object, name: str = "labels") -> Array:
    """A short list of labels, in the order given."""
    column = read_labels(labels, name)
    if not isinstance(column, Labels):
        raise ValueError(f"{name} must be a flat list of labels, but has shape {column.shape}")
    classes, codes = column.encode()
    listed: Array = classes[codes]
    return listed


def _read_container(values: Any, name: str, n_jobs: int | None) -> Labels | None:
    """Reads the containers that would be slow to turn into an array."""
    if isinstance(values, list) and values and isinstance(values[0], str):
        first_rows, codes = number_objects(values, name)
        distinct = [values[row] for row in first_rows.tolist()]
        labels = _from_objects(name, distinct, first_rows, codes)
        is_narrow = max(map(len, distinct)) <= WIDEST_FIXED_LABEL
        return labels._replace(distinct=np.array(distinct, dtype=str)) if is_narrow else labels
    if hasattr(values, "columns"):
        return None
    if is_pandas_categorical(storage := storage_of(values)):
        return _from_categories(name, storage.codes, storage.categories)
    if isinstance(storage, _core.ArrowColumn) and storage.is_text:
        strings, (first_rows, codes) = storage.number_strings(n_jobs)
        return _from_objects(name, strings, first_rows, codes)
    return None


def _may_be_coerced(array: Array) -> bool:
    """NumPy turns a mixed list's numbers into text, and some large integers into floats."""
    kind = array.dtype.kind
    return kind in "US" or (kind == "f" and np.abs(array).max(initial=0) >= 2**53)


def _from_categories(name: str, codes: Array, categories: Any) -> Labels:
    """Categories that no row has are not labels."""
    used = _core.distinct_labels((name, codes), None)
    if len(used) and used[0] < 0:
        raise _missing(name, int(codes.argmin()), "NaN")
    codes = Labels(name, codes).renumbered(Classes(used, used), np.arange(len(used)))
    labels = read_label_list(np.asarray(categories[used]), f"the categories of {name}")
    return Labels(name, codes, labels)


def number_objects(objects: list[Any] | Array, name: str) -> tuple[Array, Array]:
    try:
        return _core.number_objects(objects)
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: each row of {name} must be one label ({error})"
        ) from error


def _from_objects(name: str, distinct: list[Any], first_rows: Array, codes: Array) -> Labels:
    types = set(map(type, distinct))
    if any(all(issubclass(kind, text) for kind in types) for text in (str, bytes)):
        return Labels(name, codes, np.array(distinct, dtype=object))
    _refuse_missing(name, distinct, first_rows)
    for row, label in zip(first_rows, distinct, strict=True):
        if not isinstance(label, str | bytes | Real | np.bool_):
            raise ValueError(
                f"Unknown label type: {name} holds {label!r} in row {row}, not a whole number "
                "or a string"
            )
    if any(issubclass(kind, str | bytes) for kind in types):
        raise ValueError(
            f"Labels of different types: {name} holds "
            f"{' and '.join(sorted(kind.__name__ for kind in types))}"
        )
    if all(
        isinstance(label, Integral | np.bool_) or float(label).is_integer() for label in distinct
    ):
        return Labels(name, codes, whole_numbers(distinct))
    # The core will name the first of these that is not a label.
    return Labels(name, np.array(distinct, dtype=np.float64)[codes])


def _refuse_missing(name: str, distinct: list[Any], first_rows: Array) -> None:
    for row, label in zip(first_rows, distinct, strict=True):
        if is_missing(label):
            raise _missing(name, row, "NaN" if isinstance(label, float) else label)


def _missing(name: str, row: int, label: object) -> ValueError:
    return ValueError(f"{name} contains {label}: the label in row {row} is missing")

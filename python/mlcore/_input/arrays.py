"""Users' numbers as arrays that the core reads, copied only when it cannot read them in place."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Sparse = tuple[Array, Array, Array, int]
"""For the core: where each row starts, column indices, values, and the number of columns."""

READABLE = frozenset(np.dtype(code) for code in "?bhilqBHILQfd")


def is_sparse(values: object) -> bool:
    """Nothing can be a SciPy matrix unless SciPy has been imported."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(values)


def is_missing(item: object) -> bool:
    """Every library's marker for "missing" is None or fails to equal itself."""
    return item is None or str(item == item) != "True"


def as_array(values: object, name: str) -> Array:
    """Any dense array-like as an array. Masked items become NaN or None."""
    if type(values) is np.ndarray:
        return values
    if values is None:
        raise ValueError(f"{name} is None, but it must be an array")
    if is_sparse(values):
        raise TypeError(f"Sparse data is not supported for {name}: pass {name}.toarray()")
    if hasattr(values, "filled") and np.ma.is_masked(values):
        masked: Any = np.ma.asarray(values)
        marked: Array = masked.data.astype(masked.dtype if masked.dtype.kind == "f" else object)
        marked[masked.mask] = None
        return marked
    try:
        return np.asarray(_without_dictionaries(values), object if _has_text(values) else None)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from error


def _has_text(values: object) -> bool:
    """NumPy would make every item of such a list text, and as wide as the longest."""
    if not isinstance(values, list | tuple) or not values:
        return False
    first_row = values[0] if isinstance(values[0], list | tuple) else values[:1]
    return not {str, bytes, np.str_}.isdisjoint(map(type, first_row))


def _without_dictionaries(values: Any) -> Any:
    """pyarrow fills in the nulls of a chunked dictionary on the way to NumPy."""
    if hasattr(type(values), "itercolumns") and values.num_columns:
        return np.stack([_without_dictionaries(column) for column in values.columns], axis=1)
    if hasattr(type(values), "chunks") and hasattr(getattr(values, "type", None), "index_type"):
        return values.cast(values.type.value_type)
    return values


def as_numbers(values: object, name: str) -> Array:
    """Real numbers, in a dtype that the core reads."""
    array = as_array(values, name)
    if array.dtype in READABLE:
        return array
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has dtype {array.dtype}")
    if kind not in "iufOUST":
        raise TypeError(f"{name} must hold numbers, but has dtype {array.dtype}")
    try:
        return array.astype(array.dtype.newbyteorder("=") if kind in "iu" else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        kind_of_error = TypeError if isinstance(error, TypeError) else ValueError
        raise kind_of_error(f"{name} must hold numbers: {error}") from error


def check_size(shape: tuple[int, ...], allows_empty: bool = False) -> None:
    """Checks the shape of X."""
    if not shape:
        raise ValueError("X must be a 2D array or a table. Collect a lazy frame first.")
    if len(shape) != 2:
        raise ValueError(
            f"X must be a 2D array of rows and features, but has shape {shape}. Reshape your "
            "data with X.reshape(-1, 1) for a single feature or X.reshape(1, -1) for a single row."
        )
    if 0 in shape and not allows_empty:
        noun = "feature" if shape[0] else "sample"
        raise ValueError(f"X has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required.")


def as_matrix(array: Array) -> Array:
    check_size(array.shape, allows_empty=True)
    return as_numbers(array, "X")


def as_sparse_rows(X: Any) -> Sparse:
    check_size(X.shape, allows_empty=True)
    rows = X.tocsr()
    starts = np.require(rows.indptr, np.int64, ["C", "A"])
    indices = np.require(rows.indices, np.int32, ["C", "A"])
    return starts, indices, as_numbers(rows.data, "X"), X.shape[1]


def as_columns(values: object, name: str) -> Array:
    """Numbers with a column for each output. A flat array is one column."""
    array = as_numbers(values, name)
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise ValueError(
            f"{name} must have a number or a row of numbers for each sample, but has shape "
            f"{array.shape}"
        )
    return array[:, np.newaxis] if array.ndim == 1 else array


def check_rows(first: tuple[str, int], second: tuple[str, int]) -> None:
    """Takes two inputs' names and lengths."""
    if first[1] != second[1]:
        raise ValueError(
            f"Inputs have inconsistent numbers of samples: {first[0]} has {first[1]} rows but "
            f"{second[0]} has {second[1]}"
        )


def as_weights(sample_weight: object, rows: int) -> Floats | None:
    """One weight for each row. A single number stands for all of them."""
    if sample_weight is None:
        return None
    weights = as_numbers(sample_weight, "sample_weight")
    if weights.ndim == 0:
        return np.full(rows, weights, dtype=np.float64)
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight must have one weight for each of the {rows} rows, "
            f"but has shape {weights.shape}"
        )
    return np.require(weights, np.float64, ["C", "A"])

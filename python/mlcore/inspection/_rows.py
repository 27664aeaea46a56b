"""The explained rows as the user gave them, to show beside their SHAP values."""

import copy
from numbers import Number
from typing import Any

import numpy as np

from mlcore._input.arrays import Array, as_array, is_missing, is_sparse
from mlcore._input.schema import Schema
from mlcore._input.tables import as_table


class ExplainedRows:
    def __init__(self, X: Any, schema: Schema) -> None:
        # The caller may sort or change X later.
        self._X, self._names = copy.copy(X) if hasattr(X, "__copy__") else X, schema.names
        names = schema.names.given or [f"feature_{index}" for index in range(schema.n_features)]
        self.feature_names = tuple(map(str, names))

    def values(self, rows: slice) -> Array:
        """A column for each of the model's features, of objects unless all hold numbers."""
        X = self._X
        if is_sparse(X):
            return np.asarray(X.tocsr()[rows].toarray())
        if (table := as_table(X)) is None:
            return (np.array(X, object) if isinstance(X, list | tuple) else as_array(X, "X"))[rows]
        positions = self._names.positions(table.headings) or range(table.width)
        columns = [_as_array(table.stored(position))[rows] for position in positions]
        if not all(column.dtype.kind in "iuf" for column in columns):
            columns = list(map(_as_objects, columns))
        return np.column_stack(columns)

    def for_plots(self) -> tuple[Array, Array | None]:
        """All the rows as numbers, and as they are to be shown if that differs."""
        if (given := self.values(slice(None))).dtype.kind in "iufb":
            return given, None
        numbers, shown = zip(*map(_as_numbers, given.T.astype(object)), strict=True)
        return np.column_stack(numbers), np.column_stack(shown)


def _as_numbers(column: Array) -> tuple[Array, Array]:
    """Text and times give way to their ranks, and are shown as text."""
    is_known = np.array([not is_missing(item) for item in column], bool)
    known, numbers = column[is_known], np.full(len(column), np.nan)
    if all(isinstance(item, Number | np.bool_) for item in known):
        numbers[is_known] = known
        return numbers, numbers.astype(object)
    numbers[is_known] = np.unique(known, return_inverse=True)[1]
    return numbers, np.where(is_known, column.astype(str), "missing").astype(object)


def _as_array(column: Any) -> Array:
    # NumPy would give a null the value that its index happens to point at.
    if value_type := getattr(getattr(column, "type", None), "value_type", None):
        column = column.cast(value_type)
    if (array := np.asarray(column)).ndim != 1:
        raise TypeError(
            "To show the rows' values, X must be an array, or a pandas, polars or Arrow table"
        )
    return array


def _as_objects(column: Array) -> Array:
    """NumPy would turn times in nanoseconds into integers."""
    if column.dtype.kind in "Mm":
        column = column.astype(f"{column.dtype.kind}8[us]")
    return column.astype(object)

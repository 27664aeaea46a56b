"""pandas, polars and Arrow tables, column by column. None of those libraries is imported."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array, as_array, as_matrix, check_size
from mlcore._input.columns import Column, read_column
from mlcore._input.names import ColumnNames


class Table(NamedTuple):
    headings: tuple[Any, ...] | None
    """None for an array."""
    rows: int
    width: int
    stored: Callable[[int], Any]
    """A column as its library keeps it, by position."""

    @classmethod
    def of_array(cls, X: object) -> Table:
        """A list may mix text and numbers, which NumPy would turn all into text."""
        array = np.array(X, dtype=object) if isinstance(X, list | tuple) else as_array(X, "X")
        check_size(array.shape, allows_empty=True)
        return cls(None, len(array), array.shape[1], lambda index: array[:, index])

    @classmethod
    def of(cls, headings: Sequence[Any], rows: int, stored: Callable[[int], Any]) -> Table:
        return cls(tuple(headings), rows, len(headings), stored)

    def heading(self, position: int) -> Any:
        """What messages call a column."""
        return position if self.headings is None else self.headings[position]

    def read[Result](
        self, position: int, use: Callable[[Column], Result], n_jobs: int | None = 1
    ) -> Result:
        """Passes a column to `use`. Any complaint gets the column's name."""
        try:
            return use(read_column(self.stored(position), n_jobs))
        except (TypeError, ValueError, OverflowError) as error:
            raise self.complaint(position, error) from error

    def complaint(self, position: int, error: Exception) -> Exception:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        return kind(f"Cannot use column {self.heading(position)!r} of X: {error}")


def as_table(X: Any) -> Table | None:
    """pandas would mistake an unknown attribute for a column, so the class is asked."""
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        names = X.dtype.names if X.ndim == 1 else None
        return Table.of(names, len(X), lambda index: X[names[index]]) if names else None
    if hasattr(type(X), "_get_column_array"):
        return Table.of(X.columns.tolist(), len(X), X._get_column_array)
    if hasattr(type(X), "to_series") and hasattr(type(X), "get_columns"):
        return Table.of(X.columns, len(X), X.to_series)
    if hasattr(type(X), "column_names") and hasattr(type(X), "column"):
        return Table.of(X.column_names, len(X), X.column)
    is_arrow = hasattr(type(X), "__arrow_c_stream__") and not hasattr(type(X), "dtype")
    if is_arrow and (columns := _core.ArrowColumn(X).children()):
        return Table.of([column.name for column in columns], len(columns[0]), columns.__getitem__)
    return None


def read_matrix(X: object, fitted: ColumnNames | None = None) -> tuple[Array, ColumnNames]:
    """X as one array of numbers, and its names. The `fitted` names pick a table's columns."""
    table = as_table(X)
    headings = table.headings if table else None
    names = ColumnNames.of(headings) if fitted is None else fitted
    positions = names.positions(headings) if fitted else None
    if table is None:
        return as_matrix(as_array(X, "X")), names

    def numbers(column: Column) -> Array:
        if column.kind in ("text", "dates", "durations"):
            raise ValueError(f"it holds {column.kind}, which must be encoded as numbers first")
        return _core.decode(column.load().series())

    columns = [table.read(position, numbers) for position in positions or range(table.width)]
    return np.array(columns).reshape(len(columns), table.rows).T, names

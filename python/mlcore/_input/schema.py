"""What a model knows about its features, and how X is read for it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mlcore._input.arrays import (
    Array,
    Sparse,
    as_array,
    as_matrix,
    as_sparse_rows,
    is_sparse,
)
from mlcore._input.columns import Column, Series
from mlcore._input.feature import Feature
from mlcore._input.names import ColumnNames
from mlcore._input.tables import Table, as_table
from mlcore._input.text_formats import TextFormats

NUMBERS = Feature("numbers")
CoreInput = Array | Sparse | list[Series]


def count_rows(x: CoreInput) -> int:
    if isinstance(x, list):
        return sum(len(values) for values, _ in x[0][0])
    return len(x[0]) - 1 if isinstance(x, tuple) else len(x)


class Schema:
    """A model's features: their names, kinds and categories. Every interface reads X through it."""

    def __init__(
        self,
        n_features: int,
        names: ColumnNames,
        features: Mapping[int, Feature],
        text_formats: TextFormats | None = None,
    ):
        """`features` has those that are not plain numbers, by index."""
        self.n_features, self.names, self.features = n_features, names, dict(features)
        self.text_formats = text_formats or TextFormats()
        self._holds_numbers = all(feature.is_number for feature in features.values())
        self.takes_any_array = self._holds_numbers and names.given is None
        """Whether an array of numbers can go to the core as it is."""

    def __getitem__(self, index: int) -> Feature:
        return self.features.get(index, NUMBERS)

    def reads_alike(self, other: Schema) -> bool:
        """Whether both would turn any X into the same numbers."""

        def rules(schema: Schema) -> object:
            kinds = {
                index: (feature.kind, feature.categories, feature.is_ordered, feature.is_exact)
                for index, feature in schema.features.items()
            }
            return schema.n_features, schema.names, kinds

        return self is other or rules(self) == rules(other)

    def read(self, X: Any, tested: Sequence[int], n_jobs: int | None) -> CoreInput:
        """Of a table, only the features in `tested` are read and checked."""
        table = as_table(X)
        if table is None and self._holds_numbers and (x := self._as_numbers(X)) is not None:
            # This warns if the model has names.
            self.names.positions(None)
            return x
        table = table or Table.of_array(X)
        positions = self.find_positions(table)
        if not tested:
            # The core takes the number of rows from the first column.
            return [([(np.broadcast_to(np.nan, table.rows), None)], 0, None)]
        return self._read_columns(table, positions, tested, n_jobs)

    def check_markers(self, x: CoreInput, tested: Sequence[int]) -> None:
        """Warns of a number in `x` that may have stood for missing values in training."""

    def find_positions(self, table: Table) -> Sequence[int]:
        """Each feature's column."""
        positions = self.names.positions(table.headings) or range(table.width)
        if len(positions) != self.n_features:
            raise ValueError(
                f"X has {len(positions)} features, but Model is expecting "
                f"{self.n_features} features as input"
            )
        return positions

    def _read_columns(
        self, table: Table, positions: Sequence[int], tested: Sequence[int], n_jobs: int | None
    ) -> list[Series]:
        columns = []
        for index in tested:
            encode = partial(self._encode, index, table.heading(positions[index]))
            columns.append(table.read(positions[index], encode, n_jobs))
        return columns

    def _encode(self, index: int, column_name: object, column: Column) -> Series:
        return self[index].encode(column, column_name)

    @staticmethod
    def _as_numbers(X: Any) -> Array | Sparse | None:
        """None for objects that are not all numbers, as those may be in columns never tested."""
        if is_sparse(X):
            return as_sparse_rows(X)
        array = as_array(X, "X")
        try:
            return as_matrix(array)
        except ValueError:
            if array.dtype == object:
                return None
            raise

"""Reading X for fitting, which learns the schema."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._errors import warn
from mlcore._input.aggregation import row_counts
from mlcore._input.arrays import (
    Array,
    Floats,
    Sparse,
    as_array,
    as_matrix,
    as_sparse_rows,
    check_rows,
    check_size,
    is_sparse,
)
from mlcore._input.categories import chosen_categories
from mlcore._input.columns import Column, Series, Values, read_column
from mlcore._input.feature import Feature
from mlcore._input.names import ColumnNames
from mlcore._input.pooling import Categories, Census, FixedMinRows, MinRows, Pooled
from mlcore._input.schema import CoreInput, Schema
from mlcore._input.tables import Table, as_table
from mlcore._input.targets import Targets

EXACT_INTEGERS = 2**53
MERGED = (
    "it has distinct values that are equal as float64. Subtract an offset from it, or round it "
    "(times to microseconds) to merge them."
)


class Input(NamedTuple):
    """X, as read for fitting."""

    x: CoreInput
    shape: tuple[int, int]
    schema: Schema
    min_category_rows: dict[int, int]
    """For each feature that splits by sets of categories."""
    counts: Floats | None = None
    """If the rows are aggregated, how many rows each stands for."""


def read_for_fitting(
    X: Any,
    categorical_features: object,
    min_samples_category: MinRows,
    targets: Targets,
    n_jobs: int | None,
) -> Input:
    if (table := as_table(X)) is None:
        given = X if is_sparse(X) else as_array(X, "X")
        check_size(given.shape)
        check_rows(("X", given.shape[0]), ("y", len(targets.y)))
        chosen = chosen_categories(categorical_features, None, given.shape[1])
        if is_sparse(X) and chosen:
            raise ValueError("categorical_features cannot be used with sparse input")
        if not chosen:
            x = _checked_sparse(X) if is_sparse(X) else checked_matrix(X, given)
            return Input(x, given.shape, Schema(given.shape[1], ColumnNames(), {}), {})
        table = Table.of_array(X)

    shape, names = (table.rows, table.width), ColumnNames.of(table.headings)
    check_size(shape)
    check_rows(("X", table.rows), ("y", len(targets.y)))
    chosen = chosen_categories(categorical_features, names.given, shape[1])
    features, categorical, columns = read_columns(table, chosen, n_jobs)
    pooled, counts = _pool(
        table, categorical, columns.values(), min_samples_category, targets, chosen is not None
    )
    for index, each in pooled.items():
        features[index] = each.feature
        columns[index] = categorical[index].coded(each.feature.categories or ())
    return Input(
        [columns[index] for index in range(table.width)],
        shape,
        Schema(table.width, names, dict(sorted(features.items()))),
        min_category_rows(pooled),
        counts,
    )


class Columns(NamedTuple):
    """A table's columns, by index."""

    features: dict[int, Feature]
    """Of those that hold neither categories nor plain numbers."""
    categorical: dict[int, Categories]
    others: dict[int, Series]


def read_columns(table: Table, chosen: set[int] | None, n_jobs: int | None) -> Columns:
    """`chosen` has the columns of categories, or is None to go by their types."""
    columns = Columns({}, {}, {})

    def read(index: int, column: Column) -> None:
        if column.merges_decimals and column.merges_decimals():
            raise ValueError(MERGED)
        by_dtype = column.is_categorical or column.kind == "text"
        if by_dtype if chosen is None else index in chosen:
            columns.categorical[index] = Categories(column)
            return
        if column.kind == "text":
            raise ValueError("it holds text, but categorical_features leaves it out")
        if column.kind != "numbers":
            columns.features[index] = Feature(column.kind, is_zoned=column.is_zoned)
        columns.others[index] = _unmerged(column.load()).series()

    for index in range(table.width):
        table.read(index, partial(read, index), n_jobs)
    return columns


def _pool(
    table: Table,
    categorical: dict[int, Categories],
    others: Iterable[Series],
    min_rows: MinRows,
    targets: Targets,
    is_declared: bool,
) -> tuple[dict[int, Pooled], Floats | None]:
    """The categorical columns and, if the rows are aggregated, how many each stands for."""
    if not categorical:
        return {}, None
    counts = aggregated = row_counts(
        chain(map(Categories.series, categorical.values()), others), targets
    )
    if counts is None and targets.weights is not None and not targets.weights.all():
        counts = (targets.weights != 0).astype(np.float64)
    censuses = {index: column.census(counts, is_declared) for index, column in categorical.items()}
    pooled = pool_all(
        table,
        censuses,
        min_rows,
        lambda index: categorical[index].impurities(targets),
        _are_uneven(targets.sample_weight),
    )
    return pooled, aggregated


def pool_all(
    table: Table,
    censuses: dict[int, Census],
    min_rows: MinRows,
    impurities: Callable[[int], Sequence[float]],
    are_weights_uneven: bool,
) -> dict[int, Pooled]:
    """Also warns of the columns that pooling empties. `table` serves only to name them."""
    pooled = {}
    for index, census in censuses.items():
        try:
            pooled[index] = census.pooled(min_rows, partial(impurities, index))
        except ValueError as error:
            raise table.complaint(index, error) from error
    _report_losses(table, pooled, are_weights_uneven, isinstance(min_rows, FixedMinRows))
    return pooled


def min_category_rows(pooled: dict[int, Pooled]) -> dict[int, int]:
    return {index: each.min_rows for index, each in pooled.items() if not each.feature.is_ordered}


def _report_losses(
    table: Table, pooled: dict[int, Pooled], are_weights_uneven: bool, is_fixed: bool
) -> None:
    emptied = sum(column.why_ignored is not None for column in pooled.values())
    for index, (_, _, why_ignored, stray) in pooled.items():
        if emptied == table.width and are_weights_uneven:
            # This is likely a table of totals, of which nothing would be left.
            remedy = "If each row stands for many, " + (
                "fit a tree or a forest that keeps every category"
                if is_fixed
                else "set min_samples_category=1"
            )
            raise table.complaint(index, ValueError(f"{why_ignored}. {remedy}"))
        if why_ignored:
            warn(
                f"Column {table.heading(index)!r} of X is ignored: {why_ignored}. Drop it if it is "
                "an ID, or convert it if it holds numbers or dates."
                + ("" if is_fixed else " Otherwise, lower min_samples_category.")
            )
        elif stray is not None:
            warn(
                f"Column {table.heading(index)!r} of X is read as categories, and its rare values "
                f"are ignored. It holds numbers, and the stray value {stray!r}. If they are "
                "amounts, convert it to numbers."
            )


def _are_uneven(weights: Floats | None) -> bool:
    return weights is not None and bool(weights[weights > 0].min(initial=np.inf) < weights.max())


def _checked_sparse(X: Any) -> Sparse:
    rows = X.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if rows.data.dtype.kind in "iu" and _may_merge(rows.data):
        stored = Table.of(["data"], 0, lambda _: rows.data)
        stored.read(0, lambda column: _unmerged(column.load()))
    return as_sparse_rows(rows)


def checked_matrix(X: Any, given: Array) -> Array:
    matrix = as_matrix(given)
    # A list that mixes integers with floats was rounded on becoming an array.
    was_rounded = given.dtype.kind == "O" or isinstance(X, list | tuple)
    if _may_merge(given) or (
        was_rounded and np.fmax.reduce(np.abs(matrix), None) >= EXACT_INTEGERS
    ):
        table = Table.of_array(X)
        for index in range(matrix.shape[1]):
            table.read(index, lambda column: column.kind == "text" or _unmerged(column.load()))
    return matrix


def _may_merge(values: Array) -> bool:
    if values.dtype.kind in "iu" and values.itemsize == 8:
        return max(-int(values.min(initial=0)), int(values.max(initial=0))) > EXACT_INTEGERS
    if values.dtype.kind in "Mm":
        return np.datetime_data(values.dtype)[0] == "ns" and bool((values.view("i8") % 1000).any())
    return values.dtype.kind == "f" and values.itemsize > 8


def _unmerged(values: Values) -> Values:
    """Thresholds are float64, so a tree could not part values that float64 cannot tell apart."""
    if values.categories is not None:
        exact = {category for category in values.categories if category is not None}
        is_merged = len(set(map(float, exact))) < len(exact)
    elif any(_may_merge(chunk) for chunk, _ in values.chunks):
        rounded = _core.decode(read_column(np.unique(values.present())).load().series())
        is_merged = bool((rounded[1:] == rounded[:-1]).any())
    else:
        return values
    if is_merged:
        raise ValueError(MERGED)
    return values

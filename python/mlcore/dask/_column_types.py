"""The type of each column of X, on which its partitions must agree."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from mlcore._input.columns import Column, Kind, are_comparable
from mlcore._input.tables import Table, as_table


class ColumnType(NamedTuple):
    kind: Kind
    is_categorical: bool
    is_zoned: bool
    is_blank: bool
    """Whether it has no values. Its type then says little."""
    category_order: tuple[Any, ...] | None
    """The categories of an ordered categorical."""


def table_of(X: Any) -> Table:
    return as_table(X) or Table.of_array(X)


def read_column_types(X: Any) -> list[ColumnType]:
    """Of one partition."""
    table = table_of(X)
    blanks = X.isna().all().tolist() if table.headings else [False] * table.width
    return [table.read(index, partial(_read_type, each)) for index, each in enumerate(blanks)]


def _read_type(is_blank: bool, column: Column) -> ColumnType:
    order = tuple(column.ordered_categories()) if column.ordered_categories else None
    return ColumnType(column.kind, column.is_categorical, column.is_zoned, is_blank, order)


def merge_column_types(by_partition: Sequence[list[ColumnType]], table: Table) -> list[ColumnType]:
    """Each column's type in all the partitions. `table` names the column in an error."""
    merged = []
    for index, types in enumerate(zip(*by_partition, strict=True)):
        try:
            merged.append(_merge_types([each for each in types if not each.is_blank] or types[:1]))
        except TypeError as error:
            raise table.complaint(index, error) from None
    return merged


def _merge_types(types: Sequence[ColumnType]) -> ColumnType:
    kinds = sorted({each.kind for each in types} - {"nothing"}) or ["nothing"]
    if not all(are_comparable(kind, kinds[0]) for kind in kinds):
        raise TypeError(f"it holds {kinds[0]} in one partition, and {kinds[-1]} in another")
    if kinds != ["text"] and len({each.is_categorical for each in types}) > 1:
        raise TypeError("it is categorical in only some partitions: give all the same dtype")
    if len({each.category_order for each in types}) > 1:
        raise TypeError(
            "its partitions have different ordered categories. Give all the same with "
            ".astype(pd.CategoricalDtype(categories, ordered=True))"
        )
    return types[0]._replace(kind=kinds[-1], is_zoned=any(each.is_zoned for each in types))

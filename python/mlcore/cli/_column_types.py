"""One type for a column that has several in DATA's files."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from mlcore.cli._texts import TEXT


def common_type(types: Iterable[Any]) -> Any:
    """The narrowest that holds the values of all. If there is no other, that is text."""
    distinct = set(types) - {pa.null()} or {pa.null()}
    for candidates in (distinct, set(map(_plainer, distinct))):
        with suppress(pa.ArrowException):
            schemas = [pa.schema({"": each}) for each in candidates]
            (common,) = pa.unify_schemas(schemas, promote_options="permissive").types
            is_rounded = pa.types.is_floating(common) and any(map(pa.types.is_decimal, candidates))
            return TEXT if is_rounded else common
    return TEXT


def _plainer(arrow_type: Any) -> Any:
    if pa.types.is_timestamp(arrow_type) and arrow_type.tz:
        return pa.timestamp(arrow_type.unit, "UTC")
    if pa.types.is_date(arrow_type):
        return pa.timestamp("ms")
    return arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type


def converted(name: str, column: Any, arrow_type: Any) -> Any:
    """A conversion that would change a value is refused."""
    if column.type != arrow_type and column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), arrow_type)])
    try:
        if pa.types.is_duration(column.type) and arrow_type == TEXT:
            raise pa.ArrowInvalid("it would lose its unit")
        return column.cast(arrow_type)
    except pa.ArrowException as error:
        raise ValueError(
            f"The column {name!r} is {column.type} in one file, and needs to be {arrow_type} for "
            f"the others: {error}"
        ) from error

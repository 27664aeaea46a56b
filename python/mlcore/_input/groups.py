"""Reading the keys that put rows into groups."""

from contextlib import suppress
from typing import Any

import numpy as np

from mlcore._input.arrays import Array, as_array, is_missing
from mlcore._input.label_columns import number_objects, read_labels
from mlcore._input.labels import Labels
from mlcore._input.tables import Table, as_table

Groups = tuple[list[Any], Array]
"""The distinct keys in sorted order, and each row's index among them."""


def read_groups(groups: Any) -> Groups:
    """Missing values have the key None, which comes last. Several columns give tuples."""
    table = as_table(groups)
    if table is None and _holds_tuples(groups):
        groups = list(groups)
    if table is None and _dimensions(groups) == 1:
        return _read_keys(groups)
    if table is None and _dimensions(groups) == 2:
        table = Table.of_array(groups)
    if table is None or not table.width:
        raise ValueError("groups must have a key or a row of keys for each row")
    columns = [_read_keys(table.stored(position)) for position in range(table.width)]
    if len(columns) == 1:
        return columns[0]
    keys: list[Any] = [()]
    codes: Array = np.zeros(table.rows, np.int64)
    for more_keys, more_codes in columns:
        size = len(more_keys)
        pairs = codes.astype(np.int64) * size + more_codes.astype(np.int64)
        seen, codes = Labels("groups", pairs).encode()
        keys = [(*keys[pair // size], more_keys[pair % size]) for pair in seen.tolist()]
    return keys, codes


def read_group_indices(groups: Any, row_count: int) -> Array | None:
    """Each row's group index, from the `groups` argument of a fit."""
    if groups is None:
        return None
    try:
        indices = read_groups(groups)[1]
    except TypeError as error:
        raise ValueError(f"groups must hold keys of one type: {error}") from error
    if len(indices) != row_count:
        raise ValueError(f"groups has length {len(indices):,}, but X has {row_count:,} rows")
    return indices


def _holds_tuples(groups: Any) -> bool:
    """As a pandas MultiIndex does."""
    is_objects = getattr(getattr(groups, "dtype", None), "kind", None) == "O"
    return is_objects and groups.ndim == 1 and isinstance(next(iter(groups), None), tuple)


def _dimensions(groups: Any) -> int:
    if isinstance(groups, list | tuple):
        return 2 if groups and isinstance(groups[0], list | tuple | np.ndarray) else 1
    if hasattr(groups, "shape"):
        return len(groups.shape)
    return 1 if hasattr(groups, "to_pylist") else as_array(groups, "groups").ndim


def _read_keys(column: Any) -> Groups:
    with suppress(ValueError):
        if isinstance(labels := read_labels(column, "groups"), Labels):
            keys, codes = labels.encode()
            return list(keys) if keys.dtype.kind in "Mm" else keys.tolist(), codes
    # Unlike labels, keys may be missing, or anything that sorts: fractions, dates, intervals.
    objects = _as_objects(column)
    first_rows, codes = number_objects(objects, "groups")
    distinct = [None if is_missing(objects[row]) else objects[row] for row in first_rows]
    ordered = sorted(key for key in distinct if key is not None) + [None] * (None in distinct)
    places = {key: place for place, key in enumerate(ordered)}
    return ordered, np.array([places[key] for key in distinct], np.uint32)[codes]


def _as_objects(column: Any) -> list[Any]:
    """Going via NumPy would turn integers with nulls into floats, and times into integers."""
    if hasattr(column, "to_pylist"):
        return list(column.to_pylist())
    is_plain = isinstance(column, np.ndarray) and column.dtype.kind not in "Mm"
    return list(column.tolist() if is_plain else column)

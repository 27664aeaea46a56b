"""The same rows of X, y and the other inputs, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.sizeof import sizeof

from mlcore.dask._column_types import merge_column_types, read_column_types, table_of

SAME_FRAME_ADVICE = (
    "Pass columns of one Dask frame, as in X=frame[features], y=frame[target], without converting "
    "or persisting them separately"
)


@dataclass(eq=False, repr=False)
class Partition:
    X: Any
    y: Any = None
    sample_weight: Any = None
    groups: Any = None
    offset: Any = None

    def __post_init__(self) -> None:
        for name, column in vars(self).items():
            if column is None:
                continue
            if hasattr(self.X, "index") and not self.X.index.equals(column.index):
                raise ValueError(
                    f"X and {name} must have the same rows in each partition, but their indices "
                    f"differ. {SAME_FRAME_ADVICE}"
                )
            if self.X.shape[0] != column.shape[0]:
                raise ValueError(
                    f"X and {name} must have the same rows in each block, but one block has "
                    f"{self.X.shape[0]} and {column.shape[0]}, as after separate shuffles or "
                    f"filters. {SAME_FRAME_ADVICE}"
                )

    def __sizeof__(self) -> int:
        return int(sum(map(sizeof, vars(self).values())))


def create_partition(X: Any, *columns: Any, names: tuple[str, ...]) -> Partition:
    """`names` has the field for each of the `columns`."""
    return Partition(X, **dict(zip(names, columns, strict=True)))


def concatenate_partitions(partitions: Sequence[Partition]) -> Partition:
    """The column types are those that a distributed fit would use."""
    partitions = [each for each in partitions if len(each.X)]
    X, *columns = zip(*(vars(each).values() for each in partitions), strict=True)
    if not isinstance(X[0], np.ndarray) and not all(each.dtypes.equals(X[0].dtypes) for each in X):
        merge_column_types(list(map(read_column_types, X)), table_of(X[0]))
    return Partition(*map(_concatenate_values, (X, *columns)))


def _concatenate_values(pieces: Sequence[Any]) -> Any:
    """Dask's own `concat` uses `warnings.catch_warnings`, which is not thread-safe."""
    first = pieces[0]
    if first is None or len(pieces) == 1:
        return first
    if isinstance(first, np.ndarray):
        is_masked = any(map(np.ma.isMaskedArray, pieces))
        return np.ma.concatenate(pieces) if is_masked else np.concatenate(pieces)
    import pandas as pd

    if first.ndim == 1:
        return pd.concat(_unify_dtypes(pieces), ignore_index=True)
    if all(each.dtypes.equals(first.dtypes) for each in pieces):
        return pd.concat(pieces, ignore_index=True)
    columns = (
        _concatenate_values([each.iloc[:, index] for each in pieces])
        for index in range(first.shape[1])
    )
    return pd.concat(columns, axis="columns").set_axis(first.columns, axis="columns")


def _unify_dtypes(pieces: Sequence[Any]) -> Sequence[Any]:
    """Categoricals get the union of their categories. A series without values has no say."""
    import pandas as pd

    filled = [each for each in pieces if each.count()] or pieces[:1]
    template = filled[0].iloc[:0].reset_index(drop=True)
    pieces = [each if each.count() else template.reindex(range(len(each))) for each in pieces]
    dtypes = [each.dtype for each in filled]
    if len(set(dtypes)) == 1 or not all(isinstance(each, pd.CategoricalDtype) for each in dtypes):
        return pieces
    categories = dtypes[0].categories.append([each.categories for each in dtypes[1:]]).unique()
    return [each.cat.set_categories(categories) for each in pieces]

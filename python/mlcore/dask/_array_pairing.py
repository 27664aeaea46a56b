"""Pairing the blocks of a Dask array with the same rows of the other inputs."""

from typing import Any

import dask
import dask.array
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.tokenize import tokenize

from mlcore._input.arrays import as_array
from mlcore.dask._job import split_graph, task
from mlcore.dask._partitions import SAME_FRAME_ADVICE, create_partition
from mlcore.dask._shuffles import (
    DISK_READ,
    count_shuffle_tasks,
    make_shuffle_error,
    stabilize_disk_shuffles,
)

# How many blocks of a column are computed twice, to detect a random row order.
PROBED_BLOCK_COUNT = 4


def pair_arrays(X: Any, columns: dict[str, Any]) -> tuple[list[Any], tuple[float, ...]]:
    """Lazy `Partition`s, and their row counts, which are NaN if unknown.

    Arrays have no index that could reveal a wrong pairing, so their graphs are checked.
    """
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, but has shape {X.shape}")
    arrays = {name: _to_dask_array(column, name) for name, column in columns.items()}
    shuffle_counts = count_shuffle_tasks(X.dask)
    for name, array in arrays.items():
        if count_shuffle_tasks(array.dask) != shuffle_counts or (
            shuffle_counts and array.numblocks[0] != X.numblocks[0]
        ):
            raise make_shuffle_error(name)
    X, arrays = _stabilize_array(X), {name: _stabilize_array(each) for name, each in arrays.items()}
    for name, array in arrays.items():
        if _comes_from_frame(array):
            _check_reproducible(array, name)
    # After a shuffle, blocks of different lengths hold different rows, so they are never rechunked.
    if not shuffle_counts:
        X, arrays = _align_blocks(X, arrays)
    row_blocks = [
        each.rechunk({1: -1}) if each.ndim > 1 and each.numblocks[1] > 1 else each
        for each in (X, *arrays.values())
    ]
    # Optimised separately, each array would get its own fused copy of the tasks that they share.
    keys = [list(flatten(each.__dask_keys__())) for each in row_blocks]
    merged = HighLevelGraph.merge(*(each.dask for each in row_blocks))
    graph = dask.array.optimize(merged, keys)
    blocks = zip(*split_graph(graph, keys), strict=True)
    return [task(create_partition, *parts, names=tuple(columns)) for parts in blocks], X.chunks[0]


def _to_dask_array(column: Any, name: str) -> Any:
    if isinstance(column, dask.array.Array):
        return column
    if not hasattr(column, "to_dask_array"):
        return dask.array.from_array(as_array(column, name), chunks=-1, name=False)
    # Dask merges small Parquet partitions, so only those that it delivers can be counted.
    shape = (np.nan, *column._meta.shape[1:])
    blocks = [task(_get_values, part) for part in column.to_delayed()]
    return dask.array.concatenate(
        [dask.array.from_delayed(block, shape, object) for block in blocks],
        allow_unknown_chunksizes=True,
    )


def _get_values(series: Any) -> Any:
    """Its tasks are named like those of `.values`, for `_comes_from_frame`."""
    return np.asarray(series)


def _stabilize_array(array: Any) -> Any:
    if not count_shuffle_tasks(array.dask)[DISK_READ]:
        return array
    layer = stabilize_disk_shuffles(array.dask, is_required=True)
    graph = HighLevelGraph.from_collections(array.name, layer)
    return dask.array.Array(graph, array.name, array.chunks, meta=array._meta)


def _comes_from_frame(array: Any) -> bool:
    """Whether it has tasks of `.values`, into which Dask has fused a copy of the frame's tasks."""
    return any("values-" in str(key) for key in array.dask)


def _check_reproducible(array: Any, name: str) -> None:
    """X has its own copy of the tasks, so a random step would give it other rows than `array`."""
    indices = np.unique(np.linspace(0, array.numblocks[0] - 1, PROBED_BLOCK_COUNT).astype(int))
    blocks = array.to_delayed()[indices].ravel()
    first, second = (dask.compute(*(task(_hash_block, each) for each in blocks)) for _ in range(2))
    if first != second:
        raise ValueError(
            f"Cannot pair the rows of X and {name}: {name} changes each time it is computed, as "
            f"after a random step without a seed. {SAME_FRAME_ADVICE}"
        )


def _hash_block(block: Any) -> str:
    return str(tokenize(repr(block.tolist()) if block.dtype.hasobject else block))


def _align_blocks(X: Any, arrays: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Gives all the arrays the row chunks of X."""
    if np.isnan(X.shape[0]) and all(
        np.isnan(each.shape[0]) and each.numblocks[0] == X.numblocks[0] for each in arrays.values()
    ):
        return X, arrays
    X, aligned = _compute_chunk_sizes(X), {}
    for name, array in arrays.items():
        if (array := _compute_chunk_sizes(array)).shape[:1] != X.shape[:1]:
            raise ValueError(
                f"{name} must have an item for each row of X, but they have shapes "
                f"{array.shape} and {X.shape}"
            )
        aligned[name] = array.rechunk({0: X.chunks[0]})
    return X, aligned


def _compute_chunk_sizes(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array

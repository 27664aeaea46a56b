"""Pairing the partitions of a Dask frame with the same rows of the other inputs."""

import uuid
from typing import Any

import numpy as np

from mlcore.dask._partitions import SAME_FRAME_ADVICE, create_partition
from mlcore.dask._shuffles import (
    DISK_READ,
    count_shuffle_tasks,
    find_persisted_merges,
    make_shuffle_error,
    stabilize_disk_shuffles,
)


def require_frame(X: Any) -> None:
    if not hasattr(X, "map_partitions"):
        raise TypeError(f"X must be a Dask frame or array, but is {type(X).__name__}")


def pair_frames(X: Any, columns: dict[str, Any]) -> Any:
    """A Dask series with the divisions of X. Each partition's only item is a `Partition`."""
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr.io import FromGraph

    require_frame(X)
    for name, column in columns.items():
        if not hasattr(column, "map_partitions"):
            raise TypeError(
                f"{name} must be a Dask series, as X is a Dask frame, but is "
                f"{type(column).__name__}. {SAME_FRAME_ADVICE}"
            )
        if column.npartitions != X.npartitions:
            raise ValueError(
                f"X has {X.npartitions} partitions, but {name} has {column.npartitions}. "
                f"{SAME_FRAME_ADVICE}"
            )
    boxes = X.map_partitions(
        _box_partition, *columns.values(), names=tuple(columns), meta=(None, object)
    )
    inputs = boxes.optimize(fuse=False).expr.dependencies()
    if len(set(map(_find_row_sources, inputs))) == 1:
        return boxes
    _check_persisted_merges(X, columns)
    # Dask's tuning step merges each source's small files by its own factor, so it is skipped.
    expression = boxes.expr.simplify().lower_completely().simplify().fuse()
    graph = expression.__dask_graph__()
    if count_shuffle_tasks(graph)[DISK_READ]:
        _check_unrelated_frames(X, columns)
    graph = stabilize_disk_shuffles(graph, is_required=True)
    operands = graph, boxes._meta, expression.divisions, expression.__dask_keys__(), "pair"
    # Without a token, Dask would hash all the data in the graph.
    return new_collection(FromGraph(*operands, _determ_token=uuid.uuid4().hex))


def _find_row_sources(expression: Any) -> frozenset[str]:
    """The names of the nearest ancestors that are not partition-wise, such as reads and shuffles.

    Expressions with the same sources get their rows from one execution of those.
    """
    from dask.dataframe.dask_expr._expr import Blockwise

    sources, visited, pending = set(), set(), [expression]
    while pending:
        if (node := pending.pop())._name in visited:
            continue
        visited.add(node._name)
        inputs = [each for each in node.dependencies() if each.npartitions == node.npartitions]
        if isinstance(node, Blockwise) and inputs:
            pending += inputs
        else:
            sources.add(node._name)
    return frozenset(sources)


def _check_unrelated_frames(X: Any, columns: dict[str, Any]) -> None:
    """A frame that was persisted after a disk shuffle has an order that cannot be reproduced."""
    x_graph = X.__dask_graph__()
    for name, column in columns.items():
        graphs = x_graph, column.__dask_graph__()
        is_shuffled = {DISK_READ in count_shuffle_tasks(graph) for graph in graphs}
        if len(is_shuffled) > 1 and graphs[0].keys().isdisjoint(graphs[1]):
            raise make_shuffle_error(name)


def _check_persisted_merges(X: Any, columns: dict[str, Any]) -> None:
    """Each `persist` runs its own disk shuffle, and a merge resets the index that would show it."""
    x_results = find_persisted_merges(X.__dask_graph__())
    for name, column in columns.items() if x_results else ():
        results = find_persisted_merges(column.__dask_graph__())
        if results and results.isdisjoint(x_results):
            raise make_shuffle_error(name)


def _box_partition(*parts: Any, names: tuple[str, ...]) -> Any:
    import pandas as pd

    return pd.Series([create_partition(*parts, names=names)], dtype=np.dtype(object))


def unbox_partition(box: Any) -> Any:
    return box.iloc[0]

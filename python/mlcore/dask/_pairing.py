"""Pairing each partition of X with the same rows of y, `sample_weight`, `groups` and `offset`."""

from typing import Any

import dask.array

from mlcore.dask._array_pairing import pair_arrays
from mlcore.dask._frame_pairing import pair_frames, unbox_partition
from mlcore.dask._job import split_graph, task
from mlcore.dask._shuffles import stabilize_disk_shuffles


def pair_partitions(X: Any, **columns: Any) -> list[Any]:
    """Lazy `Partition`s. A column that is None is left out."""
    columns = {name: column for name, column in columns.items() if column is not None}
    if isinstance(X, dask.array.Array):
        return pair_arrays(X, columns)[0]
    boxes = pair_frames(X, columns).optimize()
    # The pairs are right in any order, but a fit needs the same order in each pass.
    graph = stabilize_disk_shuffles(boxes.__dask_graph__(), is_required=False)
    (lazy_boxes,) = split_graph(graph, [boxes.__dask_keys__()])
    return [task(unbox_partition, box) for box in lazy_boxes]

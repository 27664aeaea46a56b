"""Deciding whether one worker should fit all the rows, from their size."""

from contextlib import suppress
from typing import Any, NamedTuple

from mlcore import _core
from mlcore._errors import is_int
from mlcore._input.arrays import is_sparse
from mlcore._input.targets import read_classes
from mlcore.dask._column_types import table_of
from mlcore.dask._job import Job, Worker, task
from mlcore.dask._partitions import Partition
from mlcore.ensemble._base import BaseForest
from mlcore.ensemble._boosting.defaults import size_of

# Work is counted in values of X. The rest of a row's work equals that of this many values.
ROW_OVERHEAD_VALUES = 10
# Dask's overhead, as the number of values that one thread would process in that time. Boosting
# waits 0.25 s for each tree's round trips, and takes 2.6 ns for a value. A forest waits 0.06 s, and
# 4 ms for each tree's task, and takes 20 ns or more for a value.
BOOSTING_OVERHEAD_VALUES = 100e6
FOREST_OVERHEAD_VALUES, TREE_OVERHEAD_VALUES = 3e6, 200e3
# A tree in its own task repeats the preprocessing of X, which the trees of one fit share.
TREE_TASK_WORK_FACTOR = 1.5

# What growing a tree or boosting a fold takes, besides X.
BYTES_PER_VALUE, BYTES_PER_ROW, BYTES_PER_CLASS = 8, 128, 16

# Partitions are measured in batches that grow by this factor, so that large data is not all read.
BATCH_GROWTH = 8


class DataSize(NamedTuple):
    row_count: int
    feature_count: int
    byte_count: int
    class_count: int
    """Zero unless boosting has a score for each class."""


class PartitionMetadata(NamedTuple):
    row_count: int
    feature_count: int
    byte_count: int
    column_names: tuple[Any, ...] | None
    version: str
    """Of mlcore, on the worker that read the partition."""

    @classmethod
    def read(cls, partition: Partition) -> PartitionMetadata:
        if is_sparse(partition.X):
            raise TypeError(
                "mlcore.dask.fit does not take sparse blocks: fit a sparse matrix locally"
            )
        table = table_of(partition.X)
        return cls(
            table.rows, table.width, partition.__sizeof__(), table.headings, _core.__version__
        )


def check_partitions(metadata: list[PartitionMetadata]) -> None:
    """Takes the partitions that have rows."""
    if not metadata:
        raise ValueError("X has no rows")
    for each in metadata:
        if each.version != _core.__version__:
            raise ValueError(
                f"A worker has mlcore {each.version}, but the client has {_core.__version__}"
            )
    if len({(each.column_names, each.feature_count) for each in metadata}) > 1:
        raise ValueError("The partitions of X differ in their columns, or in the order of those")


def sum_sizes(metadata: list[PartitionMetadata], class_count: int = 0) -> DataSize:
    row_count = sum(each.row_count for each in metadata)
    byte_count = sum(each.byte_count for each in metadata)
    return DataSize(row_count, metadata[0].feature_count, byte_count, class_count)


def estimate_memory(size: DataSize, learner_count: int) -> int:
    """The bytes for fitting that many trees or folds at once. Concatenation doubles the data."""
    row_bytes = (
        size.feature_count * BYTES_PER_VALUE + BYTES_PER_ROW + size.class_count * BYTES_PER_CLASS
    )
    return 2 * size.byte_count + learner_count * size.row_count * row_bytes


def should_use_single_task(job: Job, estimator: Any, partitions: list[Any]) -> bool:
    """Measures the partitions until they are known to be too large for `is_small`."""
    workers = list(job.list_workers().values())
    reads_classes = hasattr(estimator, "predict_proba") and not isinstance(estimator, BaseForest)
    metadata: list[PartitionMetadata] = []
    classes, start = set[Any](), 0
    while start < len(partitions):
        batch = partitions[start : (start + 1) * BATCH_GROWTH]
        start += len(batch)
        for each, labels in job.run(
            task(_measure_partition, partition, reads_classes=reads_classes) for partition in batch
        ):
            metadata += [each] if each.row_count else []
            classes.update(labels)
        if metadata and not is_small(sum_sizes(metadata, len(classes)), estimator, workers):
            return False
    check_partitions(metadata)
    return True


def _measure_partition(
    partition: Partition, reads_classes: bool
) -> tuple[PartitionMetadata, list[Any]]:
    labels = []
    if reads_classes:
        # The fit itself reports an invalid y.
        with suppress(TypeError, ValueError):
            labels = read_classes(partition.y, 1)[0][0].tolist()
    return PartitionMetadata.read(partition), labels


def is_small(size: DataSize, estimator: Any, workers: list[Worker]) -> bool:
    """Whether the data fits in each worker's memory, and one worker is faster than the cluster."""
    thread_counts = [worker.threads for worker in workers]
    if isinstance(estimator, BaseForest):
        tree_count = max(estimator.n_estimators, 1) if is_int(estimator.n_estimators) else 1
        overhead = FOREST_OVERHEAD_VALUES / tree_count + TREE_OVERHEAD_VALUES
        work_factor, learner_count = TREE_TASK_WORK_FACTOR, max(thread_counts)
    else:
        overhead, work_factor = BOOSTING_OVERHEAD_VALUES, 1
        fold_count = getattr(estimator, "n_folds", 1)
        learner_count = fold_count if is_int(fold_count) else size_of(size.row_count).n_folds
    value_count = size.row_count * (size.feature_count + ROW_OVERHEAD_VALUES)
    saving = value_count * (1 / min(thread_counts) - work_factor / sum(thread_counts))
    capacity = min(worker.capacity for worker in workers)
    return saving <= overhead and estimate_memory(size, learner_count) <= capacity

"""A first pass over the partitions: their sizes, classes, weights and kinds of columns."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._errors import HUGE
from mlcore._input.arrays import Array, Floats, check_size
from mlcore._input.columns import are_comparable
from mlcore._input.labels import positions, unique
from mlcore._input.targets import (
    Targets,
    class_tables,
    class_totals,
    read_targets,
    with_class_weights,
)
from mlcore.dask._column_types import ColumnType, read_column_types
from mlcore.dask._job import Job, task
from mlcore.dask._partitions import Partition
from mlcore.dask._sizing import DataSize, PartitionMetadata, check_partitions, sum_sizes
from mlcore.ensemble._warm_start import with_classes

# About this many rows of X show whether a partition has changed.
CHECKED_ROWS = 1000


class Facts(NamedTuple):
    """About one partition that has rows."""

    metadata: PartitionMetadata
    columns: list[ColumnType]
    classes: list[Array]
    class_totals: list[Floats]
    checksum: int


class Survey(NamedTuple):
    """Lists have an item for each partition that has rows."""

    job: Job
    criterion: str
    partitions: list[Any]
    facts: list[Facts]
    targets: list[Any]
    """Futures, each with its partition's own classes."""

    @classmethod
    def of(cls, job: Job, partitions: list[Any], criterion: str, balances_weights: bool) -> Survey:
        read = job.keep(
            task(
                _read,
                partition,
                number=number,
                criterion=criterion,
                balances_weights=balances_weights,
            )
            for number, partition in enumerate(partitions)
        )
        facts = job.run(task(_facts, each) for each in read)
        kept = [index for index, each in enumerate(facts) if each]
        check_partitions([facts[index].metadata for index in kept])
        survey = cls(
            job,
            criterion,
            *([items[index] for index in kept] for items in (partitions, facts, read)),
        )
        if (row_count := survey.size.row_count) > HUGE:
            raise ValueError(f"X has {row_count:,} rows, but a fit takes at most {HUGE:,}")
        return survey

    @property
    def size(self) -> DataSize:
        return sum_sizes([facts.metadata for facts in self.facts])

    @property
    def shape(self) -> tuple[int, int]:
        return self.size.row_count, self.size.feature_count

    def weighted_targets(self, class_weight: object) -> tuple[list[Array], list[Any]]:
        """All the classes, and futures of each partition's `Targets` in terms of those."""
        classes, totals = [], []
        for output in range(len(self.facts[0].classes)):
            parts = [(facts.classes[output], facts.class_totals[output]) for facts in self.facts]
            for labels, _ in parts:
                # This refuses labels of different sorts.
                positions(labels[:1], parts[0][0][:1], ("one partition of y", "another"))
            labels, amounts = map(np.concatenate, zip(*parts, strict=True))
            distinct, _, places = unique(labels)
            classes.append(distinct)
            totals.append(np.bincount(places, amounts).astype(np.float64))
        tables = (
            None if class_weight is None else class_tables(class_weight, classes, lambda: totals)
        )
        return classes, self.job.keep(
            task(_weighted, read, classes=classes, tables=tables) for read in self.targets
        )

    def reread(self, types: list[ColumnType]) -> list[Any]:
        """Each partition's X, lazily. Dask makes it anew for each pass, unless it is persisted.

        A column whose type is not among the common `types` has no values, and loses its type.
        """
        return [
            task(
                _unchanged,
                partition,
                criterion=self.criterion,
                expected=facts.checksum,
                untyped=[
                    index
                    for index, each in enumerate(types)
                    if not are_comparable(each.kind, facts.columns[index].kind)
                ],
            )
            for partition, facts in zip(self.partitions, self.facts, strict=True)
        ]


def _targets(partition: Partition, criterion: str) -> Targets:
    return read_targets(partition.y, criterion, partition.sample_weight, None, 1)


def _read(
    partition: Partition, number: int, criterion: str, balances_weights: bool
) -> tuple[Targets, Facts] | None:
    try:
        return _read_partition(partition, criterion, balances_weights)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def _read_partition(
    partition: Partition, criterion: str, balances_weights: bool
) -> tuple[Targets, Facts] | None:
    if not (metadata := PartitionMetadata.read(partition)).row_count:
        return None
    check_size((metadata.row_count, metadata.feature_count))
    targets = _targets(partition, criterion)
    if targets.weights is not None and targets.weights.any():
        _core.check_weights(targets.weights)
    facts = Facts(
        metadata,
        read_column_types(partition.X),
        targets.classes,
        class_totals(targets, balances_weights),
        _checksum(partition.X, targets),
    )
    # A view would keep the whole partition in memory.
    given = None if targets.weights is None else targets.weights.copy()
    return targets._replace(y=targets.y.copy(), weights=given, sample_weight=given), facts


def _checksum(X: Any, targets: Targets) -> int:
    step = len(X) // CHECKED_ROWS + 1
    if isinstance(X, np.ndarray):
        rows = np.asarray(X[::step].astype(str) if X.dtype.kind in "OT" else X[::step])
    else:
        from pandas.util import hash_pandas_object

        rows = hash_pandas_object(X.iloc[::step], index=False).to_numpy()
    checksum = 0
    for array in (rows, targets.y, np.zeros(0) if targets.weights is None else targets.weights):
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum


def _facts(read: tuple[Targets, Facts] | None) -> Facts | None:
    return read and read[1]


def _weighted(
    read: tuple[Targets, Facts], classes: list[Array], tables: Sequence[Floats] | None
) -> Targets:
    targets = with_classes(read[0], classes, ("a partition", "y"))
    if classes:
        targets = targets._replace(y=targets.y.astype(np.min_scalar_type(max(map(len, classes)))))
    return targets if tables is None else with_class_weights(targets, tables)


def _unchanged(partition: Partition, criterion: str, expected: int, untyped: list[int]) -> Any:
    if _checksum(X := partition.X, _targets(partition, criterion)) != expected:
        raise ValueError(
            "A partition changed between two passes over the data, as after a random step "
            "without a seed. Persist the data, or write it to files first"
        )
    if untyped:
        X = X.copy(deep=False)
        for index in untyped:
            X.isetitem(index, np.full(len(X), None))
    return X

"""Telling whether each row of a table stands for many, as after a group-by with counts.

Weights alone cannot tell: survey weights and sums of money are as large as counts, yet a category
with one such row is still seen once. The mark of a group-by is that no two rows have the same keys,
where chance alone would have repeated many.
"""

from collections.abc import Iterable

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array, Floats
from mlcore._input.columns import Series
from mlcore._input.targets import Targets

# If chance gives this many pairs of equal rows on average, the chance of none is below 1%.
EXPECTED_REPEATS = 5
SAMPLE = 1000
# Odd, so that multiplying by it loses no bits.
MIXER = np.uint64(0x9E3779B97F4A7C15)


def row_counts(series: Iterable[Series], targets: Targets) -> Floats | None:
    """How many rows each stands for, or None if the rows are not aggregated."""
    counts = whole_counts(targets)
    if counts is None or not (rows := np.count_nonzero(counts)) < counts.sum() < 2**53:
        return None
    sample = np.flatnonzero(counts)[_core.sampled_rows(int(rows))]
    columns = [_core.decode(column)[sample] for column in series]
    return (
        counts if are_aggregated(columns, targets.y[sample] if targets.classes else None) else None
    )


def whole_counts(targets: Targets) -> Floats | None:
    """The weights as given, if they are whole numbers. A row that is left out has zero."""
    if targets.sample_weight is None or targets.weights is None:
        return None
    counts = np.where(targets.weights > 0, targets.sample_weight, 0.0)
    return None if (counts % 1).any() else counts


def are_aggregated(columns: list[Floats], classes: Array | None) -> bool:
    """Takes a sample of the rows: its columns, and the indices of each output's classes."""
    rows = len(columns[0])
    keys, repeats = np.zeros(rows, np.uint64), rows * (rows - 1) / 2
    for labels in () if classes is None else classes.T:
        repeats *= np.sum(_shares(labels) ** 2)
        _mix(keys, labels.astype(np.float64))
    # Group-by keys have fewer distinct values than aggregated columns, so they are tried first.
    for column in sorted(columns, key=lambda column: len(np.unique(column[:: rows // SAMPLE + 1]))):
        shares = _shares(column)
        repeats *= np.sum(shares**2)
        # A new value in nearly every row is an ID, unless there is nothing else to go by.
        if len(columns) > 1 and (repeats < EXPECTED_REPEATS or len(shares) > 0.9 * rows):
            break
        _mix(keys, column)
    keys.sort()
    return not (keys[1:] == keys[:-1]).any()


def _shares(values: Array) -> Array:
    """Each distinct value's share of the rows."""
    return np.unique(values, return_counts=True)[1] / len(values)


def _mix(keys: Array, values: Array) -> None:
    """Hashes one more column into each row's key."""
    keys ^= values.view(np.uint64)
    keys ^= keys >> 32
    keys *= MIXER

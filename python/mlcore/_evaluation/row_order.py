"""What the order of a table's rows means for validation.

Consecutive rows often share a person, a place or a day, so they are held out in ranges. But if a
table is merely sorted, a range would take a whole class, category or interval out of training.
"""

import numpy as np

from mlcore._evaluation.sample import Sample
from mlcore._input.arrays import Array

# A run of one class or category is divided into at least this many ranges, if it has the rows.
RANGES_PER_RUN = 10
# Rows count as sorted by a column with fewer runs for each category, as in two sorted batches.
MAX_RUNS_PER_CATEGORY = 3
# Serial correlation is tested between rows that lie this fraction of the table apart.
LAG_FRACTION = 0.005
# The number of positions at which it is tested, and the standard errors by which it must show.
MAX_POSITION_COUNT, MIN_Z_SCORE = 20_000, 3


def is_serially_correlated(sample: Sample) -> bool:
    """Whether adjacent targets are more alike than a smooth trend along the rows would explain.

    Under such a trend, their squared differences grow with the square of the lag.
    """
    y, row_count = sample.y, len(sample.y)
    lag = max(int(LAG_FRACTION * row_count), 16)
    if row_count < 4 * lag or _is_monotonic(y):
        return False
    rows = np.arange(0, row_count - 2 * lag, row_count // MAX_POSITION_COUNT + 1)
    adjacent, near, far = (sample.compare_targets(rows, rows + step) for step in (1, lag, 2 * lag))
    excess = (near - adjacent) - (far - adjacent) / 4
    return bool(excess.mean() * np.sqrt(len(rows)) > MIN_Z_SCORE * excess.std())


def is_merely_sorted(sample: Sample) -> bool:
    """Whether the rows are sorted by a numeric target or feature, and otherwise independent."""
    if not sample.has_classes and _is_monotonic(sample.y):
        return True
    return sample.has_sorted_number() and not is_serially_correlated(sample)


def _is_monotonic(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def find_runs(sample: Sample) -> Array:
    """Each row's run. A run ends where a class or category changes that the rows are sorted by."""
    starts = np.zeros(len(sample.y), bool)
    labels = [sample.y.astype(np.intp)] * sample.has_classes
    for codes in [*labels, *sample.categories.values()]:
        known = np.flatnonzero(codes >= 0)
        changes = known[1:][np.diff(codes[known]) != 0]
        run_limit = MAX_RUNS_PER_CATEGORY * int(np.count_nonzero(np.bincount(codes[known])))
        if len(changes) < min(run_limit, len(known) / 2):
            starts[changes] = True
    return np.cumsum(starts)


def cut_ranges(runs: Array, range_count: int) -> Array:
    """Each row's range: about `range_count` equal ones, or more if there are short `runs`."""
    sizes = np.bincount(runs)
    counts = np.maximum(np.rint(sizes * range_count / len(runs)).astype(np.intp), RANGES_PER_RUN)
    counts = np.minimum(counts, sizes)
    offsets = np.arange(len(runs)) - (np.cumsum(sizes) - sizes)[runs]
    ranges: Array = (np.cumsum(counts) - counts)[runs] + offsets * counts[runs] // sizes[runs]
    return ranges

"""Dividing the rows into units, each of which is held out whole or not at all.

Units are numbered so that any range of numbers is a stratified sample of them. They are learned
from a sample of the rows, so they do not depend on how a cluster has partitioned those.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from mlcore._evaluation import row_order
from mlcore._evaluation.duplicates import (
    DuplicateMatcher,
    Duplicates,
    add_near_duplicates,
    find_equal_rows,
)
from mlcore._evaluation.sample import Sample
from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Part, Rows

# The minimum number of ranges of consecutive rows, and the number that rows in time order have.
RANGE_COUNT, PERIOD_COUNT = 40, 100
# The minimum number of ranges that a fold holds out.
RANGES_PER_FOLD = 4
# Duplicates are traced beyond the sample if they are at least this fraction of it, once scaled up.
MIN_DUPLICATE_FRACTION = 0.05
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Units(NamedTuple):
    rows: Rows
    """Their parts have `units`."""
    unit_count: int
    kind: Literal["rows", "counts", "ranges", "groups", "periods"]
    """With "counts", each of the rows that a weighted row stands for is a unit."""
    duplicate_fraction: float = 0.0
    """Of the sampled rows, those that repeat another."""
    is_time_series: bool = False
    """Whether the rows are known, or appear, to be in time order."""


def detect_units(sample: Sample, seed: int, fraction: float) -> Units:
    """Keeps duplicates together, and consecutive rows mostly together. There are enough units for
    each fold to hold out `fraction` of them."""
    rows, duplicates = sample.rows, add_near_duplicates(sample, find_equal_rows(sample))
    if duplicates.are_counts or row_order.is_merely_sorted(sample):
        return _assign_rows(sample, duplicates, seed)
    runs = row_order.find_runs(sample)
    ranges = row_order.cut_ranges(runs, max(RANGE_COUNT, round(RANGES_PER_FOLD / fraction)))
    members = ranges[duplicates.clusters]
    keys = _compute_means(members, runs if runs[-1] else sample.y, ranges[-1] + 1)
    numbers, unit_count = _number_units(keys, seed)
    assign_ranges = partial(_spread_units, rows, numbers[ranges])
    assigned = _assign_units(sample, duplicates, numbers[members], assign_ranges)
    is_time_series = sample.has_sorted_number()
    return Units(assigned, unit_count, "ranges", duplicates.fraction, is_time_series)


def draw_units(sample: Sample, seed: int) -> Units:
    """Each row is independent of the others."""
    equal = find_equal_rows(sample)
    return _assign_rows(sample, equal._replace(clusters=np.arange(len(sample.y))), seed)


def read_group_units(rows: Rows, seed: int, is_by_time: bool) -> Units:
    """Each of the parts' `groups` is a unit. By time, groups are numbered by their first rows."""
    groups = _drop_repeats(np.concatenate(rows.map(_list_groups)))
    numbers = np.zeros(groups.max() + 1, np.uint32)
    numbers[groups] = np.arange(len(groups))
    if not is_by_time:
        sample = rows.gather_sample(reads_x=False)
        assert sample.groups is not None
        means = _compute_means(numbers[sample.groups[sample.ids]], sample.chosen()[0], len(groups))
        numbers[groups] = _number_units(np.nan_to_num(means), seed)[0]
    assigned = rows.transform(partial(_set_group_units, numbers))
    return Units(assigned, len(groups), "periods" if is_by_time else "groups", 0.0, is_by_time)


def cut_time_units(rows: Rows) -> Units:
    """The rows are in time order. Periods of equally many rows are numbered from the earliest."""
    count = min(PERIOD_COUNT, rows.count)
    return Units(_spread_units(rows, np.arange(count)), count, "periods", 0.0, True)


def cut_range_units(rows: Rows, seed: int) -> Units:
    """Ranges of consecutive rows, numbered so that each fold's are spread over the table."""
    numbers, count = _number_units(np.arange(min(RANGE_COUNT, rows.count), dtype=float), seed)
    return Units(_spread_units(rows, numbers), count, "ranges")


def _assign_rows(sample: Sample, duplicates: Duplicates, seed: int) -> Units:
    rows, clusters = sample.rows, duplicates.clusters
    numbers, unit_count = _number_units(_compute_means(clusters, sample.y, len(clusters)), seed)
    assign_randomly = partial(
        rows.transform, partial(_set_random_units, unit_count, seed), rows.firsts
    )
    assigned = _assign_units(sample, duplicates, numbers[clusters], assign_randomly)
    kind: Literal["counts", "rows"] = "counts" if duplicates.are_counts else "rows"
    return Units(assigned, unit_count, kind, duplicates.fraction)


def _compute_means(members: Array, values: Array, count: int) -> Floats:
    """Each unit's mean value, or NaN if it has no members."""
    with np.errstate(invalid="ignore"):
        return np.bincount(members, values, count) / np.bincount(members, None, count)


def _number_units(keys: Floats, seed: int) -> tuple[Array, int]:
    """Numbers the units whose key is not NaN, and returns their count too.

    In the order of the keys, the numbers are a low-discrepancy sequence.
    """
    generator = np.random.default_rng(seed)
    order = generator.permutation(np.flatnonzero(~np.isnan(keys)))
    order, count = order[np.argsort(keys[order], kind="stable")], len(order)
    step = round(count / GOLDEN_RATIO)
    while math.gcd(step, count) != 1:
        step += 1
    numbers = np.zeros(len(keys), np.uint32)
    numbers[order] = (np.arange(count) * step + generator.integers(count)) % count
    return numbers, count


def _assign_units(
    sample: Sample, duplicates: Duplicates, units: Array, assign_all: Callable[[], Rows]
) -> Rows:
    """`units` has that of each sampled row. If there are other rows, `assign_all` gives every row
    a unit, and then each duplicate moves to that of its cluster."""
    if sample.rows.count == len(units):
        return _spread_units(sample.rows, units)
    rows = assign_all()
    # A sampled row's duplicate is in the sample with a probability of `len(units) / rows.count`.
    if duplicates.fraction * rows.count / len(units) < MIN_DUPLICATE_FRACTION:
        return rows
    function = partial(_set_duplicate_units, DuplicateMatcher(duplicates, units), sample.n_jobs)
    return rows.transform(function, reads_x=True)


def _spread_units(rows: Rows, units: Array) -> Rows:
    """Cuts the rows into equal ranges, one for each of `units`. The sample has a row from each."""
    ends = np.arange(1, len(units) + 1) * rows.count // len(units)
    is_last = np.append(units[1:] != units[:-1], True)
    return rows.transform(partial(_set_range_units, ends[is_last], units[is_last]), rows.firsts)


def _set_range_units(ends: Array, numbers: Array, part: Part, first: int) -> Part:
    sizes = np.diff(np.clip(ends - first, 0, len(part.ids)), prepend=0)
    return part._replace(units=part.scatter(np.repeat(numbers.astype(np.uint32), sizes)))


def _set_random_units(count: int, seed: int, part: Part, first: int) -> Part:
    units = draw_uniform(seed, first + np.arange(len(part.ids))) * count
    return part._replace(units=part.scatter(units.astype(np.uint32)))


def _set_group_units(numbers: Array, part: Part, _: None) -> Part:
    assert part.groups is not None
    return part._replace(units=part.scatter(numbers[part.groups[part.ids]]))


def _set_duplicate_units(
    matcher: DuplicateMatcher, n_jobs: int | None, part: Part, _: None
) -> Part:
    """A row that matches no sampled row may have duplicates that are unknown, so it is purged."""
    assert part.units is not None
    matched, is_traced = matcher.match_rows(part, n_jobs)
    joined = np.where(matched < 0, part.units[part.ids], matched).astype(np.uint32)
    return part._replace(units=part.scatter(joined), is_purged=part.scatter(~is_traced))


def _list_groups(part: Part, _: None) -> Array:
    assert part.groups is not None
    return _drop_repeats(part.groups[part.ids])


def _drop_repeats(values: Array) -> Array:
    """The distinct values, in the order of their first occurrences."""
    return values[np.sort(np.unique(values, return_index=True)[1])]


def draw_uniform(seed: int, counters: Array) -> Floats:
    """A number in [0, 1) for each of `counters`, from only it and `seed` (SplitMix64)."""
    bits = counters.astype(np.uint64) + np.uint64(((seed << 38) + seed + 1) % 2**64)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits >> np.uint64(11)) * 2.0**-53

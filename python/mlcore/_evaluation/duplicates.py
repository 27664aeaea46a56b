"""Finding the rows that repeat one observation, exactly or nearly.

Equal rows are duplicates only if chance does not explain them. Independent rows of a few discrete
columns are often equal, and a model is right to learn from one what it predicts for another.
"""

from typing import NamedTuple

import numpy as np

from mlcore import _core
from mlcore._evaluation.sample import Sample
from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Part

# Equal rows are duplicates if independent rows would give fewer repeats than this, on average.
MAX_EXPECTED_REPEATS = 0.5
# Rows are frequency counts if at least this fraction of their weight is in cells of several rows.
MIN_SHARED_WEIGHT = 0.25
# The minimum number of distinct rows from which a common factor of their counts is no coincidence.
MIN_DISTINCT_ROWS = 50
# If nearly every cell has this many rows, the table has all cells, and new rows will repeat them.
MIN_SATURATED_SIZE = 10
# The factor by which most cells must exceed chance, and the maximum fraction of rows in a cluster.
EXCESS_RATIO, MAX_CLUSTER_FRACTION = 2, 0.01
# Whether there are near duplicates is tested on the nearest neighbours of some probe rows.
PROBE_COUNT, MIN_NEIGHBOR_COUNT, MAX_NEIGHBOR_COUNT, MAX_COLUMN_COUNT = 256, 32, 128, 32
# The standard errors by which the nearest neighbour's target must be closer, the ratio of slopes
# that makes a curve concave, and the slope below which sampling noise would decide that ratio.
MIN_Z_SCORE, MIN_SLOPE_RATIO, MIN_SLOPE = 3, 2.5, 0.04
# A row links to the neighbours within this multiple of the distance to its nearest.
MAX_LINK_RATIO = 2.5


class Duplicates(NamedTuple):
    """The duplicates within a sample. A cell is the set of rows that have one X."""

    clusters: Array
    """For each sampled row, the index of a sampled row that stands for all its duplicates."""
    are_counts: bool
    """Whether each row stands for `Part.counts` independent rows."""
    hashes: Array
    is_repeated_by_chance: Array
    neighbors: NearDuplicates | None = None

    @property
    def fraction(self) -> float:
        """Of the sampled rows, those that another row stands for."""
        return float(np.mean(self.clusters != np.arange(len(self.clusters))))


class DuplicateMatcher:
    """Finds the units of the sampled rows that other rows duplicate. It is sent to workers."""

    def __init__(self, duplicates: Duplicates, units: Array) -> None:
        """`units` has that of each sampled row."""
        self._hashes, rows = np.unique(duplicates.hashes, return_index=True)
        self._units = np.where(duplicates.is_repeated_by_chance, -1, units.astype(np.int32))[rows]
        self._neighbors = None
        if near := duplicates.neighbors:
            self._neighbors = near.neighbor_index, units[near.rows].astype(np.int32), near.radius

    def match_rows(self, part: Part, n_jobs: int | None) -> tuple[Array, Array]:
        """Each row's unit or else -1, and whether it equals or duplicates a sampled row."""
        hashes = _core.hash_rows(part.x, part.ids, n_jobs)
        found = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        is_equal = self._hashes[found] == hashes
        units = np.where(is_equal, self._units[found], -1)
        if self._neighbors:
            index, point_units, radius = self._neighbors
            nearest = index.find_nearest(part.x, part.ids[~is_equal], n_jobs).reshape(-1, 2)
            units[~is_equal] = np.where(nearest[:, 0] <= radius, point_units[nearest[:, 1]], -1)
        return units, is_equal | (units >= 0)


class NearDuplicates(NamedTuple):
    neighbor_index: _core.NeighborIndex
    rows: Array
    """The sampled row of each point of `neighbor_index`."""
    radius: float
    """The maximum distance from a row to a point that it duplicates."""


def find_equal_rows(sample: Sample) -> Duplicates:
    part, row_count = sample.part, len(sample.y)
    hashes, rows = _core.hash_rows(part.x, part.ids, sample.n_jobs), np.arange(row_count)
    counts = np.ones(row_count) if part.counts is None else part.counts[part.ids]
    if np.diff(np.sort(hashes)).all():
        are_counts = counts.max() > 1 and sample.separates_categories(rows)
        return Duplicates(rows, bool(are_counts), hashes, np.zeros(row_count, bool))

    # The rows that stand for clusters should be spread evenly over the table.
    order = np.random.default_rng(0).permutation(row_count)
    cells = _find_representatives(hashes, order)
    labels = _find_representatives(sample.y + 0.0, order)
    equals = _find_representatives(cells * row_count + labels, order)
    cell_sizes, equal_counts = np.bincount(cells)[cells], np.bincount(equals)[equals]
    is_repeated, is_pure = cell_sizes > 1, cell_sizes == equal_counts

    # After a group-by, a cell has one weighted row for each of its target values.
    if (
        part.weights is not None
        and equal_counts.max() == 1
        and np.average(is_repeated, weights=part.weights[part.ids]) >= MIN_SHARED_WEIGHT
    ):
        are_counts = part.counts is not None
        return Duplicates(rows if are_counts else cells, are_counts, hashes, is_repeated)
    if sample.separates_categories(cells):
        return Duplicates(rows, False, hashes, is_repeated)
    sizes = cell_sizes[cells == rows]
    if np.gcd.reduce(equal_counts) > 1 and len(sizes) >= MIN_DISTINCT_ROWS:
        return Duplicates(cells, False, hashes, np.zeros(row_count, bool))
    if np.quantile(sizes, 0.05) >= MIN_SATURATED_SIZE:
        return Duplicates(rows, False, hashes, is_repeated)

    repeated_cells = np.flatnonzero(is_repeated & (cells == rows))
    log_frequencies = np.full(row_count, -np.inf)
    log_frequencies[repeated_cells] = _core.compute_log_frequencies(
        part.x, part.ids, part.ids[repeated_cells], sample.n_jobs
    )
    expected_sizes = row_count * np.exp(log_frequencies[cells])
    is_common = expected_sizes >= MAX_EXPECTED_REPEATS
    # In a cell of several targets, it is the equality of y that chance must explain.
    label_frequencies = np.bincount(labels)[labels] / row_count
    is_duplicate = np.where(
        is_pure, ~is_common, (cell_sizes - 1) * label_frequencies < MAX_EXPECTED_REPEATS
    )
    clusters = np.where(is_duplicate, equals, rows)

    # Chance may explain each small cell, but not that most are too large and share a target.
    is_small = is_repeated & (cell_sizes <= MAX_CLUSTER_FRACTION * row_count)
    disagreements = (cell_sizes - equal_counts)[is_small] / (cell_sizes[is_small] - 1)
    if (
        np.mean(is_small & (cell_sizes - 1 > EXCESS_RATIO * expected_sizes)) > 0.5
        and EXCESS_RATIO * disagreements.mean() < 1 - label_frequencies.mean()
    ):
        return Duplicates(np.where(is_small, cells, clusters), False, hashes, is_common & ~is_small)
    return Duplicates(clusters, False, hashes, is_common)


def _find_representatives(keys: Array, order: Array) -> Array:
    """For each row, the first row in `order` that has its key."""
    firsts, numbers = _core.number_items(keys[order], 1)
    representatives = np.empty_like(order)
    representatives[order] = order[firsts][numbers]
    return representatives


def add_near_duplicates(sample: Sample, equal: Duplicates) -> Duplicates:
    """Merges the clusters of neighbouring rows, if the sample shows near duplicates."""
    is_distinct = equal.clusters == np.arange(len(equal.clusters))
    rows = np.flatnonzero(is_distinct & ~equal.is_repeated_by_chance)
    columns = sample.select_numeric_columns(MAX_COLUMN_COUNT)
    if equal.are_counts or len(rows) < 2 * MIN_NEIGHBOR_COUNT or not columns:
        return equal
    index = _core.NeighborIndex(sample.part.x, sample.part.ids[rows], columns, sample.n_jobs)
    probes = np.linspace(0, len(rows) - 1, min(PROBE_COUNT, len(rows))).astype(np.uint32)
    neighbor_count = min(MAX_NEIGHBOR_COUNT, 1 << (len(rows).bit_length() - 2))
    found = index.find_exact_neighbors(probes, neighbor_count, sample.n_jobs)
    distances, neighbors = found.reshape(len(probes), neighbor_count, 2).transpose(2, 0, 1)
    differences = sample.compare_targets(rows[probes, np.newaxis], rows[neighbors])
    if not _has_near_duplicates(distances, differences):
        return equal

    max_size = max(int(MAX_CLUSTER_FRACTION * len(rows)), neighbor_count // 8, 8)
    nearest, roots = index.find_clusters(MAX_LINK_RATIO, max_size, sample.n_jobs).reshape(-1, 2).T
    merged = np.arange(len(equal.clusters))
    merged[rows] = rows[roots]
    if sample.separates_categories(clusters := merged[equal.clusters]):
        return equal
    radius = MAX_LINK_RATIO * max(float(np.quantile(nearest, 0.25)), 1)
    return equal._replace(clusters=clusters, neighbors=NearDuplicates(index, rows, radius))


def _has_near_duplicates(distances: Array, differences: Floats) -> bool:
    """Takes each probe's distance to each neighbour, nearest first, and the difference in target.

    Among independent rows, both grow at most as a power of the neighbour's rank. Near duplicates
    are more alike in their targets than other neighbours, and make one of the two curves concave.
    """
    count = distances.shape[1]
    ranges = (
        np.arange(1),
        np.arange(3 * count // 32, 5 * count // 32),
        np.arange(3 * count // 4, count),
    )
    nearest, middle, farthest = (differences[:, ranks].mean(axis=1) for ranks in ranges)
    excess = middle + farthest - 2 * nearest
    if excess.mean() * np.sqrt(len(excess)) <= MIN_Z_SCORE * excess.std():
        return False
    # The growth of the logarithm for each doubling of the rank.
    distance_slopes = np.diff(
        np.log(distances + 1.0).mean(axis=0)[2 ** np.arange(count.bit_length()) - 1]
    )
    levels = np.log([each.mean() + 1e-9 for each in (nearest, middle, farthest)])
    early_slope, late_slope = np.diff(levels) / np.diff(
        [np.log2(ranks.mean() + 0.5) for ranks in ranges]
    )
    return bool(
        distance_slopes.max() > MIN_SLOPE_RATIO * distance_slopes[-1]
        or early_slope > MIN_SLOPE_RATIO * max(late_slope, MIN_SLOPE)
    )

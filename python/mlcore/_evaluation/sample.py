"""The rows from which a splitter learns a table's structure: up to 200,000, in their order."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Rows
from mlcore._input.schema import Schema

# An ID's rows share their target if they disagree at most this fraction as much as random rows do.
MAX_DISAGREEMENT_RATIO = 0.1
MIN_IDENTIFIER_COUNT = 20


def has_high_cardinality(category_count: int, row_count: int) -> bool:
    """Whether a column is like an ID: it has more categories than rows in each."""
    return category_count > MIN_IDENTIFIER_COUNT and category_count**2 > row_count


class Sample:
    def __init__(self, rows: Rows, schema: Schema, has_classes: bool, n_jobs: int | None) -> None:
        self.rows, self.part, self.schema = rows, rows.gather_sample(), schema
        self.y = self.part.chosen()[0].astype(np.float64)
        self.has_classes, self.n_jobs = has_classes, n_jobs

    @cached_property
    def categories(self) -> dict[int, Array]:
        """The codes of each categorical column. A missing value is -1."""
        features = self.schema.features.items()
        return {
            index: np.nan_to_num(self.part.read_column(index), nan=-1).astype(np.intp)
            for index, feature in features
            if feature.categories is not None
        }

    def select_numeric_columns(self, max_count: int) -> list[int]:
        """Evenly spaced ones, if there are more than `max_count`."""
        count = self.schema.n_features
        if not self.categories:
            return list(range(0, count, -(-count // max_count)))
        columns = [index for index in range(count) if index not in self.categories]
        return columns[:: max(-(-len(columns) // max_count), 1)]

    def separates_categories(self, clusters: Array) -> bool:
        """Whether, in some column, most rows' categories each lie within one of the `clusters`.

        A model could not learn such a category and be validated on it too.
        """
        for codes in self.categories.values():
            cluster_of_category = np.zeros(codes.max() + 2, clusters.dtype)
            cluster_of_category[codes] = clusters
            is_divided = np.zeros(len(cluster_of_category), bool)
            is_divided[codes[cluster_of_category[codes] != clusters]] = is_divided[-1] = True
            if is_divided[codes].mean() < 0.5:
                return True
        return False

    def find_labelled_identifier(self, columns: Iterable[int]) -> int | None:
        """One of the categorical `columns` that is an ID whose rows share their target."""
        rows = np.arange(len(self.y))
        for column in columns:
            codes = self.categories[column]
            if not has_high_cardinality(codes.max() + 1, len(rows)):
                continue
            last_rows = np.zeros(codes.max() + 2, np.intp)
            last_rows[codes] = rows
            repeats = rows[(codes >= 0) & (last_rows[codes] != rows)]
            others = np.random.default_rng(0).integers(len(rows), size=len(repeats))
            observed, expected = (
                np.count_nonzero(self.y[repeats] != self.y[each])
                for each in (last_rows[codes[repeats]], others)
            )
            if observed + 1 < MAX_DISAGREEMENT_RATIO * expected:
                return column
        return None

    def compare_targets(self, first: Array, second: Array) -> Floats:
        """How much the targets of pairs of rows differ, from 0 to 1. Numbers compare by rank."""
        if self.has_classes:
            return (self.y[first] != self.y[second]).astype(np.float64)
        differences: Floats = (self._rank_targets(first) - self._rank_targets(second)) ** 2
        return differences

    def _rank_targets(self, rows: Array) -> Floats:
        values, quantiles = self.y[rows], np.sort(self.y[:: len(self.y) // 1024 + 1])
        ranks = np.searchsorted(quantiles, values) + np.searchsorted(quantiles, values, "right")
        return ranks / (2 * len(quantiles))

    def has_sorted_number(self) -> bool:
        """Whether some numeric column, as a time would, only increases or only decreases."""
        ids = np.ascontiguousarray(self.part.ids[:: len(self.y) // 1024 + 1])
        counts = _core.count_transitions(self.part.x, ids, self.select_numeric_columns(256))
        counts = np.sort(counts.reshape(-1, 2))
        return bool(((counts[:, 0] == 0) & (counts[:, 1] > 1)).any())

"""Ordering the categories of a column by their mean target.

A tree that may choose any set of many small categories fits their noise. With one order, it chooses
only a threshold. The model keeps the order from all its training rows. Within a fold, a category is
encoded as the rank in that order of its mean in the fold's training rows. A training row's
encoding is cross-fitted: it excludes the targets of the row's own unit.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Folds, Part, Rows
from mlcore._input.schema import CoreInput, Schema
from mlcore._input.training import Input
from mlcore.ensemble._boosting.summaries import Extremes, from_digits, weighted_sums

# For cross-fitting, the units are divided into this many subsets.
SUBSET_COUNT = 10
# A category's mean is shrunk towards the overall mean by this many rows.
PRIOR_ROW_COUNT = 10.0
# A column whose means differ by less than this many standard errors has no order to learn.
MIN_Z_SCORE = 2.0


class CategorySums(NamedTuple):
    """By category and subset, in units of an average row's weight. Missing values come last."""

    targets: Floats
    weights: Floats

    def compute_means(self, is_cross_fitted: bool = False) -> Floats:
        """Each category's shrunk mean less the overall mean, or NaN if it has no rows.

        If `is_cross_fitted`, there is a column without each subset.
        """
        targets, weights = (
            each.sum(axis=1, keepdims=True) - (each if is_cross_fitted else 0) for each in self
        )
        overall = targets.sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-300)
        means = (targets - weights * overall) / (weights + PRIOR_ROW_COUNT)
        known: Floats = np.where(weights > 1e-9, means, np.nan)[:-1]
        return known

    def has_signal(self) -> bool:
        """Whether a category's mean in one subset predicts its mean in the others."""
        targets, weights = self
        residuals = targets - weights * (targets.sum() / weights.sum())
        residuals /= np.sqrt(weights.sum(axis=1, keepdims=True) + PRIOR_ROW_COUNT)
        residuals /= max(np.abs(residuals).max(), 1e-300)

        def sum_cross_products(values: Floats) -> float:
            return float((values.sum(axis=1) ** 2 - (values**2).sum(axis=1)).sum())

        variance = 2 * sum_cross_products(residuals**2)
        return variance > 1e-12 and sum_cross_products(residuals) > MIN_Z_SCORE * variance**0.5


class TargetEncoder:
    """Its rows have the categories' original codes, and `features` has them in their new order."""

    def __init__(self, features: Input, rows: Rows, columns: Iterable[int]) -> None:
        self._sizes = {column: len(features.schema[column].categories or ()) for column in columns}
        self._sorted_means: dict[int, Floats] = {}
        described = dict(features.schema.features)
        for column, sums in self._sum_targets(rows).items():
            if sums.has_signal() or features.shape[1] == 1:
                means = np.nan_to_num(sums.compute_means()[:, 0])
                order, categories = (
                    np.argsort(means, kind="stable"),
                    described[column].categories or (),
                )
                self._sorted_means[column] = means[order]
                described[column] = replace(
                    described[column],
                    categories=tuple(categories[code] for code in order.tolist()),
                    is_ordered=True,
                    is_ordered_by_target=True,
                )
        unordered = {
            index: count
            for index, count in features.min_category_rows.items()
            if index not in self._sizes
        }
        schema = Schema(features.schema.n_features, features.schema.names, described)
        self.features = features._replace(schema=schema, min_category_rows=unordered)

    def _sum_targets(self, rows: Rows) -> dict[int, CategorySums]:
        if not self._sizes:
            return {}
        extremes, by_column = Extremes.of(rows), {}
        parts = rows.map(partial(_sum_part, self._sizes, extremes), reads_x=True)
        for column in self._sizes:
            digits = np.sum([part[column] for part in parts], axis=0)
            targets, weights = from_digits(digits).reshape(2, -1, SUBSET_COUNT)
            unit = weights.sum() / rows.count
            by_column[column] = CategorySums(
                np.ldexp(targets / unit, extremes.target_exponent), weights / unit
            )
        return by_column

    def encode_folds(self, folds: Folds) -> Folds:
        """A column without signal becomes all missing."""
        if not self._sizes:
            return folds
        encoded: dict[Rows, tuple[Rows, Tables]] = {}
        for rows in dict.fromkeys(folds.training):
            sums = self._sum_targets(rows)
            training, validation = (
                {
                    column: self._rank_means(column, sums[column].compute_means(is_cross_fitted))
                    for column in sums
                }
                for is_cross_fitted in (True, False)
            )
            encoded[rows] = rows.recoded(partial(_encode_columns, training)), validation
        return folds._replace(
            training=[encoded[rows][0] for rows in folds.training],
            validation=[
                held_out.recoded(partial(_encode_columns, encoded[rows][1]))
                for rows, held_out in zip(folds.training, folds.validation, strict=False)
            ],
        )

    def _rank_means(self, column: int, means: Floats) -> Array | None:
        """The rank of the nearest mean in the column's order, or the middle of those that tie."""
        if column not in self._sorted_means:
            return None
        distinct, firsts, counts = np.unique(
            self._sorted_means[column], return_index=True, return_counts=True
        )
        nearest = np.searchsorted(distinct[:-1] / 2 + distinct[1:] / 2, means)
        ranks = np.where(np.isnan(means), np.nan, (firsts + (counts - 1) / 2)[nearest])
        table: Array = np.full((len(ranks) + 1, ranks.shape[1]), np.nan, np.float32)
        table[:-1] = ranks
        return table


type Tables = dict[int, Array | None]
"""By column, the encoding of each category and subset, or of each category. Missing values last."""


def _locate_entries(part: Part, column: int, category_count: int, subset_count: int) -> Array:
    """Each row's index in a flattened table by category and subset."""
    codes = np.nan_to_num(part.read_column(column), copy=False, nan=category_count).astype(np.intp)
    if subset_count == 1:
        return codes
    assert part.units is not None
    entries: Array = codes * subset_count + part.units[part.ids] % subset_count
    return entries


def _sum_part(sizes: dict[int, int], extremes: Extremes, part: Part, _: None) -> dict[int, Any]:
    y, weights = extremes.scaled(part)
    return {
        column: weighted_sums(
            y, weights, _locate_entries(part, column, size, SUBSET_COUNT), (size + 1) * SUBSET_COUNT
        )
        for column, size in sizes.items()
    }


def _encode_columns(tables: Tables, part: Part, _: None) -> CoreInput:
    values = {}
    for column, table in tables.items():
        if table is None:
            values[column] = np.full(len(part.ids), np.nan, np.float32)
        else:
            values[column] = table.ravel()[
                _locate_entries(part, column, len(table) - 1, table.shape[1])
            ]
    return part.replace_columns(values)

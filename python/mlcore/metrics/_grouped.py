"""The confusion matrices of many groups of rows, in flat arrays that all groups share."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mlcore._input.arrays import Array, Floats
from mlcore.metrics._comparison import Averaging
from mlcore.metrics._counts import Cells, as_counts
from mlcore.metrics._formulas import F1, PRECISION, RECALL, Ratio
from mlcore.metrics._report import HEADINGS


class GroupedMatrices:
    """A group has only the labels that occur in it. An entry is one label of one group.

    Together, the matrices are one block-diagonal matrix over the entries, so each formula runs
    once for all groups. A score is NaN for a group of no weight.
    """

    def __init__(self, cells: Cells, cell_groups: Array, group_count: int, is_whole: bool) -> None:
        """`cells` has sorted labels. Each pair of them occurs at most once in a group."""
        self._labels, self._group_count, self._is_whole = cells.labels, group_count, is_whole
        keys = cell_groups * len(cells.labels) + np.array([cells.truths, cells.predictions])
        entries, (truths, predictions) = np.unique(keys, return_inverse=True)
        self._groups, self._label_indices = np.divmod(entries, len(cells.labels))
        self._cells = Cells(entries, truths, predictions, cells.amounts)
        self._outcomes = self._cells.outcomes()
        self._sizes = np.bincount(self._groups, minlength=group_count)

    def _sum_by_group(self, values: Floats) -> Floats:
        return np.bincount(self._groups, values, self._group_count)

    def _score_entries(self, ratio: Ratio, zero_division: float = 0) -> Floats:
        return np.asarray(ratio.score(Averaging(self._outcomes, None), zero_division))

    @cached_property
    def total_weights(self) -> Floats:
        return self._sum_by_group(self._outcomes.actual)

    def compute_accuracy(self) -> Floats:
        with np.errstate(invalid="ignore"):
            return self._sum_by_group(self._outcomes.tp) / self.total_weights

    def compute_average(self, ratio: Ratio, is_weighted: bool = False) -> Floats:
        """The mean over each group's labels. An undefined score counts as 0."""
        weights = self._outcomes.actual if is_weighted else np.ones(len(self._groups))
        totals = self._sum_by_group(self._score_entries(ratio) * weights)
        with np.errstate(invalid="ignore"):
            return totals / self._sum_by_group(weights)

    def compute_label_score(self, ratio: Ratio, label_index: int) -> Floats:
        """NaN where the score is undefined."""
        scores, is_label = np.full(self._group_count, np.nan), self._label_indices == label_index
        scores[self._groups[is_label]] = self._score_entries(ratio, np.nan)[is_label]
        return scores

    def list_labels(self) -> list[list[Any]]:
        return _split_list(self._labels[self._label_indices].tolist(), self._sizes)

    def list_matrices(self) -> list[list[list[float]]]:
        """Each group's dense matrix."""
        cells, row_lengths = self._cells, self._sizes[self._groups]
        row_starts = row_lengths.cumsum() - row_lengths
        first_entries = (self._sizes.cumsum() - self._sizes)[self._groups]
        amounts = as_counts(cells.amounts, self._is_whole)
        values = np.zeros(row_lengths.sum(), amounts.dtype)
        columns = cells.predictions - first_entries[cells.predictions]
        values[row_starts[cells.truths] + columns] = amounts
        return _split_list(_split_list(values.tolist(), row_lengths), self._sizes)

    def list_reports(self) -> list[dict[str, Any]]:
        """Each group's `classification_report` as a dict, with `zero_division=0`."""
        ratios, names = (PRECISION, RECALL, F1), list(map(str, self._labels))
        lines = _make_lines([*map(self._score_entries, ratios), self._outcomes.actual])
        entries = list(
            zip(map(names.__getitem__, self._label_indices.tolist()), lines, strict=True)
        )
        macro, weighted = (
            _make_lines([*(self.compute_average(r, by_weight) for r in ratios), self.total_weights])
            for by_weight in (False, True)
        )
        summaries = zip(self.compute_accuracy().tolist(), macro, weighted, strict=True)
        return [
            dict(items, **{"accuracy": accuracy, "macro avg": mean, "weighted avg": weighted_mean})
            for items, (accuracy, mean, weighted_mean) in zip(
                _split_list(entries, self._sizes), summaries, strict=True
            )
        ]


def _make_lines(columns: list[Floats]) -> list[dict[str, float]]:
    precision, recall, f1, support = HEADINGS
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [{precision: p, recall: r, f1: f, support: s} for p, r, f, s in rows]


def _split_list[Item](items: list[Item], lengths: Array) -> list[list[Item]]:
    return [items[start:end] for start, end in pairwise([0, *lengths.cumsum().tolist()])]

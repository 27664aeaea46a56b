"""What the metrics of `evaluate` share: their input, their totals by segment and their format."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlcore._input.arrays import Array, Floats

MAX_SEGMENT_COUNT = 10_000
TITLES = {
    "f1": "F1",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
}

type Scores = dict[str, Floats]
"""For each metric, every segment's score. A score that a segment leaves undefined is NaN."""


class ScoredRows(NamedTuple):
    """Some rows that have both a prediction and a target."""

    truth: Any
    """An Arrow column."""
    predicted: Array
    """Numbers, or the indices of classes."""
    probabilities: Floats | None
    weights: Floats | None
    segments: Any
    """An Arrow dictionary array of text, or None."""
    locate_row: Callable[[int], str]
    """Gives the file and line of a row's target."""

    def take(self, rows: Array) -> ScoredRows:
        return ScoredRows(
            self.truth.take(rows),
            self.predicted[rows],
            None if self.probabilities is None else self.probabilities[rows],
            None if self.weights is None else self.weights[rows],
            None if self.segments is None else self.segments.take(rows),
            lambda row: self.locate_row(int(rows[row])),
        )


class Metrics(ABC):
    """Metrics that accumulate batch by batch, for all segments at once.

    Without segment indices, all rows are in segment 0.
    """

    def __init__(self) -> None:
        self._row_counts = np.zeros(MAX_SEGMENT_COUNT, np.int64)
        self._has_weight = np.zeros(MAX_SEGMENT_COUNT, bool)

    def add(self, rows: ScoredRows, segments: Array | None = None) -> None:
        if segments is None:
            self._row_counts[0] += len(rows.predicted)
            self._has_weight[0] |= rows.weights is None or rows.weights.any()
        else:
            counts = np.bincount(segments, minlength=MAX_SEGMENT_COUNT)
            self._row_counts += counts
            weights = counts if rows.weights is None else sum_by_segment(rows.weights, segments)
            self._has_weight |= weights > 0
        self._accumulate_rows(rows, segments)

    @property
    def row_counts(self) -> list[int]:
        """Of each segment so far."""
        counts: list[int] = self._row_counts[self._row_counts > 0].tolist()
        return counts

    @property
    def has_weight(self) -> Array:
        """Whether each segment has a row of positive weight."""
        return self._has_weight[self._row_counts > 0]

    def compute_scores(self) -> Scores:
        has_weight = self.has_weight
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = self._compute_scores()
        return {
            name: np.where(has_weight, values[: len(has_weight)], np.nan)
            for name, values in scores.items()
        }

    def list_records(self) -> list[dict[str, Any]]:
        """Each segment's JSON object. One of no weight has only its number of rows."""
        scores = {
            name: np.where(np.isnan(values), np.array(None), values).tolist()
            for name, values in self.compute_scores().items()
        }
        fields = {"rows": self.row_counts, **self._list_fields(scores)}
        rows = zip(*fields.values(), strict=True)
        return [
            dict(zip(fields, row, strict=True)) if has_weight else {"rows": row[0]}
            for row, has_weight in zip(rows, self.has_weight.tolist(), strict=True)
        ]

    def _list_fields(self, scores: dict[str, list[Any]]) -> dict[str, list[Any]]:
        """For each field of a record besides the number of rows, every segment's value."""
        return scores

    @abstractmethod
    def _accumulate_rows(self, rows: ScoredRows, segments: Array | None) -> None: ...

    @abstractmethod
    def _compute_scores(self) -> Scores:
        """The arrays may have unused items at the end."""

    @abstractmethod
    def format_summary(self) -> str:
        """The text report of rows that were added without segments."""


def sum_by_segment(values: Floats, segments: Array) -> Floats:
    return np.bincount(segments, values, MAX_SEGMENT_COUNT)


def format_scores(name: str, scores: Floats) -> list[str]:
    specification = ".6g" if name in ("rmse", "mae") else ".3f"
    return ["-" if math.isnan(score) else format(score, specification) for score in scores.tolist()]


def format_score_line(scores: Scores) -> str:
    """The scores of segment 0."""
    return ", ".join(
        f"{TITLES[name]} {format_scores(name, values)[0]}" for name, values in scores.items()
    )

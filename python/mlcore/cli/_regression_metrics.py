"""The metrics of predicted numbers."""

import numpy as np

from mlcore._input.arrays import Array, as_numbers
from mlcore.cli._metrics import MAX_SEGMENT_COUNT, Metrics, ScoredRows, Scores, format_score_line
from mlcore.metrics._error_totals import ErrorSums
from mlcore.metrics._explained import explained


class RegressionMetrics(Metrics):
    def __init__(self) -> None:
        super().__init__()
        self._sums = ErrorSums()

    def _accumulate_rows(self, rows: ScoredRows, segments: Array | None) -> None:
        truth = as_numbers(rows.truth, "the target")
        if (is_infinite := np.isinf(truth)).any():
            location = rows.locate_row(int(is_infinite.argmax()))
            raise ValueError(f"{location}: the target is infinite: fix it, or pass it to --na")
        columns = truth, rows.predicted, rows.weights
        self._sums = self._sums.merge(
            ErrorSums.from_rows(*columns)
            if segments is None
            else ErrorSums.from_groups(*columns, segments, MAX_SEGMENT_COUNT)
        )

    def _compute_scores(self) -> Scores:
        sums = ErrorSums._make(map(np.atleast_1d, self._sums))
        return {
            "r2": explained(sums.squared_error, sums.spread),
            "rmse": np.sqrt(sums.squared_error / sums.weight),
            "mae": sums.absolute_error / sums.weight,
        }

    def format_summary(self) -> str:
        return f"{self.row_counts[0]:,} rows: {format_score_line(self.compute_scores())}"

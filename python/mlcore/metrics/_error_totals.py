"""The errors of predicted numbers, for work in batches."""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np

from mlcore._input.arrays import Array, Floats
from mlcore.metrics._explained import explained
from mlcore.metrics._predictions import Predictions


class ErrorSums(NamedTuple):
    """Each field is a number, or an array with a number for each group of rows."""

    rows: Any = 0
    weight: Any = 0.0
    absolute_error: Any = 0.0
    squared_error: Any = 0.0
    mean: Any = 0.0
    spread: Any = 0.0
    """The weighted sum of the targets' squared distances from their `mean`."""

    @classmethod
    def from_rows(cls, y_true: Any, y_pred: Any, sample_weight: object) -> Self:
        predictions = Predictions.of(y_true, y_pred, sample_weight).of_one_output("ErrorTotals")
        row_count = len(predictions.truth)
        if predictions.weights is not None and not predictions.weights.any():
            return cls(row_count)
        weight, means, variances = predictions.moments()
        mean, bias = means[:, 0].tolist()
        variance, error_variance = variances[:, 0].tolist()
        absolute_error = 2 * weight * predictions.mean_loss("pinball", 0.5).item()
        squared_error = weight * (error_variance + bias * bias)
        return cls(row_count, weight, absolute_error, squared_error, mean, weight * variance)

    @classmethod
    def from_groups(
        cls, truth: Array, predicted: Array, weights: Floats | None, groups: Array, group_count: int
    ) -> Self:
        """`groups` has each row's group index. The values must be finite."""

        def sum_by_group(values: Floats) -> Floats:
            return np.bincount(groups, values if weights is None else values * weights, group_count)

        row_counts = np.bincount(groups, minlength=group_count)
        weight = row_counts if weights is None else np.bincount(groups, weights, group_count)
        # Measuring from one of a group's own targets makes the spread of equal numbers exactly 0.
        counted = slice(None) if weights is None else weights > 0
        origins = np.zeros(group_count)
        origins[groups[counted]] = truth[counted]
        mean = origins + sum_by_group(truth - origins[groups]) / (weight + (weight == 0))
        errors = np.subtract(truth, predicted, dtype=np.float64)
        return cls(
            row_counts,
            weight,
            sum_by_group(np.abs(errors)),
            sum_by_group(errors**2),
            mean,
            sum_by_group((truth - mean[groups]) ** 2),
        )

    def merge(self, other: ErrorSums) -> ErrorSums:
        """Each spread is about its own mean, so that a large offset cannot cancel them."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        fraction = other.weight / (weight + (weight == 0))
        return ErrorSums(
            self.rows + other.rows,
            weight,
            self.absolute_error + other.absolute_error,
            self.squared_error + other.squared_error,
            self.mean + gap * fraction,
            self.spread + other.spread + self.weight * fraction * gap * gap,
        )


class ErrorTotals:
    """The errors of one predicted number, which grow batch by batch and merge with `+`."""

    __module__ = "mlcore.metrics"

    def __init__(self) -> None:
        self._totals = ErrorSums()

    def update(self, y_true: Any, y_pred: Any, sample_weight: object = None) -> Self:
        """Adds a batch, which may be empty. A batch that fails changes nothing."""
        if np.shape(y_true)[:1] == np.shape(y_pred)[:1] == (0,):
            return self
        self._totals = self._totals.merge(ErrorSums.from_rows(y_true, y_pred, sample_weight))
        return self

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, ErrorTotals):
            return NotImplemented
        both = copy.copy(self)
        both._totals = self._totals.merge(other._totals)
        return both

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return copy.copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    # Plain data, so that pickles do not depend on the private modules.
    def __getstate__(self) -> tuple[float, ...]:
        return tuple(self._totals)

    def __setstate__(self, state: tuple[float, ...]) -> None:
        self._totals = ErrorSums._make(state)

    @property
    def rows(self) -> int:
        """The number of rows so far."""
        return int(self._totals.rows)

    def r2(self) -> float:
        """As `r2_score`."""
        totals = self._counted()
        return explained(np.array(totals.squared_error), np.array(totals.spread)).item()

    def mean_squared_error(self) -> float:
        """The mean of (y_true - y_pred)²."""
        return float(self._counted().squared_error / self._totals.weight)

    def root_mean_squared_error(self) -> float:
        """The square root of the mean squared error."""
        return math.sqrt(self.mean_squared_error())

    def mean_absolute_error(self) -> float:
        """The mean of |y_true - y_pred|."""
        return float(self._counted().absolute_error / self._totals.weight)

    def _counted(self) -> ErrorSums:
        if not self._totals.weight:
            raise ValueError("There are no errors to score yet: no row has any weight")
        return self._totals

    def __repr__(self) -> str:
        if not self._totals.weight:
            return f"{self.rows:,} rows of no weight"
        return (
            f"{self.rows:,} rows: R2 {self.r2():.3f}, RMSE {self.root_mean_squared_error():.6g}, "
            f"MAE {self.mean_absolute_error():.6g}"
        )

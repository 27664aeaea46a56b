"""Predicted numbers beside their targets, and the core's passes over them."""

from typing import NamedTuple, Self

import numpy as np

from mlcore import _core
from mlcore._errors import check_choice
from mlcore._input.arrays import Array, Floats, as_columns, as_numbers, check_rows
from mlcore.metrics._formulas import Score
from mlcore.metrics._inputs import check_finite, check_total, read_weights


class Moments(NamedTuple):
    """Weighted, with a column for each output."""

    weight: float
    means: Floats
    """A row for the targets, and one for the errors."""
    variances: Floats


class Predictions(NamedTuple):
    """The arrays have a column for each output. The passes check the values as they go."""

    truth: Array
    prediction: Array
    weights: Floats | None

    @classmethod
    def of(cls, y_true: object, y_pred: object, sample_weight: object) -> Self:
        truth, prediction = as_columns(y_true, "y_true"), as_columns(y_pred, "y_pred")
        check_rows(("y_true", len(truth)), ("y_pred", len(prediction)))
        if truth.shape != prediction.shape:
            raise ValueError(
                f"y_true has {truth.shape[1]} output(s) but y_pred has {prediction.shape[1]}"
            )
        return cls(truth, prediction, read_weights(sample_weight, len(truth)))

    def of_one_output(self, metric: str) -> Self:
        if self.truth.shape[1] > 1:
            raise ValueError(f"Multioutput not supported in {metric}")
        return self

    def of_constant(self, constants: Floats | float) -> Self:
        """The same targets, with one prediction for each output."""
        return self._replace(prediction=np.broadcast_to(constants, self.truth.shape))

    def mean_loss(self, name: str, parameter: float = 0.0) -> Floats:
        """NaN if some value is outside the loss's domain."""
        weights, losses = _core.sum_loss(*self, name, parameter).reshape(-1, 2).T
        self._check(losses)
        check_total(weights[0], self.weights)
        means: Floats = losses / weights[0]
        return means

    def moments(self) -> Moments:
        # Starting from a row that counts makes the variance of equal numbers exactly zero.
        row = 0 if self.weights is None else self.weights.argmax()
        target = self.truth[row].astype(np.float64)
        with np.errstate(all="ignore"):
            centres = np.array([target, target - self.prediction[row]])
        weight, means, squares = self._distances(centres)
        # Far from the mean, the variance would be lost in cancellation.
        if (is_far := means**2 > 0.99 * squares).any():
            centres += means * is_far
            weight, means, squares = self._distances(centres)
        return Moments(weight, centres + means, squares - means**2)

    def _distances(self, centres: Floats) -> tuple[float, Floats, Floats]:
        """The total weight, and the mean distances and squared distances from the centres."""
        sums = _core.sum_moments(*self, centres.T.ravel()).reshape(-1, 5).T
        self._check(sums)
        check_total(weight := float(sums[0, 0]), self.weights)
        return weight, sums[1:3] / weight, sums[3:] / weight

    def error_quantiles(self, quantile: float, are_absolute: bool) -> Floats:
        quantiles = _core.error_quantiles(*self, quantile, are_absolute)
        self._check(quantiles)
        if np.isfinite(quantiles).all():
            return quantiles
        if self.weights is not None:
            check_total(float(self.weights.sum()), self.weights)
            if self.weights.min() < 0:
                raise ValueError("sample_weight must not be negative for a median or quantile")
        raise ValueError("The difference of y_true and y_pred is too large for a float")

    def _check(self, results: Floats) -> None:
        if not np.isfinite(results).all():
            check_finite(self.truth, "y_true")
            check_finite(self.prediction, "y_pred")


def over_outputs(scores: Floats, multioutput: object) -> Score:
    if isinstance(multioutput, str):
        check_choice("multioutput", multioutput, ["uniform_average", "raw_values"])
        return scores if multioutput == "raw_values" else float(scores.sum()) / len(scores)
    weights = as_numbers(multioutput, "multioutput")
    check_finite(np.atleast_1d(weights), "multioutput")
    if weights.shape != scores.shape or len(scores) == 1 or not weights.sum():
        raise ValueError(
            f"multioutput must weigh each of several outputs, but there are {len(scores)} and "
            f"it is {weights.tolist()}"
        )
    return float(np.average(scores, weights=weights))

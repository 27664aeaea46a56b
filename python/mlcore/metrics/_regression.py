"""Errors of predicted numbers, summed in float64 with compensation whatever the input's type.

`multioutput` is "uniform_average", "raw_values" for a score for each output, or their weights.
"""

import math

import numpy as np

from mlcore._errors import checked_real, invalid, is_real
from mlcore._input.arrays import Floats
from mlcore.metrics._formulas import Score
from mlcore.metrics._predictions import Predictions, over_outputs


def mean_squared_error(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """The mean of (y_true - y_pred)²."""
    errors = Predictions.of(y_true, y_pred, sample_weight).mean_loss("squared")
    return over_outputs(errors, multioutput)


def root_mean_squared_error(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """The square root of each output's mean squared error."""
    errors = Predictions.of(y_true, y_pred, sample_weight).mean_loss("squared")
    return over_outputs(np.sqrt(errors), multioutput)


def mean_absolute_error(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """The mean of |y_true - y_pred|."""
    halves = Predictions.of(y_true, y_pred, sample_weight).mean_loss("pinball", 0.5)
    return over_outputs(2 * halves, multioutput)


def median_absolute_error(
    y_true: object,
    y_pred: object,
    *,
    multioutput: object = "uniform_average",
    sample_weight: object = None,
) -> Score:
    """The median of |y_true - y_pred|."""
    predictions = Predictions.of(y_true, y_pred, sample_weight)
    return over_outputs(predictions.error_quantiles(0.5, are_absolute=True), multioutput)


def max_error(y_true: object, y_pred: object) -> float:
    """The largest |y_true - y_pred|."""
    predictions = Predictions.of(y_true, y_pred, None).of_one_output("max_error")
    return predictions.error_quantiles(1.0, are_absolute=True).item()


def mean_absolute_percentage_error(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """The mean of |y_true - y_pred| / |y_true|, as a fraction. A target of zero counts as 2⁻⁵²."""
    errors = Predictions.of(y_true, y_pred, sample_weight).mean_loss("percentage")
    return over_outputs(errors, multioutput)


def mean_squared_log_error(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """The mean of (ln(1 + y_true) - ln(1 + y_pred))²."""
    return over_outputs(_squared_log_errors(y_true, y_pred, sample_weight), multioutput)


def root_mean_squared_log_error(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """The square root of each output's mean squared log error."""
    return over_outputs(np.sqrt(_squared_log_errors(y_true, y_pred, sample_weight)), multioutput)


def mean_pinball_loss(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    alpha: float = 0.5,
    multioutput: object = "uniform_average",
) -> Score:
    """The mean loss of the quantile `alpha`: a unit too low costs alpha, and too high 1 - alpha."""
    alpha = checked_real("alpha", alpha, 1)
    losses = Predictions.of(y_true, y_pred, sample_weight).mean_loss("pinball", alpha)
    return over_outputs(losses, multioutput)


def mean_tweedie_deviance(
    y_true: object, y_pred: object, *, sample_weight: object = None, power: float = 0
) -> float:
    """The mean deviance: squared error for a `power` of 0, Poisson for 1 and gamma for 2."""
    predictions = Predictions.of(y_true, y_pred, sample_weight)
    return tweedie_deviance(predictions.of_one_output("mean_tweedie_deviance"), power)


def mean_poisson_deviance(y_true: object, y_pred: object, *, sample_weight: object = None) -> float:
    """For counts. Targets must not be negative, and predictions must be positive."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=1)


def mean_gamma_deviance(y_true: object, y_pred: object, *, sample_weight: object = None) -> float:
    """For relative errors. Targets and predictions must be positive."""
    return mean_tweedie_deviance(y_true, y_pred, sample_weight=sample_weight, power=2)


def _squared_log_errors(y_true: object, y_pred: object, sample_weight: object) -> Floats:
    errors = Predictions.of(y_true, y_pred, sample_weight).mean_loss("squared_log")
    if np.isnan(errors).any():
        raise ValueError(
            "Mean Squared Logarithmic Error cannot be used when y_true or y_pred contains values "
            "less than or equal to -1"
        )
    return errors


def tweedie_deviance(predictions: Predictions, power: object) -> float:
    if not is_real(power) or not math.isfinite(power) or 0 < power < 1:
        raise invalid("power", "a finite number that is at most 0 or at least 1", power)
    deviance: float = predictions.mean_loss("tweedie" if power else "squared", power).item()
    if not math.isnan(deviance):
        return deviance
    lowest_truth, message = predictions.truth.min(), f"The Tweedie deviance with power={power}"
    if predictions.prediction.min() <= 0:
        raise ValueError(f"{message} can only be used on strictly positive y_pred")
    if power >= 2 and lowest_truth <= 0:
        raise ValueError(f"{message} can only be used on strictly positive y_true")
    if power >= 1 and lowest_truth < 0:
        raise ValueError(f"{message} can only be used on non-negative y_true")
    raise ValueError(f"{message} is too large for a float")

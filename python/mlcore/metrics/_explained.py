"""How much of the best constant's loss a prediction removes: 1 is perfect, and 0 no better.

For a constant `y_true`, a score is 1 if the predictions are exact and otherwise 0.
"""

import math

import numpy as np

from mlcore._errors import checked_real, warn_undefined
from mlcore._input.arrays import Floats
from mlcore.metrics._formulas import Score
from mlcore.metrics._inputs import check_flag
from mlcore.metrics._predictions import Moments, Predictions, over_outputs
from mlcore.metrics._regression import tweedie_deviance


def r2_score(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
    force_finite: bool = True,
) -> Score:
    """One minus the mean squared error over the variance of `y_true`.

    For a constant `y_true` it is 1 if the predictions are exact and otherwise 0, or without
    `force_finite`, NaN and minus infinity. `multioutput` may also be "variance_weighted".
    """
    check_flag("force_finite", force_finite)
    predictions = Predictions.of(y_true, y_pred, sample_weight)
    moments = predictions.moments()
    if _has_one_row(predictions, "R^2"):
        return math.nan
    squared_errors = moments.variances[1] + moments.means[1] ** 2
    multioutput = "uniform_average" if multioutput is None else multioutput
    return _of_variance(squared_errors, moments, multioutput, force_finite)


def explained_variance_score(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
    force_finite: bool = True,
) -> Score:
    """As `r2_score`, but an error that all rows share is forgiven."""
    check_flag("force_finite", force_finite)
    moments = Predictions.of(y_true, y_pred, sample_weight).moments()
    return _of_variance(moments.variances[1], moments, multioutput, force_finite)


def d2_tweedie_score(
    y_true: object, y_pred: object, *, sample_weight: object = None, power: float = 0
) -> float:
    """One minus the Tweedie deviance over that of the targets' mean."""
    predictions = Predictions.of(y_true, y_pred, sample_weight).of_one_output("d2_tweedie_score")
    deviance = tweedie_deviance(predictions, power)
    if _has_one_row(predictions, "D^2"):
        return math.nan
    moments = predictions.of_constant(0.0).moments()
    if not moments.variances[0]:
        return float(deviance == 0)
    if power < 0 and moments.means[0] <= 0:
        raise ValueError(f"D^2 with power={power} needs the mean of y_true to be positive")
    baseline = tweedie_deviance(predictions.of_constant(moments.means[0]), power)
    return explained(np.array(deviance), np.array(baseline)).item()


def d2_pinball_score(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    alpha: float = 0.5,
    multioutput: object = "uniform_average",
) -> Score:
    """One minus the pinball loss over that of the targets' quantile `alpha`."""
    alpha = checked_real("alpha", alpha, 1)
    predictions = Predictions.of(y_true, y_pred, sample_weight)
    losses = predictions.mean_loss("pinball", alpha)
    if _has_one_row(predictions, "D^2"):
        return math.nan
    quantiles = predictions.of_constant(0.0).error_quantiles(alpha, are_absolute=False)
    baselines = predictions.of_constant(quantiles).mean_loss("pinball", alpha)
    return over_outputs(explained(losses, baselines), multioutput)


def d2_absolute_error_score(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    multioutput: object = "uniform_average",
) -> Score:
    """One minus the mean absolute error over that of the targets' median."""
    return d2_pinball_score(y_true, y_pred, sample_weight=sample_weight, multioutput=multioutput)


def explained(losses: Floats, baselines: Floats, force_finite: bool = True) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        scores: Floats = 1 - losses / baselines
    return np.where(baselines == 0, losses == 0, scores) if force_finite else scores


def _of_variance(
    losses: Floats, moments: Moments, multioutput: object, force_finite: bool
) -> Score:
    variances = moments.variances[0]
    scores = explained(losses, variances, force_finite)
    if isinstance(multioutput, str) and multioutput == "variance_weighted":
        return float(np.average(scores, weights=variances if variances.any() else None))
    return over_outputs(scores, multioutput)


def _has_one_row(predictions: Predictions, score: str) -> bool:
    if has_one := len(predictions.truth) < 2:
        warn_undefined(f"{score} is not well-defined for fewer than two samples, and is set to NaN")
    return has_one

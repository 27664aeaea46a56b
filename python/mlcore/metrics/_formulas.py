"""The label metrics, each written once, as arithmetic on counts."""

import math
from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np

from mlcore._errors import check_choice, invalid, warn_undefined
from mlcore._input.arrays import Floats
from mlcore.metrics._comparison import Averaging
from mlcore.metrics._counts import Cells, Outcomes

ZeroDivision = str | float
Score = float | Floats


class Ratio(NamedTuple):
    """A score for each label that is undefined where its denominator is zero."""

    name: str
    lacking: str
    """The kind of row that an undefined label has none of."""
    parts: Callable[[Outcomes], tuple[Floats, Floats]]

    def score(self, averaging: Averaging, zero_division: ZeroDivision) -> Score:
        """Scores each label, and averages those that are not NaN."""
        stand_in = _stand_in(zero_division)
        numerators, denominators = self.parts(averaging.outcomes)
        if np.count_nonzero(denominators) == len(denominators):
            scores = numerators / denominators
        else:
            scores = np.divide(
                numerators,
                denominators,
                out=np.full(len(numerators), stand_in),
                where=denominators != 0,
            )
            if zero_division == "warn":
                self._warn(averaging)
        if averaging.average is None:
            return scores
        weights = averaging.weights
        if math.isnan(stand_in):
            is_defined = denominators != 0
            scores, weights = scores[is_defined], None if weights is None else weights[is_defined]
        if weights is not None and (total := weights.sum()):
            return float((scores * weights).sum() / total)
        return float(scores.sum()) / len(scores) if len(scores) else math.nan

    def _warn(self, averaging: Averaging) -> None:
        scored, counted = (
            ("samples", "labels") if averaging.average == "samples" else ("labels", "samples")
        )
        where = "as there are" if len(averaging.outcomes.labels) == 1 else f"for {scored} with"
        warn_undefined(
            f"{self.name} is ill-defined {where} no {self.lacking} {counted}, and counts as "
            "0. Set zero_division to choose the value"
        )


def _stand_in(zero_division: ZeroDivision) -> float:
    if isinstance(zero_division, str) and zero_division == "warn":
        return 0.0
    if isinstance(zero_division, Real) and (zero_division in (0, 1) or math.isnan(zero_division)):
        return float(zero_division)
    raise invalid("zero_division", "'warn', 0, 1 or NaN", zero_division)


PRECISION = Ratio("Precision", "predicted", lambda counts: (counts.tp, counts.predicted))
RECALL = Ratio("Recall", "true", lambda counts: (counts.tp, counts.actual))
SPECIFICITY = Ratio(
    "Specificity", "negative", lambda counts: (_negatives(counts) - counts.fp, _negatives(counts))
)
JACCARD = Ratio(
    "Jaccard", "true or predicted", lambda counts: (counts.tp, counts.actual + counts.fp)
)


def _negatives(counts: Outcomes) -> Floats:
    """Sums of weights round, so a label that has every row must still be seen to leave none."""
    negatives = counts.total - counts.actual
    return np.where(np.abs(negatives) <= 4 * math.ulp(counts.total), 0.0, negatives)


def f_score(beta: float) -> Ratio:
    if not isinstance(beta, Real) or not beta >= 0:
        raise invalid("beta", "a number that is not negative", beta)
    squared = float(beta) * float(beta)
    if squared in (0, math.inf):
        return (RECALL if squared else PRECISION)._replace(name="F-score")
    return Ratio(
        "F-score",
        "true or predicted",
        lambda counts: ((1 + squared) * counts.tp, squared * counts.actual + counts.predicted),
    )


F1 = f_score(1)


def accuracy(right: float, wrong: float) -> float:
    return right / (right + wrong)


def balanced_accuracy(outcomes: Outcomes, adjusted: bool) -> float:
    classes = np.count_nonzero(outcomes.actual)
    score = float(RECALL.score(Averaging(outcomes, "macro"), math.nan))
    if adjusted and classes == 1:
        warn_undefined("Adjusted balanced accuracy is not defined when y_true has one class")
        return math.nan if score == 1 else -math.inf
    return float((score - 1 / classes) / (1 - 1 / classes)) if adjusted else score


def matthews(outcomes: Outcomes) -> float:
    # Shares cannot overflow, and dividing by each side's own sum makes a lone class's exactly 1.
    actual, predicted = (side / side.sum() for side in (outcomes.actual, outcomes.predicted))
    spread = (actual * (1 - actual)).sum() * (predicted * (1 - predicted)).sum()
    # The chance of disagreeing less the disagreement: both are small if a class dominates.
    covariance = (actual * (1 - predicted)).sum() - outcomes.fn.sum() / outcomes.actual.sum()
    return float(np.clip(covariance / math.sqrt(spread), -1, 1)) if spread > 0 else 0.0


def kappa(cells: Cells, weights: str | None, replace_undefined_by: float) -> float:
    """One minus the observed disagreement over that expected by chance."""
    check_choice("weights", weights, [None, "linear", "quadratic"])
    if not isinstance(replace_undefined_by, Real) or abs(replace_undefined_by) > 1:
        raise invalid("replace_undefined_by", "a number from -1 to 1, or NaN", replace_undefined_by)
    outcomes = cells.outcomes()
    expected = _chance_disagreement(outcomes, weights) if outcomes.total else 0
    if expected == 0:
        warn_undefined(
            "Cohen's kappa is undefined, as the rows with these labels hold fewer than two "
            f"of them. It is set to replace_undefined_by={replace_undefined_by}"
        )
        return replace_undefined_by
    gaps = np.abs(cells.truths.astype(np.float64) - cells.predictions)
    costs = gaps > 0 if weights is None else gaps if weights == "linear" else gaps * gaps
    return float(1 - (costs * cells.amounts).sum() / outcomes.total / expected)


def _chance_disagreement(outcomes: Outcomes, weights: str | None) -> float:
    """The mean cost over all pairs of labels, without a table of the pairs."""
    first, second = (side / side.sum() for side in (outcomes.actual, outcomes.predicted))
    if weights is None:
        return float((first * (1 - second)).sum())
    if weights == "linear":
        # A pair costs one for each gap between neighbouring labels that it straddles.
        below_first, below_second = first.cumsum()[:-1], second.cumsum()[:-1]
        return float((below_first * (1 - below_second) + below_second * (1 - below_first)).sum())
    places = np.arange(len(first))
    means = [(places * side).sum() for side in (first, second)]
    variances = [
        ((places - mean) ** 2 * side).sum()
        for mean, side in zip(means, (first, second), strict=True)
    ]
    return float(sum(variances) + (means[0] - means[1]) ** 2)

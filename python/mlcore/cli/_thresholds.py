"""--threshold: a number to apply, or a metric to tune one for."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import click
import numpy as np

from mlcore._errors import warn
from mlcore._input.arrays import Array, Floats
from mlcore._model.model import Model
from mlcore._model.threshold import Threshold
from mlcore.cli._labels import class_index
from mlcore.metrics import confusion_matrix_at_thresholds
from mlcore.metrics._inputs import read_single

Formula = Callable[[Floats, Floats, Floats, Floats], Floats]


def _f_score(beta: float) -> Formula:
    return lambda tn, fp, fn, tp: (1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp)


F_SCORES = {"f1": _f_score(1), "f2": _f_score(2), "f0.5": _f_score(0.5)}
METRICS: dict[str, Formula] = {
    **F_SCORES,
    "accuracy": lambda tn, fp, fn, tp: (tp + tn) / (tn + fp + fn + tp),
    "balanced_accuracy": lambda tn, fp, fn, tp: (tp / (tp + fn) + tn / (tn + fp)) / 2,
    "matthews_corrcoef": lambda tn, fp, fn, tp: (
        (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    ),
}


def _probability(text: str, otherwise: str = "") -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise click.BadParameter(f"{text!r} is not a number from 0 to 1{otherwise}")


def number_or_metric(text: str) -> float | str:
    name = text.lower().replace("-", "_")
    return name if name in METRICS else _probability(text, f", or one of {', '.join(METRICS)}")


threshold_option = click.option(
    "--threshold",
    type=_probability,
    metavar="NUMBER",
    help="Predict the positive class where its probability is at least this.",
)
pos_label_option = click.option(
    "--pos-label", metavar="CLASS", help="The positive class of two. By default, the second."
)


def positive_index(classes: Array, pos_label: str | None, stored: Threshold | None) -> int:
    if pos_label is None:
        return stored.class_index if stored else 1
    if len(classes) != 2:
        raise click.UsageError(f"--pos-label needs two classes, but there are {len(classes)}")
    return class_index(classes, pos_label, "--pos-label")


def overridden(model: Model, threshold: float | None, pos_label: str | None) -> Model:
    """A new threshold is for the same class as the model's own, unless `pos_label` is given."""
    if threshold is None:
        return model
    Threshold.checked(threshold, None, model.classes)
    (classes,) = model.classes
    positive = positive_index(classes, pos_label, model.probability_threshold)
    return model.with_threshold(threshold, pos_label=classes[positive])


def doubt_of_positive(classes: Array, totals: Sequence[float] | Array) -> str | None:
    """The rarer class is usually the one that matters, and text need not sort it second."""
    first, second = classes.tolist()
    if not isinstance(second, str) or totals[1] <= totals[0]:
        return None
    return f"By default the positive class is {second!r}. For the rarer, pass --pos-label {first!r}"


class Decision(NamedTuple):
    """What `fit` was asked for."""

    threshold: float | str
    """A probability, or the name of a metric."""
    classes: Array
    positive: int
    is_positive: Array

    def check(self, weights: Floats) -> None:
        """`weights` is zero for the rows that are not held out."""
        counted = self.is_positive[weights > 0]
        if isinstance(self.threshold, str) and (counted.all() or not counted.any()):
            raise ValueError(
                f"To tune the threshold for {self.threshold}, the held-out rows need both classes: "
                "raise --holdout or add rows to --validation, or give --threshold a number"
            )

    def tune_threshold(
        self, rows: Array, weights: Floats, probabilities: Floats
    ) -> tuple[float, str]:
        """The best threshold for these held-out rows, and what to say of the tuning."""
        metric = str(self.threshold)
        threshold, score = _best(
            metric, self.is_positive[rows], probabilities[:, self.positive], weights
        )
        return threshold, f", which gives the best {metric} on the held-out rows: {score:.3f}"


def decision_for(
    labels: Any, weights: Floats, threshold: float | str | None, pos_label: str | None
) -> Decision | None:
    """`labels` is None for regression."""
    if threshold is None:
        if pos_label is not None:
            raise click.UsageError("--pos-label needs --threshold")
        return None
    if labels is None:
        raise click.UsageError("--threshold needs a classification task")
    classes, codes = read_single(labels, "the target").encode()
    if len(classes) != 2:
        raise click.UsageError(f"--threshold needs two classes, but there are {len(classes):,}")
    totals = np.bincount(codes, weights)
    if pos_label is None and (doubt := doubt_of_positive(classes, totals)):
        if threshold in F_SCORES:
            raise click.UsageError(f"Choose the class that {threshold} is for. {doubt}")
        if not isinstance(threshold, str):
            warn(doubt)
    positive = positive_index(classes, pos_label, None)
    return Decision(threshold, classes, positive, codes == positive)


def _best(
    metric: str, is_positive: Array, probabilities: Floats, weights: Floats
) -> tuple[float, float]:
    """The threshold with the best score, and that score."""
    tn, fp, fn, tp, cuts = confusion_matrix_at_thresholds(
        is_positive, probabilities, sample_weight=weights
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = np.nan_to_num(METRICS[metric](tn, fp, fn, tp), nan=0, posinf=0, neginf=0)
    best = int(scores.argmax())
    lower = cuts.item(best + 1) if best + 1 < len(cuts) else 0.0
    return _short_number_between(lower, cuts.item(best)), scores.item(best)


def _short_number_between(lower: float, upper: float) -> float:
    """Any number above `lower`, up to `upper`, decides alike. The middle suits new rows best."""
    rounded = (float(f"{(lower + upper) / 2:.{digits}g}") for digits in range(3, 18))
    return next((number for number in rounded if lower < number <= upper), upper)


def described(model: Model) -> list[str]:
    if (threshold := model.probability_threshold) is None:
        return []
    label = model.classes[0][threshold.class_index]
    return [f"Threshold: {label} where its probability is at least {threshold.probability}"]

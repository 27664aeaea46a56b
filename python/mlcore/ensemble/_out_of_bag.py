"""Judging a forest on the rows that each tree did not draw."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mlcore import _core
from mlcore._errors import warn
from mlcore._input.arrays import Array, Floats
from mlcore._input.schema import CoreInput
from mlcore._input.targets import Targets
from mlcore.ensemble._sampling import Sampling
from mlcore.metrics import accuracy_score, r2_score


def check_targets(targets: Targets) -> None:
    if len(targets.classes) > 1 and max(targets.class_counts) > 2:
        raise ValueError(
            "The type of target cannot be used to compute OOB estimates: with several outputs, "
            "each must have at most two classes"
        )


def predict(
    forest: _core.Ensemble, x: CoreInput, samplings: Sequence[Sampling], n_jobs: int | None
) -> Floats:
    """The axes are rows, any classes, and any outputs. A row that every tree drew is NaN."""
    if isinstance(x, list):
        x = [x[index] for index in forest.tested_features() or [0]]
    in_bag = np.concatenate([_core.in_bag(sampling) for sampling in samplings])
    values = forest.predict_out_of_bag(x, in_bag, n_jobs)
    return values.transpose(0, 2, 1) if values.ndim == 3 else values


def score(values: Floats, targets: Targets, metric: Callable[[Any, Any], Any] | None) -> Any:
    """Rows without a prediction or without weight are left out. By default, weights count."""
    is_judged = ~np.isnan(values.reshape(len(values), -1)[:, 0])
    if not is_judged.all():
        warn(
            f"Some inputs do not have OOB scores: every tree drew {np.count_nonzero(~is_judged):,} "
            "of the rows. They are NaN, and left out of oob_score_. Grow more trees to judge them."
        )
    counts = (
        np.full(len(values), True) if targets.sample_weight is None else targets.sample_weight > 0
    )
    is_judged &= counts
    if not is_judged.any() or _has_lost_a_class(targets, counts, is_judged):
        return np.nan
    predicted = values[is_judged].argmax(axis=1) if targets.classes else values[is_judged]
    truth = targets.y[is_judged].reshape(predicted.shape).astype(predicted.dtype)
    if metric is not None:
        return metric(truth, predicted)
    weights = None if targets.sample_weight is None else targets.sample_weight[is_judged]
    if not targets.classes:
        return float(r2_score(truth, predicted, sample_weight=weights))
    hits = (truth == predicted).reshape(len(truth), -1).all(axis=1)
    return accuracy_score(np.ones_like(hits), hits, sample_weight=weights)


def _has_lost_a_class(targets: Targets, counts: Array, is_judged: Array) -> bool:
    """Heavy rows are in every sample, and a score without their class would flatter the forest."""
    if targets.weights is None:
        return False
    for codes, labels in zip(targets.y.T, targets.classes, strict=False):
        if len(lost := np.setdiff1d(codes[counts], codes[is_judged])):
            warn(
                f"oob_score_ is NaN, as every tree drew every row of the class "
                f"{labels.tolist()[int(lost[0])]!r}. Lower max_samples, or use "
                "class_weight='balanced_subsample'."
            )
            return True
    return False

"""Areas under the ROC and precision-recall curves."""

from itertools import combinations
from numbers import Real
from typing import NamedTuple

import numpy as np

from mlcore import _core
from mlcore._errors import check_choice, invalid, warn, warn_undefined
from mlcore._input.arrays import Array, Floats, as_columns, is_sparse
from mlcore._input.labels import Labels
from mlcore.metrics._comparison import AVERAGES
from mlcore.metrics._curves import NO_POSITIVES, as_exact, number_of, read_scores
from mlcore.metrics._formulas import Score
from mlcore.metrics._inputs import (
    Indicators,
    check_finite,
    check_pos_label,
    check_total,
    columns_of,
    read_target,
    read_weights,
)

ONE_CLASS = "Only one class is present in y_true, so ROC AUC is undefined and set to NaN"


class _Areas(NamedTuple):
    """An item for each ranking. An area is NaN where it is undefined."""

    roc: Floats
    precision: Floats
    negatives: Floats
    positives: Floats


class _Rankings(NamedTuple):
    """A column of labels, a positive label and a column of scores for each of several rankings."""

    labels: Array
    positives: Array
    scores: Array
    weights: Floats | None

    @classmethod
    def against_the_rest(
        cls, numbers: Array, positives: object, scores: Array, weights: Floats | None
    ) -> _Rankings:
        return cls(
            np.broadcast_to(numbers[:, np.newaxis], scores.shape),
            np.array(positives, np.int64),
            scores,
            weights,
        )

    @classmethod
    def of_indicators(cls, truth: Indicators, scores: Array, weights: Floats | None) -> _Rankings:
        return cls(
            truth.toarray() if is_sparse(truth) else truth,
            np.ones(scores.shape[1], np.int64),
            scores,
            weights,
        )

    def areas(self, max_fpr: float = 1.0) -> _Areas:
        scores, _ = as_exact(self.scores)
        figures = _core.ranking_areas(self.labels, self.positives, scores, self.weights, max_fpr)
        areas = _Areas(*figures.reshape(-1, 4).T)
        check_total(areas.negatives[0] + areas.positives[0], self.weights)
        return areas

    def arranged(self, average: str | None) -> _Rankings:
        """The rankings that `average` scores: one of all cells, one for each row, or these."""
        if average not in ("micro", "samples"):
            return self
        is_positive = self.labels == self.positives
        if average == "samples":
            return self.of_indicators(is_positive.T, self.scores.T, None)
        weights = None if self.weights is None else np.repeat(self.weights, self.scores.shape[1])
        return self.of_indicators(is_positive.reshape(-1, 1), self.scores.reshape(-1, 1), weights)

    def averaged(self, scores: Floats, areas: _Areas, average: str | None) -> Score:
        if average is None:
            return scores
        weights = {"weighted": areas.positives, "samples": self.weights}.get(average)
        if weights is None:
            return float(scores.mean())
        if average == "samples":
            check_total(weights.sum(), weights)
        # An undefined score of no weight must not spoil the rest.
        return (
            float(np.average(np.where(weights == 0, 0, scores), weights=weights))
            if weights.any()
            else 0.0
        )


def roc_auc_score(
    y_true: object,
    y_score: object,
    *,
    average: str | None = "macro",
    sample_weight: object = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: object = None,
) -> Score:
    """The chance that a positive row outscores a negative one, ties counting half.

    Of two labels the greater is positive. For more, `y_score` holds probabilities for the sorted
    labels, and `multi_class` is "ovr" (each against the rest) or "ovo" (each pair). `y_true` may
    be multilabel. `max_fpr` gives the standardised area up to that false positive rate.
    """
    check_choice("average", average, AVERAGES)
    check_choice("multi_class", multi_class, ["raise", "ovr", "ovo"])
    if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < max_fpr <= 1):
        raise invalid("max_fpr", "above 0 and at most 1, or None", max_fpr)
    truth, scores, weights = _read(y_true, y_score, sample_weight)
    if not isinstance(truth, Labels):
        return _roc_area(_Rankings.of_indicators(truth, scores, weights), average, max_fpr or 1)
    classes = truth.classes()
    if len(classes.labels) <= 2 and scores.shape[1] <= 2:
        scores = read_scores(scores, len(truth.numbers), 1)
        return _roc_area(
            _Rankings.against_the_rest(truth.numbers, classes.numbers[-1:], scores, weights),
            "macro",
            max_fpr or 1,
        )

    if multi_class == "raise":
        raise ValueError("multi_class must be 'ovr' or 'ovo' when there are more than two classes")
    if max_fpr not in (None, 1):
        raise ValueError(f"max_fpr={max_fpr} is not available for more than two classes")
    check_choice(
        "average", average, ["macro", "weighted", None] + ["micro"] * (multi_class == "ovr")
    )
    check_finite(
        totals := np.einsum("ij->i", scores, dtype=np.float64, casting="unsafe"), "y_score"
    )
    if np.abs(totals - 1).max() > 1e-5:
        raise ValueError(
            "For more than two classes, y_score must hold probabilities: a column for each "
            "class, summing to 1"
        )
    columns = columns_of(classes, labels, "y_score", scores.shape[1])
    codes = truth.renumbered(classes, columns)
    if multi_class == "ovr":
        return _roc_area(
            _Rankings.against_the_rest(codes, range(scores.shape[1]), scores, weights), average, 1
        )
    if weights is not None:
        raise ValueError("sample_weight is not supported with multi_class='ovo'")
    if average is None:
        raise NotImplementedError("average=None is not available with multi_class='ovo'")
    return _roc_area_of_pairs(codes, scores, is_weighted=average == "weighted")


def average_precision_score(
    y_true: object,
    y_score: object,
    *,
    average: str | None = "macro",
    pos_label: object = 1,
    sample_weight: object = None,
) -> Score:
    """The precision at each threshold, weighted by the recall gained there.

    For more than two labels, or multilabel `y_true`, `y_score` has a column for each.
    """
    check_choice("average", average, AVERAGES)
    truth, scores, weights = _read(y_true, y_score, sample_weight)
    classes = truth.classes() if isinstance(truth, Labels) else None
    is_binary = classes is not None and len(classes.labels) <= 2
    if not is_binary and pos_label != 1:
        raise ValueError(
            "pos_label must stay 1 for multiclass or multilabel y_true, where every label is scored"
        )
    if classes is None:
        rankings = _Rankings.of_indicators(truth, scores, weights)
    else:
        positives = (
            [number_of(classes, check_pos_label(pos_label, classes.labels))]
            if is_binary
            else classes.numbers
        )
        rankings = _Rankings.against_the_rest(
            truth.numbers, positives, read_scores(scores, len(scores), len(positives)), weights
        )
    average = "macro" if is_binary else average
    areas = rankings.arranged(average).areas()
    if not areas.positives.all():
        warn(NO_POSITIVES)
    return rankings.averaged(np.nan_to_num(areas.precision), areas, average)


def _read(
    y_true: object, y_score: object, sample_weight: object
) -> tuple[Labels | Indicators, Array, Floats | None]:
    truth, scores = read_target(y_true, "y_true"), as_columns(y_score, "y_score")
    rows, columns = (
        (len(truth.numbers), scores.shape[1]) if isinstance(truth, Labels) else truth.shape
    )
    return truth, read_scores(scores, rows, columns), read_weights(sample_weight, rows)


def _roc_area(rankings: _Rankings, average: str | None, max_fpr: float) -> Score:
    areas = rankings.arranged(average).areas(max_fpr)
    scores = areas.roc
    if np.isnan(scores).any():
        warn_undefined(ONE_CLASS)
    if max_fpr < 1:
        # McClish's scale, on which chance is still 0.5 and perfection 1.
        chance = max_fpr**2 / 2
        scores = (1 + (scores - chance) / (max_fpr - chance)) / 2
    return rankings.averaged(scores, areas, average)


def _roc_area_of_pairs(codes: Array, scores: Array, is_weighted: bool) -> float:
    """Hand and Till's average over pairs of classes, each scored on its own rows both ways."""
    members = np.split(
        np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes.astype(np.intp)))[:-1]
    )
    areas, sizes = [], []
    for pair in combinations([column for column, rows in enumerate(members) if len(rows)], 2):
        rows = np.concatenate([members[column] for column in pair])
        areas.append(
            _Rankings.against_the_rest(codes[rows], pair, scores[rows[:, np.newaxis], pair], None)
            .areas()
            .roc.mean()
        )
        sizes.append(len(rows))
    if not areas:
        warn_undefined(ONE_CLASS)
        return np.nan
    return float(np.average(areas, weights=sizes if is_weighted else None))

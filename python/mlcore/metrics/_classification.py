"""Metrics of predicted labels, with scikit-learn's signatures.

`y_true` and `y_pred` have a label for each row or, where a docstring says "multilabel", may be
matrices of indicators with a column for each label. `docs/metrics.md` describes the parameters.
"""

import math
from collections.abc import Collection, Iterable

import numpy as np

from mlcore._errors import warn
from mlcore._input.arrays import Array
from mlcore._input.labels import positions
from mlcore.metrics import _formulas
from mlcore.metrics._comparison import Averaging, compare, compare_single
from mlcore.metrics._counts import Cells, Outcomes, Pair, as_counts
from mlcore.metrics._formulas import Score, ZeroDivision
from mlcore.metrics._inputs import (
    check_flag,
    check_total,
    has_whole_weights,
    read_distinct,
    read_single,
    read_weights,
)
from mlcore.metrics._report import Report, make_report


def confusion_matrix(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    sample_weight: object = None,
    normalize: str | None = None,
) -> Array:
    """Counts by true label (rows) and predicted label (columns), sorted or ordered as `labels`.

    `normalize` divides by the sums over "true" labels, "pred" labels, or "all".
    """
    pair = _pair(y_true, y_pred)
    if pair.rows or labels is None:
        cells = _cells(pair, labels, sample_weight)
    else:
        cells = Cells.empty(read_distinct(labels))
    matrix = cells.dense(has_whole_weights(sample_weight), normalize)
    if matrix.shape == (1, 1):
        warn("A single label was found, so the matrix is 1 x 1: pass `labels` to list them all")
    return matrix


def multilabel_confusion_matrix(
    y_true: object,
    y_pred: object,
    *,
    sample_weight: object = None,
    labels: object = None,
    samplewise: bool = False,
) -> Array:
    """[[TN, FP], [FN, TP]] for each label, or for each row if `samplewise`. Multilabel."""
    check_flag("samplewise", samplewise)
    comparison = compare(y_true, y_pred, sample_weight)
    outcomes, weights = (
        comparison.by_row(labels) if samplewise else (comparison.by_label(labels), None)
    )
    matrices = np.array([outcomes.tn, outcomes.fp, outcomes.fn, outcomes.tp]) * (
        1 if weights is None else weights
    )
    return as_counts(matrices.T.reshape(-1, 2, 2), has_whole_weights(sample_weight))


def accuracy_score(
    y_true: object, y_pred: object, *, normalize: bool = True, sample_weight: object = None
) -> float:
    """The share of rows whose every label is right, or their number. Multilabel."""
    check_flag("normalize", normalize)
    right, wrong = compare(y_true, y_pred, sample_weight).right_and_wrong()
    return _formulas.accuracy(right, wrong) if normalize else right


def zero_one_loss(
    y_true: object, y_pred: object, *, normalize: bool = True, sample_weight: object = None
) -> float:
    """The share of rows with any label wrong, or their number. Multilabel."""
    check_flag("normalize", normalize)
    right, wrong = compare(y_true, y_pred, sample_weight).right_and_wrong()
    return wrong / (right + wrong) if normalize else wrong


def hamming_loss(y_true: object, y_pred: object, *, sample_weight: object = None) -> float:
    """The share of single labels that are wrong. Multilabel."""
    return compare(y_true, y_pred, sample_weight).wrong_share()


def precision_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: ZeroDivision = "warn",
) -> Score:
    """TP / (TP + FP): how many predictions of a label are right. Multilabel."""
    averaging = Averaging.of(compare(y_true, y_pred, sample_weight), average, labels, pos_label)
    return _formulas.PRECISION.score(averaging, zero_division)


def recall_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: ZeroDivision = "warn",
) -> Score:
    """TP / (TP + FN): how many rows of a label are found. Multilabel."""
    averaging = Averaging.of(compare(y_true, y_pred, sample_weight), average, labels, pos_label)
    return _formulas.RECALL.score(averaging, zero_division)


def f1_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: ZeroDivision = "warn",
) -> Score:
    """The harmonic mean of precision and recall. Multilabel."""
    averaging = Averaging.of(compare(y_true, y_pred, sample_weight), average, labels, pos_label)
    return _formulas.F1.score(averaging, zero_division)


def fbeta_score(
    y_true: object,
    y_pred: object,
    *,
    beta: float,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: ZeroDivision = "warn",
) -> Score:
    """The F-score in which recall counts `beta` times as much as precision. Multilabel."""
    averaging = Averaging.of(compare(y_true, y_pred, sample_weight), average, labels, pos_label)
    return _formulas.f_score(beta).score(averaging, zero_division)


def jaccard_score(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = "binary",
    sample_weight: object = None,
    zero_division: ZeroDivision = "warn",
) -> Score:
    """TP / (TP + FP + FN): intersection over union. Multilabel."""
    averaging = Averaging.of(compare(y_true, y_pred, sample_weight), average, labels, pos_label)
    return _formulas.JACCARD.score(averaging, zero_division)


def precision_recall_fscore_support(
    y_true: object,
    y_pred: object,
    *,
    beta: float = 1.0,
    labels: object = None,
    pos_label: object = 1,
    average: str | None = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: object = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Score, Score, Score, Array | None]:
    """Three scores from one count, and each label's true rows unless averaged. Multilabel."""
    averaging = Averaging.of(compare(y_true, y_pred, sample_weight), average, labels, pos_label)
    precision, recall, f_score = (
        ratio.score(
            averaging,
            0 if zero_division == "warn" and ratio.name.lower() not in warn_for else zero_division,
        )
        for ratio in (_formulas.PRECISION, _formulas.RECALL, _formulas.f_score(beta))
    )
    support = as_counts(averaging.outcomes.actual, sample_weight is None)
    return precision, recall, f_score, support if average is None else None


def classification_report(
    y_true: object,
    y_pred: object,
    *,
    labels: object = None,
    target_names: Iterable[str] | None = None,
    sample_weight: object = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: ZeroDivision = "warn",
) -> Report:
    """Each label's precision, recall, F1 and support, and their averages. Multilabel."""
    comparison = compare(y_true, y_pred, sample_weight)
    return make_report(
        comparison, sample_weight is None, labels, target_names, digits, output_dict, zero_division
    )


def balanced_accuracy_score(
    y_true: object, y_pred: object, *, sample_weight: object = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`. If `adjusted`, chance scores 0."""
    check_flag("adjusted", adjusted)
    outcomes = _outcomes(y_true, y_pred, sample_weight)
    if not outcomes.actual.all():
        warn("y_pred contains classes not in y_true, which have no recall to average")
    return _formulas.balanced_accuracy(outcomes, adjusted)


def matthews_corrcoef(y_true: object, y_pred: object, *, sample_weight: object = None) -> float:
    """The correlation of true and predicted labels, from -1 to 1. It is 0 if either is constant."""
    return _formulas.matthews(_outcomes(y_true, y_pred, sample_weight))


def cohen_kappa_score(
    y1: object,
    y2: object,
    *,
    labels: object = None,
    weights: str | None = None,
    sample_weight: object = None,
    replace_undefined_by: float = math.nan,
) -> float:
    """Agreement beyond chance. "linear" or "quadratic" `weights` go by the labels' order."""
    pair = Pair.of(read_single(y1, "y1"), read_single(y2, "y2"))
    return _formulas.kappa(_cells(pair, labels, sample_weight), weights, replace_undefined_by)


def _pair(y_true: object, y_pred: object) -> Pair:
    return Pair.of(read_single(y_true, "y_true"), read_single(y_pred, "y_pred"))


def _outcomes(y_true: object, y_pred: object, sample_weight: object) -> Outcomes:
    return compare_single(_pair(y_true, y_pred), sample_weight).outcomes


def _cells(pair: Pair, labels: object, sample_weight: object) -> Cells:
    weights = read_weights(sample_weight, pair.rows)
    cells = pair.cells(weights)
    check_total(cells.amounts.sum(), weights)
    if labels is None:
        return cells
    chosen = read_distinct(labels)
    places = positions(cells.labels, chosen, ("the data", "labels"))
    if (places[cells.truths] < 0).all():
        raise ValueError(f"At least one label in `labels` must be in {pair.truth[0]}")
    return cells.take(chosen, places)

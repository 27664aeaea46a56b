"""Losses of predicted probabilities."""

import numpy as np

from mlcore import _core
from mlcore._errors import warn
from mlcore._input.arrays import Array, as_columns, check_rows, is_sparse
from mlcore._input.labels import Labels, kind_of
from mlcore.metrics._inputs import (
    check_finite,
    check_flag,
    check_pos_label,
    check_total,
    columns_of,
    default_pos_label,
    index_of,
    read_target,
    read_weights,
)


def log_loss(
    y_true: object,
    y_proba: object,
    *,
    normalize: bool = True,
    sample_weight: object = None,
    labels: object = None,
) -> float:
    """The mean, or the sum, of minus the natural logarithm of each true class's probability.

    `y_proba` has a column for each label in sorted order, or only the second of two. Probabilities
    are kept at least the float type's epsilon away from 0 and 1. `y_true` may be one-hot.
    """
    check_flag("normalize", normalize)
    truth, probabilities = _read(y_true, y_proba)
    loss, weight = _sum(
        truth, _columns(truth, labels, probabilities), probabilities, sample_weight, is_log=True
    )
    return loss / weight if normalize else loss


def brier_score_loss(
    y_true: object,
    y_proba: object,
    *,
    sample_weight: object = None,
    pos_label: object = None,
    labels: object = None,
    scale_by_half: bool | str = "auto",
) -> float:
    """The mean squared distance of the probabilities from certainty in the true class.

    `y_proba` has a column for each label in sorted order, or only that of `pos_label`. By default
    the loss is halved for two classes, so that it runs from 0 to 1.
    """
    truth, probabilities = _read(y_true, y_proba)
    if scale_by_half == "auto":
        scale_by_half = probabilities.shape[1] < 3
    check_flag("scale_by_half", scale_by_half)
    is_binary = probabilities.shape[1] == 1
    columns = (
        _positive_column(truth, pos_label) if is_binary else _columns(truth, labels, probabilities)
    )
    loss, weight = _sum(truth, columns, probabilities, sample_weight, is_log=False)
    return loss / weight / (2 if scale_by_half else 1)


def _read(y_true: object, y_proba: object) -> tuple[Labels, Array]:
    truth = read_target(y_true, "y_true")
    # Half-precision rows cannot sum to one as closely as float64 would be held to.
    is_half = getattr(y_proba, "dtype", None) == np.float16
    probabilities = as_columns(y_proba, "y_proba")
    if is_half or probabilities.dtype.kind != "f":
        probabilities = probabilities.astype(np.float32 if is_half else np.float64)
    if not isinstance(truth, Labels):
        if truth.shape[1] != probabilities.shape[1] or (truth.sum(axis=1) != 1).any():
            raise ValueError(
                "A y_true of several columns must be one-hot, with a column for each of y_proba's"
            )
        truth = _OneHot(
            "y_true", truth.indices[truth.data] if is_sparse(truth) else truth.argmax(axis=1)
        )
    check_rows(("y_true", len(truth.numbers)), ("y_proba", len(probabilities)))
    read_weights(None, len(probabilities))
    return truth, probabilities


class _OneHot(Labels):
    """Labels that are column numbers."""


def _columns(truth: Labels, labels: object, probabilities: Array) -> tuple[Array, Array]:
    classes = truth.classes()
    if isinstance(truth, _OneHot):
        return classes.numbering(classes.numbers)
    return classes.numbering(columns_of(classes, labels, "y_proba", max(2, probabilities.shape[1])))


def _positive_column(truth: Labels, pos_label: object) -> tuple[Array, Array]:
    """Numbers the positive label 1 and the other 0."""
    classes = truth.classes()
    labels = classes.labels
    if len(labels) > 2:
        raise ValueError(
            f"y_true is multiclass, with {len(labels)} labels, but y_proba has one column"
        )
    if pos_label is not None:
        positive = check_pos_label(pos_label, labels)
    elif kind_of(labels) != "numbers" or labels.tolist() in ([0], [-1]):
        positive = index_of(default_pos_label(labels), labels)
    else:
        positive = len(labels) - 1
    return classes.numbering(np.arange(len(labels)) == positive)


def _sum(
    truth: Labels,
    columns: tuple[Array, Array],
    probabilities: Array,
    sample_weight: object,
    is_log: bool,
) -> tuple[float, float]:
    weights = read_weights(sample_weight, len(probabilities))
    loss, weight, has_invalid, has_unnormalised = _core.sum_probability_loss(
        truth.numbers, columns, probabilities, weights, is_log
    )
    if has_invalid:
        check_finite(probabilities, "y_proba")
        row, column = np.argwhere((probabilities < 0) | (probabilities > 1))[0]
        raise ValueError(
            "y_proba must hold probabilities from 0 to 1, but has "
            f"{probabilities[row, column]} in row {row}"
        )
    check_total(weight, weights)
    if has_unnormalised:
        warn("The rows of y_proba do not sum to one: are they probabilities?")
    return loss, weight

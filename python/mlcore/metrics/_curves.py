"""What a score achieves at every threshold."""

import numpy as np

from mlcore import _core
from mlcore._errors import warn, warn_undefined
from mlcore._input.arrays import Array, Floats, as_columns, check_rows
from mlcore._input.labels import Classes
from mlcore.metrics._inputs import (
    check_flag,
    check_total,
    default_pos_label,
    index_of,
    read_single,
    read_weights,
)

NO_POSITIVES = "No positive class found in y_true, so recall is 1 at every threshold"


def confusion_matrix_at_thresholds(
    y_true: object, y_score: object, *, pos_label: object = None, sample_weight: object = None
) -> tuple[Floats, Floats, Floats, Floats, Array]:
    """TN, FP, FN and TP at each distinct score, and those scores in falling order.

    A row is predicted positive if its score is at least the threshold.
    """
    fps, tps, thresholds = _curve(y_true, y_score, pos_label, sample_weight)
    return fps[-1] - fps, fps, tps[-1] - tps, tps, thresholds


def roc_curve(
    y_true: object,
    y_score: object,
    *,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """False and true positive rates at thresholds that fall from infinity.

    `drop_intermediate` leaves out points that lie midway between their neighbours.
    """
    check_flag("drop_intermediate", drop_intermediate)
    fps, tps, thresholds = _curve(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        kept = _ends_and((np.diff(fps, 2) != 0) | (np.diff(tps, 2) != 0), len(tps))
        fps, tps, thresholds = fps[kept], tps[kept], thresholds[kept]
    return (
        _rates(fps, "negative"),
        _rates(tps, "positive"),
        np.concatenate([[np.inf], thresholds], dtype=np.float64),
    )


def precision_recall_curve(
    y_true: object,
    y_score: object,
    *,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Array]:
    """Precision and recall at rising thresholds, then a last point of precision 1 and recall 0.

    `drop_intermediate` leaves out points whose neighbours have the same recall.
    """
    check_flag("drop_intermediate", drop_intermediate)
    fps, tps, thresholds = _curve(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        kept = _ends_and(tps[:-2] != tps[2:], len(tps))
        fps, tps, thresholds = fps[kept], tps[kept], thresholds[kept]
    if not tps[-1]:
        warn(NO_POSITIVES)
    recall = tps / tps[-1] if tps[-1] else np.ones_like(tps)
    return np.append((tps / (tps + fps))[::-1], 1.0), np.append(recall[::-1], 0.0), thresholds[::-1]


def det_curve(
    y_true: object,
    y_score: object,
    pos_label: object = None,
    sample_weight: object = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Floats]:
    """False positive and false negative rates at rising thresholds, from no misses to no alarms.

    `drop_intermediate` leaves out points whose neighbours have the same false negative rate.
    """
    check_flag("drop_intermediate", drop_intermediate)
    fps, tps, thresholds = _curve(y_true, y_score, pos_label, sample_weight)
    if not (fps[-1] and tps[-1]):
        raise ValueError("Only one class is present in y_true, so the DET curve is not defined")
    fps, tps = np.concatenate([[0.0], fps]), np.concatenate([[0.0], tps])
    thresholds = np.concatenate([[np.inf], thresholds], dtype=np.float64)
    if drop_intermediate:
        kept = _ends_and(tps[:-2] != tps[2:], len(tps))
        fps, tps, thresholds = fps[kept], tps[kept], thresholds[kept]
    span = slice(fps.searchsorted(0.0, "right") - 1, tps.searchsorted(tps[-1]) + 1)
    negatives, positives = fps[-1], tps[-1]
    fps, fns = fps[span], np.subtract(positives, tps[span], out=tps[span])
    fps /= negatives
    fns /= positives
    return fps[::-1], fns[::-1], thresholds[span][::-1]


def auc(x: object, y: object) -> float:
    """The area under the straight lines between points. `x` must only rise, or only fall."""
    xs, ys = as_columns(x, "x"), as_columns(y, "y")
    check_rows(("x", len(xs)), ("y", len(ys)))
    if xs.shape[1] > 1 or ys.shape[1] > 1:
        raise ValueError(f"x and y must be flat, but have shapes {xs.shape} and {ys.shape}")
    if len(xs) < 2:
        raise ValueError(f"At least 2 points are needed for an area, but x has {len(xs)}")
    area, rises, falls = _core.sum_trapezoids(xs[:, 0], ys[:, 0])
    if rises > 0 and falls > 0:
        raise ValueError("x is neither increasing nor decreasing")
    return -area if falls > 0 else area


def read_scores(y_score: object, rows: int, columns: int) -> Array:
    scores = as_columns(y_score, "y_score")
    check_rows(("y_true", rows), ("y_score", len(scores)))
    if scores.shape[1] != columns:
        needed = (
            "one score for each row (of predict_proba's result, take [:, 1])"
            if columns == 1
            else f"a column for each of {columns} labels"
        )
        raise ValueError(f"y_score must have {needed}, but has shape {scores.shape}")
    return scores


def as_exact(scores: Array) -> tuple[Array, Array | None]:
    """The core compares float64, so integers too large for it give way to their ranks.

    Returns the scores to use, and what the ranks stand for.
    """
    is_wide = scores.dtype.kind in "iu" and scores.itemsize == 8
    if not is_wide or -(2**53) <= scores.min() <= scores.max() <= 2**53:
        return scores, None
    distinct, ranks = np.unique(scores, return_inverse=True)
    return ranks.reshape(scores.shape), distinct


def number_of(classes: Classes, index: int) -> int:
    """The number that stands for a class in its column, or for -1, a number that no row has."""
    numbers = classes.numbers.tolist()
    return int(numbers[index]) if index >= 0 else min(set(range(len(numbers) + 1)) - set(numbers))


def _curve(
    y_true: object, y_score: object, pos_label: object, sample_weight: object
) -> tuple[Floats, Floats, Array]:
    truth = read_single(y_true, "y_true")
    scores = read_scores(y_score, len(truth.numbers), 1)[:, 0]
    weights = read_weights(sample_weight, len(scores))
    classes, (scores, distinct) = truth.classes(), as_exact(scores)
    if pos_label is None and len(classes.labels) > 2:
        raise ValueError(
            "multiclass format is not supported without pos_label, which picks one class "
            "against the rest"
        )
    positive = index_of(
        default_pos_label(classes.labels) if pos_label is None else pos_label, classes.labels
    )
    thresholds, fps, tps = _core.ranking_curve(
        truth.numbers, number_of(classes, positive), scores, weights
    )
    check_total(fps[-1] + tps[-1] if len(tps) else 0, weights)
    typed: Array = thresholds.astype(scores.dtype, copy=False)
    return fps, tps, typed if distinct is None else distinct[typed]


def _ends_and(inner: Array, points: int) -> Array:
    kept = np.ones(points, bool)
    kept[1:-1] = inner
    return kept


def _rates(counts: Floats, kind: str) -> Floats:
    if not counts[-1]:
        warn_undefined(f"No {kind} samples in y_true, so their rate is undefined and set to NaN")
    rates: Floats = np.concatenate([[0.0], counts])
    rates /= counts[-1] or np.nan
    return rates

"""Accuracy when a model may name several classes."""

import math

import numpy as np

from mlcore import _core
from mlcore._errors import checked_count, warn_undefined
from mlcore._input.arrays import as_columns, check_rows
from mlcore.metrics._curves import as_exact
from mlcore.metrics._inputs import (
    check_finite,
    check_flag,
    check_total,
    columns_of,
    read_single,
    read_weights,
)


def top_k_accuracy_score(
    y_true: object,
    y_score: object,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: object = None,
    labels: object = None,
) -> float:
    """The share, or the weight, of rows whose class is among the `k` with the highest scores.

    `y_score` has a column for each label in sorted order, and of equal scores the later ranks
    higher. A lone column is that of the second of two labels, which ranks first above 0.5, or above
    0 if some score is no probability.
    """
    check_flag("normalize", normalize)
    k = checked_count("k", k, 1)
    truth, scores = read_single(y_true, "y_true"), as_columns(y_score, "y_score")
    check_rows(("y_true", len(truth.numbers)), ("y_score", len(scores)))
    weights, classes = read_weights(sample_weight, len(scores)), truth.classes()
    width = max(scores.shape[1], 2)
    columns = classes.numbering(columns_of(classes, labels, "y_score", width))
    if k >= width:
        warn_undefined(f"'k' ({k}) is at least the number of classes, so every row is a hit")
    ranked = as_exact(scores)[0]
    if scores.shape[1] == 1:
        lowest, highest = scores.min(), scores.max()
        if not np.isfinite([lowest, highest]).all():
            check_finite(scores, "y_score")
        is_second = scores[:, 0] > (0.5 if 0 <= lowest <= highest <= 1 else 0)
        ranked = np.array([~is_second, is_second]).T
    hits, total = _core.sum_top_k_hits(truth.numbers, columns, ranked, weights, k)
    check_total(total, weights)
    if math.isnan(hits):
        check_finite(scores, "y_score")
    return hits / total if normalize else hits

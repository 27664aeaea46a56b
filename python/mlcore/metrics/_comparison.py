"""True against predicted labels, with one label a row or several, behind one interface."""

from typing import NamedTuple

import numpy as np

from mlcore._errors import check_choice, warn
from mlcore._input.arrays import Array, Floats, check_rows, is_sparse
from mlcore._input.label_columns import read_label_list
from mlcore._input.labels import Labels
from mlcore.metrics._counts import Outcomes, Pair
from mlcore.metrics._inputs import (
    Indicators,
    check_pos_label,
    check_total,
    read_target,
    read_weights,
)

AVERAGES = ["micro", "macro", "weighted", "samples", None]


class SingleLabel(NamedTuple):
    outcomes: Outcomes

    def by_label(self, labels: object = None) -> Outcomes:
        return self.outcomes if labels is None else self.outcomes.select(read_label_list(labels))

    def by_row(self, labels: object = None) -> tuple[Outcomes, Floats | None]:
        raise ValueError(
            "Samplewise metrics need multilabel indicators, but these rows have one label each"
        )

    def positive(self, pos_label: object) -> Outcomes:
        labels = self.outcomes.labels
        if len(labels) > 2:
            raise ValueError(
                "Target is multiclass but average='binary': choose None, 'micro', 'macro' or "
                "'weighted'"
            )
        return self.outcomes.only(check_pos_label(pos_label, labels))

    def right_and_wrong(self) -> tuple[float, float]:
        """The weight of the rows whose every label is right, and of the others."""
        return float(self.outcomes.tp.sum()), float(self.outcomes.fn.sum())

    def wrong_share(self) -> float:
        """The share of single labels that are wrong."""
        return self.right_and_wrong()[1] / self.outcomes.total


class Multilabel(NamedTuple):
    truth: Indicators
    prediction: Indicators
    weights: Floats | None
    total: float

    def by_label(self, labels: object = None) -> Outcomes:
        columns, matrices = self._columns(labels)
        weights = self.weights
        sums = [matrix.sum(axis=0) if weights is None else weights @ matrix for matrix in matrices]
        return Outcomes(columns, _table(sums), self.total)

    def by_row(self, labels: object = None) -> tuple[Outcomes, Floats | None]:
        """Each row's outcomes over its labels, and the rows' weights."""
        columns, matrices = self._columns(labels)
        table = _table([matrix.sum(axis=1) for matrix in matrices])
        return Outcomes(np.arange(table.shape[1]), table, len(columns)), self.weights

    def positive(self, pos_label: object) -> Outcomes:
        raise ValueError(
            "Target is multilabel-indicator but average='binary': choose None, 'micro', "
            "'macro', 'weighted' or 'samples'"
        )

    def right_and_wrong(self) -> tuple[float, float]:
        rows, weights = self.by_row()
        is_wrong = rows.fp + rows.fn > 0
        right, wrong = np.bincount(is_wrong, weights, minlength=2)
        return float(right), float(wrong)

    def wrong_share(self) -> float:
        pooled = self.by_label().pooled()
        return float(pooled.fp[0] + pooled.fn[0]) / pooled.total

    def _columns(self, labels: object) -> tuple[Array, list[Indicators]]:
        """The chosen columns, and in them the true, the predicted and the shared indicators."""
        truth, prediction, width = self.truth, self.prediction, self.truth.shape[1]
        columns = np.arange(width) if labels is None else read_label_list(labels)
        if labels is not None:
            if columns.dtype.kind not in "iuf" or ((columns < 0) | (columns >= width)).any():
                raise ValueError(
                    "For multilabel targets, labels are column numbers from 0 to "
                    f"{width - 1}. Got {columns.tolist()}"
                )
            truth, prediction = (
                matrix[:, columns.astype(np.intp)] for matrix in (truth, prediction)
            )
        return columns, [
            truth,
            prediction,
            truth.multiply(prediction) if is_sparse(truth) else truth & prediction,
        ]


def _table(sums: list[Array]) -> Floats:
    actual, predicted, hits = (np.asarray(part, np.float64).reshape(-1) for part in sums)
    return np.array([hits, predicted - hits, actual - hits])


Comparison = SingleLabel | Multilabel


def compare(y_true: object, y_pred: object, sample_weight: object) -> Comparison:
    truth, prediction = read_target(y_true, "y_true"), read_target(y_pred, "y_pred")
    if isinstance(truth, Labels) and isinstance(prediction, Labels):
        return compare_single(Pair.of(truth, prediction), sample_weight)
    if isinstance(truth, Labels) or isinstance(prediction, Labels):
        raise ValueError(
            "Cannot compare a mix of single labels and multilabel-indicator targets in "
            "y_true and y_pred"
        )
    check_rows(("y_true", truth.shape[0]), ("y_pred", prediction.shape[0]))
    if truth.shape != prediction.shape:
        raise ValueError(
            f"y_true has {truth.shape[1]} label columns but y_pred has {prediction.shape[1]}"
        )
    weights = read_weights(sample_weight, truth.shape[0])
    total = float(truth.shape[0] if weights is None else weights.sum())
    check_total(total, weights)
    if is_sparse(truth) != is_sparse(prediction):
        truth, prediction = (
            matrix.toarray() if is_sparse(matrix) else matrix for matrix in (truth, prediction)
        )
    return Multilabel(truth, prediction, weights, total)


def compare_single(pair: Pair, sample_weight: object) -> SingleLabel:
    weights = read_weights(sample_weight, pair.rows)
    outcomes = pair.outcomes(weights)
    check_total(outcomes.total, weights)
    return SingleLabel(outcomes)


class Averaging(NamedTuple):
    """The outcomes to score, and how to average their scores."""

    outcomes: Outcomes
    average: str | None
    weights: Floats | None = None

    @classmethod
    def of(
        cls, comparison: Comparison, average: str | None, labels: object, pos_label: object = 1
    ) -> Averaging:
        check_choice("average", average, ["binary", *AVERAGES])
        if average == "binary":
            return cls(comparison.positive(pos_label), average)
        if pos_label not in (None, 1):
            warn(
                f"pos_label={pos_label!r} is ignored when average={average!r}: to score one "
                "class, pass labels=[pos_label]"
            )
        if average == "samples":
            rows, weights = comparison.by_row(labels)
            return cls(rows, average, weights)
        return cls.over_labels(comparison.by_label(labels), average)

    @classmethod
    def over_labels(cls, outcomes: Outcomes, average: str | None) -> Averaging:
        if average == "micro":
            return cls(outcomes.pooled(), average)
        return cls(outcomes, average, outcomes.actual if average == "weighted" else None)

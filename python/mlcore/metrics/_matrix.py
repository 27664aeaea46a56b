"""A confusion matrix for work in batches."""

import copy
import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from mlcore._input.arrays import Array, Floats, as_weights, check_rows
from mlcore._input.groups import read_groups
from mlcore.metrics import _display, _formulas
from mlcore.metrics._comparison import Averaging, SingleLabel
from mlcore.metrics._counts import Cells, Pair
from mlcore.metrics._formulas import Ratio, Score, ZeroDivision
from mlcore.metrics._inputs import (
    check_flag,
    check_total,
    has_whole_weights,
    places_among,
    read_distinct,
    read_single,
)
from mlcore.metrics._report import Report, make_report
from mlcore.metrics._running_sum import RunningSum


class ConfusionMatrix:
    """Counts of true against predicted labels that grow batch by batch and merge with `+`.

    With `labels`, the matrix keeps those labels in that order, and refuses a batch with any other.
    Without, it has the labels seen so far, sorted. Memory follows the pairs of labels seen.
    Scores take the parameters of the functions that they are named after.
    """

    __module__ = "mlcore.metrics"

    def __init__(self, labels: object = None) -> None:
        self._is_declared = labels is not None
        self._is_whole = True
        listed = np.zeros(0, np.int64) if labels is None else read_distinct(labels)
        self._sum = RunningSum.of(Cells.empty(listed))

    @property
    def _cells(self) -> Cells:
        self._sum = settled = self._sum.settled(self._is_declared)
        return settled.merged

    @classmethod
    def by_group(
        cls,
        y_true: object,
        y_pred: object,
        groups: object,
        *,
        labels: object = None,
        sample_weight: object = None,
    ) -> dict[Any, Self]:
        """A matrix for each distinct value of `groups`, in sorted order, with the same labels."""
        pair = Pair.of(read_single(y_true, "y_true"), read_single(y_pred, "y_pred"), numbered=True)
        keys, group_codes = read_groups(groups)
        check_rows(("y_true", pair.rows), ("groups", len(group_codes)))
        blank, is_whole = cls(labels), has_whole_weights(sample_weight)
        weights = as_weights(sample_weight, pair.rows)
        grouped = pair.cells_by_group(group_codes, len(keys), weights)
        _check_amounts(grouped, weights)
        if blank._is_declared and grouped:
            places = places_among(grouped[0].labels, blank.labels, "the batch")
            grouped = [cells.take(blank.labels, places) for cells in grouped]
        return {key: blank._with(cells, is_whole) for key, cells in zip(keys, grouped, strict=True)}

    def update(self, y_true: object, y_pred: object, sample_weight: object = None) -> Self:
        """Adds a batch, which may be empty. A batch that fails changes nothing."""
        pair = Pair.of(read_single(y_true, "y_true"), read_single(y_pred, "y_pred"))
        weights = as_weights(sample_weight, pair.rows)
        cells = pair.cells(weights)
        _check_amounts([cells], weights)
        if self._is_declared:
            declared = self._sum.merged.labels
            cells = cells.take(declared, places_among(cells.labels, declared, "the batch"))
        self._add(cells, not pair.rows or has_whole_weights(sample_weight))
        return self

    def _add(self, cells: Cells, is_whole: bool) -> None:
        added = self._sum.plus(cells, self._is_declared)
        if added.total:
            check_total(added.total, None)
        self._sum, self._is_whole = added, self._is_whole and is_whole

    def _with(self, cells: Cells, is_whole: bool) -> Self:
        matrix = copy.copy(self)
        matrix._sum, matrix._is_whole = RunningSum.of(cells), is_whole
        return matrix

    def __copy__(self) -> Self:
        """The default would go through `__getstate__`, which merges the waiting batches."""
        matrix = object.__new__(type(self))
        vars(matrix).update(vars(self))
        return matrix

    def __add__(self, other: Self) -> Self:
        """The counts of both, over the labels of either. Declared labels keep their order."""
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        first, second = (other, self) if other._is_declared > self._is_declared else (self, other)
        both = copy.copy(first)
        both._add(second._cells, second._is_whole)
        return both

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return copy.copy(self) if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConfusionMatrix):
            return NotImplemented
        negated = other._cells._replace(amounts=-other._cells.amounts)
        return (
            self.labels.tolist() == other.labels.tolist()
            and not Cells.sum([self._cells, negated]).amounts.any()
        )

    # Plain data, so that pickles do not depend on the private modules.
    def __getstate__(self) -> tuple[object, ...]:
        return self._is_declared, self._is_whole, *self._cells

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._is_declared, self._is_whole = state[:2]
        self._sum = RunningSum.of(Cells(*state[2:]))

    @property
    def labels(self) -> Array:
        """In the order of the rows and columns."""
        labels = self._cells.labels.view()
        labels.flags.writeable = False
        return labels

    @property
    def matrix(self) -> Array:
        """A row for each true label and a column for each predicted one."""
        return self._cells.dense(self._is_whole)

    def _counted(self) -> SingleLabel:
        outcomes = self._cells.outcomes()
        if not outcomes.total:
            raise ValueError("The confusion matrix is empty: update it with some rows first")
        return SingleLabel(outcomes)

    def _score(
        self,
        ratio: Ratio,
        average: str | None,
        labels: object,
        pos_label: object,
        zero_division: ZeroDivision,
    ) -> Score:
        return ratio.score(Averaging.of(self._counted(), average, labels, pos_label), zero_division)

    def accuracy(self) -> float:
        """The share of rows predicted rightly."""
        return _formulas.accuracy(*self._counted().right_and_wrong())

    def zero_one_loss(self) -> float:
        """With one label a row, this is also the Hamming loss."""
        return self._counted().wrong_share()

    hamming_loss = zero_one_loss

    def precision(
        self,
        average: str | None = "binary",
        *,
        labels: object = None,
        pos_label: object = 1,
        zero_division: ZeroDivision = "warn",
    ) -> Score:
        """TP / (TP + FP)."""
        return self._score(_formulas.PRECISION, average, labels, pos_label, zero_division)

    def recall(
        self,
        average: str | None = "binary",
        *,
        labels: object = None,
        pos_label: object = 1,
        zero_division: ZeroDivision = "warn",
    ) -> Score:
        """TP / (TP + FN)."""
        return self._score(_formulas.RECALL, average, labels, pos_label, zero_division)

    def specificity(
        self,
        average: str | None = "binary",
        *,
        labels: object = None,
        pos_label: object = 1,
        zero_division: ZeroDivision = "warn",
    ) -> Score:
        """TN / (TN + FP): how many rows of other labels are kept out of this one."""
        return self._score(_formulas.SPECIFICITY, average, labels, pos_label, zero_division)

    def f1(
        self,
        average: str | None = "binary",
        *,
        labels: object = None,
        pos_label: object = 1,
        zero_division: ZeroDivision = "warn",
    ) -> Score:
        """The harmonic mean of precision and recall."""
        return self._score(_formulas.F1, average, labels, pos_label, zero_division)

    def fbeta(
        self,
        beta: float,
        average: str | None = "binary",
        *,
        labels: object = None,
        pos_label: object = 1,
        zero_division: ZeroDivision = "warn",
    ) -> Score:
        """The F-score in which recall counts `beta` times as much as precision."""
        return self._score(_formulas.f_score(beta), average, labels, pos_label, zero_division)

    def jaccard(
        self,
        average: str | None = "binary",
        *,
        labels: object = None,
        pos_label: object = 1,
        zero_division: ZeroDivision = "warn",
    ) -> Score:
        """TP / (TP + FP + FN)."""
        return self._score(_formulas.JACCARD, average, labels, pos_label, zero_division)

    def balanced_accuracy(self, *, adjusted: bool = False) -> float:
        """The mean recall of the true labels."""
        check_flag("adjusted", adjusted)
        return _formulas.balanced_accuracy(self._counted().outcomes, adjusted)

    def matthews_corrcoef(self) -> float:
        """The correlation of true and predicted labels, from -1 to 1."""
        return _formulas.matthews(self._counted().outcomes)

    def cohen_kappa(
        self, *, weights: str | None = None, replace_undefined_by: float = math.nan
    ) -> float:
        """The agreement beyond what chance would give."""
        return _formulas.kappa(self._cells, weights, replace_undefined_by)

    def report(
        self,
        *,
        labels: object = None,
        target_names: Iterable[str] | None = None,
        digits: int = 2,
        output_dict: bool = False,
        zero_division: ZeroDivision = "warn",
    ) -> Report:
        """As `classification_report`."""
        return make_report(
            self._counted(),
            self._is_whole,
            labels,
            target_names,
            digits,
            output_dict,
            zero_division,
        )

    def plot(self, *, normalize: str | None = None, ax: Any = None) -> Any:
        """Draws a heat map with matplotlib. `normalize` is as in `confusion_matrix`."""
        return _display.plot(self._cells, self._is_whole, normalize, ax)

    def __repr__(self) -> str:
        return _display.as_text(self._cells, self._is_whole)

    def _repr_html_(self) -> str:
        return _display.as_html(self._cells, self._is_whole)


def _check_amounts(batch: list[Cells], weights: Floats | None) -> None:
    """A batch may weigh nothing, unlike the whole input of a metric."""
    with np.errstate(over="ignore", invalid="ignore"):
        if total := sum(cells.amounts.sum() for cells in batch):
            check_total(total, weights)

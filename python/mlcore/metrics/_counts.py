"""Counts of true against predicted labels, from which every label metric is arithmetic."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from mlcore import _core
from mlcore._errors import check_choice
from mlcore._input.arrays import Array, Floats, check_rows
from mlcore._input.labels import Labels, concatenate, concatenate_all, positions, unique


class Outcomes(NamedTuple):
    """Each label's true positives, false positives and false negatives, in rows or in weight."""

    labels: Array
    table: Floats
    """A row for each of the three outcomes."""
    total: float
    """Of all rows, whichever labels are listed."""

    @property
    def tp(self) -> Floats:
        return self.table[0, ...]

    @property
    def fp(self) -> Floats:
        return self.table[1, ...]

    @property
    def fn(self) -> Floats:
        return self.table[2, ...]

    @property
    def tn(self) -> Floats:
        return self.total - self.tp - self.fp - self.fn

    @property
    def actual(self) -> Floats:
        return self.tp + self.fn

    @property
    def predicted(self) -> Floats:
        return self.tp + self.fp

    def select(self, labels: Array) -> Self:
        """Lists other labels, which need not have been seen."""
        places = positions(labels, self.labels, ("labels", "the data"))
        return type(self)(labels, np.where(places < 0, 0.0, self.table[:, places]), self.total)

    def only(self, place: int) -> Self:
        """Lists the one label at `place`, or at -1 one that was never seen."""
        table = self.table[:, place : place + 1] if place >= 0 else np.zeros((3, 1))
        return type(self)(self.labels[:1], table, self.total)

    def pooled(self) -> Self:
        """All labels as one."""
        return type(self)(
            self.labels[:1], self.table.sum(axis=1, keepdims=True), self.total * len(self.labels)
        )


class Cells(NamedTuple):
    """A sparse confusion matrix. Each pair of labels stands at most once."""

    labels: Array
    truths: Array
    predictions: Array
    amounts: Floats

    @classmethod
    def empty(cls, labels: Array) -> Self:
        return cls(labels, np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))

    def take(self, labels: Array, places: Array) -> Self:
        """Lists other labels, given where the present ones go. Those at -1 are dropped."""
        truths, predictions = places[self.truths], places[self.predictions]
        kept = (truths >= 0) & (predictions >= 0)
        return type(self)(labels, truths[kept], predictions[kept], self.amounts[kept])

    @classmethod
    def sum(cls, parts: Sequence[Self], keeps_order: bool = False) -> Self:
        """Has every part's labels: sorted or, if it `keeps_order`, as they first appear."""
        labels, first_places, places = unique(concatenate_all([part.labels for part in parts]))
        if keeps_order:
            order = np.argsort(first_places)
            labels, places = labels[order], np.argsort(order)[places]
        size, ends = len(labels), np.cumsum([len(part.labels) for part in parts])
        keys = np.concatenate(
            [
                own[part.truths].astype(np.int64) * size + own[part.predictions]
                for part, own in zip(parts, np.split(places, ends[:-1]), strict=True)
            ]
        )
        amounts = np.concatenate([part.amounts for part in parts])
        if size * size <= 8 * len(keys):
            # A table of all pairs spares the sort.
            is_seen = np.zeros(size * size, bool)
            is_seen[keys] = True
            distinct = np.flatnonzero(is_seen)
            amounts = _sums(keys, amounts, size * size)[distinct]
        else:
            # Each part's keys are mostly in order, which suits the merge sort of `unique`.
            distinct, _, cells = unique(keys)
            amounts = _sums(cells, amounts, len(distinct))
        return cls(labels, distinct // size, distinct % size, amounts)

    def outcomes(self) -> Outcomes:
        right = self.amounts * (self.truths == self.predictions)
        parts = [
            (self.truths, right),
            (self.predictions, self.amounts - right),
            (self.truths, self.amounts - right),
        ]
        table = np.array([_sums(labels, amounts, len(self.labels)) for labels, amounts in parts])
        return Outcomes(self.labels, table, float(self.amounts.sum()))

    def dense(self, is_whole: bool, normalize: str | None = None) -> Array:
        check_choice("normalize", normalize, [None, "true", "pred", "all"])
        amounts = as_counts(self.amounts, is_whole and not normalize)
        matrix = np.zeros((len(self.labels),) * 2, amounts.dtype)
        matrix[self.truths, self.predictions] = amounts
        if normalize:
            totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
            np.divide(matrix, totals, out=matrix, where=totals != 0)
        return matrix


def as_counts(amounts: Floats, is_whole: bool) -> Array:
    """Sums of whole weights as integers, unless they are too large to have stayed exact."""
    is_exact = is_whole and np.abs(amounts).max(initial=0) <= 2**53
    return amounts.astype(np.int64) if is_exact else amounts


def _sums(places: Array, amounts: Floats, size: int) -> Floats:
    return np.bincount(places, amounts, size).astype(np.float64, copy=False)


class Pair(NamedTuple):
    """True and predicted labels, numbered alike."""

    truth: tuple[str, Array]
    prediction: tuple[str, Array]
    distinct: Array | None
    """What the numbers stand for, in sorted order, unless they are the labels themselves."""

    @classmethod
    def of(cls, truth: Labels, prediction: Labels, numbered: bool = False) -> Self:
        """If `numbered`, even numeric labels are replaced with indices into `distinct`."""
        check_rows((truth.name, len(truth.numbers)), (prediction.name, len(prediction.numbers)))
        if truth.distinct is None and prediction.distinct is None and not numbered:
            return cls(truth.named, prediction.named, None)
        first, second = truth.unsorted_classes(), prediction.unsorted_classes()
        both = concatenate(first.labels, second.labels, (truth.name, prediction.name))
        distinct, _, places = unique(both)
        truths = truth.renumbered(first, places[: len(first.labels)])
        predictions = prediction.renumbered(second, places[len(first.labels) :])
        return cls((truth.name, truths), (prediction.name, predictions), distinct)

    @property
    def rows(self) -> int:
        return len(self.truth[1])

    def labels(self, numbers: Array) -> Array:
        if self.distinct is not None:
            return self.distinct.take(numbers)
        dtypes = self.truth[1].dtype, self.prediction[1].dtype
        common = np.promote_types(*dtypes)
        # Two different types may promote to a float that would merge large integers.
        is_lossy = (
            common.kind == "f" and dtypes[0] != dtypes[1] and np.abs(numbers).max(initial=0) > 2**53
        )
        return numbers if is_lossy else numbers.astype(common, copy=False)

    def outcomes(self, weights: Floats | None) -> Outcomes:
        numbers, outcomes = _core.count_per_class(self.truth, self.prediction, weights)
        table = outcomes.reshape(-1, 3).T
        total = self.rows if weights is None else table[::2].sum()
        return Outcomes(self.labels(numbers), table, float(total))

    def cells(self, weights: Floats | None) -> Cells:
        numbers, pairs, amounts = _core.count_pairs(self.truth, self.prediction, weights)
        return Cells(self.labels(numbers), pairs[::2], pairs[1::2], amounts)

    def cells_by_group(self, groups: Array, count: int, weights: Floats | None) -> list[Cells]:
        """The cells of each of `count` groups, from one count. The pair must be `numbered`."""
        assert self.distinct is not None
        labels, size = self.distinct, len(self.distinct)
        # Each group gets true labels of its own, so its cells come out side by side.
        keys = groups.astype(np.uint32 if count * size < 2**32 else np.int64) * size
        np.add(keys, self.truth[1], out=keys, casting="unsafe")
        numbers, pairs, amounts = _core.count_pairs((self.truth[0], keys), self.prediction, weights)
        (cell_groups, truths), predictions = (
            np.divmod(numbers[pairs[::2]], size),
            numbers[pairs[1::2]],
        )
        ends = np.searchsorted(cell_groups, np.arange(count + 1)).tolist()
        return [
            Cells(labels, truths[start:end], predictions[start:end], amounts[start:end])
            for start, end in pairwise(ends)
        ]

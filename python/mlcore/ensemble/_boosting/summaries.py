"""Facts about all of some rows, with the same bits however they are divided into parts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Part, Rows

# Floats add 2³¹ whole numbers of this many bits without rounding.
DIGIT_BITS, DIGITS = 22, 3


class Extremes(NamedTuple):
    """They are NaN if a target is."""

    lowest: float
    highest: float
    largest_weight: float

    @classmethod
    def of(cls, rows: Rows) -> Extremes:
        lowest, highest, weights = np.transpose(rows.map(_extremes))
        return cls(float(lowest.min()), float(highest.max()), float(weights.max()))

    @property
    def largest_target(self) -> float:
        return max(-self.lowest, self.highest)

    @property
    def target_exponent(self) -> int:
        """Two to this power exceeds every target's size."""
        return int(np.frexp(self.largest_target)[1])

    def scaled(self, part: Part) -> tuple[Floats, Floats | None]:
        """Targets and weights whose size is at most one."""
        y, weights = part.chosen()
        if weights is None and self.largest_weight != 1:
            weights = np.ones(len(y))
        y = np.ldexp(y.astype(np.float64, copy=False), -self.target_exponent)
        return y, None if weights is None else weights / self.largest_weight


def _extremes(part: Part, _: None) -> tuple[float, float, float]:
    y, weights = part.chosen()
    if not len(y):
        return np.inf, -np.inf, 0.0
    return float(y.min()), float(y.max()), 1.0 if weights is None else float(weights.max())


def exact_sums(values: Floats | None, groups: Array | None, size: int, rows: int) -> Floats:
    """Each group's sum, as rows of digits that add up exactly. `from_digits` gives the sums.

    No value's size may exceed one. None stands for ones, or for a single group.
    """
    digits = np.zeros((DIGITS, size))
    if values is None:
        digits[0] = (rows if groups is None else np.bincount(groups, None, size)) * 2.0**DIGIT_BITS
        return digits
    rest = values.copy()
    for sums in digits:
        rest *= 2.0**DIGIT_BITS
        whole = np.rint(rest)
        rest -= whole
        sums[:] = whole.sum() if groups is None else np.bincount(groups, whole, size)
    return digits


def from_digits(digits: Floats) -> Floats:
    total: Floats = np.zeros(digits.shape[1:])
    for each in digits[::-1]:
        total = (total + each) / 2.0**DIGIT_BITS
    return total


def weighted_sums(y: Floats, weights: Floats | None, groups: Array | None, size: int) -> Floats:
    """The digits of each group's weighted sum of targets, and of its weight."""
    parts = (y if weights is None else y * weights), weights
    return np.stack([exact_sums(values, groups, size, len(y)) for values in parts], axis=1)


def mean_target(rows: Rows, extremes: Extremes, is_weighted: bool = True) -> float:
    sums = rows.map(partial(_target_sums, extremes, is_weighted))
    total, weight = from_digits(np.sum(sums, axis=0))[:, 0]
    mean = float(np.ldexp(total / weight, extremes.target_exponent))
    return min(max(mean, extremes.lowest), extremes.highest)


def _target_sums(extremes: Extremes, is_weighted: bool, part: Part, _: None) -> Floats:
    y, weights = extremes.scaled(part)
    return weighted_sums(y, weights if is_weighted else None, None, 1)


def class_shares(rows: Rows, extremes: Extremes, n_classes: int) -> Floats:
    totals = from_digits(np.sum(rows.map(partial(_class_sums, extremes, n_classes)), axis=0))
    shares: Floats = totals / totals.sum()
    return shares


def _class_sums(extremes: Extremes, n_classes: int, part: Part, _: None) -> Floats:
    labels = part.chosen()[0].astype(np.intp)
    return exact_sums(extremes.scaled(part)[1], labels, n_classes, len(labels))


def sample(rows: Rows) -> tuple[Floats, Floats | None]:
    """The targets and weights of the sampled rows. Weights that are all one are None."""
    y, weights = rows.gather_sample(reads_x=False).chosen()
    return y.astype(np.float64), None if weights is None or (weights == 1).all() else weights

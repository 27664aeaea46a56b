"""Which of a column's categories a model keeps. The rare ones are pooled with missing values."""

import math
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._input.amounts import check_amounts
from mlcore._input.arrays import Array, Floats
from mlcore._input.columns import Column, Kind, Series, count_indices
from mlcore._input.feature import Feature
from mlcore._input.spellings import TextSpellings, find_significant_zeros
from mlcore._input.targets import Targets

# A column with no more categories than this is never pooled by default.
FEW_CATEGORIES = 10


class AutoMinRows(NamedTuple):
    """A `min_samples_category` that a rule chooses for each column, up to `limit`."""

    limit: int


AUTO_MIN_ROWS: AutoMinRows = AutoMinRows(100)


class FixedMinRows(NamedTuple):
    """The `setting` of an estimator that has no parameter `min_samples_category`."""

    setting: int | AutoMinRows


type MinRows = int | AutoMinRows | FixedMinRows


class Pooled(NamedTuple):
    feature: Feature
    min_rows: int
    """The fewest rows that keep a category out of the pool, in any node."""
    why_ignored: str | None
    """Set if pooling leaves no category, or only a few placeholders."""
    stray: str | None
    """If the column may be numbers, the value that makes it text."""


Impurities = Callable[[], Sequence[float]]
"""Gives the targets' impurity, and their mean impurity within a column's categories."""


class Census(NamedTuple):
    """A categorical column's values, and the rows of each."""

    kind: Kind
    is_zoned: bool
    is_declared: bool
    """Whether the user has said that it holds categories."""
    ordered: list[Any] | None
    """An ordered column's categories, chunk after chunk."""
    distinct: Array
    """None comes first."""
    totals: Array

    @classmethod
    def sum(cls, parts: Sequence[Census]) -> Census:
        """Of the same column in several tables."""
        distinct, codes = _numbered([value for part in parts for value in part.distinct])
        first = next((part for part in parts if part.kind != "nothing"), parts[0])
        orders = {tuple(part.ordered): None for part in parts if part.ordered is not None}
        return first._replace(
            ordered=[category for order in orders for category in order] if orders else None,
            distinct=distinct,
            totals=np.bincount(codes, np.concatenate([part.totals for part in parts])),
        )

    def pooled(self, min_rows: MinRows, impurities: Impurities) -> Pooled:
        (seen, totals), stray = self._seen(), None
        min_rows = min_rows.setting if isinstance(min_rows, FixedMinRows) else min_rows
        if self.ordered is not None:
            kept, min_rows = _ordered(self.ordered), 1
        else:
            if isinstance(min_rows, AutoMinRows):
                min_rows = min(
                    _fewest_rows(len(seen), float(totals.sum()), impurities), min_rows.limit
                )
            # What is too rare in all the rows is too rare in every node. The core rounds alike.
            least = min_rows - 0.5 if min_rows > 1 else 0
            kept = sorted(seen[totals >= least].tolist())
            if len(kept) < len(totals) and self.kind == "text" and not self.is_declared:
                stray = check_amounts(dict(zip(seen, totals.tolist(), strict=True)), least)
        has_rare = len(kept) < len(totals)
        why_ignored = _why_ignored(totals, min_rows) if has_rare else None
        if has_rare and self.kind == "text":
            kept = _with_rare_twins(kept, seen.tolist())
        feature = Feature(
            self.kind,
            tuple(kept),
            is_ordered=self.ordered is not None,
            is_zoned=self.is_zoned,
            has_rare=has_rare,
            unknown_share=_unknown_share(totals, min_rows),
        )
        return Pooled(feature, min_rows, why_ignored, stray)

    def may_need_impurities(self) -> bool:
        seen, totals = self._seen()
        return self.ordered is None and FEW_CATEGORIES < len(seen) <= totals.sum() / 2

    def _seen(self) -> tuple[Array, Array]:
        """The categories that have any rows, and their rows."""
        is_seen = self.totals > 0
        # A text file cannot tell empty text from a missing value, so a model should not need to.
        if not is_seen[0] and self.kind == "text":
            is_seen &= self.distinct != ""
        is_seen[0] = False
        return self.distinct[is_seen], self.totals[is_seen]


class Categories:
    """A categorical column, as read for fitting."""

    def __init__(self, column: Column) -> None:
        self._column = column
        self._chunks, self._values = column.load().numbered()
        # Chunks may each list the same value.
        self._distinct, self._codes = _numbered(self._values)

    def series(self) -> Series:
        """A number for each distinct value."""
        return self._chunks, 0, np.where(self._codes, self._codes - 1.0, np.nan)

    def coded(self, categories: Sequence[Any]) -> Series:
        """Each value's place among `categories`. The others are missing."""
        places = dict(zip(categories, count()))
        return self._chunks, 0, np.array(list(map(places.get, self._values)), np.float64)

    def census(self, counts: Floats | None, is_declared: bool) -> Census:
        """`counts` has how many rows each stands for."""
        column, sums = self._column, count_indices(self._chunks, len(self._values), counts)
        ordered = column.ordered_categories() if column.ordered_categories else None
        totals = np.bincount(np.append(0, self._codes), sums)
        return Census(column.kind, column.is_zoned, is_declared, ordered, self._distinct, totals)

    def impurities(self, targets: Targets) -> Sequence[float]:
        size = len(self._values)
        groups = np.nan_to_num(_core.decode(self.series()), copy=False, nan=size)
        variance = targets._replace(criterion="gini" if targets.classes else "squared_error")
        return _core.group_impurities(variance, (groups, size + 1))


def _numbered(values: list[Any]) -> tuple[Array, Array]:
    """The distinct values, with None first, and each value's index among them."""
    codes = dict(zip(dict.fromkeys([None, *values]), count()))
    return np.array(list(codes), object), np.fromiter(map(codes.get, values), np.intp)


def _fewest_rows(categories: int, rows: float, impurities: Impurities) -> int:
    """The rule behind `min_samples_category="auto"`, found by cross-validation on real sets."""
    if categories <= FEW_CATEGORIES:
        return 1
    cautious = min(2 * categories, math.isqrt(int(rows)) // 2)
    if rows < 2 * categories:
        return max(2, cautious)
    # A category needs only enough rows that its mean is nine parts signal to one of noise.
    whole, within = impurities()
    noise = within * rows / (rows - categories)
    # Rounding keeps the order of a sum from deciding a tie.
    needed = round(9 * noise / (whole - noise), 6) if whole > noise else math.inf
    return max(2, math.ceil(min(needed, cautious)))


def _why_ignored(totals: Array, min_rows: int) -> str | None:
    """None unless all that is kept could be placeholders, such as "unknown" among IDs."""
    kept = totals[totals >= min_rows - 0.5]
    is_mostly_pooled = 2 * kept.sum() < totals.sum()
    placeholders = (
        max(1, len(totals) // 100 * is_mostly_pooled) if len(totals) > FEW_CATEGORIES else 0
    )
    if len(kept) > placeholders:
        return None
    return (
        f"{len(totals) - len(kept):,} of its {len(totals):,} categories are too rare, with fewer "
        f"than {min_rows} rows each"
    )


def _with_rare_twins(kept: list[str], seen: list[str]) -> list[str]:
    """Adds the rare categories that would pass for another spelling of one that is kept, as "007"
    would for "7", or that show leading zeros to be significant. Every node still pools them."""
    if not kept:
        return kept
    if not find_significant_zeros(kept):
        kept = [*dict.fromkeys([*kept, *find_significant_zeros(seen)])]
    return sorted(TextSpellings(kept).matching(seen))


def _unknown_share(totals: Array, min_rows: int) -> float:
    """The share of rows whose category would be too rare with one row fewer. Never 0 or 1."""
    known, rows = float(totals[totals > min_rows].sum()), float(totals.sum())
    return min((max(rows - known, 0) + 0.5) / (rows + 1), 1 - 1e-9)


def _ordered(categories: list[Any]) -> list[Any]:
    """Chunks with dictionaries of their own list them one after another."""
    kept = [category for category in dict.fromkeys(categories) if category is not None]
    if len(categories) > len(kept) + 1 and categories != kept * (
        len(categories) // max(len(kept), 1)
    ):
        raise ValueError("its chunks have different ordered categories: give them all the same")
    return kept

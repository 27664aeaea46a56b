"""How `BoostedTrees*` is validated: its `cv`, `groups`, `X_val` and `early_stopping`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple, Protocol

import numpy as np

from mlcore._errors import invalid
from mlcore._evaluation.folds import make_folds
from mlcore._evaluation.units import (
    Units,
    cut_range_units,
    cut_time_units,
    detect_units,
    draw_units,
    read_group_units,
)
from mlcore._input.arrays import Array
from mlcore._input.rows import Folds, Part, Rows
from mlcore.ensemble._boosting import defaults
from mlcore.ensemble._boosting.problem import GivenRows, Problem

# By time, at most this many folds each validate on this fraction of the rows.
MAX_TIME_FOLD_COUNT, TIME_FRACTION = 3, 0.1
BLOCKED_FRACTION = 1 / 3


class Splitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[Any, Any]]: ...


type CrossValidation = str | Splitter | Sequence[tuple[Any, Any]]


class Validation(NamedTuple):
    units: Units
    fraction: float
    """Of the units, for each fold. Zero if there is no early stopping."""
    class_count: int
    seed: int
    is_automatic: bool
    """Whether the user has said nothing about what new rows will be like."""
    splits: list[tuple[Array, Array]] | None = None
    """The training and validation indices that a splitter gave."""
    given_rows: Rows | None = None
    """`X_val` and `y_val`, or the validation rows of a single split."""

    @property
    def is_forward(self) -> bool:
        """Whether the folds validate on later rows than they train on, so that none trains on the
        newest. A single split is taken as a choice of the rows to leave out."""
        if self.splits:
            is_ordered = all(training.max() < held_out.min() for training, held_out in self.splits)
            return is_ordered and len(self.splits) > 1
        return self.units.kind == "periods" and self.fraction > 0 and not self.given_rows

    def make_folds(self, fold_count: int) -> Folds:
        rows = self.units.rows
        if self.given_rows:
            return Folds([rows] * fold_count, [self.given_rows] * fold_count)
        if self.splits:
            pairs = [
                [rows.transform(partial(_take_rows, side)) for side in split]
                for split in self.splits
            ]
            training, validation = zip(*islice(cycle(pairs), fold_count), strict=True)
            return Folds(
                training, validation, all(a.count + b.count == rows.count for a, b in pairs)
            )
        fold_count = min(fold_count, MAX_TIME_FOLD_COUNT) if self.is_forward else fold_count
        return make_folds(self.units, self.fraction, fold_count, self.class_count, self.seed)

    def make_blocked_folds(self, fold_count: int) -> Folds:
        """Folds that validate on ranges of rows from all times."""
        units = cut_range_units(self.units.rows, self.seed)
        fold_count = min(fold_count, MAX_TIME_FOLD_COUNT)
        return make_folds(units, BLOCKED_FRACTION, fold_count, self.class_count, self.seed)

    def transform_rows(self, transform: Callable[[Rows], Rows]) -> Validation:
        return self._replace(
            units=self.units._replace(rows=transform(self.units.rows)),
            given_rows=self.given_rows and transform(self.given_rows),
        )


def plan_validation(
    problem: Problem,
    cv: Any,
    may_stop: bool,
    table: GivenRows | None,
    held_out: GivenRows | None,
    seed: int,
) -> Validation:
    rows, name = problem.rows, cv if isinstance(cv, str) else None
    if name not in ("auto", "random", "time") and (
        name is not None or not (hasattr(cv, "split") or isinstance(cv, Iterable))
    ):
        raise invalid("cv", "'auto', 'random', 'time' or a scikit-learn splitter", cv)
    if name is None and held_out:
        raise ValueError("cv and X_val both choose the validation rows: pass only one of them")
    splits = _read_splits(cv, table, problem) if name is None and may_stop else None
    given_rows = held_out and problem.validation_rows(held_out)
    if splits and len(splits) == 1:
        rows, given_rows = (rows.transform(partial(_take_rows, side)) for side in splits[0])
        problem = problem._replace(rows=rows)
    fraction = defaults.size_of(rows.count).held_out_share
    has_groups = any(rows.map(_has_groups))
    if has_groups:
        units = read_group_units(rows, seed, is_by_time=name == "time")
        if units.unit_count < 2 and may_stop and not given_rows:
            raise ValueError("groups has only 1 distinct key, but validation needs at least 2")
    elif name == "time":
        units = cut_time_units(rows)
    elif name == "random":
        units = draw_units(problem.gather_sample(), seed)
    else:
        units = detect_units(problem.gather_sample(), seed, fraction or 1)
    return Validation(
        units,
        (TIME_FRACTION if name == "time" and fraction else fraction) * may_stop,
        problem.objective.required_class_count,
        seed,
        name in ("auto", "random") and not has_groups and not held_out,
        splits,
        given_rows,
    )


def _read_splits(cv: Any, table: GivenRows | None, problem: Problem) -> list[tuple[Array, Array]]:
    if table is None:
        raise ValueError("On Dask, cv must be 'auto', 'random' or 'time'")
    part, splits = problem.rows.map(lambda part, _: part)[0], []
    for number, split in enumerate(
        cv.split(table.X, table.y, table.groups) if hasattr(cv, "split") else cv
    ):
        try:
            training, held_out = (
                np.intersect1d(np.arange(len(part.y))[np.asarray(side)], part.ids) for side in split
            )
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"Split {number} of cv is not a pair of row indices: {error}"
            ) from error
        if not (len(training) and len(held_out)):
            raise ValueError(f"Split {number} of cv has no training rows, or no validation rows")
        if np.isin(held_out, training).any():
            raise ValueError(f"Split {number} of cv has rows in both training and validation")
        splits.append((training, held_out))
    if not splits:
        raise ValueError("cv has no splits")
    return splits


def _has_groups(part: Part, _: None) -> bool:
    return part.groups is not None


def _take_rows(ids: Array, part: Part, _: None) -> Part:
    return part._replace(ids=ids.astype(np.uint32))

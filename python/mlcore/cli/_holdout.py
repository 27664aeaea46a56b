"""The rows that `mlcore fit` holds out: --holdout, --group, --time and --validation."""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._errors import checked_n_jobs, is_int
from mlcore._evaluation.folds import make_folds
from mlcore._evaluation.sample import Sample
from mlcore._evaluation.units import PERIOD_COUNT, Units, detect_units, read_group_units
from mlcore._input.arrays import Array, Floats
from mlcore._input.groups import read_groups
from mlcore._input.rows import LocalRows, Part
from mlcore._input.targets import Targets, read_targets
from mlcore._input.training import read_for_fitting
from mlcore.cli._texts import decoded
from mlcore.tree._params import draw_seed

DESCRIPTIONS = {
    "rows": "random rows",
    "counts": "random rows of those that the weights count",
    "ranges": "ranges of consecutive rows",
}
# Where over this fraction of the rows repeat others, a holdout is smaller than it seems. There are
# then more trials, until so many distinct rows are held out.
MAX_REPEATED_FRACTION, MIN_HELD_OUT_COUNT = 0.2, 2000


class LabelledRows(NamedTuple):
    """The rows of DATA, and then any of --validation."""

    X: Any
    y: Any
    weights: Floats


class Keys(NamedTuple):
    """What --group and --time say of the rows of DATA."""

    groups: Array
    is_by_time: bool
    column: str
    description: str


class SplitOptions(NamedTuple):
    fraction: float
    row_count: int
    """Of DATA."""
    keys: Keys | None
    declared_categorical: Sequence[str]


class Split(NamedTuple):
    rows: LabelledRows
    row_count: int
    folds: list[tuple[Floats, Floats]]
    """For each trial fit, the training weights and the validation weights of all `rows`."""
    description: str
    keys: Keys | None = None
    """What an estimator's own validation must respect."""
    is_automatic: bool = False
    """Whether the rows were held out by neither a column nor a file."""

    @property
    def validation_weights(self) -> Floats:
        total: Floats = np.sum([validation for _, validation in self.folds], axis=0)
        return total

    def fit_estimator(self, estimator: Any, weights: Floats) -> Any:
        """Fits on the rows of DATA. Boosting stops early by the rows of --validation, if any."""
        X, y, all_weights = self.rows
        count, options = self.row_count, dict[str, Any]()
        is_boosting, keys = hasattr(estimator, "cv"), self.keys
        # Holding out a group may have left only one.
        group_count = len(np.unique(keys.groups[weights[:count] > 0])) if keys else 0
        if keys and group_count > 1 and (is_boosting or hasattr(estimator, "ccp_folds")):
            options["groups"] = keys.groups
            if not is_boosting and is_int(estimator.ccp_folds):
                estimator.ccp_folds = min(estimator.ccp_folds, group_count)
        if is_boosting and keys and keys.is_by_time:
            estimator.cv = "time"
        if is_boosting and count < len(y) and estimator.early_stopping:
            rows = np.arange(count, len(y))
            if hasattr(estimator, "predict_proba"):
                rows = rows[np.asarray(pc.is_in(decoded(y[count:]), pc.unique(decoded(y[:count]))))]
            options |= {
                "X_val": X.take(rows),
                "y_val": y.take(rows),
                "sample_weight_val": all_weights[rows],
            }
        return estimator.fit(X[:count], y[:count], weights[:count], **options)


def sort_by_time(table: Any, name: str, row_count: int) -> Any:
    """Sorts the first `row_count` rows."""
    times = table[name][:row_count]
    is_time = pa.types.is_temporal(times.type) or pa.types.is_decimal(times.type)
    if not (is_time or pa.types.is_integer(times.type) or pa.types.is_floating(times.type)):
        raise ValueError(f"--time needs dates or numbers, but column {name!r} holds {times.type}")
    if missing_count := pc.sum(times.is_null(nan_is_null=True)).as_py():
        raise ValueError(f"--time column {name!r} is missing in {missing_count:,} rows")
    return table.take(
        np.concatenate([pc.sort_indices(times), np.arange(row_count, len(table))], dtype=np.intp)
    )


def read_keys(table: Any, group: str | None, time: str | None, row_count: int) -> Keys | None:
    """With `time`, the table is sorted by it."""
    if not (name := group or time):
        return None
    indices = read_groups(table[name][:row_count])[1]
    if group and time:
        starts = read_groups(table[time][:row_count])[1][np.unique(indices, return_index=True)[1]]
        if not np.median(starts):
            raise ValueError(
                f"Most groups of {group!r} start at the same {time!r}, so none are the latest. "
                "Pass --group to validate on new groups, or --time to validate on later rows"
            )
    if group:
        latest = f"the latest by {time} of the " if time else "whole "
        return Keys(indices, bool(time), group, f"{latest}groups of {group}")
    # Periods have about equally many rows, and equal times share one.
    periods = np.searchsorted(indices, indices) * PERIOD_COUNT // row_count
    return Keys(periods, True, name, f"the latest rows by {time}")


def split_rows(estimator: Any, rows: LabelledRows, options: SplitOptions) -> Split:
    fraction, row_count, keys, declared_categorical = options
    X, y, weights = rows
    if row_count < len(y):
        training = weights * (np.arange(len(y)) < row_count)
        return Split(
            rows, row_count, [(training, weights - training)], "the rows of --validation", keys
        )
    has_classes = hasattr(estimator, "predict_proba")
    targets = read_targets(y, "gini" if has_classes else "squared_error", weights)
    if fraction * targets.count_rows() < 1:
        return Split(rows, row_count, [(weights, np.zeros(row_count))], "", keys)
    seed = draw_seed(estimator.random_state, is_random=False)
    if keys:
        units = _read_units(targets, keys, seed)
        return Split(
            rows, row_count, _weigh_folds(units, targets, fraction, seed), keys.description, keys
        )

    sample = _read_sample(estimator, X, targets)
    columns = [
        index
        for index in sample.categories
        if X.column_names[index] not in declared_categorical and not sample.schema[index].is_ordered
    ]
    if X.num_columns == 1 or (column := sample.find_labelled_identifier(columns)) is None:
        units = detect_units(sample, seed, fraction)
        description = DESCRIPTIONS[units.kind] + ", with duplicates kept together" * (
            units.duplicate_fraction > 0
        )
        return Split(
            rows, row_count, _weigh_folds(units, targets, fraction, seed), description, None, True
        )

    name = X.column_names[column]
    description = f"whole groups of {name}, an ID whose rows share their target"
    units = _read_units(
        targets, keys := Keys(read_groups(X[name])[1], False, name, description), seed
    )
    units = units._replace(duplicate_fraction=1 - units.unit_count / units.rows.count)
    folds = _weigh_folds(units, targets, fraction, seed)
    # Boosting learns to score unseen IDs too. Any other model would have only the ID to go by.
    if hasattr(estimator, "cv"):
        return Split(rows, row_count, folds, description)
    if isinstance(estimator.categorical_features, list):
        estimator.categorical_features.remove(name)
    description += f". It is not a feature, unless you pass --categorical {name}"
    return Split(rows._replace(X=X.drop_columns(name)), row_count, folds, description, keys)


def _read_sample(estimator: Any, X: Any, targets: Targets) -> Sample:
    """A category of one row is pooled, so that a row number cannot hide duplicates."""
    categorical, n_jobs = estimator.categorical_features, checked_n_jobs(estimator.n_jobs)
    with warnings.catch_warnings(action="ignore"):
        features = read_for_fitting(X, categorical, 2, targets._replace(sample_weight=None), n_jobs)
    rows = LocalRows(Part.with_weight(features.x, targets, None))
    return Sample(rows, features.schema, bool(targets.classes), n_jobs)


def _read_units(targets: Targets, keys: Keys, seed: int) -> Units:
    rows = LocalRows(Part.with_weight([], targets, None, keys.groups))
    units = read_group_units(rows, seed, keys.is_by_time)
    if units.unit_count < 2:
        raise ValueError(
            f"Column {keys.column!r} has only 1 distinct value, but holding rows out needs 2"
        )
    return units


def _weigh_folds(
    units: Units, targets: Targets, fraction: float, seed: int
) -> list[tuple[Floats, Floats]]:
    fold_count = 1
    if units.duplicate_fraction > MAX_REPEATED_FRACTION:
        held_out_count = fraction * units.rows.count * (1 - units.duplicate_fraction)
        fold_count = min(math.ceil(MIN_HELD_OUT_COUNT / held_out_count), int(1 / fraction), 10)
    folds = make_folds(units, fraction, fold_count, sum(targets.class_counts), seed)
    pairs = dict.fromkeys(zip(folds.training, folds.validation, strict=False))
    weights = [
        (training.part.expand_weights(), held_out.part.expand_weights())
        for training, held_out in pairs
    ]
    return weights or [(folds.training[0].part.expand_weights(), np.zeros(len(targets.y)))]

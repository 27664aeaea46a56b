"""The schema that a local fit would learn, gathered from all partitions."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._input.aggregation import are_aggregated, whole_counts
from mlcore._input.arrays import Array, Floats, as_array
from mlcore._input.categories import chosen_categories
from mlcore._input.columns import Series
from mlcore._input.feature import Feature
from mlcore._input.names import ColumnNames
from mlcore._input.pooling import Census, MinRows
from mlcore._input.rows import select_sample
from mlcore._input.schema import CoreInput, Schema
from mlcore._input.tables import Table
from mlcore._input.targets import Targets
from mlcore._input.training import Input, checked_matrix, min_category_rows, pool_all, read_columns
from mlcore.dask._column_types import merge_column_types, table_of
from mlcore.dask._job import merged, task
from mlcore.dask._survey import Survey


class Weights(NamedTuple):
    """Of one partition."""

    used_rows: int
    total: float
    whole_total: float
    """The sum of `sample_weight`, or NaN unless all that are used are whole numbers."""
    lightest: float
    heaviest: float


class Reading(NamedTuple):
    features: Input
    """It has no x. If the rows are aggregated, its `counts` are the partitions' totals."""
    xs: list[Any]
    """Each partition's x, lazily."""
    weights: list[Weights]


def read_features(
    survey: Survey, targets: list[Any], categorical_features: object, min_rows: MinRows
) -> Reading:
    """As `read_for_fitting`. `targets` has each partition's future."""
    job, (rows, width) = survey.job, survey.shape
    headings = survey.facts[0].metadata.column_names
    weights: list[Weights] = job.run(task(_weigh, each) for each in targets)
    if not any(each.used_rows for each in weights):
        raise ValueError("Every row has a weight of zero, from sample_weight or class_weight")
    names, outline = ColumnNames.of(headings), Table(headings, rows, width, lambda _: None)
    chosen = chosen_categories(categorical_features, names.given, width)
    by_partition = [facts.columns for facts in survey.facts]
    types = [] if headings is None and not chosen else merge_column_types(by_partition, outline)
    by_dtype = {
        index for index, each in enumerate(types) if each.is_categorical or each.kind == "text"
    }
    categorical = by_dtype if chosen is None else chosen
    features = {
        index: Feature(each.kind, is_zoned=each.is_zoned)
        for index, each in enumerate(types)
        if each.kind != "numbers"
    }
    pooled, counts, frames = {}, None, survey.reread(types)
    if categorical:
        pairs = list(zip(frames, targets, strict=True))
        count = partial(_count, categorical=categorical, is_declared=chosen is not None)
        (both,) = job.run([merged([task(count, *pair) for pair in pairs], _merge_censuses)])
        censuses = {index: by_rows for index, (by_rows, _) in both.items()}
        values = {index: census.distinct[1:].tolist() for index, census in censuses.items()}
        if _are_aggregated(survey, pairs, values, weights):
            censuses = {index: by_counts for index, (_, by_counts) in both.items()}
            counts = np.array([each.whole_total for each in weights])
        impurities = cache(partial(_impurities, survey, pairs, values, censuses))
        are_uneven = min(each.lightest for each in weights) < max(each.heaviest for each in weights)
        pooled = pool_all(
            outline, censuses, min_rows, lambda index: impurities()[index], are_uneven
        )
        features |= {index: each.feature for index, each in pooled.items()}
    schema = Schema(width, names, dict(sorted(features.items())))
    kept = {index: schema[index].categories for index in categorical}
    xs = [task(_encoded, X, categories=kept) for X in frames]
    return Reading(Input([], survey.shape, schema, min_category_rows(pooled), counts), xs, weights)


def dense_rows(x: CoreInput, ids: Array) -> Array:
    """Some rows as a matrix, of float32 if that loses nothing."""
    if isinstance(x, np.ndarray):
        return x.take(ids, axis=0)
    columns = []
    for series in x:
        values = _core.decode(series).take(ids)  # type: ignore[arg-type]
        with np.errstate(over="ignore"):
            single = values.astype(np.float32)
        columns.append(single if np.array_equal(single, values, equal_nan=True) else values)
    return np.array(columns).T


def _encoded(X: Any, categories: dict[int, Sequence[Any]]) -> CoreInput:
    if isinstance(X, np.ndarray) and not categories:
        return checked_matrix(X, as_array(X, "X"))
    table = table_of(X)
    _, categorical, columns = read_columns(table, set(categories), 1)
    columns |= {index: categorical[index].coded(kept) for index, kept in categories.items()}
    return [columns[index] for index in range(table.width)]


def _weigh(targets: Targets) -> Weights:
    counts, given, rows = whole_counts(targets), targets.sample_weight, targets.count_rows()
    positive = np.ones(1) if given is None else given[given > 0]
    return Weights(
        rows,
        rows if targets.weights is None else float(targets.weights.sum()),
        np.nan if counts is None else float(counts.sum()),
        positive.min(initial=np.inf),
        positive.max(initial=0),
    )


Censuses = dict[int, tuple[Census, Census]]
"""By feature: the rows of each category, and the rows that those would stand for if aggregated."""


def _count(X: Any, targets: Targets, categorical: set[int], is_declared: bool) -> Censuses:
    columns = read_columns(table_of(X), categorical, 1).categorical
    used = None if targets.weights is None else (targets.weights != 0).astype(np.float64)
    counts = whole_counts(targets)
    return {
        index: (column.census(used, is_declared), column.census(counts, is_declared))
        for index, column in columns.items()
    }


def _merge_censuses(parts: list[Censuses]) -> Censuses:
    return {
        index: (
            Census.sum([part[index][0] for part in parts]),
            Census.sum([part[index][1] for part in parts]),
        )
        for index in parts[0]
    }


def _are_aggregated(
    survey: Survey, pairs: list[Any], values: dict[int, list[Any]], weights: list[Weights]
) -> bool:
    sizes = [each.used_rows for each in weights]
    if not sum(sizes) < sum(each.whole_total for each in weights) < 2**53:
        return False
    samples = survey.job.run(
        task(_sample, *pair, values=values, places=places)
        for pair, places in zip(pairs, select_sample(sizes), strict=True)
    )
    x, y = map(np.concatenate, zip(*samples, strict=True))
    order = [*values, *(index for index in range(x.shape[1]) if index not in values)]
    columns = [x[:, index].astype(np.float64) for index in order]
    return are_aggregated(columns, y if survey.facts[0].classes else None)


def _sample(X: Any, targets: Targets, values: dict[int, Any], places: Array) -> tuple[Array, Array]:
    ids = np.flatnonzero(np.ones(len(targets.y)) if targets.weights is None else targets.weights)[
        places
    ]
    return dense_rows(_encoded(X, values), ids), targets.y[ids]


def _impurities(
    survey: Survey, pairs: list[Any], values: dict[int, list[Any]], censuses: dict[int, Census]
) -> dict[int, tuple[float, float]]:
    """By feature, the targets' impurity, and their mean impurity within its categories."""
    wanted = [index for index, census in censuses.items() if census.may_need_impurities()]
    (origin,) = survey.job.run([task(_first_target, pairs[0][1])])
    parts = [task(_moments, *pair, values=values, wanted=wanted, origin=origin) for pair in pairs]
    ((squares, by_feature),) = survey.job.run([merged(parts, _add_moments)])
    impurities = {}
    for index, moments in by_feature.items():
        sizes, sums = moments[0], moments[1:]
        between = float((sums[:, sizes > 0] ** 2 / sizes[sizes > 0]).sum())
        overall = float((sums.sum(axis=1) ** 2).sum() / sizes.sum())
        impurities[index] = max(squares - overall, 0.0), max(squares - between, 0.0)
    return impurities


Moments = tuple[float, dict[int, Floats]]
"""The weighted sum of squared targets. By feature, each category's weight, and its weighted sum of
each target. A class is a target of 0 or 1."""


def _first_target(targets: Targets) -> Floats:
    """Numbers are measured from this, so that a large offset cannot cancel their variance."""
    return np.array(targets.y[0], np.float64)


def _moments(
    X: Any, targets: Targets, values: dict[int, Any], wanted: list[int], origin: Floats
) -> Moments:
    x: list[Series] = list(_encoded(X, values))  # type: ignore[arg-type]
    weights = np.ones(len(targets.y)) if targets.weights is None else targets.weights
    numbers = None if targets.classes else np.where(weights[:, np.newaxis], targets.y - origin, 0).T
    by_feature = {}
    for index in wanted:
        size = len(values[index]) + 1
        groups = np.nan_to_num(_core.decode(x[index]), nan=size - 1).astype(np.intp)
        if numbers is None:
            sums = [
                np.bincount(codes.astype(np.intp) * size + groups, weights, count * size).reshape(
                    -1, size
                )
                for codes, count in zip(targets.y.T, targets.class_counts, strict=True)
            ]
        else:
            sums = [np.bincount(groups, weights * column, size) for column in numbers]
        by_feature[index] = np.vstack([np.bincount(groups, weights, size), *sums])
    squares = len(targets.classes) if numbers is None else (numbers**2).sum(axis=0)
    return float(np.sum(weights * squares)), by_feature


def _add_moments(parts: list[Moments]) -> Moments:
    sums = {index: np.sum([part[1][index] for part in parts], axis=0) for index in parts[0][1]}
    return sum(squares for squares, _ in parts), sums

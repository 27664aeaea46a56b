"""Boosting: the estimator's own fit, on rows that stay with the workers."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlcore._errors import checked_n_jobs
from mlcore._input.arrays import Array
from mlcore._input.groups import Groups, read_groups
from mlcore._input.pooling import MinRows
from mlcore._input.rows import Part
from mlcore._input.targets import Targets
from mlcore.dask._job import Job, task
from mlcore.dask._partitions import Partition
from mlcore.dask._rows import ClusterRows
from mlcore.dask._schema import read_features
from mlcore.dask._survey import Survey
from mlcore.ensemble._boosting.base import BaseBoosting
from mlcore.ensemble._boosting.objective import Objective
from mlcore.ensemble._boosting.problem import Problem, criterion_of


def fit_boosting(
    job: Job, estimator: BaseBoosting, partitions: list[Any], has_groups: bool
) -> None:
    estimator._fit(partial(_read, job, estimator, partitions, has_groups))


def _read(
    job: Job,
    estimator: Any,
    partitions: list[Any],
    has_groups: bool,
    min_category_rows: Callable[[Objective], MinRows],
    earlier: None = None,
) -> Problem:
    """As `Problem.read`."""
    n_jobs, criterion = checked_n_jobs(estimator.n_jobs), criterion_of(estimator)
    survey = Survey.of(job, partitions, criterion, balances_weights=False)
    classes, targets = survey.weighted_targets(getattr(estimator, "class_weight", None))
    objective = Objective.of(estimator, classes)
    least = min_category_rows(objective)
    features, xs, _ = read_features(survey, targets, estimator.categorical_features, least)
    groups = _number_groups(job, survey.partitions) if has_groups else [None] * len(targets)
    parts = [task(_create_part, *pair) for pair in zip(targets, groups, strict=True)]
    rows = ClusterRows(job, parts, xs, survey.shape[1])
    objective.check_training(rows)
    return Problem(
        features,
        Targets(np.zeros((0, 1)), classes, None, criterion),
        objective,
        rows,
        earlier,
        n_jobs,
    )


def _create_part(targets: Targets, groups: Array | None) -> Part:
    return Part.with_weight([], targets, None, groups)


def _number_groups(job: Job, partitions: list[Any]) -> list[Any]:
    """Each partition's group indices, lazily. The client holds the distinct keys."""
    futures, indices = job.keep(task(_read_groups, each) for each in partitions), dict[Any, int]()
    tables = [
        np.array([indices.setdefault(key, len(indices)) for key in keys], np.uint32)
        for keys in job.run(task(operator.getitem, future, 0) for future in futures)
    ]
    return [
        task(_renumber_groups, future, table=table)
        for future, table in zip(futures, tables, strict=True)
    ]


def _read_groups(partition: Partition) -> Groups:
    return read_groups(partition.groups)


def _renumber_groups(groups: Groups, table: Array) -> Array:
    return table.take(groups[1])

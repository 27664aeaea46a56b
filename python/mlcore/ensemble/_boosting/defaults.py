"""What the self-tuning estimators choose. `docs/boosting.md` lists these rules and their source."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mlcore._evaluation.units import Units
from mlcore._input.pooling import AutoMinRows, FixedMinRows, MinRows
from mlcore._input.rows import Folds
from mlcore.ensemble._boosting.objective import Objective
from mlcore.ensemble._boosting.params import MIN_CATEGORY_ROWS, Params, hessian_unit, resolve
from mlcore.ensemble._boosting.problem import Problem
from mlcore.ensemble._boosting.rounds import Stopping


class Size(NamedTuple):
    """The settings for a table of `row_count` rows."""

    row_count: int
    n_folds: int
    held_out_share: float
    learning_rate: float
    max_leaf_nodes: int
    min_samples_leaf: int
    drawn_thresholds: int


# Random thresholds and many folds smooth a small table's model. A large one needs finer trees.
# Between these sizes, settings are interpolated, so that one more row changes little.
SIZES = (
    Size(10, 10, 0.1, 0.08, 4, 1, 2),
    Size(200, 10, 0.1, 0.08, 10, 1, 2),
    Size(1_000, 10, 0.1, 0.08, 10, 1, 2),
    Size(5_000, 8, 0.1, 0.08, 16, 2, 2),
    Size(20_000, 4, 0.08, 0.06, 24, 5, 6),
    Size(70_000, 2, 0.06, 0.08, 48, 10, 8),
    Size(200_000, 2, 0.04, 0.1, 63, 20, 8),
)
# The core draws at most this many thresholds. A higher setting stands for all of them.
MAX_DRAWN_THRESHOLDS = 7
# The most that one tree may change a score that has a link.
MAX_STEP = 1.0
# Each class has trees of its own, so with more classes than this the folds are halved.
FEW_CLASSES = 4
MAX_QUANTILE_LEAF = 20
# A round must gain this fraction of the loss, and this fraction of the gain so far.
RELATIVE_TOLERANCE, GAIN_TOLERANCE = 1e-3, 3e-5
MIN_LOG_LIKELIHOOD_GAIN = 0.5


def size_of(row_count: int) -> Size:
    """Below the first size, no rows are held out."""
    row_counts, *columns = zip(*SIZES, strict=True)
    values: list[Any] = [
        round(
            float(np.interp(math.log(row_count), np.log(row_counts), column)),
            None if isinstance(column[0], int) else 3,
        )
        for column in columns
    ]
    size = Size(row_count, *values)
    return size if row_count >= SIZES[0].row_count else size._replace(held_out_share=0.0)


def min_category_rows(objective: Objective) -> MinRows:
    """Target encoding copes with rare categories. With several scores, a rule pools them."""
    return FixedMinRows(2 if objective.n_scores == 1 else AutoMinRows(MIN_CATEGORY_ROWS))


def settings(given: Mapping[str, Any], units: Units, objective: Objective) -> dict[str, Any]:
    """The parameters that may be "auto", each as it was given or else as chosen."""
    rows, are_counts = units.rows, units.kind == "counts"
    size = size_of(rows.count)
    # A leaf needs a few rows beyond its quantile, or new rows would fall there too often. Only
    # those rows show where to split, so the rarer they are, the less a tree should subsample.
    level = max(objective.quantile, 1 - objective.quantile)
    leaf = (
        math.ceil(min(4 / (1 - level), MAX_QUANTILE_LEAF, rows.count / 8))
        if objective.has_quantile_leaves
        else 1
    )
    chosen = {
        "learning_rate": size.learning_rate,
        "max_iter": 2000 if size.held_out_share and given["early_stopping"] else 100,
        "max_leaf_nodes": size.max_leaf_nodes,
        "min_samples_leaf": 1 if are_counts else max(size.min_samples_leaf, leaf),
        "l2_regularization": hessian_unit(rows, objective) * (0.3 if objective.n_scores > 1 else 1),
        # A node without the best feature would split on time, which does not extrapolate.
        "max_features": 1.0 if units.is_time_series else level,
        # Leaving out a row would leave out all the rows that its count stands for.
        "subsample": 1.0 if are_counts else max(0.7, level),
        "n_folds": size.n_folds // (2 if objective.n_classes > FEW_CLASSES else 1),
    }
    return {
        name: value if isinstance(given[name], str) and given[name] == "auto" else given[name]
        for name, value in chosen.items()
    }


def resolve_params(
    problem: Problem, given: Mapping[str, Any], seed: int, is_time_series: bool
) -> Params:
    """As `resolve`, with the regularisers that are not parameters of the estimators."""
    objective = problem.objective
    params = resolve(given, problem.features, problem.rows, objective, seed)
    threshold_count = size_of(problem.rows.count).drawn_thresholds
    tries_all = is_time_series or threshold_count > MAX_DRAWN_THRESHOLDS
    return params | {
        "objective": "damped_gamma" if objective.loss == "gamma" else params["objective"],
        # Drawing rows by their gradients would bias a leaf's quantile.
        "samples_by_gradient": params["subsample"] < 1 and not objective.has_quantile_leaves,
        "drawn_thresholds": None if tries_all else threshold_count,
        "max_step": None if params["max_step"] is None else MAX_STEP,
    }


def create_stopping(
    max_rounds: int, params: Params, objective: Objective, folds: Folds
) -> Stopping:
    if not folds.validation:
        return Stopping(max_rounds, None)
    # Smaller steps take more rounds to show a trend.
    early_stopping_rounds = max(10, math.ceil(min(3 / params["learning_rate"], max_rounds)))
    validation_count = sum(rows.count for rows in set(folds.validation))
    # A log likelihood that gains less than this over all validation rows is no evidence of a gain.
    resolution = MIN_LOG_LIKELIHOOD_GAIN / validation_count if objective.n_classes else 0.0

    def get_tolerance(initial: float, score: float) -> float:
        gain = max(score - initial, 0)
        # The Poisson and gamma losses lack a constant, so a fraction of them means nothing. Any
        # other loss may be mostly that of one outlier, which no gain could be compared with.
        scale = 0 if objective.link == "exp" else min(abs(score), gain)
        return max(RELATIVE_TOLERANCE * scale, GAIN_TOLERANCE * gain, resolution)

    return Stopping(max_rounds, early_stopping_rounds, get_tolerance)

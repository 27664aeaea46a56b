"""Checking the parameters of boosting, and resolving them against the data."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mlcore._errors import checked_count, checked_real, invalid, is_int, is_real
from mlcore._input.categories import feature_indices
from mlcore._input.rows import Rows
from mlcore._input.training import Input
from mlcore.ensemble._boosting.objective import Objective
from mlcore.ensemble._boosting.summaries import Extremes, mean_target, sample
from mlcore.tree._params import checked_limit, feature_kinds

Params = dict[str, Any]
"""The fields of the engine's `boost::Params`."""

# These are scikit-learn's, for weights and Poisson means of about one.
MIN_HESSIAN, CATEGORY_SMOOTHING, MIN_CATEGORY_ROWS = 1e-3, 10.0, 10
# Newton's step overshoots without limit where a rare outcome makes the hessian tiny.
MAX_STEP = 3.0


def resolve(
    given: Mapping[str, Any], X: Input, rows: Rows, objective: Objective, seed: int
) -> Params:
    """Takes an estimator's parameters by name, and the rows that it will train on."""
    unit = hessian_unit(rows, objective)
    return Params(
        objective=objective.for_core(),
        learning_rate=_positive("learning_rate", given["learning_rate"]),
        max_step=None if objective.link == "identity" else MAX_STEP,
        max_leaf_nodes=checked_limit("max_leaf_nodes", given["max_leaf_nodes"], 2),
        max_depth=checked_limit("max_depth", given["max_depth"], 1),
        min_samples_leaf=(leaf := checked_count("min_samples_leaf", given["min_samples_leaf"], 1)),
        min_hessian=MIN_HESSIAN * unit,
        l2_regularization=checked_real("l2_regularization", given["l2_regularization"]),
        category_smoothing=CATEGORY_SMOOTHING * unit,
        max_features=_positive("max_features", given["max_features"], 1.0),
        max_bins=_max_bins(given["max_bins"]),
        drawn_thresholds=None,
        subsample=_positive("subsample", given["subsample"], 1.0),
        samples_by_gradient=False,
        feature_kinds=_feature_kinds(given["monotonic_cst"], X, objective, leaf),
        interactions=_interactions(given["interaction_cst"], X),
        counts_validation_rows=False,
        seed=seed,
    )


def hessian_unit(rows: Rows, objective: Objective) -> float:
    """One, unless tiny weights or tiny counts would leave every hessian too small to split."""
    _, weights = sample(rows)
    unit = 1.0 if weights is None else min(1.0, float(np.median(weights)))
    if objective.loss != "poisson":
        return unit
    return unit * min(1.0, mean_target(rows, Extremes.of(rows), is_weighted=False))


def _positive(name: str, value: object, most: float = math.inf) -> float:
    if is_real(value) and 0 < value <= most and value < math.inf:
        return float(value)
    raise invalid(name, "a number above 0" + f" and at most {most}" * (most < math.inf), value)


def _max_bins(value: object) -> int:
    if is_int(value) and 2 <= value <= 255:
        return int(value)
    raise invalid("max_bins", "an int from 2 to 255", value)


def _feature_kinds(
    constraints: object, X: Input, objective: Objective, min_samples_leaf: int
) -> list[tuple[int, int, int]]:
    kinds = feature_kinds(constraints, X)
    if objective.n_scores > 1 and any(constraint for constraint, _, _ in kinds):
        raise ValueError("monotonic constraints are not supported for multiclass classification.")
    least = 0 if X.counts is not None else min(MIN_CATEGORY_ROWS, min_samples_leaf)
    return [(constraint, categories, least) for constraint, categories, _ in kinds]


def _interactions(value: Any, X: Input) -> dict[str, Any] | None:
    if value is None:
        return None
    if isinstance(value, str) and value in ("no_interactions", "pairwise"):
        return {"most": 2 if value == "pairwise" else 1}
    if not _is_collection(value) or not all(map(_is_collection, value)):
        expected = "'pairwise', 'no_interactions', a list of sets of features, or None"
        raise invalid("interaction_cst", expected, value)
    features = range(X.shape[1])
    names = [item for each in value for item in each if isinstance(item, str)]
    found = feature_indices("interaction_cst", names, X.schema.names.given) if names else []
    indices_by_name = dict(zip(names, found, strict=True))

    def get_index(feature: Any) -> int:
        if isinstance(feature, str):
            return indices_by_name[feature]
        if is_int(feature) and 0 <= feature < len(features):
            return int(feature)
        raise invalid(
            "interaction_cst", f"sets of names, or of indices below {len(features)}", feature
        )

    sets = [set(map(get_index, each)) for each in value]
    return {"within": [sorted(each) for each in [*sets, set(features).difference(*sets)]]}


def _is_collection(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str)

"""Checking the estimators' parameters, and resolving them against the data."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mlcore._errors import HUGE, check_choice, checked_count, checked_real, invalid, is_int, is_real
from mlcore._input.categories import feature_indices
from mlcore._input.pooling import AUTO_MIN_ROWS, AutoMinRows, MinRows
from mlcore._input.training import Input

Growth = dict[str, Any]
"""The fields of the engine's `Params`: counts, not fractions."""


def resolve(estimator: Any, X: Input, rows: int) -> Growth:
    """Fractions are of `rows`, the number that have any weight."""
    check_choice("splitter", estimator.splitter, ["best", "random"])
    features = X.shape[1]
    max_features, is_random = (
        _max_features(estimator.max_features, features),
        estimator.splitter == "random",
    )
    return Growth(
        max_depth=checked_limit("max_depth", estimator.max_depth, 1),
        min_samples_split=_rows("min_samples_split", estimator.min_samples_split, 2, rows),
        min_samples_leaf=_rows("min_samples_leaf", estimator.min_samples_leaf, 1, rows),
        min_weight_fraction_leaf=checked_real(
            "min_weight_fraction_leaf", estimator.min_weight_fraction_leaf, 0.5
        ),
        max_leaf_nodes=checked_limit("max_leaf_nodes", estimator.max_leaf_nodes, 2),
        max_features=max_features,
        min_impurity_decrease=checked_real(
            "min_impurity_decrease", estimator.min_impurity_decrease
        ),
        is_random=is_random,
        feature_kinds=feature_kinds(estimator.monotonic_cst, X),
        total_count=None if X.counts is None else float(X.counts.sum()),
        seed=draw_seed(estimator.random_state, is_random=is_random or max_features < features),
    )


def checked_min_samples_category(value: object, auto: AutoMinRows = AUTO_MIN_ROWS) -> MinRows:
    is_auto = isinstance(value, str) and value == "auto"
    return auto if is_auto else checked_count("min_samples_category", value, 1, ", or 'auto'")


def checked_ccp_alpha(value: object) -> float | None:
    """None stands for "cv"."""
    is_chosen = isinstance(value, str) and value == "cv"
    return None if is_chosen else checked_real("ccp_alpha", value, otherwise=", or 'cv'")


def checked_limit(name: str, value: object, least: int) -> int | None:
    return None if value is None else checked_count(name, value, least, ", or None")


def _rows(name: str, value: object, least: int, rows: int) -> int:
    # min_samples_split may be the fraction 1.0, but min_samples_leaf may not.
    if is_real(value) and not is_int(value) and (0 < value < 1 or (value == 1 and least == 2)):
        return max(least, math.ceil(value * rows))
    return checked_count(name, value, least, ", or a fraction of the rows")


def _constraints(value: Any, X: Input) -> dict[int, int]:
    """The monotonic constraints that are not zero, by feature."""
    if value is None:
        return {}
    if isinstance(value, Mapping):
        indices = (
            feature_indices("monotonic_cst", list(value), X.schema.names.given) if value else []
        )
        constraints = np.array(list(value.values()))
    else:
        indices, constraints = list(range(X.shape[1])), np.asarray(value)
    if constraints.shape != (len(indices),) or not np.isin(constraints, [-1, 0, 1]).all():
        expected = f"-1, 0 or 1 for each of the {X.shape[1]} features, or a dict of them by name"
        raise invalid("monotonic_cst", expected, value)
    return {
        index: int(constraint)
        for index, constraint in zip(indices, constraints, strict=True)
        if constraint
    }


def feature_kinds(monotonic_cst: object, X: Input) -> list[tuple[int, int, int]]:
    """Each feature's (constraint, number of categories, min_rows). Empty if all are 0."""
    constraints = _constraints(monotonic_cst, X)
    kinds = [(0, 0, 0)] * (X.shape[1] if constraints or X.min_category_rows else 0)
    for index, constraint in constraints.items():
        if index in X.min_category_rows:
            name = index if (names := X.schema.names.given) is None else names[index]
            raise ValueError(
                f"monotonic_cst cannot apply to {name!r}, whose categories have no order"
            )
        kinds[index] = (constraint, 0, 0)
    for index, min_rows in X.min_category_rows.items():
        kinds[index] = (0, len(X.schema[index].categories or ()), min_rows)
    return kinds


def _max_features(value: object, features: int) -> int:
    if value is None:
        return features
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(1, int(math.sqrt(features) if value == "sqrt" else math.log2(features)))
    if is_int(value) and value >= 1:
        return min(int(value), HUGE)
    if is_real(value) and 0 < value <= 1:
        return max(1, int(value * features))
    raise invalid("max_features", "an int of at least 1, a fraction, 'sqrt', 'log2' or None", value)


def draw_seed(value: object, is_random: bool) -> int:
    """Without a random choice to make, the seed only breaks ties, so None need not vary it."""
    if value is None:
        # As in scikit-learn, np.random.seed governs this.
        return int(np.random.randint(HUGE)) if is_random else 0  # noqa: NPY002
    if is_int(value) and 0 <= value < 2**32:
        return int(value)
    if isinstance(value, np.random.RandomState):
        return int(value.randint(HUGE))
    if isinstance(value, np.random.Generator):
        return int(value.integers(HUGE))
    raise invalid("random_state", "an int from 0 to 2**32 - 1, a NumPy generator or None", value)

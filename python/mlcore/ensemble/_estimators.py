"""The forests and their parameters."""

from collections.abc import Callable
from typing import Any

from mlcore._model_estimator import ModelClassifier, ModelRegressor
from mlcore.ensemble._base import BaseForest
from mlcore.tree._estimators import (
    Categorical,
    ClassWeight,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    MonotonicConstraints,
    RandomState,
)

OutOfBagScore = bool | Callable[[Any, Any], Any]


class RandomForestClassifier(BaseForest, ModelClassifier):
    """Classification trees on bootstrap samples. Each split is the best among the features drawn.

    Parameters have scikit-learn's meanings. `n_jobs` caps the threads, and never changes the
    forest; None means all cores, or `OMP_NUM_THREADS` if that is set.
    """

    __module__ = "mlcore.ensemble"
    _tree_class = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: OutOfBagScore = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
    ) -> None:
        self._hold(locals())


class RandomForestRegressor(BaseForest, ModelRegressor):
    """Regression trees on bootstrap samples. Each split is the best among the features drawn.

    Parameters have scikit-learn's meanings. `n_jobs` caps the threads, and never changes the
    forest; None means all cores, or `OMP_NUM_THREADS` if that is set.
    """

    __module__ = "mlcore.ensemble"
    _tree_class = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: OutOfBagScore = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
    ) -> None:
        self._hold(locals())


class ExtraTreesClassifier(BaseForest, ModelClassifier):
    """Extremely randomised classification trees: each feature drawn offers one random split."""

    __module__ = "mlcore.ensemble"
    _tree_class = ExtraTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: OutOfBagScore = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: ClassWeight = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
    ) -> None:
        self._hold(locals())


class ExtraTreesRegressor(BaseForest, ModelRegressor):
    """Extremely randomised regression trees: each feature drawn offers one random split."""

    __module__ = "mlcore.ensemble"
    _tree_class = ExtraTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = False,
        oob_score: OutOfBagScore = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
    ) -> None:
        self._hold(locals())


FORESTS: dict[str, type[BaseForest]] = {
    kind.__name__: kind
    for kind in (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
}

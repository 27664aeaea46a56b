"""The estimators: their parameters, and what sets classifiers and regressors apart."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlcore._estimator import UNUSED
from mlcore._input.arrays import Array, Floats
from mlcore._input.targets import CLASS_CRITERIA, NUMBER_CRITERIA
from mlcore._model_estimator import ModelClassifier, ModelRegressor
from mlcore.tree._base import BaseDecisionTree

RandomState = int | np.random.RandomState | np.random.Generator | None
ClassWeight = str | dict[Any, float] | list[dict[Any, float]] | None
MonotonicConstraints = Sequence[int] | Array | Mapping[str, int] | None
Categorical = str | Sequence[str] | Sequence[int] | Array | None


class DecisionTreeClassifier(BaseDecisionTree, ModelClassifier):
    """A classification tree whose every split is the exact greedy optimum.

    Parameters have scikit-learn's meanings. `criterion` is "gini", or "entropy" (also called
    "log_loss"). `n_jobs` caps the threads for fitting and scoring, and never changes the tree;
    None means all cores, or `OMP_NUM_THREADS` if that is set.
    """

    __module__ = "mlcore.tree"
    _criteria = CLASS_CRITERIA
    __metadata_request__predict_proba = {"check_input": UNUSED}  # noqa: RUF012

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float | str = 0.0,
        ccp_folds: int = 5,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._hold(locals())

    def predict_proba(self, X: object, check_input: bool = True) -> Floats | list[Floats]:
        """The class fractions in each row's leaf, in a list if there are several outputs."""
        return self._fitted().predict_proba(X, self.n_jobs)


class DecisionTreeRegressor(BaseDecisionTree, ModelRegressor):
    """A regression tree whose every split is the exact greedy optimum.

    Parameters have scikit-learn's meanings. `n_jobs` caps the threads for fitting and scoring, and
    never changes the tree; None means all cores, or `OMP_NUM_THREADS` if that is set.
    """

    __module__ = "mlcore.tree"
    _criteria = NUMBER_CRITERIA

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        ccp_folds: int = 5,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._hold(locals())


class ExtraTreeClassifier(DecisionTreeClassifier):
    """An extremely randomised tree, for ensembles: each feature drawn offers one random split."""

    __module__ = "mlcore.tree"

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: ClassWeight = None,
        ccp_alpha: float | str = 0.0,
        ccp_folds: int = 5,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._hold(locals())


class ExtraTreeRegressor(DecisionTreeRegressor):
    """An extremely randomised tree, for ensembles: each feature drawn offers one random split."""

    __module__ = "mlcore.tree"

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "random",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        random_state: RandomState = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        ccp_folds: int = 5,
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: Categorical = "from_dtype",
        min_samples_category: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._hold(locals())


# By name, with the narrower classes first.
ESTIMATORS: dict[str, type[BaseDecisionTree]] = {
    kind.__name__: kind
    for kind in (
        ExtraTreeClassifier,
        ExtraTreeRegressor,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
    )
}

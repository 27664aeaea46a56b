"""What all the tree estimators share. They hold parameters and fit a Tree, which does the rest."""

import copy
import html
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mlcore import _core
from mlcore._errors import check_choice, checked_count, checked_n_jobs
from mlcore._estimator import UNUSED, Bunch
from mlcore._export.rules import Rules
from mlcore._export.svg import as_svg
from mlcore._input.arrays import Array, Floats
from mlcore._input.groups import read_group_indices
from mlcore._input.targets import Targets, read_targets
from mlcore._input.training import Input, read_for_fitting
from mlcore._model.model import Model
from mlcore._model_estimator import ModelEstimator
from mlcore._progress import progress_report
from mlcore.tree._params import (
    Growth,
    checked_ccp_alpha,
    checked_min_samples_category,
    resolve,
)
from mlcore.tree._pruning import cross_validate
from mlcore.tree._tree import Tree


class BaseDecisionTree(ModelEstimator):
    """The base class of the tree estimators.

    `check_input` is accepted and ignored: input is always checked, since that costs nothing.
    """

    _criteria: ClassVar[tuple[str, ...]]
    __metadata_request__fit: ClassVar = {"check_input": UNUSED, "groups": False}
    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    criterion: str
    ccp_alpha: float | str
    ccp_folds: int
    categorical_features: object
    min_samples_category: int | str
    verbose: bool
    tree_: Tree

    def _checked_criterion(self) -> str:
        check_choice("criterion", self.criterion, self._criteria)
        return self.criterion

    def _read(
        self, X: object, y: object, sample_weight: object, balances_weights: bool = False
    ) -> tuple[Input, Targets, Growth]:
        self._require_y(y)
        criterion = self._checked_criterion()
        min_category_rows = checked_min_samples_category(self.min_samples_category)
        class_weight, n_jobs = getattr(self, "class_weight", None), checked_n_jobs(self.n_jobs)
        targets = read_targets(y, criterion, sample_weight, class_weight, n_jobs, balances_weights)
        features = read_for_fitting(
            X, self.categorical_features, min_category_rows, targets, n_jobs
        )
        return features, targets, resolve(self, features, targets.count_rows())

    def fit(
        self,
        X: object,
        y: object,
        sample_weight: object = None,
        check_input: bool = True,
        *,
        groups: object = None,
    ) -> Self:
        """Grows the tree. A fit that fails or is interrupted leaves the estimator as it was.

        X is an array, a sparse matrix or a table. y has a column for each output, or is flat if
        there is one. Rows whose `sample_weight` is zero are left out. With `ccp_alpha="cv"`, rows
        with the same key in `groups` share a fold.
        """
        alpha, folds = (
            checked_ccp_alpha(self.ccp_alpha),
            checked_count("ccp_folds", self.ccp_folds, 2),
        )
        features, targets, growth = self._read(X, y, sample_weight)
        n_jobs, indices = checked_n_jobs(self.n_jobs), read_group_indices(groups, len(targets.y))
        with progress_report(self.verbose) as report:
            nodes, curve = _core.fit(features.x, targets, growth, n_jobs, report), None
            if alpha is None:
                alpha, curve = cross_validate(
                    nodes, features, targets, growth, folds, indices, n_jobs, report
                )
        nodes = nodes.pruned(alpha) if alpha else nodes
        tree = Tree(nodes, targets.classes, features.schema)
        return self._adopt(tree, growth["max_features"], alpha, curve)

    def _adopt(
        self, tree: Tree, max_features: int, alpha: float, curve: dict[str, Floats] | None = None
    ) -> Self:
        self.tree_ = self._with_own_threshold(tree)
        self.max_features_, self.ccp_alpha_ = max_features, alpha
        vars(self).pop("ccp_curve_", None)
        if curve is not None:
            self.ccp_curve_ = Bunch(**curve)
        return self._describe_model(tree)

    def _saved_attributes(self) -> dict[str, Any]:
        """What a model file keeps besides the parameters and the tree."""
        curve = getattr(self, "ccp_curve_", None)
        return {
            "max_features": int(self.max_features_),
            "ccp_alpha": float(getattr(self, "ccp_alpha_", 0.0)),
            "ccp_curve": curve and {key: values.tolist() for key, values in curve.items()},
        }

    def _restore(self, model: Model, saved: dict[str, Any]) -> Self:
        curve = saved["ccp_curve"] and {
            name: np.array(values, float) for name, values in saved["ccp_curve"].items()
        }
        max_features, alpha = int(saved["max_features"]), float(saved["ccp_alpha"])
        return self._adopt(Tree.of(model), max_features, alpha, curve)

    def _fitted(self) -> Tree:
        self._check_fitted("tree_")
        return self.tree_

    def cost_complexity_pruning_path(
        self, X: object, y: object, sample_weight: object = None
    ) -> Bunch:
        """The `ccp_alphas` at which pruning changes the tree, and its leaves' `impurities`."""
        features, targets, growth = self._read(X, y, sample_weight)
        nodes = _core.fit(features.x, targets, growth, checked_n_jobs(self.n_jobs), None)
        alphas, impurities = nodes.pruning_path()
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def prune(self, ccp_alpha: float) -> Self:
        """A copy that is as if fitted with this `ccp_alpha`, which cannot be below its own."""
        tree, present = self._fitted().pruned(ccp_alpha), getattr(self, "ccp_alpha_", 0.0)
        if ccp_alpha < present:
            raise ValueError(
                f"The tree is already pruned with ccp_alpha={present:g}, so {ccp_alpha:g} "
                "needs a new fit"
            )
        pruned = copy.copy(self).set_params(ccp_alpha=ccp_alpha)
        return pruned._adopt(tree, self.max_features_, float(ccp_alpha))

    def predict(self, X: object, check_input: bool = True) -> Array:
        """Each row's label, or its leaf's mean or median. Outputs get a column each."""
        return self._fitted().predict(X, self.n_jobs)

    def apply(self, X: object, check_input: bool = True) -> NDArray[np.intp]:
        """The node number of each row's leaf."""
        return self._fitted().apply(X, self.n_jobs)

    def decision_path(self, X: object, check_input: bool = True) -> Any:
        """A SciPy matrix with a row for each of X, holding 1 for each node that it passes."""
        return self._fitted().decision_path(X, self.n_jobs)

    def explain(self, X: object) -> Rules:
        """Each row's rule: the conditions that lead to its leaf, and what that predicts."""
        return self._fitted().explain(X, self.n_jobs)

    def _repr_mimebundle_(self, **options: object) -> dict[str, str]:
        if hasattr(self, "tree_"):
            return {"text/plain": repr(self), "text/html": self._repr_html_()}
        inherited = getattr(super(), "_repr_mimebundle_", None)
        return inherited(**options) if inherited else {"text/plain": repr(self)}

    @property
    def _repr_html_(self) -> Callable[[], str]:
        """In a notebook, a fitted estimator shows the top of its tree."""
        if not hasattr(self, "tree_"):
            return super()._repr_html_  # type: ignore[misc,no-any-return]
        return lambda: f"<p><code>{html.escape(repr(self))}</code></p>{as_svg(self)}"

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._fitted().max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._fitted().n_leaves

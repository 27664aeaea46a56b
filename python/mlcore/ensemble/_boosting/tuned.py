"""The estimators that choose their own settings."""

from functools import partial
from typing import Any, ClassVar, Self

from mlcore._errors import checked_count, checked_flag
from mlcore._model.file import plain
from mlcore._model.model import Model
from mlcore.ensemble._boosting import defaults
from mlcore.ensemble._boosting.base import (
    BaseBoosting,
    BoostingClassifier,
    BoostingRegressor,
    warn_of_constant_model,
)
from mlcore.ensemble._boosting.histogram import Interactions
from mlcore.ensemble._boosting.problem import GivenRows, Problem, ReadProblem, given_for_validation
from mlcore.ensemble._boosting.trainer import Trainer
from mlcore.ensemble._boosting.validation import CrossValidation, plan_validation
from mlcore.tree._estimators import Categorical, ClassWeight, MonotonicConstraints, RandomState
from mlcore.tree._params import draw_seed, feature_kinds


class BaseBoostedTrees(BaseBoosting):
    # With metadata routing, `groups` is usually meant for a splitter alone.
    __metadata_request__fit: ClassVar = {"groups": False}

    cv: object
    early_stopping: bool
    params_: dict[str, Any]

    def fit(
        self,
        X: object,
        y: object,
        sample_weight: object = None,
        *,
        groups: object = None,
        X_val: object = None,
        y_val: object = None,
        sample_weight_val: object = None,
    ) -> Self:
        """Boosts the trees. A fit that fails or is interrupted leaves the estimator as it was.

        X is an array, a sparse matrix or a table. Rows whose `sample_weight` is zero are left out.
        The rounds are chosen on `X_val` and `y_val` if they are given, or else on the rows that
        `cv` holds out. Rows with the same key in `groups` are held out together.
        """
        table = GivenRows(X, y, sample_weight, groups)
        held_out = given_for_validation(X_val, y_val, sample_weight_val)
        return self._fit(partial(Problem.read, self, table), held_out, table)

    def _fit(
        self, read: ReadProblem, held_out: GivenRows | None = None, table: GivenRows | None = None
    ) -> Self:
        """Only a splitter as `cv` needs the `table`."""
        verbose = checked_count("verbose", self.verbose, 0)
        seed = draw_seed(self.random_state, is_random=True)
        may_stop = checked_flag("early_stopping", self.early_stopping)
        if held_out and not may_stop:
            raise ValueError("X_val and y_val serve early stopping, but early_stopping is False")
        if (
            getattr(self, "quantile", None) is not None
            and (loss := vars(self)["loss"]) != "quantile"
        ):
            raise ValueError(f"quantile needs loss='quantile', but loss is {loss!r}")
        problem = read(defaults.min_category_rows, None)
        validation = plan_validation(problem, self.cv, may_stop, table, held_out, seed)
        problem = problem._replace(rows=validation.units.rows)
        chosen = defaults.settings(vars(self), validation.units, problem.objective)
        if validation.splits and vars(self)["n_folds"] == "auto":
            chosen["n_folds"] = len(validation.splits)
        for name in ("n_folds", "max_iter"):
            checked_count(name, chosen[name], 1, ", or 'auto'")
        # Categories that are about to get an order must still refuse a monotonic constraint.
        feature_kinds(vars(self)["monotonic_cst"], problem.features)
        trainer = Trainer(
            problem, vars(self) | chosen, seed, verbose, validation.units.is_time_series
        )
        model, scores, round_count = trainer.fit(validation)
        warn_of_constant_model(model, problem.rows)
        self.params_ = chosen
        return self._adopt(model, round_count, scores)

    def _saved_attributes(self) -> dict[str, Any]:
        return super()._saved_attributes() | {
            "chosen": {name: plain(value) for name, value in self.params_.items()}
        }

    def _restore(self, model: Model, saved: dict[str, Any]) -> Self:
        self.params_ = dict(saved["chosen"])
        return super()._restore(model, saved)


class BoostedTreesClassifier(BaseBoostedTrees, BoostingClassifier):
    """Gradient-boosted trees for classification, with defaults that need no tuning.

    The model is the mean of `n_folds` boosted models, each of which holds out other rows. Those
    rows choose the number of rounds, up to `max_iter`. `cv` is "auto", "random", "time" or a
    scikit-learn splitter. `params_` has what "auto" stood for.
    """

    __module__ = "mlcore.ensemble"

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float | str = "auto",
        max_iter: int | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        l2_regularization: float | str = "auto",
        max_features: float | str = "auto",
        subsample: float | str = "auto",
        n_folds: int | str = "auto",
        cv: CrossValidation = "auto",
        early_stopping: bool = True,
        max_bins: int = 255,
        categorical_features: Categorical = "from_dtype",
        monotonic_cst: MonotonicConstraints = None,
        interaction_cst: Interactions = None,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self._hold(locals())


class BoostedTreesRegressor(BaseBoostedTrees, BoostingRegressor):
    """Gradient-boosted trees for regression, with defaults that need no tuning.

    The model is the mean of `n_folds` boosted models, each of which holds out other rows. Those
    rows choose the number of rounds, up to `max_iter`. `cv` is "auto", "random", "time" or a
    scikit-learn splitter. `params_` has what "auto" stood for.
    """

    __module__ = "mlcore.ensemble"

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float | str = "auto",
        max_iter: int | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        l2_regularization: float | str = "auto",
        max_features: float | str = "auto",
        subsample: float | str = "auto",
        n_folds: int | str = "auto",
        cv: CrossValidation = "auto",
        early_stopping: bool = True,
        max_bins: int = 255,
        categorical_features: Categorical = "from_dtype",
        monotonic_cst: MonotonicConstraints = None,
        interaction_cst: Interactions = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self._hold(locals())

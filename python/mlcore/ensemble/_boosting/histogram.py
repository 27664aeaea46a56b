"""The estimators that have scikit-learn's parameters and defaults."""

import copy
import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Self

from mlcore._errors import checked_count, checked_flag, checked_real, invalid, is_int, is_real, warn
from mlcore._evaluation.folds import make_folds
from mlcore._evaluation.units import detect_units
from mlcore._input.pooling import AutoMinRows
from mlcore._input.rows import Folds
from mlcore._model.model import Model
from mlcore.ensemble._boosting.base import (
    BaseBoosting,
    BoostingClassifier,
    BoostingRegressor,
    warn_of_constant_model,
)
from mlcore.ensemble._boosting.params import MIN_CATEGORY_ROWS, resolve
from mlcore.ensemble._boosting.problem import GivenRows, Problem, ReadProblem, given_for_validation
from mlcore.ensemble._boosting.rounds import Scores, Stopping, add_rounds, create_booster
from mlcore.ensemble._boosting.scoring import Judge
from mlcore.tree._estimators import Categorical, ClassWeight, MonotonicConstraints, RandomState
from mlcore.tree._params import checked_min_samples_category, draw_seed

Interactions = str | Sequence[Collection[int | str]] | None
Scoring = str | Callable[..., float] | None

# With early_stopping="auto", a fit of more rows than this may stop early.
MANY_ROWS = 10_000


class BaseHistGradientBoosting(BaseBoosting):
    max_iter: int
    warm_start: bool
    early_stopping: bool | str
    scoring: Scoring
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    min_samples_category: int | str
    _seed: int
    """A warm start uses it again, so that it holds out the same rows."""

    def fit(
        self,
        X: object,
        y: object,
        sample_weight: object = None,
        *,
        X_val: object = None,
        y_val: object = None,
        sample_weight_val: object = None,
    ) -> Self:
        """Boosts the trees. A fit that fails or is interrupted leaves the estimator as it was.

        X is an array, a sparse matrix or a table. Rows whose `sample_weight` is zero are left out.
        Early stopping judges by `X_val` and `y_val` if they are given.
        """
        table = GivenRows(X, y, sample_weight)
        held_out = given_for_validation(X_val, y_val, sample_weight_val)
        return self._fit(partial(Problem.read, self, table), held_out, table)

    def _fit(
        self, read: ReadProblem, held_out: GivenRows | None = None, table: GivenRows | None = None
    ) -> Self:
        """Only a `scoring` other than the loss needs the `table`."""
        verbose = checked_count("verbose", self.verbose, 0)
        earlier, done, seed = self._start()
        least = checked_min_samples_category(
            self.min_samples_category, AutoMinRows(MIN_CATEGORY_ROWS)
        )
        problem = read(lambda _: least, earlier)
        stopping = self._stopping(done, problem.rows.count, held_out is not None)
        folds = self._folds(problem, held_out, stopping, seed)
        params = resolve(vars(self), problem.features, folds.training[0], problem.objective, seed)
        booster, base_scores = create_booster(problem, folds, params, done)

        build_model = partial(problem.model, booster, base_scores=base_scores)

        def set_model(estimator: Self, model: Model, scores: list[Scores]) -> Self:
            return estimator._adopt(model, model.n_trees // problem.objective.n_scores, scores)

        if table and stopping.patience and self.scoring != "loss":
            validated = (held_out or table, folds.validation[0].part) if folds.validation else None
            judge, trial = Judge(self, (table, folds.training[0].part), validated), copy.copy(self)
            stopping = stopping._replace(
                judge=lambda rounds: judge(set_model(trial, build_model(rounds), []))
            )
        elif not problem.targets.classes:
            # The loss of a tiny y could never improve by an absolute `tol`.
            tolerance = self.tol * min(1.0, abs(booster.losses()[0]))
            stopping = stopping._replace(get_tolerance=lambda initial, score: tolerance)
        scores = add_rounds(booster, stopping, done, verbose)
        # An earlier fit that could not stop early has left no scores.
        history = (self._history()[:-1] if earlier else []) or [(math.nan, math.nan)] * done
        model = build_model(len(scores) - 1)
        warn_of_constant_model(model, problem.rows)
        self._seed = seed
        set_model(self, model, history + scores if stopping.patience else [])
        if problem.warm_scores:
            problem.warm_scores.store_scores(self.model_)
        return self

    def _start(self) -> tuple[Model | None, int, int]:
        """The model to add to, its number of rounds, and the seed."""
        if checked_flag("warm_start", self.warm_start) and "model_" in vars(self):
            return self.model_, self.n_iter_, self._seed
        return None, 0, draw_seed(self.random_state, is_random=True)

    def _folds(
        self, problem: Problem, held_out: GivenRows | None, stopping: Stopping, seed: int
    ) -> Folds:
        rows = problem.rows
        if held_out:
            return Folds([rows], [problem.validation_rows(held_out)])
        if not stopping.patience or self.validation_fraction is None:
            return Folds([rows], [])
        fraction = _check_validation_fraction(self.validation_fraction, rows.count)
        units = detect_units(problem.gather_sample(), seed, fraction)
        return make_folds(units, fraction, 1, problem.objective.required_class_count, seed)

    def _stopping(self, done: int, rows: int, has_validation: bool) -> Stopping:
        max_iter = checked_count("max_iter", self.max_iter, 1)
        if max_iter < done:
            raise ValueError(
                f"max_iter={max_iter} must be larger than or equal to n_iter_={done} when "
                "warm_start==True"
            )
        patience = checked_count("n_iter_no_change", self.n_iter_no_change, 1)
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise invalid("scoring", "'loss', a scorer or its name, or None", self.scoring)
        if isinstance(self.early_stopping, str) and self.early_stopping == "auto":
            may_stop = has_validation or rows > MANY_ROWS
        else:
            may_stop = checked_flag("early_stopping", self.early_stopping)
        if has_validation and not may_stop:
            raise ValueError(
                "X_val and y_val are passed to fit while at the same time early_stopping is False."
            )
        tolerance = checked_real("tol", self.tol)
        if max_iter == done:
            warn(
                f"warm_start=True adds no rounds, as max_iter={max_iter} equals n_iter_. To learn "
                "from these rows, raise max_iter or set warm_start=False."
            )
        return Stopping(
            max_iter - done, patience if may_stop else None, lambda initial, score: tolerance
        )

    def _saved_attributes(self) -> dict[str, Any]:
        return super()._saved_attributes() | {"seed": self._seed}

    def _restore(self, model: Model, saved: dict[str, Any]) -> Self:
        self._seed = draw_seed(int(saved["seed"]), is_random=True)
        return super()._restore(model, saved)


def _check_validation_fraction(value: object, row_count: int) -> float:
    if not ((is_int(value) and value >= 1) or (is_real(value) and 0 < value < 1)):
        raise invalid("validation_fraction", "a fraction, a number of rows or None", value)
    if is_int(value) and value >= row_count:
        raise ValueError(f"validation_fraction={value} leaves none of the {row_count} rows to fit")
    return value / row_count if is_int(value) else float(value)


class HistGradientBoostingClassifier(BaseHistGradientBoosting, BoostingClassifier):
    """Gradient-boosted trees for classification, split at the edges of up to `max_bins` bins.

    Parameters have scikit-learn's meanings. Each tree learns from a share `subsample` of the rows.
    `n_jobs` caps the threads, and never changes the model.
    """

    __module__ = "mlcore.ensemble"

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Categorical = "from_dtype",
        monotonic_cst: MonotonicConstraints = None,
        interaction_cst: Interactions = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Scoring = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: RandomState = None,
        class_weight: ClassWeight = None,
        subsample: float = 1.0,
        min_samples_category: int | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._hold(locals())


class HistGradientBoostingRegressor(BaseHistGradientBoosting, BoostingRegressor):
    """Gradient-boosted trees for regression, split at the edges of up to `max_bins` bins.

    Parameters have scikit-learn's meanings. Each tree learns from a share `subsample` of the rows.
    `n_jobs` caps the threads, and never changes the model.
    """

    __module__ = "mlcore.ensemble"

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Categorical = "from_dtype",
        monotonic_cst: MonotonicConstraints = None,
        interaction_cst: Interactions = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Scoring = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: RandomState = None,
        subsample: float = 1.0,
        min_samples_category: int | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self._hold(locals())

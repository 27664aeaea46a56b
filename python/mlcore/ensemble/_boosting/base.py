"""What all the boosted estimators share. They hold parameters and fit a Model."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcore._errors import warn
from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Rows
from mlcore._model.model import Model
from mlcore._model_estimator import ModelClassifier, ModelEstimator, ModelRegressor
from mlcore.ensemble._boosting.problem import ReadProblem
from mlcore.ensemble._boosting.rounds import Scores
from mlcore.ensemble._boosting.summaries import Extremes


def warn_of_constant_model(model: Model, rows: Rows) -> None:
    if model.n_leaves == model.n_trees and (y := Extremes.of(rows)).lowest < y.highest:
        warn(
            "No tree has a split, so the model predicts a constant. There are too few rows for "
            "min_samples_leaf, or no column of X says anything about y."
        )


class BaseBoosting(ModelEstimator):
    random_state: object
    verbose: int
    model_: Model

    def _fit(self, read: ReadProblem) -> Self:
        raise NotImplementedError

    def _adopt(self, model: Model, n_iter: int, scores: list[Scores]) -> Self:
        """`scores` is empty unless the fit could stop early."""
        self.model_, self.n_iter_ = self._with_own_threshold(model), n_iter
        self.n_trees_per_iteration_ = model.n_trees // n_iter
        self.do_early_stopping_ = bool(scores)
        self.train_score_, validation = np.reshape(scores, (-1, 2)).T.copy()
        self.validation_score_ = validation[:0] if np.isnan(validation).all() else validation
        return self._describe_model(model)

    def _history(self) -> list[Scores]:
        validation = self.validation_score_.tolist() or [np.nan] * len(self.train_score_)
        return list(zip(self.train_score_.tolist(), validation, strict=True))

    def _saved_attributes(self) -> dict[str, Any]:
        """What a model file keeps besides the parameters and the trees."""
        return {"n_iter": self.n_iter_, "scores": self._history()}

    def _restore(self, model: Model, saved: dict[str, Any]) -> Self:
        n_iter = int(saved["n_iter"])
        if model.boosting is None or n_iter < 1 or model.n_trees % n_iter:
            raise ValueError("its model is not of its estimator's kind")
        return self._adopt(model, n_iter, [(float(a), float(b)) for a, b in saved["scores"]])

    def _fitted(self) -> Model:
        self._check_fitted("model_")
        return self.model_

    def apply(self, X: object) -> NDArray[np.intp]:
        """The node number of each row's leaf, in a column for each tree."""
        return self._fitted().apply(X, self.n_jobs)

    def staged_predict(self, X: object) -> Iterator[Array]:
        """`predict` after each round."""
        model = self._fitted()
        return (model._predict_from_raw(raw, self.n_jobs) for raw in self._compute_staged_scores(X))

    def _compute_staged_scores(self, X: object) -> Iterator[Floats]:
        """The raw scores after each round."""
        model, size = self._fitted(), self.n_trees_per_iteration_
        raw = model._slice_trees(slice(size)).predict_raw(X, self.n_jobs)
        for start in range(size, model.n_trees, size):
            yield raw.copy()
            raw = model._add_trees(raw, slice(start, start + size), X, self.n_jobs)
        yield raw

    def get_metadata_routing(self) -> Any:
        """The metadata of each method. Since scikit-learn 1.10, `X_val` needs no request."""
        requests = super().get_metadata_routing()  # type: ignore[misc]
        if hasattr(requests.fit, "add_auto_request"):
            requests.fit.add_auto_request("X_val", "y_val", "sample_weight_val")
        return requests

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


class BoostingClassifier(BaseBoosting, ModelClassifier):
    def decision_function(self, X: object) -> Floats:
        """The raw scores: the second class's log odds, or a column for each of more classes."""
        return self._fitted().predict_raw(X, self.n_jobs)

    def staged_decision_function(self, X: object) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return self._compute_staged_scores(X)

    def staged_predict_proba(self, X: object) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        model = self._fitted()
        return (model._apply_link(raw, self.n_jobs) for raw in self._compute_staged_scores(X))


class BoostingRegressor(BaseBoosting, ModelRegressor):
    """A boosted estimator of one number."""

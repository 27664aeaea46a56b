"""What every estimator that fits a `Model` shares."""

import copy
import inspect
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlcore._errors import checked_real
from mlcore._estimator import ClassifierMixin, Estimator, MultiOutputMixin, RegressorMixin
from mlcore._input.arrays import Array, Floats
from mlcore._input.targets import read_classes
from mlcore._model.model import Model
from mlcore.metrics import accuracy_score, r2_score


class ModelEstimator(MultiOutputMixin, Estimator):
    n_jobs: int | None
    _threshold: tuple[float, object] | None = None
    """The arguments of `with_threshold`, which also apply to later fits."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from before a parameter existed gets its default."""
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        vars(self).update(defaults | state)

    def _fitted(self) -> Model:
        raise NotImplementedError

    def _with_own_threshold[AnyModel: Model](self, model: AnyModel) -> AnyModel:
        if self._threshold is None:
            return model
        threshold, pos_label = self._threshold
        return model.with_threshold(threshold, pos_label=pos_label)

    def _describe_model(self, model: Model) -> Self:
        """Sets the attributes that scikit-learn expects of any fitted estimator."""
        self.n_outputs_ = model.n_outputs
        if classes := [labels.copy() for labels in model.classes]:
            self.classes_ = classes[0] if len(classes) == 1 else classes
            self.n_classes_ = model.n_classes[0] if len(classes) == 1 else model.n_classes
        return self._describe_input(model.n_features, model.feature_names)

    def predict(self, X: object) -> Array:
        """Each row's label, or its predicted number. Outputs get a column each."""
        return self._fitted().predict(X, self.n_jobs)

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the decrease in impurity."""
        return self._fitted().feature_importances()

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """A mask of the categorical features, or None if there are none."""
        categories = list(self._fitted().categories)
        return np.isin(np.arange(self.n_features_in_), categories) if categories else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class ModelClassifier(ClassifierMixin, ModelEstimator):
    def with_threshold(self, threshold: float | None, *, pos_label: object = None) -> Self:
        """A copy that predicts the second of two classes where its probability is at least this.

        `pos_label` may name the first class instead. None gives back the likelier class. The copy
        keeps its threshold when it is cloned or fitted again.
        """
        copied = copy.copy(self)
        copied._threshold = (
            None if threshold is None else (checked_real("threshold", threshold, 1), pos_label)
        )
        for name, value in vars(self).items():
            if isinstance(value, Model):
                setattr(copied, name, value.with_threshold(threshold, pos_label=pos_label))
        return copied

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()  # type: ignore[misc]
        if self._threshold:
            clone._threshold = self._threshold
        return clone

    def predict_proba(self, X: object) -> Floats | list[Floats]:
        """Each row's class probabilities, in a list if there are several outputs."""
        return self._fitted().predict_proba(X, self.n_jobs)

    def predict_log_proba(self, X: object) -> Floats | list[Floats]:
        """The logarithm of `predict_proba`: minus infinity where that is zero."""
        fractions = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return (
                [np.log(output) for output in fractions]
                if isinstance(fractions, list)
                else np.log(fractions, out=fractions)
            )

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """The share of rows whose every output is predicted rightly."""
        predicted = self.predict(X)
        if predicted.ndim == 1:
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        classes, codes = read_classes(y, self.n_jobs)
        if codes.shape != predicted.shape:
            raise ValueError(
                f"y has shape {codes.shape}, but the predictions have {predicted.shape}"
            )
        hits = [
            labels[column] == prediction
            for labels, column, prediction in zip(classes, codes.T, predicted.T, strict=True)
        ]
        return accuracy_score(
            np.ones(len(codes), bool), np.all(hits, axis=0), sample_weight=sample_weight
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class ModelRegressor(RegressorMixin, ModelEstimator):
    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """R², averaged over outputs."""
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))

"""Linear models learned by gradient descent."""

import copy
import math
from collections.abc import Callable
from functools import cache
from typing import Any, Self

import numpy as np

from mlcore._descent import descend
from mlcore._errors import checked_count, checked_real, invalid, is_real, warn
from mlcore._estimator import (
    ClassifierMixin,
    ConvergenceWarning,
    DataConversionWarning,
    Estimator,
    RegressorMixin,
)
from mlcore._input.arrays import Array, Floats, as_array, as_columns, check_rows, check_size
from mlcore._input.names import ColumnNames
from mlcore._input.tables import read_matrix
from mlcore._input.targets import read_classes
from mlcore._standardising import Standardised, check_finite, shares_of
from mlcore.information import log_softmax, sigmoid, softmax
from mlcore.metrics import accuracy_score, r2_score

__all__ = ["GradientDescentClassifier", "GradientDescentRegressor"]

Loss = Callable[[Floats], tuple[float, Floats]]
"""Takes an array of outputs by rows, and gives the mean loss and its gradient in each item."""


@cache
def _prepare_blas() -> None:
    """OpenBLAS ends the process if it cannot get its buffer of 32 MB on first use. This raises
    `MemoryError` if there is no room, and otherwise makes OpenBLAS take the buffer now."""
    np.empty(48 << 20, np.uint8)
    square = np.ones((256, 256))
    square @ square


class _GradientDescent(Estimator):
    learning_rate: Any
    max_iter: int
    tol: float
    alpha: float
    coef_: Floats
    intercept_: Any
    _names: tuple[Any, ...]

    def __init__(
        self,
        *,
        learning_rate: float | str = "auto",
        max_iter: int = 10_000,
        tol: float = 1e-6,
        alpha: float = 0.0,
    ) -> None:
        self._hold(locals())

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles have names only if those were strings."""
        names = ColumnNames(tuple(state.get("feature_names_in_", ())) or None)
        vars(self).update({"_names": tuple(names)} | state if "coef_" in state else state)

    def _describe_columns(self, matrix: Array, names: ColumnNames) -> Self:
        # A plain tuple keeps pickles free of private classes.
        self._names = tuple(names)
        return self._describe_input(matrix.shape[1], names.strings)

    def _read(self, X: object, y: object) -> tuple[Array, ColumnNames]:
        self._require_y(y)
        _prepare_blas()
        matrix, names = read_matrix(X)
        check_size(matrix.shape)
        shape = getattr(y, "shape", None) or as_array(y, "y").shape
        if shape[1:] == (1,):
            warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
        elif len(shape) != 1:
            raise ValueError(f"y must have one value for each row, but has shape {shape}")
        check_rows(("X", len(matrix)), ("y", shape[0]))
        return matrix, names

    def _learn(
        self,
        columns: Standardised,
        loss: Loss,
        curvature: float,
        start: Floats,
        learns_offsets: bool,
    ) -> tuple[Floats, Floats, Floats]:
        """Coefficients and intercepts in the user's units, and the objective after each step.

        The loss bends by at most `curvature`. `start` has each output's intercept for zero weights.
        """
        alpha, rate = checked_real("alpha", self.alpha), self.learning_rate
        is_auto = isinstance(rate, str) and rate == "auto"
        if not is_auto and not (is_real(rate) and 0 < rate < math.inf):
            raise invalid("learning_rate", "a positive number or 'auto'", rate)
        sizes, directions = columns.sizes, columns.directions
        steepest = curvature * max(sizes[-1], 1) + alpha
        # Where columns nearly repeat each other the loss is all but flat, and any point would
        # pass for the optimum. Those directions are stretched, unless only rounding bends them.
        is_flat = columns.is_tall & (sizes > 1e-14 * sizes[-1])
        is_flat &= curvature * sizes + alpha < steepest / 1000
        flat = directions[:, is_flat] if is_flat.any() else np.zeros((len(columns.mean), 0))
        stretches = np.sqrt(steepest / 1000 / (curvature * sizes[is_flat] + alpha)) - 1

        def stretched(weights: Floats) -> Floats:
            return np.asarray(weights + weights @ flat * stretches @ flat.T)

        def objective(point: Floats) -> tuple[float, Floats]:
            weights, offsets = stretched(point[:, :-1]), point[:, -1:]
            outputs = weights / columns.scale @ columns.rows.T
            outputs += offsets
            mean, slopes = loss(outputs)
            gradient = stretched(slopes @ columns.rows / columns.scale + alpha * weights)
            by_offset = slopes.sum(axis=1, keepdims=True) * learns_offsets
            return mean + alpha / 2 * np.vdot(weights, weights), np.hstack([gradient, by_offset])

        point, curve, has_converged = descend(
            objective,
            np.column_stack([np.zeros((len(start), len(columns.mean))), start]),
            1 / steepest if is_auto else rate,
            adapts=is_auto,
            max_iter=checked_count("max_iter", self.max_iter, 1),
            tol=checked_real("tol", self.tol),
        )
        if not has_converged:
            warn(
                f"The descent did not converge in max_iter={self.max_iter} steps: raise max_iter, "
                "tol or alpha",
                ConvergenceWarning,
            )
        coefficients = stretched(point[:, :-1]) / columns.scale
        return coefficients, point[:, -1] - coefficients @ columns.mean, curve

    def _check_converged(
        self, columns: Standardised, shares: Floats, errors_of: Callable[[], Floats]
    ) -> None:
        """Along the difference of two nearly equal columns, every slope is below `tol`."""
        if columns.near_duplicates_explain(errors_of, shares, self.alpha):
            warn(
                "The descent did not converge: y depends on a tiny difference between columns that "
                "are nearly equal. Add that difference as a column of its own.",
                ConvergenceWarning,
            )

    def _outputs(self, X: object) -> Floats:
        self._check_fitted("coef_")
        _prepare_blas()
        matrix = read_matrix(X, ColumnNames(*self._names))[0]
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        with np.errstate(invalid="ignore"):
            outputs: Floats = matrix @ self.coef_.T
        # A value that is not finite shows in the outputs, unless BLAS skips it for a zero weight.
        if not (np.isfinite(outputs).all() and self.coef_.all()):
            check_finite(matrix, "X")
        outputs += self.intercept_
        return outputs


class GradientDescentRegressor(RegressorMixin, _GradientDescent):
    """Learns y = ax + b. The objective is the mean squared error, plus `alpha / 2` times the
    squared weights of the standardised columns.

    `learning_rate` is the step in standardised units. "auto" starts from one that is safe, and
    lengthens it where the loss is flat. The descent stops once no slope exceeds `tol`.
    """

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Sets `coef_`, `intercept_`, `loss_curve_` and `n_iter_`. X must be finite."""
        matrix, names = self._read(X, y)
        shares = shares_of(sample_weight, len(matrix))
        columns, target = (
            Standardised(matrix, shares, "X"),
            Standardised(as_columns(y, "y"), shares, "y"),
        )
        goal, stand_ins, weights = target.rows[:, 0] / target.scale, copy.copy(columns), shares
        if columns.is_tall:
            # Squared error sees only second moments, so a few rows that have the same stand in.
            cross = (shares * goal) @ columns.rows / columns.scale
            moments = np.block([[columns.gram, cross[:, np.newaxis]], [cross, target.gram[0, 0]]])
            sizes, directions = np.linalg.eigh(moments)
            stand_ins.rows, goal = directions[:-1].T * columns.scale, directions[-1]
            weights = sizes.clip(0)

        def loss(outputs: Floats) -> tuple[float, Floats]:
            slopes = weights * (errors := outputs - goal)
            return np.vdot(slopes, errors), 2 * slopes

        coefficients, intercepts, curve = self._learn(stand_ins, loss, 2, np.zeros(1), False)
        self._check_converged(
            columns, shares, lambda: columns.rows @ coefficients.T - target.rows / target.scale
        )
        self.coef_ = coefficients[0] * target.scale
        self.intercept_ = float(intercepts[0] * target.scale[0] + target.mean[0])
        self.loss_curve_, self.n_iter_ = curve * target.scale**2, len(curve)
        return self._describe_columns(matrix, names)

    def predict(self, X: object) -> Floats:
        """`X @ coef_ + intercept_`."""
        return self._outputs(X)

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """R²."""
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))


class GradientDescentClassifier(ClassifierMixin, _GradientDescent):
    """Learns logits: one for two classes, or else one for each. The objective is the mean cross
    entropy in nats, plus `alpha / 2` times the squared weights of the standardised columns.

    The other parameters are those of `GradientDescentRegressor`.
    """

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Sets `coef_`, `intercept_`, `loss_curve_` and `n_iter_`. X must be finite."""
        matrix, names = self._read(X, y)
        shares = shares_of(sample_weight, len(matrix))
        (classes,), codes = read_classes(y, None)
        labels = codes[:, 0].astype(np.intp)
        priors = np.bincount(labels, shares)
        if np.count_nonzero(priors) < 2:
            raise ValueError("y must have at least two classes with weight, but has one class")
        start = np.log(priors.clip(1e-300))
        if len(classes) == 2:
            loss, curvature, start = _binary_loss(labels, shares), 1 / 4, np.diff(start)
        else:
            loss, curvature, start = _softmax_loss(labels, shares), 1 / 2, start - start.mean()
        columns = Standardised(matrix, shares, "X")
        coefficients, intercepts, curve = self._learn(columns, loss, curvature, start, True)

        def errors_of() -> Floats:
            logits = _for_each_class(matrix @ coefficients.T + intercepts)
            return np.asarray(softmax(logits) - (codes == np.arange(len(classes))))

        self._check_converged(columns, shares, errors_of)
        self.coef_, self.intercept_, self.loss_curve_ = coefficients, intercepts, curve
        self.classes_, self.n_iter_ = classes, len(self.loss_curve_)
        return self._describe_columns(matrix, names)

    def decision_function(self, X: object) -> Floats:
        """The logits. With two classes, just that of the second."""
        logits = self._outputs(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict(self, X: object) -> Array:
        """Each row's likeliest label."""
        logits = self.decision_function(X)
        likeliest = (logits > 0).view(np.uint8) if logits.ndim == 1 else logits.argmax(axis=1)
        return np.asarray(self.classes_.take(likeliest))

    def predict_proba(self, X: object) -> Floats:
        """Each row's probability of each of `classes_`."""
        return np.asarray(softmax(_for_each_class(self._outputs(X))))

    def predict_log_proba(self, X: object) -> Floats:
        """The natural logarithm of `predict_proba`."""
        return np.asarray(log_softmax(_for_each_class(self._outputs(X))))

    def score(self, X: object, y: object, sample_weight: object = None) -> float:
        """Accuracy."""
        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)


def _for_each_class(logits: Floats) -> Floats:
    return logits if logits.shape[1] > 1 else np.hstack([np.zeros_like(logits), logits])


def _binary_loss(labels: Array, shares: Floats) -> Loss:
    signs = 2.0 * labels - 1
    pulls = -signs * shares

    def loss(logits: Floats) -> tuple[float, Floats]:
        margins = np.multiply(logits[0], signs, out=logits[0])
        right = sigmoid(margins)
        # Far on the wrong side the probability underflows, but its logarithm is then the margin.
        logs = np.log(right, out=margins, where=margins > -700)
        return -(shares @ logs), ((1 - right) * pulls)[np.newaxis]

    return loss


def _softmax_loss(labels: Array, shares: Floats) -> Loss:
    cells = np.arange(len(labels)), labels

    def loss(logits: Floats) -> tuple[float, Floats]:
        slopes = softmax(logits.T)
        right = slopes[cells]
        logs = np.log(right) if right.min() > 1e-300 else log_softmax(logits.T)[cells]
        slopes[cells] = right - 1
        slopes *= shares[:, np.newaxis]
        return -(shares @ logs), slopes.T

    return loss

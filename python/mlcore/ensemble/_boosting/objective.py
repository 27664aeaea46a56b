"""The losses: which targets they take, where their scores start, and what their scores mean."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlcore._errors import check_choice, invalid, is_real
from mlcore._input.arrays import Array
from mlcore._input.rows import Rows
from mlcore._input.targets import CLASS_LOSSES, NUMBER_LOSSES
from mlcore._model.boosting import Boosting, Link
from mlcore.ensemble._boosting.summaries import Extremes, class_shares, mean_target, sample

# A class without any weight starts at this probability.
LEAST_PRIOR = 1e-15
POISSON_TARGETS = "loss='poisson' requires non-negative y and sum(y) > 0."


class Objective(NamedTuple):
    loss: str
    quantile: float
    n_classes: int
    """Zero for regression."""

    @classmethod
    def of(cls, estimator: Any, classes: list[Array]) -> Objective:
        loss, quantile = estimator.loss, getattr(estimator, "quantile", None)
        check_choice("loss", loss, CLASS_LOSSES if classes else NUMBER_LOSSES)
        is_valid = is_real(quantile) and 0 < quantile < 1
        if not is_valid and (loss == "quantile" or quantile is not None):
            raise invalid("quantile", "between 0 and 1, as loss='quantile' needs", quantile)
        quantile = float(quantile or 0) if loss == "quantile" else 0.5
        return cls(loss, quantile, len(classes[0]) if classes else 0)

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def required_class_count(self) -> int:
        """The classes that every fold must train on. For the Poisson loss, zero and the rest."""
        return 2 if self.loss == "poisson" else self.n_classes

    @property
    def has_quantile_leaves(self) -> bool:
        return self.loss in ("absolute_error", "quantile")

    @property
    def link(self) -> Link:
        if self.n_classes:
            return "sigmoid" if self.n_classes == 2 else "softmax"
        return "exp" if self.loss in ("poisson", "gamma") else "identity"

    def for_core(self) -> object:
        return {"quantile": self.quantile} if self.loss == "quantile" else self.loss

    def check(self, rows: Rows) -> Extremes:
        lowest, highest, _ = extremes = Extremes.of(rows)
        if not (math.isfinite(lowest) and math.isfinite(highest)):
            raise ValueError("y contains NaN or infinity")
        if self.loss == "poisson" and lowest < 0:
            raise ValueError(POISSON_TARGETS)
        if self.loss == "gamma" and lowest <= 0:
            raise ValueError("loss='gamma' requires strictly positive y.")
        return extremes

    def check_training(self, rows: Rows) -> None:
        lowest, highest, _ = self.check(rows)
        if self.loss == "poisson" and not highest:
            raise ValueError(POISSON_TARGETS)
        if self.loss == "squared_error" and 0 < highest - lowest < 1e-150:
            raise ValueError("y is too small, and its loss underflows. Multiply it by a constant")

    def base_scores(self, rows: Rows, fallback: Rows | None = None) -> tuple[float, ...]:
        """The best constant prediction, as raw scores. A quantile is that of a sample.

        `fallback` replaces rows that lack a class, or whose Poisson targets are all zero.
        """
        if self.has_quantile_leaves:
            y, weights = sample(rows)
            method: Any = "averaged_inverted_cdf" if weights is None else "inverted_cdf"
            weights = None if weights is None else weights / weights.max()
            return (float(np.quantile(y, self.quantile, method=method, weights=weights)),)
        if not self.n_classes:
            extremes = Extremes.of(rows)
            if fallback and self.loss == "poisson" and not extremes.highest:
                return self.base_scores(fallback)
            mean = mean_target(rows, extremes)
            return (math.log(max(mean, 1e-300)) if self.link == "exp" else mean,)
        shares = class_shares(rows, Extremes.of(rows), self.n_classes)
        if fallback and not shares.all():
            return self.base_scores(fallback)
        logs = [math.log(max(share, LEAST_PRIOR)) for share in shares]
        if self.n_classes == 2:
            return (logs[1] - logs[0],)
        centre = math.fsum(logs) / len(logs)
        return tuple(log - centre for log in logs)

    def boosting(self, base_scores: tuple[float, ...], trees: int) -> Boosting:
        """For trees that take the scores in turn."""
        tree_scores = tuple(range(self.n_scores)) * (trees // self.n_scores)
        n_classes = (self.n_classes,) if self.n_classes else ()
        return Boosting(base_scores, tree_scores, n_classes, self.link)

"""Reading what a boosted model is to be fitted to."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._errors import checked_n_jobs, warn
from mlcore._estimator import DataConversionWarning
from mlcore._evaluation.sample import Sample
from mlcore._input.arrays import Array, Floats
from mlcore._input.groups import read_group_indices
from mlcore._input.pooling import MinRows
from mlcore._input.rows import LocalRows, Part, Rows
from mlcore._input.schema import CoreInput
from mlcore._input.targets import Targets, read_targets
from mlcore._input.training import Input, read_for_fitting
from mlcore._model.model import Model
from mlcore.ensemble._boosting.objective import Objective
from mlcore.ensemble._boosting.warm_scores import WarmScores
from mlcore.ensemble._warm_start import REMEDY, align_features, align_targets, with_classes


class GivenRows(NamedTuple):
    """Rows as the caller gave them."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any = None


def given_for_validation(
    X_val: object, y_val: object, sample_weight_val: object
) -> GivenRows | None:
    given = {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
    if not (names := [name for name, value in given.items() if value is not None]):
        return None
    for name in ("X_val", "y_val"):
        if name not in names:
            raise ValueError(f"{names[0]} is provided, but {name} was not provided.")
    return GivenRows(X_val, y_val, sample_weight_val)


class Problem(NamedTuple):
    features: Input
    targets: Targets
    objective: Objective
    rows: Rows
    earlier: Model | None
    """The model that a warm start adds to."""
    n_jobs: int | None
    warm_scores: WarmScores | None = None

    @classmethod
    def read(
        cls,
        estimator: Any,
        table: GivenRows,
        min_category_rows: Callable[[Objective], MinRows],
        earlier: Model | None = None,
    ) -> Problem:
        estimator._require_y(table.y)
        n_jobs = checked_n_jobs(estimator.n_jobs)
        class_weight = getattr(estimator, "class_weight", None)
        criterion = criterion_of(estimator)
        targets = read_targets(table.y, criterion, table.sample_weight, class_weight, n_jobs)
        if len(getattr(table.y, "shape", ())) == 2 and targets.y.shape[1] == 1:
            warn(
                "A column-vector y was passed when a 1d array was expected. Please use y.ravel().",
                DataConversionWarning,
            )
        categorical = estimator.categorical_features
        least = min_category_rows(Objective.of(estimator, targets.classes))
        features = read_for_fitting(table.X, categorical, least, targets, n_jobs)
        if earlier:
            features = align_features(table.X, features, earlier, n_jobs)
            targets = align_targets(targets, earlier)
        objective = Objective.of(estimator, targets.classes)
        if earlier and earlier.boosting and earlier.boosting.link != objective.link:
            raise ValueError(f"loss={objective.loss!r} cannot continue the earlier fit. {REMEDY}")
        warm_scores = WarmScores(earlier, n_jobs) if earlier else None
        scores = warm_scores.compute_scores(table.X, features.x) if warm_scores else None
        rows = _rows_with_weight(
            features.x, targets, scores, read_group_indices(table.groups, len(targets.y))
        )
        objective.check_training(rows)
        return cls(features, targets, objective, rows, earlier, n_jobs, warm_scores)

    def gather_sample(self) -> Sample:
        return Sample(self.rows, self.features.schema, bool(self.targets.classes), self.n_jobs)

    def validation_rows(self, table: GivenRows) -> Rows:
        schema, n_jobs = self.features.schema, self.n_jobs
        try:
            x = schema.read(table.X, range(schema.n_features), n_jobs)
            targets = read_targets(
                table.y, self.targets.criterion, table.sample_weight, None, n_jobs
            )
            if not len(targets.y):
                raise ValueError("there are no rows")
            targets = with_classes(targets, self.targets.classes, ("y_val", "y"))
            if (by_class := self._class_weights()) is not None:
                weights = by_class[targets.y[:, 0]]
                given = targets.weights
                targets = targets._replace(weights=weights if given is None else weights * given)
            scores = self.warm_scores.compute_scores(table.X, x) if self.warm_scores else None
            rows = _rows_with_weight(x, targets, scores)
            self.objective.check(rows)
        except ValueError as error:
            raise ValueError(f"Cannot validate on X_val and y_val: {error}") from error
        return rows

    def _class_weights(self) -> Floats | None:
        """What `class_weight` came to in the training rows."""
        weights, given = self.targets.weights, self.targets.sample_weight
        if weights is None or weights is given:
            return None
        rows = slice(None) if given is None else given > 0
        by_class = np.ones(self.objective.n_classes)
        by_class[self.targets.y[rows, 0]] = weights[rows] / (1 if given is None else given[rows])
        return by_class

    def model(self, booster: _core.Booster, rounds: int, base_scores: Sequence[float]) -> Model:
        """The earlier trees, if any, and those of the booster's first `rounds`."""
        parts = [self.earlier._nodes] if self.earlier else []
        if rounds or not parts:
            parts.append(booster.trees(rounds))
        trees = _core.Ensemble(parts)
        if self.earlier and self.earlier.boosting:
            base_scores = self.earlier.boosting.base_scores
        boosting = self.objective.boosting(tuple(base_scores), len(trees))
        return Model(trees, self.targets.classes, self.features.schema, boosting)


ReadProblem = Callable[[Callable[[Objective], MinRows], Any], Problem]
"""As `Problem.read`, without its first two arguments."""


def criterion_of(estimator: Any) -> str:
    """For `read_targets`."""
    return "gini" if hasattr(estimator, "predict_proba") else "squared_error"


def _rows_with_weight(
    x: CoreInput, targets: Targets, scores: Floats | None, groups: Array | None = None
) -> Rows:
    if targets.weights is not None:
        _core.check_weights(targets.weights)
    return LocalRows(Part.with_weight(x, targets, scores, groups))

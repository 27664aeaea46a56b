"""Choosing a tree's size, and judging a model on rows that it has not seen."""

import copy
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlcore import metrics, tree
from mlcore._input.arrays import Array, Floats
from mlcore._model.model import Model
from mlcore.cli._holdout import Split
from mlcore.cli._thresholds import Decision, described

FEWEST_ROWS_TO_CHOOSE = 20


class Trials(NamedTuple):
    """The models of a split's folds. Their results are pooled over the rows that each held out."""

    models: list[Any]
    split: Split

    def list_rows(self) -> tuple[Array, Floats]:
        """The indices of the held-out rows, and their weights."""
        weights = np.array([validation for _, validation in self.split.folds])
        return np.nonzero(weights)[1], weights[weights > 0]

    def predict_rows(self, method: str, X: Any) -> Array:
        pairs = zip(self.models, self.split.folds, strict=True)
        return np.concatenate(
            [getattr(model, method)(X.filter(weights > 0)) for model, (_, weights) in pairs]
        )


def fit_with_trial(
    model: Any, split: Split, chooses_size: bool, decision: Decision | None
) -> tuple[Any, list[str]]:
    """The model of all rows, and what to say of it. Held-out rows choose only a threshold."""
    lines, tuning, X = [], "", split.rows.X
    training_weights = [training for training, _ in split.folds]
    if np.count_nonzero(training_weights[0]) < FEWEST_ROWS_TO_CHOOSE:
        if chooses_size and model.ccp_alpha != "cv":
            lines.append("Too few rows to cross-validate, so the tree is not pruned")
        chooses_size = False
    if decision:
        decision.check(split.validation_weights)
    trials = Trials([], split)
    # The final fit gives the warnings that matter.
    with warnings.catch_warnings(action="ignore"):
        if chooses_size:
            fit_first = partial(split.fit_estimator, weights=training_weights[0])
            model = _fit_best_leaf_size(
                model.set_params(ccp_alpha="cv"), fit_first, split.row_count
            )
            trials.models.append(model)
        if is_validated := split.validation_weights.any():
            for weights in training_weights[len(trials.models) :]:
                trials.models.append(split.fit_estimator(copy.copy(model), weights))
        if decision:
            threshold = decision.threshold
            if isinstance(threshold, str):
                probabilities = trials.predict_rows("predict_proba", X)
                threshold, tuning = decision.tune_threshold(*trials.list_rows(), probabilities)
            label = decision.classes[decision.positive]
            model, *trials.models[:] = (
                each.with_threshold(threshold, pos_label=label) for each in [model, *trials.models]
            )
        if is_validated:
            lines += [f"Split: {split.description}", *_compare_with_constant(trials)]
    split.fit_estimator(model, split.rows.weights)
    lines[:0] = [line + tuning for line in described(Model.of(model))]
    if chooses_size:
        chosen = f"--min-samples-leaf {model.min_samples_leaf} --ccp-alpha {model.ccp_alpha_:.6g}"
        lines.insert(0, f"Chosen by cross-validation: {chosen}")
    return model, lines


def _fit_best_leaf_size(model: Any, fit_trial: Callable[[Any], Any], row_count: int) -> Any:
    """Large leaves are quick to fit, so the search starts there and ends once the error rises."""
    fits, errors = {}, dict[int, float]()

    def fit(leaf_size: int) -> float:
        fits[leaf_size] = fit_trial(copy.copy(model).set_params(min_samples_leaf=leaf_size))
        return errors.setdefault(leaf_size, fits[leaf_size].ccp_curve_.errors.min())

    for power in reversed(range(int(math.log(2 * math.sqrt(row_count), 4)) + 1)):
        if fit(4**power) > 1.01 * min(errors.values()):
            break
    best, second = sorted(errors, key=errors.__getitem__)[:2]
    if (between := math.isqrt(best * second)) not in errors:
        fit(between)
    return fits[min(errors, key=errors.__getitem__)]


def _compare_with_constant(trials: Trials) -> list[str]:
    """The constant is fitted on the same rows as each trial's model."""
    (model, *others), (X, y, _) = trials.models, trials.split.rows
    noun = {"mean": "forest", "sum": "boosted model", None: "tree"}[Model.of(model).combination]
    stump = (
        tree.DecisionTreeClassifier()
        if hasattr(model, "classes_")
        else tree.DecisionTreeRegressor()
    )
    # The constant is a median where the model predicts one.
    if "absolute_error" in (getattr(model, "criterion", None), getattr(model, "loss", None)):
        stump.criterion = "absolute_error"
    zeros = pa.table({"zero": np.zeros(len(y))})
    roots = [copy.copy(stump).fit(zeros, y, training) for training, _ in trials.split.folds]
    source = f"in {len(trials.models)} folds, each with" if others else "with"
    scores, row_count = _format_scores(trials, X), np.count_nonzero(trials.split.validation_weights)
    return [
        f"Held out: {scores} on {row_count:,} rows, {source} a {noun} from the rest",
        f"Constant: {_format_scores(trials._replace(models=roots), zeros)}",
    ]


def _format_scores(trials: Trials, X: Any) -> str:
    (rows, weights), model = trials.list_rows(), trials.models[0]
    truth = trials.split.rows.y.take(rows)
    pair, options = (
        (truth, trials.predict_rows("predict", X)),
        dict[str, Any](sample_weight=weights),
    )
    if not hasattr(model, "classes_"):
        return (
            f"R2 {metrics.r2_score(*pair, **options):.3f}, "
            f"RMSE {metrics.root_mean_squared_error(*pair, **options):.6g}, "
            f"MAE {metrics.mean_absolute_error(*pair, **options):.6g}"
        )
    matrix = metrics.ConfusionMatrix().update(*pair, **options)
    f1 = matrix.f1(average="macro", zero_division=0)
    scores = f"accuracy {matrix.accuracy():.3f}, macro F1 {f1:.3f}"
    if len(model.classes_) != 2 or np.count_nonzero(matrix.matrix.sum(axis=1)) != 2:
        return scores
    auc = metrics.roc_auc_score(truth, trials.predict_rows("predict_proba", X)[:, 1], **options)
    return f"{scores}, ROC AUC {auc:.3f}"

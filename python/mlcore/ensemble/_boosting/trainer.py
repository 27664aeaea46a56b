"""The steps of a `BoostedTrees*` fit, after its parameters and its validation are chosen."""

from typing import Any, NamedTuple

import numpy as np

from mlcore._input.rows import Folds
from mlcore._model.model import Model
from mlcore.ensemble._boosting import defaults, identifiers
from mlcore.ensemble._boosting.outliers import clip_outliers
from mlcore.ensemble._boosting.problem import Problem
from mlcore.ensemble._boosting.rounds import Scores, add_rounds, create_booster
from mlcore.ensemble._boosting.summaries import sample
from mlcore.ensemble._boosting.target_encoding import TargetEncoder
from mlcore.ensemble._boosting.validation import Validation

# Columns of up to this many categories are always split by sets.
MAX_SMALL_CARDINALITY = 10
# Larger columns are target-encoded if their categories have fewer rows each than the second limit.
# A trial decides for those with less information than the first, in rows of a balanced target.
MAX_ENCODED_INFORMATION, MIN_SET_ROW_COUNT = 500, 5
TRIAL_LEARNING_RATE, MAX_TRIAL_ROUNDS = 0.3, 100
# Outliers keep their targets if the model predicts at least this fraction of their excess loss.
MIN_EXPLAINED_FRACTION = 0.2


class Fit(NamedTuple):
    model: Model
    scores: list[Scores]
    """Empty if there were no validation rows."""
    round_count: int

    @property
    def gain(self) -> float:
        """How far the validation loss fell."""
        return self.scores[-1][1] - self.scores[0][1] if self.scores else 0.0

    def replace_model(self, model: Model, round_count: int) -> Fit:
        """The rounds that were not validated repeat the last scores."""
        return Fit(
            model, self.scores + self.scores[-1:] * (round_count - self.round_count), round_count
        )


class Trainer(NamedTuple):
    problem: Problem
    given: dict[str, Any]
    """The estimator's parameters, with a value for each "auto"."""
    seed: int
    verbose: int
    is_time_series: bool

    def fit(self, validation: Validation) -> Fit:
        objective = self.problem.objective
        if (
            objective.n_classes
            or objective.has_quantile_leaves
            or not (validation.fraction or validation.given_rows)
        ):
            return self._fit_targets(validation)
        clipped_validation = validation.transform_rows(clip_outliers)
        if clipped_validation == validation:
            return self._fit_targets(validation)
        raw, clipped = self._fit_targets(validation), self._fit_targets(clipped_validation)
        if not raw.scores:
            return raw
        excess = abs(clipped.scores[0][1] - raw.scores[0][1])
        return raw if raw.gain > clipped.gain + MIN_EXPLAINED_FRACTION * excess else clipped

    def _fit_targets(self, validation: Validation) -> Fit:
        rows = validation.units.rows
        encoders = [
            TargetEncoder(self.problem.features, rows, columns)
            for columns in self._list_encodings(validation)
        ]
        encoder = encoders[0] if len(encoders) == 1 else self._select_encoder(encoders, validation)
        return self._fit_with_fallback(encoder, validation)

    def _list_encodings(self, validation: Validation) -> list[tuple[int, ...]]:
        """The candidate sets of columns to encode by their target."""
        X, objective, rows = self.problem.features, self.problem.objective, self.problem.rows
        # One order cannot serve several scores, and an aggregated row is its category's whole mean.
        if objective.n_scores > 1 or X.counts is not None or validation.units.kind == "counts":
            return [()]
        sizes = {index: len(X.schema[index].categories or ()) for index in X.min_category_rows}
        sizes = {index: size for index, size in sizes.items() if size > MAX_SMALL_CARDINALITY}
        if not sizes:
            return [()]
        y = sample(rows)[0]
        information = rows.count * min(1.0, 2 * float(np.mean(y != np.median(y))))
        limits = information / MAX_ENCODED_INFORMATION, rows.count / MIN_SET_ROW_COUNT
        encodings = (
            tuple(index for index, size in sizes.items() if size > limit) for limit in limits
        )
        # A lone column has no interactions that an order could hide.
        return list(dict.fromkeys(encodings))[: 1 if X.shape[1] == 1 else None]

    def _select_encoder(
        self, encoders: list[TargetEncoder], validation: Validation
    ) -> TargetEncoder:
        """An order fits less of the categories' noise than sets do, but hides their interactions.
        A short fit with each encoder decides."""
        max_iter = min(self.given["max_iter"], MAX_TRIAL_ROUNDS)
        settings = {"learning_rate": TRIAL_LEARNING_RATE, "max_iter": max_iter}
        trial = self._replace(given=self.given | settings, verbose=0)
        fold_count = 4 if self.problem.rows.count < 20_000 else 1
        folds = validation._replace(fraction=0.25).make_folds(
            1 if validation.given_rows else fold_count
        )
        return max(encoders, key=lambda encoder: trial._boost_folds(encoder, folds).gain)

    def _fit_with_fallback(self, encoder: TargetEncoder, validation: Validation) -> Fit:
        folds = validation.make_folds(self.given["n_folds"])
        fit = self._boost_folds(encoder, folds)
        if validation.is_forward and fit.scores:
            fit = self._refit_on_all_rows(encoder, validation, folds, fit)
        column = identifiers.find_dominant_identifier(fit.model, validation.units.rows)
        if column is None:
            return fit
        hidden = grouped = identifiers.hide_column(validation, column)
        if validation.is_automatic:
            by_column = identifiers.group_by_column(validation, column, fit.model.schema)
            grouped = identifiers.hide_column(by_column, column)
        fallback = self._fit_with_fallback(encoder, grouped)
        if fit.scores and fallback.gain >= fit.gain:
            # The column may be noise. Only gains on the same folds can show that.
            rival = fallback if grouped is hidden else self._fit_with_fallback(encoder, hidden)
            if rival.gain >= fit.gain:
                return rival
        merged = identifiers.merge_models(fit.model, fallback.model, column)
        return fit.replace_model(merged, max(fit.round_count, fallback.round_count))

    def _refit_on_all_rows(
        self, encoder: TargetEncoder, validation: Validation, folds: Folds, validated: Fit
    ) -> Fit:
        """On all rows, which support proportionally more rounds than a fold's training rows.

        No forward fold can learn a change that only the newest rows show, so blocked folds may
        call for more rounds still.
        """
        rows = validation.units.rows
        ratio = rows.count * len(folds.training) / sum(each.count for each in folds.training)
        round_count = min(round(validated.round_count * ratio), self.given["max_iter"])
        if (blocked := validation.make_blocked_folds(self.given["n_folds"])).validation:
            round_count = max(round_count, self._boost_folds(encoder, blocked).round_count)
        final = self._replace(given=self.given | {"max_iter": round_count})
        model = final._boost_folds(encoder, Folds([rows] * self.given["n_folds"], [])).model
        return validated.replace_model(model, round_count)

    def _boost_folds(self, encoder: TargetEncoder, folds: Folds) -> Fit:
        problem = self.problem._replace(features=encoder.features)
        params = defaults.resolve_params(problem, self.given, self.seed, self.is_time_series)
        booster, base_scores = create_booster(problem, encoder.encode_folds(folds), params)
        stopping = defaults.create_stopping(
            self.given["max_iter"], params, problem.objective, folds
        )
        scores = add_rounds(booster, stopping, 0, self.verbose)
        model = problem.model(booster, len(scores) - 1, base_scores)
        return Fit(model, scores if folds.validation else [], len(scores) - 1)

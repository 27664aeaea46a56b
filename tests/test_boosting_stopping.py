"""Early stopping, warm starts, and what a fit reports."""

import numpy as np
import pandas as pd
import pytest
from mlcore.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from test_boosting import TASKS, estimator, problem, raw_scores


def test_the_model_keeps_the_best_round_and_not_the_last():
    X, y = problem("squared_error")
    judged = []

    def scorer(model, X, y):
        judged.append(model.n_iter_)
        return -abs((len(judged) - 1) // 2 - 7)

    model = HistGradientBoostingRegressor(early_stopping=True, scoring=scorer).fit(X, y)
    assert (max(judged), model.n_iter_, model.model_.n_trees) == (17, 7, 7)
    assert model.validation_score_.tolist() == list(range(-7, 1))


def test_it_stops_at_the_least_validation_loss():
    X, y = problem("squared_error", 800)
    params = {"learning_rate": 0.5, "min_samples_leaf": 2}
    full = HistGradientBoostingRegressor(**params).fit(X[:400], y[:400])
    errors = [np.mean((each - y[400:]) ** 2) for each in full.staged_predict(X[400:])]
    stopped = clone(full).fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    assert stopped.n_iter_ == np.argmin(errors) + 1 < 50
    assert stopped.validation_score_[-1] == pytest.approx(-min(errors) / 2)


def test_a_named_scorer_sees_the_rows_as_they_were_given():
    X, y = problem("two classes", 900)
    X, y = pd.DataFrame({"a": X[:, 0], "b": X[:, 2].astype(str)}), np.array(["no", "yes"])[y]
    model = HistGradientBoostingClassifier(scoring="roc_auc", n_iter_no_change=3)
    model.fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:])
    assert model.validation_score_[0] == 0.5
    assert model.validation_score_[-1] == roc_auc_score(y[600:], model.decision_function(X[600:]))


def test_a_tiny_y_does_not_stop_at_once():
    X, y = problem("squared_error", 2000)
    model = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
    assert model.fit(X, y * 2.0**-30).n_iter_ == clone(model).fit(X, y).n_iter_ > 20


@pytest.mark.parametrize("task", [*TASKS, "absolute_error"])
@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_warm_start_equals_one_fit(task, early_stopping):
    X, y = problem(task, 2000)
    params = {"subsample": 0.7, "max_features": 0.6, "early_stopping": early_stopping}
    whole = estimator(task, max_iter=9, random_state=3, **params).fit(X, y)
    warm = clone(whole).set_params(max_iter=4, warm_start=True).fit(X, y)
    warm.set_params(max_iter=9).fit(X, y)
    assert_array_equal(raw_scores(warm, X), raw_scores(whole, X))
    assert_array_equal(warm.validation_score_, whole.validation_score_)
    with pytest.raises(ValueError, match="max_iter=8 must be larger"):
        warm.set_params(max_iter=8).fit(X, y)


@pytest.mark.parametrize("task", TASKS)
def test_each_stage_is_the_model_of_so_many_rounds(task):
    X, y = problem(task)
    model = estimator(task, max_iter=4).fit(X, y)
    for method in ["predict", "predict_proba", "decision_function"][: 1 + 2 * ("cl" in task)]:
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 4
        for rounds in (2, 4):
            shorter = clone(model).set_params(max_iter=rounds).fit(X, y)
            assert_allclose(stages[rounds - 1], getattr(shorter, method)(X), rtol=1e-12)


def test_validation_rows_take_the_class_weights_of_training():
    X, y = problem("four classes", 900)
    held = (np.arange(900) >= 600) & (y < 3)
    model = HistGradientBoostingClassifier(max_iter=3, class_weight={0: 2, 3: 5})
    model.fit(X[:600], y[:600], X_val=X[held], y_val=y[held])
    chances, weights = model.predict_proba(X[held]), 1 + (y[held] == 0)
    expected = log_loss(y[held], chances, sample_weight=weights, labels=range(4))
    assert model.validation_score_[-1] == pytest.approx(-expected)


def test_rounds_from_before_early_stopping_have_no_scores():
    X, y = problem("squared_error", 2000)
    model = HistGradientBoostingRegressor(max_iter=3, warm_start=True).fit(X, y)
    model.set_params(max_iter=5, early_stopping=True).fit(X, y)
    assert np.isnan(model.validation_score_).tolist() == [True] * 3 + [False] * 3


def test_verbose_shows_the_round_and_the_validation_loss(capsys):
    X, y = problem("two classes")
    model = HistGradientBoostingClassifier(max_iter=3, early_stopping=True, verbose=2).fit(X, y)
    lines = capsys.readouterr().err.splitlines()
    assert [line.split(":")[0] for line in lines] == ["Round 1", "Round 2", "Round 3"]
    assert f"validation loss {-model.validation_score_[1]:.5g}" in lines[0]


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"learning_rate": 0}, {}, "'learning_rate' parameter"),
        ({"max_bins": 256}, {}, "'max_bins' parameter"),
        ({"subsample": 1.5}, {}, "'subsample' parameter"),
        ({"loss": "quantile"}, {}, "'quantile' parameter"),
        ({"loss": "gamma"}, {}, "strictly positive y"),
        ({"loss": "poisson"}, {}, "non-negative y"),
        ({"interaction_cst": [[0, 4]]}, {}, "indices below 4"),
        ({"interaction_cst": [0, 1]}, {}, "list of sets"),
        ({"early_stopping": True, "validation_fraction": 400}, {}, "leaves none of the 400"),
        ({}, {"X_val": np.ones((2, 4))}, "y_val was not provided"),
        ({}, {"X_val": np.ones((2, 3)), "y_val": [0, 1]}, "X_val has 3 features"),
        ({}, {"X_val": np.ones((2, 4)), "y_val": [0, np.nan]}, "y_val: y contains NaN"),
        ({}, {"X_val": np.ones((0, 4)), "y_val": []}, "Cannot validate on X_val"),
        ({}, {"sample_weight_val": [1]}, "sample_weight_val is provided, but X_val"),
        ({}, {"y": np.arange(400) * 1e-200}, "y is too small"),
        ({}, {"y": np.arange(400) * 1e200}, "y is too large"),
        ({}, {"y": np.ones((400, 2))}, "y should be a 1d array"),
        ({}, {"sample_weight": -np.ones(400)}, "not negative"),
    ],
)
def test_bad_input_is_named(params, arguments, message):
    X, y = problem("squared_error")
    with pytest.raises(ValueError, match=message):
        HistGradientBoostingRegressor(**params).fit(**{"X": X, "y": y} | arguments)

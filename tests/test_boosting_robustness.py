"""Boosting with outliers, skewed targets, rare events and small categories."""

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from mlcore.ensemble import (
    BoostedTreesClassifier,
    BoostedTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from mlcore.inspection import shap_values
from numpy.testing import assert_array_equal
from sklearn import metrics

REGRESSORS = [BoostedTreesRegressor, HistGradientBoostingRegressor]


def generate_regression(row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    return X, X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=row_count)


def fit_regressor(X, y, loss="squared_error", **params):
    return BoostedTreesRegressor(loss, random_state=0, **params).fit(X, y)


@pytest.mark.parametrize(
    ("loss", "outlier"),
    [("absolute_error", 999_999), ("squared_error", 1000), ("squared_error", -1e9)],
)
def test_one_outlier_changes_little(loss, outlier):
    (X, y), (X_test, y_test) = generate_regression(2000, 0), generate_regression(5000, 1)
    clean, corrupt = (
        metrics.root_mean_squared_error(y_test, fit_regressor(X, each, loss).predict(X_test))
        for each in (y, np.append(y[:-1], outlier))
    )
    assert corrupt < 1.08 * clean


def test_extreme_targets_that_a_feature_explains_are_kept():
    X, y = generate_regression(3000, 0)
    X[:, 4] = np.arange(3000) % 600 == 0
    model = fit_regressor(X, y + 500 * X[:, 4])
    assert model.predict(X[::600]).min() > 400


@pytest.mark.parametrize("estimator_class", [BoostedTreesClassifier, BoostedTreesRegressor])
def test_an_easy_target_stops_early(estimator_class):
    X, _ = generate_regression(500, 0)
    X[:, 0] = y = np.random.default_rng(1).integers(10, size=500)
    model = estimator_class(random_state=0).fit(X, y)
    assert model.n_iter_ < (200 if estimator_class is BoostedTreesClassifier else 300)
    assert model.score(X, y) > 0.999


@pytest.mark.parametrize("seed", range(4))
def test_the_gamma_loss_learns_a_skewed_target(seed):
    (X, y), (X_test, y_test) = generate_regression(1000, seed), generate_regression(2000, 9)
    predicted = fit_regressor(X, np.exp(2 * y), "gamma").predict(X_test)
    assert np.median(np.abs(np.log(predicted) - 2 * y_test)) < 0.7


def test_a_high_quantile_of_a_skewed_target_is_close():
    X, _ = generate_regression(3000, 0)
    y = np.exp(5 + 1.5 * X[:, 0] + 0.3 * np.random.default_rng(1).normal(size=3000))
    predicted = fit_regressor(X, y, "quantile", quantile=0.99).predict(X)
    assert 0.9 < np.median(predicted / np.exp(5 + 1.5 * X[:, 0] + 0.3 * 2.326)) < 1.25


@pytest.mark.parametrize(("row_count", "has_amounts"), [(20_000, True), (160_000, False)])
def test_noise_categories_do_not_hide_rare_events(row_count, has_amounts):
    rng = np.random.default_rng(0)
    rate = 0.05 * np.exp(0.5 * (x := rng.normal(size=row_count)))
    X = pd.DataFrame({"x": x, "noise": pd.Categorical(rng.integers(300, size=row_count))})
    y = rng.poisson(rate) * (rng.gamma(2, 0.5, row_count) if has_amounts else 1)
    errors = [
        metrics.root_mean_squared_error(rate, fit_regressor(each, y, "poisson").predict(each))
        for each in (X, X[["x"]])
    ]
    assert errors[0] < 1.3 * errors[1]


@pytest.mark.parametrize("estimator_class", REGRESSORS)
@pytest.mark.parametrize("code", [9999, np.inf])
def test_a_code_does_not_share_a_bin_with_real_values(estimator_class, code):
    x = np.append(np.random.default_rng(0).uniform(0, 100, 4100), np.full(900, code))
    model = estimator_class(random_state=0).fit(x[:, np.newaxis], np.where(x > 100, 50, x / 100))
    assert model.predict([[99.9], [100.5], [code]]) == pytest.approx([1, 1, 50], abs=0.05)


def test_a_few_distant_positives_are_found():
    X, _ = generate_regression(12_000, 0)
    y = np.arange(len(X)) % 200 == 0
    X[y, 0] += 10
    model = BoostedTreesClassifier(random_state=0).fit(X[:2000], y[:2000])
    assert metrics.f1_score(y[2000:], model.predict(X[2000:])) > 0.95


@pytest.mark.parametrize("estimator_class", REGRESSORS)
@pytest.mark.parametrize(("category_count", "row_count"), [(200, 3000), (100, 1400)])
def test_small_categories_score_as_in_scikit_learn(estimator_class, category_count, row_count):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(category_count, size=9000), rng.normal(size=9000)
    effects = rng.normal(size=category_count)[codes]
    y = effects + x + rng.normal(size=9000) if category_count == 200 else np.sign(effects) * x
    X = pd.DataFrame({"kind": pd.Categorical(codes), "x": x})
    ours, theirs = (
        each(random_state=0).fit(X[:row_count], y[:row_count]).score(X[row_count:], y[row_count:])
        for each in (estimator_class, sklearn.ensemble.HistGradientBoostingRegressor)
    )
    assert ours > theirs - 0.02


@pytest.mark.parametrize(
    "model",
    [
        BoostedTreesRegressor(max_iter=30),
        HistGradientBoostingRegressor(subsample=0.5, early_stopping=True, max_iter=30),
    ],
)
def test_the_shap_base_is_the_mean_prediction(model):
    X, y = generate_regression(2000, 0)
    model.fit(X, np.exp(y / 2))
    tree = model.model_.trees[-1]
    counts = np.bincount(model.apply(X)[:, -1])
    assert_array_equal(counts[counts > 0], tree.n_node_samples[tree.children_left < 0])
    assert np.mean(shap_values(model, X[:1]).base_values) == pytest.approx(model.predict(X).mean())


@pytest.mark.parametrize("class_count", [2, 3])
def test_the_last_stage_is_the_prediction(class_count):
    X, y = generate_regression(300, 0)
    model = BoostedTreesClassifier(max_iter=5).fit(X, np.digitize(y, [0, 1][: class_count - 1]))
    assert_array_equal(list(model.staged_predict_proba(X))[-1], model.predict_proba(X))
    assert [len(stage) for stage in model.staged_predict(X[:0])] == [0] * model.n_iter_


def test_a_fit_that_learns_nothing_warns():
    X, y = generate_regression(300, 0)
    with pytest.warns(UserWarning, match="No tree has a split"):
        HistGradientBoostingClassifier().fit(X[:30], y[:30] > 0)
    model = HistGradientBoostingRegressor(max_iter=3, warm_start=True).fit(X[:150], y[:150])
    with pytest.warns(UserWarning, match="adds no rounds, as max_iter=3"):
        model.fit(X[150:], y[150:])

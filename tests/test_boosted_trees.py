"""The self-tuning estimators."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from mlcore.ensemble import BoostedTreesClassifier, BoostedTreesRegressor
from mlcore.tree import export_rules
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine
from sklearn.model_selection import KFold, cross_val_score
from test_boosting import problem


@pytest.mark.parametrize("load", [load_breast_cancer, load_diabetes, load_wine])
def test_the_defaults_beat_lightgbms_on_small_tables(load):
    X, y = load(return_X_y=True, as_frame=True)
    if load is load_diabetes:
        kinds, scoring = (BoostedTreesRegressor, lightgbm.LGBMRegressor), "neg_mean_squared_error"
    else:
        kinds, scoring = (BoostedTreesClassifier, lightgbm.LGBMClassifier), "neg_log_loss"
    ours, theirs = (
        cross_val_score(model, X, y, scoring=scoring, cv=KFold(3, shuffle=True, random_state=0))
        for model in (kinds[0](random_state=0), kinds[1](verbose=-1, n_jobs=1))
    )
    assert ours.mean() > theirs.mean()


@pytest.mark.parametrize("signal", [0, 1])
def test_many_small_categories_give_their_signal_and_not_their_noise(signal):
    rng = np.random.default_rng(0)
    codes = rng.integers(1000, size=12_000)
    truth = signal * rng.normal(size=1000)[codes]
    X, y = pd.DataFrame({"shop": codes.astype(str)}), truth + rng.normal(size=len(codes))
    model = BoostedTreesRegressor(random_state=0).fit(X[:10_000], y[:10_000])
    # With ten rows each, the best possible estimate of a category has an error of 1 / 11.
    assert np.mean((model.predict(X[10_000:]) - truth[10_000:]) ** 2) < (0.13 if signal else 0.01)


def test_an_interaction_with_many_categories_is_learned():
    rng = np.random.default_rng(0)
    codes, price = rng.integers(40, size=8000), rng.normal(size=8000)
    X = pd.DataFrame({"shop": pd.Categorical(codes), "price": price})
    y = price * rng.normal(size=40)[codes] + rng.normal(size=40)[codes] + rng.normal(size=8000) / 4
    assert (
        BoostedTreesRegressor(random_state=0).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:])
        > 0.93
    )


def test_categories_in_order_of_their_target_are_shown_as_sets():
    X = pd.DataFrame({"shop": [f"s{row % 30}" for row in range(300)]})
    model = BoostedTreesRegressor(max_iter=1, max_leaf_nodes=2, random_state=0)
    model.fit(X, np.arange(300) % 30 * 7 % 30)
    assert model.model_.schema[0].is_ordered
    assert str(export_rules(model.model_.member(0))).count("shop in {") == 2


def test_the_model_is_the_mean_of_its_folds():
    X, y = problem("squared_error")
    params = {"max_iter": 5, "subsample": 1.0, "max_features": 1.0, "random_state": 0}
    one, three = (
        BoostedTreesRegressor(n_folds=folds, max_bins=2, **params).fit(X, y, X_val=X, y_val=y)
        for folds in (1, 3)
    )
    assert (three.n_trees_per_iteration_, three.model_.n_trees) == (3, 15)
    assert_allclose(three.predict(X), one.predict(X), atol=1e-12)
    assert_allclose(list(three.staged_predict(X))[-1], three.predict(X), atol=1e-12)


def test_what_is_given_is_used_and_the_rest_is_reported():
    X, y = problem("squared_error", 2000, missing=0)
    model = BoostedTreesRegressor(max_leaf_nodes=3, monotonic_cst=[1, 0, 0, 0]).fit(X, y)
    assert max(tree.n_leaves for tree in model.model_.trees) == model.params_["max_leaf_nodes"] == 3
    assert "auto" not in model.params_.values()
    assert (model.predict(X + np.array([0.5, 0, 0, 0])) >= model.predict(X)).all()


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_covers_its_share_of_new_rows(quantile):
    X, y = problem("squared_error", 8000)
    model = BoostedTreesRegressor("quantile", quantile=quantile, random_state=0)
    covered = y[4000:] <= model.fit(X[:4000], y[:4000]).predict(X[4000:])
    assert covered.mean() == pytest.approx(quantile, abs=0.03)


@pytest.mark.parametrize("rows", [2, 5, 12, 30])
def test_a_handful_of_rows_is_learned(rows):
    X, y = np.arange(rows)[:, np.newaxis], np.arange(rows) >= rows / 2
    assert BoostedTreesClassifier(random_state=0).fit(X, y).score(X, y) >= 0.9

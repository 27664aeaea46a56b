"""Gradient descent reaches the optimum that scikit-learn's solvers find."""

import warnings

import numpy as np
import pandas as pd
import pytest
from mlcore.linear_model import GradientDescentClassifier, GradientDescentRegressor
from numpy.testing import assert_allclose
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

HEIGHTS = np.arange(150, 191)[:, np.newaxis]
WEIGHTS = HEIGHTS[:, 0] - 110


def test_a_line_through_unscaled_heights():
    model = GradientDescentRegressor().fit(HEIGHTS, WEIGHTS)
    assert (model.coef_[0], model.intercept_) == pytest.approx((1, -110))


@pytest.mark.parametrize("alpha", [0, 0.1])
@pytest.mark.parametrize("rows", [442, 8])
def test_regression_reaches_the_optimum(alpha, rows):
    X, y = (part[:rows] for part in datasets.load_diabetes(return_X_y=True, scaled=False))
    weights = np.random.default_rng(0).random(rows)
    scaler = StandardScaler().fit(X, sample_weight=weights)
    best = Ridge(alpha * weights.sum() / 2 + 1e-9).fit(scaler.transform(X), y, weights)
    model = GradientDescentRegressor(alpha=alpha).fit(X, y, weights)
    assert_allclose(model.predict(X), best.predict(scaler.transform(X)), rtol=1e-3)
    loss = np.average((model.predict(X) - y) ** 2, weights=weights)
    penalty = alpha / 2 * np.sum((model.coef_ * scaler.scale_) ** 2)
    assert model.loss_curve_[-1] == pytest.approx(loss + penalty, abs=1e-6)


@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_scoring_refuses_what_is_not_finite_whatever_its_weight(value, word, column):
    X = np.column_stack([np.arange(9.0), np.ones(9)])
    model = GradientDescentRegressor().fit(X, X[:, 0])
    X[4, column] = value
    with pytest.raises(ValueError, match=f"{word}, first in row 4 of column {column}"):
        model.predict(X)


def test_a_constant_column_gets_no_weight():
    X = np.column_stack([HEIGHTS, np.full(len(HEIGHTS), 0.1)])
    assert GradientDescentRegressor().fit(X, WEIGHTS).coef_[1] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("load", "alpha"),
    [(datasets.load_breast_cancer, 1e-4), (datasets.load_wine, 1e-3), (datasets.load_digits, 1e-2)],
)
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_classification_reaches_the_optimum(load, alpha):
    X, y = load(return_X_y=True)
    weights = np.random.default_rng(0).random(len(y))
    scaler = StandardScaler().fit(X, sample_weight=weights)
    best = LogisticRegression(C=1 / alpha / weights.sum(), solver="newton-cg", tol=1e-10)
    best.fit(scaler.transform(X), y, weights)
    least = log_loss(y, best.predict_proba(scaler.transform(X)), sample_weight=weights)
    model = GradientDescentClassifier(alpha=alpha).fit(X, y, weights)
    assert model.loss_curve_[-1] == pytest.approx(
        least + alpha / 2 * np.sum(best.coef_**2), rel=1e-5
    )
    assert_allclose(model.predict_proba(X), best.predict_proba(scaler.transform(X)), atol=2e-3)
    assert (np.diff(model.loss_curve_) <= 0).all()
    assert model.n_iter_ == len(model.loss_curve_)


@pytest.mark.parametrize("kind", [GradientDescentRegressor, GradientDescentClassifier])
def test_a_given_rate_converges_diverges_or_runs_out(kind):
    y = np.random.default_rng(0).normal(WEIGHTS, 20) > 60
    assert_allclose(
        kind(learning_rate=0.1).fit(HEIGHTS, y).coef_, kind().fit(HEIGHTS, y).coef_, rtol=1e-4
    )
    for rate in [50, 1e300]:
        with pytest.raises(ValueError, match=r"diverges.*learning_rate"):
            kind(learning_rate=rate).fit(HEIGHTS, y)
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        assert kind(learning_rate=0.01, max_iter=3).fit(HEIGHTS, y).n_iter_ == 3


def test_a_tables_columns_are_matched_by_name():
    frame = pd.DataFrame({"height": HEIGHTS[:, 0], "odd": HEIGHTS[:, 0] % 2 == 1})
    model = GradientDescentRegressor().fit(frame, WEIGHTS)
    assert_allclose(model.predict(frame[["odd", "height"]]), WEIGHTS, rtol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "kind"), [(str, "text"), ("M8[s]", "dates"), ("m8[s]", "durations")]
)
def test_a_column_that_is_not_numbers_is_refused(dtype, kind):
    frame = pd.DataFrame({"height": HEIGHTS[:, 0]})
    model = GradientDescentRegressor().fit(frame, WEIGHTS)
    with pytest.raises(ValueError, match=f"'height'.* holds {kind}"):
        model.predict(frame.astype(dtype))


@pytest.mark.parametrize(
    ("name", "value"),
    [("learning_rate", 0), ("learning_rate", "x"), ("max_iter", 0), ("tol", -1), ("alpha", None)],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        GradientDescentRegressor(**{name: value}).fit(HEIGHTS, WEIGHTS)


@parametrize_with_checks([GradientDescentRegressor(), GradientDescentClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_columns_that_nearly_repeat_each_other():
    rng = np.random.default_rng(0)
    start, wait = rng.uniform(1.6e9, 1.7e9, 500), rng.uniform(0, 60, 500)
    X, y = np.column_stack([start, start + wait]), wait + rng.normal(size=500)
    best = np.mean((Ridge(0).fit(wait[:, np.newaxis], y).predict(wait[:, np.newaxis]) - y) ** 2)
    assert np.mean((GradientDescentRegressor().fit(X, y).predict(X) - y) ** 2) < best * 1.001
    assert GradientDescentClassifier().fit(X, y > 30).score(X, y > 30) > 0.97


@pytest.mark.parametrize("gap", [1e-4, 1e-6, 3e-7, 1e-7, 1e-9, 1e-12])
@pytest.mark.parametrize("rows", [30, 2000])
def test_columns_too_alike_to_descend_on_give_a_warning(gap, rows):
    x, difference, other = np.random.default_rng(0).normal(size=(3, rows))
    X = np.column_stack([x, x + gap * difference, other])
    for model, y in [
        (GradientDescentRegressor(), gap * difference),
        (GradientDescentClassifier(), difference > 0),
    ]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            has_converged = model.fit(X, y).score(X, y) > 0.99
        assert has_converged or [each.category for each in caught] == [ConvergenceWarning]


def test_columns_that_repeat_each_other_but_for_rounding_give_no_warning():
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    X = np.column_stack([x, np.float32(2.54 * x), x + 273.15, x > 0, x <= 0])
    assert GradientDescentRegressor().fit(X, x + noise / 10).score(X, x) > 0.99
    assert GradientDescentRegressor().fit(X, x).score(X, x) > 0.99
    assert GradientDescentClassifier().fit(X, x + noise > 0).score(X, x > 0) > 0.9

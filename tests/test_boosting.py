"""The learner, judged by brute force in float64, by scikit-learn and by our exact tree."""

import boosting_reference
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
from hypothesis import given
from hypothesis import strategies as st
from mlcore.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from mlcore.tree import DecisionTreeRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_pinball_loss

TASKS = ["squared_error", "poisson", "gamma", "two classes", "four classes"]


def problem(task, rows=400, seed=0, values=12, missing=0.1):
    rng = np.random.default_rng(seed)
    X = rng.integers(values, size=(rows, 4)) / values * 4 - 2
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(size=rows) / 2
    X[:, :2][rng.random((rows, 2)) < missing] = np.nan
    if task.endswith("classes"):
        return X, np.digitize(signal, [0] if task == "two classes" else [-1, 0, 1])
    return X, np.exp(signal / 2) if task in ("poisson", "gamma") else signal


def estimator(task, module=None, **params):
    kinds = (HistGradientBoostingRegressor, HistGradientBoostingClassifier)
    kind = kinds[task.endswith("classes")]
    kind = getattr(module, kind.__name__) if module else kind
    loss = "log_loss" if task.endswith("classes") else task
    return kind(loss, **{"early_stopping": False} | params)


def raw_scores(model, X):
    return model.model_.predict_raw(X).reshape(X.shape[0], -1)


@given(
    task=st.sampled_from(TASKS),
    seed=st.integers(0, 999),
    leaves=st.integers(2, 9),
    min_rows=st.integers(4, 40),
    l2=st.sampled_from([0, 0.5, 30]),
)
def test_scores_equal_those_of_brute_force(task, seed, leaves, min_rows, l2):
    X, y = problem(task, 200, seed)
    weights = np.random.default_rng(seed).uniform(1, 3, len(y))
    model = estimator(task, max_iter=3, max_leaf_nodes=leaves, min_samples_leaf=min_rows)
    model.set_params(l2_regularization=l2).fit(X, y, weights)
    assert_allclose(raw_scores(model, X), boosting_reference.boost(X, y, weights, model), atol=1e-6)


@pytest.mark.parametrize("case", ["extreme weights", "heavy tails", "rare class"])
def test_fixed_point_costs_no_accuracy(case):
    rng = np.random.default_rng(1)
    task = "two classes" if case == "rare class" else "squared_error"
    X, y = problem(task, 12_000)
    weights = rng.uniform(1, 2, len(y))
    if case == "extreme weights":
        weights *= np.where(X[:, 3] > 1.5, 1e8, 1) * 10 ** rng.uniform(0, 1, len(y))
    elif case == "heavy tails":
        y = y + rng.standard_cauchy(len(y)) ** 3 / 1e3
    else:
        y = y * (rng.random(len(y)) < 0.002)
    model = estimator(task, max_iter=8, max_leaf_nodes=6).fit(X, y, weights)
    expected = boosting_reference.boost(X, y, weights, model)
    assert_allclose(raw_scores(model, X), expected, atol=1e-5 * expected.std())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "params",
    [{}, {"max_depth": 3}, {"interaction_cst": [[0, 1]]}, {"interaction_cst": "pairwise"}],
    ids=str,
)
def test_predictions_equal_scikit_learns(task, params):
    X, y = problem(task, 5000)
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    ours, theirs = (
        estimator(task, module, max_iter=8, **params).fit(X, y, weights)
        for module in (None, sklearn.ensemble)
    )
    method = "decision_function" if task.endswith("classes") else "predict"
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)


def test_a_round_is_the_exact_tree_of_the_residuals():
    X, y = problem("squared_error", 3000, values=200)
    limits = {"max_leaf_nodes": 40, "min_samples_leaf": 7}
    boosted = HistGradientBoostingRegressor(max_iter=1, learning_rate=1, **limits).fit(X, y)
    tree = DecisionTreeRegressor(**limits).fit(X, y)
    assert_allclose(boosted.predict(X), tree.predict(X), atol=1e-6)
    assert_allclose(boosted.feature_importances_, tree.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.8])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_leaf_takes_the_quantile_of_its_rows(quantile, is_weighted):
    X, y = problem("squared_error", 900)
    weights = np.random.default_rng(0).integers(1, 4, len(y)) ** is_weighted
    model = estimator("quantile", quantile=quantile, max_iter=1, learning_rate=1).fit(X, y, weights)
    leaves, predicted = model.apply(X)[:, 0], model.predict(X)
    assert len(set(leaves)) > 5
    for rows in (leaves == leaf for leaf in set(leaves)):
        losses = [
            mean_pinball_loss(
                y[rows], y[rows] * 0 + value, alpha=quantile, sample_weight=weights[rows]
            )
            for value in [
                predicted[rows][0],
                np.quantile(y[rows], quantile, weights=weights[rows], method="inverted_cdf"),
            ]
        ]
        assert losses[0] == pytest.approx(losses[1])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
def test_a_y_that_is_mostly_its_median_is_learned(loss, sign):
    X, _ = problem("squared_error", 2000, missing=0)
    y = sign * np.where(X[:, 0] > 0.5, 10 + X[:, 1], 0)
    assert np.abs(estimator(loss, quantile=0.5).fit(X, y).predict(X) - y).mean() < 0.05


@pytest.mark.parametrize("task", [*TASKS[:4], "absolute_error"])
def test_monotonic_constraints_hold_everywhere(task):
    X, y = problem(task, 1500, missing=0)
    model = estimator(task, max_iter=30, monotonic_cst=[1, -1, 0, 0], min_samples_leaf=3).fit(X, y)
    for feature, sign in [(0, 1), (1, -1)]:
        grid = np.repeat(X[:100], 20, axis=0)
        grid[:, feature] = np.tile(np.linspace(-2, 2, 20), 100)
        steps = sign * np.diff(raw_scores(model, grid).reshape(100, 20))
        assert steps.min() >= 0 < steps.max()


@pytest.mark.parametrize("task", ["squared_error", "four classes"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_input_gives_the_model_of_its_dense_copy(task, layout):
    X, y = problem(task, 5000)
    rng = np.random.default_rng(0)
    X = np.hstack(
        [
            X * (rng.random(X.shape) < 0.5),
            scipy.sparse.random(5000, 60, 0.03, random_state=0).toarray(),
        ]
    )
    sparse = scipy.sparse.coo_array(X).asformat(layout)
    dense_model, sparse_model = (estimator(task, max_iter=9).fit(each, y) for each in (X, sparse))
    assert_array_equal(raw_scores(dense_model, X), raw_scores(sparse_model, sparse))


def test_a_huge_sparse_matrix_is_not_made_dense():
    rows, columns = 50_000, 5_000_000
    y = np.arange(rows) % 2
    X = scipy.sparse.csr_array(
        (np.ones(rows), (np.arange(rows), y * np.arange(rows) * 99)), (rows, columns)
    )
    assert estimator("two classes", max_iter=5).fit(X, y).score(X, y) == 1


def test_a_split_takes_the_best_set_of_categories():
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(8), 50)
    X, y = pd.DataFrame({"kind": pd.Categorical(codes)}), rng.normal(size=8)[codes]
    model = HistGradientBoostingRegressor(max_iter=1, learning_rate=1, max_leaf_nodes=2).fit(X, y)
    sides = (subset >> codes & 1 == 1 for subset in range(1, 128))
    least = min(y[side].var() * side.sum() + y[~side].var() * (~side).sum() for side in sides)
    assert ((model.predict(X) - y) ** 2).sum() == pytest.approx(least)


def test_there_is_no_limit_on_categories():
    codes = np.repeat(np.arange(70_000), 2)
    X = pd.DataFrame({"shop": pd.Categorical(codes)})
    y = np.random.default_rng(0).random(70_000)[codes] > 0.5
    model = estimator("two classes", max_iter=2, min_samples_leaf=1, min_samples_category=1)
    assert model.fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("subsample", [1, 0.5])
def test_the_recorded_losses_are_those_of_the_model(subsample):
    """Training scores its rows by their bins, and the model by its thresholds."""
    X, y = problem("four classes", 9000, values=3000)
    X = pd.DataFrame(X).assign(kind=pd.Categorical((y * 70 + np.arange(9000) % 170) // 2))
    X.loc[::7, "kind"] = np.nan
    X.columns = X.columns.astype(str)
    model = HistGradientBoostingClassifier(max_iter=6, subsample=subsample, max_bins=40)
    model.fit(X[:6000], y[:6000], X_val=X[6000:], y_val=y[6000:])
    for rows, scores in [
        (slice(6000), model.train_score_),
        (slice(6000, None), model.validation_score_),
    ]:
        staged = [-log_loss(y[rows], chances) for chances in model.staged_predict_proba(X[rows])]
        assert_allclose(scores[1:], staged, rtol=1e-12)


@pytest.mark.parametrize("task", ["squared_error", "poisson", "gamma", "absolute_error"])
@pytest.mark.parametrize("scale", [2.0**-100, 2.0**140])
def test_the_units_of_y_and_of_the_weights_do_not_matter(task, scale):
    X, y = problem(task)
    weights = np.random.default_rng(0).uniform(1, 2, len(y))
    model = estimator(task, max_iter=4, max_leaf_nodes=5)
    expected = model.fit(X, y, weights).predict(X)
    assert_allclose(model.fit(X, y * scale, weights).predict(X) / scale, expected, atol=1e-5)
    assert_allclose(model.fit(X, y, weights * scale).predict(X), expected, atol=1e-5)


def test_rows_without_weight_are_left_out():
    X, y = problem("squared_error", values=3000)
    kept = np.arange(len(y)) % 3 > 0
    weighted = estimator("squared_error").fit(X, np.where(kept, y, 1e9), kept)
    assert_array_equal(
        weighted.predict(X), estimator("squared_error").fit(X[kept], y[kept]).predict(X)
    )


def test_subsample_and_max_features_draw_what_they_say():
    X, y = problem("squared_error", 8000)
    model = estimator("squared_error", subsample=0.3, max_features=0.25, random_state=0).fit(X, y)
    rows = np.array([tree.weighted_n_node_samples[0] for tree in model.model_.trees])
    features = [tree.feature[0] for tree in model.model_.trees]
    assert rows.mean() == pytest.approx(2400, rel=0.01)
    assert np.bincount(features).min() > 10


def test_a_class_of_one_row_among_10001_fits():
    X, y = problem("two classes", 10_001)
    y[5] = 2
    model = HistGradientBoostingClassifier(random_state=0).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.do_early_stopping_
    assert log_loss(y, model.predict_proba(X)) < 0.45


def test_a_fit_that_diverges_says_so():
    X, y = problem("squared_error")
    with pytest.warns(ConvergenceWarning, match="diverged.*Lower learning_rate"):
        estimator("squared_error", learning_rate=2.5, max_iter=10).fit(X, y)
    with pytest.raises(ValueError, match=r"diverged.*lower learning_rate"):
        estimator("squared_error", learning_rate=1e6).fit(X, y)

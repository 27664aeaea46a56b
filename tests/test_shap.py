"""SHAP values against brute force, their own sum, and the libraries that fitted a model."""

import lightgbm
import numpy as np
import pytest
import shapley
import sources
import xgboost
from datasets import chain
from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore import Model, ensemble, import_model, tree
from mlcore.inspection import shap_values
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

KINDS = {
    "tree": (tree, "DecisionTree", {"min_samples_category": 1}),
    "forest": (ensemble, "RandomForest", {"n_estimators": 3, "min_samples_category": 1}),
    "boosting": (ensemble, "HistGradientBoosting", {"max_iter": 2, "min_samples_leaf": 2}),
}
# Brute force copies one background row, with its missing values, into every row.
pytestmark = pytest.mark.filterwarnings("ignore:.*every value is missing")


def fitted(kind, classes, depth, seed, rows=150):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(rows, 2)), rng.integers(0, 3, rows), np.arange(rows) % 5]
    signal = X[:, 0] * X[:, 2] + X[:, 1] + X[:, 3] % 2 + rng.normal(size=rows)
    X[20:][rng.random(X[20:].shape) < 0.1] = np.nan
    module, stem, params = KINDS[kind]
    estimator = getattr(module, stem + ("Classifier" if classes else "Regressor"))(
        max_depth=depth, categorical_features=[3], random_state=seed, **params
    )
    y = sources.target(signal, classes or "any")
    return Model.of(estimator.fit(X, y, rng.random(rows) + 0.1 if seed % 2 else None)), X


def assert_adds_up(result, model, X):
    total = result.base_values + result.values.sum(axis=1)
    assert_allclose(total, model.predict_raw(X), rtol=0, atol=1e-9)


@settings(max_examples=40)
@given(
    st.sampled_from(list(KINDS)),
    st.sampled_from([None, 2, 3]),
    st.integers(1, 7),
    st.integers(0, 999),
    st.sampled_from([0, 0, 1, 7]),
)
def test_values_equal_brute_force(kind, classes, depth, seed, background_rows):
    model, X = fitted(kind, classes, depth, seed)
    rows, background = X[-40:], X[30 : 30 + background_rows] if background_rows else None
    result = shap_values(model, rows, background)
    base, values = (
        shapley.interventional(model, rows, background)
        if background_rows
        else shapley.path_dependent(model, rows)
    )
    assert_allclose(result.values, values.reshape(result.values.shape), rtol=0, atol=1e-12)
    assert_allclose(result.base_values, base.reshape(result.base_values.shape), rtol=0, atol=1e-12)
    assert_adds_up(result, model, rows)


def test_a_background_of_several_blocks_equals_brute_force():
    model, X = fitted("forest", 3, None, 0, rows=400)
    _, values = shapley.interventional(model, X[-9:], X[:300])
    assert_allclose(shap_values(model, X[-9:], X[:300]).values, values, rtol=0, atol=1e-12)


@pytest.mark.parametrize("has_background", [False, True])
def test_a_column_of_categories_is_one_feature(has_background):
    X = np.array(list("abc" * 30), object)[:, np.newaxis]
    model = tree.DecisionTreeRegressor(categorical_features=[0]).fit(X, [0, 9, 0] * 30)
    result = shap_values(model, X[:3], X if has_background else None)
    assert_allclose(result.base_values, 3)
    assert_allclose(result.values[:, 0], [-3, 6, -3])


@pytest.mark.parametrize("has_background", [False, True])
@pytest.mark.parametrize("width", [100, 600])
def test_values_add_up_on_a_path_of_many_features(width, has_background):
    X = np.vstack([np.eye(width), np.zeros((2 * width + 1, width))])
    y = np.r_[np.linspace(1, 2, width), np.zeros(2 * width + 1)]
    model = tree.DecisionTreeRegressor().fit(X, y).tree_
    assert model.max_depth == width
    rows = np.vstack([X[::29], np.ones(width), np.arange(width) % 2])
    assert_adds_up(shap_values(model, rows, rows[::3] if has_background else None), model, rows)


@pytest.mark.parametrize("background", [None, [[0], [2500], [4000]]])
def test_values_add_up_at_any_depth(background):
    model, X = Model.of(chain(5000)), np.arange(0, 5000, 99)[:, np.newaxis]
    assert_adds_up(shap_values(model, X, background), model, X)


@pytest.mark.parametrize("kind", list(KINDS))
@pytest.mark.parametrize("has_background", [False, True])
def test_a_rows_bits_depend_on_neither_its_batch_nor_the_threads(kind, has_background):
    model, X = fitted(kind, 3, 8, 0, rows=1500)
    background = X[:20] if has_background else None
    whole = shap_values(model, X, background).values
    for rows in [1, 9, 17, 70, 1500]:
        assert_array_equal(
            shap_values(model, X[-rows:], background, n_jobs=1).values, whole[-rows:]
        )


def test_every_layout_gives_the_same_values():
    X = np.random.default_rng(0).poisson(0.4, (300, 40)).astype(float)
    model = ensemble.RandomForestRegressor(3, max_depth=4, random_state=0).fit(X, X[:, :9].sum(1))
    for count in (0, 5):
        expected = shap_values(model, X, X[:count] if count else None).values
        for form in [np.asfortranarray, sparse.csr_array, sparse.csc_matrix, np.int8, np.float32]:
            result = shap_values(model, form(X), form(X[:count]) if count else None)
            assert_array_equal(result.values, expected)


def test_several_outputs_have_a_last_axis():
    X = np.random.default_rng(0).random((200, 3))
    model = ensemble.RandomForestRegressor(2, random_state=0).fit(X, X[:, :2]).model_
    assert_adds_up(shap_values(model, X), model, X)

    model = tree.DecisionTreeClassifier().fit(X, (X[:, :2] * [2, 3]).astype(int))
    result = shap_values(model, X, X[:5])
    assert result.outputs == ((0, 0), (0, 1), (1, 0), (1, 1), (1, 2))
    total = result.base_values + result.values.sum(axis=1)
    assert_allclose(total, np.hstack(model.predict_proba(X)), atol=1e-12)


@pytest.mark.parametrize("background", [None, [[0, 0]]])
def test_a_lone_leaf_and_no_rows(background):
    model = tree.DecisionTreeRegressor().fit([[0, 1], [2, 3]], [4, 4])
    result = shap_values(model, [[5, 6]], background)
    assert (result.values.tolist(), result.base_values.tolist()) == ([[0, 0]], [4])
    model.fit([[0, 1], [2, 3]], [4, 5])
    assert shap_values(model, np.zeros((0, 2)), background).values.shape == (0, 2)


def contributions(result):
    """In the layout of LightGBM and XGBoost: by class, the features and then the base."""
    both = np.concatenate([result.values, result.base_values[:, np.newaxis]], axis=1)
    return np.moveaxis(both, 1, -1).reshape(len(both), -1)


@pytest.mark.parametrize(
    ("params", "kind"),
    [
        ({"objective": "regression", "zero_as_missing": True}, "any"),
        ({"objective": "binary", "boosting": "dart"}, 2),
        ({"objective": "multiclass", "num_class": 3}, 3),
        ({"objective": "poisson"}, "positive"),
    ],
)
def test_values_equal_lightgbms(params, kind):
    X, signal = sources.numbers(0)
    data = lightgbm.Dataset(X, sources.target(signal, kind), categorical_feature=[sources.CODES])
    booster = lightgbm.train(params | {"verbose": -1, "min_data_per_group": 5}, data, 8)
    rows = sources.awkward_rows(X, [])
    theirs = booster.predict(rows, pred_contrib=True)
    assert_allclose(contributions(shap_values(booster, rows)), theirs, rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", ["any", 2, 3])
def test_values_equal_xgboosts(kind):
    X, signal = sources.frame()
    estimator = xgboost.XGBRegressor if kind == "any" else xgboost.XGBClassifier
    model = estimator(n_estimators=8, enable_categorical=True).fit(X, sources.target(signal, kind))
    data = xgboost.DMatrix(X, enable_categorical=True)
    theirs = model.get_booster().predict(data, pred_contribs=True).reshape(len(X), -1)
    result = shap_values(model, X)
    assert_allclose(contributions(result), theirs, rtol=0, atol=1e-5)
    assert_adds_up(result, import_model(model), X)


@pytest.mark.parametrize(
    ("X", "background", "message"),
    [
        ([[1, 2, 3]], None, "3 features"),
        ([[1, 2]], [[1]], "In background: X has 1 features"),
        ([[1, 2]], np.zeros((0, 2)), "background has no rows"),
        ([[1, 2]], [["a", "b"]], "In background"),
    ],
)
def test_bad_rows_are_named(X, background, message):
    model = tree.DecisionTreeRegressor().fit([[0, 1], [2, 3]], [4, 5])
    with pytest.raises(ValueError, match=message):
        shap_values(model, X, background)

"""Small inputs whose right answers can be worked out on paper."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

Y = [0, 0, 1, 1]


def column(values, dtype=None):
    return np.array(values, dtype)[:, np.newaxis]


def test_iris():
    X, y = load_iris(return_X_y=True)
    model = DecisionTreeClassifier(max_depth=2).fit(X[:, 2:], y)
    tree = model.tree_
    assert_array_equal(tree.n_node_samples[tree.feature < 0], [50, 54, 46])
    assert_allclose(tree.value[-1, 0] * 46, [0, 1, 45])
    assert tree.impurity[-1] == pytest.approx(0.0425, abs=5e-5)
    assert_allclose(model.predict_proba([[5, 1.5]]), [[0, 49 / 54, 5 / 54]])


@pytest.mark.parametrize(
    "x", [[1e-9, 2e-9, 8e-9, 9e-9], 1.7e9 + np.arange(0, 40, 10), 1 + np.arange(4) * 2.0**-52]
)
def test_float64_is_never_rounded(x):
    model = DecisionTreeClassifier().fit(column(x), Y)
    assert model.get_n_leaves() == 2
    assert_array_equal(model.predict(column(x)), Y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("y", [[0, 1, 1], [0, 0, 1]], ids=["missing_right", "missing_left"])
def test_predictions_agree_with_the_threshold(dtype, y):
    model = DecisionTreeClassifier().fit(column([0.1, np.nan, 0.2]), y)
    near = dtype(0.15) + np.arange(-3, 4, dtype=dtype) * np.spacing(dtype(0.15))
    assert_array_equal(model.predict(column(near)), near.astype(float) > model.tree_.threshold[0])
    assert model.predict(column([np.nan], dtype)) == y[1]


@pytest.mark.parametrize(("offset", "scale"), [(1.7e9, 1), (0, 1e-9)])
def test_targets_of_any_offset_or_scale(offset, scale):
    model = DecisionTreeRegressor().fit(column([1, 2, 3, 4]), offset + scale * np.array(Y))
    assert model.get_n_leaves() == 2
    assert model.tree_.impurity[0] == pytest.approx(0.25 * scale**2, abs=0, rel=1e-12)


def test_a_constant_target_is_one_leaf():
    model = DecisionTreeRegressor().fit(column(range(6)), [1.1] * 6)
    assert (model.get_n_leaves(), model.get_depth()) == (1, 0)
    assert_array_equal(model.predict(column([np.nan] * 40)), 1.1)
    assert_array_equal(model.feature_importances_, [0])


def test_infinity_is_an_ordinary_value():
    model = DecisionTreeClassifier().fit(column([3, 4, np.inf, np.inf]), Y)
    assert_array_equal(model.tree_.threshold, [4, -2, -2])
    assert_array_equal(model.predict(column([np.inf, 1e39, -np.inf])), [1, 1, 0])


def test_missing_values_can_be_split_from_all_others():
    model = DecisionTreeClassifier().fit(column([3, np.inf, np.nan, np.nan]), Y)
    assert_array_equal(model.predict(column([np.inf, np.nan], np.float32)), [0, 1])


BEYOND_FLOAT = 2**53 + np.arange(4)


@pytest.mark.parametrize(
    ("X", "name"),
    [
        (np.column_stack([Y, BEYOND_FLOAT]), "column 1"),
        (np.column_stack([Y, -BEYOND_FLOAT]), "column 1"),
        ([[0.5, int(value)] for value in BEYOND_FLOAT], "column 1"),
        (pd.DataFrame({"rate": 0.5, "id": BEYOND_FLOAT}), "column 'id'"),
    ],
)
def test_integers_are_never_merged_silently(X, name):
    with pytest.raises(ValueError, match=name):
        DecisionTreeClassifier().fit(X, Y)


def test_large_integers_that_stay_apart_are_accepted():
    nanoseconds = column(1_700_000_000_000_000_001 + np.arange(4) * 10**6)
    assert_array_equal(DecisionTreeClassifier().fit(nanoseconds, Y).predict(nanoseconds), Y)


def test_rows_of_zero_weight_place_no_threshold():
    model = DecisionTreeClassifier().fit(column([0, 1, 10]), [0, 0, 1], [1, 0, 1])
    assert model.tree_.threshold[0] == 5


def test_two_outliers_are_isolated():
    x, y = np.append(np.arange(1998), [1e6, 2e6]), np.arange(2000) >= 1998
    assert_array_equal(
        DecisionTreeClassifier().fit(column(x), y).tree_.n_node_samples, [2000, 1998, 2]
    )


def test_a_threshold_is_the_nodes_own_midpoint():
    X = [[0, 0], [0, 100], *([1, value] for value in range(10, 100, 10))]
    assert DecisionTreeRegressor().fit(X, [0, 1] + [9] * 9).tree_.threshold[1] == 50


def test_scaling_the_weights_breaks_no_tie():
    model = DecisionTreeClassifier(max_depth=1)
    thresholds = [
        model.fit(column(range(5)), [0, 1, 1, 1, 0], weight).tree_.threshold[0]
        for weight in (1, 0.1)
    ]
    assert thresholds == [0.5, 0.5]


def test_class_weights_are_keyed_by_label():
    model = DecisionTreeClassifier(class_weight={"10": 1, "20": 3}).fit(
        column([0, 0]), ["10", "20"]
    )
    assert_allclose(model.predict_proba([[0]]), [[0.25, 0.75]])


def test_xor_is_learned():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert_array_equal(DecisionTreeClassifier().fit(X, y).predict(X), y)


def test_tied_features_share_their_importance():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.random((3000, 1)), 3, axis=1)
    importances = DecisionTreeClassifier().fit(X, rng.integers(0, 2, 3000)).feature_importances_
    assert_allclose(importances, 1 / 3, atol=0.05)


def test_a_chain_ten_thousand_deep():
    X, y = column(range(10_001)), np.arange(10_001) % 2
    model = DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() == 10_000
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_heavy_missing_values_are_split_from_light_ones(kind):
    X, rng = column([1, 2, np.nan, np.nan]), np.random.default_rng(0)
    for weights in rng.uniform(0.1, 0.9, (50, 4)) * [1, 1, 1e6, 1e6]:
        assert_array_equal(kind().fit(X, Y, weights).predict(X), Y)


@pytest.mark.parametrize(
    "table", [pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns, dtype="Int64")]
)
def test_nulls_do_not_hide_merged_integers(table):
    with pytest.raises(ValueError, match="column 'id'"):
        DecisionTreeClassifier().fit(table({"id": [*BEYOND_FLOAT.tolist(), None]}), [*Y, 1])

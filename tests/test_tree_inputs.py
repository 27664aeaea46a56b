"""Every way of holding the same numbers gives the same tree, and bad input names its cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

rng = np.random.default_rng(0)
X = rng.integers(0, 100, (20_000, 5)).astype(float)
y = (X[:, 0] + X[:, 3] + rng.normal(0, 20, len(X)) > 100).astype(int)
MODEL = DecisionTreeClassifier().fit(X, y)
NAMES = list("abcde")


def walk(tree, X):
    """The leaves, by the documented rule."""
    nodes = np.zeros(len(X), int)
    while (rows := np.flatnonzero(tree.feature[nodes] >= 0)).size:
        at = nodes[rows]
        values = X[rows, tree.feature[at]].astype(float)
        left = np.where(np.isnan(values), tree.missing_go_to_left[at], values <= tree.threshold[at])
        nodes[rows] = np.where(left, tree.children_left[at], tree.children_right[at])
    return nodes


def unaligned(X):
    shifted = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    shifted[:] = X
    return shifted


def read_only(X):
    return np.broadcast_to(X, X.shape)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read_only": read_only,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u2", "i8"])
def test_any_layout(layout, dtype):
    arranged = LAYOUTS[layout](X.astype(dtype))
    assert_array_equal(
        DecisionTreeClassifier().fit(arranged, y).tree_.threshold, MODEL.tree_.threshold
    )
    assert_array_equal(MODEL.apply(arranged), walk(MODEL.tree_, X))


@pytest.mark.parametrize("dtype", ["f2", "g", "i2", "i4", "u1", "u4", "u8", ">f8", ">i4", "O", "?"])
def test_any_real_dtype(dtype):
    values = (X > 50 if dtype == "?" else X).astype(dtype)
    expected = DecisionTreeClassifier().fit(values.astype(float), y)
    assert_array_equal(
        DecisionTreeClassifier().fit(values, y).apply(values), expected.apply(values.astype(float))
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rows", [0, 1, 15, 16, 17, 257, 20_000])
def test_scoring_follows_the_arrays_at_any_batch_size(dtype, rows):
    rng = np.random.default_rng(rows)
    odd = rng.choice([np.nan, np.inf, -np.inf, -0.0, 49.5], (rows, 5))
    batch = np.where(rng.random((rows, 5)) < 0.2, odd, rng.uniform(0, 100, (rows, 5))).astype(dtype)
    leaves = walk(MODEL.tree_, batch)
    assert_array_equal(MODEL.apply(batch), leaves)
    assert_array_equal(MODEL.predict_proba(batch), MODEL.tree_.value[leaves, 0])
    assert_array_equal(MODEL.predict(batch), MODEL.tree_.value[leaves, 0].argmax(axis=1))


def test_more_features_than_the_narrow_routing_nodes_hold():
    wide = np.random.default_rng(1).random((300, 3000), np.float32)
    model = DecisionTreeRegressor().fit(wide, wide[:, -1])
    assert_array_equal(model.predict(wide), wide[:, -1])


def test_masked_values_are_missing():
    masked = np.ma.masked_greater(X, 90)
    assert_array_equal(MODEL.apply(masked), MODEL.apply(masked.filled(np.nan)))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-5, 2**62]),
        np.array([1, 2**64 - 1], "u8"),
        np.array([1.0, 3.0], "f4"),
        np.array(["no", "yes"]),
        np.array(["no", "yes"], "O"),
        np.array(["no", "yes"], "T"),
        np.array(["2020", "2021"], "M8[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels):
    model = DecisionTreeClassifier().fit(X, labels[y])
    assert_array_equal(model.classes_, labels, strict=True)
    assert_array_equal(model.predict(X), labels[MODEL.predict(X)], strict=True)
    assert model.score(X, labels[y]) == MODEL.score(X, y)


def test_outputs_with_different_classes():
    targets = pd.DataFrame(
        {"side": np.where(X[:, 0] > 50, "high", "low"), "third": X[:, 1].astype(int) // 34}
    )
    model = DecisionTreeClassifier().fit(X, targets)
    assert_array_equal(model.predict(X), targets)
    assert [fractions.shape[1] for fractions in model.predict_proba(X)] == [2, 3]
    targets.loc[: len(X) // 4 - 1, "third"] = 7
    assert model.score(X, targets) == 0.75


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_tables_columns_are_matched_by_name(table):
    columns = dict(zip(NAMES, X.T, strict=True))
    model = DecisionTreeClassifier().fit(table(columns), y)
    assert model.feature_names_in_.tolist() == NAMES
    assert_array_equal(
        model.apply(table({"extra": y} | dict(reversed(columns.items())))), MODEL.apply(X)
    )
    del columns["c"]
    with pytest.raises(ValueError, match="no column 'c'"):
        model.predict(table(columns))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "squared_error"),
        ("max_depth", 0),
        ("max_depth", 2.5),
        ("min_samples_split", 1),
        ("min_samples_split", 1.5),
        ("min_samples_leaf", 1.0),
        ("min_samples_leaf", "2"),
        ("min_weight_fraction_leaf", 0.6),
        ("max_leaf_nodes", 1),
        ("max_features", "auto"),
        ("max_features", 0.0),
        ("min_impurity_decrease", np.nan),
        ("random_state", -1),
        ("n_jobs", 0),
        ("class_weight", "even"),
        ("class_weight", {0: -1}),
        ("class_weight", {0: 0, 1: 0}),
        ("class_weight", {"0": 2}),
        ("class_weight", [{}, {}]),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        DecisionTreeClassifier(**{name: value}).fit(X, y)


SMALL = [[0], [1], [2]]


@pytest.mark.parametrize(
    ("kind", "arguments", "cause"),
    [
        (DecisionTreeClassifier, ([0, 1, 2], [0, 1, 1]), "2D array"),
        (DecisionTreeClassifier, ([[0], [1, 2]], [0, 1]), "not a rectangular"),
        (DecisionTreeClassifier, (np.zeros((0, 2)), []), "0 sample"),
        (DecisionTreeClassifier, ([["a"], ["b"]], [0, 1]), "X must hold numbers"),
        (DecisionTreeClassifier, (SMALL, scipy.sparse.eye(3)), "Sparse"),
        (DecisionTreeClassifier, (SMALL, [0, 1]), "X has 3 rows but y has 2"),
        (DecisionTreeClassifier, (SMALL, [0, 0.5, 1]), r"continuous \(0.5 in row 1\)"),
        (DecisionTreeClassifier, (SMALL, [0, 1, np.nan]), "row 2 is missing"),
        (DecisionTreeClassifier, (SMALL, ["a", None, "b"]), "row 1 is missing"),
        (DecisionTreeClassifier, (SMALL, [1, "1", 2]), "int and str"),
        (DecisionTreeClassifier, (SMALL, np.zeros((3, 1, 1))), "shape"),
        (DecisionTreeRegressor, (SMALL, [0, np.nan, 1]), "NaN, first in row 1"),
        (DecisionTreeRegressor, (SMALL, [0, 1, -np.inf]), "infinity"),
        (DecisionTreeRegressor, (SMALL, [0, 1, 1e200]), "limit"),
        (DecisionTreeRegressor, (SMALL, ["a", "b", "c"]), "y must hold numbers"),
        (DecisionTreeRegressor, (SMALL, [0, 1, 2], [1, -1, 1]), "-1 in row 1"),
        (DecisionTreeRegressor, (SMALL, [0, 1, 2], [1, 1, np.nan]), "NaN in row 2"),
        (DecisionTreeRegressor, (SMALL, [0, 1, 2], [0, 0, 0]), "zero in every row"),
        (DecisionTreeRegressor, (SMALL, [0, 1, 2], [1, 1]), "each of the 3 rows"),
    ],
)
def test_bad_data_names_its_cause_and_changes_nothing(kind, arguments, cause):
    model = kind().fit([[0, 0], [1, 1]], [0, 1])
    before = dict(vars(model))
    with pytest.raises((ValueError, TypeError), match=cause):
        model.fit(*arguments)
    assert all(vars(model)[name] is value for name, value in before.items())


def test_scoring_needs_a_fit_and_its_features():
    with pytest.raises(NotFittedError):
        DecisionTreeRegressor().predict(X)
    with pytest.raises(ValueError, match=r"X has 4 features, but .* 5"):
        MODEL.predict(X[:, :4])


def test_a_frame_of_nullable_and_boolean_columns():
    frame = pd.DataFrame(
        {"column_names": pd.array([1, 2, None, 4], "Int64"), "flag": [True, False] * 2}
    )
    model = DecisionTreeClassifier().fit(frame, [0, 0, 1, 1])
    rows = pd.DataFrame([[np.nan, 1], [1, 1]], columns=frame.columns)
    assert_array_equal(model.predict(rows), [1, 0])
    with pytest.raises(ValueError, match="no column 'flag'"):
        model.predict(frame.rename(columns={"flag": 0}))

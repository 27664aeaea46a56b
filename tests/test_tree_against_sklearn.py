"""The same trees as scikit-learn's, behind the same interface."""

import numpy as np
import pytest
import sklearn.tree
from datasets import make_estimator, make_features, make_targets
from mlcore.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
    to_sklearn,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

KINDS = [DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor]
ARRAYS = [
    "children_left",
    "children_right",
    "feature",
    "threshold",
    "missing_go_to_left",
    "n_node_samples",
    "weighted_n_node_samples",
    "impurity",
    "value",
    "n_classes",
]
COUNTS = [
    "node_count",
    "capacity",
    "n_leaves",
    "max_depth",
    "n_features",
    "n_outputs",
    "max_n_classes",
]


def fit_both(criterion, classes, params, outputs=1, missing=0.0, is_weighted=False):
    rng = np.random.default_rng(0)
    X = make_features(rng, 20_000, ["normal", "pixels", "few_values", "normal"], missing).astype(
        np.float32
    )
    y = make_targets(rng, X, classes, outputs)
    weights = rng.random(len(X)) if is_weighted else None
    ours = make_estimator(criterion, **params)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=criterion, **params)
    return ours.fit(X, y, weights), theirs.fit(X, y, weights), X, y


def differ_by_ties(ours, theirs):
    """Walks both trees. Wherever their splits differ, they must leave the same loss."""
    has_tie, pairs = False, [(0, 0)]
    while pairs:
        both = list(zip([ours, theirs], pairs.pop(), strict=True))
        rules = [(tree.feature[node], tree.threshold[node]) for tree, node in both]
        children = [[tree.children_left[node], tree.children_right[node]] for tree, node in both]
        assert (rules[0][0] < 0) == (rules[1][0] < 0)
        if rules[0] != rules[1]:
            mine, expected = (
                tree.impurity[pair] @ tree.weighted_n_node_samples[pair]
                for (tree, _), pair in zip(both, children, strict=True)
            )
            assert mine == pytest.approx(expected, rel=1e-12)
            has_tie = True
        elif rules[0][0] >= 0:
            pairs.extend(zip(*children, strict=True))
    return has_tie


@pytest.mark.parametrize(
    ("criterion", "classes"), [("gini", 2), ("gini", 6), ("entropy", 3), ("squared_error", None)]
)
@pytest.mark.parametrize(
    "data", [{}, {"missing": 0.1}, {"is_weighted": True}, {"outputs": 2}], ids=str
)
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 0.03},
        {"min_samples_split": 0.3},
        {"min_weight_fraction_leaf": 0.1},
        {"min_impurity_decrease": 0.003},
    ],
    ids=str,
)
def test_shallow_trees_are_the_same(criterion, classes, data, params):
    ours, theirs, X, y = fit_both(criterion, classes, params, **data)
    if differ_by_ties(ours.tree_, theirs.tree_):
        return
    inner = ours.tree_.feature >= 0
    for name in ARRAYS:
        mine, expected = getattr(ours.tree_, name), getattr(theirs.tree_, name)
        assert mine.dtype == expected.dtype
        # scikit-learn leaves this unset at leaves.
        kept = inner if name == "missing_go_to_left" else ...
        assert_allclose(mine[kept], expected[kept], rtol=1e-9, atol=1e-12, err_msg=name)
    for name in COUNTS:
        assert getattr(ours.tree_, name) == getattr(theirs.tree_, name)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    if y.ndim == 1 or not classes:
        assert ours.score(X, y, X[:, 3] ** 2) == pytest.approx(theirs.score(X, y, X[:, 3] ** 2))

    # Missing values now reach nodes that never met one.
    X[::7, 1] = np.nan
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)
    if classes:
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
        with np.errstate(divide="ignore"):
            assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    ("params", "outputs"),
    [
        ({"max_leaf_nodes": 20}, 1),
        ({"max_depth": 3, "class_weight": "balanced"}, 1),
        ({"max_depth": 3, "class_weight": "balanced"}, 2),
        ({"max_depth": 3, "class_weight": {0: 4, 2: 0.5}}, 1),
        ({"max_depth": 3, "class_weight": [{0: 4, 1: 1, 2: 0}, {0: 1, 1: 2, 2: 3}]}, 2),
    ],
    ids=str,
)
def test_the_same_probabilities(params, outputs):
    ours, theirs, X, _ = fit_both("gini", 3, params, outputs)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("classes", [2, 5, 40])
def test_a_large_batch_gets_the_same_probabilities_and_paths(classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 3)).astype(np.float32)
    ours = DecisionTreeClassifier(min_samples_leaf=20).fit(X[:2000], rng.integers(0, classes, 2000))
    theirs = to_sklearn(ours)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0


@pytest.mark.parametrize("max_features", ["sqrt", "log2", 0.3, 7, None])
def test_max_features_resolves_alike(max_features):
    X, y = np.eye(20), np.arange(20) % 2
    ours, theirs = (
        kind(max_features=max_features).fit(X, y)
        for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    assert ours.max_features_ == theirs.max_features_
    # The search goes on past constant features.
    assert_array_equal(ours.predict(X), y)


def test_max_features_draws_evenly():
    rng = np.random.default_rng(0)
    X = rng.random((200, 4))
    stumps = [
        DecisionTreeRegressor(max_depth=1, max_features=2, random_state=seed).fit(
            X, X @ [27, 9, 3, 0]
        )
        for seed in range(600)
    ]
    # The best of two of four is the best of all in three draws out of six.
    assert np.mean([stump.tree_.feature[0] == 0 for stump in stumps]) == pytest.approx(
        0.5, abs=0.06
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_defaults(kind):
    ours, theirs = kind().get_params(), getattr(sklearn.tree, kind.__name__)().get_params()
    assert ours.pop("categorical_features") == "from_dtype"
    theirs.pop("categorical_features", None)
    assert ours.items() >= theirs.items()


@parametrize_with_checks([kind() for kind in KINDS])
def test_the_estimator_protocol(estimator, check):
    check(estimator)

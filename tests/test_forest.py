"""A forest's trees are exact, and it predicts their mean."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
from datasets import COLUMNS, make_features, make_forest, make_targets
from hypothesis import given, settings
from hypothesis import strategies as st
from judge import Judge
from mlcore.ensemble import RandomForestClassifier, RandomForestRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits
from sklearn.model_selection import cross_val_score

TASKS = [("gini", 2), ("gini", 6), ("entropy", 3), ("squared_error", None)]


def counts_of(forest, rows):
    return [np.bincount(sample, minlength=rows) for sample in forest.estimators_samples_]


def values_of(model, X):
    return np.array(model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X))


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
@pytest.mark.parametrize(
    "params",
    [
        {"max_features": None},
        {"max_features": 3, "max_samples": 2.0},
        {"max_features": None, "min_samples_leaf": 4},
        {"max_features": None, "min_weight_fraction_leaf": 0.02, "min_impurity_decrease": 1e-4},
    ],
    ids=["all", "drawn", "rows", "weight"],
)
def test_every_split_is_the_best_among_the_features_drawn(criterion, classes, params):
    rng = np.random.default_rng(1)
    X = make_features(rng, 500, missing=0.1)
    y = make_targets(rng, X, classes)
    forest = make_forest(criterion, n_estimators=1, **params).fit(X, y)
    for tree, counts in zip(forest, counts_of(forest, len(X)), strict=True):
        judge = Judge(tree, X, y, counts)
        judge.check()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 2**32 - 1),
    task=st.sampled_from([*TASKS, ("gini", 40)]),
    rows=st.sampled_from([40, 700, 6000]),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=40),
    params=st.fixed_dictionaries(
        {
            "is_extra": st.booleans(),
            "bootstrap": st.booleans(),
            "max_features": st.sampled_from([1, "sqrt", None]),
            "min_samples_leaf": st.sampled_from([1, 1, 3]),
        }
    ),
)
def test_each_tree_is_the_one_that_its_seed_grows_from_sparse_rows(seed, task, rows, kinds, params):
    """Sparse input takes another search, which shares no kernel with that of forests."""
    rng = np.random.default_rng(seed)
    X = make_features(rng, rows, kinds, missing=rng.choice([0, 0.2]))
    X = X.astype(np.float32) if seed % 2 else X
    y = make_targets(rng, X, task[1])
    forest = make_forest(task[0], n_estimators=2, **params).fit(X, y)
    for tree, counts in zip(forest, counts_of(forest, rows), strict=True):
        alone = clone(tree).fit(scipy.sparse.csr_array(X), y, counts).tree_
        for name in ["feature", "threshold", "missing_go_to_left", "n_node_samples"]:
            assert_array_equal(getattr(tree.tree_, name), getattr(alone, name))
        assert_allclose(tree.tree_.value, alone.value, atol=1e-12)


@pytest.mark.parametrize(("criterion", "classes"), [TASKS[0], TASKS[3]])
def test_a_column_of_too_many_values_to_count_gives_the_same_trees(criterion, classes):
    rng = np.random.default_rng(2)
    X = make_features(rng, 140_000, ["normal", "few_values", "heavy_tail"], missing=0.01)
    y = make_targets(rng, X, classes)
    forest = make_forest(criterion, n_estimators=1, max_features=2, min_samples_split=50).fit(X, y)
    alone = clone(forest[0]).fit(scipy.sparse.csr_array(X), y, counts_of(forest, len(X))[0])
    assert_array_equal(forest[0].tree_.threshold, alone.tree_.threshold)


@pytest.mark.parametrize(("criterion", "classes"), TASKS)
@pytest.mark.parametrize(("outputs", "max_depth"), [(1, None), (1, 4), (2, None)])
def test_a_forest_predicts_the_mean_of_its_trees_from_any_input(
    criterion, classes, outputs, max_depth
):
    rng = np.random.default_rng(3)
    X = make_features(rng, 3000, missing=0.1)
    y = make_targets(rng, X[:900], classes, outputs)
    forest = make_forest(criterion, max_depth=max_depth).fit(X[:900], y)
    thresholds = forest[0].tree_.threshold.clip(-1e30, 1e30)
    X[-300:] = rng.choice([*thresholds, *np.nextafter(thresholds, np.inf)], X[-300:].shape)
    inputs = [X, X.astype("f4"), np.asfortranarray(X), pd.DataFrame(X), scipy.sparse.csr_array(X)]
    for rows in [*inputs, np.nan_to_num(X).clip(-99, 99).astype("i1"), X[:1], X[:40], X[:0]]:
        expected = sum(values_of(tree, rows) for tree in forest) / len(forest)
        assert_array_equal(values_of(forest, rows), expected)
        assert_array_equal(forest.apply(rows).T, [tree.apply(rows) for tree in forest])
    if classes:
        assert_array_equal(forest.predict(X).T, values_of(forest, X).argmax(axis=-1))
    batches = [forest.predict(batch) for batch in np.array_split(X, [1, 33, 170, 2000])]
    assert_array_equal(np.concatenate(batches), forest.predict(X))


@pytest.mark.parametrize("is_extra", [False, True])
def test_categories_are_split_and_scored_as_in_a_tree(is_extra):
    rng = np.random.default_rng(4)
    codes = rng.integers(0, 90, 4000)
    X = pd.DataFrame({"code": [f"c{code}" for code in codes], "x": rng.random(4000).round(2)})
    X.loc[::11, "code"] = None
    y = codes % 3 + X["x"] + rng.random(4000)
    params = {"min_samples_category": 1, "bootstrap": True}
    forest = make_forest("squared_error", is_extra, **params).fit(X, y)
    assert_array_equal(forest.predict(X), sum(tree.predict(X) for tree in forest) / len(forest))
    alone = clone(forest[0]).fit(X, y, counts_of(forest, len(X))[0])
    assert alone.tree_.left_categories == forest[0].tree_.left_categories


def test_bootstrap_copies_do_not_make_a_rare_category_common():
    X = pd.DataFrame({"kind": ["a", "b"] * 100 + ["rare"] * 5})
    y = np.array([0, 0] * 100 + [1] * 5)
    forest = RandomForestRegressor(60, min_samples_category=5, random_state=0).fit(X, y)
    for tree, counts in zip(forest, counts_of(forest, len(X)), strict=True):
        listed = {name for names in tree.tree_.left_categories.values() for name in names}
        assert ("rare" in listed) == counts[-5:].all()


def test_rows_are_drawn_in_proportion_to_their_weights():
    weights = np.array([0, 1, 0, 0, 3, 4, 2, 0.0])
    X, y = np.arange(8)[:, None], np.arange(8)
    forest = RandomForestRegressor(2, max_samples=100_000, random_state=0).fit(X, y, weights)
    weights_then, weights[:] = weights.copy(), 1
    for tree, counts in zip(forest, counts_of(forest, 8), strict=True):
        assert_allclose(counts / 100_000, weights_then / 10, rtol=0.05)
        assert tree.tree_.value.flat[0] == pytest.approx(counts @ y / 100_000)


def test_rows_of_zero_weight_are_left_out():
    X, y = load_diabetes(return_X_y=True)
    is_kept = np.arange(len(y)) % 3 > 0
    weighted = make_forest("squared_error").fit(X, np.where(is_kept, y, np.nan), is_kept)
    assert_array_equal(
        weighted.predict(X), make_forest("squared_error").fit(X[is_kept], y[is_kept]).predict(X)
    )


def test_each_sample_can_be_balanced():
    rng = np.random.default_rng(5)
    X, y = rng.random((300, 2)), rng.choice(3, 300, p=[0.8, 0.15, 0.05])
    for tree in make_forest("gini", class_weight="balanced_subsample").fit(X, y):
        assert_allclose(tree.tree_.value[0], 1 / 3)
    drawn = make_forest("gini", class_weight="balanced", max_samples=30_000)
    assert_allclose(drawn.fit(X, y, rng.random(300) + y)[0].tree_.value[0], 1 / 3, atol=0.02)


def test_monotonic_constraints_and_pruning_hold_in_every_tree():
    X, y = load_diabetes(return_X_y=True)
    forest = make_forest("squared_error", monotonic_cst=[-1] + [0] * 9).fit(X, y)
    assert (forest.predict(X + np.eye(10)[0] / 20) <= forest.predict(X)).all()
    whole, pruned = (make_forest("squared_error", ccp_alpha=alpha).fit(X, y) for alpha in (0, 30))
    assert_array_equal(pruned[0].tree_.threshold, whole[0].prune(30).tree_.threshold)


def test_paths_and_importances_are_those_of_the_trees():
    X, y = load_digits(return_X_y=True)
    forest = make_forest("gini").fit(X, y)
    paths, starts = forest.decision_path(X)
    for tree, start, end in zip(forest, starts[:-1], starts[1:], strict=True):
        assert (paths[:, start:end] != tree.decision_path(X)).nnz == 0
    expected = np.mean([tree.feature_importances_ for tree in forest], axis=0)
    assert_allclose(forest.feature_importances_, expected)


@pytest.mark.parametrize("name", ["RandomForest", "ExtraTrees"])
def test_held_out_quality_is_that_of_scikit_learn(name):
    X, y = load_digits(return_X_y=True)
    ours = make_forest("gini", name == "ExtraTrees", n_estimators=60)
    theirs = getattr(sklearn.ensemble, f"{name}Classifier")(60, random_state=0)
    ours, theirs = (cross_val_score(model, X, y, cv=3).mean() for model in (ours, theirs))
    assert ours > theirs - 0.015


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"bootstrap": "yes"}, "bootstrap"),
        ({"max_samples": 0}, "max_samples"),
        ({"max_samples": 1e12}, "max_samples.*more than"),
        ({"max_samples": 5, "bootstrap": False}, "cannot be set"),
        ({"oob_score": True, "bootstrap": False}, "only available if bootstrap"),
        ({"class_weight": "even"}, "balanced_subsample"),
        ({"ccp_alpha": "cv"}, "ccp_alpha"),
        ({"criterion": "poisson"}, "criterion"),
    ],
)
def test_a_bad_parameter_is_named(params, cause):
    with pytest.raises(ValueError, match=cause):
        RandomForestClassifier(**params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("criterion", ["gini", "absolute_error"])
@pytest.mark.filterwarnings("ignore:Column 'noise'")
def test_a_column_whose_categories_are_pooled_does_not_end_a_node(criterion):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((3000, 2)), columns=["a", "b"])
    y = (X * 4).astype(int).sum(axis=1) % 2
    X["noise"] = rng.integers(0, 100, 3000).astype(str)
    forest = make_forest(criterion, max_features=1, bootstrap=False).fit(X, y)
    assert_array_equal(forest.predict(X), y)

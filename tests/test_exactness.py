"""Every split is the exact greedy optimum, by the brute-force judge."""

import math

import numpy as np
import pytest
from datasets import COLUMNS, WEIGHTS, make_estimator, make_features, make_targets
from hypothesis import given
from hypothesis import strategies as st
from judge import Judge
from scipy.stats import chisquare

TASKS = [("gini", 2), ("gini", 5), ("entropy", 2), ("log_loss", 4), ("squared_error", None)]
# Nodes of this size are searched through histograms, whatever the task.
LARGE = 12_000

each_task = pytest.mark.parametrize(("criterion", "classes"), TASKS)


def judge(criterion, X, y, weights=None, **params):
    estimator = make_estimator(criterion, **params).fit(X, y, weights)
    Judge(estimator, X, y, weights).check()
    return estimator


@each_task
@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize(("signal", "missing"), [(1, 0), (1, 0.2), (0, 0.05)])
def test_large_nodes(criterion, classes, weighting, signal, missing):
    rng = np.random.default_rng(1)
    X = make_features(rng, LARGE, missing=missing)
    y = make_targets(rng, X, classes, signal=signal)
    judge(criterion, X, y, WEIGHTS[weighting](rng, LARGE), max_depth=4)


@each_task
@pytest.mark.parametrize("weighting", ["unweighted", "skewed"])
def test_whole_trees_from_large_nodes_to_small(criterion, classes, weighting):
    rng = np.random.default_rng(2)
    X = make_features(rng, 3000, ["heavy_tail", "pixels", "rare_strays"], missing=0.1)
    y = make_targets(rng, X, classes, signal=3)
    assert judge(criterion, X, y, WEIGHTS[weighting](rng, len(X))).get_n_leaves() > 100


@each_task
@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_column_alone(criterion, classes, kind):
    rng = np.random.default_rng(3)
    X = make_features(rng, LARGE, [kind])
    judge(criterion, X, make_targets(rng, X, classes), max_depth=5)


@each_task
@pytest.mark.parametrize(
    "params",
    [
        {"min_samples_leaf": 1234},
        {"min_samples_split": 2500},
        {"min_weight_fraction_leaf": 0.13},
        {"min_impurity_decrease": 0.004},
        {"max_leaf_nodes": 11},
        {"max_features": 2, "max_depth": 4, "random_state": 0},
    ],
    ids=lambda params: next(iter(params)),
)
@pytest.mark.parametrize("weighting", ["unweighted", "skewed"])
def test_limits_in_large_nodes(criterion, classes, params, weighting):
    rng = np.random.default_rng(4)
    X = make_features(rng, LARGE, ["normal", "mostly_zero", "few_values", "offset"], missing=0.1)
    judge(criterion, X, make_targets(rng, X, classes), WEIGHTS[weighting](rng, LARGE), **params)


@each_task
@pytest.mark.parametrize("weighting", ["unweighted", "skewed"])
def test_several_outputs(criterion, classes, weighting):
    rng = np.random.default_rng(5)
    X = make_features(rng, LARGE, ["normal", "pixels", "heavy_tail"], missing=0.1)
    y = make_targets(rng, X, classes, outputs=3)
    judge(criterion, X, y, WEIGHTS[weighting](rng, LARGE), max_depth=5)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(("rows", "classes"), [(70_000, 40), (3000, 700)])
def test_many_classes(criterion, rows, classes):
    rng = np.random.default_rng(6)
    X = make_features(rng, rows, ["normal", "hundreds_of_values"])
    judge(criterion, X, make_targets(rng, X, classes, signal=5), max_depth=2)


@pytest.mark.parametrize(
    "distort",
    [
        lambda rng, y: y + 1e12,
        lambda rng, y: y * 1e-140,
        lambda rng, y: y * 1e140,
        lambda rng, y: y * rng.standard_cauchy(len(y)) ** 2,
        lambda rng, y: y + 1e14 * (np.arange(len(y)) < 30),
    ],
    ids=["offset", "tiny", "huge", "heavy_tail", "sibling_of_outliers"],
)
def test_targets_that_make_sums_cancel(distort):
    rng = np.random.default_rng(7)
    X = make_features(rng, LARGE, ["sorted", "normal", "heavy_tail"])
    judge("squared_error", X, distort(rng, make_targets(rng, X)), max_depth=6)


@each_task
@pytest.mark.parametrize(("heavy", "light"), [(1e13, 1), (1e200, 1e200), (1e-200, 1e-200)])
def test_weights_that_make_sums_cancel(criterion, classes, heavy, light):
    rng = np.random.default_rng(8)
    X = make_features(rng, LARGE, ["sorted", "normal", "heavy_tail"])
    weights = np.where(np.arange(LARGE) < 50, heavy, light) * rng.uniform(1, 2, LARGE)
    judge(criterion, X, make_targets(rng, X, classes), weights, max_depth=7)


@given(
    seed=st.integers(0, 2**32 - 1),
    task=st.sampled_from(TASKS),
    rows=st.integers(1, 60),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=6),
    missing=st.sampled_from([0, 0.3, 1]),
    outputs=st.integers(1, 2),
    weighting=st.sampled_from(list(WEIGHTS)),
    params=st.fixed_dictionaries(
        {},
        optional={
            "max_depth": st.integers(1, 6),
            "min_samples_split": st.integers(2, 9),
            "min_samples_leaf": st.integers(1, 5),
            "min_weight_fraction_leaf": st.floats(0, 0.5),
            "min_impurity_decrease": st.floats(1e-4, 0.05),
            "max_leaf_nodes": st.integers(2, 12),
        },
    ),
)
def test_small_nodes(seed, task, rows, kinds, missing, outputs, weighting, params):
    rng = np.random.default_rng(seed)
    X = make_features(rng, rows, kinds, missing)
    y = make_targets(rng, X, task[1], outputs)
    judge(task[0], X, y, WEIGHTS[weighting](rng, rows), **params)


@each_task
def test_each_further_leaf_takes_the_best_gain_on_offer(criterion, classes):
    rng = np.random.default_rng(9)
    X = make_features(rng, 2500, ["normal", "few_values"], missing=0.1)
    y = make_targets(rng, X, classes)
    expected = None
    for leaves in range(2, 14):
        estimator = make_estimator(criterion, max_leaf_nodes=leaves).fit(X, y)
        tree = estimator.tree_
        loss = (tree.impurity * tree.weighted_n_node_samples)[tree.feature < 0].sum()
        assert tree.n_leaves == leaves
        assert expected is None or loss == pytest.approx(expected, rel=1e-9)
        expected = loss - max(Judge(estimator, X, y).check())


def test_the_judge_rejects_a_split_that_is_nearly_the_best():
    rng = np.random.default_rng(10)
    X = make_features(rng, 1000, ["normal", "heavy_tail"])
    y = make_targets(rng, X)
    exact = make_estimator("squared_error", max_depth=1).fit(X, y)
    # One row more on the smaller side than the best split has.
    near = make_estimator(
        "squared_error", max_depth=1, min_samples_leaf=exact.tree_.n_node_samples.min() + 1
    )
    with pytest.raises(AssertionError, match="but the best is"):
        Judge(near.fit(X, y).set_params(min_samples_leaf=1), X, y).check()


@pytest.mark.parametrize("rows", [60, 3000])
@pytest.mark.parametrize(("features", "drawn"), [(6, 3), (24, 2)])
def test_the_best_of_a_fair_draw_wins(rows, features, drawn):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, features))
    y = X @ rng.random(features)
    params = {"max_depth": 1, "max_features": drawn}
    models = (
        make_estimator("squared_error", **params, random_state=seed).fit(X, y)
        for seed in range(1500)
    )
    judge = Judge(next(models), X, y)
    gains = [judge.best_gain(np.arange(rows), [feature]) for feature in range(features)]
    wins = np.bincount([model.tree_.feature[0] for model in models], minlength=features)
    # A feature wins when it is drawn with only worse ones.
    ways = np.array([math.comb(worse, drawn - 1) for worse in range(features)])
    wins = wins[np.argsort(gains)]
    assert not wins[ways == 0].any()
    assert chisquare(wins[ways > 0], ways[ways > 0] / ways.sum() * wins.sum()).pvalue > 1e-3

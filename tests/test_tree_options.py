"""The other criteria, the random splitter, constraints, sparse input and pruning."""

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import sklearn.tree
from datasets import COLUMNS, WEIGHTS, make_estimator, make_features, make_targets
from hypothesis import given
from hypothesis import strategies as st
from judge import Judge
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

CRITERIA = ["gini", "entropy", "squared_error", "absolute_error", "poisson"]


def targets_for(criterion, rng, X, classes=2, outputs=1):
    y = make_targets(rng, X, classes if criterion in CRITERIA[:2] else None, outputs)
    if criterion == "poisson":
        y = rng.poisson(np.exp(y.clip(-5, 5) / 2)) + (np.arange(y.size).reshape(y.shape) == 0)
    return y


def same_nodes(first, second):
    for name in ["feature", "threshold", "missing_go_to_left", "n_node_samples"]:
        assert_array_equal(getattr(first.tree_, name), getattr(second.tree_, name))
    assert_allclose(first.tree_.value, second.tree_.value, rtol=1e-9, atol=1e-12)


@given(
    seed=st.integers(0, 2**32 - 1),
    criterion=st.sampled_from(CRITERIA[3:]),
    rows=st.integers(1, 50),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=5),
    outputs=st.integers(1, 2),
    weighting=st.sampled_from(list(WEIGHTS)),
    leaf=st.integers(1, 3),
)
def test_small_nodes_are_exact(seed, criterion, rows, kinds, outputs, weighting, leaf):
    rng = np.random.default_rng(seed)
    X = make_features(rng, rows, kinds, 0.2)
    y, weights = targets_for(criterion, rng, X, outputs=outputs), WEIGHTS[weighting](rng, rows)
    y[-1] += 1
    Judge(
        make_estimator(criterion, min_samples_leaf=leaf).fit(X, y, weights), X, y, weights
    ).check()


@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize(
    ("criterion", "rows", "distort"),
    [
        ("poisson", 12_000, lambda y: y),
        ("poisson", 12_000, lambda y: y * (y > 5)),
        ("poisson", 12_000, lambda y: y + 1e3),
        ("absolute_error", 70_000, lambda y: y.round()),
    ],
    ids=["counts", "rare_counts", "large_counts", "absolute_error"],
)
def test_large_nodes_are_exact(criterion, rows, distort, weighting):
    rng = np.random.default_rng(1)
    X = make_features(rng, rows, ["normal", "mostly_zero", "few_values"], 0.1)
    y, weights = distort(targets_for(criterion, rng, X)), WEIGHTS[weighting](rng, rows)
    model = make_estimator(criterion, max_depth=1 if rows > 20_000 else 5).fit(X, y, weights)
    Judge(model, X, y, weights).check()


@pytest.mark.parametrize("criterion", CRITERIA[3:])
def test_values_and_impurities_are_scikit_learns(criterion):
    rng = np.random.default_rng(2)
    X = rng.random((600, 1), np.float32)
    y, weights = rng.exponential(size=600), rng.integers(1, 3, 600)
    theirs = sklearn.tree.DecisionTreeRegressor(criterion=criterion, max_depth=1).fit(X, y, weights)
    ours = make_estimator(criterion, max_depth=1).fit(X, y, weights)
    assert_allclose(ours.tree_.value, theirs.tree_.value)
    assert_allclose(ours.tree_.impurity, theirs.tree_.impurity)


@pytest.mark.parametrize(
    ("y", "cause"), [([1, -1], "negative in row 1"), ([0, 0], "zero in every")]
)
def test_poisson_needs_counts(y, cause):
    with pytest.raises(ValueError, match=cause):
        make_estimator("poisson").fit([[0], [1]], y)


def test_random_thresholds_are_even_over_the_range():
    X, y = [[2], [3], [12]], [0, 1, 2]
    roots = [
        ExtraTreeRegressor(random_state=seed).fit(X, y).tree_.threshold[0] for seed in range(500)
    ]
    assert scipy.stats.kstest(roots, "uniform", (2, 10)).pvalue > 0.01


@pytest.mark.parametrize("criterion", CRITERIA[:4])
def test_a_random_tree_fits_its_rows_and_prefers_the_better_feature(criterion):
    rng = np.random.default_rng(3)
    X = make_features(rng, 3000, missing=0.1)
    y = targets_for(criterion, rng, X, classes=3)
    assert_array_equal(make_estimator(criterion, splitter="random").fit(X, y).predict(X), y)
    X[:, 1] = y > np.median(y) - 1e-9 if y.dtype.kind == "f" else y == y[0]
    stump = make_estimator(criterion, splitter="random", max_depth=1, random_state=0)
    assert stump.fit(X, y).tree_.feature[0] == 1


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_constrained_predictions_are_monotonic(criterion, splitter):
    rng = np.random.default_rng(4)
    X = make_features(rng, 5000, ["normal"] * 3, missing=0.05)
    y = targets_for(criterion, rng, X)
    for trend in (1, -1):
        model = make_estimator(
            criterion, splitter=splitter, monotonic_cst=[trend, -trend, 0], random_state=0
        )
        model.fit(X, y, rng.random(len(X)))
        for tree in (model, model.prune(1e-4)):
            predict = getattr(tree, "predict_proba", tree.predict)
            before, after = (
                predict(X + step).reshape(len(X), -1)[:, -1] for step in (0, [0.3, -0.3, 0])
            )
            assert (trend * (after - before) >= 0).all()
        assert model.get_n_leaves() > 10


@pytest.mark.parametrize("criterion", ["squared_error", "poisson"])
def test_constrained_trees_are_scikit_learns(criterion):
    rng = np.random.default_rng(5)
    X = rng.random((8000, 3), np.float32)
    y = np.sin(7 * X) @ [1, -1, 1] + 3 + rng.random(8000)
    options = {
        "criterion": criterion,
        "monotonic_cst": [1, -1, 0],
        "min_samples_leaf": 20,
        "max_depth": 6,
    }
    theirs = sklearn.tree.DecisionTreeRegressor(**options).fit(X, y)
    assert_allclose(DecisionTreeRegressor(**options).fit(X, y).predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    ("trends", "y", "cause"),
    [
        ([1], [0, 1, 1], "each of the 2 features"),
        ([2, 0], [0, 1, 1], "-1, 0 or 1"),
        ({"a": 1}, [0, 1, 1], "no column names"),
        ([1, 0], [0, 1, 2], "multiclass"),
        ([1, 0], [[0, 1]] * 3, "multiple outputs"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(trends, y, cause):
    with pytest.raises(ValueError, match=cause):
        DecisionTreeClassifier(monotonic_cst=trends).fit(np.eye(3, 2), y)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("params", [{}, {"splitter": "random"}, {"max_features": 3}], ids=str)
def test_sparse_input_gives_the_dense_tree(criterion, params):
    rng = np.random.default_rng(6)
    X = make_features(rng, 2000, list(COLUMNS) * 4, missing=0.05)
    X[rng.random(X.shape) < np.linspace(0, 1, X.shape[1]) ** 0.2] = 0
    y, weights = targets_for(criterion, rng, X, classes=3), rng.integers(0, 3, len(X))
    dense, sparse = (
        make_estimator(criterion, random_state=0, max_depth=12, **params).fit(form(X), y, weights)
        for form in (np.asarray, scipy.sparse.csc_array)
    )
    same_nodes(dense, sparse)
    for form in (scipy.sparse.csr_matrix, scipy.sparse.coo_array):
        assert_array_equal(sparse.apply(form(X)), dense.apply(X))


def test_a_huge_sparse_matrix_stays_sparse():
    X = scipy.sparse.random_array((100_000, 1_000_000), density=3e-6, format="csr", rng=0)
    y = X[:, :20].sum(axis=1) > 0
    assert DecisionTreeClassifier().fit(X, y).score(X, y) == 1


def test_repeated_and_damaged_sparse_entries():
    X = scipy.sparse.csr_array(([1.0, 2.0, 2.0], [0, 0, 0], [0, 2, 3, 3]), shape=(3, 1))
    model = DecisionTreeRegressor().fit(X, [3, 2, 0])
    assert model.predict(X).tolist() == model.predict([[3], [2], [0]]).tolist() == [3, 2, 0]
    assert X.nnz == 3
    X.indices[2] = 7
    with pytest.raises(ValueError, match="damaged"):
        model.predict(X)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_pruning_and_paths_are_scikit_learns(criterion):
    rng = np.random.default_rng(7)
    X = rng.permutation(1500)[:, np.newaxis]
    y, weights = targets_for(criterion, rng, X, classes=3), rng.integers(1000, 2000, len(X))
    ours = make_estimator(criterion, min_samples_leaf=5)
    theirs = getattr(sklearn.tree, type(ours).__name__)(min_samples_leaf=5)
    path = ours.cost_complexity_pruning_path(X, y, weights)
    for name, expected in theirs.cost_complexity_pruning_path(X, y, weights).items():
        assert_allclose(path[name], expected, rtol=1e-7, atol=1e-13)
    whole = make_estimator(criterion, min_samples_leaf=5).fit(X, y, weights)
    for alpha in np.append(path.ccp_alphas[5::20], path.ccp_alphas[-1]) * 1.00001:
        for model in (ours, theirs):
            model.set_params(ccp_alpha=alpha).fit(X, y, weights)
        assert_allclose(ours.tree_.value, theirs.tree_.value, atol=1e-12)
        assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
        same_nodes(whole.prune(alpha), ours)
    assert ours.get_n_leaves() == 1
    assert whole.ccp_alpha == 0
    with pytest.raises(ValueError, match="already pruned"):
        ours.prune(0)


def test_alphas_are_never_negative_and_never_fall():
    path = DecisionTreeClassifier().cost_complexity_pruning_path(
        [[0]] * 9 + [[1]] * 12, [1, 0, 0] * 7
    )
    assert len(path.ccp_alphas) == 2
    assert 0 == path.ccp_alphas[0] <= path.ccp_alphas[1] < 1e-15


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_the_cross_validated_curve_is_that_of_refitting(criterion):
    rng = np.random.default_rng(8)
    X = make_features(rng, 400, ["normal", "few_values"])
    y, folds = targets_for(criterion, rng, X, classes=3), np.arange(400) % 3
    model = make_estimator(criterion, ccp_alpha="cv", ccp_folds=3).fit(X, y, groups=folds)
    for alpha, error in zip(
        model.ccp_curve_.ccp_alphas[::5], model.ccp_curve_.errors[::5], strict=True
    ):
        refit = make_estimator(criterion, ccp_alpha=alpha)
        total = 0
        for held_out in (folds == k for k in range(3)):
            refit.fit(X[~held_out], y[~held_out])
            if criterion == "gini":
                misses = refit.predict_proba(X[held_out]) - np.eye(3)[y[held_out]]
            else:
                misses = refit.predict(X[held_out]) - y[held_out]
            total += np.sum(np.abs(misses) ** (1 if criterion == "absolute_error" else 2))
        assert error == pytest.approx(total / 400)
    same_nodes(model, make_estimator(criterion, ccp_alpha=model.ccp_alpha_).fit(X, y))
    best = model.ccp_curve_.errors[model.ccp_curve_.ccp_alphas == model.ccp_alpha_]
    assert best == pytest.approx(model.ccp_curve_.errors.min())


def test_cross_validation_keeps_a_split_that_changes_no_label():
    rng = np.random.default_rng(0)
    X, X_test = rng.normal(size=(2, 20_000, 1))
    y, y_test = (rng.random(20_000) < np.where(x[:, 0] > 1, 0.3, 0.02) for x in (X, X_test))
    model = DecisionTreeClassifier(ccp_alpha="cv").fit(X, y)
    assert not model.predict(X_test).any()
    assert roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]) == pytest.approx(
        roc_auc_score(y_test, X_test[:, 0] > 1), abs=0.01
    )

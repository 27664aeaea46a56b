"""Information measures and links, against SciPy and, at the extremes, mpmath."""

import math

import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from mlcore import information as info
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


def test_worked_examples():
    assert info.entropy([1 / 16] * 16) == 4
    assert info.entropy([7] * 8) == 3
    assert info.entropy([1, 1], base=math.e) == pytest.approx(math.log(2))
    assert info.cross_entropy([1, 0], [0, 1]) == info.kl_divergence([1, 0], [0, 1]) == math.inf
    assert repr(float(info.cross_entropy([1, 0], [1, 0]))) == "0.0"
    assert repr(float(info.entropy([0, 5]))) == "0.0"
    assert info.gini_impurity([0, 1, 45]) == pytest.approx(0.0425, abs=5e-5)
    assert info.odds(0.3) == pytest.approx(3 / 7)
    assert info.sigmoid(info.logit(0.3)) == pytest.approx(0.3, rel=1e-15)
    assert info.self_information([1, 0.125, 0]).tolist() == [0, 3, math.inf]


def scipy_cross_entropy(p, q, axis):
    return scipy.stats.entropy(p, base=2, axis=axis) + scipy.stats.entropy(p, q, base=2, axis=axis)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((length,), -1) for length in [2, 3, 4, 5, 8193, 100_001]),
        ((30_000, 10), -1),
        ((7, 9000), 0),
        ((3, 40_000), 1),
        ((4, 5, 6), 1),
        ((4, 5, 6), None),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_batches_match_scipy(shape, axis, dtype):
    rng = np.random.default_rng(0)
    p, q = rng.uniform(0.01, 1, (2, *shape)).astype(dtype)
    p.flat[::11] = 0
    wide_p, wide_q = p.astype(float), q.astype(float)
    shares = wide_p / wide_p.sum(axis, keepdims=True)
    for ours, expected in [
        (info.entropy(p, axis=axis), scipy.stats.entropy(wide_p, base=2, axis=axis)),
        (info.kl_divergence(p, q, axis=axis), scipy.stats.entropy(wide_p, wide_q, 2, axis=axis)),
        (info.cross_entropy(p, q, axis=axis), scipy_cross_entropy(wide_p, wide_q, axis)),
        (info.gini_impurity(p, axis=axis), 1 - (shares**2).sum(axis)),
        (info.softmax(p * 16, axis=axis), scipy.special.softmax(wide_p * 16, axis)),
        (info.log_softmax(p * 16, axis=axis), scipy.special.log_softmax(wide_p * 16, axis)),
        (info.sigmoid(p.T * -32), scipy.special.expit(wide_p.T * -32)),
        (info.logit(p[::2]), scipy.special.logit(wide_p[::2])),
    ]:
        assert (ours.dtype, ours.shape) == (dtype, expected.shape)
        assert_allclose(ours, expected, rtol=1e-12 if dtype == "f8" else 3e-7, atol=1e-14)


def exactly(function, *arguments):
    with mpmath.workdps(800):
        return float(function(*(mpmath.mpf(float(argument)) for argument in arguments)))


PROBABILITIES = [5e-324, 1e-310, 1e-200, 1e-17, 0.25, 0.5 - 2**-54, 0.5 + 1e-12, 1 - 2**-53]


@pytest.mark.parametrize(
    ("ours", "exact", "values"),
    [
        (info.odds, lambda p: p / (1 - p), PROBABILITIES),
        (info.logit, lambda p: mpmath.log(p / (1 - p)), PROBABILITIES),
        (info.self_information, lambda p: -mpmath.log(p, 2), PROBABILITIES),
        (
            info.sigmoid,
            lambda x: 1 / (1 + mpmath.exp(-x)),
            [-1000, -740, -700, -40, 1e-20, 36, 1000],
        ),
        (
            lambda x: info.log_softmax([x, 0])[0],
            lambda x: -mpmath.log1p(mpmath.exp(-x)),
            [-1000, -1, 40, 700, 1000],
        ),
    ],
)
def test_links_at_the_extremes(ours, exact, values):
    for value in values:
        assert ours(value) == pytest.approx(exactly(exact, value), rel=1e-15, abs=5e-324)


@pytest.mark.parametrize(
    "counts", [(1, 1e-20), (1e-300, 1), (3e307, 1e307), (1e-320, 3e-320), (1, 1 + 1e-6)]
)
def test_measures_at_the_extremes(counts):
    def surprise(a, b):
        return mpmath.log(1 + b / a, 2)

    for ours, exact, tolerance in [
        (
            info.entropy(counts),
            lambda a, b: (a * surprise(a, b) + b * surprise(b, a)) / (a + b),
            1e-15,
        ),
        (info.gini_impurity(counts), lambda a, b: 2 * a * b / (a + b) ** 2, 1e-15),
        (info.cross_entropy([1, 0], counts), surprise, 1e-15),
        # Distributions this close differ in only ten digits.
        (
            info.kl_divergence([1, 1], counts),
            lambda a, b: (surprise(a, b) + surprise(b, a)) / 2 - 1,
            1e-9,
        ),
    ]:
        assert ours == pytest.approx(exactly(exact, *counts), rel=tolerance, abs=0)


def test_infinities_and_nan():
    assert info.logit([0, 1]).tolist() == [-math.inf, math.inf]
    assert info.odds(1) == math.inf
    assert_array_equal(info.sigmoid([-math.inf, math.inf, math.nan]), [0, 1, math.nan])
    rows = [[1000, -1000, -math.inf], [math.inf, 0, 1], [0, math.nan, 1], [-math.inf] * 3]
    assert_array_equal(info.softmax(rows), [[1, 0, 0], [1, 0, 0], [math.nan] * 3, [math.nan] * 3])


def test_scalars_stay_scalars_and_empty_batches_empty():
    assert isinstance(info.sigmoid(0), float)
    assert isinstance(info.entropy([1, 2]), float)
    assert type(info.logit(np.float32(0.2))) is np.float32
    assert info.entropy(np.ones((0, 3))).shape == info.sigmoid([]).shape == (0,)
    assert info.softmax(np.ones((2, 0))).shape == (2, 0)


@given(st.lists(st.tuples(st.floats(1e-9, 1e9), st.floats(1e-9, 1e9)), min_size=1, max_size=20))
def test_cross_entropy_is_entropy_plus_divergence(pairs):
    p, q = np.transpose(pairs)
    assert info.kl_divergence(p, q) >= 0 == info.kl_divergence(p, p)
    assert info.cross_entropy(p, q) == pytest.approx(info.entropy(p) + info.kl_divergence(p, q))


@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "absolute_error", "poisson"]
)
def test_targets_are_measured_as_scikit_learns_trees_do(criterion):
    rng = np.random.default_rng(1)
    side, weights = rng.random(500) < 0.3, rng.random(500)
    y = rng.integers(0, 4, (500, 2)) + side[:, np.newaxis]
    kind = DecisionTreeClassifier if criterion in ("gini", "entropy") else DecisionTreeRegressor
    tree = kind(criterion=criterion).fit(side[:, np.newaxis], y, weights).tree_
    cost = np.average(tree.impurity[1:], weights=tree.weighted_n_node_samples[1:])
    options = {"criterion": criterion, "sample_weight": weights}
    assert info.impurity(y, **options) == pytest.approx(tree.impurity[0])
    assert info.split_cost(y, side, **options) == pytest.approx(cost)
    assert info.information_gain(y, side, **options) == pytest.approx(tree.impurity[0] - cost)


@pytest.mark.parametrize("rows", [900, 9000])
@pytest.mark.parametrize("labels", [list("abc"), [False, True], range(500)])
def test_information_gain_is_mutual_information(labels, rows):
    rng = np.random.default_rng(2)
    y, groups = pd.Series(rng.choice(labels, rows)), rng.choice(list("uvwxyz"), rows)
    assert info.information_gain(y, groups) == pytest.approx(
        mutual_info_score(y, groups) / math.log(2)
    )
    assert info.impurity(y) == pytest.approx(1 - (y.value_counts(normalize=True) ** 2).sum())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: info.entropy([0.5, -0.1]), "negative, but has -0.1 at index 1"),
        (lambda: info.entropy([[1, 1], [0, 0]]), "distribution 1 of p is all zero"),
        (lambda: info.entropy([]), "empty"),
        (lambda: info.entropy(0.5), "each outcome"),
        (lambda: info.entropy(["a", "b"]), "p must hold numbers"),
        (lambda: info.entropy([1e308, 1e308]), "too large"),
        (lambda: info.entropy([1, 1], base=1), "base"),
        (lambda: info.entropy([1, 1], axis=1), "axis 1"),
        (lambda: info.gini_impurity([1, math.nan]), "finite"),
        (lambda: info.kl_divergence([1, 1], [1, -1]), "q must not be negative"),
        (lambda: info.cross_entropy([1, 1], [1, 1, 1]), "same shape"),
        (lambda: info.logit(np.append(np.zeros(99_999), 1.5)), "between 0 and 1, but has 1.5"),
        (lambda: info.odds(-0.1), "between 0 and 1"),
        (lambda: info.self_information(math.nan), "NaN"),
        (lambda: info.impurity([]), "empty"),
        (lambda: info.impurity([0, 1], criterion="mse"), "criterion"),
        (lambda: info.split_cost([0, 1], [0]), "y has 2 rows but groups has 1"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()

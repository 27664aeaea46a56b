"""Errors, deviances and explained shares against scikit-learn and exact arithmetic."""

import pickle

import mpmath
import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore import metrics
from numpy.testing import assert_allclose

OF_ANY_OUTPUTS = [
    ("explained_variance_score", {}),
    ("mean_absolute_percentage_error", {}),
    ("mean_squared_log_error", {}),
    ("root_mean_squared_log_error", {}),
    ("median_absolute_error", {}),
    ("d2_absolute_error_score", {}),
    *(
        (name, {"alpha": alpha})
        for name in ("mean_pinball_loss", "d2_pinball_score")
        for alpha in (0, 0.1, 0.75, 1)
    ),
]
OF_ONE_OUTPUT = [
    ("mean_poisson_deviance", {}),
    ("mean_gamma_deviance", {}),
    *(
        (name, {"power": power})
        for name in ("mean_tweedie_deviance", "d2_tweedie_score")
        for power in (-1.5, 0, 1, 1.5, 2, 3)
    ),
]
EVERY = OF_ANY_OUTPUTS + OF_ONE_OUTPUT


def assert_same(name, *pair, **options):
    ours, theirs = (
        getattr(module, name)(*pair, **options) for module in (metrics, sklearn.metrics)
    )
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)


@settings(max_examples=400)
@given(st.sampled_from(EVERY), st.integers(4, 1100), st.integers(0, 99), st.booleans())
def test_a_metric_equals_sklearns(case, rows, seed, is_weighted):
    (name, options), rng = case, np.random.default_rng(seed)
    outputs = 1 + seed % 3 if case in OF_ANY_OUTPUTS else 1
    truth, prediction = rng.lognormal(size=(2, rows, outputs))
    if seed % 2:
        truth, prediction = np.ceil(truth * 9).astype(np.int32), np.ceil(prediction * 9)
    if outputs > 1:
        options = options | {"multioutput": ["raw_values", np.arange(outputs)][seed % 5 % 2]}
    weights = np.r_[1, 2, 1, rng.integers(0, 4, rows - 3)] if is_weighted else None
    assert_same(name, truth, prediction, sample_weight=weights, **options)
    assert_same("max_error", truth[:, 0], prediction[:, 0])


@pytest.mark.parametrize("shape", ["distinct", "tied", "sorted", "two halves", "one heavy row"])
def test_a_quantile_of_many_rows_is_exact(shape):
    rng, weights = np.random.default_rng(0), None
    errors = {
        "tied": rng.integers(-3, 4, 200_000),
        "sorted": np.arange(200_001),
        "two halves": np.arange(200_000) % 2,
    }.get(shape, rng.normal(size=200_000))
    if shape == "one heavy row":
        weights = np.ones(len(errors))
        weights[errors.argmax()] = 150_000
    zeros = np.zeros(len(errors))
    assert metrics.max_error(errors, zeros) == np.abs(errors).max()
    assert metrics.median_absolute_error(errors, zeros, sample_weight=weights) == np.median(
        np.repeat(np.abs(errors), 1 if weights is None else weights.astype(int))
    )
    for alpha in (0.001, 0.3):
        assert_same("d2_pinball_score", errors, zeros, alpha=alpha, sample_weight=weights)


@pytest.mark.parametrize(
    ("y", "mu"), [(1e-310, 1.0), (5.0, 1e-300), (1e150, 1e-100), (1e-12, 3e-12), (1e9, 1.01e9)]
)
def test_logarithms_keep_their_precision_at_extremes(y, mu):
    with mpmath.workdps(60):
        a, b = mpmath.mpf(y), mpmath.mpf(mu)
        exact = [
            (mpmath.log1p(a) - mpmath.log1p(b)) ** 2,
            2 * (a * mpmath.log(a / b) - a + b),
            2 * (mpmath.log(b / a) + a / b - 1),
            4 * (mpmath.sqrt(a) - mpmath.sqrt(b)) ** 2 / mpmath.sqrt(b),
        ]
    ours = [metrics.mean_tweedie_deviance([y], [mu], power=power) for power in (1, 2, 1.5)]
    assert_allclose([metrics.mean_squared_log_error([y], [mu]), *ours], np.float64(exact), 1e-9)


@pytest.mark.parametrize("power", [-1, 1, 1.5])
def test_targets_at_the_edge_of_the_domain(power):
    assert_same("d2_tweedie_score", [min(power, 0), 0, 7], [1, 2, 3], power=power)


@pytest.mark.parametrize(("name", "options"), EVERY)
def test_a_perfect_prediction_scores_exactly(name, options):
    for truth in ([0.1, 0.7, 1e9 / 3], [0.1] * 3):
        assert getattr(metrics, name)(truth, truth, **options) == name.endswith("score")


def test_a_shared_error_is_forgiven_however_large():
    truth = np.arange(1000.0)
    assert metrics.explained_variance_score(truth, truth + 1e12) == 1


@pytest.mark.parametrize(("name", "options"), [*EVERY, ("max_error", {})])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named(name, options, bad):
    with pytest.raises(ValueError, match=r"y_true contains \w+ in row 1"):
        getattr(metrics, name)([1, bad], [1, 2], **options)
    with pytest.raises(ValueError, match=r"y_pred contains \w+ in row 0"):
        getattr(metrics, name)([1, 2], [bad, 2], **options)


@pytest.mark.parametrize(
    ("name", "truth", "prediction", "options", "message"),
    [
        ("mean_squared_log_error", [-1], [0], {}, "equal to -1"),
        ("mean_poisson_deviance", [-1], [1], {}, "non-negative y_true"),
        ("mean_poisson_deviance", [0], [0], {}, "positive y_pred"),
        ("mean_gamma_deviance", [0], [1], {}, "positive y_true"),
        ("mean_tweedie_deviance", [1], [1], {"power": 0.5}, "at most 0 or at least 1"),
        ("d2_tweedie_score", [-5, 1], [1, 1], {"power": -1}, "mean of y_true"),
        ("mean_pinball_loss", [1], [1], {"alpha": 2}, "from 0 to 1"),
        ("max_error", [[1, 2]], [[1, 2]], {}, "Multioutput"),
        ("median_absolute_error", [1, 2], [1, 2], {"sample_weight": [2, -1]}, "negative"),
        ("median_absolute_error", [1, 2], [1, 2], {"sample_weight": [0, 0]}, "sums to zero"),
        ("median_absolute_error", [1, 2], [1, 2], {"sample_weight": [1, np.nan]}, "NaN"),
    ],
)
def test_input_outside_the_domain_is_named(name, truth, prediction, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(truth, prediction, **options)


@given(st.lists(st.integers(0, 60), max_size=5), st.sampled_from([0, 1e8]))
def test_totals_of_batches_equal_the_metrics_of_all_rows(cuts, offset):
    rng = np.random.default_rng(0)
    columns = [*rng.normal(offset, size=(2, 60)), rng.integers(0, 2, 60) * rng.random(60)]
    batches = zip(*(np.split(column, sorted(cuts)) for column in columns), strict=True)
    totals = pickle.loads(
        pickle.dumps(sum(metrics.ErrorTotals().update(*each) for each in batches))
    )
    assert totals.rows == 60
    for name in ["r2_score", "root_mean_squared_error", "mean_absolute_error"]:
        expected = getattr(sklearn.metrics, name)(*columns[:2], sample_weight=columns[2])
        assert getattr(totals, name.removesuffix("_score"))() == pytest.approx(expected, rel=1e-7)

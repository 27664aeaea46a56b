"""`auc`, `det_curve` and `top_k_accuracy_score` against scikit-learn."""

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from mlcore import metrics
from numpy.testing import assert_allclose

SEEDS, ROWS = st.integers(0, 999), st.integers(8, 1200)


@given(SEEDS, ROWS | st.just(2) | st.just(140_000), st.sampled_from([1, -1]))
def test_auc(seed, points, step):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 3, points).cumsum()[::step], rng.normal(1, 1, points)
    assert metrics.auc(x, y) == pytest.approx(sklearn.metrics.auc(x, y), rel=1e-11)


@given(SEEDS, ROWS, st.booleans(), st.booleans())
def test_det_curve(seed, rows, is_weighted, drops):
    rng = np.random.default_rng(seed)
    truth = np.r_[0, 1, rng.integers(0, 2, rows - 2)]
    scores = rng.normal(truth * (seed % 7 - 1)).round(seed % 3)
    weights = np.r_[1, 1, rng.integers(0, 3, rows - 2)] if is_weighted else None
    arguments = np.array(["a", "b"])[truth], scores, "b", weights, drops
    assert_allclose(
        metrics.det_curve(*arguments), sklearn.metrics.det_curve(*arguments), atol=1e-15
    )


@pytest.mark.filterwarnings("ignore:'k'")
@given(SEEDS, ROWS, st.integers(2, 40), st.integers(1, 4), st.booleans())
def test_top_k_accuracy(seed, rows, classes, k, normalize):
    rng, labels = np.random.default_rng(seed), np.arange(classes) * 3 - 5
    scores = rng.integers(0, 5, (rows, classes) if classes > 2 else rows) / 4 - seed % 2 / 2
    pair, weights = (rng.choice(labels, rows), scores), rng.random(rows) if seed % 3 else None
    options = {"k": k, "normalize": normalize, "labels": labels, "sample_weight": weights}
    expected = sklearn.metrics.top_k_accuracy_score(*pair, **options)
    assert metrics.top_k_accuracy_score(*pair, **options) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "first", "second", "message"),
    [
        ("auc", [0, 2, 1], [1, 1, 1], "neither increasing nor decreasing"),
        ("auc", [0], [1], "At least 2 points"),
        ("auc", [0, 1], [1, 1, 1], "inconsistent"),
        ("det_curve", [1, 1], [0.2, 0.3], "Only one class"),
        ("top_k_accuracy_score", [0, 1, 2], np.eye(3) * np.nan, "NaN in row 0"),
        ("top_k_accuracy_score", [0, 1, 1], np.eye(3), "list them all in `labels`"),
    ],
)
def test_bad_input_is_named(name, first, second, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(first, second)

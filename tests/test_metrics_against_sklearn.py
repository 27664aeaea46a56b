"""The same values, types, warnings and refusals as scikit-learn's metrics."""

import inspect
import warnings

import mlcore.metrics
import numpy as np
import pytest
import scipy.sparse
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from mlcore.tree import DecisionTreeClassifier
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

FUNCTIONS = [name for name in mlcore.metrics.__all__ if name.islower()]
AVERAGES = ["binary", "micro", "macro", "weighted", "samples", None]
RATIOS = [
    "precision_score",
    "recall_score",
    "f1_score",
    "jaccard_score",
    "precision_recall_fscore_support",
]
CURVES = ["roc_curve", "precision_recall_curve", "confusion_matrix_at_thresholds"]

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sizes = st.integers(1, 25)


def outcome(library, name, args, kwargs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = getattr(library, name)(*args, **kwargs)
        except ValueError:
            return ValueError, False
    return result, any(
        issubclass(warning.category, sklearn.exceptions.UndefinedMetricWarning)
        for warning in caught
    )


def assert_same(ours, theirs, checks_dtype):
    if isinstance(theirs, tuple | dict):
        assert len(ours) == len(theirs)
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key], checks_dtype)
    elif isinstance(theirs, np.ndarray | float | int):
        assert isinstance(ours, np.ndarray if isinstance(theirs, np.ndarray) else float)
        assert np.shape(ours) == np.shape(theirs)
        assert not checks_dtype or not isinstance(theirs, np.ndarray) or ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-12)
    else:
        assert ours == theirs


def check(name, *args, checks_dtype=True, **kwargs):
    (ours, we_warn), (theirs, they_warn) = (
        outcome(library, name, args, kwargs) for library in (mlcore.metrics, sklearn.metrics)
    )
    assert_same(ours, theirs, checks_dtype)
    assert we_warn == they_warn or kwargs.get("adjusted")


def some_weights(rng, rows):
    """None, or quarters, whose sums are exact so that undefined cases are the same cases."""
    return np.append(rng.integers(0, 9, rows - 1), 1) / 4 if rng.random() < 0.5 else None


@st.composite
def label_pairs(draw):
    rng, rows = draw(seeds), draw(sizes)
    names = draw(
        st.sampled_from([np.arange(5), np.array([1, -1, 70, 10**12, 4]), np.array(list("baced"))])
    )
    truth, guess = names[rng.integers(0, draw(st.integers(1, 4)), (2, rows))]
    # Without any hit, scikit-learn's counts turn into floats.
    guess[0] = truth[0]
    labels = rng.permutation(names)[: rng.integers(1, 6)] if draw(st.booleans()) else None
    return truth, guess, labels, some_weights(rng, rows)


@given(
    label_pairs(),
    st.sampled_from(RATIOS),
    st.sampled_from(AVERAGES),
    st.sampled_from(["warn", 0, 1, np.nan]),
)
def test_ratios(pair, name, average, zero_division):
    truth, guess, labels, weights = pair
    options = {
        "labels": labels,
        "sample_weight": weights,
        "average": average,
        "zero_division": zero_division,
    }
    options["pos_label"] = truth[-1].item() if average == "binary" else 1
    if name != "jaccard_score" or zero_division is not np.nan:
        check(name, truth, guess, **options)
    for beta in (0, 0.5, np.inf):
        check("fbeta_score", truth, guess, beta=beta, **options | {"zero_division": 1})


@given(
    label_pairs(),
    st.booleans(),
    st.sampled_from([None, "true", "pred", "all"]),
    st.sampled_from([None, "linear", "quadratic"]),
)
def test_other_label_metrics(pair, flag, normalize, costs):
    truth, guess, labels, weights = pair
    for name, options in [
        ("confusion_matrix", {"labels": labels, "normalize": normalize}),
        ("multilabel_confusion_matrix", {"labels": labels}),
        ("accuracy_score", {"normalize": flag}),
        ("zero_one_loss", {"normalize": flag}),
        ("hamming_loss", {}),
        ("balanced_accuracy_score", {"adjusted": flag}),
        ("matthews_corrcoef", {}),
        ("cohen_kappa_score", {"labels": labels, "weights": costs}),
        ("classification_report", {"labels": labels, "output_dict": flag, "digits": 7}),
    ]:
        check(name, truth, guess, sample_weight=weights, **options)


@given(
    seeds,
    sizes,
    st.sampled_from(RATIOS),
    st.sampled_from(AVERAGES),
    st.sampled_from([np.array, scipy.sparse.csr_array, scipy.sparse.csc_matrix]),
)
def test_multilabel(rng, rows, ratio, average, container):
    truth, guess = (container(indicators) for indicators in rng.integers(0, 2, (2, rows, 4)))
    weights, labels = some_weights(rng, rows), [None, [3, 0]][rng.integers(2)]
    for name, options in [
        (ratio, {"average": average, "labels": labels}),
        ("multilabel_confusion_matrix", {"labels": labels, "samplewise": average == "samples"}),
        ("accuracy_score", {}),
        ("zero_one_loss", {"normalize": False}),
        ("hamming_loss", {}),
        ("classification_report", {"labels": labels, "digits": 7}),
    ]:
        # scikit-learn weighs each row's counts, and so calls a row of no weight undefined.
        positive = (
            weights
            if weights is None or name not in (ratio, "classification_report")
            else weights + 1
        )
        check(name, truth, guess, sample_weight=positive, **options)


@pytest.mark.parametrize("classes", [2, 20, 300, 3000])
@pytest.mark.parametrize("spacing", [1, 10**9])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_large_counts_with_a_label_that_a_sample_misses(classes, spacing, is_weighted):
    rng = np.random.default_rng(0)
    truth, guess = rng.integers(0, classes, (2, 200_001)) * spacing
    guess[-2] = -3 * classes
    weights = rng.random(len(truth)) if is_weighted else None
    check("confusion_matrix", truth, guess, sample_weight=weights)
    check("precision_recall_fscore_support", truth, guess, sample_weight=weights, average=None)


def check_binary_scores(truth, score, weights):
    for name in [*CURVES, "average_precision_score", "roc_auc_score"]:
        check(name, truth, score, sample_weight=weights)
    check("precision_recall_curve", truth, score, sample_weight=weights, drop_intermediate=True)


@given(seeds, sizes, st.floats(0.01, 1))
def test_binary_scores(rng, rows, max_fpr):
    truth, score, weights = (
        rng.integers(0, 2, rows),
        rng.integers(0, 9, rows) / 8,
        some_weights(rng, rows),
    )
    check_binary_scores(truth, score, weights)
    check("roc_auc_score", truth, score, max_fpr=max_fpr)
    for name in ["log_loss", "brier_score_loss"]:
        check(name, truth, score, sample_weight=weights)
        check(
            name,
            truth + 1,
            np.column_stack([1 - score, score]),
            sample_weight=weights,
            labels=[1, 2],
        )
    for name in [*CURVES, "brier_score_loss"]:
        check(name, np.array(["no", "yes"])[truth], score, pos_label="no")


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, rows: rng.normal(size=rows),
        lambda rng, rows: rng.integers(0, 12, rows),
        lambda rng, rows: rng.standard_cauchy(rows) ** 5 * (rng.random(rows) < 0.5),
        lambda rng, rows: np.sort(rng.random(rows).round(4)),
    ],
    ids=["normal", "few_values", "heavy_tail", "sorted"],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_scores_of_many_rows(draw, is_weighted):
    rng, rows = np.random.default_rng(0), 150_001
    score = draw(rng, rows)
    truth = rng.random(rows) < np.where(score > np.median(score), 0.3, 0.1)
    weights = rng.integers(0, 9, rows) / 4 if is_weighted else None
    check_binary_scores(truth, score, weights)
    check("roc_auc_score", truth, score, sample_weight=weights, max_fpr=0.2)


@given(seeds, st.integers(6, 30), st.sampled_from(AVERAGES[1:]), st.sampled_from(["C", "F"]))
def test_scores_for_several_labels(rng, rows, average, order):
    codes = np.append(rng.integers(0, 3, rows - 3), [0, 1, 2])
    probabilities = np.array(rng.multinomial(8, [0.3, 0.3, 0.4], rows) / 8, order=order)
    truth, weights = (
        np.array(["a", "b", "c"])[codes],
        rng.random(rows) if rng.random() < 0.5 else None,
    )
    for name in ["log_loss", "brier_score_loss"]:
        check(name, truth, probabilities, sample_weight=weights)
        check(name, np.eye(3)[codes], probabilities, sample_weight=weights)
    check(
        "roc_auc_score",
        truth,
        probabilities,
        multi_class="ovr",
        average=average,
        sample_weight=weights,
    )
    check("roc_auc_score", truth, probabilities, multi_class="ovo", average=average or "macro")
    check("average_precision_score", truth, probabilities, average=average, sample_weight=weights)
    for name in ["roc_auc_score", "average_precision_score"]:
        check(
            name,
            rng.integers(0, 2, (rows, 3)),
            probabilities,
            average=average,
            sample_weight=weights,
        )


@given(
    seeds,
    sizes,
    st.integers(1, 3),
    st.sampled_from(["uniform_average", "raw_values", "variance_weighted", [1, 2, 3]]),
    st.booleans(),
)
def test_regression(rng, rows, outputs, multioutput, force_finite):
    truth, guess = rng.integers(0, rng.integers(1, 9), (2, rows, outputs))
    if isinstance(multioutput, list):
        multioutput = multioutput[:outputs] if outputs > 1 else "raw_values"
    options = {"sample_weight": some_weights(rng, rows), "multioutput": multioutput}
    for name in ["mean_squared_error", "root_mean_squared_error", "mean_absolute_error"]:
        check(name, truth, guess, **options)
    check("r2_score", truth, guess, force_finite=force_finite, **options)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_same_parameters_and_defaults(name):
    ours, theirs = (
        {
            key: repr(parameter.default)
            for key, parameter in inspect.signature(getattr(library, name)).parameters.items()
        }
        for library in (mlcore.metrics, sklearn.metrics)
    )
    # These serve only scikit-learn's deprecations.
    if name == "log_loss":
        theirs.pop("y_pred", None)
        theirs["y_proba"] = ours["y_proba"]
    if name == "precision_recall_fscore_support":
        theirs["average"] = "None"
    assert list(ours.items()) == list(theirs.items())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("f1_score", {"pos_label": "no"}),
        ("roc_auc_score", {"response_method": "predict_proba"}),
        ("log_loss", {"response_method": "predict_proba"}),
    ],
)
def test_make_scorer(name, options):
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    y = np.where(X[:, 0] > rng.random(300), "yes", "no")
    ours, theirs = (
        cross_val_score(
            DecisionTreeClassifier(max_depth=2),
            X,
            y,
            scoring=sklearn.metrics.make_scorer(getattr(library, name), **options),
        )
        for library in (mlcore.metrics, sklearn.metrics)
    )
    assert_allclose(ours, theirs)

"""Metrics, from Python, with default settings."""

from functools import cache

import mlcore.metrics
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rapidstats.metrics
import sklearn.metrics
from peers import read_once

ROWS = 10_000_000
LIBRARIES = {"mlcore": mlcore.metrics, "scikit-learn": sklearn.metrics}
ONE_READ = "reading both once"


@cache
def labels(classes, rows=ROWS):
    """Four in five are kept as they are; the rest are drawn anew."""
    rng = np.random.default_rng(0)
    truth, other = rng.integers(0, classes, (2, rows))
    return truth, np.where(rng.random(rows) < 0.8, truth, other)


@cache
def scores(classes):
    logits = np.random.default_rng(1).normal(size=(ROWS, classes))
    logits[np.arange(ROWS), labels(classes)[0]] += 1
    probabilities = np.exp(logits, out=logits)
    return probabilities / probabilities.sum(axis=1, keepdims=True)


@pytest.fixture
def race_metric(race):
    def enter(work, contender, metric, *args, targets, other=None, rounds=2, **kwargs):
        run = other or (lambda: getattr(LIBRARIES[contender], metric)(*args, **kwargs))
        is_slow = contender == "scikit-learn" and len(args[0]) > 100_000
        race(work, contender, run, targets=targets, rounds=rounds if is_slow else None)

    return enter


@pytest.mark.parametrize("contender", [*LIBRARIES, "np.bincount"])
@pytest.mark.parametrize("classes", [2, 10, 100])
def test_confusion_matrix(race_metric, classes, contender):
    truth, guess = labels(classes)
    other = None if contender in LIBRARIES else lambda: np.bincount(truth * classes + guess)
    race_metric(
        f"Confusion matrix, 10M int64, {classes} classes",
        contender,
        "confusion_matrix",
        truth,
        guess,
        targets=(150, 5),
        other=other,
    )


@pytest.mark.parametrize("contender", [*LIBRARIES, ONE_READ])
@pytest.mark.parametrize("classes", [2, 10, 100])
@pytest.mark.parametrize(
    ("name", "metric", "options", "targets"),
    [
        ("F1", "f1_score", {"average": "macro"}, (150, 0.5)),
        ("Report", "classification_report", {}, (150, 0.5)),
        ("Accuracy", "accuracy_score", {}, (50, None)),
    ],
    ids=["f1", "report", "accuracy"],
)
def test_counts(race_metric, name, metric, options, targets, classes, contender):
    other = read_once(labels(classes)) if contender == ONE_READ else None
    race_metric(
        f"{name}, 10M int64, {classes} classes",
        contender,
        metric,
        *labels(classes),
        targets=targets,
        other=other,
        **options,
    )


@pytest.mark.parametrize("contender", LIBRARIES)
@pytest.mark.parametrize("kind", ["weighted", "bool", "int8"])
@pytest.mark.parametrize(
    ("name", "metric"), [("F1", "f1_score"), ("Confusion matrix", "confusion_matrix")]
)
def test_other_counts(race_metric, name, metric, kind, contender):
    columns = [column.astype("int64" if kind == "weighted" else kind) for column in labels(2)]
    weights = np.random.default_rng(2).random(ROWS) if kind == "weighted" else None
    race_metric(
        f"{name}, 10M {kind}",
        contender,
        metric,
        *columns,
        sample_weight=weights,
        targets=(80, None),
    )


NAMES = np.array(
    [
        "ash",
        "birch",
        "Douglas fir",
        "elm",
        "horse chestnut",
        "larch",
        "oak",
        "Scots pine",
        "willow",
        "yew",
    ]
)
CONTAINERS = {
    "NumPy U": lambda codes: NAMES[codes],
    "NumPy object": lambda codes: NAMES.astype(object)[codes],
    "NumPy object, no string shared": lambda codes: NAMES[codes].astype(object),
    "NumPy StringDType": lambda codes: NAMES[codes].astype("T"),
    "list": lambda codes: NAMES.astype(object)[codes].tolist(),
    "pandas str": lambda codes: pd.Series(NAMES[codes], dtype="str"),
    "pandas category": lambda codes: pd.Series(NAMES[codes], dtype="category"),
    "polars String": lambda codes: pl.Series(NAMES[codes]),
    "polars Categorical": lambda codes: pl.Series(NAMES[codes]).cast(pl.Categorical),
    "Arrow string": lambda codes: pa.array(NAMES[codes]),
}


@pytest.mark.parametrize("contender", LIBRARIES)
@pytest.mark.parametrize("container", CONTAINERS)
def test_strings(race_metric, container, contender):
    # scikit-learn refuses StringDType, so it gets the fixed-width strings, its quickest.
    is_refused = contender == "scikit-learn" and container == "NumPy StringDType"
    columns = map(CONTAINERS["NumPy U" if is_refused else container], labels(10, 1_000_000))
    race_metric(
        f"F1, 1M strings, {container}",
        contender,
        "f1_score",
        *columns,
        average="macro",
        targets=(100, None),
        rounds=1,
    )


@pytest.mark.parametrize("contender", LIBRARIES)
def test_few_labels(race_metric, contender):
    race_metric("F1, 100 labels", contender, "f1_score", *labels(2, 100), targets=(50, None))


@pytest.mark.parametrize("contender", LIBRARIES)
@pytest.mark.parametrize("classes", [2, 10])
def test_log_loss(race_metric, classes, contender):
    race_metric(
        f"Log loss, 10M x {classes}",
        contender,
        "log_loss",
        labels(classes)[0],
        scores(classes),
        targets=(50, None),
    )


@pytest.mark.parametrize("contender", [*LIBRARIES, "rapidstats"])
def test_roc_auc(race_metric, contender):
    truth, score = labels(2)[0], scores(2)[:, 1].copy()
    other = None if contender in LIBRARIES else lambda: rapidstats.metrics.roc_auc(truth, score)
    race_metric(
        "ROC AUC, 10M", contender, "roc_auc_score", truth, score, targets=(20, 4), other=other
    )


@pytest.mark.parametrize("contender", LIBRARIES)
@pytest.mark.parametrize(
    "metric",
    ["roc_curve", "average_precision_score", "brier_score_loss", "mean_squared_error", "r2_score"],
)
def test_without_a_target(race_metric, metric, contender):
    race_metric(
        f"`{metric}`, 10M",
        contender,
        metric,
        labels(2)[0],
        scores(2)[:, 1].copy(),
        targets=(None, None),
    )


@cache
def amounts():
    return np.random.default_rng(3).lognormal(size=(2, ROWS))


MORE_INPUTS = {
    "auc": lambda: (amounts()[0].cumsum(), amounts()[1]),
    "det_curve": lambda: (labels(2)[0], scores(2)[:, 1].copy()),
    "top_k_accuracy_score": lambda: (labels(10)[0], scores(10)),
} | dict.fromkeys(
    """d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score max_error
    mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss mean_poisson_deviance
    mean_squared_log_error mean_tweedie_deviance median_absolute_error
    root_mean_squared_log_error""".split(),  # noqa: SIM905
    amounts,
)


@pytest.mark.parametrize("contender", LIBRARIES)
@pytest.mark.parametrize("metric", MORE_INPUTS)
def test_more_metrics(race_metric, metric, contender):
    options = {"power": 1.5} if "tweedie" in metric else {}
    inputs = MORE_INPUTS[metric]()
    race_metric(f"`{metric}`, 10M", contender, metric, *inputs, targets=(4, None), **options)

"""Inputs that nothing was tuned to, against whichever peer is fastest on each."""

from functools import cache

import mlcore.tree
import numpy as np
import pytest
from peers import LEARNERS, onedal_scorer, onnx_scorer, read_once
from workloads import Workload, generated

COLUMNS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "sorted and constant columns": lambda rng, shape: (
        np.sort(rng.normal(size=shape), axis=0) * (np.arange(shape[1]) % 2 == 0)
    ),
    "one-hot columns": lambda rng, shape: (
        rng.integers(0, 10, (shape[0], shape[1] // 10)).repeat(10, axis=1)
        == np.arange(shape[1]) % 10
    ),
    "heavy tails": lambda rng, shape: rng.standard_cauchy(shape) ** 3,
}
# Rows, features, kind of column, classes, strength of the signal, share of the last class.
CASES = {
    "100 x 20": (100, 20, "normal", 2, 1, None),
    "10,000 x 20": (10_000, 20, "normal", 2, 1, None),
    "2,000 x 5,000": (2000, 5000, "normal", 2, 1, None),
    "50,000 x 20, 1,000 classes": (50_000, 20, "normal", 1000, 30, None),
    "200,000 x 20, pure noise": (200_000, 20, "normal", 2, 0, None),
    "200,000 x 20, rare positives": (200_000, 20, "normal", 2, 1, 0.001),
    **{f"200,000 x 20, {kind}": (200_000, 20, kind, 2, 1, None) for kind in list(COLUMNS)[1:]},
}


@cache
def workload(case):
    rows, features, kind, classes, signal, share = CASES[case]
    rng = np.random.default_rng(0)
    X = COLUMNS[kind](rng, (rows, features)).astype(np.float32)
    ranks = (
        signal * np.tanh(X[:, :6]).sum(axis=1) + rng.normal(size=rows)
    ).argsort().argsort() / rows
    y = (ranks > 1 - share if share else ranks * classes).astype(int)
    return Workload(case, X, y, X, y, classes)


@pytest.mark.parametrize("contender", ["mlcore", "scikit-learn", "oneDAL", "LightGBM"])
@pytest.mark.parametrize("depth", [8, None])
@pytest.mark.parametrize("case", CASES)
def test_fit_untuned(race, case, depth, contender):
    data = workload(case)
    is_large = data.X.size > 500_000
    # On large input these two are never the fastest, and take minutes.
    if is_large and (contender == "scikit-learn" or (contender == "LightGBM" and not depth)):
        pytest.skip("it is far slower than oneDAL here")
    fit = LEARNERS[contender](data, depth) or pytest.skip("it cannot grow this tree")
    work = f"Fit {case}, {f'depth {depth}' if depth else 'no limit'}"
    race(
        work,
        contender,
        fit,
        targets=(2, 2),
        rounds=(3 if contender == "mlcore" else 1) if is_large else None,
    )


def scorer(contender, data, depth):
    """scikit-learn and ONNX Runtime score our own tree, which spares them minutes of fitting."""
    if contender == "oneDAL":
        is_convertible = data.classes == 2
        model = LEARNERS["XGBoost" if is_convertible else "oneDAL"](data, depth)()
        return onedal_scorer(model.fitted) if is_convertible else model.predict
    ours = LEARNERS["mlcore"](data, depth)().fitted
    if contender == "ONNX Runtime":
        return onnx_scorer(mlcore.tree.to_sklearn(ours), data.X)
    return (ours if contender == "mlcore" else mlcore.tree.to_sklearn(ours)).predict


@pytest.mark.parametrize("contender", ["mlcore", "scikit-learn", "oneDAL", "ONNX Runtime"])
@pytest.mark.parametrize("case", CASES)
def test_predict_untuned(race, case, contender):
    data = workload(case)
    predict = scorer(contender, data, 12)
    race(f"Predict {case}, depth 12", contender, lambda: predict(data.X), targets=(2, 2))


@pytest.mark.parametrize("contender", ["mlcore", "scikit-learn", "oneDAL"])
def test_predict_ten_million(race, contender):
    predict, X = scorer(contender, generated(2), 8), np.tile(generated(2).X, (10, 1))
    race("Predict 10M x 28, depth 8", contender, lambda: predict(X), targets=(2, 2), rounds=5)


@pytest.mark.parametrize("contender", ["mlcore", "reading it once"])
@pytest.mark.parametrize("millions", [1, 10])
def test_predict_beside_one_read(race, millions, contender):
    predict, X = scorer("mlcore", generated(2), 8), np.tile(generated(2).X, (millions, 1))
    run = (lambda: predict(X)) if contender == "mlcore" else read_once([X])
    race(f"Predict {millions}M x 28, depth 8, floor", contender, run, targets=(None, 0.67))


@pytest.mark.parametrize("contender", ["mlcore", "scikit-learn"])
def test_fit_a_deep_chain(race, contender):
    rows = np.arange(10_000)
    data = Workload("chain", rows[:, np.newaxis].astype(np.float32), rows % 2, None, None, 2)
    race(
        "Fit a chain 9,999 deep",
        contender,
        LEARNERS[contender](data, None),
        targets=(2, None),
        rounds=2,
    )


@pytest.mark.parametrize("contender", ["mlcore", "a tenth of the rows"])
def test_ten_times_the_rows(race, contender):
    data, rng = generated(2), np.random.default_rng(0)
    X, y = (
        (data.X, data.y)
        if contender != "mlcore"
        else (np.tile(data.X, (10, 1)), np.tile(data.y, 10))
    )
    X = X + rng.random(X.shape, np.float32) / 100
    model = mlcore.tree.DecisionTreeClassifier(max_depth=8)
    race(
        "Fit 10M x 28, depth 8",
        contender,
        lambda: model.fit(X, y),
        targets=(None, 1 / 13),
        rounds=3,
    )

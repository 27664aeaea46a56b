"""Fitting and scoring, from Python, with default settings."""

from functools import cache

import numpy as np
import pytest
from peers import LEARNERS, onedal_scorer, onnx_scorer
from workloads import generated, real

DEPTHS = [8, 12, None]
# Fitting a million rows takes some peers minutes, so scoring reuses their trees.
MODELS = {}


def depth_name(depth):
    return f"depth {depth}" if depth else "no limit"


def fitter(contender, data, depth):
    return LEARNERS[contender](data, depth) or pytest.skip("it cannot grow this tree")


def race_fit(race, contender, data, depth, **options):
    work, fit = f"Fit {data.name}, {depth_name(depth)}", fitter(contender, data, depth)
    return race(
        work,
        contender,
        fit,
        quality=lambda model: data.quality(model.predict(data.X_test)),
        **options,
    )


@pytest.mark.parametrize("contender", LEARNERS)
@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("classes", [2, None, 10], ids=["binary", "regression", "multiclass"])
def test_fit_generated(race, classes, depth, contender):
    targets, rounds = (
        (100, 5) if classes == 2 else (60, 4),
        {"mlcore": 5, "scikit-learn": 1}.get(contender, 2 if depth else 1),
    )
    model = race_fit(race, contender, generated(classes), depth, targets=targets, rounds=rounds)
    if classes == 2:
        MODELS[contender, depth] = model


@pytest.mark.parametrize("contender", LEARNERS)
@pytest.mark.parametrize("depth", [8, None])
def test_fit_real(race, request, real_set, depth, contender):
    data = real(request.config.getoption("--data"), *real_set)
    targets = (None, 2 if len(data.X) + len(data.X_test) > 2000 else None)
    is_slow = contender != "mlcore" and data.X.size > 2_000_000
    race_fit(
        race,
        contender,
        data,
        depth,
        targets=targets,
        rounds=2 if is_slow else None,
        series=(f"Fit real sets, {depth_name(depth)}", 20, 4),
    )


def model(contender, depth):
    if (contender, depth) not in MODELS:
        MODELS[contender, depth] = fitter(contender, generated(2), depth)()
    return MODELS[contender, depth]


@cache
def scorer(contender, depth):
    if contender == "ONNX Runtime":
        return onnx_scorer(model("scikit-learn", depth).fitted, generated(2).X)
    # That scorer stores a tree as if it were complete, which a deep one cannot afford.
    if contender == "oneDAL" and depth:
        return onedal_scorer(model("XGBoost", depth).fitted)
    return model(contender, depth).predict


BATCHES = {
    "1M x 28 float32": (lambda X: X, 12),
    "1M x 28 float64": (lambda X: X.astype(np.float64), 8),
    "1M x 28 column-major": (np.asfortranarray, 8),
    "one row": (lambda X: X[:1], 30),
}


@pytest.mark.parametrize("contender", [*LEARNERS, "ONNX Runtime"])
@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize("batch", BATCHES)
def test_predict(race, batch, depth, contender):
    arrange, target = BATCHES[batch]
    predict, X = scorer(contender, depth), arrange(generated(2).X)
    predicted = race(
        f"Predict {batch}, {depth_name(depth)}", contender, lambda: predict(X), targets=(target, 2)
    )
    assert len(predicted) == len(X)

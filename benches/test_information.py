"""Information measures and links beside SciPy, and gradient descent beside scikit-learn's SGD."""

from functools import cache

import numpy as np
import pytest
import scipy.special
import scipy.stats
from mlcore import information
from mlcore.linear_model import GradientDescentClassifier, GradientDescentRegressor
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from workloads import generated

SHAPES = {"10M values": (10_000_000,), "1M x 10": (1_000_000, 10), "10 values": (10,)}
SCIPY = {
    "entropy": lambda p: scipy.stats.entropy(p, base=2, axis=-1),
    "kl_divergence": lambda p, q: scipy.stats.entropy(p, q, base=2, axis=-1),
    "logit": scipy.special.logit,
    "sigmoid": scipy.special.expit,
    "softmax": lambda x: scipy.special.softmax(x, axis=-1),
    "log_softmax": lambda x: scipy.special.log_softmax(x, axis=-1),
}


@cache
def values(shape):
    return np.random.default_rng(0).random((2, *shape))


@pytest.mark.parametrize("contender", ["mlcore", "SciPy"])
@pytest.mark.parametrize("size", SHAPES)
@pytest.mark.parametrize("name", SCIPY)
def test_information(race, name, size, contender):
    function = getattr(information, name) if contender == "mlcore" else SCIPY[name]
    arguments = tuple(values(SHAPES[size])[: 2 if name == "kl_divergence" else 1])
    target = 1 if size == "10 values" else 2 if "softmax" in name else 4
    race(f"`{name}`, {size}", contender, lambda: function(*arguments), targets=(None, target))


GOALS = {}


@pytest.mark.parametrize("contender", ["mlcore", "scikit-learn"])
@pytest.mark.parametrize("classes", [None, 2], ids=["regression", "binary"])
def test_descent_to_equal_loss(race, classes, contender):
    """The goal is where SGD ends by default. Each gets the fewest passes that reach it."""
    data = generated(classes)

    def ours(steps):
        kind = GradientDescentClassifier if classes else GradientDescentRegressor
        return kind(max_iter=steps).fit(data.X, data.y)

    def theirs(steps):
        options = {"penalty": None, "random_state": 0, "max_iter": steps}
        sgd = SGDClassifier("log_loss", **options) if classes else SGDRegressor(**options)
        return make_pipeline(StandardScaler(), sgd).fit(data.X, data.y)

    def loss(model):
        if classes:
            return log_loss(data.y, model.predict_proba(data.X))
        return mean_squared_error(data.y, model.predict(data.X))

    if classes not in GOALS:
        GOALS[classes] = loss(theirs(1000))
    fit = ours if contender == "mlcore" else theirs
    steps = next(steps for steps in range(1, 1001) if loss(fit(steps)) <= GOALS[classes])
    work = f"Descent to SGD's loss, {'classifier' if classes else 'regressor'}"
    race(work, contender, lambda: fit(steps), targets=(2, None), rounds=3, quality=loss)

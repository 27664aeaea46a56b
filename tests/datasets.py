"""Seeded data that is awkward for histograms in one way or another."""

from decimal import Decimal
from functools import cache

import numpy as np
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy_tail": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "few_values": lambda rng, n: rng.integers(0, 5, n),
    "hundreds_of_values": lambda rng, n: rng.integers(0, 300, n) / 7,
    "pixels": lambda rng, n: rng.integers(0, 256, n) * (rng.random(n) < 0.5),
    "mostly_zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.1),
    "rare_strays": lambda rng, n: (
        rng.integers(0, 3, n) + rng.normal(size=n) * (rng.random(n) < 0.004)
    ),
    "offset": lambda rng, n: 1.7e9 + rng.random(n) * 1e-3,
    "infinite": lambda rng, n: np.where(
        rng.random(n) < 0.1, rng.choice([-np.inf, np.inf], n), rng.random(n)
    ),
    "sorted": lambda rng, n: np.arange(n),
    "constant": lambda rng, n: np.full(n, 0.1),
}

AWKWARD_NAMES = [
    "R&D <5%",
    'it\'s "x" `y`; --',
    "나이",
    "\\N &amp; \\",
    "$\\frac$ {0}",
    "</script><b a='",
]

WEIGHTS = {
    "unweighted": lambda rng, n: None,
    "counts": lambda rng, n: np.append(rng.integers(0, 4, n - 1), 1),
    "skewed": lambda rng, n: rng.lognormal(sigma=3, size=n),
}


def make_features(rng, rows, kinds=tuple(COLUMNS), missing=0.0):
    X = np.column_stack([COLUMNS[kind](rng, rows) for kind in kinds]).astype(float)
    # Every other column keeps all its values.
    X[:, ::2][rng.random(X[:, ::2].shape) < missing] = np.nan
    return X


def make_targets(rng, X, classes=None, outputs=1, signal=1.0):
    """Numbers, or that many `classes`. A `signal` of zero gives pure noise."""
    ranks = np.argsort(np.argsort(X, axis=0, kind="stable"), axis=0) / len(X)
    waves = np.sin(ranks * rng.uniform(1, 9, X.shape[1])) @ rng.normal(size=(X.shape[1], outputs))
    y = signal * waves + rng.normal(size=waves.shape)
    if classes is not None:
        y = np.digitize(y, np.quantile(y, np.sort(rng.uniform(0.05, 0.95, classes - 1))))
    return y[:, 0] if outputs == 1 else y


def make_estimator(criterion, **params):
    kind = (
        DecisionTreeClassifier
        if criterion in ("gini", "entropy", "log_loss")
        else DecisionTreeRegressor
    )
    return kind(criterion=criterion, **params)


def make_forest(criterion, is_extra=False, **params):
    import mlcore.ensemble

    task = "Classifier" if criterion in ("gini", "entropy") else "Regressor"
    kind = getattr(mlcore.ensemble, ("ExtraTrees" if is_extra else "RandomForest") + task)
    return kind(**{"criterion": criterion, "n_estimators": 5, "random_state": 0} | params)


def every_type(rows):
    """An Arrow table with nulls."""
    import pyarrow as pa

    rng = np.random.default_rng(0)

    def column(values, arrow_type=None):
        return pa.array(values, arrow_type, mask=rng.random(rows) < 0.1)

    def whole(high):
        return rng.integers(0, high, rows)

    return pa.table(
        {
            "float": rng.random(rows),
            "single": column(rng.random(rows, np.float32)),
            "int": column(whole(50)),
            "flag": column(whole(2) == 1),
            "price": column(
                [Decimal(int(cents)) / 100 for cents in whole(999)], pa.decimal128(9, 2)
            ),
            "day": column(whole(900).astype("M8[D]")),
            "instant": column(whole(10**15), pa.timestamp("us", "Asia/Seoul")),
            "wait": column(whole(10**6), pa.duration("ms")),
            "word": column(np.array(["ash", "elm", "oak", "", "참나무"])[whole(5)]),
            "tag": column(whole(4).astype(str)).dictionary_encode(),
            "empty": pa.nulls(rows, pa.float64()),
        }
    )


@cache
def chain(depth):
    """Alternating targets make each split peel off one row."""
    rows = np.arange(depth + 1)
    return DecisionTreeRegressor().fit(rows[:, np.newaxis], rows % 2)

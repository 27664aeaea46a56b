"""Data, estimators and comparisons that the tests of `mlcore.dask` share."""

import time

import dask.dataframe as dd
import mlcore.dask
import numpy as np
import pandas as pd
from mlcore import Model, ensemble
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone

# Without these, a scheduler's and its workers' HTTP servers listen on all interfaces.
LOOPBACK_OPTIONS = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def make_table(rows, seed=0):
    """Sorted by its signal, so that partitions lack classes and categories."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "count": rng.poisson(3, rows),
            "shop": np.char.add("shop ", rng.zipf(1.3, rows).clip(0, 400).astype(str)),
            "size": pd.Categorical.from_codes(rng.integers(-1, 3, rows), list("SML"), ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, rows), "D"),
            "is_new": rng.random(rows) < 0.3,
        }
    )
    signal = X["x"].fillna(1) + X["shop"].str.len() + X["size"].cat.codes + rng.normal(size=rows)
    X = X.assign(number=signal, weight=rng.integers(0, 4, rows) * rng.random(rows))
    X = X.assign(whole=rng.integers(0, 4, rows), label=pd.qcut(signal, 3, list("abc")).astype(str))
    return X.assign(flag=signal > 10).sort_values("number", ignore_index=True)


TABLE = make_table(20_000)
FEATURES = ["x", "count", "shop", "size", "day", "is_new"]
HIST = ensemble.HistGradientBoostingClassifier(max_iter=3, max_leaf_nodes=12, random_state=0)


def partition_frame(frame, cuts):
    ends = [0, *cuts, len(frame)]
    return dd.from_map(lambda start, end: frame[start:end], ends[:-1], ends[1:], meta=frame[:0])


def fit(estimator, rows, target, weight=None, features=FEATURES, group=None):
    arguments = rows[features], rows[target], weight and rows[weight]
    options = {"groups": rows[group]} if group else {}
    if isinstance(rows, pd.DataFrame):
        return clone(estimator).fit(*arguments, **options)
    return mlcore.dask.fit(clone(estimator), *arguments, **options)


def assert_same(first, second):
    states = [Model.of(each).__getstate__() for each in (first, second)]
    assert_array_equal(*(state.pop("classes") for state in states), strict=True)
    assert states[0] == states[1]
    assert vars(first).keys() == vars(second).keys()
    for name in vars(first).keys() - {"model_", "estimator_", "random_state"}:
        assert_equal(getattr(first, name), getattr(second, name), name)


def hist_regressor(**params):
    shared = {"max_iter": 3, "max_leaf_nodes": 12, "random_state": 0}
    return ensemble.HistGradientBoostingRegressor(**shared | params)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_idle(client):
    """Whether the workers hold no result and run no task."""

    def count_tasks(dask_worker):
        return len(dask_worker.state.tasks) + len(dask_worker.data) + len(dask_worker.active_keys)

    return not any(client.run(count_tasks).values())

"""Boosting on two worker processes, beside a local fit and the other libraries' Dask interfaces.

LightGBM and XGBoost listen on all interfaces, so they take part only in a network namespace:

    unshare -rn sh -c 'ip link set lo up && .venv/bin/pytest -W ignore benches/test_dask.py'
"""

from functools import partial
from importlib import import_module

import dask.array as da
import lightgbm
import mlcore.dask
import numpy as np
import psutil
import pytest
import xgboost.dask
from conftest import against, duration
from distributed import Client, LocalCluster, wait
from mlcore.dask._exchange import ClusterExchange
from mlcore.ensemble import (
    BoostedTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from mlcore.metrics import log_loss
from sklearn.base import clone
from workloads import ROWS, generated

COPIES, ROUNDS = 10, 100


def copy_of(X, seed):
    """With a little noise, so that no row is repeated."""
    return X + np.random.default_rng(seed).standard_normal(X.shape, np.float32) / 10


def estimator():
    return HistGradientBoostingClassifier(max_iter=ROUNDS, early_stopping=False, random_state=0)


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def traffic(monkeypatch):
    """Each round trip's bytes to a worker, and back."""
    trips, send = [], ClusterExchange.__call__

    def counted(exchange, request):
        replies, cells = answer = send(exchange, request)
        trips.append((len(request), len(replies[0]) + cells.nbytes))
        return answer

    monkeypatch.setattr(ClusterExchange, "__call__", counted)
    return trips


def test_boosting(client, interleaved, note, traffic):
    work = generated(2)
    X = np.concatenate([copy_of(work.X, seed) for seed in range(COPIES)])
    y = np.tile(work.y, COPIES)

    def scattered(array):
        workers, parts = list(client.nthreads()), np.split(array, COPIES)
        futures = [
            client.scatter(part, [workers[at % 2]], hash=False) for at, part in enumerate(parts)
        ]
        shape = (ROWS, *array.shape[1:])
        return da.concatenate([da.from_delayed(each, shape, array.dtype) for each in futures])

    lazy = wait_for(scattered(X)), wait_for(scattered(y))
    theirs = {"n_estimators": ROUNDS, "learning_rate": 0.1}
    by_leaf = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    runs = {
        "mlcore.dask": lambda: mlcore.dask.fit(estimator(), *lazy),
        # Starting a cluster sets OMP_NUM_THREADS=1 in this process.
        "a local fit": lambda: estimator().set_params(n_jobs=2).fit(X, y),
    }
    if has_only_loopback():
        runs["lightgbm.dask"] = lambda: (
            lightgbm.DaskLGBMClassifier(**theirs, verbose=-1).fit(*lazy).to_local()
        )
        runs["xgboost.dask"] = lambda: (
            xgboost.dask.DaskXGBClassifier(**theirs, **by_leaf).fit(*lazy).get_booster()
        )
    else:
        note("lightgbm.dask and xgboost.dask need a network namespace: see benches/test_dask.py")
    seconds, models = interleaved(runs)
    assert (
        models["mlcore.dask"].model_.__getstate__()["nodes"]
        == models["a local fit"].model_.__getstate__()["nodes"]
    )
    ours = seconds["mlcore.dask"]
    for name, model in models.items():
        loss = log_loss(work.y_test, mlcore.import_model(model).predict_proba(work.X_test))
        target = {"mlcore.dask": None, "a local fit": 1 / 1.5}.get(name, 2)
        ratio = against(seconds[name] / ours, target)
        note(f"Boosting 10M x 28 with {name}: {duration(seconds[name])}, {ratio}, loss {loss:.4f}")
    out, back = np.sum(traffic, axis=0) / ROUNDS / 1000
    trips = len(traffic) / ROUNDS
    note(f"A tree takes {trips:.1f} round trips, {out:.0f} kB to a worker and {back:.0f} kB back")


def test_small_data(client, interleaved, note):
    """The local fit has one thread, as a worker does."""
    work = generated(2)
    X, y = work.X[:3000], work.y[:3000]
    lazy = wait_for(da.from_array(X, (750, -1))), wait_for(da.from_array(y, 750))
    # Otherwise the first fit on each worker would include importing scikit-learn.
    client.run(lambda: bool(import_module("mlcore.ensemble")))
    for model in (BoostedTreesClassifier(), estimator(), RandomForestClassifier()):
        model.set_params(n_jobs=1, random_state=0)
        seconds, _ = interleaved(
            {
                "mlcore.dask": partial(mlcore.dask.fit, clone(model), *lazy),
                "local": partial(model.fit, X, y),
            },
            rounds=5,
        )
        ours, ratio = duration(seconds["mlcore.dask"]), seconds["mlcore.dask"] / seconds["local"]
        note(f"{type(model).__name__} on 3,000 x 28: {ours} on Dask, {ratio:.2f} times local")


def has_only_loopback():
    return [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"]


def wait_for(array):
    wait(array := array.persist())
    return array

"""Concurrent fits, and fits inside tasks, finish and leave the process as they found it."""

import copy
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import mlcore.dask
import numpy as np
import pytest
from dask_cases import assert_same, hist_regressor, is_idle, wait_until
from distributed import default_client
from mlcore import ensemble
from mlcore.ensemble._base import BaseForest
from sklearn.base import clone

X = np.random.default_rng(0).random((300, 3))
Y = X @ [1, 2, 3]
ESTIMATORS = [
    hist_regressor(max_iter=1, max_leaf_nodes=3),
    ensemble.RandomForestRegressor(3, random_state=0),
]

pytestmark = pytest.mark.usefixtures("each_fit_path")


def fit_lazily(estimator):
    return mlcore.dask.fit(clone(estimator), da.from_array(X, (100, 3)), Y)


def get_process_state():
    try:
        client = default_client()
    except ValueError:
        client = None
    hooks = warnings.showwarning, warnings._showwarnmsg_impl
    return list(warnings.filters), hooks, copy.deepcopy(dask.config.config), client


def test_fits_from_threads_leave_no_thread_without_a_client():
    state, threads = get_process_state(), set(threading.enumerate())
    with ThreadPoolExecutor(4) as pool:
        fitted = list(pool.map(fit_lazily, ESTIMATORS * 2))
    assert get_process_state() == state
    assert set(threading.enumerate()) <= threads
    for each in fitted:
        assert_same(each, clone(each).fit(X, Y))


def test_overlapping_fits_deliver_their_own_warnings(threaded_client, monkeypatch):
    prepare, barrier, worker_states = BaseForest._prepare, threading.Barrier(2), []

    def prepare_together(*arguments):
        barrier.wait(60)
        worker_states.append(get_process_state())
        return prepare(*arguments)

    def fit_on_worker(address, max_samples):
        (future,) = threaded_client.scatter([X], [address], hash=False)
        forest = ensemble.RandomForestRegressor(1, max_samples=max_samples)
        mlcore.dask.fit(forest, da.from_delayed(future, X.shape, X.dtype), Y)

    monkeypatch.setattr(BaseForest, "_prepare", prepare_together)
    with warnings.catch_warnings(record=True, action="always") as caught:
        state = get_process_state()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fit_on_worker, threaded_client.nthreads(), [0.01, 0.02]))
        assert [*worker_states, get_process_state()] == [state] * 3
    assert sorted(str(each.message).split()[4] for each in caught) == [
        "max_samples=0.01",
        "max_samples=0.02",
    ]


def fit_and_evaluate(estimator):
    fitted = fit_lazily(estimator)
    return fitted, mlcore.dask.evaluate(fitted, da.from_array(X, (100, 3)), Y).r2()


def test_more_fits_inside_tasks_than_threads_finish(threaded_client):
    state = get_process_state()
    futures = threaded_client.map(fit_and_evaluate, ESTIMATORS * 2, pure=False)
    for fitted, r2 in [future.result(timeout=120) for future in futures]:
        assert_same(fitted, local := clone(fitted).fit(X, Y))
        assert r2 == pytest.approx(local.score(X, Y))
    assert get_process_state() == state
    del futures
    wait_until(lambda: is_idle(threaded_client))
    assert not threaded_client.futures
    assert threaded_client.run(lambda dask_worker: len(dask_worker.executor._threads)) == (
        threaded_client.nthreads()
    )

"""Data that one worker holds easily is fitted there, just as it would be locally."""

import pickle
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import mlcore.dask
import numpy as np
import pytest
from dask_cases import (
    FEATURES,
    HIST,
    assert_same,
    fit,
    hist_regressor,
    is_idle,
    make_table,
    partition_frame,
    wait_until,
)
from distributed import get_task_stream
from mlcore import ensemble
from mlcore.dask._job import Worker
from mlcore.dask._sizing import DataSize, is_small
from numpy.testing import assert_array_equal
from sklearn.base import clone

pytestmark = pytest.mark.xdist_group("single task cluster")

SMALL = make_table(900)
ROWS = partition_frame(SMALL, [0, 3, 700])
BOOSTED = ensemble.BoostedTreesClassifier(max_iter=5, random_state=0)
FOREST = ensemble.RandomForestRegressor(30, oob_score=True, random_state=0)


@pytest.mark.parametrize(
    ("estimator", "target", "group"),
    [(HIST, "label", None), (BOOSTED, "flag", "shop"), (FOREST, "number", None)],
)
def test_one_task_gives_the_local_estimator(client, estimator, target, group):
    arguments = target, "whole", FEATURES, group
    with get_task_stream(client) as stream:
        fitted = fit(estimator, ROWS, *arguments)
    assert_same(fitted, fit(estimator, SMALL, *arguments))
    names = [str(each["key"]) for each in stream.data]
    assert sum(name.startswith("fit_on_worker") for name in names) == 1


@pytest.mark.usefixtures("client")
def test_random_state_advances_on_the_client():
    generators = np.random.RandomState(0), np.random.RandomState(0)
    remote, local = (hist_regressor(subsample=0.5, random_state=each) for each in generators)
    for _ in range(2):
        mlcore.dask.fit(remote, ROWS[FEATURES], ROWS["number"])
        assert_same(remote, local.fit(SMALL[FEATURES], SMALL["number"]))
    assert remote.random_state is generators[0]


@pytest.mark.usefixtures("client")
def test_a_second_fit_replaces_attributes_and_keeps_the_threshold():
    forest = ensemble.RandomForestClassifier(30, oob_score=True, random_state=0)
    remote, local = (
        fit(forest, SMALL, "flag").with_threshold(0.9).set_params(oob_score=False) for _ in range(2)
    )
    mlcore.dask.fit(remote, ROWS[FEATURES], ROWS["flag"])
    assert_same(remote, local.fit(SMALL[FEATURES], SMALL["flag"]))
    assert_array_equal(remote.estimators_samples_, local.estimators_samples_)


def record_fit(estimator, rows, target):
    """The warnings, and the exception if there is one."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            fit(estimator, rows, target)
            error = None
        except ValueError as raised:
            error = repr(raised)
    return [(each.category, str(each.message), each.filename) for each in caught], error


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (hist_regressor(min_samples_leaf=900), "number"),
        (ensemble.RandomForestRegressor(2, oob_score=True, random_state=0), "number"),
        (hist_regressor(), "x"),
        (hist_regressor(loss="gamma"), ["whole"]),
        (hist_regressor(n_jobs=0), "number"),
        (ensemble.RandomForestRegressor("many"), "number"),
    ],
)
def test_warnings_and_errors_are_the_local_ones(estimator, target):
    expected = record_fit(estimator, SMALL, target)
    assert record_fit(estimator, ROWS, target) == expected != ([], None)


@pytest.mark.usefixtures("client")
def test_a_warning_that_is_an_error_leaves_the_estimator():
    estimator = fit(hist_regressor(), SMALL, "number").set_params(min_samples_leaf=900)
    state = pickle.dumps(estimator)
    with pytest.raises(UserWarning, match="No tree has a split"):
        mlcore.dask.fit(estimator, ROWS[FEATURES], ROWS["number"])
    assert pickle.dumps(estimator) == state


@pytest.mark.usefixtures("client")
def test_verbose_writes_to_the_stderr_of_the_client(capsys):
    def read_progress(rows):
        fit(hist_regressor(verbose=2), rows, "number")
        return [line.partition(" after ")[0] for line in capsys.readouterr().err.splitlines()]

    assert read_progress(ROWS) == read_progress(SMALL) != []


@pytest.mark.parametrize(
    "estimator",
    [
        hist_regressor(max_iter=10**8, learning_rate=1e-9, max_leaf_nodes=None),
        ensemble.RandomForestRegressor(10**6, max_depth=2, criterion="absolute_error"),
    ],
)
def test_ctrl_c_stops_the_task_and_leaves_the_estimator(client, monkeypatch, estimator):
    """Neither fit would finish before the timeout."""
    monkeypatch.setattr("mlcore.dask._sizing.is_small", lambda *_: True)

    def is_fitting(dask_worker):
        return any("fit_on_worker" in str(key) for key in dask_worker.active_keys)

    def interrupt_when_fitting():
        wait_until(lambda: any(client.run(is_fitting).values()))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(interrupt_when_fitting)
        with pytest.raises(KeyboardInterrupt) as kept_traceback:
            mlcore.dask.fit(estimator := clone(estimator), ROWS[FEATURES], ROWS["number"])
    assert not hasattr(estimator, "model_")
    wait_until(lambda: is_idle(client))
    del kept_traceback


@pytest.mark.parametrize(
    ("estimator", "row_count", "class_count", "workers", "expected"),
    [
        (HIST, 3000, 2, [Worker(1, 1e9)] * 100, True),
        (HIST, 1_000_000, 2, [Worker(1, 4e9)] * 2, True),
        (HIST, 1_000_000, 2, [Worker(1, 4e9), Worker(1, 1e9)], False),
        (HIST, 1_000_000, 200, [Worker(1, 4e9)] * 2, False),
        (HIST, 10_000_000, 2, [Worker(1, 64e9)] * 2, False),
        (HIST, 10_000_000, 2, [Worker(1, 64e9)], True),
        (HIST, 10_000_000, 2, [Worker(32, 64e9)] * 2, True),
        (clone(BOOSTED).set_params(n_folds=10), 1_000_000, 2, [Worker(1, 4e9)] * 2, False),
        (FOREST, 1000, 0, [Worker(1, 4e9)] * 2, True),
        (FOREST, 1_000_000, 0, [Worker(1, 4e9)] * 2, False),
    ],
)
def test_the_size_rule_weighs_time_and_memory(estimator, row_count, class_count, workers, expected):
    size = DataSize(row_count, 28, row_count * 28 * 4, class_count)
    assert is_small(size, estimator, workers) == expected


def test_fits_inside_tasks_finish_on_worker_processes(client):
    def fit_and_evaluate(rows, estimator):
        rows = dd.from_pandas(rows, 2)
        mlcore.dask.fit(estimator, rows[["x", "count"]], rows["flag"])
        return mlcore.dask.evaluate(estimator, rows, rows["flag"]).accuracy()

    futures = [client.submit(fit_and_evaluate, SMALL, HIST, pure=False) for _ in range(4)]
    expected = fit(HIST, SMALL, "flag", None, ["x", "count"]).score(SMALL, SMALL["flag"])
    assert [future.result(timeout=120) for future in futures] == [pytest.approx(expected)] * 4

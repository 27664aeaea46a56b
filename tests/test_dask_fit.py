"""A distributed fit on a real cluster of two processes gives the model of a fit on one machine."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import dask.array as da
import dask.dataframe as dd
import mlcore.dask
import numpy as np
import pandas as pd
import pytest
from dask_cases import (
    FEATURES,
    HIST,
    TABLE,
    assert_same,
    fit,
    hist_regressor,
    is_idle,
    make_table,
    partition_frame,
    wait_until,
)
from mlcore import ensemble, metrics, tree
from mlcore.dask import _exchange, _fit, _job
from mlcore.dask._local_job import LocalJob
from numpy.testing import assert_array_equal
from sklearn.base import clone

pytestmark = [
    pytest.mark.xdist_group("fitting cluster"),
    pytest.mark.usefixtures("client", "distributed_fit"),
]


@pytest.fixture
def _without_cluster(monkeypatch):
    """The same tasks on threads, for a test that does not concern workers. It is much faster."""
    monkeypatch.setattr(_fit, "_open_job", lambda: closing(LocalJob()))


@pytest.mark.parametrize(
    ("estimator", "target", "weight"),
    [
        (HIST, "flag", None),
        (clone(HIST).set_params(class_weight="balanced", max_iter=2), "label", "weight"),
        (
            hist_regressor(subsample=0.5, max_features=0.5, monotonic_cst={"x": 1}),
            "number",
            "whole",
        ),
        (hist_regressor(loss="quantile", quantile=0.8), "number", "weight"),
        (hist_regressor(loss="absolute_error", early_stopping=False), "count", None),
        (hist_regressor(loss="poisson", max_leaf_nodes=None, max_depth=7), "whole", "weight"),
        (hist_regressor(learning_rate=1, max_iter=50, n_iter_no_change=2), "weight", None),
        (ensemble.BoostedTreesClassifier(max_iter=2, n_folds=2, random_state=0), "label", None),
        (
            ensemble.RandomForestClassifier(3, class_weight="balanced", random_state=0),
            "label",
            "weight",
        ),
        (
            ensemble.RandomForestRegressor(25, max_depth=3, oob_score=True, random_state=0),
            "number",
            None,
        ),
        (
            ensemble.ExtraTreesRegressor(2, max_depth=9, random_state=0),
            ["number", "whole"],
            "whole",
        ),
    ],
)
def test_the_model_equals_a_local_one(estimator, target, weight):
    rows = partition_frame(TABLE, [0, 3, 7000, 7000, 19_000])
    assert_same(fit(estimator, rows, target, weight), fit(estimator, TABLE, target, weight))


def test_categories_are_put_in_the_same_order():
    frame, estimator = (
        make_table(900),
        ensemble.BoostedTreesRegressor(max_iter=3, n_folds=1, random_state=0),
    )
    frame["shop"] = (frame["number"].round(1) * 10 + frame.index % 3).astype(str) + "th"
    frame["shop"] += (frame.index % 2).astype(str)
    fitted = fit(estimator, partition_frame(frame, [400]), "number", "weight")
    assert fitted.model_.schema[2].is_ordered_by_target
    assert_same(fitted, fit(estimator, frame, "number", "weight"))


BOOSTED = ensemble.BoostedTreesRegressor(max_iter=2, max_leaf_nodes=4, n_folds=1, random_state=0)


@pytest.mark.parametrize(("cv", "group"), [("auto", "shop"), ("time", None), ("time", "day")])
def test_groups_and_time_give_the_local_folds(cv, group):
    frame, estimator = make_table(900), clone(BOOSTED).set_params(cv=cv)
    frame.loc[500, "number"] = 1e6
    arguments = "number", "weight", ["x", "count"], group
    assert_same(
        fit(estimator, partition_frame(frame, [400]), *arguments), fit(estimator, frame, *arguments)
    )


@pytest.mark.usefixtures("_without_cluster")
def test_an_identifier_gets_the_local_fallback():
    rng = np.random.default_rng(0)
    ids = rng.integers(300, size=1200)
    frame = pd.DataFrame({"id": ids.astype(str), "x": rng.normal(size=1200)})
    frame["y"] = 3 * rng.normal(size=300)[ids] + frame["x"]
    fitted, local = (
        fit(BOOSTED, rows, "y", None, ["id", "x"]) for rows in (partition_frame(frame, [9]), frame)
    )
    assert local.model_.trees[0].threshold[0] == np.inf
    assert_same(fitted, local)


@pytest.mark.usefixtures("_without_cluster")
def test_near_duplicates_beyond_the_sample_give_the_local_folds():
    rng = np.random.default_rng(0)
    rows = rng.integers(60_000, size=230_000)
    X = rng.normal(size=(60_000, 6))[rows] + rng.normal(size=(len(rows), 6)) / 100
    X = X.astype(np.float32)
    y, estimator = rng.normal(size=60_000)[rows], hist_regressor(max_iter=1)
    fitted = mlcore.dask.fit(clone(estimator), da.from_array(X, (90_000, 6)), da.from_array(y))
    assert_same(fitted, estimator.fit(X, y))


@pytest.mark.usefixtures("_without_cluster")
def test_counts_are_divided_as_in_a_local_fit():
    totals = TABLE.groupby(["count", "is_new", "label"]).size().rename("rows").reset_index()
    estimator = clone(HIST).set_params(early_stopping=True, min_samples_leaf=1, max_iter=1)
    arguments = "label", "rows", ["count", "is_new"]
    assert_same(
        fit(estimator, partition_frame(totals, [20]), *arguments),
        fit(estimator, totals, *arguments),
    )


def test_aggregated_rows_are_known_for_what_they_are():
    totals = TABLE.groupby(["shop", "count", "flag"]).size().rename("rows").reset_index()
    arguments = "flag", "rows", ["shop", "count"]
    assert_same(fit(HIST, partition_frame(totals, [99]), *arguments), fit(HIST, totals, *arguments))


@pytest.mark.parametrize("chunks", [(210_000, 4), (23_000, 2)])
@pytest.mark.usefixtures("_without_cluster")
def test_arrays_of_more_rows_than_bins_are_chosen_from(chunks):
    X = np.random.default_rng(0).lognormal(size=(210_000, 4)).astype(np.float32)
    X[:, 3] = np.arange(len(X)) // 700
    y, estimator = X @ [1, 2, 0, 0.01], hist_regressor(categorical_features=[3], max_iter=2)
    fitted = mlcore.dask.fit(clone(estimator), da.from_array(X, chunks), da.from_array(y, 99_999))
    assert_same(fitted, estimator.fit(X, y))


@pytest.mark.usefixtures("_without_cluster")
def test_parquet_files_with_their_own_categories(tmp_path):
    for index, start in enumerate(range(0, 3000, 1000)):
        part = TABLE[5 * start :][:1000]
        part.astype({"shop": "category"}).to_parquet(tmp_path / f"{index}.parquet", index=False)
    stored = dd.read_parquet(tmp_path)
    assert_same(fit(HIST, stored, "flag"), fit(HIST, stored.compute(), "flag"))


@pytest.mark.usefixtures("_without_cluster")
def test_a_column_may_have_no_values_in_a_partition():
    frame = TABLE[:900].assign(shop=TABLE["shop"].mask(TABLE.index < 300))
    parts = [frame[:300].assign(shop=np.nan), frame[300:]]
    rows = dd.from_map(parts.__getitem__, [0, 1], meta=frame[:0], enforce_metadata=False)
    estimator = hist_regressor()
    assert_same(fit(estimator, rows, "number"), fit(estimator, frame, "number"))


@pytest.mark.usefixtures("_without_cluster")
def test_masked_blocks_and_labels_in_memory():
    X = np.ma.masked_greater(TABLE[["weight", "count"]][::20].to_numpy(), 2.5)
    y = TABLE["label"][::20]
    for estimator in (HIST, ensemble.RandomForestClassifier(2, random_state=0)):
        fitted = mlcore.dask.fit(clone(estimator), da.from_array(X, (300, 2)), y)
        assert_array_equal(fitted.predict_proba(X), clone(estimator).fit(X, y).predict_proba(X))


@pytest.fixture
def at_request(monkeypatch):
    """Has something happen in the middle of a fit."""

    def schedule(number, happen):
        send = _exchange.ClusterExchange.__call__

        def sending(exchange, request):
            if len(exchange._requests) == number:
                happen()
            return send(exchange, request)

        monkeypatch.setattr(_exchange.ClusterExchange, "__call__", sending)

    return schedule


def test_a_killed_worker_changes_nothing(client, at_request):
    victim, process = client.run(os.getpid).popitem()
    at_request(14, lambda: os.kill(process, signal.SIGKILL))
    estimator = clone(HIST).set_params(subsample=0.6)
    assert_same(
        fit(estimator, partition_frame(TABLE, [9000]), "label"), fit(estimator, TABLE, "label")
    )
    client.wait_for_workers(2, timeout=120)
    assert victim not in client.nthreads()


def spill_everything(dask_worker):
    while dask_worker.data.fast:
        dask_worker.data.evict()


def test_spilled_blocks_change_nothing(client, at_request):
    at_request(14, lambda: client.run(spill_everything))
    assert_same(fit(HIST, partition_frame(TABLE, [9000]), "label"), fit(HIST, TABLE, "label"))


def test_boosting_refuses_rows_that_the_workers_cannot_hold(monkeypatch):
    monkeypatch.setattr(_job.Worker, "capacity", 1e5)
    with pytest.raises(MemoryError, match=r"of binned rows in memory.*Add workers or memory"):
        fit(HIST, partition_frame(TABLE, [9000]), "label")


def test_two_fits_share_a_cluster():
    rows, targets = partition_frame(TABLE, [9000]), ["flag", "label"]
    with ThreadPoolExecutor(2) as pool:
        for target, fitted in zip(
            targets, pool.map(lambda y: fit(HIST, rows, y), targets), strict=True
        ):
            assert_same(fitted, fit(HIST, TABLE, target))


def test_ctrl_c_frees_the_workers_and_leaves_the_estimator(client, at_request, capsys):
    def interrupt():
        raise KeyboardInterrupt

    at_request(25, interrupt)
    estimator, rows = clone(HIST).set_params(verbose=2, max_iter=99), partition_frame(TABLE, [9000])
    with pytest.raises(KeyboardInterrupt) as kept_traceback:
        mlcore.dask.fit(estimator, rows[FEATURES], rows["flag"])
    assert "Round 1: training loss" in capsys.readouterr().err
    assert not hasattr(estimator, "model_")
    wait_until(lambda: is_idle(client))
    del kept_traceback


@pytest.fixture
def _small_workers(monkeypatch):
    monkeypatch.setattr(_job.Worker, "capacity", 1e6)


@pytest.mark.usefixtures("_small_workers")
@pytest.mark.parametrize("class_weight", [None, "balanced_subsample"])
def test_each_tree_of_a_large_forest_draws_from_all_partitions(class_weight):
    forest = ensemble.RandomForestClassifier(
        12, max_samples=3000, class_weight=class_weight, random_state=0
    )
    training, test = TABLE.assign(weight=np.where(TABLE["label"] == "a", 2, 1)), make_table(5000, 1)
    fitted = fit(forest, partition_frame(training, [50, 50, 7000, 14_000]), "label", "weight")
    for each in fitted.model_.trees:
        assert each.weighted_n_node_samples[0] == pytest.approx(3000)
        shares = [1 / 3] * 3 if class_weight else [0.5, 0.25, 0.25]
        assert each.value[0, 0] == pytest.approx(shares, abs=0.04)
    local = fit(forest, training, "label", "weight")
    assert fitted.model_.categories == local.model_.categories
    assert fitted.score(test, test["label"]) > local.score(test, test["label"]) - 0.02


@pytest.mark.usefixtures("_small_workers")
@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ensemble.RandomForestRegressor(), r"one worker's memory.* max_samples=\d+ or fewer"),
        (ensemble.RandomForestRegressor(max_samples=0.9), "nor do the 18,000 rows"),
        (ensemble.ExtraTreesRegressor(), "bootstrap=True and max_samples"),
        (ensemble.RandomForestRegressor(max_samples=99, oob_score=True), "no oob_score"),
        (tree.DecisionTreeRegressor(), "Fit it locally.* a forest or a boosted model"),
        (hist_regressor(scoring="r2"), "scoring='loss'"),
        (hist_regressor(loss="gamma"), "strictly positive"),
        (hist_regressor(learning_rate=-1), "learning_rate"),
    ],
)
@pytest.mark.usefixtures("_without_cluster")
def test_a_refusal_names_its_cause(estimator, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(estimator, partition_frame(TABLE, [9000]), "whole")


def test_bad_data_is_named():
    rows = partition_frame(TABLE[:200], [100])
    with pytest.raises(ValueError, match="no rows"):
        fit(HIST, rows[rows["count"] < 0], "flag")
    with pytest.raises(ValueError, match="weight of zero"):
        fit(HIST, rows.assign(weight=0), "flag", "weight")
    with pytest.raises(TypeError, match="must be a Dask series"):
        mlcore.dask.fit(clone(HIST), rows[FEATURES], TABLE["flag"][:200])
    with pytest.raises(ValueError, match=r"In partition 1: .*negative"):
        fit(
            HIST,
            partition_frame(TABLE[:200].assign(weight=[1] * 199 + [-1]), [100]),
            "flag",
            "weight",
        )


def test_evaluate_judges_a_regressor():
    model, rows = fit(hist_regressor(), TABLE, "number"), partition_frame(TABLE, [0, 9000])
    totals = mlcore.dask.evaluate(model, rows, rows["number"], rows["weight"])
    expected = metrics.r2_score(
        TABLE["number"], model.predict(TABLE), sample_weight=TABLE["weight"]
    )
    assert (totals.rows, totals.r2()) == (len(TABLE), pytest.approx(expected, rel=1e-12))

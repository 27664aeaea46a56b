"""Dask gives one machine's answers, on a real cluster of two processes."""

import copy
import os
import time

import dask.array as da
import dask.dataframe as dd
import mlcore.dask
import numpy as np
import pandas as pd
import pytest
from mlcore.ensemble import RandomForestClassifier
from mlcore.metrics import ConfusionMatrix
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, Tree
from numpy.testing import assert_array_equal

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.usefixtures("client")]

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": np.sort(rng.random(2000)), "kind": rng.choice(["a", "b", "c"], 2000)})
FRAME["y"] = np.where(rng.random(2000) < FRAME["x"], "high", FRAME["kind"])
MODEL = DecisionTreeClassifier(max_depth=5).fit(FRAME[["x", "kind"]], FRAME["y"])


def test_frames_with_empty_partitions():
    lazy, frame = (rows[rows["x"] > 0.4] for rows in (dd.from_pandas(FRAME, npartitions=20), FRAME))
    predicted = mlcore.dask.predict(MODEL, lazy).compute()
    pd.testing.assert_series_equal(
        predicted, pd.Series(MODEL.predict(frame), frame.index, name="prediction")
    )
    assert_array_equal(
        mlcore.dask.predict_proba(MODEL, lazy)["high"].compute(), MODEL.predict_proba(frame)[:, -1]
    )
    assert mlcore.dask.evaluate(MODEL, lazy, lazy["y"]) == ConfusionMatrix().update(
        frame["y"], predicted
    )


def test_arrays_in_any_chunks():
    X, y = rng.random((500, 4)), rng.integers(0, 3, (500, 2))
    lazy = da.from_array(X, chunks=((100, 0, 400), 3))
    regressor, classifier = (
        DecisionTreeRegressor().fit(X, y),
        DecisionTreeClassifier(max_depth=3).fit(X, y),
    )
    assert_array_equal(mlcore.dask.predict(regressor, lazy).compute(), y)
    assert_array_equal(
        mlcore.dask.predict_proba(classifier, lazy)[1].compute(), classifier.predict_proba(X)[1]
    )
    classifier.fit(X, y[:, 0])
    expected = ConfusionMatrix().update(y[:, 0], classifier.predict(X))
    assert mlcore.dask.evaluate(classifier, lazy, da.from_array(y[:, 0], chunks=77)) == expected


def test_the_model_is_sent_once(monkeypatch):
    def count_copies(partitions):
        copies, getstate = [], Tree.__getstate__
        with monkeypatch.context() as patch:
            patch.setattr(Tree, "__getstate__", lambda tree: copies.append(tree) or getstate(tree))
            mlcore.dask.predict(MODEL, dd.from_pandas(FRAME, npartitions=partitions)).compute()
        return len(copies)

    assert count_copies(40) <= count_copies(2) < 20


def test_a_worker_may_die_midway(client, tmp_path):
    def die_once(partition):
        if 1000 in partition.index and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        time.sleep(0.01)
        return partition

    lazy = dd.from_pandas(FRAME, npartitions=20)
    lazy = lazy.map_partitions(die_once, meta=lazy._meta)
    assert mlcore.dask.evaluate(MODEL, lazy, lazy["y"]) == ConfusionMatrix().update(
        FRAME["y"], MODEL.predict(FRAME)
    )
    assert (tmp_path / "died").exists()
    client.wait_for_workers(2)


def test_a_missing_column_is_named_before_anything_runs():
    with pytest.raises(ValueError, match="'kind'"):
        mlcore.dask.predict(MODEL, dd.from_pandas(FRAME[["x"]], npartitions=2))


def test_probabilities_of_numbered_classes_go_to_parquet(tmp_path):
    model = DecisionTreeClassifier(max_depth=2).fit(FRAME[["x"]], np.arange(2000) % 2)
    mlcore.dask.predict_proba(model, dd.from_pandas(FRAME, npartitions=3)).to_parquet(tmp_path)
    assert_array_equal(pd.read_parquet(tmp_path)[["0", "1"]], model.predict_proba(FRAME))


@pytest.mark.parametrize("target", ["y", "flag"])
def test_an_array_is_judged_by_a_column_from_parquet(tmp_path, target):
    frame = FRAME.assign(flag=FRAME["y"] == "high")
    dd.from_pandas(frame, npartitions=6).to_parquet(tmp_path)
    stored, X = dd.read_parquet(tmp_path), frame[["x"]].to_numpy()
    model = DecisionTreeClassifier(max_depth=3).fit(X, frame[target])
    expected = ConfusionMatrix().update(frame[target], model.predict(X))
    for lazy in (da.from_array(X, chunks=700), stored[["x"]].values):
        assert mlcore.dask.evaluate(model, lazy, stored[target]) == expected
    with pytest.raises(ValueError, match="an item for each row"):
        mlcore.dask.evaluate(model, da.from_array(X[1:]), stored[target])


def test_a_forest_scores_as_on_one_machine():
    forest = RandomForestClassifier(10).fit(FRAME[["x", "kind"]], FRAME["y"])
    lazy = dd.from_pandas(FRAME, npartitions=4)
    assert_array_equal(
        mlcore.dask.predict_proba(forest, lazy).compute(), forest.predict_proba(FRAME)
    )
    expected = ConfusionMatrix().update(FRAME["y"], forest.predict(FRAME))
    assert mlcore.dask.evaluate(forest, lazy, lazy["y"]) == expected


def test_evaluate_warns_of_drift_on_the_client():
    rows = dd.from_pandas(FRAME.assign(kind="new"), npartitions=4)
    with pytest.warns(UserWarning, match="In column 'kind', 100% of the values"):
        mlcore.dask.evaluate(copy.deepcopy(MODEL), rows, rows["y"])

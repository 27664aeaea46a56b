"""A fit without a client runs on threads of this process."""

import ast
import re
import signal
import threading
import weakref

import dask
import dask.array as da
import dask.dataframe as dd
import mlcore.dask
import numpy as np
import pandas as pd
import pytest
from dask_cases import FEATURES, HIST, assert_same, fit, hist_regressor, make_table, partition_frame
from mlcore import ensemble
from mlcore.dask import _job, _sizing
from sklearn.base import clone

SMALL = make_table(900)
BOOSTED = ensemble.BoostedTreesClassifier(max_iter=2, n_folds=2, random_state=0)
FOREST = ensemble.RandomForestClassifier(3, random_state=0)


def from_partitions(*partitions):
    return dd.from_map(
        partitions.__getitem__,
        range(len(partitions)),
        meta=partitions[-1][:0],
        enforce_metadata=False,
    )


@pytest.mark.usefixtures("each_fit_path")
@pytest.mark.parametrize(("estimator", "group"), [(HIST, None), (BOOSTED, "shop"), (FOREST, None)])
def test_the_model_equals_a_local_one(estimator, group):
    arguments = "label", "weight", FEATURES, group
    rows = partition_frame(SMALL, [0, 3, 700])
    assert_same(fit(estimator, rows, *arguments), fit(estimator, SMALL, *arguments))


@pytest.mark.usefixtures("each_fit_path")
@pytest.mark.parametrize("estimator", [HIST, FOREST])
def test_partitions_may_have_their_own_categories_or_no_values(estimator):
    frame = SMALL.assign(count=SMALL["count"].mask(SMALL.index < 300))
    dtypes = dict.fromkeys(["count", "shop", "label"], "category")
    first, *others = (frame[start : start + 300].astype(dtypes) for start in (0, 300, 600))
    rows = from_partitions(first.assign(count=np.nan), *others)
    assert_same(fit(estimator, rows, "label"), fit(estimator, frame.astype(dtypes), "label"))


@pytest.mark.usefixtures("each_fit_path")
@pytest.mark.parametrize("estimator", [HIST, FOREST])
def test_ordered_categories_must_be_the_same_in_all_partitions(estimator):
    frame = SMALL.assign(size=np.repeat(["M", "S", "L"], 300))
    rows = partition_frame(frame, [600]).astype({"size": pd.CategoricalDtype(ordered=True)})
    with pytest.raises(TypeError, match=r"column 'size'.*different ordered categories"):
        fit(estimator, rows, "label")
    advised = {"size": pd.CategoricalDtype(list("SML"), ordered=True)}
    assert_same(
        fit(estimator, rows.astype(advised), "label"),
        fit(estimator, frame.astype(advised), "label"),
    )


@pytest.mark.usefixtures("each_fit_path")
def test_partitions_must_agree_on_their_columns():
    first, second = SMALL[["x", "count", "flag"]][:450], SMALL[["x", "count", "flag"]][450:]
    for changed, message in [
        (first.astype({"count": "category"}), "categorical in only some partitions"),
        (first.astype({"count": str}), "numbers in one partition, and text in another"),
        (first[["count", "x", "flag"]], "differ in their columns"),
    ]:
        rows = from_partitions(changed, second)
        with pytest.raises((TypeError, ValueError), match=message):
            mlcore.dask.fit(clone(HIST), rows, rows["flag"])


@pytest.mark.usefixtures("each_fit_path")
@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (hist_regressor(scoring="r2"), "set scoring='loss'"),
        (ensemble.BoostedTreesRegressor(cv=[([0], [1])]), "cv must be 'auto', 'random' or 'time'"),
        (fit(hist_regressor(warm_start=True), SMALL, "number"), "set warm_start=False"),
    ],
)
def test_an_unsupported_option_is_refused_at_any_size(estimator, message):
    rows = partition_frame(SMALL, [400])
    with pytest.raises(ValueError, match=message):
        mlcore.dask.fit(estimator, rows[FEATURES], rows["number"])


@pytest.mark.parametrize(
    "estimator", [hist_regressor(), ensemble.RandomForestRegressor(2, max_samples=500)]
)
def test_raw_data_beyond_memory_is_streamed(monkeypatch, estimator):
    """The raw data takes 19 MB, and the binned rows 5 MB."""
    monkeypatch.setattr(_job.Worker, "capacity", 10e6)
    live_blocks, live_counts = weakref.WeakValueDictionary(), []

    def create_block(block_id):
        block = np.random.default_rng(block_id).random((1000, 40))
        live_blocks[id(block)] = block
        live_counts.append(len(live_blocks))
        return block

    X = da.map_blocks(create_block, chunks=((1000,) * 60, (40,)), meta=np.empty((0, 0)))
    monkeypatch.setattr("mlcore.dask._rows.BLOCK_SHARDS", 1)
    with dask.config.set(num_workers=2):
        mlcore.dask.fit(estimator := clone(estimator), X, X[:, 0])
    assert max(live_counts) <= 20
    assert estimator.score(X[:1000].compute(), X[:1000, 0].compute()) > 0.3


@pytest.mark.parametrize(
    "forest_class", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor]
)
def test_the_advised_max_samples_is_accepted(monkeypatch, forest_class):
    monkeypatch.setattr(_job.Worker, "capacity", 1e5)
    rows = partition_frame(SMALL, [400])
    with pytest.raises(ValueError, match="or fewer") as raised:
        fit(forest_class(2), rows, "number")
    advice = re.findall(r"(bootstrap|max_samples)=(\w+)", str(raised.value))
    forest = forest_class(2, **{name: ast.literal_eval(value) for name, value in advice})
    assert len(fit(forest, rows, "number")) == 2


@pytest.mark.usefixtures("distributed_fit")
def test_data_that_changes_between_passes_fits_once_persisted():
    rows = partition_frame(SMALL, [400]).map_partitions(
        lambda part: part.sample(frac=1), meta=SMALL[:0]
    )
    with pytest.raises(ValueError, match=r"changed between two passes.*Persist"):
        fit(HIST, rows, "flag")
    rows = rows.persist()
    assert_same(fit(HIST, rows, "flag"), fit(HIST, rows.compute(), "flag"))


def test_large_data_is_not_read_in_full_to_measure_it(monkeypatch):
    monkeypatch.setattr(_job.Worker, "capacity", 1e5)
    monkeypatch.setattr("mlcore.dask._boosting.fit_boosting", lambda *_: None)
    blocks_read = []
    X = da.ones((100_000, 2), chunks=(1000, 2))
    X = X.map_blocks(lambda block: blocks_read.append(1) or block, meta=X._meta)
    mlcore.dask.fit(clone(HIST), X, np.zeros(100_000))
    assert len(blocks_read) == _sizing.BATCH_GROWTH


@pytest.mark.usefixtures("distributed_fit")
def test_ctrl_c_does_not_wait_for_a_running_task():
    is_released, has_finished = threading.Event(), threading.Event()

    def interrupt_and_block():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        is_released.wait(60)
        has_finished.set()
        return np.ones((9, 2))

    X = da.from_delayed(dask.delayed(interrupt_and_block, pure=False)(), (9, 2), float)
    with pytest.raises(KeyboardInterrupt):
        mlcore.dask.fit(clone(HIST), X, np.ones(9))
    assert not has_finished.is_set()
    is_released.set()

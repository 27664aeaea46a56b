"""Each row of X is paired with its own y, weight, group and offset, or an error names the cause.

In `FRAME`, y is a function of x, so the result shows any wrong pair whatever the rows' order.
"""

import dask
import dask.array as da
import dask.dataframe as dd
import mlcore.dask
import numpy as np
import pandas as pd
import pytest
from dask_cases import assert_same
from mlcore import ensemble
from mlcore.tree import DecisionTreeRegressor
from numpy.testing import assert_array_equal
from sklearn.base import clone

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": rng.integers(20, size=600) * 1.0, "key": rng.integers(12, size=600)})
FRAME = FRAME.assign(y=FRAME["x"] * 2, weight=FRAME["x"] + 1, a=0.5, b=0.5, c=0.5)
LOOKUP = pd.DataFrame({"key": range(12), "z": 1.0})
FEATURES = ["x", "a", "b", "c"]
MODELS = {
    "frame": DecisionTreeRegressor().fit(FRAME[FEATURES], FRAME["y"]),
    "array": DecisionTreeRegressor().fit(FRAME[FEATURES].to_numpy(), FRAME["y"]),
}
ADVICE = r"Pass columns of one Dask frame, as in X=frame\[features\], y=frame\[target\]"

REORDERINGS = {
    "shuffle": lambda rows: rows.shuffle("key"),
    "reset index": lambda rows: rows.shuffle("key").reset_index(drop=True),
    "merge": lambda rows: rows.merge(dd.from_pandas(LOOKUP, 3), broadcast=False),
    "broadcast merge": lambda rows: rows.merge(dd.from_pandas(LOOKUP, 2), broadcast=True),
    "duplicate index": lambda rows: rows.set_index("key", divisions=[0, 4, 8, 11]),
    "drop_duplicates": lambda rows: rows.drop_duplicates(["x", "key"], shuffle_method="disk"),
    "sample": lambda rows: rows.shuffle("key").sample(frac=0.8),
}
CONVERSIONS = {
    "frames": lambda rows: (rows[FEATURES], rows["y"], rows["weight"]),
    "values": lambda rows: (rows[FEATURES].values, rows["y"], rows["weight"].values),
    "lengths": lambda rows: [
        rows[columns].to_dask_array(lengths=True) for columns in (FEATURES, "y", "weight")
    ],
}


def evaluate(X, *columns):
    return mlcore.dask.evaluate(
        MODELS["array" if isinstance(X, da.Array) else "frame"], X, *columns
    )


def assert_fit_is_paired(X, y, weights=None):
    forest = ensemble.ExtraTreesRegressor(1, random_state=0)
    mlcore.dask.fit(forest, X, y, weights)
    rows = FRAME[FEATURES].to_numpy() if isinstance(X, da.Array) else FRAME[FEATURES]
    assert forest.predict(rows) == pytest.approx(FRAME["y"])


@pytest.mark.parametrize(
    ("name", "conversion"),
    [
        *((name, "values") for name in REORDERINGS),
        ("reset index", "frames"),
        ("duplicate index", "frames"),
        ("drop_duplicates", "lengths"),
    ],
)
def test_rows_are_paired_after_a_disk_shuffle(name, conversion):
    inputs = CONVERSIONS[conversion](REORDERINGS[name](dd.from_pandas(FRAME, 4)))
    assert evaluate(*inputs).r2() == 1
    assert_fit_is_paired(*inputs)


@pytest.mark.usefixtures("threaded_client")
@pytest.mark.parametrize("method", ["p2p", "tasks", "disk"])
def test_rows_are_paired_on_a_cluster(method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        for name, conversion in [("merge", "values"), ("reset index", "frames")]:
            inputs = CONVERSIONS[conversion](REORDERINGS[name](dd.from_pandas(FRAME, 4)))
            assert evaluate(*inputs).r2() == 1
        assert_fit_is_paired(*inputs)


@pytest.mark.usefixtures("distributed_fit")
@pytest.mark.parametrize("conversion", ["frames", "values"])
def test_a_disk_shuffle_gives_the_same_rows_in_every_pass(conversion):
    rows = dd.from_pandas(FRAME, 4)
    X, y, weights = CONVERSIONS[conversion](shuffled := rows.shuffle("key"))
    estimator = ensemble.BoostedTreesRegressor(max_iter=2, n_folds=2, random_state=0)
    fitted = mlcore.dask.fit(clone(estimator), X, y, weights, groups=shuffled["key"])
    # The "tasks" method keeps the order of the source partitions.
    local = rows.shuffle("key", shuffle_method="tasks").compute()
    X = local[FEATURES] if conversion == "frames" else local[FEATURES].to_numpy()
    assert_same(fitted, estimator.fit(X, local["y"], local["weight"], groups=local["key"]))


def test_separate_shuffles_with_reset_indices_are_paired():
    rows = dd.from_pandas(FRAME, 4)
    X, y = (
        rows[[*columns, "key"]].shuffle("key").reset_index(drop=True)
        for columns in (FEATURES, ["y"])
    )
    assert evaluate(X[FEATURES], y["y"]).r2() == 1


@pytest.mark.parametrize(
    "select",
    [
        lambda rows: (rows[FEATURES].values, FRAME["y"].to_numpy()),
        lambda rows: (rows[FEATURES].values, rows["y"].compute()),
        lambda rows: (da.from_array(FRAME[FEATURES].to_numpy()), rows["y"]),
        lambda rows: (rows[FEATURES].values.persist(), rows["y"]),
        lambda rows: (rows[FEATURES].persist(), rows["y"]),
        lambda rows: (rows[FEATURES].values, rows["y"], np.ones(len(FRAME))),
        lambda rows: (rows[FEATURES].to_dask_array(True).rechunk(100), rows["y"]),
    ],
)
def test_inputs_from_different_shuffles_are_refused(select):
    inputs = select(REORDERINGS["reset index"](dd.from_pandas(FRAME, 4)))
    for call in (evaluate, assert_fit_is_paired):
        with pytest.raises(
            ValueError, match=f"not come from one run of the same shuffle.*{ADVICE}"
        ):
            call(*inputs)


def test_a_merge_that_is_persisted_twice_is_refused():
    rows = REORDERINGS["merge"](dd.from_pandas(FRAME, 4))
    with pytest.raises(ValueError, match=f"one run of the same shuffle.*{ADVICE}"):
        evaluate(rows[FEATURES].persist(), rows["y"].persist())
    assert evaluate(*dask.persist(rows[FEATURES], rows["y"])).r2() == 1
    assert evaluate(*CONVERSIONS["frames"](rows.persist())).r2() == 1


def test_a_persisted_merge_is_paired_with_labels_in_memory():
    rows = REORDERINGS["broadcast merge"](dd.from_pandas(FRAME, 4)).persist()
    assert evaluate(rows[FEATURES].values, rows["y"].compute()).r2() == 1


def test_a_frame_is_not_paired_with_an_array():
    rows = dd.from_pandas(FRAME, 4).shuffle("key")
    with pytest.raises(TypeError, match=f"y must be a Dask series.* but is Array. {ADVICE}"):
        evaluate(rows[FEATURES], rows["y"].values)


def test_a_fused_disk_shuffle_is_refused():
    rows = dd.from_pandas(FRAME, 4).shuffle("key")
    X, y = (dask.optimize(rows[columns].values)[0] for columns in (FEATURES, "y"))
    with pytest.raises(ValueError, match="Persist the shuffled frame"):
        evaluate(X, y)
    assert evaluate(*CONVERSIONS["values"](rows.persist())).r2() == 1


def test_a_random_step_runs_once_for_all_inputs_or_is_refused():
    rows = dd.from_pandas(FRAME, 4).map_partitions(lambda part: part.sample(frac=1))
    assert evaluate(*CONVERSIONS["frames"](rows)).r2() == 1
    with pytest.raises(ValueError, match=f"y changes each time it is computed.*{ADVICE}"):
        evaluate(*CONVERSIONS["values"](rows))
    matrix = da.from_array(FRAME[[*FEATURES, "y"]].to_numpy(), (150, -1))
    matrix = matrix.map_blocks(lambda block: np.random.default_rng().permutation(block))
    assert evaluate(matrix[:, :-1], matrix[:, -1]).r2() == 1
    assert_fit_is_paired(matrix[:, :-1], matrix[:, -1])


def test_a_shuffle_that_only_gives_a_statistic_is_accepted():
    rows = dd.from_pandas(FRAME, 4)
    X = rows[FEATURES].assign(a=rows.shuffle("key").map_partitions(len).max())
    assert evaluate(X, rows["y"]).r2() == 1


@pytest.fixture
def parquet_directory(tmp_path):
    """Dask merges these files into 5 partitions for `FEATURES`, and into 3 for one column."""
    dd.from_pandas(FRAME, 9).to_parquet(tmp_path, write_index=False)
    return tmp_path


def test_two_reads_of_the_same_files_are_paired(parquet_directory):
    X = dd.read_parquet(parquet_directory, columns=FEATURES)
    y = dd.read_parquet(parquet_directory, columns=["y"])["y"]
    assert X.optimize().npartitions != y.optimize().npartitions
    assert evaluate(X, y).r2() == evaluate(X.values, y).r2() == 1
    assert_fit_is_paired(X, y)


@pytest.mark.parametrize(
    "reorder",
    [
        REORDERINGS["merge"],
        REORDERINGS["broadcast merge"],
        lambda rows: dd.from_pandas(LOOKUP, 1).merge(rows),
        lambda rows: rows.map_partitions(
            lambda part: part.sort_values("key"), required_columns=["key"], meta=rows._meta
        ),
    ],
)
def test_an_order_that_depends_on_how_files_are_merged_is_refused(parquet_directory, reorder):
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        rows = reorder(dd.read_parquet(parquet_directory))
        with pytest.raises(ValueError, match="not come from one run of the same shuffle"):
            evaluate(rows[FEATURES].values, rows["y"])
        assert evaluate(rows[FEATURES], rows["y"]).r2() == 1


def test_a_merge_with_a_lookup_table_keeps_the_order(parquet_directory):
    rows = dd.read_parquet(parquet_directory).merge(dd.from_pandas(LOOKUP, 1))
    assert evaluate(rows[FEATURES].values, rows["y"]).r2() == 1
    assert evaluate(rows[FEATURES].values, FRAME["y"]).r2() == 1


def test_a_random_split_has_the_rows_that_dask_computes(parquet_directory):
    rows, _ = dd.read_parquet(parquet_directory, columns=[*FEATURES, "y"]).random_split(
        [0.5, 0.5], 0
    )
    local = rows.compute()
    totals = evaluate(rows[FEATURES], rows["y"] * 2)
    assert (totals.rows, totals.mean_absolute_error()) == (
        len(local),
        pytest.approx(local["y"].mean()),
    )


def fit_booster(X, y):
    return ensemble.HistGradientBoostingRegressor(max_iter=2).fit(X, y).model_


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_offsets_are_paired_after_a_shuffle(conversion):
    features = FRAME[FEATURES] if conversion == "frames" else FRAME[FEATURES].to_numpy()
    model = fit_booster(features, FRAME["y"])
    frame = FRAME.assign(weight=FRAME["weight"] * 100)
    frame["y"] = model.predict(features, offset=frame["weight"])
    X, y, offset = CONVERSIONS[conversion](REORDERINGS["reset index"](dd.from_pandas(frame, 4)))
    assert mlcore.dask.evaluate(model, X, y, offset=offset).r2() == 1
    predicted = mlcore.dask.predict(model, X, offset=offset).compute()
    assert_array_equal(np.sort(predicted), np.sort(frame["y"]))


def test_predictions_with_offsets_can_be_assigned_to_a_shuffled_frame():
    model = fit_booster(FRAME[FEATURES], FRAME["y"])
    rows = REORDERINGS["reset index"](dd.from_pandas(FRAME, 4))
    scored = rows.assign(score=mlcore.dask.predict(model, rows, offset=rows["weight"])).compute()
    assert_array_equal(scored["score"], model.predict(scored, offset=scored["weight"]))


@pytest.mark.usefixtures("threaded_client")
def test_offsets_from_another_read_are_paired(parquet_directory):
    model = fit_booster(FRAME[FEATURES], FRAME["y"])
    X = dd.read_parquet(parquet_directory, columns=FEATURES)
    offset = dd.read_parquet(parquet_directory, columns=["weight"])["weight"]
    expected = model.predict(FRAME, offset=FRAME["weight"])
    assert_array_equal(mlcore.dask.predict(model, X, offset=offset).compute(), expected)


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_classifier_takes_an_offset_for_each_score(class_count):
    X, y = FRAME[FEATURES].to_numpy(), FRAME["key"] % class_count
    model = ensemble.HistGradientBoostingClassifier(max_iter=2).fit(X, y).model_
    offset = np.random.default_rng(0).normal(size=model.predict_raw(X).shape)
    frames = [dd.from_array(each, 250) for each in (X, offset)]
    for lazy_x, lazy_offset in [(da.from_array(X, (250, 2)), offset), frames]:
        for name in ("predict", "predict_proba"):
            scores = getattr(mlcore.dask, name)(model, lazy_x, offset=lazy_offset)
            assert_array_equal(scores.compute(), getattr(model, name)(X, offset=offset))


def test_an_offset_for_a_tree_is_refused_before_anything_runs():
    rows = dd.from_pandas(FRAME, 4)
    with pytest.raises(ValueError, match="offset requires a boosted model"):
        mlcore.dask.predict(MODELS["frame"], rows, offset=rows["weight"])

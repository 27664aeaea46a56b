"""Arrow, polars and pandas containers whose nulls, order or size could be misread."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from allocations import assert_peak_bytes_below
from mlcore import information, metrics
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor

X = [[0], [1], [2]]


@pytest.mark.parametrize(
    "job",
    [
        lambda values: DecisionTreeRegressor().fit(X, values),
        lambda values: DecisionTreeRegressor().fit(X, pa.table({"a": values, "b": values})),
        lambda values: DecisionTreeClassifier().fit(X, values),
        lambda values: DecisionTreeRegressor().fit(X, [1, 2, 3], values),
        lambda values: metrics.roc_auc_score([0, 1, 1], values),
        lambda values: metrics.r2_score(
            [0, 1, 1], pd.Series(pd.arrays.ArrowExtensionArray(values))
        ),
        lambda values: information.entropy(values),
    ],
)
def test_a_null_in_a_chunked_dictionary_is_refused(job):
    with pytest.raises((ValueError, TypeError), match=r"(?i)nan|finite|NAType"):
        job(pa.chunked_array([pa.array([5.0, None, 7.0]).dictionary_encode()]))


def test_a_null_row_of_a_struct_is_missing():
    rows = [{"x": 0.0, "word": "", "none": None}, None, {"x": 1.0, "word": "b", "none": None}]
    table, struct = pa.Table.from_pylist([rows[0], {}, rows[2]]), pa.array(rows)
    for name in ("x", "word"):
        model = DecisionTreeRegressor().fit(table.select([name]), [1, 2, 3])
        assert model.predict(pa.chunked_array([struct, struct[1:]])).tolist() == [1, 2, 3, 2, 3]


def test_a_failed_stream_tells_why():
    def batches():
        raise OSError("the disk is unplugged")
        yield

    stream = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.int64()}), batches())
    with pytest.raises(ValueError, match="the disk is unplugged"):
        DecisionTreeRegressor().fit(stream, [1])


def test_polars_objects_dates_and_categories_are_labels():
    days = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    for y in (pl.Series(["a", "b", "c"], dtype=kind) for kind in (pl.Object, pl.Categorical)):
        assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == ["a", "b", "c"]
    assert DecisionTreeClassifier().fit(X, pl.Series(days)).predict(X).tolist() == days


@pytest.mark.parametrize("table", [lambda frame: frame, pa.table])
@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("dtype", [str, int])
def test_a_few_rows_do_not_read_a_whole_dictionary(table, is_ordered, dtype):
    categories = np.arange(200_000).astype(dtype)
    column = pd.Categorical.from_codes([150_000, 7, -1], categories, is_ordered)
    rows = table(pd.DataFrame({"code": column}))
    model = DecisionTreeRegressor().fit(rows, [1, 2, 3])
    assert len(model.tree_.categories[0]) == (200_000 if is_ordered else 2)
    assert model.predict(rows).tolist() == [1, 2, 3]
    assert model.predict(rows[:0]).tolist() == []
    with assert_peak_bytes_below(100_000):
        model.predict(rows)


@pytest.mark.parametrize("container", [list, tuple, lambda labels: [[label] for label in labels]])
def test_one_long_label_does_not_widen_the_others(container):
    labels, rows = container(["x" * 10_000, *map(str, range(5000))]), np.zeros((5001, 1))
    with assert_peak_bytes_below(5e6):
        metrics.f1_score(labels, labels, average="macro")
    with assert_peak_bytes_below(5e6):
        DecisionTreeClassifier().fit(rows, labels).predict(rows)


@pytest.mark.parametrize(
    "frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
)
def test_periods_in_arrow_have_pandas_text(frequency):
    periods = [pd.Period(time, frequency) for time in ("1931-05-06 07:08", "2024-12-31", None)]
    frame = pd.DataFrame({"x": pd.array(periods, f"period[{frequency}]")})
    model = DecisionTreeRegressor().fit(pa.table(frame), [1, 2, 3])
    assert model.tree_.categories[0] == tuple(map(str, periods[:2]))
    coded = pa.DictionaryArray.from_arrays([1, 0, None], pa.array(frame["x"])[:2])
    assert model.predict(pa.table({"x": coded})).tolist() == [2, 1, 3]


@pytest.mark.parametrize("closed", ["left", "right", "both", "neither"])
def test_intervals_in_arrow_are_those_of_pandas(closed):
    intervals = pd.arrays.IntervalArray.from_tuples([(-np.inf, 0.5), (1, 10), None], closed)
    frame = pd.DataFrame({"x": intervals})
    model = DecisionTreeRegressor().fit(frame, [1, 2, 3])
    for rows in (frame, frame.astype("category")):
        assert model.predict(pa.table(rows)).tolist() == [1, 2, 3]


@pytest.mark.parametrize("table", [pd.DataFrame, pa.table, pl.DataFrame])
def test_decimals_that_float64_would_merge_are_refused(table):
    def fit(*texts):
        return DecisionTreeRegressor().fit(table({"x": [*map(Decimal, texts), None]}), range(4))

    assert fit("0.100000000000000001", "0.100000000000000001", "0.2").get_n_leaves() == 3
    with pytest.raises(ValueError, match=r"'x'.*equal as float64"):
        fit("0.100000000000000001", "0.100000000000000002", "0.2")

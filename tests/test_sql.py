"""The SQL export equals `predict`, in real engines."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from datasets import AWKWARD_NAMES, chain, every_type
from engines import AVAILABLE, ENGINES, quiet_engines, score_in
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_sql
from numpy.testing import assert_array_equal

pytestmark = quiet_engines


@pytest.fixture(params=ENGINES)
def dialect(request):
    if request.param not in AVAILABLE:
        pytest.skip(f"MLCORE_{request.param.upper()} is not set")
    return request.param


@pytest.fixture
def score(dialect):
    return partial(score_in, dialect)


def test_every_type_of_column(score):
    table = every_type(1200)
    ordered = pa.DictionaryArray.from_arrays(
        np.arange(1200) % 3, ["low", "mid", "high"], ordered=True
    )
    table = table.append_column("grade", ordered).append_column("code", [np.arange(1200) % 7])
    y = np.random.default_rng(0).normal(size=(400, 2))
    model = DecisionTreeRegressor(categorical_features=["word", "tag", "grade", "code"]).fit(
        table[:400], y
    )
    table = table.set_column(8, "word", [[*table["word"].to_pylist()[:-50], *["unseen"] * 50]])
    assert len(set(model.tree_.feature)) == 13
    assert_array_equal(score(model, table, output=1), model.predict(table)[:, 1])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_values_at_thresholds_and_beyond_numbers(score, dtype):
    rng = np.random.default_rng(1)
    x = np.concatenate(
        [rng.normal(size=150) * 10.0 ** rng.integers(-30, 30, 150), np.arange(50) / 10]
    ).astype(dtype)
    for extras in ([], [np.nan, np.inf, -np.inf]):
        fitted = np.append(x, extras).astype(dtype)
        model = DecisionTreeRegressor().fit(pa.table({"x": fitted}), rng.random(len(fitted)))
        cuts = model.tree_.threshold[model.tree_.feature == 0].astype(dtype)
        probes = np.concatenate(
            [
                fitted,
                cuts,
                np.nextafter(cuts, -np.inf),
                np.nextafter(cuts, np.inf),
                [np.nan, np.inf, -np.inf],
            ],
            dtype=dtype,
        )
        table = pa.table(
            {"x": pa.concat_arrays([pa.array(probes), pa.nulls(1, pa.from_numpy_dtype(dtype))])}
        )
        assert_array_equal(score(model, table), model.predict(table))


def test_instants_a_microsecond_apart(score):
    table = pa.table(
        {"at": pa.array(1_700_000_000_999_990 + np.arange(20), pa.timestamp("us", "UTC"))}
    )
    assert score(DecisionTreeClassifier().fit(table, range(20)), table) == list(range(20))


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_names_stay_text(score, name):
    values = [*AWKWARD_NAMES, "${x}", None]
    table, labels = pa.table({name: values}), [str(value) for value in values]
    model = DecisionTreeClassifier(min_samples_category=1).fit(table, labels)
    assert score(model, table) == labels


def test_probabilities_and_a_lone_leaf(score):
    table = pa.table({"x": [0, 0, 0, 1]})
    model = DecisionTreeClassifier().fit(table, [True, False, False, True])
    assert score(model, table, probability_of=True) == [1 / 3] * 3 + [1]
    assert score(model.prune(1), table) == [False] * 4


def test_a_tree_5000_deep(score):
    model, table = chain(5000), pa.table({"feature_0": np.arange(0.0, 5001, 100)})
    assert_array_equal(score(model, table), model.predict(np.asarray(table)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dialect": "oracle", "output": 0}, "dialect"),
        ({"dialect": "duckdb"}, "2 outputs"),
        ({"dialect": "duckdb", "output": 0, "probability_of": 7}, "probability_of"),
        ({"dialect": "duckdb", "output": 0, "feature_names": ["a", "A"]}, "cannot single out"),
    ],
)
def test_what_cannot_be_written_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        export_sql(DecisionTreeClassifier().fit(np.eye(2), np.eye(2)), **options)


CASE_BLIND = {
    "duckdb": "NOCASE",
    "sqlite": "NOCASE",
    "postgres": "pg_temp.nocase",
    "spark": "UTF8_LCASE",
}


def test_a_collation_changes_nothing(dialect, score):
    table = pa.table({"x": ["a", "A", "b", "a ", None]})
    model = DecisionTreeClassifier().fit(table, range(5))
    source = f"(SELECT x COLLATE {CASE_BLIND[dialect]} AS x, place FROM data) AS blind"
    assert score(model, table, source=source) == list(range(5))


@pytest.mark.parametrize("width", [1, 5])
def test_a_column_of_fixed_width(score, width):
    table = pa.table({"x": [text.ljust(width) for text in "aAb"]})
    model = DecisionTreeClassifier().fit(table, range(3))
    source = "(SELECT CAST(x AS CHAR(5)) AS x, place FROM data) AS padded"
    assert score(model, table, source=source) == [0, 1, 2]


def test_columns_named_true_and_false(score):
    table = pa.table({"true": [0, 0, 7, None], "false": [1, 1, 1, 1]})
    for y in ([True, True, False, True], [False, False, True, False]):
        assert score(DecisionTreeClassifier().fit(table, y), table) == y


def test_sqlite_reads_every_spelling_of_an_offset():
    instants = np.datetime64("2024-01-01T10:00", "us") + np.array(
        [0, 250_000, 60 * 10**6], "m8[us]"
    )
    model = DecisionTreeClassifier().fit(pa.table({"at": instants}), range(3))
    for zone, clock in [("+02", "12:0"), ("+0200", "12:0"), ("-0530", "04:3"), ("Z", "10:0")]:
        texts = [f"2024-01-01 {clock}{rest}{zone}" for rest in ("0:00", "0:00.25", "1")]
        assert score_in("sqlite", model, pa.table({"at": texts})) == [0, 1, 2]


def test_sqlite_reads_the_text_that_its_csv_import_leaves():
    for values, texts in [
        ([-1, 1, None], ["-1", "1.0", ""]),
        ([True, False, None], ["True", "false", ""]),
    ]:
        model = DecisionTreeClassifier().fit(pa.table({"x": values}), range(3))
        assert score_in("sqlite", model, pa.table({"x": texts})) == [0, 1, 2]

"""SQL grows no faster than the model, and is refused beyond a limit."""

import sys
from functools import cache

import capped
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xgboost
from allocations import assert_peak_bytes_below
from command_line import scores
from engines import AVAILABLE, quiet_engines, score_in
from mlcore import Model, import_model, save, tree
from mlcore.ensemble import BoostedTreesRegressor, RandomForestRegressor
from mlcore.tree import DecisionTreeRegressor, export_sql
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor

pytestmark = [quiet_engines, pytest.mark.filterwarnings("ignore:In column")]
each_dialect = pytest.mark.parametrize("dialect", AVAILABLE)


@cache
def fit_on_identifiers():
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.arange(6000) % 2000)
    table = pa.table({"id": [f"user{code}" for code in codes], "x": rng.normal(size=6000)})
    y = rng.normal(size=2000)[codes] + table["x"]
    return Model.of(BoostedTreesRegressor(max_iter=20, n_folds=2, random_state=0).fit(table, y))


@each_dialect
def test_identifier_column_is_encoded_once(dialect):
    model = fit_on_identifiers()
    identifiers = [*(f"user{code}" for code in range(2010)), " USER7", "", None]
    table = pa.table({"id": identifiers, "x": np.linspace(-2, 2, len(identifiers))})
    assert export_sql(model, dialect=dialect).count("'user7'") <= 3
    assert_allclose(score_in(dialect, model, table), model.predict(table), atol=1e-12)


@each_dialect
def test_infinite_root_threshold_on_categories(dialect):
    model = fit_on_identifiers()
    roots = [(each.feature[0], each.threshold[0]) for each in model.trees]
    member = model.member(roots.index((0, np.inf)))
    table = pa.table({"id": ["user0", "user1999", "unseen", None], "x": [0.0] * 4})
    assert_allclose(score_in(dialect, member, table), member.predict(table), atol=1e-12)


@pytest.fixture
def encode_every_feature(monkeypatch):
    monkeypatch.setattr("mlcore._export.sql_size.MAX_LISTED_COUNT", 0)
    monkeypatch.setattr("mlcore._export.sql_size.MAX_REPEAT_COUNT", 0)


@each_dialect
@pytest.mark.usefixtures("encode_every_feature")
def test_encoding_matches_every_kind_of_category(dialect):
    rng = np.random.default_rng(0)
    choices = {
        "encoded_1": ["ab", "AB", " ab", "it's", "{0}", "007", "45", None],
        "Encoded_key": [0.1, 2.0, -3.5, None],
        "wide": [2**62, 2**62 + 1, 3, None],
        "flag": [True, False, None],
        "day": [*pd.date_range("2024-01-01", periods=3).date, None],
    }
    table = pa.table(
        {
            name: pa.array(each).take(rng.integers(len(each), size=300))
            for name, each in choices.items()
        }
    )
    model = RandomForestRegressor(
        2, max_depth=6, categorical_features=list(choices), random_state=0
    )
    model.fit(table, rng.random(300))
    assert export_sql(model, dialect=dialect).count("AS encoded__") >= len(choices)
    table = table.set_column(0, "encoded_1", [["Ab", "AB ", "7", "45.0", "007", "ab"] * 50])
    assert_allclose(score_in(dialect, model, table), model.predict(table), atol=1e-12)


@each_dialect
@pytest.mark.usefixtures("encode_every_feature")
def test_encoding_with_missing_values_on_either_side(dialect):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"job": pd.Categorical(rng.choice([*"abcdefghijkl", None], 500))})
    reference = xgboost.XGBRegressor(n_estimators=6, max_depth=3, enable_categorical=True)
    reference.fit(frame, rng.random(500))
    model = import_model(reference)
    assert " NOT IN " in export_sql(model, dialect=dialect)
    table = pa.table(frame.astype(object))
    assert_allclose(score_in(dialect, model, table), reference.predict(frame), rtol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_long_categories_are_refused_under_memory_cap():
    urls = pa.array([f"{index}/{'x' * 700_000}" for index in range(8)])
    rng = np.random.default_rng(0)
    table = pa.table(
        {"x": rng.random(200), "url": pa.DictionaryArray.from_arrays(np.arange(200) % 8, urls)}
    )
    y = np.arange(200) % 8 + rng.random(200)
    model = RandomForestRegressor(50, max_depth=3, n_jobs=1, random_state=0).fit(table, y)

    def export():
        with pytest.raises(ValueError, match=r"is 100,000,000\..* 8 categories of column 'url'"):
            export_sql(model, dialect="duckdb")

    assert capped.ending(export, megabytes=16) == "done"
    assert export_sql(model.fit(table.drop_columns("url"), y), dialect="duckdb")


def test_length_limit_is_exact(monkeypatch):
    model = DecisionTreeRegressor().fit(np.arange(50.0)[:, np.newaxis], np.arange(50))
    length = len(export_sql(model, dialect="duckdb"))
    monkeypatch.setattr("mlcore._export.sql_size.MAX_SQL_LENGTH", length)
    export_sql(model, dialect="duckdb")
    monkeypatch.setattr("mlcore._export.sql_size.MAX_SQL_LENGTH", length - 1)
    with pytest.raises(ValueError, match=r"50 leaves: .* max_leaf_nodes"):
        export_sql(model, dialect="duckdb")


@pytest.mark.parametrize("name", ["sql", "text", "rules", "graphviz", "html"])
def test_export_memory_is_independent_of_untested_features(name):
    X = scipy.sparse.csr_array(([1.0], ([0], [2**20 - 1])), shape=(2, 2**20))
    model = DecisionTreeRegressor().fit(X, [1, 0])
    options = {"dialect": "duckdb"} if name == "sql" else {}
    with assert_peak_bytes_below(2**20):
        text = str(getattr(tree, f"export_{name}")(model, **options))
    assert "feature_1048575" in text


def test_text_abbreviates_categories_ordered_by_target():
    member = fit_on_identifiers().member(0)
    assert max(line.count("user") for line in tree.export_text(member).splitlines()) == 100
    conditions = [each for rule in tree.export_rules(member) for each in rule.conditions]
    assert max(len(each.get("in", ())) for each in conditions) > 100


@each_dialect
@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("is_encoded", [False, True])
def test_null_category_differs_from_unseen_values(dialect, is_encoded, request):
    if is_encoded:
        request.getfixturevalue("encode_every_feature")
    codes = np.arange(400) % 5 % 4
    jobs = pl.Series(np.array(["a", "b", "c", None])[codes].tolist(), dtype=pl.Categorical)
    reference = HistGradientBoostingRegressor(max_iter=3).fit(pl.DataFrame({"job": jobs}), codes**2)
    table = pa.table({"job": ["a", "b", "c", None, "None"], "other": [0] * 5})
    expected = reference.predict(pl.from_arrow(table).select(pl.col("job").cast(pl.Categorical)))
    assert expected[3] != expected[4]
    save(model := import_model(reference), "model")
    assert_allclose(score_in(dialect, model, table), expected)
    table.to_pandas().to_csv("rows.csv")
    assert_allclose(scores("model rows.csv")[0]["prediction"], expected)
    assert "None" not in tree.export_text(model.member(0))

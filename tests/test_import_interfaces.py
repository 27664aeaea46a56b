"""An imported model in the command line, on Dask, and as text."""

import json
from functools import cache

import dask.dataframe
import lightgbm
import mlcore
import mlcore.dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sources
import xgboost
from command_line import error_of, invoke, run, scores
from mlcore.tree import export_graphviz, export_html, export_rules, export_text
from numpy.testing import assert_allclose, assert_array_equal

X, SIGNAL = sources.frame()
Y = sources.target(SIGNAL, 2)
each_library = pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])


@cache
def fitted(name):
    if name == "model.txt":
        return lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, min_data_per_group=5).fit(X, Y)
    return xgboost.XGBClassifier(n_estimators=5, enable_categorical=True).fit(X, Y)


@each_library
@pytest.mark.usefixtures("workspace")
def test_the_command_line_takes_the_file_itself(name):
    theirs = fitted(name)
    getattr(theirs, "booster_", theirs).save_model(name)
    X.assign(y=Y).to_csv("data.csv", index=False)
    X.assign(y=Y).to_parquet("data.parquet")
    for data in ["data.csv", "data.parquet"]:
        scored, _ = scores(f"{name} {data} --proba")
        assert_array_equal(scored["prediction"], theirs.predict(X))
        assert_allclose(scored["probability_1"], theirs.predict_proba(X)[:, 1], rtol=1e-5)
        judged = json.loads(run(f"evaluate {name} {data} --target y --json").stdout)
        assert judged["accuracy"] == theirs.score(X, Y)
    text = run(f"show {name}").stdout
    assert text.startswith("5 boosted trees.")
    assert text.endswith("Tree 4\n" + run(f"show {name} --tree 4").stdout)
    assert run(f"show {name} --format sql").stdout.startswith("CASE WHEN (")
    assert "--tree 0 to 4" in error_of(f"show {name} --format dot")
    assert "not an mlcore model file, LightGBM" in error_of("show data.csv")


@each_library
def test_dask(name):
    model, parts = mlcore.import_model(fitted(name)), dask.dataframe.from_pandas(X, 3)
    assert_array_equal(mlcore.dask.predict_proba(model, parts).compute(), model.predict_proba(X))


@each_library
def test_members_add_up_and_show_only_what_is_known(name):
    model = mlcore.import_model(fitted(name))
    members = list(map(model.member, range(model.n_trees)))
    total = sum((member.predict(X) for member in members), model.boosting.base_scores[0])
    assert_array_equal(total, model.predict_raw(X))
    assert_array_equal(members[2].apply(X)[:, 0], model.apply(X)[:, 2])
    graph, has_rows = export_graphviz(members[0]), name == "model.txt"
    assert ("impurity" in graph, "samples" in graph) == (False, has_rows)
    assert ("600 rows" in export_html(members[0])) == has_rows
    assert {rule.prediction for rule in export_rules(members[0])} == set(members[0].predict(X))
    with pytest.raises(TypeError, match="needs one tree"):
        export_text(model)


def test_text_tells_of_codes_and_of_values_that_count_as_missing():
    x = np.c_[[0.0, 1, 9] * 30]
    options = {"n_estimators": 1, "num_leaves": 2, "verbose": -1, "min_data_per_group": 1}
    theirs = lightgbm.LGBMRegressor(zero_as_missing=True, **options).fit(x, x[:, 0] != 1)
    assert "or missing (or 0)" in export_text(mlcore.import_model(theirs).member(0))
    theirs = lightgbm.LGBMRegressor(**options).fit(x, x[:, 0] == 9, categorical_feature=[0])
    first, _ = export_rules(mlcore.import_model(theirs).member(0))
    assert (first.rule, first.conditions[0]["in"]) == ("feature_0 = 9", [9])


def test_the_same_bits_in_any_batch_layout_and_number_of_threads():
    X, signal = sources.numbers(0, 20_000)
    X = sources.singles(X)
    theirs = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=50, verbose=-1)
    model = mlcore.import_model(theirs.fit(X, sources.target(signal, 3)))
    whole = model.predict_proba(X, n_jobs=2)
    assert_array_equal(model.predict_proba(np.asfortranarray(X, float), n_jobs=1), whole)
    for rows in [0, 1, 4, 5, 16, 17, 128, 129, 513, 1030]:
        assert_array_equal(model.predict_proba(X[7 : 7 + rows]), whole[7 : 7 + rows])


@pytest.mark.usefixtures("workspace")
def test_what_a_file_lacks_is_named():
    rows = pd.DataFrame({"shop": np.arange(300) % 5, "y": np.arange(300) % 5 // 3 + 1})
    theirs = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, min_data_per_group=5)
    theirs.fit(rows[["shop"]].to_numpy(), rows["y"], categorical_feature=[0])
    theirs.booster_.save_model("model.txt")
    rows.to_csv("data.csv", index=False)
    said = invoke("evaluate model.txt data.csv --target y").stderr
    assert "no categories for 'shop', so the data must hold their codes" in said
    assert "the label 2. The model does not store labels" in said
    as_dictionary = pa.table({"0": pa.array(rows["shop"]).dictionary_encode()})
    with pytest.warns(UserWarning, match="names"), pytest.raises(ValueError, match="its list of"):
        mlcore.import_model(theirs).predict(as_dictionary)

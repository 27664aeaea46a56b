"""Offsets in the command line and in SQL, against LightGBM and XGBoost."""

import json
from pathlib import Path

import lightgbm
import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from command_line import error_of, run, scores, write
from engines import AVAILABLE, quiet_engines, score_in
from mlcore.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics

pytestmark = [pytest.mark.usefixtures("workspace"), quiet_engines]

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 2)).round(2), columns=["a", "b"])
OFFSETS = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["o0", "o1", "o 2"])
CLASSES = np.digitize(X["a"] + X["b"], [-0.5, 0.5])
OPTIONS = "--offset o0 --offset o1 --offset 'o 2'"


def save_multiclass_model():
    """Returns the booster, and its probabilities with the offsets."""
    dataset = lightgbm.Dataset(X, CLASSES, init_score=OFFSETS.to_numpy())
    booster = lightgbm.train({"objective": "multiclass", "num_class": 3, "verbose": -1}, dataset, 3)
    booster.save_model("model.txt")
    X.join(OFFSETS).assign(y=CLASSES).to_csv("rows.csv", index=False)
    return booster, softmax(booster.predict(X, raw_score=True) + OFFSETS.to_numpy(), axis=1)


def test_multiclass_offsets_match_lightgbm():
    booster, expected = save_multiclass_model()
    predicted = expected.argmax(axis=1)
    result, _ = scores(f"model.txt rows.csv {OPTIONS} --proba --reasons 1 --keep o0")
    assert_array_equal(result["prediction"], predicted)
    assert_allclose(result.filter(like="probability"), expected)
    contributions = booster.predict(X, pred_contrib=True).reshape(200, 3, 3)
    largest = np.abs(contributions[range(200), predicted, :2]).max(axis=1)
    assert_allclose(result["contribution_1"].abs(), largest)
    result = json.loads(run(f"evaluate model.txt rows.csv --target y --json {OPTIONS}").stdout)
    assert result["log_loss"] == pytest.approx(metrics.log_loss(CLASSES, expected))
    assert '"o 2"' in run(f"show model.txt --format sql {OPTIONS}").stdout


@pytest.mark.parametrize("dialect", AVAILABLE)
def test_sql_offsets_match_lightgbm(dialect):
    _, expected = save_multiclass_model()
    model, table = mlcore.import_model("model.txt"), pa.table(X.join(OFFSETS))
    assert_array_equal(score_in(dialect, model, table, offset=list(OFFSETS)), expected.argmax(1))
    result = score_in(dialect, model, table, offset=list(OFFSETS), probability_of=2)
    assert_allclose(result, expected[:, 2])
    table = table[:3].set_column(2, "o0", [[None, np.nan, -np.inf]])
    assert score_in(dialect, model, table, offset=list(OFFSETS)) == [None] * 3
    with pytest.raises(ValueError, match="3 column name"):
        score_in(dialect, model, table, offset="o0")


def test_offset_replaces_the_base_score_of_xgboost():
    reference = xgboost.XGBClassifier(n_estimators=3, base_score=0.2).fit(X, CLASSES == 2)
    reference.save_model("model.json")
    expected = reference.predict_proba(X, base_margin=OFFSETS["o0"])[:, 1]
    table = X.join(OFFSETS)
    table.to_parquet("rows.parquet")
    result, _ = scores("model.json rows.parquet --offset o0 --threshold 0.3")
    assert_array_equal(result["prediction"], expected >= 0.3)
    for dialect in AVAILABLE:
        result = score_in(dialect, reference, pa.table(table), offset="o0", probability_of=1)
        assert_allclose(result, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("offset", "options", "message"),
    [
        ("0", "--offset absent", "has no column 'absent'"),
        ("", "--offset o", "line 3: the offset 'o' is missing"),
        ("-inf", "--offset o", "line 3: the offset 'o' is -inf"),
        ("high", "--offset o", "line 3: column 'o' should hold numbers, but has 'high'"),
        ("0", "--offset o --offset o", "given 2 time(s), but the model has 1 raw score"),
    ],
)
def test_invalid_offset_is_named(offset, options, message):
    mlcore.save(HistGradientBoostingClassifier(max_iter=1).fit(X, CLASSES % 2), "model")
    write("a.csv", f"a,b,o,y\n1,1,0.5,0\n1,1,{offset},1\n")
    assert message in error_of(f"predict model a.csv -o out.csv {options}")
    assert message in error_of(f"evaluate model a.csv --target y {options}")
    assert not Path("out.csv").exists()


def test_offset_is_required_only_where_it_applies():
    mlcore.save(HistGradientBoostingClassifier(max_iter=1).fit(X, CLASSES % 2), "model")
    write("a.csv", "a,b,o,y\n1,1,-9,0\n1,1,,\n1,1,9,1\n")
    result = run("evaluate model a.csv --target y --offset o --json")
    assert json.loads(result.stdout)["accuracy"] == 1
    X.assign(o=pd.Timestamp("2024-01-01")).to_parquet("a.parquet")
    assert "should hold numbers" in error_of("predict model a.parquet -o - --offset o")
    assert "pass it to predict" in error_of("evaluate a.csv a.csv --id a --target y --offset o")
    mlcore.save(RandomForestClassifier(1).fit(X, CLASSES), "model")
    assert "needs a boosted model" in error_of("predict model a.csv -o - --offset o")


@pytest.mark.parametrize("line", ["predict --proba -o -", "evaluate --target y"])
@pytest.mark.parametrize("options", ["", "--threshold 0.3"])
@pytest.mark.parametrize(
    "estimator", [HistGradientBoostingClassifier(max_iter=2), RandomForestClassifier(2)], ids=str
)
def test_each_row_is_scored_once(estimator, line, options, monkeypatch):
    mlcore.save(estimator.fit(X, CLASSES % 2), "model")
    X.assign(y=CLASSES % 2).to_csv("rows.csv", index=False)
    row_counts = []

    def count_rows(name):
        method = getattr(mlcore._core.Ensemble, name)

        def record_row_count(*arguments):
            row_counts.append(len(result := method(*arguments)))
            return result

        monkeypatch.setattr(mlcore._core.Ensemble, name, record_row_count)

    for name in ("predict_raw", "predict_values", "predict_labels"):
        count_rows(name)
    run(f"{line} {options} model rows.csv")
    assert sum(row_counts) == len(X)

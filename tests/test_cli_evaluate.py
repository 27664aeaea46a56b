"""`mlcore evaluate` against scikit-learn, for a model and for its earlier predictions."""

import json
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from allocations import assert_peak_bytes_below
from command_line import error_of, run, write
from mlcore import save, tree
from sklearn import metrics

pytestmark = pytest.mark.usefixtures("workspace")

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "id": np.arange(400) * 7,
        "x": RNG.normal(size=400).round(3),
        "region": RNG.choice(["north", "south", None], 400),
        "w": RNG.integers(0, 4, 400) / 2,
    }
)
SIGNAL = (ROWS["x"] + RNG.normal(size=400)).to_numpy()
TARGETS = {
    "text": np.where(SIGNAL > 1, "yes", "-no"),
    "flags": SIGNAL > 1,
    "numbered": np.digitize(SIGNAL, [-1, 1]) * 5,
    "grades": np.array(["1", "2", "3+"])[np.digitize(SIGNAL, [-1, 4])],
    "amounts": SIGNAL.round(2),
}


def prepared(kind):
    estimator = tree.DecisionTreeRegressor if kind == "amounts" else tree.DecisionTreeClassifier
    rows = ROWS.assign(y=TARGETS[kind])
    save(model := estimator(max_depth=3).fit(rows[["x"]], rows["y"]), "model")
    return model, rows


def judged(arguments):
    return json.loads(run(f"evaluate {arguments} --target y --json").stdout)


def assert_scores(found, model, rows, is_weighted):
    X, y, options = rows[["x"]], rows["y"], {"sample_weight": rows["w"] if is_weighted else None}
    predicted = model.predict(X)
    if not hasattr(model, "classes_"):
        expected = {
            "r2": metrics.r2_score(y, predicted, **options),
            "rmse": metrics.root_mean_squared_error(y, predicted, **options),
            "mae": metrics.mean_absolute_error(y, predicted, **options),
        }
    else:
        proba, classes = model.predict_proba(X), model.classes_
        is_class = y.to_numpy()[:, np.newaxis] == classes
        counted = is_class[(rows["w"] > 0) | (not is_weighted)]
        ranked = counted.any(axis=0) if len(classes) > 2 else 1
        pair = is_class[:, ranked], proba[:, ranked]
        expected = {
            "accuracy": metrics.accuracy_score(y, predicted, **options),
            "roc_auc": metrics.roc_auc_score(*pair, **options),
            "average_precision": metrics.average_precision_score(*pair, **options),
            "log_loss": metrics.log_loss(y, proba, labels=classes, **options),
        }
    assert found["rows"] == len(rows)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-12)


def assert_segments(found, model, rows, is_weighted):
    assert_scores(found, model, rows, is_weighted)
    assert [segment["segment"] for segment in found["segments"]] == ["north", "south", None]
    groups = rows.groupby("region", dropna=False)
    for segment, (_, group) in zip(found["segments"], groups, strict=True):
        assert_scores(segment, model, group, is_weighted)


@pytest.mark.parametrize("kind", list(TARGETS))
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_model_is_judged_by_segment(kind, is_weighted):
    model, rows = prepared(kind)
    rows.assign(y=rows["y"].astype(object).mask(rows.index < 70)).to_csv("rows.csv", index=False)
    found = judged("model rows.csv --by region" + " --weight w" * is_weighted)
    assert_segments(found, model, rows[70:], is_weighted)
    assert found["left_out"] == {"no_label": 70}


@pytest.mark.parametrize("kind", list(TARGETS))
@pytest.mark.parametrize(("scores", "labels"), [("s.csv", "l.parquet"), ("s.parquet", "l.csv")])
def test_earlier_predictions_are_joined_by_id(kind, scores, labels):
    model, rows = prepared(kind)
    rows[:380].to_parquet("rows.parquet")
    run(
        f"predict model rows.parquet --keep id --keep region -o {scores}"
        + " --proba" * (kind != "amounts")
    )
    later = rows.assign(y=rows["y"].astype(object).mask(rows.index < 40))[10:][["w", "y", "id"]]
    later = later.sample(frac=1, random_state=0)
    (later.to_csv if labels.endswith("csv") else later.to_parquet)(labels, index=False)
    found = judged(f"{scores} {labels} --id id --by region --weight w")
    assert_segments(found, model, rows[40:380], True)
    assert found["left_out"] == {"no_label": 30, "no_match": 10, "no_prediction": 20}


SCORES = """id,prediction,probability_no,probability_yes
007,yes,0.2,0.8
AB1,no,0.6,0.4
'-x,no,0.7,0.3
12,no,0.9,0.1
"""


def test_a_superscript_makes_another_segment():
    write("scores.csv", "id,prediction\n1,5\n2,6\n")
    write("labels.csv", "id,y,unit\n1,5.5,m²\n2,6.5,m2\n")
    printed = run("evaluate scores.csv labels.csv --id id --target y --by unit --task regression")
    assert "\nm2 " in printed.stdout
    assert "\nm² " in printed.stdout


def test_the_text_has_every_part():
    write("nights/1.csv", SCORES)
    write("labels.csv", "id,y,shop\n007,yes,Ulm\nAB1,yes,\uff35LM\n-x,no,Ulm\n12,no,9\n13,no,9\n")
    said = run("evaluate nights labels.csv --id id --target y --by shop").stdout
    assert said.endswith(
        """
ROC AUC 1.000, average precision 1.000, log loss 0.400 (the positive class is yes)

shop  rows  accuracy  precision  recall     F1  ROC AUC  average precision  log loss
9        1     1.000          -       -      -        -                  -     0.105
Ulm      3     0.667      1.000   0.500  0.667    1.000              1.000     0.499

Not judged: 0 predictions whose label is empty, 0 whose id is not among the labels, and 1 labels \
whose id has no prediction
"""
    )
    assert judged("nights labels.csv --id id --threshold 0.4")["accuracy"] == 1
    assert judged("nights labels.csv --id id --pos-label no")["recall"] == 1
    assert "roc_auc" not in judged("nights labels.csv --id id --no-auc")


def test_ids_match_as_a_spreadsheet_or_pandas_saves_them():
    write("s.csv", SCORES)
    write("l.csv", "ID;Y\n7;Yes\n ab1 ;NO\n12.0;no\n;no\n")
    result = run("evaluate s.csv l.csv --id id --target y --json")
    assert json.loads(result.stdout)["matrix"] == [[2, 0], [0, 1]]
    assert "such as '007' and '7'" in result.stderr
    write("l.csv", "id,y\n7,yes\n07,no\n12,no\n")
    assert judged("s.csv l.csv --id id")["rows"] == 1


@pytest.mark.parametrize(
    "ids",
    [
        np.arange(3.0) + 1.2e11,
        pd.date_range("2024-01-01", periods=3),
        pd.date_range("2024-01-01", periods=3, freq="500ms"),
    ],
)
def test_ids_match_between_parquet_and_text(ids):
    pd.DataFrame({"id": ids, "prediction": [0.0, 0.0, 0.0]}).to_parquet("s.parquet")
    labels = pd.DataFrame({"id": ids, "y": [0, 1, 0]})
    labels.to_csv("l.csv", index=False)
    found = judged("s.parquet l.csv --id id")
    assert (found["rows"], found["recall"]) == (3, 0)


def test_uuids_match_their_text():
    key = uuid.UUID(int=2**127 + 5)
    table = pa.table({"id": pa.array([key.bytes], pa.uuid()), "prediction": ["a"]})
    pq.write_table(table, "s.parquet")
    write("l.csv", f"id,y\n{key},a\n")
    assert judged("s.parquet l.csv --id id")["accuracy"] == 1


def test_a_commoner_positive_class_is_pointed_out():
    write("s.csv", SCORES)
    write("l.csv", "id,y\n007,yes\nAB1,yes\n12,no\n")
    assert "pass --pos-label 'no'" in run("evaluate s.csv l.csv --id id --target y").stderr


def test_several_columns_can_make_an_id():
    write("s.csv", "id,night,prediction\n1,mon,a\n1,tue,b\n")
    write("l.csv", "id,night,y\n1,tue,b\n1,mon,a\n")
    assert judged("s.csv l.csv --id id --id night")["accuracy"] == 1
    write("l.csv", "id,y\n1,b\n")
    assert "several predictions" in run("evaluate s.csv l.csv --id id --target y").stderr


def test_whole_predictions_can_be_either_task():
    write("s.csv", "id,prediction\n1,1\n2,3\n3,1\n4,3\n")
    write("l.csv", "id,y\n1,1\n2,3\n3,1\n4,1\n")
    assert judged("s.csv l.csv --id id")["accuracy"] == 0.75
    assert judged("s.csv l.csv --id id --task regression")["mae"] == 0.5


@pytest.mark.parametrize(
    ("scores", "labels", "options", "message"),
    [
        (SCORES, "id,y\n12,no\n5,no\n12,yes\n", "", "line 4: the id '12' has more than one row"),
        (SCORES, "id,y\n5,no\n", "", "No id matches"),
        (SCORES, "id,y\n12,\n", "", "no rows with a value"),
        (SCORES, "id,y\n12,1\n", "", "No label is one of the model's"),
        (SCORES, "id,y,w\n12,no,-1\n", "--weight w", "line 2: the weight 'w' is -1"),
        (SCORES, "id,y,w\n12,no,\n", "--weight w", "line 2: the weight 'w' is missing"),
        (SCORES, "id,y,w\n12,no,0\n", "--weight w", "zero in every row"),
        (SCORES, "id,y\n12,no\n", "--by shop", "'shop'"),
        (SCORES + "8,no,2,-1\n", "id,y\n12,no\n", "", "line 6: a probability"),
        (SCORES + "8,no,1,1\n", "id,y\n12,no\n", "", "do not add up to 1"),
        (SCORES + "8,,1,0\n", "id,y\n12,no\n", "", "line 6: the prediction is missing"),
        (SCORES + "8,maybe,1,0\n", "id,y\n12,no\n", "", "line 6: the predicted class has no"),
        ("id,prediction\n1,a\n2,b\n", "id,y\n1,a\n", "--threshold 0.1", "predict --proba"),
        ("id,score\n1,0.5\n", "id,y\n1,a\n", "", "'prediction'"),
    ],
)
def test_a_fault_is_named(scores, labels, options, message):
    write("s.csv", scores)
    write("l.csv", labels)
    assert message in error_of(f"evaluate s.csv l.csv --id id --target y {options}")


def test_a_model_and_predictions_are_not_confused(monkeypatch):
    prepared("text")[1].to_csv("rows.csv", index=False)
    assert "add --id" in error_of("evaluate rows.csv rows.csv --target y")
    assert "leave out --id" in error_of("evaluate model rows.csv --target y --id id")
    monkeypatch.setattr("mlcore.cli._segments.MAX_SEGMENT_COUNT", 100)
    assert "at most 100 segments" in error_of("evaluate model rows.csv --target y --by id")


@pytest.mark.parametrize("kind", ["text", "numbered", "amounts"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_small_segments_across_batches_match_sklearn(kind, monkeypatch):
    monkeypatch.setattr("mlcore.cli._sources._batch_rows", lambda column_count: 64)
    model, rows = prepared(kind)
    rows["shop"] = np.sqrt(np.random.default_rng(1).permutation(400)).astype(int)
    rows.loc[rows["shop"] == 1, "w"] = 0
    rows.loc[rows["shop"] == 5, "y"] = {"text": "other", "numbered": 7, "amounts": 0.1}[kind]
    rows.to_parquet("rows.parquet")
    segments = judged("model rows.parquet --by shop --weight w")["segments"]
    for segment, (shop, group) in zip(segments, rows.groupby("shop"), strict=True):
        pair, options = (group["y"], model.predict(group[["x"]])), {"sample_weight": group["w"]}
        if not group["w"].any():
            assert segment == {"segment": str(shop), "rows": len(group)}
        elif kind == "amounts":
            is_constant = shop == 5 or len(group) == 1
            expected = 0 if is_constant else metrics.r2_score(*pair, **options)
            assert segment["r2"] == pytest.approx(expected)
            assert segment["mae"] == pytest.approx(metrics.mean_absolute_error(*pair, **options))
        else:
            assert segment["labels"] == np.union1d(*pair).tolist()
            assert segment["matrix"] == metrics.confusion_matrix(*pair, **options).tolist()
            report = metrics.classification_report(
                *pair, **options, output_dict=True, zero_division=0
            )
            assert segment["report"] == {name: pytest.approx(line) for name, line in report.items()}
            assert (segment["roc_auc"] is None) == (
                shop == 5 or group["y"][group["w"] > 0].nunique() == 1
            )


def test_text_report_needs_no_dense_matrix():
    """A dense matrix of 8,000 labels would take 512 MB."""
    prepared("numbered")
    pd.DataFrame({"x": 0.0, "y": np.arange(8000)}).to_parquet("rows.parquet")
    with assert_peak_bytes_below(100e6):
        run("evaluate model rows.parquet --target y")

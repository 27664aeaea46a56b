"""The rows that `mlcore fit` holds out, and whether its scores are those of new rows."""

import mlcore
import numpy as np
import pandas as pd
import pytest
from command_line import error_of, run
from sklearn.metrics import roc_auc_score
from test_boosting_validation import generate_patients
from test_cli_fit import figure, fit

pytestmark = [
    pytest.mark.usefixtures("workspace"),
    pytest.mark.filterwarnings("ignore:In column .* unseen"),
]


def generate_visits(seed, patient_count=600):
    X, y = generate_patients(patient_count, seed)
    return X.assign(y=y).sample(frac=1, random_state=0)


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
@pytest.mark.parametrize("fault", ["id", "duplicates"])
def test_the_reported_auc_is_that_of_new_rows(model, fault):
    frame, test = generate_visits(0), generate_visits(1)
    if fault == "duplicates":
        frame = pd.concat([frame, frame]).drop(columns="patient")
    output, fitted = fit(frame, f"--model {model}")
    actual = roc_auc_score(test["y"], fitted.predict_proba(test)[:, 1])
    assert actual > 0.72
    assert figure(output, "Held out", "ROC AUC") == pytest.approx(actual, abs=0.05)
    assert {"id": "groups of patient", "duplicates": "duplicates kept together"}[fault] in output


def test_a_group_is_one_in_any_letter_case(held_out_masks):
    frame = generate_visits(0, 100).drop(columns="patient")
    cities = np.tile(["Bonn", "Kiel", "Jena", "Mainz", "Trier"], 100)
    fit(
        frame.assign(city=np.where(np.arange(500) < 400, cities, np.char.upper(cities))),
        "--group city",
    )
    assert held_out_masks[0].sum() == 100 == (cities == cities[held_out_masks[0]][0]).sum()


def test_a_declared_category_is_never_taken_for_an_id():
    output, model = fit(generate_visits(0), "--categorical patient")
    assert "Split: ranges" in output
    assert "patient" in model.feature_names_in_


def test_a_strong_category_stays_a_feature():
    rng = np.random.default_rng(0)
    products = rng.integers(100, size=3000)
    frame = pd.DataFrame({"product": np.char.add("p", products.astype(str)), "x": rng.random(3000)})
    output, _ = fit(frame.assign(y=rng.normal(size=100)[products] + rng.normal(size=3000) / 30))
    assert figure(output, "Held out", "R2") > 0.99
    assert "For new ones, pass --group product" in output


@pytest.mark.parametrize("options", ["--time year", "--group year", "--time year --model boosting"])
@pytest.mark.parametrize("year_count", [2, 3])
def test_few_groups_or_periods_suffice(options, year_count):
    frame = generate_visits(0, 100).drop(columns="patient")
    output, _ = fit(frame.assign(year=np.arange(500) % year_count), options)
    assert figure(output, "Held out", "ROC AUC") > 0.6


def test_counts_are_scored_as_their_rows():
    rng = np.random.default_rng(0)
    rates, cells = rng.uniform(0.2, 0.8, 64), rng.integers(64, size=20_000)
    y = rng.random(len(cells)) < rates[cells]
    frame = pd.DataFrame({f"x{digit}": cells // 4**digit % 4 for digit in range(3)}).assign(y=y)
    output, _ = fit(frame.value_counts().reset_index(), "--weight count")
    expected = roc_auc_score(y, rates[cells])
    assert figure(output, "Held out", "ROC AUC") == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("model", ["tree", "forest", "boosting"])
def test_a_group_is_held_out_whole_and_is_not_a_feature(model, held_out_masks):
    frame = generate_visits(0, 100)
    output, fitted = fit(frame, f"--group Patient --model {model}")
    assert set(frame.assign(held=held_out_masks[0]).groupby("patient")["held"].mean()) == {0, 1}
    assert list(fitted.feature_names_in_) == ["first", "second"]
    assert "Split: whole groups of patient" in output


@pytest.mark.parametrize("model", ["tree", "boosting"])
def test_the_latest_rows_are_held_out_and_then_learned(model):
    rng = np.random.default_rng(0)
    days = rng.integers(100, size=2000)
    frame = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})
    frame = frame.assign(x=rng.normal(size=2000), y=lambda rows: 3 * rows["x"] + 9.0 * (days >= 90))
    output, fitted = fit(frame, f"--time day --model {model}")
    assert "Split: the latest rows by day" in output
    assert figure(output, "Held out", "R2") < 0 < 0.9 < fitted.score(frame, frame["y"])


@pytest.mark.parametrize("model", ["tree", "boosting"])
def test_validation_files_are_scored_and_not_learned(model):
    frame, test = (generate_visits(seed, 100).drop(columns="patient") for seed in (0, 1))
    frame.to_csv("a.csv", index=False)
    test[:300].to_csv("b.csv", index=False, sep=";")
    output = run(f"fit a.csv --target y --validation b.csv --model {model} -o model").stdout
    expected = roc_auc_score(test["y"][:300], mlcore.load("model").predict_proba(test[:300])[:, 1])
    assert figure(output, "Held out", "ROC AUC") == round(expected, 3)
    assert "on 300 rows" in output
    assert "from all 500 rows" in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group site", "'site' has only 1 distinct value"),
        ("--group patient --time site_number", "start at the same 'site_number'"),
        ("--group y", "cannot name the target"),
        ("--time patient", "--time needs dates or numbers"),
        ("--time gaps", "'gaps' is missing in"),
        ("--validation a.csv", "in both DATA and --validation"),
    ],
)
def test_an_error_names_its_cause(options, message):
    frame = generate_visits(0, 20)
    frame.assign(site="a", site_number=1, gaps=frame["first"].where(frame["y"] > 0)).to_csv(
        "a.csv", index=False
    )
    assert message in error_of(f"fit a.csv --target y -o model {options}")

"""Far more unknown categories than in training, or an empty column, give one warning."""

import pickle

import lightgbm
import mlcore
import numpy as np
import pandas as pd
import pytest
import xgboost
from click.testing import CliRunner
from mlcore.cli import command
from mlcore.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from mlcore.tree import DecisionTreeRegressor

FRAME = pd.DataFrame({"job": ["cook", "pilot", "nurse", "cook"] * 50, "unused": "a"})
RENAMED = FRAME.replace({"cook": "chef"})


@pytest.fixture
def model():
    return DecisionTreeRegressor().fit(FRAME, [1, 2, 3, 1] * 50)


def test_the_warning_has_the_column_the_share_and_an_example(model, tmp_path):
    mlcore.save(model, tmp_path / "model")
    for copy in (model, mlcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        with pytest.warns(UserWarning, match="'job', 50% .* such as 'chef'.* 0%") as warnings:
            [score(RENAMED) for score in (copy.predict, copy.apply, copy.explain)]
        assert [warning.filename for warning in warnings] == [__file__]


def test_rows_that_come_one_at_a_time_add_up(model):
    model.predict(RENAMED[:1])
    with pytest.warns(UserWarning, match="such as 'chef'") as warnings:
        [model.predict(RENAMED[row : row + 1]) for row in range(200)]
    assert len(warnings) == 1


def test_numbers_as_categories_drift_too():
    codes = np.tile([[1], [2]], (50, 1))
    model = DecisionTreeRegressor(categorical_features=[0]).fit(codes, codes[:, 0])
    with pytest.warns(UserWarning, match="column 0, 100% .* such as 10"):
        model.predict(codes * 10)


def test_blanks_other_spellings_a_few_strays_and_untested_columns_are_no_drift(model):
    for jobs in [
        [None, " "] * 99 + ["cook"] * 2,
        FRAME["job"].str.upper(),
        ["cook"] * 195 + ["x"] * 5,
    ]:
        assert len(model.predict(FRAME.assign(job=jobs, unused="b"))) == 200


@pytest.mark.parametrize("min_samples_category", ["auto", 1])
def test_a_long_tail_is_expected(min_samples_category):
    codes = np.random.default_rng(0).zipf(1.2, 20_000)
    frame = pd.DataFrame({"code": [f"c{code}" for code in codes]})
    model = DecisionTreeRegressor(min_samples_category=min_samples_category)
    model.fit(frame[:10_000], codes[:10_000] % 2).predict(frame[10_000:])
    for start in range(10_000, 12_000, 10):
        model.predict(frame[start : start + 10])
    with pytest.warns(UserWarning, match="100% .* such as 'c1!'"):
        model.predict(frame + "!")


def test_the_command_warns_once_for_all_batches(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlcore.save(model, "model")
    RENAMED.to_csv("a.csv")
    RENAMED[:50].to_parquet("b.parquet")
    result = CliRunner().invoke(command, ["predict", "model", "a.csv", "b.parquet", "-o", "-"])
    (warning,) = result.stderr.splitlines()
    assert (result.exit_code, warning[:30]) == (0, "Warning: In column 'job', 50% ")


def make_numeric_frame(row_count, missing_fraction=0.0):
    rng = np.random.default_rng(row_count)
    X = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["age", "income"])
    y = X["age"] + X["income"]
    return X.assign(
        income=X["income"].mask(rng.random(row_count) < missing_fraction), unused=1.0
    ), y


ESTIMATORS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=4),
    "forest": lambda: RandomForestRegressor(5, random_state=0),
    "boosting": lambda: HistGradientBoostingRegressor(max_iter=9),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=9, verbose=-1),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=9),
}


def fit_model(name, X, y):
    return mlcore.import_model(ESTIMATORS[name]().fit(X, y))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("empty", [np.nan, None])
def test_an_empty_column_is_drift(name, empty):
    X, y = make_numeric_frame(1000)
    model = fit_model(name, X, y)
    model.predict(X.assign(unused=empty))
    with pytest.warns(UserWarning, match="column 'income', every value is missing") as warnings:
        [model.predict(X[:100].assign(income=empty)) for _ in range(3)]
    assert [warning.filename for warning in warnings] == [__file__]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_mostly_missing_column_drifts_only_in_a_long_run(name):
    X, y = make_numeric_frame(5000, missing_fraction=0.95)
    model = fit_model(name, X, y.where(X["income"].isna(), 9))
    for start in range(0, 5000, 20):
        model.predict(X[start : start + 20])
    with pytest.warns(UserWarning, match="'income', every value is missing"):
        model.predict(X.assign(income=np.nan))


def test_empty_values_add_up_over_single_rows_of_an_array():
    X, y = make_numeric_frame(1000)
    model = fit_model("forest", X.to_numpy(), y)
    rows = X.assign(age=np.nan, income=np.nan).to_numpy()
    with pytest.warns(UserWarning, match="columns 0, 1, every value is missing"):
        [model.predict(rows[index : index + 1]) for index in range(1000)]


@pytest.mark.parametrize("empty", [None, np.nan, ""])
def test_an_empty_column_of_categories_is_drift(model, empty):
    with pytest.warns(UserWarning, match="column 'job', every value is missing"):
        model.predict(FRAME.assign(job=empty))

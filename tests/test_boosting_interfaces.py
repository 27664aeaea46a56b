"""Boosted models in files, SQL, the command line, Dask and scikit-learn."""

import copy
import pickle

import dask.dataframe
import duckdb
import mlcore
import mlcore.dask
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from command_line import error_of, run
from mlcore import Model, ensemble, tree
from mlcore.ensemble import BoostedTreesClassifier, HistGradientBoostingClassifier
from mlcore.metrics import f1_score
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

CLASSIFIERS = [ensemble.HistGradientBoostingClassifier, ensemble.BoostedTreesClassifier]
REGRESSORS = [ensemble.HistGradientBoostingRegressor, ensemble.BoostedTreesRegressor]


def sales(rows=1500):
    """The shop has so many categories that the self-tuning estimators put them in order."""
    rng = np.random.default_rng(0)
    shop, size = rng.integers(60, size=rows), rng.normal(size=rows)
    table = pd.DataFrame(
        {
            "shop": [f"shop {number}" for number in shop],
            "size": np.where(rng.random(rows) < 0.1, np.nan, size),
            "kind": np.array(["a", "b", "c", None])[np.arange(rows) % 4],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=rows), "D"),
        }
    )
    signal = rng.normal(size=60)[shop] + size + (table["kind"] == "b") + rng.normal(size=rows) / 2
    return table, np.where(signal > 0, "yes", "no")


TABLE, LABELS = sales()


def expected_failures(model):
    """A row and its copies fall in different folds and samples."""
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks * hasattr(model, "n_folds"), "rows are drawn at random")


@pytest.mark.filterwarnings("ignore:No tree has a split")
@parametrize_with_checks(
    [kind(max_iter=40) for kind in CLASSIFIERS + REGRESSORS],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module", params=CLASSIFIERS)
def model(request):
    estimator = request.param(max_iter=12, learning_rate=0.3, random_state=0)
    if hasattr(estimator, "n_folds"):
        # DuckDB takes up to two minutes over the SQL of ten folds.
        estimator.set_params(n_folds=2)
    return estimator.fit(TABLE[:1200], LABELS[:1200], X_val=TABLE[1200:], y_val=LABELS[1200:])


def test_it_comes_back_whole(model, tmp_path):
    mlcore.save(model, path := tmp_path / "model")
    for other in [mlcore.load(path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]:
        assert vars(other).keys() == vars(model).keys()
        assert (other.get_params(), other.n_iter_) == (model.get_params(), model.n_iter_)
        assert_array_equal(other.validation_score_, model.validation_score_)
        assert_array_equal(other.predict_proba(TABLE), model.predict_proba(TABLE))
    assert_array_equal(mlcore.Model.load(path).predict(TABLE), model.predict(TABLE))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_every_kind_of_table_gives_the_same_model(model, convert):
    again = type(model)(**model.get_params())
    X, X_val = (convert(part.reset_index(drop=True)) for part in (TABLE[:1200], TABLE[1200:]))
    again.fit(X, LABELS[:1200], X_val=X_val, y_val=LABELS[1200:])
    assert_array_equal(again.predict_proba(TABLE), model.predict_proba(TABLE))


def test_sql_gives_the_same_predictions(model):
    rows = TABLE.assign(shop=TABLE["shop"].mask(TABLE.index % 50 == 0, "new"))
    query = duckdb.from_df(rows).select(tree.export_sql(model, dialect="duckdb"))
    assert [label for (label,) in query.fetchall()] == model.predict(rows).tolist()


def test_dask_gives_the_same_predictions(model):
    scored = mlcore.dask.predict_proba(model, dask.dataframe.from_pandas(TABLE, npartitions=3))
    assert_allclose(scored.compute(), model.predict_proba(TABLE), rtol=0)


@pytest.mark.usefixtures("workspace")
def test_the_command_line_fits_and_scores_it():
    TABLE.assign(y=LABELS).to_csv("a.csv", index=False)
    said = run("fit a.csv --target y --model boosting --max-iter 30 -o model").stdout
    assert "with a boosted model from the rest" in said
    run("predict model a.csv --proba -o out.parquet")
    fitted, scored = mlcore.load("model"), pd.read_parquet("out.parquet")
    assert type(fitted) is ensemble.BoostedTreesClassifier
    assert_array_equal(scored.iloc[:, 1:], fitted.predict_proba(TABLE))
    assert fitted.score(TABLE, LABELS) > 0.8
    assert "shop" in run("show model --format sql").stdout
    assert "--max-iter does not apply" in error_of("fit a.csv --target y --max-iter 3 -o model")


def make_rows(row_count=300):
    X = np.random.default_rng(row_count).normal(size=(row_count, 4))
    return X, X[:, 0] * X[:, 1] > 0


@pytest.mark.skipif(sklearn.__version__.startswith("1.9."), reason="needs automatic requests")
@pytest.mark.parametrize("kind", [HistGradientBoostingClassifier, BoostedTreesClassifier])
def test_validation_rows_are_routed_without_a_request(kind):
    (X, y), (X_val, y_val) = make_rows(), make_rows(100)
    estimator = kind(max_iter=9, random_state=0)
    expected = clone(estimator).fit(2 * X, y, X_val=2 * X_val, y_val=y_val).validation_score_
    steps = [("double", FunctionTransformer(lambda X: 2 * X)), ("model", estimator)]
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline(steps, transform_input=["X_val"]).fit(X, y, X_val=X_val, y_val=y_val)
        search = GridSearchCV(estimator, {"max_iter": [9]}, cv=2)
        search.fit(2 * X, y, X_val=2 * X_val, y_val=y_val)
    for fitted in (pipeline[-1], search.best_estimator_):
        assert_array_equal(fitted.validation_score_, expected)


def test_a_metric_as_scoring_gets_advice_that_works():
    estimator = HistGradientBoostingClassifier(max_iter=2, early_stopping=True)
    with pytest.raises(ValueError, match="make_scorer"):
        estimator.set_params(scoring=f1_score).fit(*make_rows())
    assert estimator.set_params(scoring=make_scorer(f1_score)).fit(*make_rows()).n_iter_


@pytest.mark.parametrize("kind", [HistGradientBoostingClassifier, BoostedTreesClassifier])
def test_advice_names_only_parameters_that_the_estimator_has(kind):
    X, y = make_rows()
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "id": [f"id{row}" for row in range(300)]})
    with pytest.warns(UserWarning, match="'id' of X is ignored") as caught:
        kind(max_iter=9).fit(frame, y)
    is_advised = "min_samples_category" in str(caught[0].message)
    assert is_advised == hasattr(kind(), "min_samples_category")


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, scipy.sparse.csr_array])
def test_warm_starts_score_each_tree_once_and_notice_other_rows(monkeypatch, container):
    X, y = make_rows()
    y = y + (X[:, 2] > 0).astype(int)
    warm = HistGradientBoostingClassifier(warm_start=True, random_state=0)
    rescored, predict_raw = [], Model.predict_raw

    def record_call(model, *arguments):
        rescored.append(model.n_trees)
        return predict_raw(model, *arguments)

    monkeypatch.setattr(Model, "predict_raw", record_call)
    for max_iter in (1, 2, 5, 6):
        warm.set_params(max_iter=max_iter).fit(container(X), y)
    assert rescored == [3]
    cold = clone(warm).fit(container(X), y)
    assert pickle.dumps(warm.model_) == pickle.dumps(cold.model_)
    for estimator in (warm, cold):
        estimator.set_params(max_iter=8).fit(container(X[::-1]), y)
    assert pickle.dumps(warm.model_) == pickle.dumps(cold.model_)

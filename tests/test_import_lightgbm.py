"""Imported LightGBM models, judged by LightGBM."""

import pickle
import re

import lightgbm
import mlcore
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sources
from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore import UnsupportedModelError, import_model
from numpy.testing import assert_allclose, assert_array_equal

QUIET = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 1, "min_data_in_bin": 1}
QUIET |= {"min_data_per_group": 5, "cat_smooth": 1}
OBJECTIVES = [
    *((name, "any", {}) for name in ["regression", "regression_l1", "huber", "fair", "quantile"]),
    *((name, "positive", {}) for name in ["poisson", "gamma", "tweedie", "mape"]),
    *((name, "share", {}) for name in ["cross_entropy", "cross_entropy_lambda"]),
    *((name, 4, {}) for name in ["lambdarank", "rank_xendcg"]),
    ("regression", "any", {"reg_sqrt": True}),
    ("binary", 2, {}),
    ("binary", 2, {"sigmoid": 0.7}),
    ("multiclass", 2, {"num_class": 2}),
    ("multiclass", 4, {"num_class": 4}),
    ("multiclassova", 3, {"num_class": 3, "sigmoid": 1.5}),
]
MODES = [{}, {"boosting": "dart"}, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}]
MISSING = [{}, {"zero_as_missing": True}, {"use_missing": False}]


def train(X, y, rounds=5, categorical="auto", **params):
    data = lightgbm.Dataset(X, y, group=[len(y)], categorical_feature=categorical)
    return lightgbm.train(QUIET | params, data, rounds)


def splits_of(booster):
    text = booster.model_to_string()
    features, thresholds = (
        " ".join(re.findall(f"(?m)^{key}=(.*)$", text)).split()
        for key in ("split_feature", "threshold")
    )
    return zip(map(int, features), map(float, thresholds), strict=True)


def check(model, booster, X):
    leaves = booster.predict(X, pred_leaf=True)
    leaves = leaves.toarray() if scipy.sparse.issparse(leaves) else leaves
    assert_array_equal(model.apply(X), leaves.reshape(X.shape[0], -1))
    assert_allclose(model.predict_raw(X), booster.predict(X, raw_score=True), rtol=1e-12)
    assert_allclose(sources.predictions(model, X), booster.predict(X), rtol=1e-12)


@pytest.mark.parametrize(("objective", "kind", "params"), OBJECTIVES)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    missing=st.sampled_from([0, 0.1]),
    options=st.tuples(st.sampled_from(MODES), st.sampled_from(MISSING)),
    leaves=st.sampled_from([2, 7, 40, 300]),
    categorical=st.sampled_from([[], [sources.CODES]]),
)
def test_any_booster_scores_alike(
    objective, kind, params, seed, missing, options, leaves, categorical
):
    X, signal = sources.numbers(seed, missing=missing)
    params = params | options[0] | options[1] | {"objective": objective, "num_leaves": leaves}
    booster = train(X, sources.target(signal, kind), categorical=categorical, **params)
    model, rows = import_model(booster), sources.awkward_rows(X, splits_of(booster))
    integers = np.nan_to_num(X).clip(max=1e15).astype(np.int64)
    sparse = scipy.sparse.csr_matrix(rows)
    for each in [rows, rows[-3:], rows[-50:], sources.singles(rows), integers, sparse, sparse[:2]]:
        check(model, booster, each)


def test_a_feature_with_hundreds_of_thresholds():
    X, signal = sources.numbers(0, 5000)
    booster = train(X, signal, 60, num_leaves=120, max_bin=4000)
    splits = list(splits_of(booster))
    assert len({threshold for feature, threshold in splits if feature == 0}) > 900
    check(import_model(booster), booster, np.asfortranarray(sources.awkward_rows(X, splits))[::-1])


@pytest.mark.parametrize(
    ("x", "y", "params", "rows", "expected"),
    [
        ([2.0**24, 2.0**24 + 1], [0, 1], {}, [2.0**24, 2.0**24 + 1], [0, 1]),
        ([-9, -5, 5, 9], [0, 1, 1, 1], {}, [np.nan, -9], [1, 0]),
        ([0, 1, 9], [1, 0, 1], {"zero_as_missing": True}, [0, 1, 9], [1, 0, 1]),
        ([1, 2], [3, 3], {}, [0], [3]),
    ],
)
def test_known_traps(x, y, params, rows, expected):
    booster = train(np.c_[x * 5].astype(float), y * 5, 1, learning_rate=1, **params)
    assert_allclose(import_model(booster).predict(np.c_[rows].astype(float)), expected, atol=1e-6)


@pytest.mark.parametrize("labels", [["no", "yes"], [7, 3, 5], [False, True]])
def test_a_classifier_takes_raw_tables_and_gives_its_labels(labels):
    X, signal = sources.frame()
    y = np.array(labels)[sources.target(signal, len(labels))]
    theirs = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=5).fit(X, y)
    model = import_model(theirs)
    new = sources.with_other_codes(X)
    new["job"] = new["job"].cat.rename_categories({"job 3": "unseen"})
    as_text = new.astype({"job": object, "shop": float})
    for rows in [new, new[new.columns[::-1]], as_text, pa.table(as_text), pl.from_pandas(as_text)]:
        assert_allclose(model.predict_proba(rows), theirs.predict_proba(new), rtol=1e-12)
        assert_array_equal(model.predict(rows), theirs.predict(new), strict=True)
    gains = theirs.booster_.feature_importance("gain")
    assert_allclose(model.feature_importances(), gains / gains.sum(), rtol=1e-5)


def test_an_array_holds_codes_and_another_spelling_is_unseen():
    X, signal = sources.frame()
    booster = train(X, signal)
    model = import_model(booster)
    codes = X.assign(shop=X["shop"].cat.codes, job=X["job"].cat.codes).to_numpy(float)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        check(model, booster, codes)
    with pytest.warns(UserWarning, match="'VET' is not read as 'vet'"):
        check(model, booster, X.assign(job=X["job"].cat.rename_categories({"vet": "VET"})))
    with pytest.raises(ValueError, match=r"'visits'.*is categorical, but held numbers"):
        model.predict(X.astype({"visits": "category"}))


@pytest.mark.parametrize("categorical", ["auto", ["visits"], ["job", "visits"], ["member", "job"]])
@pytest.mark.parametrize("ordered", [[], ["shop"], ["shop", "job"]])
def test_lists_of_categories_find_their_columns(tmp_path, categorical, ordered):
    X, signal = sources.frame()
    X = X.assign(**{name: X[name].cat.as_ordered() for name in ordered})
    booster = train(X, signal, categorical=categorical)
    mlcore.save(import_model(booster), tmp_path / "model")
    check(mlcore.load(tmp_path / "model"), booster, sources.with_other_codes(X))


@pytest.mark.parametrize("categorical", ["auto", ["pets"]])
def test_columns_that_the_model_cannot_tell_apart_need_their_types(categorical):
    rng = np.random.default_rng(0)
    grade = pd.Categorical.from_codes(rng.integers(0, 3, 99), [5, 6, 7], ordered=True)
    X = pd.DataFrame({"pets": rng.integers(0, 3, 99), "grade": grade})
    model = import_model(booster := train(X, X["pets"] + grade.codes, categorical=categorical))
    check(model, booster, X)
    with pytest.raises(ValueError, match="does not record which"):
        model.predict(X.astype(int))
    with pytest.raises(ValueError, match="which columns were categorical"):
        mlcore.tree.export_sql(model, dialect="duckdb")


@pytest.mark.parametrize("grades", [[1, 2, 3, 4, 5], list("abcde")], ids=["numbers", "text"])
@pytest.mark.parametrize("used_count", [2, 3, 4])
def test_a_list_belongs_to_the_column_of_categorical_dtype(grades, used_count):
    """`shop` is split as categories, but the one list is that of `grade`."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, used_count, 500)
    grade = pd.Categorical.from_codes(codes, grades, ordered=True)
    X = pd.DataFrame({"shop": rng.integers(0, 5, 500), "grade": grade})
    booster = train(X, X["shop"] % 3 + codes, categorical=["shop"])
    check(import_model(booster), booster, X)
    if grades[0] == 1 and used_count > 2:
        with pytest.raises(ValueError, match=r"import_model\(source, X\)"):
            mlcore.tree.export_sql(import_model(booster), dialect="duckdb")
    completed = import_model(booster, X)
    assert completed.categories == {1: tuple(grades)}
    plain = X.assign(grade=X["grade"].tolist())
    assert_allclose(completed.predict(plain), booster.predict(X), rtol=1e-12)
    if grades[0] == 1:
        with pytest.raises(ValueError, match=r"'shop'.* holds 0, which is not in the list"):
            import_model(booster).predict(plain)


def test_rows_confirm_a_doubtful_assignment_of_categories():
    rng = np.random.default_rng(0)
    plain = pd.DataFrame({"region": rng.integers(1, 6, 300), "children": rng.integers(0, 4, 300)})
    X = plain.astype({"region": "category"})
    booster = train(X, plain["region"] % 3 + plain["children"])
    model = pickle.loads(pickle.dumps(import_model(booster)))
    assert_allclose(model.predict(plain), booster.predict(X), rtol=1e-12)
    with pytest.warns(UserWarning, match="'region' is taken to have been categorical"):
        model.predict(plain[plain["region"] < 5])


def test_names_that_differ_only_in_case():
    X = pd.DataFrame(np.random.default_rng(0).random((99, 2)), columns=["Unit Price", "unit price"])
    booster = train(X, X["Unit Price"] - 2 * X["unit price"])
    assert_allclose(import_model(booster).predict(X[X.columns[::-1]]), booster.predict(X))


@pytest.mark.parametrize("dtype", [object, np.longdouble, ">f8"])
def test_a_booster_rounds_objects_to_float32_and_a_wrapper_does_not(tmp_path, dtype):
    X = np.c_[[2.0**24, 2.0**24 + 1] * 30]
    theirs = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1).fit(X, X[:, 0] % 2)
    mlcore.save(import_model(theirs.booster_), tmp_path / "model")
    rows = X.astype(dtype)
    assert_allclose(mlcore.load(tmp_path / "model").predict(rows), theirs.booster_.predict(rows))
    assert_allclose(
        import_model(theirs).predict(X.astype(object)), theirs.predict(X.astype(object))
    )


def test_early_stopping_keeps_the_best_iteration():
    (X, y), valid = sources.numbers(0), lightgbm.Dataset(*sources.numbers(1))
    options = {"callbacks": [lightgbm.early_stopping(5, verbose=False)], "valid_sets": [valid]}
    booster = lightgbm.train(QUIET, lightgbm.Dataset(X, y), keep_training_booster=True, **options)
    assert import_model(booster).n_trees == booster.best_iteration < booster.num_trees()
    check(import_model(booster), booster, X)


def test_a_regressor_with_a_binary_objective_predicts_numbers():
    X, signal = sources.numbers(0)
    theirs = lightgbm.LGBMRegressor(objective="binary", n_estimators=3, verbose=-1)
    theirs.fit(X, sources.target(signal, 2))
    assert_allclose(import_model(theirs).predict(X), theirs.booster_.predict(X), rtol=1e-12)


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"objective": lambda y, p: (p - y, np.ones(len(y)))}, "custom objectives"),
        ({"objective": "regression"}, "classifier with the objective 'regression'"),
        ({"pred_early_stop": True}, "pred_early_stop"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(params, named):
    X, signal = sources.numbers(0)
    theirs = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, **params)
    with pytest.raises(UnsupportedModelError, match=named):
        import_model(theirs.fit(X, sources.target(signal, 2)))

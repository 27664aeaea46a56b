"""Imported XGBoost models, judged by XGBoost."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sources
import xgboost
from command_line import run
from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore import UnsupportedModelError, import_model
from numpy.testing import assert_allclose, assert_array_equal

QUIET = {"verbosity": 0, "nthread": 1}
OBJECTIVES = [
    *((f"reg:{name}error", "any", {}) for name in ["squared", "pseudohuber", "absolute"]),
    *((name, "positive", {}) for name in ["count:poisson", "reg:gamma", "reg:tweedie"]),
    *((name, "positive", {}) for name in ["reg:squaredlogerror", "survival:cox", "survival:aft"]),
    *((f"binary:{name}", 2, {}) for name in ["logistic", "logitraw", "hinge"]),
    *((f"rank:{name}", 2, {}) for name in ["pairwise", "ndcg", "map"]),
    ("binary:logistic", 2, {"base_score": 0.9999}),
    ("reg:logistic", "share", {}),
    ("reg:logistic", "share", {"base_score": 1e-8}),
    ("reg:quantileerror", "any", {"quantile_alpha": 0.3}),
    ("reg:quantileerror", "any", {"quantile_alpha": [0.45, 0.5, 0.55]}),
    ("reg:squaredlog1perror", "positive", {}),
    ("reg:normal", "any", {}),
    ("reg:expectileerror", "any", {"expectile_alpha": 0.3}),
    ("reg:expectileerror", "any", {"expectile_alpha": [0.1, 0.5, 0.55]}),
    ("multi:softprob", 2, {"num_class": 2}),
    ("multi:softprob", 4, {"num_class": 4}),
]
MODES = [
    {},
    {"booster": "dart", "rate_drop": 0.5},
    {"num_parallel_tree": 3, "subsample": 0.7},
    {"grow_policy": "lossguide", "max_leaves": 20},
    {"tree_method": "approx", "max_cat_to_onehot": 99},
    {"tree_method": "exact", "gamma": 2},
]
# XGBoost refuses what float32 cannot hold, except in `inplace_predict`.
FINITE = [value for value in sources.ODD_VALUES if not abs(value) > 1e38]


def splits_of(booster):
    gradient_booster = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    for tree in gradient_booster.get("gbtree", gradient_booster)["model"]["trees"]:
        nodes = zip(
            tree["left_children"], tree["split_indices"], tree["split_conditions"], strict=True
        )
        yield from (
            (index, value) for left, index, value in nodes if left >= 0 and abs(value) < 1e38
        )


def assert_close(ours, theirs):
    """XGBoost sums in float32."""
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def check(model, booster, X):
    types = {"feature_types": booster.feature_types, "enable_categorical": True}
    data = xgboost.DMatrix(X, nthread=1, **types)
    assert_array_equal(
        model.apply(X), booster.predict(data, pred_leaf=True).reshape(X.shape[0], -1)
    )
    assert_close(model.predict_raw(X), booster.predict(data, output_margin=True))
    assert_close(sources.predictions(model, X), booster.predict(data))


@pytest.mark.filterwarnings("ignore:(?s).*(dart|DART|deprecated)")
@pytest.mark.parametrize(("objective", "kind", "params"), OBJECTIVES)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 999),
    missing=st.sampled_from([0, 0.1]),
    mode=st.sampled_from(MODES),
    depth=st.sampled_from([1, 4, 12]),
    has_codes=st.booleans(),
    suffix=st.sampled_from(["json", "ubj"]),
)
def test_any_booster_scores_alike(
    tmp_path_factory, objective, kind, params, seed, missing, mode, depth, has_codes, suffix
):
    X, signal = sources.numbers(seed, missing=missing)
    y, has_codes = sources.target(signal, kind), has_codes and "gamma" not in mode
    data = xgboost.DMatrix(
        X,
        y,
        label_lower_bound=y,
        label_upper_bound=y,
        feature_types=[*"qqqqq", "c" if has_codes else "q"],
        enable_categorical=True,
    )
    # XGBoost cannot refit the leaves of parallel trees, as these two objectives do.
    mode = {} if "subsample" in mode and objective[4:7] in ("abs", "qua") else mode
    params = QUIET | params | mode | {"objective": objective, "max_depth": depth}
    booster = xgboost.train(params, data, 4)
    booster.save_model(path := tmp_path_factory.getbasetemp() / f"booster.{suffix}")
    model, rows = import_model(path), sources.awkward_rows(X, splits_of(booster), FINITE)
    for each in [rows, rows[-3:], rows[-50:], sources.singles(rows), scipy.sparse.csr_matrix(rows)]:
        check(model, booster, each)
    rows = sources.awkward_rows(X, [])
    assert_close(sources.predictions(import_model(booster), rows), booster.inplace_predict(rows))


def test_known_traps():
    exact = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "n_jobs": 1}
    model = import_model(xgboost.XGBRegressor(**exact).fit([[0.1], [0.3]], [0, 1]))
    assert model.predict(np.array([[0.1], [0.3]])).tolist() == [0, 1]
    sparse = scipy.sparse.csr_matrix([[0.0], [1], [2]])
    model = import_model(xgboost.XGBRegressor(**exact).fit(sparse, [5, 0, 5]))
    assert_close(model.predict(sparse), [5, 0, 5])
    assert_close(model.predict(sparse.toarray()), [0, 0, 5])


@pytest.mark.parametrize("missing", [-999, 0, 0.1])
def test_a_wrapper_brings_its_missing_value(missing):
    X, signal = sources.numbers(0)
    X = np.nan_to_num(X, nan=missing)
    theirs = xgboost.XGBRegressor(n_estimators=5, missing=missing, n_jobs=1).fit(X, signal)
    rows = sources.awkward_rows(X, [(0, missing)], FINITE)
    for each in [rows, scipy.sparse.csr_matrix(rows)]:
        assert_close(import_model(theirs).predict(each), theirs.predict(each))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_a_file_cannot_tell_its_missing_value(tmp_path, container):
    with_nan, signal = sources.numbers(0)
    X = container(np.nan_to_num(with_nan, nan=-999))
    theirs = xgboost.XGBRegressor(n_estimators=5, missing=-999).fit(X, signal)
    theirs.save_model(path := tmp_path / "model.ubj")
    model = pickle.loads(pickle.dumps(import_model(path)))
    assert_close(model.predict(container(with_nan)), theirs.predict(X))
    with pytest.warns(UserWarning, match=r"holds -999.* import_model\(source, missing=-999\)"):
        model.predict(X)
    assert_close(import_model(path, missing=-999).predict(X), theirs.predict(X))
    booster = theirs.set_params(missing=np.nan).fit(X, signal).get_booster()
    assert_close(import_model(booster, missing=np.nan).predict(X), theirs.predict(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("missing", [0, 1])
def test_a_code_that_equals_missing_is_missing_only_in_an_array(missing):
    codes = np.tile([-1, 0, 1, 2], 50)
    X = pd.DataFrame({"job": pd.Categorical.from_codes(codes, list("abc"))})
    X["x"] = np.arange(200) % 3
    theirs = xgboost.XGBRegressor(n_estimators=9, missing=missing, enable_categorical=True)
    model = pickle.loads(pickle.dumps(import_model(theirs.fit(X, codes**3 + X["x"]))))
    array = np.c_[np.where(codes < 0, np.nan, codes), X["x"]]
    for rows in (X, array, scipy.sparse.csr_matrix(array)):
        assert_close(model.predict(rows), theirs.predict(rows, validate_features=False))


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob", "multi:softmax"])
def test_a_classifier_takes_raw_tables(tmp_path, objective):
    X, signal = sources.frame()
    theirs = xgboost.XGBClassifier(n_estimators=9, objective=objective, enable_categorical=True)
    theirs.fit(X, sources.target(signal, 2 if "binary" in objective else 3))
    theirs.save_model(tmp_path / "model.json")
    for model in map(import_model, [theirs, tmp_path / "model.json"]):
        for rows in [X, sources.with_other_codes(X), X.astype({"job": object, "shop": float})]:
            assert_close(model.predict_proba(rows), theirs.predict_proba(X))
            assert_array_equal(model.predict(rows), theirs.predict(X))
            assert_array_equal(model.apply(rows), theirs.apply(X))


def fit_cities(cities):
    X = pd.DataFrame({"city": pd.Categorical(cities * 20, cities)})
    theirs = xgboost.XGBRegressor(n_estimators=5, enable_categorical=True)
    return X, theirs.fit(X, X["city"].cat.codes)


@pytest.mark.parametrize(
    "cities", [["Köln", "Mainz", "Ulm"], ["köln", "mainz", "ulm"], ["서울", "Cook", "vétérinaire"]]
)
@pytest.mark.usefixtures("workspace")
def test_categories_outside_ascii_match_by_value(cities):
    X, theirs = fit_cities(cities)
    model = pickle.loads(pickle.dumps(import_model(theirs)))
    assert model.categories == {0: tuple(cities)}
    for rows in (X, sources.with_other_codes(X), X.astype(object)):
        assert_close(model.predict(rows), theirs.predict(X))
    assert len(model.predict(pd.DataFrame({"city": ["Bonn"]}))) == 1
    theirs.save_model("model.json")
    X.to_csv("rows.csv", index=False)
    assert "Warning" not in run("predict model.json rows.csv -o out.csv").stderr
    assert_close(pd.read_csv("out.csv")["prediction"], theirs.predict(X))


@pytest.mark.parametrize("version", [[3, 3, 0], [3, 4, 1], [3, 5, 0]])
@pytest.mark.parametrize(
    "cities", [["Köln", "Mainz", "Ulm"], ["köln", "mainz", "ulm"], ["東京", "大阪", "Ulm"]]
)
def test_categories_that_an_older_release_corrupted(tmp_path, cities, version):
    X, theirs = fit_cities(cities)
    document = json.loads(theirs.get_booster().save_raw("json")) | {"version": version}
    offsets = np.cumsum([0, *map(len, cities)]).tolist()
    content = np.frombuffer("".join(cities).encode()[: offsets[-1]], np.int8).tolist()
    document["learner"]["gradient_booster"]["model"]["cats"]["enc"] = [
        {"offsets": offsets, "values": content}
    ]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    model = import_model(path)
    assert_close(model.predict(X), theirs.predict(X))
    for rows in (sources.with_other_codes(X), X.astype(object), X[2:3].astype(object)):
        with pytest.raises(ValueError, match=r"'city'.*XGBoost before 3\.4 corrupted"):
            model.predict(rows)
        assert_close(import_model(path, X).predict(rows), theirs.predict(X)[rows.index])


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_integer_categories_keep_their_sign(tmp_path, dtype, suffix):
    limits = np.iinfo(dtype)
    categories = np.array([limits.min, 80, min(limits.max, 2**62)], dtype)
    X = pd.DataFrame({"port": pd.Categorical(np.tile(categories, 20))})
    theirs = xgboost.XGBRegressor(n_estimators=3, enable_categorical=True)
    theirs.fit(X, X["port"].cat.codes).save_model(path := tmp_path / f"model.{suffix}")
    assert import_model(path).categories == {0: tuple(categories.tolist())}
    assert_close(import_model(path).predict(X.astype(dtype)), theirs.predict(X))


@pytest.mark.parametrize("objective", ["reg:tweedie", "count:poisson", "reg:gamma"])
def test_a_tiny_base_score(objective):
    X, _ = sources.numbers(0)
    theirs = xgboost.XGBRegressor(n_estimators=1, objective=objective).fit(X, [1e-8] * len(X))
    assert_allclose(import_model(theirs).predict(X), theirs.predict(X), rtol=1e-5)


@pytest.mark.parametrize("task", ["regression", "multiclass", "normal"])
def test_trees_whose_leaves_are_vectors(task):
    X, signal = sources.frame()
    kind, objective, y = {
        "regression": (xgboost.XGBRegressor, None, np.c_[signal, X["visits"]]),
        "multiclass": (xgboost.XGBClassifier, None, sources.target(signal, 3)),
        "normal": (xgboost.XGBRegressor, "reg:normal", signal),
    }[task]
    theirs = kind(multi_strategy="multi_output_tree", enable_categorical=True, learning_rate=0.9)
    theirs.set_params(early_stopping_rounds=2, **{"objective": objective} if objective else {})
    theirs.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
    model = import_model(theirs)
    assert_allclose(model.predict(X), theirs.predict(X), rtol=1e-4, atol=1e-4)
    raw = theirs.predict(X, output_margin=True)
    assert_allclose(model.predict_raw(X), raw, rtol=1e-4, atol=1e-4)
    assert_array_equal(model.apply(X)[:, :: raw.shape[1]], theirs.apply(X).reshape(len(X), -1))


def test_multiindex_columns():
    X, signal = sources.frame()
    X.columns = pd.MultiIndex.from_product([["sum"], X.columns])
    theirs = xgboost.XGBRegressor(n_estimators=3, enable_categorical=True).fit(X, signal)
    assert_close(import_model(theirs).predict(X[X.columns[::-1]]), theirs.predict(X))


def test_a_label_that_is_never_positive():
    X, signal = sources.numbers(0)
    theirs = xgboost.XGBClassifier(n_estimators=3).fit(X, np.c_[signal > 3, signal > 99])
    assert_close(import_model(theirs).predict_raw(X), theirs.predict(X, output_margin=True))


def test_several_outputs():
    X, signal = sources.numbers(0)
    y = np.c_[signal > 3, X[:, 1] > 0].astype(int)
    regressor = xgboost.XGBRegressor(n_estimators=3).fit(X, y)
    assert_close(import_model(regressor).predict(X), regressor.predict(X))
    model = import_model(theirs := xgboost.XGBClassifier(n_estimators=3).fit(X, y))
    assert_array_equal(model.predict(X), theirs.predict(X))
    assert_close(np.array(model.predict_proba(X))[:, :, 1].T, theirs.predict_proba(X))


def test_a_wrapper_stops_at_its_best_iteration_and_a_booster_does_not(tmp_path):
    (X, signal), (X_valid, valid) = sources.numbers(0), sources.numbers(1)
    theirs = xgboost.XGBClassifier(early_stopping_rounds=3, num_parallel_tree=2, learning_rate=0.9)
    watched = [(X_valid, sources.target(valid, 3))]
    theirs.fit(X, sources.target(signal, 3), eval_set=watched, verbose=False)
    booster = theirs.get_booster()
    theirs.save_model(tmp_path / "wrapper.ubj")
    booster.save_model(tmp_path / "booster.ubj")
    for model in map(import_model, [theirs, tmp_path / "wrapper.ubj"]):
        assert model.n_trees == 6 * (theirs.best_iteration + 1)
        assert_close(model.predict_proba(X), theirs.predict_proba(X))
    for model in map(import_model, [booster, tmp_path / "booster.ubj"]):
        assert model.n_trees == 6 * (theirs.best_iteration + 4)
        check(model, booster, X)


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"booster": "gblinear"}, "gblinear"),
        ({"objective": lambda y, p: (p - y, np.ones_like(p))}, "custom objectives"),
        ({"n_estimators": 0}, "no trees"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(params, named):
    X, signal = sources.numbers(0)
    with pytest.raises(UnsupportedModelError, match=named):
        import_model(
            xgboost.XGBRegressor(**{"n_estimators": 2, "verbosity": 0} | params).fit(X, signal)
        )

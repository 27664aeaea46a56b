"""The SQL of forests and boosted models, run in real engines."""

import lightgbm
import numpy as np
import pyarrow as pa
import pytest
import sources
import xgboost
from engines import AVAILABLE, quiet_engines, score_in
from mlcore import Model, ensemble, import_model
from mlcore.ensemble import ExtraTreesRegressor, RandomForestClassifier
from mlcore.tree import export_sql
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier

pytestmark = [quiet_engines, pytest.mark.parametrize("dialect", AVAILABLE)]
LIGHTGBM = {"n_estimators": 3, "num_leaves": 9, "verbose": -1, "min_data_per_group": 5}
XGBOOST = {"n_estimators": 3, "max_depth": 4, "enable_categorical": True}


def check(dialect, model, X, table):
    if not model.classes:
        assert_allclose(score_in(dialect, model, table), model.predict(X), rtol=1e-11)
        return
    assert_array_equal(score_in(dialect, model, table), model.predict(X))
    for label, shares in zip(model.classes[0].tolist(), model.predict_proba(X).T, strict=True):
        assert_allclose(score_in(dialect, model, table, probability_of=label), shares, rtol=1e-11)


@pytest.mark.parametrize(
    ("theirs", "kind"),
    [
        (lightgbm.LGBMClassifier(sigmoid=2, **LIGHTGBM), 2),
        (lightgbm.LGBMClassifier(zero_as_missing=True, **LIGHTGBM), 3),
        (lightgbm.LGBMRegressor(objective="poisson", **LIGHTGBM), "positive"),
        (lightgbm.LGBMRegressor(objective="cross_entropy_lambda", **LIGHTGBM), "share"),
        (lightgbm.LGBMRegressor(reg_sqrt=True, **LIGHTGBM), "any"),
        (xgboost.XGBClassifier(objective="binary:hinge", **XGBOOST), 2),
        (xgboost.XGBRegressor(missing=0.1, feature_types=list("qqqqqc"), **XGBOOST), "any"),
    ],
)
def test_numbers_and_codes_on_every_threshold(dialect, theirs, kind):
    X, signal = sources.numbers(0)
    codes = {"categorical_feature": [sources.CODES]} if hasattr(theirs, "num_leaves") else {}
    model = import_model(theirs.fit(X, sources.target(signal, kind), **codes))
    nodes = [
        node for tree in model.trees for node in zip(tree.feature, tree.threshold, strict=True)
    ]
    splits = [(index, value) for index, value in nodes if index >= 0 and abs(value) < 1e38]
    rows = sources.awkward_rows(X, [*splits, (4, 0.1), *((sources.CODES, n) for n in (1, 2, 3))])
    check(dialect, model, rows, pa.table({f"feature_{n}": x for n, x in enumerate(rows.T)}))


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm.LGBMClassifier(**LIGHTGBM),
        xgboost.XGBClassifier(**XGBOOST),
        HistGradientBoostingClassifier(max_iter=3),
        RandomForestClassifier(4, max_depth=5, random_state=0),
        ExtraTreesRegressor(130, max_depth=2, random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_raw_tables(dialect, estimator):
    X, signal = sources.frame()
    X = X.rename(columns={"unit price": "price"})
    model = import_model(estimator.fit(X, sources.target(signal, 3)))
    X = X.assign(job=X["job"].cat.rename_categories({"job 3": "unseen"}))
    table = pa.table(X.astype({"job": object, "shop": "Int64", "member": int}))
    check(dialect, model, X, table)


def test_a_tie(dialect):
    X = np.zeros((4, 1))
    for theirs in [GradientBoostingClassifier(n_estimators=2), HistGradientBoostingClassifier()]:
        model = import_model(theirs.fit(X, ["a", "b", "a", "b"]))
        check(dialect, model, X, pa.table({"feature_0": X[:, 0]}))


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.BoostedTreesClassifier(max_iter=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        HistGradientBoostingClassifier(max_iter=2),
        RandomForestClassifier(2),
    ],
    ids=lambda estimator: f"{type(estimator).__module__}.{type(estimator).__name__}",
)
def test_one_class_has_probability_one(dialect, estimator):
    X = np.arange(40.0)[:, np.newaxis]
    estimator.fit(X, ["only"] * 40)
    table = pa.table({"feature_0": [0.0, None]})
    assert score_in(dialect, estimator, table) == ["only"] * 2
    assert score_in(dialect, estimator, table, probability_of="only") == [1, 1]


@pytest.mark.parametrize("y", [[2.5] * 6, [0, 0, 0, 0, 1, 1], [0, 1, 1, 1, 2, 2]], ids=str)
@pytest.mark.parametrize("name", ["BoostedTrees", "HistGradientBoosting", "RandomForest"])
@pytest.mark.filterwarnings("ignore:No tree has a split")
def test_model_without_splits(dialect, name, y):
    X, table = np.zeros((60, 1)), pa.table({"unrelated": np.zeros(60)})
    estimator = getattr(ensemble, name + ("Regressor" if y[0] else "Classifier"))(random_state=0)
    estimator.set_params(**{"n_estimators" if name == "RandomForest" else "max_iter": 2})
    model = Model.of(estimator.fit(X, y * 10))
    assert not model.tested_features
    check(dialect, model, X, table)
    for threshold in (0, 0.2, 1) if model.max_n_classes == 2 else ():
        check(dialect, model.with_threshold(threshold), X, table)


def test_too_many_leaves_are_refused(dialect):
    X, signal = sources.numbers(0, 3000)
    with pytest.raises(ValueError, match=f"leaves, and {dialect} can run"):
        export_sql(ExtraTreesRegressor().fit(X, signal), dialect=dialect)

"""`offset` reproduces LightGBM's `init_score` and XGBoost's `base_margin`."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.special
import sources
import xgboost
from mlcore import import_model
from mlcore.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from mlcore.tree import DecisionTreeClassifier
from numpy.testing import assert_allclose, assert_array_equal

X, SIGNAL = sources.numbers(0, 20_000)
OFFSETS = np.random.default_rng(0).normal(size=(len(X), 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("objective", "kind"),
    [("count:poisson", "positive"), ("reg:squarederror", "any"), ("reg:logistic", "share")],
)
def test_offset_replaces_the_base_score_of_an_xgboost_regressor(objective, kind):
    margin = OFFSETS[:, 0]
    theirs = xgboost.XGBRegressor(n_estimators=3, objective=objective, n_jobs=1)
    theirs.fit(X, sources.target(SIGNAL, kind), base_margin=margin)
    model = pickle.loads(pickle.dumps(import_model(theirs)))
    expected = theirs.predict(X, base_margin=margin)
    for offset in [margin, margin.tolist(), pd.Series(margin), OFFSETS[:, :1]]:
        assert_allclose(model.predict(X, offset=offset), expected, rtol=1e-5, atol=1e-6)
    expected = theirs.predict(X, base_margin=margin, output_margin=True)
    assert_allclose(model.predict_raw(X, offset=margin), expected, atol=1e-5)


@pytest.mark.parametrize("target", ["binary", "multiclass", "multilabel"])
def test_offset_replaces_the_base_scores_of_an_xgboost_classifier(target):
    y = {
        "binary": SIGNAL > 4,
        "multiclass": sources.target(SIGNAL, 3),
        "multilabel": SIGNAL[:, None] > [2, 3, 4],
    }[target].astype(int)
    margin = OFFSETS[:, 0] if target == "binary" else OFFSETS
    theirs = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, y, base_margin=margin)
    model = import_model(theirs)
    probabilities = np.array(model.predict_proba(X, offset=margin))
    probabilities = probabilities[:, :, 1].T if target == "multilabel" else probabilities
    assert_allclose(probabilities, theirs.predict_proba(X, base_margin=margin), atol=1e-6)
    for predict in (model.predict, model.predict_class_indices):
        assert_array_equal(predict(X, offset=margin), theirs.predict(X, base_margin=margin))


def test_offset_adds_to_the_raw_score_of_lightgbm():
    y, init_score = np.where(SIGNAL > 4, "yes", "no"), OFFSETS[:, 0]
    theirs = lightgbm.LGBMClassifier(n_estimators=3, sigmoid=0.5, verbose=-1)
    theirs.fit(X, y, init_score=init_score)
    raw = theirs.booster_.predict(X, raw_score=True) + init_score
    model, expected = import_model(theirs), scipy.special.expit(0.5 * raw)
    assert_allclose(model.predict_proba(X, offset=init_score)[:, 1], expected, rtol=1e-12)
    assert_array_equal(model.predict(X, offset=init_score), np.where(raw > 0, "yes", "no"))
    predicted = model.with_threshold(0.3).predict(X, offset=init_score)
    assert_array_equal(predicted, np.where(expected >= 0.3, "yes", "no"))


@pytest.mark.parametrize("class_count", [1, 2, 3])
def test_zero_offset_does_not_change_a_native_model(class_count):
    y = sources.target(SIGNAL, class_count)
    model = HistGradientBoostingClassifier(max_iter=3).fit(X, y).model_
    for method in (model.predict, model.predict_proba, model.predict_raw):
        for rows in (X, X[:1], X[:0]):
            assert_array_equal(method(rows, offset=0), method(rows), strict=True)


def test_invalid_offsets_are_refused():
    y = sources.target(SIGNAL, 3)
    model = HistGradientBoostingClassifier(max_iter=1).fit(X, y).model_
    with pytest.raises(ValueError, match=r"offset has shape \(3,\); expected \(3, 3\)"):
        model.predict(X[:3], offset=[1, 2, 3])
    with pytest.raises(ValueError, match="offset must be finite, but is nan in row 1"):
        model.predict(X[:2], offset=[[0, 0, 0], [0, 0, np.nan]])
    with pytest.raises(ValueError, match="offset must hold numbers"):
        model.predict(X[:1], offset=[["a", "b", "c"]])
    with pytest.raises(ValueError, match="offset requires a boosted model"):
        DecisionTreeClassifier(max_depth=1).fit(X, y).tree_.predict(X, offset=0)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(min_samples_leaf=2),
        RandomForestClassifier(2),
        HistGradientBoostingClassifier(max_iter=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_one_pass_gives_the_same_indices_and_probabilities(estimator, class_count):
    estimator.fit(X[:500], sources.target(SIGNAL[:500], class_count))
    model = getattr(estimator, "tree_", None) or estimator.model_
    indices, probabilities = model.predict_indices_and_proba(X)
    assert_array_equal(indices, model.predict_class_indices(X), strict=True)
    assert_array_equal(probabilities, model.predict_proba(X), strict=True)

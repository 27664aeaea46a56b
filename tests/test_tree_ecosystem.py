"""The estimators inside scikit-learn's tools, and converted to and from its trees."""

import numpy as np
import pandas as pd
import pytest
import sklearn
import sklearn.tree
from datasets import make_features, make_targets
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, from_sklearn, to_sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor, BaggingClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(0)
X = rng.random((600, 3), np.float32)
NUMBERS = X @ [3, 1, 0] + rng.normal(0, 0.2, 600)
LABELS = NUMBERS > 2


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tree: make_pipeline(StandardScaler(), tree),
        lambda tree: GridSearchCV(tree, {"min_samples_leaf": [20, 200]}, n_jobs=2),
        lambda tree: BaggingClassifier(tree, random_state=0),
        lambda tree: AdaBoostClassifier(tree, n_estimators=8, random_state=0),
        CalibratedClassifierCV,
    ],
    ids=["pipeline", "search", "bagging", "boosting", "calibration"],
)
def test_a_wrapper_gives_what_it_does_with_scikit_learns_tree(wrap):
    kinds = [DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier]
    ours, theirs = (wrap(kind(max_depth=2, min_samples_leaf=20)).fit(X, LABELS) for kind in kinds)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_boosting_and_inspecting_a_regressor():
    assert (
        AdaBoostRegressor(DecisionTreeRegressor(max_depth=3), random_state=0)
        .fit(X, NUMBERS)
        .score(X, NUMBERS)
        > 0.9
    )
    frame = pd.DataFrame(
        {"x": X[:, 0], "side": np.where(X[:, 1] > 0.5, "high", "low"), "noise": X[:, 2]}
    )
    model = DecisionTreeRegressor(min_samples_leaf=20).fit(frame, NUMBERS)
    high, low = partial_dependence(model, frame, ["side"], categorical_features=["side"]).average[0]
    assert high - low == pytest.approx(0.5, abs=0.1)
    assert permutation_importance(
        model, frame, NUMBERS, random_state=0
    ).importances_mean.argsort().tolist() == [2, 1, 0]


def test_weights_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        tree = (
            DecisionTreeClassifier()
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        fitted = cross_validate(
            tree, X, LABELS, params={"sample_weight": LABELS * 1.0}, return_estimator=True
        )
    assert [tree.get_n_leaves() for tree in fitted["estimator"]] == [1] * 5


@pytest.mark.parametrize(
    ("name", "params", "outputs"),
    [
        ("DecisionTreeClassifier", {"max_leaf_nodes": 60}, 1),
        ("DecisionTreeClassifier", {"monotonic_cst": [1, 0, 0]}, 1),
        ("ExtraTreeClassifier", {"min_samples_leaf": 3}, 2),
        ("DecisionTreeRegressor", {"criterion": "absolute_error"}, 2),
    ],
)
def test_conversions_keep_every_prediction(name, params, outputs):
    rng = np.random.default_rng(1)
    X = make_features(rng, 500, ["normal", "hundreds_of_values", "heavy_tail"], missing=0.1)
    theirs = getattr(sklearn.tree, name)(**params).fit(
        X, make_targets(rng, X, 2 if "Class" in name else None, outputs)
    )
    ours = from_sklearn(theirs)
    cuts = np.concatenate(
        [tree.threshold[np.isfinite(tree.threshold)] for tree in (theirs.tree_, ours.tree_)]
    )
    near = np.concatenate([cuts, np.nextafter(cuts, np.inf), cuts * (1 + 5e-8), cuts * (1 - 5e-8)])
    probes = np.vstack([X, rng.choice(near, (100_000, 3))])
    assert type(ours).__name__ == name
    assert_array_equal(ours.predict(probes), theirs.predict(probes))
    assert_array_equal(to_sklearn(ours).predict(probes), theirs.predict(probes))
    if "Class" in name:
        assert_allclose(
            ours.predict_proba(probes), theirs.predict_proba(probes), rtol=0, atol=3e-16
        )
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.skipif(
    "categorical_features" not in sklearn.tree.DecisionTreeRegressor().get_params(),
    reason="needs 1.10",
)
def test_scikit_learns_categories_are_converted():
    frame = pd.DataFrame(
        {"x": X[:, 0], "kind": pd.cut(X[:, 1], 9, labels=list("qwertyuio"), ordered=False)}
    )
    frame.loc[::7, "kind"] = np.nan
    theirs = sklearn.tree.DecisionTreeRegressor(categorical_features="from_dtype").fit(
        frame[:300], NUMBERS[:300]
    )
    assert_array_equal(from_sklearn(theirs).predict(frame), theirs.predict(frame))


@pytest.mark.filterwarnings("ignore")
def test_shap_takes_a_converted_tree():
    import shap

    model = DecisionTreeRegressor(max_depth=6).fit(X, NUMBERS)
    explainer = shap.TreeExplainer(to_sklearn(model))
    assert_allclose(
        explainer.shap_values(X).sum(axis=1) + explainer.expected_value, model.predict(X)
    )


@pytest.mark.parametrize(
    ("column", "cause"),
    [(["a", "b", "c"], "'x' holds categories"), (1.7e9 + np.arange(3), "'x' is split at.*float32")],
)
def test_a_tree_that_scikit_learn_cannot_express_says_why(column, cause):
    with pytest.raises(ValueError, match=cause):
        to_sklearn(DecisionTreeRegressor().fit(pd.DataFrame({"x": column}), [0, 1, 2]))

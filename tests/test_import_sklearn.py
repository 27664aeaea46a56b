"""Imported scikit-learn models, judged by scikit-learn."""

import lightgbm
import mlcore
import numpy as np
import polars as pl
import pytest
import scipy.sparse
import shap
import sources
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore import UnsupportedModelError, import_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

FINITE = [value for value in sources.ODD_VALUES if abs(value) < 1e38]
few_examples = settings(max_examples=6)


def check(model, theirs, X):
    if is_classifier(theirs):
        assert_allclose(model.predict_proba(X), theirs.predict_proba(X), rtol=1e-9, atol=1e-15)
    else:
        assert_allclose(model.predict(X), theirs.predict(X), rtol=1e-9)
    if hasattr(theirs, "decision_function"):
        assert_allclose(model.predict_raw(X), theirs.decision_function(X), rtol=1e-9)
        assert_array_equal(model.predict(X), theirs.predict(X), strict=True)
    if hasattr(theirs, "apply"):
        leaves = model.apply(X)
        assert_array_equal(leaves, theirs.apply(X).reshape(leaves.shape))


def splits_of(theirs):
    for member in np.ravel(getattr(theirs, "estimators_", [theirs])):
        nodes = zip(member.tree_.feature, member.tree_.threshold, strict=True)
        yield from ((index, value) for index, value in nodes if index >= 0 and value < 1e38)


@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("name", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
@few_examples
@given(seed=st.integers(0, 999), leaves=st.sampled_from([None, 30]))
def test_trees_and_forests(tmp_path_factory, name, task, seed, leaves):
    X, signal = sources.numbers(seed, 150)
    is_lone = name.endswith("Tree")
    theirs = getattr(tree if is_lone else ensemble, name + task)(max_leaf_nodes=leaves)
    theirs.set_params(random_state=seed, **{} if is_lone else {"n_estimators": 5})
    theirs.fit(X, sources.target(signal, 3 if task == "Classifier" else "any"))
    mlcore.save(import_model(theirs), path := tmp_path_factory.getbasetemp() / "imported")
    rows = sources.awkward_rows(X, splits_of(theirs), [*FINITE, np.nan])
    check(mlcore.load(path), theirs, rows)


@pytest.mark.parametrize(
    ("loss", "kind"),
    [("log_loss", 2), ("log_loss", 3), ("exponential", 2), ("huber", "any"), ("quantile", "any")],
)
@few_examples
@given(st.integers(0, 999), st.sampled_from([None, 9]), st.sampled_from([None, "zero"]))
def test_gradient_boosting(loss, kind, seed, leaves, init):
    X, signal = sources.numbers(seed, missing=0)
    theirs = getattr(
        ensemble, "GradientBoosting" + ("Regressor" if kind == "any" else "Classifier")
    )(loss=loss, n_estimators=6, n_iter_no_change=1, max_leaf_nodes=leaves, init=init)
    model = import_model(theirs.set_params(random_state=0).fit(X, sources.target(signal, kind)))
    rows = sources.awkward_rows(X, splits_of(theirs), FINITE)
    check(model, theirs, rows)
    check(model, theirs, scipy.sparse.csr_matrix(rows))
    assert_allclose(model.feature_importances(), theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize("name", ["GradientBoosting", "HistGradientBoosting"])
def test_a_tie_goes_to_the_same_class(name):
    X = np.zeros((4, 1))
    theirs = getattr(ensemble, f"{name}Classifier")().fit(X, ["a", "b", "a", "b"])
    check(import_model(theirs), theirs, X)


@pytest.mark.parametrize(
    ("loss", "kind"),
    [("log_loss", 2), ("log_loss", 4), ("absolute_error", "any"), ("gamma", "positive")],
)
@few_examples
@given(st.integers(0, 999), st.sampled_from([0, 0.1]), st.sampled_from([None, [sources.CODES]]))
def test_histogram_gradient_boosting(loss, kind, seed, missing, categorical):
    X, signal = sources.numbers(seed, missing=missing)
    task = "Classifier" if loss == "log_loss" else "Regressor"
    theirs = getattr(ensemble, f"HistGradientBoosting{task}")(
        loss, max_iter=6, min_samples_leaf=3, categorical_features=categorical
    ).fit(X, sources.target(signal, kind))
    nodes = np.concatenate([each.nodes for trees in theirs._predictors for each in trees])
    columns = np.roll(np.arange(6), 1 if categorical else 0)[nodes["feature_idx"]]
    is_split = (nodes["is_leaf"] == 0) & (nodes["num_threshold"] < 1e38)
    rows = sources.awkward_rows(
        X, zip(columns[is_split], nodes["num_threshold"][is_split], strict=True)
    )
    check(import_model(theirs), theirs, rows[~np.isinf(rows[:, sources.CODES])])


def test_the_only_class_has_probability_one():
    model = import_model(ensemble.HistGradientBoostingClassifier().fit([[0], [1]], ["a", "a"]))
    assert (model.predict([[0]]).tolist(), model.predict_proba([[0]]).tolist()) == (["a"], [[1]])


def test_histogram_gradient_boosting_takes_raw_tables():
    X, signal = sources.frame()
    theirs = ensemble.HistGradientBoostingClassifier(max_iter=9, early_stopping=True)
    theirs.fit(X, np.array(["low", "mid", "high"])[sources.target(signal, 3)])
    new = sources.with_other_codes(X)
    check(
        import_model(theirs), theirs, new.assign(job=new["job"].cat.rename_categories({"vet": "x"}))
    )


# scikit-learn gives this warning itself, when it fits a categorical forest.
pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid feature names.*(Forest|Trees)"
)
has_categorical_trees = pytest.mark.skipif(
    "categorical_features" not in ensemble.RandomForestRegressor().get_params(),
    reason="needs scikit-learn 1.10",
)


@has_categorical_trees
@pytest.mark.filterwarnings("ignore:In column 'job'")
@pytest.mark.parametrize("task", ["Classifier", "Regressor"])
@pytest.mark.parametrize("name", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("leaves", [None, 12])
def test_categorical_trees_and_forests(name, task, leaves):
    X, signal = sources.frame()
    is_lone = name.endswith("Tree")
    theirs = getattr(tree if is_lone else ensemble, name + task)(
        max_leaf_nodes=leaves, categorical_features="from_dtype", random_state=0
    )
    theirs.set_params(**{} if is_lone else {"n_estimators": 4})
    theirs.fit(X, sources.target(signal, 2 if task == "Classifier" else "any"))
    new = sources.with_other_codes(sources.frame(seed=1)[0])
    new["job"] = new["job"].cat.rename_categories({"vet": "VET"})
    check(import_model(theirs), theirs, new)
    assert_allclose(mlcore.tree.from_sklearn(theirs).predict(new), theirs.predict(new), rtol=1e-9)


@has_categorical_trees
@pytest.mark.parametrize("name", ["RandomForest", "ExtraTrees", "HistGradientBoosting"])
def test_polars_nulls_are_a_category_and_unseen_values_are_not(tmp_path, name):
    rng = np.random.default_rng(0)
    values = np.array(["a", "b", "c", None])

    def make_frame(jobs):
        job = pl.Series(jobs.tolist(), dtype=pl.Categorical)
        return pl.DataFrame({"job": job, "x": rng.random(len(jobs))})

    codes = rng.choice(4, 400, p=[0.6, 0.15, 0.15, 0.1])
    theirs = getattr(ensemble, f"{name}Regressor")(categorical_features="from_dtype", max_depth=3)
    theirs.fit(make_frame(values[codes]), codes**2)
    mlcore.save(import_model(theirs), tmp_path / "model")
    model, new = mlcore.load(tmp_path / "model"), make_frame(np.append(values, "unseen"))
    check(model, theirs, new)
    for rows in (new.to_pandas(), new.to_arrow(), new.cast({"job": pl.String})):
        assert_allclose(model.predict(rows), theirs.predict(new))


@pytest.mark.parametrize(
    "kind", [ensemble.RandomForestRegressor, lightgbm.LGBMRegressor, xgboost.XGBRegressor]
)
def test_a_subclass_with_its_own_predict_is_refused(kind):
    class Renamed(kind):
        pass

    class Clipped(kind):
        def predict(self, X):
            return super().predict(X).clip(0)

    X, y = sources.numbers(0)
    assert import_model(Renamed(n_estimators=2).fit(X, y)).n_trees == 2
    for convert in [import_model, mlcore.tree.from_sklearn][: 1 + hasattr(kind, "decision_path")]:
        with pytest.raises(UnsupportedModelError, match="Clipped overrides predict"):
            convert(Clipped(n_estimators=2).fit(X, y))


def test_shap_values_of_weighted_gradient_boosting_use_the_weights():
    X, y = sources.numbers(0, missing=0)
    X = sources.singles(X)
    theirs = ensemble.GradientBoostingRegressor(n_estimators=5).fit(X, y, np.exp(2 * X[:, 0]))
    expected = shap.TreeExplainer(theirs).shap_values(X[:20])
    assert_allclose(mlcore.inspection.shap_values(theirs, X[:20]).values, expected, atol=1e-9)


def test_a_newer_scikit_learn_gets_a_warning(monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "1.99.dev0")
    with pytest.warns(UserWarning, match=r"1\.99\.dev0 is newer .* may differ"):
        import_model(tree.DecisionTreeRegressor().fit([[0]], [0]))


def test_saving_recommends_import_model_only_where_it_works(tmp_path):
    theirs = tree.DecisionTreeRegressor().fit([[0]], [0])
    with pytest.raises(TypeError, match="import_model converts it"):
        mlcore.save(theirs, tmp_path / "model")
    with pytest.raises(TypeError, match=r"Pipeline\. A model holds only trees: .* pickle\.$"):
        mlcore.save(make_pipeline(theirs), tmp_path / "model")


def test_what_is_not_supported_is_refused_by_name():
    X, y = sources.numbers(0, missing=0)
    with pytest.raises(UnsupportedModelError, match="init=LinearRegression"):
        import_model(
            ensemble.GradientBoostingRegressor(n_estimators=1, init=LinearRegression()).fit(X, y)
        )
    with pytest.raises(UnsupportedModelError, match="AdaBoostRegressor"):
        import_model(ensemble.AdaBoostRegressor())
    with pytest.raises(NotFittedError):
        import_model(ensemble.HistGradientBoostingRegressor())
    with pytest.raises(TypeError, match="but got dict"):
        import_model({})

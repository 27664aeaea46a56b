"""`BoostedTrees*` on duplicated, grouped and time-ordered rows, and with IDs."""

import pickle

import duckdb
import mlcore
import numpy as np
import pandas as pd
import pytest
import sklearn
from mlcore.ensemble import BoostedTreesClassifier, BoostedTreesRegressor
from mlcore.inspection import shap_values
from mlcore.tree import DecisionTreeRegressor, export_rules, export_sql
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_score

pytestmark = pytest.mark.filterwarnings("ignore:In column .* unseen")


def generate_noisy_classes(row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 5))
    return X, X[:, 0] + 2 * rng.normal(size=row_count) > 0


def generate_patients(patient_count, seed, class_count=2):
    """Each patient has five rows and one label."""
    rng = np.random.default_rng(seed)
    patients = np.repeat(np.arange(patient_count), 5)
    y = rng.integers(class_count, size=patient_count)[patients]
    numbers = {name: 0.9 * y + rng.normal(size=len(y)) for name in ("first", "second")}
    return pd.DataFrame({"patient": [f"p{seed}-{index}" for index in patients], **numbers}), y


def fit_classifier(X, y, **options):
    return BoostedTreesClassifier(random_state=0).fit(X, y, **options)


@pytest.mark.parametrize(
    ("copy_count", "jitter", "order"),
    [(2, 0, "shuffled"), (3, 0, "resampled"), (5, 0.05, "consecutive"), (5, 0.05, "shuffled")],
)
def test_duplicates_give_the_loss_of_one_copy(copy_count, jitter, order):
    (X, y), (X_test, y_test) = generate_noisy_classes(1000, 0), generate_noisy_classes(9000, 1)
    rng, rows = np.random.default_rng(2), np.repeat(np.arange(1000), copy_count)
    rows = {"shuffled": rng.permutation(rows), "resampled": rng.choice(rows, 3000)}.get(order, rows)
    model = fit_classifier(X[rows] + jitter * rng.normal(size=(len(rows), 5)), y[rows])
    expected = log_loss(y_test, fit_classifier(X, y).predict_proba(X_test))
    assert log_loss(y_test, model.predict_proba(X_test)) < 1.02 * expected


def test_counts_as_weights_give_the_model_of_the_expanded_rows():
    rng = np.random.default_rng(0)
    rates, cells = rng.uniform(0.2, 0.8, 64), rng.integers(64, size=20_000)
    X = pd.DataFrame({f"x{i}": (np.arange(64) // 4**i % 4).astype(str) for i in range(3)})
    y = rng.random(len(cells)) < rates[cells]
    keys, counts = np.unique(2 * cells + y, return_counts=True)
    weighted = fit_classifier(X.iloc[keys // 2], keys % 2, sample_weight=counts)
    errors = [
        np.abs(model.predict_proba(X)[:, 1] - rates).mean()
        for model in (weighted, fit_classifier(X.iloc[cells], y))
    ]
    assert errors[0] < 1.15 * errors[1] < 0.035


@pytest.mark.parametrize(("is_shuffled", "class_count"), [(False, 2), (True, 2), (True, 3)])
def test_an_unseen_id_scores_as_without_the_column(is_shuffled, class_count):
    X, y = generate_patients(600, 0, class_count)
    X_test, y_test = generate_patients(1000, 1, class_count)
    rows = np.random.default_rng(0).permutation(len(y)) if is_shuffled else np.arange(len(y))
    model, reference = (fit_classifier(each.iloc[rows], y[rows]) for each in (X, X.iloc[:, 1:]))
    expected = log_loss(y_test, reference.predict_proba(X_test))
    assert log_loss(y_test, model.predict_proba(X_test)) < 1.02 * expected
    assert model.score(X, y) > 0.98


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_model_with_a_fallback_works_in_every_interface(class_count, tmp_path):
    X, y = generate_patients(100, 0, class_count)
    model = BoostedTreesClassifier(max_iter=9, n_folds=2, random_state=0).fit(X, y)
    assert all(tree.threshold[0] == np.inf for tree in model.model_.trees)
    rows = pd.concat([X, generate_patients(100, 1, class_count)[0]])
    expected = model.predict_proba(rows)
    assert_allclose(model.predict_proba(rows[495:505]), expected[495:505], rtol=1e-12)
    mlcore.save(model, tmp_path / "model")
    for other in (mlcore.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict_proba(rows), expected)
    query = duckdb.from_df(rows).select(export_sql(model, dialect="duckdb"))
    assert [label for (label,) in query.fetchall()] == model.predict(rows).tolist()
    explained = shap_values(model, rows)
    totals = explained.values.sum(axis=1) + explained.base_values
    assert_allclose(totals, model.decision_function(rows), atol=1e-9)
    assert "patient" in str(export_rules(model.model_.member(0)))
    assert len(model.validation_score_) == model.n_iter_ + 1


def test_an_informative_missing_id_is_learned():
    rng = np.random.default_rng(0)
    ids, x = rng.integers(300, size=3000), rng.normal(size=3000)
    X = pd.DataFrame({"agent": np.where(ids < 30, None, ids.astype(str)), "x": x})
    y = np.where(ids < 30, 8, rng.normal(size=300)[ids]) + x
    assert BoostedTreesRegressor(random_state=0).fit(X, y).score(X, y) > 0.95


def generate_panel(group_count, seed):
    """A group's number identifies it, and says nothing about other groups."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(group_count, size=20 * group_count)
    X = np.column_stack([rng.normal(size=len(groups)), rng.permutation(group_count)[groups]])
    return X, X[:, 0] + 2 * rng.normal(size=group_count)[groups], groups


@pytest.mark.parametrize("cv", ["auto", GroupKFold(4)], ids=["auto", "splitter"])
def test_groups_prevent_memorising_them(cv):
    (X, y, groups), (X_test, y_test, _) = generate_panel(100, 0), generate_panel(100, 1)
    grouped = BoostedTreesRegressor(cv=cv, random_state=0).fit(X, y, groups=groups.astype(str))
    ungrouped = BoostedTreesRegressor(cv="random", random_state=0).fit(X, y)
    errors = [
        root_mean_squared_error(y_test, each.predict(X_test)) for each in (grouped, ungrouped)
    ]
    assert errors[0] < 0.9 * errors[1]


@pytest.mark.parametrize("cv", ["time", TimeSeriesSplit(3)], ids=["time", "splitter"])
def test_the_final_model_learns_from_the_newest_rows(cv):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(2000), rng.normal(size=2000)])
    y = X[:, 1] + 5 * (X[:, 0] >= 1920) + rng.normal(size=2000) / 3
    model = BoostedTreesRegressor(cv=cv, random_state=0).fit(X, y)
    assert model.predict([[2100, 0]])[0] > 4
    assert model.validation_score_[-1] < -0.5


def test_a_change_in_the_newest_rows_is_learned():
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(4000), rng.normal(size=4000)])
    y = X[:, 1] * np.where(X[:, 0] > 2700, -1, 1) + 0.3 * rng.normal(size=4000)
    model = BoostedTreesRegressor(cv="time", random_state=0).fit(X[:3000], y[:3000])
    assert root_mean_squared_error(y[3000:], model.predict(X[3000:])) < 0.4


@pytest.mark.parametrize("cv", ["auto", "time", TimeSeriesSplit(3)], ids=str)
def test_one_burst_of_counts_is_fitted(cv):
    X, y = np.random.default_rng(0).normal(size=(600, 3)), np.zeros(600)
    y[500:510] = 3
    model = BoostedTreesRegressor("poisson", cv=cv, random_state=0).fit(X, y)
    assert 0.005 < model.predict(X).mean() < 0.1


@pytest.mark.parametrize("model", [BoostedTreesRegressor(max_iter=3), DecisionTreeRegressor()])
def test_routed_groups_may_serve_only_the_splitter(model):
    X, y, groups = generate_panel(20, 0)
    with sklearn.config_context(enable_metadata_routing=True):
        assert len(cross_val_score(model, X, y, cv=GroupKFold(3), params={"groups": groups})) == 3


def test_validation_targets_do_not_reach_training():
    rng = np.random.default_rng(0)
    shops = rng.integers(500, size=2000)
    X = pd.DataFrame({"shop": shops.astype(str)})
    y, cv = rng.normal(size=500)[shops], [(np.arange(1500), np.arange(1500, 2000))]
    model = BoostedTreesRegressor(cv=cv, max_iter=1, random_state=0)
    expected = model.fit(X, y).predict(X)
    y[1500:] = rng.normal(size=500) + 1
    assert_array_equal(model.fit(X, y).predict(X), expected)


def test_target_encoding_gives_no_gain_on_validation_noise():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(1500, size=4000).astype(str)})
    scores = BoostedTreesRegressor(random_state=0).fit(X, rng.normal(size=4000)).validation_score_
    assert scores[-1] < 0.99 * scores[0]


def test_a_splitter_sets_the_number_of_folds():
    X, y = generate_noisy_classes(300, 0)
    model = BoostedTreesClassifier(cv=KFold(3)).fit(X, y)
    assert model.params_["n_folds"] == model.n_trees_per_iteration_ == 3


def test_early_stopping_can_be_turned_off():
    X, y = generate_noisy_classes(300, 0)
    model = BoostedTreesClassifier(early_stopping=False, max_iter=150).fit(X, y)
    assert (model.n_iter_, len(model.validation_score_)) == (150, 0)


def test_a_class_within_one_group_is_learned():
    X, _ = generate_noisy_classes(600, 0)
    y, groups = (X[:, 0] > 0) + (X[:, 0] > 1.5) * 1, np.arange(600) % 5
    groups[y == 2] = 0
    assert fit_classifier(X, y, groups=groups).score(X, y) > 0.98


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({}, {"groups": [1, 2]}, "groups has length 2, but X has 300 rows"),
        ({}, {"groups": np.ones(300)}, "groups has only 1 distinct key"),
        ({"cv": "grouped"}, {}, "'cv' parameter must be"),
        ({"cv": 5}, {}, "'cv' parameter must be"),
        ({"cv": [([0, 1], [999])]}, {}, "Split 0 of cv is not a pair of row indices"),
        ({"cv": [([0, 1], [1, 2])]}, {}, "rows in both training and validation"),
        ({}, {"groups": [1, "a"] * 150}, "groups must hold keys of one type"),
        ({"cv": []}, {}, "cv has no splits"),
        ({"cv": KFold()}, {"X_val": np.ones((1, 5)), "y_val": [1]}, "cv and X_val"),
        ({"early_stopping": False}, {"X_val": np.ones((1, 5)), "y_val": [1]}, "is False"),
        ({"quantile": 0.9}, {}, "quantile needs loss='quantile'"),
    ],
)
def test_an_error_names_its_cause(params, options, message):
    with pytest.raises(ValueError, match=message):
        BoostedTreesRegressor(**params).fit(*generate_noisy_classes(300, 0), **options)

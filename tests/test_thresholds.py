"""A threshold travels with its model, and every interface obeys it."""

import pickle
import re
from pathlib import Path

import dask.array as da
import lightgbm
import mlcore
import mlcore.dask
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.metrics
import sklearn.tree
from command_line import error_of, run, scores
from engines import AVAILABLE, in_duckdb, quiet_engines, score_in
from mlcore import Model, ensemble, tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(500, 3)).round(2), columns=list("abc"))
Y = np.where(X["a"] + X["b"] + RNG.normal(size=500) > 1.5, "fraud", "ok")
ESTIMATORS = {
    "tree": tree.DecisionTreeClassifier(min_samples_leaf=10),
    "forest": ensemble.RandomForestClassifier(10, random_state=0),
    "boosting": ensemble.HistGradientBoostingClassifier(max_iter=5),
    "tuned": ensemble.BoostedTreesClassifier(max_iter=3, random_state=0),
}


@pytest.fixture(params=list(ESTIMATORS), scope="module")
def plain(request):
    return clone(ESTIMATORS[request.param]).fit(X, Y)


def decisions(model, threshold, pos_label="ok"):
    index = int(pos_label == "ok")
    is_reached = model.predict_proba(X)[:, index] >= threshold
    return np.where(is_reached, pos_label, ["ok", "fraud"][index])


@pytest.mark.parametrize("pos_label", ["fraud", "ok"])
def test_a_probability_on_the_threshold_reaches_it(plain, pos_label):
    before = plain.predict(X)
    for threshold in [0, 1, *plain.predict_proba(X)[:12].ravel()]:
        expected = decisions(plain, threshold, pos_label)
        for model in (plain, Model.of(plain)):
            copy = model.with_threshold(threshold, pos_label=pos_label)
            assert_array_equal(copy.predict(X), expected)
            assert_array_equal(copy.with_threshold(None).predict(X), before)
    assert_array_equal(plain.predict(X), before)


@pytest.mark.parametrize(("threshold", "pos_label"), [(0.1, "fraud"), (0.9, None)])
def test_it_survives_storing_cloning_and_fitting(plain, threshold, pos_label, tmp_path):
    model, expected = (
        plain.with_threshold(threshold, pos_label=pos_label),
        decisions(plain, threshold, pos_label or "ok"),
    )
    assert (expected != plain.predict(X)).any()
    copies = []
    for stored in (model, Model.of(model)):
        mlcore.save(stored, tmp_path / "model")
        copies += [mlcore.load(tmp_path / "model"), Model.load(tmp_path / "model")]
        copies.append(pickle.loads(pickle.dumps(stored)))
    for copy in [*copies, clone(model).fit(X, Y), clone(copies[0]).fit(X, Y)]:
        assert_array_equal(copy.predict(X), expected)
    assert model.score(X, Y) == np.mean(expected == Y)
    if hasattr(model, "staged_predict"):
        assert_array_equal(list(model.staged_predict(X))[-1], expected)


def test_dask_obeys_it():
    model = clone(ESTIMATORS["forest"]).fit(X.to_numpy(), Y).with_threshold(0.9)
    rows, expected = da.from_array(X.to_numpy(), (200, 3)), model.predict(X.to_numpy())
    assert_array_equal(mlcore.dask.predict(model, rows).compute(), expected)
    assert mlcore.dask.evaluate(model, rows, Y).accuracy() == np.mean(expected == Y)


@quiet_engines
@pytest.mark.parametrize("dialect", AVAILABLE)
@pytest.mark.parametrize("pos_label", ["fraud", "ok"])
def test_sql_obeys_it(plain, dialect, pos_label):
    for threshold in (0.1, 0.3, 0.7, 0.9):
        model = plain.with_threshold(threshold, pos_label=pos_label)
        assert score_in(dialect, model, pa.table(X)) == model.predict(X).tolist()
    probabilities = score_in(dialect, model, pa.table(X), probability_of="fraud")
    assert_allclose(probabilities, plain.predict_proba(X)[:, 0], atol=1e-12)


def test_rules_and_pictures_obey_it():
    plain = tree.DecisionTreeClassifier().fit([[0]] * 10 + [[1]] * 10, [0] * 17 + [1] * 3)
    assert [rule.prediction for rule in plain.explain([[0], [1]])] == [0, 0]
    model = plain.with_threshold(0.3)
    for rules in (model.explain([[0], [1]]), tree.export_rules(model.prune(0.0))):
        assert [(rule.prediction, rule.confidence) for rule in rules] == [(0, 1), (1, 0.3)]
    assert re.findall(r"class: (\d)", tree.export_text(model)) == ["0", "1"]
    assert re.findall(r"class = (\d)", tree.export_graphviz(model)) == ["0", "0", "1"]
    assert re.findall(r"<li.*?<span>(\d)</span>", tree.export_html(model)) == ["0", "0", "1"]

    def is_last_leaf_orange(model):
        *_, fill = re.findall(r'fillcolor="#(\w+)"', tree.export_graphviz(model, filled=True))
        return fill[:2] > fill[4:]

    assert is_last_leaf_orange(plain.with_threshold(0.1))
    assert not is_last_leaf_orange(plain)


def search():
    return GridSearchCV(ESTIMATORS["tree"], {"max_depth": [1, 3]}, cv=2)


@pytest.mark.parametrize(
    "wrapper",
    [
        search(),
        FixedThresholdClassifier(ESTIMATORS["forest"]),
        FixedThresholdClassifier(search(), threshold=0.2, pos_label="fraud"),
        FixedThresholdClassifier(
            FrozenEstimator(clone(ESTIMATORS["tree"]).fit(X, Y)), threshold=0.9
        ),
        TunedThresholdClassifierCV(ESTIMATORS["boosting"], cv=2),
        TunedThresholdClassifierCV(
            ESTIMATORS["tree"],
            scoring=sklearn.metrics.make_scorer(sklearn.metrics.f1_score, pos_label="fraud"),
        ),
    ],
)
def test_a_wrapper_is_saved_as_it_predicts(wrapper, tmp_path):
    mlcore.save(wrapper.fit(X, Y), tmp_path / "model")
    loaded = mlcore.load(tmp_path / "model")
    assert type(loaded).__module__.startswith("mlcore")
    assert_array_equal(loaded.predict(X), wrapper.predict(X))
    assert_array_equal(Model.of(wrapper).predict(X), wrapper.predict(X))


def test_a_wrapper_around_another_library_is_imported():
    inner = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1)
    wrapper = FixedThresholdClassifier(inner, threshold=0.8).fit(X, Y)
    assert_array_equal(mlcore.import_model(wrapper).predict(X), wrapper.predict(X))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda model: model.with_threshold(1.5), "from 0 to 1"),
        (lambda model: model.with_threshold(np.nan), "from 0 to 1"),
        (lambda model: model.with_threshold(0.5, pos_label=1), "one of the classes"),
        (lambda model: model.with_threshold(0.5).fit(X, np.arange(500) % 3), "model has 3"),
        (lambda model: model.fit(X, np.c_[Y, Y]).with_threshold(0.5), "has 2 outputs"),
        (lambda _: tree.DecisionTreeRegressor().fit(X, X["a"]).tree_.with_threshold(0), "regress"),
        (lambda model: tree.to_sklearn(model.with_threshold(0.5)), "cannot hold a threshold"),
        (lambda _: Model.of(search()), "no model yet"),
        (
            lambda model: Model.of(
                FixedThresholdClassifier(model, response_method="decision_function")
            ),
            "predict_proba",
        ),
        (
            lambda model: Model.from_state(model.tree_.__getstate__() | {"threshold": [0.5, 2]}),
            "damaged",
        ),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises((ValueError, TypeError), match=message):
        misuse(clone(ESTIMATORS["tree"]).fit(X, Y))


@pytest.fixture
def _files(workspace):
    X.assign(y=Y).to_csv("rows.csv", index=False)


@pytest.mark.usefixtures("_files")
def test_the_command_line_keeps_and_overrides_it():
    said = run(
        "fit rows.csv --target y -o m --max-depth 4 --threshold 0.2 --pos-label Fraud"
    ).stdout
    assert "Threshold: fraud where its probability is at least 0.2\n" in said
    model = mlcore.load("m")
    for options, expected in [
        ("", decisions(model, 0.2, "fraud")),
        ("--threshold 0.05", decisions(model, 0.05, "fraud")),
        ("--threshold 0.05 --pos-label ok", decisions(model, 0.05)),
    ]:
        assert_array_equal(scores(f"m rows.csv {options}")[0]["prediction"], expected)
        judged = run(f"evaluate m rows.csv --target y --json {options}").stdout
        assert f'"accuracy": {np.mean(expected == Y)}' in judged

    run("show m --format sql --probability-of fraud -o query")
    found = in_duckdb(pa.table(X), f"SELECT {Path('query').read_text()} FROM data")
    assert_array_equal(np.ravel(found), model.predict_proba(X)[:, 0])


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("f1", sklearn.metrics.f1_score),
        ("f2", lambda *pair: sklearn.metrics.fbeta_score(*pair, beta=2)),
        ("accuracy", sklearn.metrics.accuracy_score),
        ("balanced-accuracy", sklearn.metrics.balanced_accuracy_score),
        ("matthews_corrcoef", sklearn.metrics.matthews_corrcoef),
    ],
)
def test_fit_tunes_it_on_the_held_out_rows(name, metric, held_out_masks):
    options = f"--min-samples-leaf 15 --threshold {name} --pos-label fraud"
    said = run(f"fit rows.csv --target y -o m {options}").stdout
    (held,) = held_out_masks
    trial = tree.DecisionTreeClassifier(min_samples_leaf=15, random_state=0).fit(X, Y, ~held)
    truth, probabilities = Y[held] == "fraud", trial.predict_proba(X[held])[:, 0]
    best = max(metric(truth, probabilities >= cut) for cut in set(probabilities))
    chosen = Model.load("m").probability_threshold.probability
    assert metric(truth, probabilities >= chosen) == best
    assert re.search(f"at least {chosen}, .* {best:.3f}\n", said)


@pytest.mark.usefixtures("_files")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target y --threshold f1", "For the rarer, pass --pos-label 'fraud'"),
        ("--target y --threshold 30", "from 0 to 1, or one of f1"),
        ("--target y --threshold accuracy --holdout 0", "need both classes"),
        ("--target y --threshold 0.1 --pos-label bad", "one of fraud, ok"),
        ("--target y --pos-label ok", "needs --threshold"),
        ("--target a --threshold 0.1", "needs a classification task"),
    ],
)
def test_fit_names_a_misuse(options, message):
    assert message in error_of(f"fit rows.csv -o m {options}")
    assert not Path("m").exists()

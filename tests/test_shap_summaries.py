"""What is made of SHAP values: units, importances, reasons, charts and `shap.Explanation`."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.ensemble
import sources
from command_line import error_of, run, scores
from matplotlib.figure import Figure
from mlcore import ensemble, save, tree
from mlcore.inspection import shap_values
from numpy.testing import assert_allclose, assert_array_equal

X, SIGNAL = sources.frame()
X = X.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)) % 9, "D"))
X = X.assign(**{"$a$ or $b": 0.0})


def forest(classes):
    labels = np.array(["no", "yes", "zero"])[sources.target(SIGNAL, classes)]
    return ensemble.RandomForestClassifier(4, max_depth=5, random_state=0).fit(X, labels)


@pytest.mark.parametrize(
    ("estimator", "kind", "units", "outputs"),
    [
        (tree.DecisionTreeRegressor(), "any", "prediction", (0,)),
        (tree.DecisionTreeClassifier(), 2, "probability", (0, 1)),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), 2, "log odds", (1,)),
        (ensemble.HistGradientBoostingClassifier(max_iter=2), 3, "raw score", (0, 1, 2)),
        (ensemble.BoostedTreesRegressor("poisson", max_iter=2), "share", "log of prediction", (0,)),
        (sklearn.ensemble.GradientBoostingClassifier(loss="exponential"), 2, "raw score", (1,)),
    ],
)
def test_units_and_shapes(estimator, kind, units, outputs):
    rows = X[["unit price", "visits"]]
    result = shap_values(estimator.fit(rows, sources.target(SIGNAL, kind)), rows[:7])
    last_axis = (len(outputs),) * (len(outputs) > 1)
    assert (result.units, result.outputs) == (units, outputs)
    assert (result.values.shape, result.base_values.shape) == ((7, 2, *last_axis), (7, *last_axis))
    assert result.feature_names == ("unit price", "visits")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas, lambda rows: rows])
def test_columns_follow_the_model_in_any_table(convert):
    model, rows = forest(2), X[:20].astype({"shop": float})
    result, expected = shap_values(model, convert(rows.iloc[:, ::-1])), shap_values(model, X[:20])
    assert_array_equal(result.values, expected.values)
    converted = result.to_shap()
    assert converted.feature_names == list(X.columns)
    assert converted.data[3, [0, 5]].tolist() == [X["unit price"][3], 3]
    assert converted.display_data[3, 5] == str(X["day"][3])
    assert (
        converted.display_data[:, 3].tolist()
        == X["job"][:20].astype(object).fillna("missing").tolist()
    )
    assert_array_equal(converted[:, "visits", "yes"].values, expected.values[:, 4, 1])
    assert_array_equal(converted.base_values, expected.base_values)


def test_importances_are_mean_sizes_in_falling_order():
    two, three = shap_values(forest(2), X), shap_values(forest(3), X)
    for importances, values in [
        (two.importances(), two.values[..., [1]]),
        (three.importances("no"), three.values[..., [0]]),
        (three.importances(), three.values),
    ]:
        expected = pd.Series(np.abs(values).sum(axis=2).mean(axis=0), X.columns)
        pd.testing.assert_series_equal(
            pd.Series(importances), expected.sort_values(ascending=False)
        )


@pytest.mark.parametrize("classes", [2, 3])
def test_reasons_are_the_largest_contributions(classes):
    model = forest(classes)
    result = shap_values(model, X)
    explained = model.predict_proba(X).argmax(axis=1) if classes > 2 else 1
    values = result.values[np.arange(len(X)), :, explained]
    order = np.argsort(-np.abs(values), axis=1, kind="stable")
    reasons = result.top_reasons(99)
    assert_array_equal(reasons.values, np.take_along_axis(values, order, axis=1))
    assert_array_equal(reasons.features[:, :2], np.array(X.columns)[order[:, :2]])
    assert set(reasons.features[:, -1]) == {None}


def test_reasons_are_for_the_class_of_the_threshold():
    boosted = ensemble.HistGradientBoostingClassifier(max_iter=3).fit(X, SIGNAL > 2)
    for model in (boosted, forest(2)):
        first, plain = model.classes_[0], shap_values(model, X)
        flagging = shap_values(model.with_threshold(0.1, pos_label=first), X)
        assert_array_equal(flagging.top_reasons().values, -plain.top_reasons().values)
        assert_array_equal(flagging.top_reasons().values, plain.top_reasons(output=first).values)


def test_labels_outlast_a_change_to_the_rows():
    rows = X.copy()
    result = shap_values(forest(2), rows)
    rows["visits"] += 1
    labels = result.plot_waterfall(1, ax=Figure().subplots()).get_yticklabels()
    assert f"visits = {X['visits'][1]}" in [label.get_text() for label in labels]


def test_an_output_must_exist_and_several_targets_need_one():
    with pytest.raises(ValueError, match="one of 'no', 'yes'"):
        shap_values(forest(2), X).top_reasons(output=1)
    result = shap_values(tree.DecisionTreeRegressor().fit(X, np.c_[SIGNAL, -SIGNAL]), X)
    with pytest.raises(ValueError, match="one of 0, 1"):
        result.top_reasons()
    assert_array_equal(result.top_reasons(output=0).values, -result.top_reasons(output=1).values)


def test_the_waterfall_leads_from_the_base_to_the_score():
    model, row = forest(2), int(X["job"].isna().argmax())
    result = shap_values(model, X)
    ax = result.plot_waterfall(row, max_features=5, ax=Figure().subplots())
    starts, steps = np.transpose([(bar.get_x(), bar.get_width()) for bar in ax.patches])
    assert_allclose(starts + steps, [model.predict_proba(X)[row, 1], *starts[:-1]])
    assert_allclose(starts[-1], result.base_values[row, 1])
    assert ax.get_xlabel() == "Probability for yes"
    assert ax.get_yticklabels()[-1].get_text() == "2 other features"

    ax = result.plot_waterfall(row, ax=Figure().subplots())
    labels = {label.get_text() for label in ax.get_yticklabels()}
    assert {"job is missing", f"day = {X['day'][row].date()}", "$a$ or $b = 0"} <= labels
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())
    ax.figure.savefig(io.BytesIO())


def test_the_bar_chart_shows_the_importances():
    result = shap_values(forest(3), X)
    ax = result.plot_importances(ax=Figure().subplots())
    names = [label.get_text() for label in ax.get_yticklabels()]
    lengths = [bar.get_width() for bar in ax.patches]
    assert list(zip(names, lengths, strict=True)) == list(result.importances().items())


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("classes", [2, 3])
def test_predict_writes_reasons(classes, monkeypatch):
    monkeypatch.setattr("mlcore.cli._reasons.MOST_VALUES", 1)
    monkeypatch.setattr("mlcore.cli._sources._batch_rows", lambda columns: 250)
    save(model := forest(classes), "model")
    X.to_parquet("rows.parquet")
    written, _ = scores("model rows.parquet --reasons 7")
    reasons = shap_values(model, X).top_reasons(7)
    assert_array_equal(written.filter(like="contribution_"), reasons.values)
    assert written.filter(like="reason_").fillna("").to_numpy().tolist() == [
        [name or "" for name in row] for row in reasons.features
    ]
    X[:0].to_parquet("none.parquet")
    assert run("predict model none.parquet --reasons 1 -o -").stdout == (
        '"prediction","reason_1","contribution_1"\n'
    )
    save(tree.DecisionTreeRegressor().fit(X, np.c_[SIGNAL, SIGNAL]), "model")
    assert "one target" in error_of("predict model rows.parquet --reasons 1 -o -")

"""Pooling rare categories heeds weights, and never ignores a column in silence."""

import numpy as np
import pandas as pd
import pytest
from datasets import make_estimator
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor
from numpy.testing import assert_allclose, assert_array_equal


def draw_rows(rows, categories, classes=2):
    """Categories of very unequal size, each with a rate of its own."""
    rng = np.random.default_rng(rows)
    codes = (categories * rng.random(rows) ** 3).astype(int)
    frame = pd.DataFrame({"place": [f"p{code}" for code in codes], "day": rng.integers(0, 3, rows)})
    return frame, rng.binomial(classes - 1, 0.3 + 0.4 * rng.random(categories)[codes])


def assert_same_tree(first, second):
    assert first.tree_.categories == second.tree_.categories
    assert first.tree_.left_categories == second.tree_.left_categories
    assert_array_equal(first.tree_.threshold, second.tree_.threshold)
    assert_allclose(first.tree_.value, second.tree_.value)


def test_categories_without_weight_do_not_count():
    frame = pd.DataFrame({"x": list("abcdefghijk")})
    model = DecisionTreeClassifier().fit(frame, [0, 1, 0, 1] + [0] * 7, [1] * 4 + [0] * 7)
    assert model.predict(frame[:4]).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"class_weight": "balanced"},
        {"min_samples_leaf": 0.02},
        {"min_samples_split": 0.1},
        {"min_weight_fraction_leaf": 0.02},
        {"min_samples_category": 9},
        {"ccp_alpha": "cv"},
        {"max_leaf_nodes": 9},
        {"splitter": "random", "max_features": 1, "random_state": 0},
        {"criterion": "absolute_error"},
        {"criterion": "poisson"},
    ],
    ids=str,
)
def test_zero_weight_equals_dropping_the_row(params):
    frame, y = draw_rows(3000, 80, classes=3)
    is_kept = np.random.default_rng(1).random(3000) < np.where(y == 0, 0.2, 0.6)
    weighted, dropped = (make_estimator(**{"criterion": "gini"} | params) for _ in range(2))
    assert_same_tree(weighted.fit(frame, y, is_kept), dropped.fit(frame[is_kept], y[is_kept]))
    assert dropped.get_n_leaves() > 1


@pytest.mark.parametrize("rows", [2000, 50_000])
@pytest.mark.parametrize("columns", [["place"], ["place", "day"]], ids=str)
@pytest.mark.parametrize("params", [{}, {"min_samples_category": 12}], ids=str)
def test_aggregated_rows_are_pooled_as_the_rows_that_they_stand_for(rows, columns, params):
    frame, y = draw_rows(rows, 150)
    totals = frame[columns].assign(y=y).value_counts().reset_index()
    aggregated = DecisionTreeClassifier(**params).fit(totals[columns], totals["y"], totals["count"])
    raw = DecisionTreeClassifier(**params).fit(frame[columns], y)
    assert aggregated.tree_.categories == raw.tree_.categories
    assert_allclose(aggregated.predict_proba(frame), raw.predict_proba(frame))
    assert raw.get_n_leaves() > 10


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_table_of_means_splits_or_says_why_not(criterion):
    frame, y = draw_rows(20_000, 100)
    means = frame.assign(y=y).groupby("place")["y"].agg(["mean", "size"]).reset_index()
    X, model = means[["place"]], make_estimator(criterion, min_samples_category=100)
    is_kept = means["size"] >= 100
    model.fit(X, means["mean"], means["size"])
    assert_allclose(model.predict(X[is_kept]), means["mean"][is_kept])
    for alpha in (0, "cv"):
        model = make_estimator(criterion, ccp_alpha=alpha).fit(X, means["mean"], means["size"])
        assert model.get_n_leaves() > 90
    with pytest.raises(ValueError, match=r"'place'.*min_samples_category=1"):
        make_estimator(criterion).fit(X, means["mean"], means["size"] / 20_000)


def test_sparse_groups_and_their_means_are_still_seen_as_aggregated():
    frame, y = draw_rows(20_000, 150)
    rng = np.random.default_rng(0)
    frame = frame.assign(shop=rng.zipf(1.5, 20_000) % 300, size=rng.random(20_000), y=y)
    groups = (
        frame.groupby(["place", "day", "shop", "y"])["size"].agg(["mean", "size"]).reset_index()
    )
    X = groups[["place", "day", "shop", "mean"]]
    aggregated = DecisionTreeClassifier(max_depth=1).fit(X, groups["y"], groups["size"])
    raw = DecisionTreeClassifier(max_depth=1).fit(frame[["place"]], y)
    assert aggregated.tree_.categories == raw.tree_.categories


def test_cross_validation_spreads_aggregated_rows_over_its_folds():
    frame, y = draw_rows(50_000, 100)
    totals = frame.assign(y=y).value_counts().reset_index()
    raw = DecisionTreeClassifier(ccp_alpha="cv").fit(frame, y)
    model = DecisionTreeClassifier(ccp_alpha="cv").fit(
        totals[list(frame)], totals["y"], totals["count"]
    )
    assert model.ccp_curve_.errors.min() == pytest.approx(raw.ccp_curve_.errors.min(), rel=0.003)
    assert 3 < model.get_n_leaves() < 100


@pytest.mark.parametrize("scale", [1e-6, 10, 1e6])
def test_large_weights_do_not_make_rare_categories_common(scale):
    frame, y = draw_rows(3000, 300)
    rng = np.random.default_rng(0)
    frame, weights = frame.assign(x=rng.integers(0, 50_000, 3000)), rng.integers(1, 9, 3000)
    plain, scaled = (
        DecisionTreeClassifier(max_depth=1).fit(frame, y, weights * by) for by in (1, scale)
    )
    assert_same_tree(plain, scaled)
    ids = frame[["day"]].assign(id=[f"row {row}" for row in range(3000)])
    with pytest.warns(UserWarning, match="'id' of X is ignored"):
        assert 1 not in DecisionTreeClassifier().fit(ids, y, weights * scale).tree_.feature


def fit_on(texts, **params):
    y = np.random.default_rng(0).random(len(texts))
    return DecisionTreeRegressor(**params).fit(pd.DataFrame({"x": texts}), y)


@pytest.mark.parametrize(
    ("texts", "named"),
    [
        ([*(f"{number}.5" for number in range(40)), " "], "stray value ' '"),
        ([*(f"{number}.5" for number in range(200))] * 3 + ["n/a"] * 90, "stray value 'n/a'"),
        ([*(f"{number / 7:.2f}" for number in range(99)), *["0.00"] * 900, "?"], "stray value '?'"),
        ([*map(str, range(0, 4000, 37)), "unknown"], "stray value 'unknown'"),
        (pd.Categorical([*(f"{number},25" for number in range(40)), "-"]), "stray value '-'"),
        ([f"${number * 99:,.2f}" for number in range(40)], "such as '$0.00'"),
        ([*(f"US${number}.45" for number in range(400)), *["n/a", "-"] * 99], "stray value '-'"),
        ([f"{number}%" for number in range(40)], "such as '0%'"),
        ([f"{number} kg" for number in range(40)], "such as '0 kg'"),
    ],
)
def test_amounts_that_arrived_as_text_are_refused(texts, named):
    with pytest.raises(ValueError, match="column 'x' of X: it holds amounts as text") as refusal:
        fit_on(texts)
    assert named in str(refusal.value)


@pytest.mark.parametrize("code", ["{:05}", "9{:04}", "{}", "{} AB"])
def test_codes_that_repeat_stay_categories(code):
    codes = [code.format(number * 7) for number in range(60)]
    model = fit_on(codes * 60 + [code.format(number) for number in range(1000, 1200)] + ["?"])
    assert model.tree_.categories[0] == tuple(sorted(codes))


@pytest.mark.parametrize(
    ("texts", "params"),
    [
        (list(map(str, range(500))), {}),
        ([*(f"{number * 13:05}" for number in range(500)), "unknown"], {}),
        ([*map(str, range(500))] * 3 + ["unknown"], {}),
        ([*(f"C{number}" for number in range(500)), *["none"] * 500], {}),
        ([*(f"C{number}" for number in range(2000)), *["n/a", "-"] * 100], {}),
        ([f"192.168.100.{number}" for number in range(100, 250)], {}),
        ([f"{1000 + number} AB" for number in range(400)] * 3, {}),
        ([f"SKU {1000 + number}" for number in range(400)], {}),
        ([f"{250 + number / 10:.1f}" for number in range(400)] * 3, {}),
        ([f"+44100930{number:04}" for number in range(400)], {}),
        ([*map(str, range(90000, 90400)), "K1A 0B1"], {}),
        (pd.date_range("2024", periods=500).astype(str), {}),
        (pd.Categorical(np.arange(500) / 2), {}),
        ([f"{number}.5" for number in range(40)], {"categorical_features": ["x"]}),
        (list("aabbcc"), {"min_samples_category": 3}),
    ],
)
def test_any_other_column_that_pooling_empties_gets_one_warning(texts, params):
    with pytest.warns(UserWarning, match="'x' of X is ignored.*min_samples_category") as warnings:
        fit_on(texts, ccp_alpha="cv", **params)
    assert [warning.filename for warning in warnings] == [__file__]


def test_whole_numbers_that_repeat_beside_a_stray_get_a_warning():
    amounts = np.random.default_rng(0).integers(0, 1000, 2200)
    frame = pd.DataFrame({"x": [*map(str, amounts[1:]), "n/a"]})
    with pytest.warns(UserWarning, match="'x' of X is read as categories.*stray value 'n/a'"):
        DecisionTreeClassifier().fit(frame, np.append(amounts[1:], 0) >= 500)


def test_fractions_beside_a_stray_get_a_warning_even_if_few_are_pooled():
    with pytest.warns(UserWarning, match="'x' of X is read as categories.*stray value ' '"):
        fit_on([f"{number}.5" for number in range(30)] * 60 + ["99.5", " "])


def test_a_rare_category_is_not_taken_for_a_common_one_that_is_spelled_alike():
    frame = pd.DataFrame({"x": ["7", "cook", "other"] * 9 + ["007", "Cook", "rare"]})
    y = [1, 1, 0] * 9 + [0, 0, 0]
    model = DecisionTreeClassifier(min_samples_category=2).fit(frame, y)
    assert model.predict(frame).tolist() == y

"""Tables go straight in, and categories split exactly."""

import datetime
import itertools
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from datasets import every_type, make_estimator
from judge import running_losses
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor
from numpy.testing import assert_allclose, assert_array_equal


class Stream:
    """A table known only through Arrow's C interface."""

    def __init__(self, table):
        self.__table = table

    def __arrow_c_stream__(self, requested_schema=None):
        return self.__table.__arrow_c_stream__()


def rechunked(table):
    return pa.concat_tables([table[:3], table[3:3], table[3:1001], table[1001:]])


LIBRARIES = {
    "arrow": lambda table: table,
    "chunks": rechunked,
    "stream": lambda table: Stream(rechunked(table)),
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas_nullable": lambda table: table.to_pandas().convert_dtypes(),
    "pandas_arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas_objects": lambda table: table.to_pandas().astype(object),
}


TABLE = every_type(20_000)
NOISE = np.random.default_rng(1).random(len(TABLE))
MODEL = DecisionTreeRegressor().fit(TABLE, NOISE)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_same_tree_and_scores(library):
    table = LIBRARIES[library](TABLE)
    assert set(MODEL.tree_.feature) == {-2, *range(10)}
    assert_array_equal(MODEL.predict(table), NOISE)
    assert_array_equal(
        DecisionTreeRegressor().fit(table, NOISE).tree_.threshold, MODEL.tree_.threshold
    )
    shuffled = TABLE.append_column("extra", [[[1]] * len(TABLE)]).select(range(11, -1, -1))
    for rows in (slice(5, 6), slice(13, 300), slice(0, 0)):
        assert_array_equal(MODEL.predict(LIBRARIES[library](shuffled[rows])), NOISE[rows])


def test_a_pickle_keeps_the_categories():
    copy = pickle.loads(pickle.dumps(MODEL))
    assert_array_equal(copy.predict(TABLE), NOISE)
    assert copy.tree_.left_categories == MODEL.tree_.left_categories


def test_an_instant_scores_the_same_in_any_unit_or_zone():
    days = pd.date_range("1969-12-01", periods=60, tz="UTC")
    model = DecisionTreeRegressor().fit(pd.DataFrame({"at": days}), range(60))
    for form in [
        days.as_unit("s"),
        days.as_unit("ns").tz_convert("America/New_York"),
        days.tz_localize(None),
        days.date,
        days.tz_convert("Asia/Tokyo").to_pydatetime(),
    ]:
        assert model.predict(pd.DataFrame({"at": form})).tolist() == list(range(60))
    assert model.predict(pl.DataFrame({"at": [datetime.date(1970, 1, 1)]})) == 31


def test_a_decimal_scores_the_same_at_any_scale():
    model = DecisionTreeRegressor().fit(pa.table({"x": [0.1, np.nextafter(0.1, 1)]}), [0, 1])
    for scale in (1, 17, 30):
        assert (
            model.predict(pa.table({"x": pa.array([Decimal("0.1")], pa.decimal128(38, scale))}))
            == 0
        )


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_categories_are_matched_by_value(table):
    trees = ["ash", "elm", "oak", None]
    model = DecisionTreeRegressor().fit(table({"tree": trees}), [1, 2, 3, 4])
    assert model.predict(pd.DataFrame({"tree": pd.Categorical(["oak"])})) == 3
    assert model.predict(table({"tree": ["yew", "ash"]})).tolist() == [4, 1]
    assert model.predict(table({"tree": [None]})) == 4
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert model.predict([[np.nan], ["elm"]]).tolist() == [4, 2]


def test_numbers_as_categories():
    X, y = np.array([[2**60, 0], [2**60 + 1, 0], [2**60 + 2, 0]]), [1, 0, 1]
    for choice in ([0], [True, False]):
        model = DecisionTreeClassifier(categorical_features=choice, max_depth=1).fit(X, y)
        assert model.predict(X).tolist() == y
        assert model.is_categorical_.tolist() == [True, False]
    model = DecisionTreeClassifier(categorical_features=["a"]).fit(
        pd.DataFrame({"a": [1, 2, 3]}), y
    )
    assert model.predict(pl.DataFrame({"a": [2.0, 2.5]})).tolist() == [0, 1]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        pa.table,
        lambda frame: pl.DataFrame(
            {"size": frame["size"].tolist()},
            {"size": pl.Enum(frame["size"].cat.categories.tolist())},
        ),
    ],
)
def test_ordered_categories_split_by_their_order(convert):
    sizes = pd.Categorical(["S", "M", "XL"], ["XS", "S", "M", "L", "XL"], ordered=True)
    frame = convert(pd.DataFrame({"size": sizes}))
    model = DecisionTreeRegressor(monotonic_cst={"size": 1}).fit(frame, [1, 2, 4])
    assert model.predict(pd.DataFrame({"size": ["XS", "M", "XL"]})).tolist() == [1, 2, 4]
    assert DecisionTreeRegressor().fit(frame, [1, 0, 1]).get_depth() == 2


def loss_of(criterion, y, weights, *sides):
    return sum(float(running_losses(criterion, y[side], weights[side])[-1]) for side in sides)


@pytest.mark.parametrize("rows", [300, 6000])
@pytest.mark.parametrize(
    ("criterion", "classes", "outputs"),
    [
        ("gini", 2, 1),
        ("entropy", 4, 1),
        ("gini", 3, 2),
        ("squared_error", 9, 1),
        ("squared_error", 9, 2),
        ("poisson", 9, 1),
    ],
)
def test_few_categories_get_the_best_of_all_subsets(rows, criterion, classes, outputs):
    rng = np.random.default_rng(rows)
    codes, weights = rng.integers(0, 7, rows), rng.random(rows)
    y = (
        rng.integers(0, classes, (7, outputs))[codes] + (rng.random((rows, outputs)) < 0.3)
    ) % classes
    X = np.where(codes == 6, np.nan, codes)[:, np.newaxis]
    model = make_estimator(criterion, categorical_features=[0], max_depth=1).fit(X, y, weights)
    subsets = (
        np.isin(codes, subset)
        for size in range(1, 7)
        for subset in itertools.combinations(range(6), size)
    )
    least = min(loss_of(criterion, y, weights, left, ~left) for left in subsets)
    left = model.apply(X) == 1
    assert loss_of(criterion, y, weights, left, ~left) == pytest.approx(least)
    assert left.sum() == model.tree_.n_node_samples[1]


@pytest.mark.parametrize(("rows", "categories"), [(900, 60), (70_000, 100), (70_000, 10_000)])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_many_categories_get_the_best_allowed_cut_of_their_means(rows, categories, criterion):
    rng = np.random.default_rng(categories)
    codes, least_rows, leaf = (
        rng.integers(0, categories, rows),
        rows // categories - 2,
        int(rows * 0.4),
    )
    y = rng.exponential(size=categories)[codes].round() + rng.integers(0, 2, rows)
    weights = rng.uniform(1, 2, rows)
    options = {"min_samples_category": least_rows, "min_samples_leaf": leaf, "max_depth": 1}
    model = make_estimator(criterion, **options).fit(
        pa.table({"id": codes.astype(str)}), y, weights
    )
    groups = np.where(np.bincount(codes)[codes] < least_rows, categories, codes)
    means = np.bincount(groups, weights * y)[groups] / np.bincount(groups, weights)[groups]
    order = np.lexsort([groups, means])
    before = running_losses(criterion, y[order, None], weights[order])
    after = running_losses(criterion, y[order[::-1], None], weights[order[::-1]])[::-1]
    cuts = [cut for cut in np.flatnonzero(np.diff(groups[order])) if leaf <= cut + 1 <= rows - leaf]
    tree = model.tree_
    assert tree.impurity[1:] @ tree.weighted_n_node_samples[1:] == pytest.approx(
        float(min(before[cuts] + after[np.add(cuts, 1)]))
    )
    assert (
        np.bincount(model.apply(pa.table({"id": codes.astype(str)})))[1] == tree.n_node_samples[1]
    )


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_thousands_of_categories_and_several_classes_are_learned_whole(splitter):
    rng = np.random.default_rng(2)
    codes = rng.integers(0, 3000, 30_000)
    X, y = pl.DataFrame({"id": codes.astype(str)}), rng.integers(0, 5, 3000)[codes]
    model = DecisionTreeClassifier(splitter=splitter, min_samples_category=1).fit(X, y)
    assert model.score(X, y) == 1
    assert splitter == "random" or model.get_n_leaves() == 5


@pytest.mark.parametrize("rows", [12, 150, 5000])
def test_an_id_column_changes_nothing(rows):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.random(rows)})
    y = frame["x"] + rng.normal(size=rows)
    with pytest.warns(UserWarning, match="Column 'id' of X is ignored"):
        model = DecisionTreeRegressor(max_depth=5).fit(
            frame.assign(id=np.arange(rows).astype(str)), y
        )
    assert_allclose(
        model.tree_.threshold, DecisionTreeRegressor(max_depth=5).fit(frame, y).tree_.threshold
    )
    assert model.tree_.categories[1] == ()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.drop(columns="int"), "no column 'int'"),
        (
            lambda frame: pd.concat([frame, frame["int"]], axis=1),
            "2 columns named 'int'",
        ),
        (lambda frame: frame.assign(int="7"), "'int'.*holds text, but held numbers"),
        (lambda frame: frame.assign(word=1), "'word'.*holds numbers, but held text"),
        (lambda frame: frame.assign(day=1), "'day'.*held dates"),
        (lambda frame: frame.assign(word=["a", 1]), "'word'.*mixes text"),
        (lambda frame: frame.assign(word=[[], []]), "'word'"),
    ],
)
def test_a_column_that_does_not_fit_is_named(change, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        MODEL.predict(change(TABLE[:2].to_pandas()))


@pytest.mark.parametrize(
    ("column", "params", "cause"),
    [
        (["a", "b"], {"categorical_features": None}, "'x'.*holds text"),
        (["a", "b"], {"categorical_features": ["y"]}, "'y', which is not a column"),
        (["a", "b"], {"categorical_features": [1]}, "indices below 1"),
        (["a", "b"], {"monotonic_cst": [1]}, "'x', whose categories have no order"),
        (["a", "b"], {"min_samples_category": 0}, "min_samples_category"),
        ([[1], [2]], {}, "'x'.*Arrow type List"),
        (pa.array([2**60, 2**60 + 1], pa.timestamp("ns")), {}, "'x'.*equal as float64"),
    ],
)
def test_what_cannot_be_fitted_is_named(column, params, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        DecisionTreeClassifier(**params).fit(pa.table({"x": column}), [0, 1])


@pytest.mark.parametrize(("categories", "rows"), [(26, 4), (200, 25), (10_000, 3)])
def test_small_categories_that_decide_the_target_are_kept(categories, rows):
    codes = np.repeat(np.arange(categories), rows)
    table = pa.table({"code": codes.astype(str)})
    assert DecisionTreeClassifier().fit(table, codes % 2).score(table, codes % 2) == 1


def test_poisson_finds_a_subset_when_the_ordered_cut_is_barred():
    model = make_estimator("poisson", max_depth=1, categorical_features=[0])
    assert model.fit([[0], [1], [2]], [0, 10, 11], [10, 10, 1]).tree_.left_categories == {0: (1,)}


def test_intervals_and_whole_decimals_are_known_by_value():
    model = DecisionTreeRegressor().fit(pd.DataFrame({"x": pd.cut([1, 2], [0, 1, 2])}), [3, 4])
    assert model.predict(pd.DataFrame({"x": pd.interval_range(0.0, 2.0)})).tolist() == [3, 4]
    keys = pa.table({"key": [Decimal(2**55 + step) for step in range(3)]})
    for table in (keys, keys.to_pandas()):
        assert (
            DecisionTreeRegressor(categorical_features=[0])
            .fit(table, range(3))
            .score(table, range(3))
            == 1
        )


def test_names_that_could_not_be_matched_are_refused():
    with pytest.raises(TypeError, match="make them all strings"):
        DecisionTreeRegressor().fit(pd.DataFrame({"a": [1], 0: [2]}), [0])


def test_any_nonzero_bool8_is_true():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([-1, 0, 1, 7, None], pa.int8()))
    model = DecisionTreeRegressor().fit(pa.table({"flag": [True, False, None]}), [1, 0, 5])
    assert model.predict(pa.table({"flag": flags})).tolist() == [1, 0, 1, 1, 5]

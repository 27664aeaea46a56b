"""The rows that are held out when the user says nothing about them."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from mlcore._evaluation.folds import make_folds
from mlcore._evaluation.sample import Sample
from mlcore._evaluation.units import detect_units
from mlcore._input.rows import LocalRows, Part
from mlcore._input.targets import read_targets
from mlcore._input.training import read_for_fitting
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor
from numpy.testing import assert_array_equal


def split_weights(X, y, weights=None, fold_count=5, seed=0):
    """The training weights and the validation weights, each with a row for each fold."""
    targets = read_targets(y, "gini" if y.dtype == bool else "squared_error", weights)
    features = read_for_fitting(X, "from_dtype", 1, targets, None)
    rows = LocalRows(Part.with_weight(features.x, targets, None))
    sample = Sample(rows, features.schema, y.dtype == bool, None)
    units = detect_units(sample, seed, 0.2)
    folds = make_folds(units, 0.2, fold_count, sum(targets.class_counts), seed)
    return [np.array([each.part.expand_weights() for each in side]) for side in folds[:2]]


def compute_leak(sources, training, validation):
    """The fraction of the validation rows whose source also has a training row."""
    pairs = zip(training > 0, validation > 0, strict=True)
    return np.mean([np.isin(sources[held], sources[trained]).mean() for trained, held in pairs])


def generate_duplicates(source_count, copy_count, jitter=0.0, seed=0, column_count=5):
    rng = np.random.default_rng(seed)
    sources = rng.permutation(np.repeat(np.arange(source_count), copy_count))
    X = rng.normal(size=(source_count, column_count))[sources]
    return sources, X + jitter * rng.normal(size=X.shape), (rng.random(source_count) < 0.4)[sources]


@settings(max_examples=30)
@given(source_count=st.integers(20, 400), copy_count=st.integers(1, 4), seed=st.integers(0, 99))
def test_folds_partition_the_rows_and_keep_duplicates_together(source_count, copy_count, seed):
    sources, X, y = generate_duplicates(source_count, copy_count, seed=seed)
    training, validation = split_weights(X, y * 1.0, seed=seed)
    assert_array_equal(training + validation, 1)
    assert compute_leak(sources, training, validation) == 0
    if copy_count == 1:
        assert_array_equal(validation.sum(axis=0), 1)


@pytest.mark.parametrize(
    ("source_count", "copy_count", "jitter", "column_count"),
    [
        (1000, 5, 0.05, 5),
        (1000, 2, 0.02, 5),
        (200, 30, 0.05, 5),
        (50, 5, 0.05, 5),
        (700, 3, 0.2, 50),
    ],
)
def test_shuffled_near_duplicates_stay_together(source_count, copy_count, jitter, column_count):
    sources, X, y = generate_duplicates(source_count, copy_count, jitter, 0, column_count)
    assert compute_leak(sources, *split_weights(X, y)) < 0.08


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_duplicates_are_traced_beyond_the_sample(jitter):
    sources, X, y = generate_duplicates(150_000, 3, jitter, column_count=10)
    training, validation = split_weights(X, y, fold_count=1)
    assert compute_leak(sources, training, validation) <= 5 * jitter
    assert validation.mean() > 0.12


def test_sparse_rows_are_split_as_dense_ones():
    _, X, y = generate_duplicates(500, 3, 0.01, column_count=40)
    X[np.abs(X) < 1] = 0
    assert_array_equal(split_weights(scipy.sparse.csr_array(X), y), split_weights(X, y))


def test_consecutive_rows_mostly_stay_together():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(700), 7)
    X, y = rng.normal(size=(len(people), 3)), rng.normal(size=700)[people]
    assert compute_leak(people, *split_weights(X, y)) < 0.05


@pytest.mark.parametrize("column_count", [1, 3])
def test_rows_that_are_equal_by_chance_are_divided(column_count):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(3000, column_count))
    cells = X @ 4 ** np.arange(column_count)
    assert compute_leak(cells, *split_weights(X, rng.normal(size=64)[cells])) == 1


@pytest.mark.parametrize("key", ["shop", "x", "y"])
def test_a_sorted_table_keeps_all_its_values_in_training(key):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.integers(200, size=4000).astype(str), "x": rng.random(4000)})
    frame = frame.assign(y=frame["x"] + rng.normal(size=4000)).sort_values(key)
    values = pd.factorize(frame[key])[0] // (1 if key == "shop" else 20)
    assert compute_leak(values, *split_weights(frame[["shop", "x"]], frame["y"].to_numpy())) == 1


def test_resampled_discrete_rows_stay_together():
    rng = np.random.default_rng(0)
    sources = rng.integers(600, size=3000)
    X, y = rng.integers(3, size=(600, 7))[sources], (rng.random(600) < 0.5)[sources]
    assert compute_leak(sources, *split_weights(X, y)) == 0


def test_a_lookup_table_is_divided():
    rng = np.random.default_rng(0)
    keys = rng.integers(100, size=3000)
    X, y = rng.normal(size=(100, 4))[keys], rng.normal(size=100)[keys]
    assert compute_leak(keys, *split_weights(X, y)) == 1


def test_appended_rows_do_not_hide_a_sorted_category():
    rng = np.random.default_rng(0)
    shops = np.append(np.repeat(np.arange(60), 50), [3, 9, 27])
    X = pd.DataFrame({"shop": shops.astype(str), "x": rng.random(len(shops))})
    assert compute_leak(shops, *split_weights(X, rng.random(len(shops)))) == 1


def test_counts_are_divided_binomially():
    X, y = np.arange(4000)[:, np.newaxis] // 2, np.arange(4000) % 2 == 1
    counts = np.where(y, 5, 500)
    training, validation = split_weights(X, y, counts)
    assert_array_equal(training + validation, np.tile(counts, (5, 1)))
    for count in (5, 500):
        assert validation[:, counts == count].mean() == pytest.approx(0.2 * count, rel=0.03)
        assert validation[:, counts == count].var() == pytest.approx(0.16 * count, rel=0.06)


def test_fractional_weights_of_one_cell_stay_together():
    cells = np.random.default_rng(0).permutation(1000)
    y, weights = cells % 2 == 1, 0.1 + np.random.default_rng(1).random(1000)
    assert compute_leak(cells // 2, *split_weights(cells[:, np.newaxis] // 2, y, weights)) == 0


def test_pruning_is_not_misled_by_duplicates():
    _, X, y = generate_duplicates(1000, 3)
    assert DecisionTreeClassifier(ccp_alpha="cv").fit(X, y).get_n_leaves() < 10


def test_pruning_takes_groups():
    rng = np.random.default_rng(0)
    groups = rng.integers(100, size=2000)
    X, y = groups[:, np.newaxis], rng.normal(size=100)[groups]
    model = DecisionTreeRegressor(ccp_alpha="cv")
    assert model.fit(X, y, groups=groups).get_n_leaves() < 10 < model.fit(X, y).get_n_leaves()
    with pytest.raises(ValueError, match="a group for each of 5 ccp_folds, but has 3"):
        model.fit(X, y, groups=groups % 3)

"""A model finds its columns by name, or says that it cannot."""

import pickle

import mlcore
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from mlcore.linear_model import GradientDescentRegressor
from mlcore.tree import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from numpy.testing import assert_allclose

X, Y = np.array([[0, 5], [1, 3], [2, 4], [3, 0]]), [0, 1, 2, 3]
each_kind = pytest.mark.parametrize("kind", [DecisionTreeRegressor, GradientDescentRegressor])


@each_kind
@pytest.mark.parametrize(
    "headings",
    [
        [2023, 2024],
        [0, 1],
        [1, 0],
        [0.5, 0.25],
        pd.MultiIndex.from_tuples([("sales", 1), ("sales", 2)]),
        pd.to_datetime(["2023", "2024"]),
    ],
    ids=str,
)
def test_headings_of_any_type_are_names(kind, headings):
    frame = pd.DataFrame(X, columns=headings)
    model = pickle.loads(pickle.dumps(kind().fit(frame, Y)))
    assert not hasattr(model, "feature_names_in_")
    for swapped in (frame.iloc[:, ::-1], pa.table(frame.iloc[:, ::-1])):
        assert_allclose(model.predict(swapped), Y, atol=1e-4)


def test_names_that_are_not_strings_are_saved_shown_and_required(tmp_path):
    frame = pd.DataFrame(X, columns=[2023, 2024])
    mlcore.save(DecisionTreeRegressor().fit(frame, Y), tmp_path / "model")
    model = mlcore.load(tmp_path / "model")
    assert model.predict(frame[[2024, 2023]]).tolist() == Y
    assert "2023 <= 1.5" in export_text(model)
    with pytest.raises(ValueError, match="no column '2023'"):
        model.predict(pd.DataFrame(X, columns=[2024, 2025]))


@each_kind
@pytest.mark.parametrize("headings", [["a", "b"], [2023, 2024]], ids=str)
@pytest.mark.parametrize("nameless", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_reading_in_order_for_a_model_with_names_gives_a_warning(kind, headings, nameless):
    model = kind().fit(pd.DataFrame(X, columns=headings), Y)
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        assert_allclose(model.predict(nameless(X)), Y, atol=1e-4)


@each_kind
@pytest.mark.parametrize("nameless", [np.asarray, pd.DataFrame])
def test_a_model_without_names_warns_only_of_a_table_that_has_some(kind, nameless):
    model = kind().fit(nameless(X), Y)
    assert_allclose(model.predict(X), model.predict(pd.DataFrame(X)))
    with pytest.warns(UserWarning, match="X has feature names"):
        assert_allclose(model.predict(pd.DataFrame(X, columns=["a", "b"])), Y, atol=1e-4)


def test_case_and_separators_count_only_where_they_tell_two_columns_apart():
    model = DecisionTreeRegressor().fit(pd.DataFrame(X, columns=["unit_price", "n"]), Y)
    assert model.predict(pd.DataFrame(X[:, ::-1], columns=["N", " Unit Price"])).tolist() == Y
    model.fit(pd.DataFrame(X, columns=["ab", "AB"]), Y)
    assert model.predict(pd.DataFrame(X[:, ::-1], columns=["AB", "ab"])).tolist() == Y
    for headings in (["ab", "other"], ["Ab", "other"]):
        with pytest.raises(ValueError, match="no column"):
            model.predict(pd.DataFrame(X, columns=headings))


@pytest.mark.parametrize("y", [[0, 0, 1, 1], [1, 1, 1, 1]])
def test_a_column_that_is_never_tested_may_change_its_kind(y):
    frame = pd.DataFrame({"note": np.nan, "x": X[:, 0]})
    model = DecisionTreeClassifier().fit(frame, y)
    assert model.predict(frame.assign(note="text")).tolist() == y
    model.fit(frame.to_numpy(), y)
    assert model.predict(frame.assign(note="text").to_numpy()).tolist() == y

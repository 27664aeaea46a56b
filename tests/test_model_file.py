"""Model files open whole, and a damaged one is refused."""

import json
import os
import pickle
import subprocess
import sys
import zlib
from pathlib import Path

import mlcore
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from datasets import every_type
from hypothesis import given
from hypothesis import strategies as st
from mlcore._model.file import HEADER, MAGIC, TRAILER
from mlcore.tree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    Tree,
    export_text,
)
from numpy.testing import assert_array_equal

STORED = Path(__file__).parent / "stored"
TABLE = every_type(60)
Y = np.arange(60) % 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mlcore"


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True, True]),
        np.array([1, 2, 2**64 - 1], "u8"),
        np.array([1, 2, 2**70], "O"),
        np.array([1, 2, 3], "f4"),
        *(np.array(["a", "참", '"\n'], dtype) for dtype in "UOT"),
        *(np.array([b"a", b"\xff", b""], dtype) for dtype in "SO"),
        np.array(["2020", "2021", "2022"], "M8[ns]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(path, labels):
    model = DecisionTreeClassifier().fit(TABLE, labels[Y])
    mlcore.save(model, path)
    assert_array_equal(mlcore.load(path).classes_, model.classes_, strict=True)
    assert_array_equal(Tree.load(str(path)).predict(TABLE), labels[Y], strict=True)


@pytest.mark.parametrize(
    "model",
    [
        ExtraTreeClassifier(
            class_weight=[{0: 2.5}, {}], random_state=3, categorical_features=["word", "tag"]
        ),
        DecisionTreeRegressor(criterion="absolute_error", ccp_alpha="cv", min_samples_leaf=0.05),
    ],
    ids=["classifier", "regressor"],
)
def test_an_estimator_comes_back_whole(path, model):
    mlcore.save(model.fit(TABLE, np.column_stack([Y, Y % 2]), np.linspace(1, 2, 60)), path)
    loaded = mlcore.load(path)
    assert type(loaded) is type(model)
    np.testing.assert_equal(
        *({**vars(copy), "tree_": copy.tree_.__getstate__()} for copy in (loaded, model))
    )
    mlcore.save(model.tree_, path)
    assert export_text(mlcore.load(path)) == export_text(model)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.filterwarnings("ignore:.*every value is missing")
def test_files_of_every_format_open():
    for file in sorted(STORED.glob("format_*.mlcore")):
        expected = json.loads(file.with_suffix(".json").read_text(encoding="utf-8"))
        model = mlcore.load(file)
        assert model.predict_proba(expected["rows"]).tolist() == expected["probabilities"]
        assert model.predict(expected["rows"]).tolist() == expected["predictions"]
        if "parameters" in expected:
            assert model.get_params().items() >= expected["parameters"].items()
    assert file.stem.startswith("format_6")


def test_a_pickled_imported_model_opens():
    expected = json.loads((STORED / "format_5.json").read_text(encoding="utf-8"))
    rows = pd.DataFrame(expected["rows"], columns=["size", "job"])
    pickled = pickle.loads((STORED / "imported_5.pickle").read_bytes())
    for model in [pickled, mlcore.load(STORED / "format_5.mlcore")]:
        assert model.predict_proba(rows).tolist() == expected["probabilities"]
        assert model.apply(rows).tolist() == expected["leaves"]


def test_any_damage_is_noticed(path):
    mlcore.save(DecisionTreeClassifier(max_depth=2).fit(TABLE, Y), path)
    content = path.read_bytes()
    for place in range(len(content)):
        for damaged in (
            content[:place],
            content[:place] + bytes([content[place] ^ 64]) + content[place + 1 :],
        ):
            path.write_bytes(damaged)
            with pytest.raises(
                ValueError, match=r"model\.mlcore is (damaged|not an mlcore|in format.*upgrade)"
            ):
                mlcore.load(path)


JSON = st.recursive(
    st.none()
    | st.integers(-2, 2**70)
    | st.floats()
    | st.sampled_from(["", "text", "O", "<U99999999", "V9", "os"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["items", "name"]), inner)
    ),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "name",
    [
        "format_1",
        "format_4",
        "format_5",
        "format_6",
        "format_6_lightgbm",
        "hist_boosting_5",
        "threshold_5",
    ],
)
@given(data=st.data())
def test_a_forged_description_is_refused_or_harmless(tmp_path_factory, name, data):
    """The checksum is mended, so that the checks behind it are reached."""
    content = (STORED / f"{name}.mlcore").read_bytes()
    _, version, text_size, nodes_size = HEADER.unpack_from(content)
    holder = description = json.loads(content[HEADER.size :][:text_size])
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (
            isinstance(holder[key], dict | list) and holder[key] and data.draw(st.integers(0, 3))
        ):
            break
        holder = holder[key]
    holder[key] = data.draw(JSON)
    text = json.dumps(description).encode()
    forged = (
        HEADER.pack(MAGIC, version, len(text), nodes_size)
        + text
        + content[HEADER.size + text_size : -4]
    )
    path = tmp_path_factory.getbasetemp() / "forged"
    path.write_bytes(forged + TRAILER.pack(zlib.crc32(forged)))
    try:
        model = mlcore.Model.of(mlcore.load(path))
    except ValueError as error:
        assert "damaged" in str(error)  # noqa: PT017
    else:
        rows = [[None] * model.n_features]
        assert len(model.predict(rows)) == len(model.apply(rows)) == 1


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        mlcore.save(DecisionTreeClassifier().fit(TABLE, Y), path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(("classes", "share"), [(None, 1 / 4), (2, 1 / 4), (1000, 1 / 200)])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_a_file_is_a_fraction_of_scikit_learns_pickle(path, classes, share):
    rng = np.random.default_rng(0)
    X, y = rng.random((2000, 5)), rng.integers(0, classes, 2000) if classes else rng.random(2000)
    name = "DecisionTreeClassifier" if classes else "DecisionTreeRegressor"
    mlcore.save(getattr(mlcore.tree, name)().fit(X, y), path)
    assert path.stat().st_size < share * len(pickle.dumps(getattr(sklearn.tree, name)().fit(X, y)))


def test_a_model_scores_as_its_estimator_does_without_scikit_learn(tmp_path):
    X, y = np.arange(12.0).reshape(6, 2), list("aabbcc")
    estimator, path = DecisionTreeClassifier().fit(X, y), tmp_path / "model"
    mlcore.save(estimator, path)
    model = pickle.loads(pickle.dumps(mlcore.Model.load(path)))
    assert type(model) is mlcore.Model
    assert model.predict(X).tolist() == y
    assert model.predict_class_indices(X).tolist() == [0, 0, 1, 1, 2, 2]
    assert model.trees[0].threshold.tolist() == estimator.tree_.threshold.tolist()
    assert mlcore.tree.export_text(model) == mlcore.tree.export_text(estimator)
    program = (
        f"import sys, mlcore; print(*mlcore.Model.load({str(path)!r}).predict([[0, 0]]),"
        "'sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"a", b"False"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_pickled_forest_opens():
    forest = pickle.loads((STORED / "forest_4.pickle").read_bytes())
    expected = json.loads((STORED / "format_4.json").read_text(encoding="utf-8"))
    assert forest.predict_proba(expected["rows"]).tolist() == expected["probabilities"]
    for tree, sample in zip(forest, forest.estimators_samples_, strict=True):
        assert tree.tree_.n_node_samples[0] == len(set(sample))


@pytest.mark.parametrize("name", ["hist_boosting_5", "boosted_trees_5"])
def test_a_stored_boosted_estimator_opens(name):
    stored = json.loads((STORED / "boosting_5.json").read_text(encoding="utf-8"))
    pickled = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    for model in (mlcore.load(STORED / f"{name}.mlcore"), pickled):
        assert model.decision_function(pd.DataFrame(stored["rows"])).tolist() == stored[name]["raw"]
        assert model.validation_score_.tolist() == stored[name]["validation_score"]


def test_a_stored_threshold_opens():
    pickled = pickle.loads((STORED / "threshold_5.pickle").read_bytes())
    for model in (mlcore.load(STORED / "threshold_5.mlcore"), pickled):
        assert model.predict_proba([[0], [1]]).tolist() == [[0, 1], [0.25, 0.75]]
        assert model.predict([[0], [1]]).tolist() == ["ok", "fraud"]


KINDS = json.loads((STORED / "kinds_5/expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", KINDS["models"])
def test_every_kind_of_stored_model_predicts_as_it_did(name):
    rows, expected = pd.DataFrame(KINDS["rows"]), KINDS["models"][name]
    pickled = pickle.loads((STORED / f"kinds_5/{name}.pickle").read_bytes())
    for model in (mlcore.load(STORED / f"kinds_5/{name}.mlcore"), pickled):
        assert type(model).__name__ == expected["type"]
        assert model.predict(rows).tolist() == expected["predictions"]
        assert mlcore.Model.of(model).predict_raw(rows).tolist() == expected["raw"]

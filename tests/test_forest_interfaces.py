"""A forest in files, exports, the command line and scikit-learn."""

import copy
import pickle

import mlcore
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from command_line import error_of, run
from datasets import make_forest
from mlcore import ensemble, tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

NAMES = [name for name in ensemble.__all__ if name.startswith(("Random", "Extra"))]
X, Y = load_iris(return_X_y=True, as_frame=True)
TABLE = X.assign(kind=np.array(["a", "b", "c", None])[np.arange(150) % 4])
LABELS = np.array(["one", "two", "three"])[Y]


def expected_failures(forest):
    """As for scikit-learn's own forests: a row and its copies are drawn by different chances."""
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks * forest.bootstrap, "samples are random")


@parametrize_with_checks(
    [getattr(ensemble, name)(5) for name in NAMES], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_forest_comes_back_whole(tmp_path):
    forest = make_forest("gini", n_estimators=30, oob_score=True).fit(TABLE, LABELS)
    mlcore.save(forest, path := tmp_path / "forest")
    for other in [mlcore.load(path), pickle.loads(pickle.dumps(forest)), copy.deepcopy(forest)]:
        assert (other.get_params(), other.oob_score_) == (forest.get_params(), forest.oob_score_)
        assert_array_equal(other.predict_proba(TABLE), forest.predict_proba(TABLE))
        assert other[-1].get_params() == forest[-1].get_params()
        assert tree.export_text(other[-1]) == tree.export_text(forest[-1])
    model = mlcore.Model.load(path)
    assert (model.n_trees, model.combination) == (30, "mean")
    assert_array_equal(model.predict(TABLE), forest.predict(TABLE))
    with pytest.raises(TypeError, match="needs one tree"):
        tree.Tree.load(path)


@pytest.mark.parametrize("name", ["export_text", "export_rules", "export_graphviz", "export_html"])
def test_each_tree_is_exported_and_the_forest_is_refused(name):
    forest = make_forest("gini").fit(TABLE, LABELS)
    export = getattr(tree, name)
    assert "three" in str(export(forest.estimators_[2]))
    with pytest.raises(TypeError, match="needs one tree"):
        export(forest)


def test_assigning_trees_changes_the_forest():
    first, second = (make_forest("gini", random_state=seed).fit(TABLE, Y) for seed in (0, 1))
    mean = (first.predict_proba(TABLE) + second.predict_proba(TABLE)) / 2
    first.estimators_ += second.estimators_
    assert_allclose(first.predict_proba(TABLE), mean)
    with pytest.raises(ValueError, match="differ in their classes"):
        first.estimators_ += make_forest("gini").fit(TABLE, Y + 1).estimators_


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("outputs", [1, 2])
def test_forests_convert_in_both_directions(name, outputs):
    method, y = ("predict_proba", LABELS) if "Classifier" in name else ("predict", Y)
    y = y if outputs == 1 else np.column_stack([y, y[::-1]])
    rows = (X + 0.013).astype(np.float32)
    for library, convert in [
        (ensemble, tree.to_sklearn),
        (sklearn.ensemble, tree.from_sklearn),
    ]:
        source = getattr(library, name)(7, random_state=0).fit(X, y)
        converted = convert(source)
        assert type(converted).__name__ == name
        assert type(converted) is not type(source)
        assert_allclose(getattr(converted, method)(rows), getattr(source, method)(rows))
        assert_allclose(converted.feature_importances_, source.feature_importances_)


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("kind", ["forest", "extra-trees"])
def test_the_command_line_fits_and_scores_a_forest(kind):
    TABLE.assign(y=LABELS).to_csv("a.csv", index=False)
    said = run(f"fit a.csv --target y --model {kind} --n-estimators 20 -o model").stdout
    assert "with a forest from the rest" in said
    assert "Saved model: 20 trees" in said
    run("predict model a.csv --proba -o out.parquet")
    forest, scored = mlcore.load("model"), pd.read_parquet("out.parquet")
    assert_array_equal(scored.iloc[:, 1:], forest.predict_proba(TABLE))
    assert_array_equal(scored["prediction"], forest.predict(TABLE))
    assert '"accuracy": 1.0' in run("evaluate model a.csv --target y --json").stdout
    assert run("show model --tree 3").stdout == tree.export_text(forest[3], max_depth=None)
    assert "--tree 0 to 19" in error_of("show model")
    assert "needs one tree" in error_of("predict model a.csv --explain -o out.csv")
    assert "--n-estimators does not apply" in error_of("fit a.csv --target y --n-estimators 3 -o m")

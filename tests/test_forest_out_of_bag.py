"""Out-of-bag scores, and growing a forest in steps."""

import numpy as np
import pandas as pd
import pytest
from datasets import make_features, make_forest, make_targets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score, r2_score

rng = np.random.default_rng(0)
X = make_features(rng, 100, missing=0.1)
Y = make_targets(rng, X)


def test_rows_that_every_tree_drew_are_nan_and_left_out():
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        forest = make_forest("squared_error", n_estimators=3, oob_score=True).fit(X, Y)
    is_out = np.array([~np.isin(np.arange(100), rows) for rows in forest.estimators_samples_])
    sums = (np.array([tree.predict(X) for tree in forest]) * is_out).sum(axis=0)
    is_judged = is_out.any(axis=0)
    expected = sums[is_judged] / is_out.sum(axis=0)[is_judged]
    assert np.isnan(forest.oob_prediction_[~is_judged]).all()
    assert_allclose(forest.oob_prediction_[is_judged], expected)
    assert forest.oob_score_ == pytest.approx(r2_score(Y[is_judged], expected))


@pytest.mark.parametrize("oob_score", [True, f1_score])
def test_wrong_labels_of_zero_weight_are_ignored(oob_score):
    x = np.tile([0, 1], 100)
    labels, weights = np.where(np.arange(200) < 100, x, 1 - x), np.arange(200) < 100
    forest = make_forest("gini", n_estimators=40, oob_score=oob_score)
    assert (
        forest.fit(pd.DataFrame({"x": x}), np.array(["no", "yes"])[labels], weights).oob_score_ == 1
    )


def test_several_outputs_have_scikit_learns_shape():
    labels = np.column_stack([Y > 0, Y > 1, Y > -1])
    forest = make_forest("gini", n_estimators=40, oob_score=True).fit(X, labels)
    assert forest.oob_decision_function_.shape == (100, 2, 3)
    hits = forest.oob_decision_function_.argmax(axis=1) == labels
    assert forest.oob_score_ == hits.all(axis=1).mean()
    assert not hasattr(forest.set_params(oob_score=False).fit(X, labels), "oob_score_")


def test_a_warm_start_equals_one_fit():
    whole = make_forest("squared_error", n_estimators=40, oob_score=True).fit(X, Y)
    steps = make_forest("squared_error", warm_start=True).fit(X, Y)
    steps.set_params(n_estimators=40, oob_score=True).fit(X, Y)
    assert_array_equal(steps.predict(X), whole.predict(X))
    assert_array_equal(steps.estimators_samples_, whole.estimators_samples_)
    assert steps.oob_score_ == whole.oob_score_
    with pytest.raises(ValueError, match="must be larger or equal"):
        steps.set_params(n_estimators=3).fit(X, Y)
    with pytest.raises(ValueError, match="fitted on other rows"):
        steps.set_params(n_estimators=50).fit(X[:50], Y[:50])
    assert len(steps) == 40


def test_a_warm_start_keeps_the_meaning_of_classes_and_categories():
    first = pd.DataFrame({"kind": list("abc") * 30})
    later = first[first["kind"] != "a"]
    forest = make_forest("gini", warm_start=True).fit(first, first["kind"].str.upper())
    forest.set_params(n_estimators=9).fit(later, later["kind"].str.upper())
    assert_array_equal(forest.predict_proba(later[:2]), [[0, 1, 0], [0, 0, 1]])
    forest.set_params(n_estimators=12)
    with pytest.raises(ValueError, match="the class 'b', which the model lacks"):
        forest.fit(later, later["kind"])
    with pytest.raises(ValueError, match="differs from the model's features"):
        forest.fit(later.rename(columns={"kind": "sort"}), later["kind"].str.upper())


def test_a_warm_start_on_shuffled_rows_has_no_score():
    forest = make_forest("squared_error", warm_start=True).fit(X, Y)
    with pytest.raises(ValueError, match="fitted on other rows"):
        forest.set_params(n_estimators=9, oob_score=True).fit(X[::-1], Y[::-1])


def test_earlier_trees_keep_their_parameters():
    forest = make_forest("squared_error", warm_start=True, max_depth=1, max_features=2).fit(X, Y)
    forest.set_params(n_estimators=6, max_depth=3, max_features=4).fit(X, Y)
    assert [(tree.max_depth, tree.max_features_) for tree in forest[4:]] == [(1, 2), (3, 4)]


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_class_weights_cannot_hide_a_class_from_the_score():
    is_rare = np.arange(100) < 3
    forest = make_forest("gini", n_estimators=40, oob_score=True, class_weight="balanced")
    with pytest.warns(UserWarning, match="every row of the class True"):
        assert np.isnan(forest.fit(X, is_rare).oob_score_)
    assert forest.set_params(class_weight={False: 0, True: 1}).fit(X, Y > 0).oob_score_ == (
        pytest.approx(np.mean(Y > 0))
    )

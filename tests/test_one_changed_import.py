"""A script keeps working when its imports say mlcore in place of sklearn."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import sklearn.metrics.pairwise
import sklearn.tree
from matplotlib.figure import Figure
from mlcore import metrics, tree
from mlcore.tree import _tree
from sklearn.datasets import load_iris

X, Y = load_iris(return_X_y=True, as_frame=True)


@pytest.mark.parametrize("module", ["metrics", "tree", "ensemble"])
def test_every_public_name_is_ours_or_sklearns(module):
    ours, theirs = import_module(f"mlcore.{module}"), import_module(f"sklearn.{module}")
    for name in theirs.__all__:
        assert (getattr(ours, name) is getattr(theirs, name)) == (name not in ours.__all__)
    assert not hasattr(ours, "no_such_name")


def test_submodules_and_displays_work():
    from mlcore.metrics import ConfusionMatrixDisplay
    from mlcore.metrics.cluster import contingency_matrix
    from mlcore.metrics.pairwise import cosine_similarity

    assert cosine_similarity is sklearn.metrics.pairwise.cosine_similarity
    model = tree.DecisionTreeClassifier(max_depth=2).fit(X, Y)
    shown = ConfusionMatrixDisplay.from_estimator(model, X, Y, ax=Figure().subplots())
    assert (shown.confusion_matrix == contingency_matrix(Y, model.predict(X))).all()
    assert metrics.make_scorer(metrics.accuracy_score)(model, X, Y) == model.score(X, Y)


@pytest.mark.parametrize(
    "line",
    [
        "from mlcore.metrics import make_scorer",
        "from mlcore.metrics.pairwise import cosine_similarity",
        "from mlcore.ensemble import IsolationForest",
    ],
)
def test_without_sklearn_the_error_says_to_install_it(line):
    program = f"import sys; sys.modules['sklearn'] = None; {line}"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert said.endswith("comes from scikit-learn: pip install scikit-learn\n")


def test_a_recipe_for_rules_finds_every_leaf():
    model = tree.DecisionTreeClassifier().fit(X, Y)
    nodes = model.tree_

    def leaves(node, rows):
        if nodes.feature[node] == _tree.TREE_UNDEFINED:
            assert nodes.children_left[node] == _tree.TREE_LEAF
            return dict.fromkeys(rows.index, np.argmax(nodes.value[node][0]))
        goes_left = rows.iloc[:, nodes.feature[node]] <= nodes.threshold[node]
        left = leaves(nodes.children_left[node], rows[goes_left])
        return left | leaves(nodes.children_right[node], rows[~goes_left])

    assert leaves(0, X) == Y.to_dict()
    assert isinstance(model, tree.BaseDecisionTree)


def test_exports_take_sklearns_trees():
    theirs = sklearn.tree.DecisionTreeClassifier(max_leaf_nodes=5, random_state=0).fit(X, Y)
    expected = sklearn.tree.export_text(theirs, feature_names=list(X.columns))
    assert tree.export_text(theirs, decimals=2).split() == expected.split()
    ours = tree.from_sklearn(theirs)
    for export in [tree.export_graphviz, tree.export_html, tree.export_rules]:
        assert str(export(theirs)) == str(export(ours))
    assert tree.export_sql(theirs, dialect="sqlite") == tree.export_sql(ours, dialect="sqlite")
    drawn = [tree.plot_tree(each, ax=Figure().subplots()) for each in (theirs, ours)]
    assert [text.get_text() for text in drawn[0]] == [text.get_text() for text in drawn[1]]

"""Converting to and from scikit-learn's trees."""

from typing import Any

import numpy as np

import mlcore.tree._estimators as _estimators
from mlcore._input.feature import Feature
from mlcore._input.float32 import before_rounding
from mlcore._input.schema import Schema
from mlcore._sklearn.nodes import (
    LEAF,
    NUMERIC,
    check_source,
    classes_of,
    get_features,
    names_of,
    nodes_of,
)
from mlcore._sklearn.parameters import counterpart, describe_fitted
from mlcore.tree._base import BaseDecisionTree
from mlcore.tree._tree import Tree


def from_sklearn(estimator: Any, features: dict[int, Feature] | None = None) -> BaseDecisionTree:
    """A forest's tree takes the forest's `features`."""
    import sklearn.tree

    ours: BaseDecisionTree = counterpart(
        estimator, _estimators.ESTIMATORS, sklearn.tree, _estimators
    )
    if features is None:
        check_source(estimator)
        features = get_features(estimator)
    schema = Schema(estimator.tree_.n_features, names_of(estimator), features)
    tree = Tree(nodes_of(estimator, features)[0], classes_of(estimator), schema)
    return ours._adopt(tree, estimator.max_features_, estimator.ccp_alpha)


def to_sklearn(estimator: BaseDecisionTree) -> Any:
    import sklearn.tree
    from sklearn.tree import _tree

    theirs = counterpart(estimator, _estimators.ESTIMATORS, _estimators, sklearn.tree)
    ours = estimator._fitted()
    _check_expressible(ours)
    nodes = np.zeros(ours.node_count, _tree.NODE_DTYPE)
    nodes["left_child"], nodes["right_child"] = ours.children_left, ours.children_right
    for name in [
        "feature",
        "threshold",
        "impurity",
        "n_node_samples",
        "weighted_n_node_samples",
        "missing_go_to_left",
    ]:
        nodes[name] = getattr(ours, name)
    arguments = [ours.n_features, ours.n_classes.copy(), ours.n_outputs]
    if "split_kind" in _tree.NODE_DTYPE.names:
        nodes["split_kind"] = np.where(ours.feature < 0, LEAF, NUMERIC)
        arguments.append(np.full(ours.n_features, -1, np.intp))
        theirs.categorical_features = theirs.is_categorical_ = theirs._preprocessor = None
    theirs.tree_ = _tree.Tree(*arguments)
    state = {"max_depth": ours.max_depth, "node_count": ours.node_count, "nodes": nodes}
    theirs.tree_.__setstate__(state | {"values": ours.value.copy()})

    describe_fitted(theirs, estimator)
    theirs.max_features_ = estimator.max_features_
    theirs.ccp_alpha = getattr(estimator, "ccp_alpha_", 0.0)
    return theirs


def _check_expressible(tree: Tree) -> None:
    def name(feature: int) -> str:
        return repr(tree.feature_names[feature] if tree.feature_names else feature)

    for index, feature in tree.schema.features.items():
        if not feature.is_number:
            held = "categories" if feature.categories is not None else feature.kind
            raise ValueError(
                f"Feature {name(index)} holds {held}, which a scikit-learn tree cannot split "
                "as this one "
                "does: encode it as numbers and fit again"
            )
    # Walks the tree with the range of values that can reach each node, in float32.
    features, (left, right) = (
        tree.feature.tolist(),
        (tree.children_left.tolist(), tree.children_right.tolist()),
    )
    with np.errstate(over="ignore"):
        unrounded = before_rounding(tree.threshold).tolist()
    limit = float(np.finfo(np.float32).max)
    ranges: dict[int, tuple[float, float]] = {}
    waiting: list[tuple[int, int, tuple[float, float]]] = [(0, -1, (0.0, 0.0))]
    while waiting:
        node, changed, ranges[changed] = waiting.pop()
        if node >= 0 and (index := features[node]) >= 0:
            low, high = before = ranges.get(index, (-limit, limit))
            clipped = min(max(unrounded[node], low), high)
            if not low < unrounded[node] < high and tree.threshold[node] < np.inf:
                raise ValueError(
                    f"Feature {name(index)} is split at {float(tree.threshold[node])!r}, "
                    "between values that "
                    "float32 cannot tell apart, and scikit-learn rounds to float32: rescale "
                    "it, or cast it to "
                    "float32, and fit again"
                )
            waiting += [
                (-1, index, before),
                (right[node], index, (clipped, high)),
                (left[node], index, (low, clipped)),
            ]

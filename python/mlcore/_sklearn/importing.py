"""scikit-learn's fitted trees and ensembles, as bare models that score as they do."""

import math
from typing import Any

import numpy as np
from sklearn import dummy, ensemble, tree

from mlcore._core import Ensemble
from mlcore._import.errors import UnsupportedModelError
from mlcore._import.trees import LinkedTree, boosted_model, set_bits
from mlcore._input.arrays import Array
from mlcore._input.float32 import before_rounding
from mlcore._input.schema import Schema
from mlcore._model.boosting import Boosting, Link, Reading
from mlcore._model.model import Model
from mlcore._model.source import Source
from mlcore._sklearn.nodes import (
    check_source,
    classes_of,
    get_features,
    names_of,
    nodes_of,
    read_encoder,
)

LIBRARY = "scikit-learn"
FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
HISTOGRAM_BOOSTING = (
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
# By the class of a loss's link: its inverse, and what that multiplies a raw score by.
LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("sigmoid", 1.0),
    "HalfLogitLink": ("sigmoid", 2.0),
    "MultinomialLogit": ("softmax", 1.0),
}


def import_estimator(estimator: Any) -> Model:
    converters = [
        (tree.BaseDecisionTree, _from_tree),
        (FORESTS, _from_forest),
        (BOOSTING, _from_boosting),
        (HISTOGRAM_BOOSTING, _from_histogram_boosting),
    ]
    for kinds, convert in converters:
        if isinstance(estimator, kinds):
            check_source(estimator)
            return convert(estimator)
    raise UnsupportedModelError(
        f"{type(estimator).__name__} is not supported. Of scikit-learn's estimators, mlcore "
        "imports trees, random forests, extra trees and both kinds of gradient boosting"
    )


def _schema(estimator: Any, features: Any = None) -> Schema:
    return Schema(estimator.n_features_in_, names_of(estimator), features or {})


def _source(orders: list[Array]) -> Source:
    """A tree that grew best first is not numbered in preorder."""
    are_in_preorder = all((np.diff(order) == 1).all() for order in orders)
    return Source(LIBRARY, [] if are_in_preorder else orders)


def _from_tree(estimator: Any) -> Model:
    features = get_features(estimator)
    nodes, order = nodes_of(estimator, features)
    return Model(nodes, classes_of(estimator), _schema(estimator, features), None, _source([order]))


def _from_forest(estimator: Any) -> Model:
    parts, orders, features = [], [], get_features(estimator)
    for member in estimator.estimators_:
        nodes, order = nodes_of(member, features)
        # Packing each tree at once keeps only one of them unpacked.
        parts.append(Ensemble([nodes]))
        orders.append(order)
    schema = _schema(estimator, features)
    return Model(Ensemble(parts), classes_of(estimator), schema, None, _source(orders))


def _boosting(estimator: Any, base_scores: Array, trees: int, **fields: Any) -> Boosting:
    if (name := type(estimator._loss.link).__name__) not in LINKS:
        raise UnsupportedModelError(f"a loss with the link {name} is not supported")
    class_counts = tuple(map(len, classes_of(estimator)))
    # With one class, scikit-learn scores a second class that does not exist.
    link = LINKS["MultinomialLogit" if class_counts == (1,) else name]
    return Boosting(
        tuple(base_scores.ravel().tolist()),
        tuple(index % base_scores.size for index in range(trees)),
        class_counts,
        *link,
        **fields,
    )


def _from_boosting(estimator: Any) -> Model:
    init = estimator.init_
    is_constant = isinstance(init, str | dummy.DummyRegressor) or (
        isinstance(init, dummy.DummyClassifier) and init.strategy != "stratified"
    )
    if not is_constant:
        raise UnsupportedModelError(
            f"init={type(init).__name__} is not supported, as it is not a constant"
        )
    trees = [_scaled(member, estimator.learning_rate) for member in estimator.estimators_.ravel()]
    row = np.zeros((1, estimator.n_features_in_), np.float32)
    boosting = _boosting(
        estimator,
        estimator._raw_predict_init(row),
        len(trees),
        # A raw score of zero predicts the second class.
        decision_threshold=-math.ulp(0),
        reading=Reading(rounding="always"),
    )
    return boosted_model(LIBRARY, trees, boosting, classes_of(estimator), _schema(estimator))


def _scaled(member: Any, learning_rate: float) -> LinkedTree:
    if getattr(member, "is_categorical_", None) is not None:
        raise UnsupportedModelError("GradientBoosting with categorical features is not supported")
    nodes = member.tree_
    left, right = nodes.children_left, nodes.children_right
    # SHAP values of a boosted model use row counts where it has them, and otherwise weights.
    is_weighted = (nodes.n_node_samples != nodes.weighted_n_node_samples).any()
    losses = nodes.impurity * nodes.weighted_n_node_samples / nodes.weighted_n_node_samples[0]
    return LinkedTree(
        left=left,
        right=right,
        feature=nodes.feature,
        threshold=before_rounding(nodes.threshold),
        missing_left=nodes.missing_go_to_left,
        categories={},
        value=nodes.value.ravel() * learning_rate,
        cover=nodes.weighted_n_node_samples,
        rows=None if is_weighted else nodes.n_node_samples,
        gain=losses - losses[left] - losses[right],
        number=np.arange(len(left)),
    )


def _from_histogram_boosting(estimator: Any) -> Model:
    features, columns = {}, np.arange(estimator.n_features_in_)
    if (is_categorical := estimator.is_categorical_) is not None:
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        features = read_encoder(is_categorical, encoder)
        # Its trees see the categorical columns first.
        columns = np.argsort(~is_categorical, kind="stable")
    trees = [_linked(each, columns) for iteration in estimator._predictors for each in iteration]
    boosting = _boosting(estimator, estimator._baseline_prediction, len(trees))
    schema = _schema(estimator, features)
    return boosted_model(LIBRARY, trees, boosting, classes_of(estimator), schema)


def _linked(predictor: Any, columns: Array) -> LinkedTree:
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    is_split = nodes["is_leaf"] == 0
    by_category = np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist()
    return LinkedTree(
        left=np.where(is_split, nodes["left"].astype(np.int64), -1),
        right=nodes["right"],
        feature=columns[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        categories={node: set_bits(bitsets[nodes["bitset_idx"][node]]) for node in by_category},
        value=nodes["value"],
        cover=nodes["count"],
        rows=nodes["count"],
        gain=nodes["gain"],
        number=np.arange(len(nodes)),
    )

"""Converting to and from scikit-learn's forests, tree by tree."""

from typing import Any

import numpy as np

import mlcore.ensemble._estimators as _estimators
from mlcore._core import Ensemble
from mlcore._input.schema import Schema
from mlcore._model.model import Model
from mlcore._sklearn import trees
from mlcore._sklearn.nodes import check_source, classes_of, get_features, names_of
from mlcore._sklearn.parameters import counterpart, describe_fitted
from mlcore.ensemble._base import OUT_OF_BAG_ATTRIBUTES, BaseForest, origin_of


def from_sklearn(theirs: Any) -> BaseForest:
    import sklearn.ensemble

    ours: BaseForest = counterpart(theirs, _estimators.FORESTS, sklearn.ensemble, _estimators)
    check_source(theirs)
    parts, origins, features = [], [], get_features(theirs)
    for member in theirs:
        tree = trees.from_sklearn(member, features)
        # Packing each tree at once keeps only one of them unpacked.
        parts.append(Ensemble([tree.tree_._nodes]))
        origins.append(origin_of(tree))
    schema = Schema(theirs.n_features_in_, names_of(theirs), features)
    model = Model(Ensemble(parts), classes_of(theirs), schema)
    ours._adopt(model, origins)
    _copy_out_of_bag(theirs, ours)
    return ours


def to_sklearn(ours: BaseForest) -> Any:
    import sklearn.ensemble

    theirs = counterpart(ours, _estimators.FORESTS, _estimators, sklearn.ensemble)
    theirs.estimators_ = list(map(trees.to_sklearn, ours._unpack_estimators()))
    # A warm start would take our seeds for its own, and misjudge which rows were out of bag.
    theirs.warm_start = False
    describe_fitted(theirs, ours)
    theirs._validate_estimator()
    # Their forests keep the names and labels, and their trees know only the indices.
    indices = [np.arange(len(labels), dtype=np.float64) for labels in ours.model_.classes]
    for tree in theirs.estimators_:
        vars(tree).pop("feature_names_in_", None)
        if indices:
            tree.classes_ = indices if len(indices) > 1 else indices[0]
    _copy_out_of_bag(ours, theirs)
    return theirs


def _copy_out_of_bag(source: Any, target: Any) -> None:
    for name in vars(source).keys() & OUT_OF_BAG_ATTRIBUTES:
        setattr(target, name, getattr(source, name))

"""Reading what a fitted estimator of scikit-learn holds."""

import re
from typing import Any

import numpy as np

from mlcore._core import Nodes
from mlcore._import.errors import UnsupportedModelError, check_not_overridden, warn_of_newer_release
from mlcore._input.arrays import Array, is_missing
from mlcore._input.feature import Feature
from mlcore._input.float32 import before_rounding
from mlcore._input.names import ColumnNames

LEAF, NUMERIC, BITSET, HASH = -1, 0, 1, 2
NEWEST_VERSION = (1, 10)


def check_source(estimator: Any) -> None:
    """Checks that the estimator is fitted, and that its trees determine its predictions."""
    import sklearn
    from sklearn.utils.validation import check_is_fitted

    check_not_overridden(estimator, "sklearn")
    check_is_fitted(estimator)
    if tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2])) > NEWEST_VERSION:
        warn_of_newer_release(f"scikit-learn {sklearn.__version__}")


def classes_of(estimator: Any) -> list[Array]:
    classes = getattr(estimator, "classes_", [])
    return classes if isinstance(classes, list) else [classes]


def names_of(estimator: Any) -> ColumnNames:
    names = getattr(estimator, "feature_names_in_", None)
    return ColumnNames(None if names is None else tuple(names))


def nodes_of(estimator: Any, features: dict[int, Feature]) -> tuple[Nodes, Array]:
    """A tree's nodes, and scikit-learn's number for each."""
    theirs = estimator.tree_
    if theirs.weighted_n_node_samples.min() <= 0 or (
        hasattr(estimator, "classes_") and theirs.value.min() < 0
    ):
        raise ValueError("A tree that was fitted with negative weights cannot be converted")
    nodes, values = theirs.__getstate__()["nodes"].copy(), theirs.value
    if classes := classes_of(estimator):
        # Whole counts give back scikit-learn's fractions to the last bit.
        counts = values * nodes["weighted_n_node_samples"][:, np.newaxis, np.newaxis]
        is_whole = np.isclose(counts, counts.round(), rtol=1e-14, atol=0).all(
            axis=(1, 2), keepdims=True
        )
        values = np.where(is_whole, counts.round(), counts)
    categories = _orient_categories(nodes, features)
    columns: list[tuple[Array, Any]] = [
        (nodes["left_child"], np.int64),
        (nodes["right_child"], np.int64),
        (nodes["feature"], np.int64),
        (before_rounding(nodes["threshold"]), np.float64),
        (nodes["missing_go_to_left"], np.uint8),
        (nodes["impurity"].clip(0), np.float64),
        (nodes["n_node_samples"], np.int64),
        (nodes["weighted_n_node_samples"], np.float64),
        (values.ravel(), np.float64),
    ]
    arrays = [np.array(column, dtype) for column, dtype in columns]
    counts = [len(labels) for labels in classes]
    return Nodes.from_arrays(theirs.n_features, theirs.n_outputs, counts, arrays, categories)


def get_features(estimator: Any) -> dict[int, Feature]:
    """The categorical features of a tree or a forest."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    if estimator._categorical_encoder is None:
        raise UnsupportedModelError("This tree's categories are in its forest: convert the forest")
    return read_encoder(estimator.is_categorical_, estimator._categorical_encoder)


def read_encoder(is_categorical: Array, encoder: Any) -> dict[int, Feature]:
    """The encoder takes NaN as missing, but None, which polars gives it for null, as a category."""
    features = {}
    indices = np.flatnonzero(is_categorical).tolist()
    for index, categories in zip(indices, encoder.categories_, strict=True):
        if sum(map(is_missing, categories)) > 1:
            raise UnsupportedModelError(
                f"Feature {index} had both None and NaN, which scikit-learn tells apart and mlcore "
                "does not: fit it with only one of them"
            )
        coded = [item for item in categories if item is None or not is_missing(item)]
        features[index] = Feature.of_categories(np.array(coded, categories.dtype))
    return features


def _orient_categories(nodes: Array, features: dict[int, Feature]) -> dict[int, list[int]]:
    """Lists each split's categories on the side without missing values, and makes it the left.

    Only the categories that can reach a node are listed, so lists shrink with depth.
    """
    if not features:
        return {}
    categories = {}
    lefts, rights, kinds, indices = (
        nodes[name].tolist() for name in ("left_child", "right_child", "split_kind", "feature")
    )
    stack = [
        (0, {index: np.arange(len(each.categories or ())) for index, each in features.items()})
    ]
    while stack:
        number, reachable = stack.pop()
        # A leaf of a tree that grew best first keeps the kind of the split that it did not make.
        if lefts[number] == LEAF:
            continue
        if kinds[number] == NUMERIC:
            stack += [(lefts[number], reachable), (rights[number], reachable)]
            continue
        node, index = nodes[number], indices[number]
        codes = reachable[index]
        is_listed = _goes_left(node, codes) != node["missing_go_to_left"]
        if node["missing_go_to_left"]:
            node["left_child"], node["right_child"] = rights[number], lefts[number]
            node["missing_go_to_left"] = False
        categories[number] = codes[is_listed].tolist()
        stack.append((node["left_child"], reachable | {index: codes[is_listed]}))
        stack.append((node["right_child"], reachable | {index: codes[~is_listed]}))
    return categories


def _goes_left(node: Any, codes: Array) -> Array:
    words = np.array(node["left_cat_bitset"])
    if node["split_kind"] == BITSET:
        return np.unpackbits(words.view(np.uint8), bitorder="little")[codes]
    if node["split_kind"] != HASH:
        raise UnsupportedModelError(f"A tree has the unknown split_kind {node['split_kind']}")
    # A random split takes the lowest bit of the lowbias32 hash of the code and a seed.
    hashes = codes.astype(np.uint32) ^ words[0]
    for shift, multiplier in [(16, 0x7FEB352D), (15, 0x846CA68B)]:
        hashes = (hashes ^ hashes >> shift) * np.uint32(multiplier)
    return np.asarray((hashes ^ hashes >> 16) & 1)

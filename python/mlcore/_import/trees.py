"""Another library's boosted trees, as a `Model`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlcore._core import Ensemble, Nodes
from mlcore._import.errors import UnsupportedModelError
from mlcore._input.arrays import Array, Floats
from mlcore._input.schema import Schema
from mlcore._model.boosting import Boosting
from mlcore._model.model import Model
from mlcore._model.source import Source

MOST_FEATURES = 2**31 - 1
# A node that no training row reached still needs a weight.
LEAST_COVER = 1e-30


class LinkedTree(NamedTuple):
    """Each array has an item for each node, and the first node is the root."""

    left: Array
    """Negative at a leaf."""
    right: Array
    feature: Array
    threshold: Floats
    """A row goes left if its value is at most this."""
    missing_left: Array
    categories: dict[int, list[int]]
    """The codes that go left, in rising order, for nodes that split by them."""
    value: Floats
    """Only those of leaves are used."""
    cover: Array
    rows: Array | None
    gain: Array
    number: Array
    """What the library calls each leaf."""


def boosted_model(
    library: str,
    trees: Sequence[LinkedTree],
    boosting: Boosting,
    classes: Sequence[Array],
    schema: Schema,
) -> Model:
    if not trees:
        raise UnsupportedModelError("the model has no trees")
    if not 0 < schema.n_features <= MOST_FEATURES:
        raise ValueError("its number of features is out of range")
    converted, leaf_numbers, features, gains = [], [], [], []
    for tree in trees:
        nodes, order = _nodes(tree, schema.n_features)
        splits = order[tree.left[order] >= 0]
        converted.append(nodes)
        leaf_numbers.append(tree.number[order])
        features.append(tree.feature[splits])
        gains.append(tree.gain[splits])
    _, places = np.unique(np.concatenate(features), return_inverse=True)
    totals = np.bincount(places, np.concatenate(gains)).tolist()
    source = Source(library, leaf_numbers, totals)
    return Model(Ensemble(converted), classes, schema, boosting, source)


def _nodes(tree: LinkedTree, n_features: int) -> tuple[Nodes, Array]:
    unknown = np.zeros(len(tree.left))
    has_rows = tree.rows is not None and tree.rows.min(initial=1) > 0
    if {len(tree.value), len(tree.gain), len(tree.number)} != {len(tree.left)}:
        raise ValueError("a tree's arrays differ in length")
    columns = [
        (tree.left, np.int64),
        (tree.right, np.int64),
        (tree.feature, np.int64),
        (tree.threshold, np.float64),
        (tree.missing_left, np.uint8),
        (unknown, np.float64),
        (tree.rows if has_rows else unknown, np.int64),
        (np.maximum(tree.cover, LEAST_COVER), np.float64),
        # The core gives each inner node the mean of its leaves.
        (np.where(tree.left < 0, tree.value, np.nan), np.float64),
    ]
    arrays: list[Array] = [np.array(column, dtype) for column, dtype in columns]
    return Nodes.from_arrays(n_features, 1, [], arrays, tree.categories)


def categorical_features(trees: Sequence[LinkedTree]) -> list[int]:
    """The features that are split by sets of codes. A model reads each feature in just one way."""
    by_sets = {int(tree.feature[node]) for tree in trees for node in tree.categories}
    for tree in trees if by_sets else ():
        is_numeric = tree.left >= 0
        is_numeric[list(tree.categories)] = False
        if both := by_sets.intersection(tree.feature[is_numeric].tolist()):
            raise UnsupportedModelError(
                f"feature {min(both)} is split both as a number and as categories"
            )
    return sorted(by_sets)


def set_bits(words: Array) -> list[int]:
    """The members of a set that is kept as 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return np.flatnonzero(bits).tolist()

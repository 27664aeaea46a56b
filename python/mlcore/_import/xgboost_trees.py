"""One tree of an XGBoost document."""

from itertools import pairwise
from typing import Any

import numpy as np

from mlcore._import.trees import LinkedTree
from mlcore._input.arrays import Array
from mlcore._input.float32 import below_once_rounded


def as_float32(values: Any) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(values, np.float32).reshape(len(values))


def as_int64(values: Any) -> Array:
    array = np.array(values).reshape(len(values))
    if array.size and array.dtype.kind not in "iub":
        raise ValueError("a list of integers holds something else")
    return array.astype(np.int64)


def read_tree(fields: dict[str, Any], weight: float) -> list[LinkedTree]:
    """One tree, or for leaves that are vectors, a copy of it for each item of the vector."""
    left, right = as_int64(fields["left_children"]), as_int64(fields["right_children"])
    conditions = as_float32(fields["split_conditions"])
    thresholds, categories = below_once_rounded(conditions), _read_category_sets(fields, left)
    # Listed categories go right. So does every number, if the condition is minus infinity.
    is_mirrored = conditions == -np.inf
    thresholds[is_mirrored] = np.inf
    is_mirrored[list(categories)] = True
    is_mirrored &= left >= 0
    tree = LinkedTree(
        left=np.where(is_mirrored, right, left),
        right=np.where(is_mirrored, left, right),
        feature=as_int64(fields["split_indices"]),
        threshold=thresholds,
        missing_left=(as_int64(fields["default_left"]) != 0) ^ is_mirrored,
        categories=categories,
        value=conditions,
        cover=as_float32(fields["sum_hessian"]),
        rows=None,
        gain=as_float32(fields["loss_changes"]),
        number=np.arange(len(left)),
    )
    columns: Any = [conditions]
    if (size := int(fields["tree_param"].get("size_leaf_vector", 1))) > 1:
        # A leaf's right child is the index of its vector.
        vectors = as_float32(fields["leaf_weights"]).reshape((left < 0).sum(), size)
        columns = vectors[np.where(left < 0, right, 0).astype(np.uint32)].T
    with np.errstate(invalid="ignore"):
        return [tree._replace(value=column.astype(np.float64) * weight) for column in columns]


def _read_category_sets(fields: dict[str, Any], left: Array) -> dict[int, list[int]]:
    nodes = np.flatnonzero(as_int64(fields.get("split_type", []))).tolist()
    if not nodes:
        return {}
    codes, sizes = as_int64(fields["categories"]), as_int64(fields["categories_sizes"])
    ends = [0, *np.cumsum(sizes).tolist()]
    if (
        as_int64(fields["categories_nodes"]).tolist() != nodes
        or as_int64(fields["categories_segments"]).tolist() != ends[:-1]
        or ends != sorted(ends)
        or ends[-1] != len(codes)
    ):
        raise ValueError("a tree's sets of categories do not match its splits")
    sets = zip(nodes, pairwise(ends), strict=True)
    # Pruning leaves a leaf the set that it had as a split.
    return {node: codes[start:end].tolist() for node, (start, end) in sets if left[node] >= 0}

"""SHAP values from their definition, by trying every set of features."""

from math import comb

import numpy as np


def shapley_values(worth, features):
    """`worth` takes a mask of the known features. Returns the base and the values."""
    masks = (np.arange(2**features)[:, np.newaxis] >> np.arange(features) & 1).astype(bool)
    worths = [worth(mask) for mask in masks]
    values = [0.0] * features
    for subset, mask in enumerate(masks):
        for feature in np.flatnonzero(~mask):
            gain = worths[subset | 1 << feature] - worths[subset]
            values[feature] += gain / (features * comb(features - 1, mask.sum()))
    return worths[0], np.stack(values, axis=1)


def interventional(model, X, background):
    def worth(is_known):
        return np.mean(
            [model.predict_raw(np.where(is_known, X, row)) for row in background], axis=0
        )

    return shapley_values(worth, X.shape[1])


def path_dependent(model, X):
    """Each category in X must be its own index."""

    def expected(tree, node, is_known):
        feature, children = tree.feature[node], (node + 1, tree.children_right[node])
        if feature < 0:
            return np.tile(tree.value[node].ravel(), (len(X), 1))
        if is_known[feature]:
            values = X[:, feature]
            is_listed = np.isin(values, tree.left_category_indices(node))
            goes_left = is_listed | (values <= tree.threshold[node])
            share = np.where(np.isnan(values), tree.missing_go_to_left[node], goes_left)[:, None]
        else:
            cover = tree.n_node_samples if model.boosting else tree.weighted_n_node_samples
            share = cover[children[0]] / cover[node]
        left, right = (expected(tree, child, is_known) for child in children)
        return share * left + (1 - share) * right

    def worth(is_known):
        scores = [expected(tree, 0, is_known) for tree in model.trees]
        if model.boosting is None:
            return np.mean(scores, axis=0)
        raw = np.tile(model.boosting.base_scores, (len(X), 1))
        for index, score in zip(model.boosting.tree_scores, scores, strict=True):
            raw[:, index] += score[:, 0]
        return raw

    return shapley_values(worth, X.shape[1])

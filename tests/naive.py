"""The ensemble scorer against a walk in NumPy. It is run once for each instruction set."""

import mlcore
import numpy as np
from mlcore.ensemble import RandomForestRegressor
from numpy.testing import assert_array_equal


def leaves_of(tree, X):
    nodes = np.zeros(len(X), np.intp)
    for node in np.flatnonzero(tree.feature >= 0):
        rows = np.flatnonzero(nodes == node)
        values = X[rows, tree.feature[node]].astype(float)
        goes_left = np.isin(values, tree.left_category_indices(node))
        goes_left |= values <= tree.threshold[node]
        goes_left[np.isnan(values)] = tree.missing_go_to_left[node]
        nodes[rows] = np.where(goes_left, tree.children_left[node], tree.children_right[node])
    return nodes


def check_ensembles():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=4000), rng.lognormal(0, 3, 4000), rng.integers(0, 70, (4000, 2))]
    y = X[:, 0] + np.log(X[:, 1]) + X[:, 2] % 5 + X[:, 3] % 3
    X[rng.random(X.shape) < 0.03] = np.nan
    # The sizes lie either side of those at which the scorer changes its method.
    for size in [2, 33, 64, 65, 256, 257, None]:
        options = {"max_leaf_nodes": size, "categorical_features": [3], "min_samples_category": 1}
        model = RandomForestRegressor(6, random_state=0, **options).fit(X, y).model_
        assert model.categories[3] == tuple(range(70))
        for rows in (X, X.astype(np.float32)):
            leaves = [leaves_of(tree, rows) for tree in model.trees]
            values = [
                tree.value[each, 0, 0] for tree, each in zip(model.trees, leaves, strict=True)
            ]
            for count in [1, 9, 100, 200, 515, 4000]:
                assert_array_equal(model.apply(rows[:count]), np.transpose(leaves)[:count])
                assert_array_equal(model.predict(rows[:count]), sum(values)[:count] / 6)
    print(mlcore.SIMD_LEVEL)

"""A brute-force judge of fitted trees, which shares no code or shortcut with the engine.

At every node it sorts every feature, and works out the loss on both sides of every cut from the
definitions. Sums are kept in extended precision where the platform has it.
"""

import math

import numpy as np
from scipy.special import xlogy

TOLERANCE = 1e-9


def running_losses(criterion, targets, weights):
    """The loss (weight times impurity, summed over outputs) of each prefix of the rows."""
    weights = weights.astype(np.longdouble)
    total = np.cumsum(weights)
    losses = np.zeros(len(weights), np.longdouble)
    for column in targets.T:
        if criterion == "squared_error":
            # Welford's update: each row adds its distance from the mean of those before it.
            column = column.astype(np.longdouble) - column[0]
            means = np.cumsum(weights * column) / total
            steps = weights[1:] * total[:-1] / total[1:] * (column[1:] - means[:-1]) ** 2
            losses[1:] += np.cumsum(steps)
            continue
        if criterion == "absolute_error":
            # The least loss is at one of the targets, so each is tried.
            gaps = np.abs(column[:, np.newaxis] - np.unique(column))
            losses += np.cumsum(weights[:, np.newaxis] * gaps, axis=0).min(axis=1)
            continue
        if criterion == "poisson":
            column = column.astype(np.longdouble)
            sums = np.cumsum(weights * column)
            losses += np.cumsum(weights * column * np.log(np.where(column > 0, column, 1)))
            losses -= sums * np.log(np.where(sums > 0, sums / total, 1))
            # No side may be without a count, unless the whole node is.
            losses[(sums == 0) & (sums[-1] > 0)] = np.inf
            continue
        for label in np.unique(column):
            part = np.cumsum(weights * (column == label))
            if criterion == "gini":
                losses += part * (1 - part / total)
            else:
                losses -= xlogy(part.astype(float), (part / total).astype(float)) / math.log(2)
    return losses


class Judge:
    def __init__(self, estimator, X, y, sample_weight=None):
        self.estimator, self.tree = estimator, estimator.tree_
        self.criterion = estimator.criterion
        weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
        kept = weights > 0
        self.X = np.asarray(X, float)[kept]
        self.y = np.asarray(y).reshape(len(X), -1)[kept]
        self.weights = weights[kept]
        self.min_weight = estimator.min_weight_fraction_leaf * weights.sum()
        self.min_gain = estimator.min_impurity_decrease * weights.sum() * self.y.shape[1]

    def loss(self, rows):
        return float(running_losses(self.criterion, self.y[rows], self.weights[rows])[-1])

    def best_gain(self, rows, features):
        """Minus infinity if no cut is allowed."""
        lowest = np.inf
        for feature in features:
            values = self.X[rows, feature]
            order = rows[np.argsort(values)]
            for shift in {0, np.isnan(values).sum()}:
                lowest = min(lowest, self.lowest_loss(np.roll(order, shift), feature))
        return self.loss(rows) - lowest

    def lowest_loss(self, order, feature):
        values, targets, weights = self.X[order, feature], self.y[order], self.weights[order]
        left = running_losses(self.criterion, targets, weights)[:-1]
        right = running_losses(self.criterion, targets[::-1], weights[::-1])[::-1][1:]
        sizes = np.arange(1, len(order))
        lighter = np.minimum(np.cumsum(weights)[:-1], np.cumsum(weights[::-1])[::-1][1:])
        allowed = (
            (values[:-1] != values[1:])
            & ~(np.isnan(values[:-1]) & np.isnan(values[1:]))
            & (np.minimum(sizes, sizes[::-1]) >= self.estimator.min_samples_leaf)
            & (lighter >= self.min_weight * (1 - 1e-12))
        )
        return float(np.min((left + right)[allowed], initial=np.inf))

    def check(self):
        """Checks every node, and returns the gains that `max_leaf_nodes` left untaken."""
        untaken = []
        nodes = [(0, np.arange(len(self.X)), 0)]
        while nodes:
            node, rows, depth = nodes.pop()
            loss = self.loss(rows)
            self.check_description(node, rows, loss)
            is_open = (
                depth < (self.estimator.max_depth or math.inf)
                and len(rows) >= self.estimator.min_samples_split
                and (self.y[rows] != self.y[rows[0]]).any()
            )
            feature = self.tree.feature[node]
            is_restricted = feature >= 0 and self.estimator.max_features is not None
            features = [feature] if is_restricted else range(self.X.shape[1])
            best = self.best_gain(rows, features) if is_open else -np.inf
            slack = TOLERANCE * loss + self.rounding(rows)
            if is_restricted:
                # It beat the other features drawn, so that many are no better.
                gains = sorted(self.best_gain(rows, [other]) for other in range(self.X.shape[1]))
                assert best >= gains[self.estimator.max_features_ - 1] - slack
            if feature < 0:
                if best > -np.inf and (self.min_gain == 0 or best > self.min_gain + slack):
                    assert self.tree.n_leaves == self.estimator.max_leaf_nodes, (
                        f"leaf {node} can split"
                    )
                    untaken.append(best)
                continue
            left, right = self.check_rule(node, rows)
            gain = loss - self.loss(left) - self.loss(right)
            assert abs(gain - best) <= slack, f"node {node} gains {gain}, but the best is {best}"
            assert gain >= self.min_gain - slack
            nodes.append((self.tree.children_left[node], left, depth + 1))
            nodes.append((self.tree.children_right[node], right, depth + 1))
        return untaken

    def rounding(self, rows):
        """Class weights are summed in float64, so losses are no finer than their total."""
        if self.criterion == "poisson":
            return 1e-16 * (self.weights[rows] @ self.y[rows]).sum()
        return 1e-14 * self.weights[rows].sum() if self.tree.classes else 0

    def check_description(self, node, rows, loss):
        tree, weights = self.tree, self.weights[rows]
        assert tree.n_node_samples[node] == len(rows)
        assert math.isclose(tree.weighted_n_node_samples[node], weights.sum(), rel_tol=1e-12)
        claimed = tree.impurity[node] * weights.sum() * tree.n_outputs
        assert math.isclose(claimed, loss, rel_tol=TOLERANCE, abs_tol=self.rounding(rows))
        for output, column in enumerate(self.y[rows].T):
            if self.criterion == "absolute_error":
                median = tree.value[node, output, 0]
                heavier = max(weights[column < median].sum(), weights[column > median].sum())
                assert heavier <= weights.sum() * (0.5 + 1e-12)
                continue
            columns = column[:, np.newaxis]
            if tree.classes:
                columns = columns == tree.classes[output]
            expected = weights @ columns / weights.sum()
            error = np.abs(tree.value[node, output, : len(expected)] - expected).max()
            assert error <= 1e-12 * np.abs(columns).max()

    def check_rule(self, node, rows):
        """Returns the rows that go left and right."""
        threshold, missing_left = self.tree.threshold[node], self.tree.missing_go_to_left[node]
        values = self.X[rows, self.tree.feature[node]]
        is_missing = np.isnan(values)
        goes_left = np.where(is_missing, bool(missing_left), values <= threshold)
        left, right = rows[goes_left], rows[~goes_left]
        assert min(len(left), len(right)) >= self.estimator.min_samples_leaf
        assert (
            min(self.weights[left].sum(), self.weights[right].sum()) >= self.min_weight * 0.999999
        )
        if not is_missing.any():
            assert missing_left == (len(left) > len(right))
        if (values > threshold).any():
            below = float(values[values <= threshold].max())
            above = float(values[values > threshold].min())
            middle = below / 2 + above / 2
            assert threshold == (middle if below <= middle < above else below)
        else:
            assert threshold == np.inf
        return left, right

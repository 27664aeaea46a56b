"""Boosting in float64 by brute force, for columns with so few values that each has its own bin."""

import numpy as np
from scipy.special import expit, softmax


def derivatives(loss, y, raw):
    """The gradients and hessians, with a column for each score."""
    y = y[:, np.newaxis]
    if loss == "squared_error":
        return raw - y, np.ones_like(raw)
    if loss == "poisson":
        return np.exp(raw) - y, np.exp(raw)
    if loss == "gamma":
        return 1 - y * np.exp(-raw), y * np.exp(-raw)
    if raw.shape[1] == 1:
        return expit(raw) - y, expit(raw) * expit(-raw)
    chances = softmax(raw, axis=1)
    return chances - (y == np.arange(raw.shape[1])), chances * (1 - chances)


def best_split(X, g, h, rows, min_rows, min_hessian, l2):
    """The gain, and a mask of the rows that go left."""
    best, score = (0.0, None), g[rows].sum() ** 2 / (h[rows].sum() + l2)
    for column in X[rows].T:
        below = column[:, np.newaxis] <= np.unique(column[~np.isnan(column)])
        left = np.hstack([below, below | np.isnan(column)[:, np.newaxis]])
        gains, is_allowed = -score, True
        for side in (left, ~left):
            hessian = h[rows] @ side
            is_allowed &= (side.sum(axis=0) >= min_rows) & (hessian >= min_hessian)
            gains = gains + (g[rows] @ side) ** 2 / np.maximum(hessian + l2, 1e-300)
        gains = np.where(is_allowed, gains, 0)
        if gains.max(initial=0) > max(best[0], 1e-12 * score):
            best = gains.max(), left[:, gains.argmax()]
    return best


def boost(X, y, weights, model, min_hessian=1e-3):
    """The raw scores of the training rows, from the parameters and base scores of `model`."""
    raw = np.tile(model.model_.boosting.base_scores, (len(y), 1))
    l2, limit = model.l2_regularization, np.inf if model.loss == "squared_error" else 3
    for _ in range(model.max_iter):
        gradients, hessians = (part.T * weights for part in derivatives(model.loss, y, raw))
        for score, g, h in zip(raw.T, gradients, hessians, strict=True):

            def leaf(rows, g=g, h=h):
                return rows, *best_split(X, g, h, rows, model.min_samples_leaf, min_hessian, l2)

            leaves = [leaf(np.arange(len(y)))]
            while len(leaves) < model.max_leaf_nodes and max(gain for _, gain, _ in leaves) > 0:
                rows, _, left = leaves.pop(np.argmax([gain for _, gain, _ in leaves]))
                leaves += [leaf(rows[left]), leaf(rows[~left])]
            for rows, *_ in leaves:
                step = -model.learning_rate * g[rows].sum() / (h[rows].sum() + l2)
                score[rows] += np.clip(step, -limit, limit)
    return raw

"""Weighted columns brought to mean 0 and variance 1."""

from collections.abc import Callable

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array, Floats, as_weights


def check_finite(matrix: Array, name: str) -> None:
    if not (is_finite := np.isfinite(matrix)).all():
        row, column = np.argwhere(~is_finite)[0]
        kind = "NaN" if np.isnan(matrix[row, column]) else "infinity"
        raise ValueError(f"{name} contains {kind}, first in row {row} of column {column}")


def shares_of(sample_weight: object, rows: int) -> Floats:
    """Each row's share of the weight."""
    weights = as_weights(sample_weight, rows)
    if weights is None:
        return np.full(rows, 1 / rows)
    _core.check_weights(weights)
    shares: Floats = weights / weights.max()
    return shares / float(shares.sum())


class Standardised:
    """`rows / scale` has columns of mean 0 and variance 1, or all 0."""

    def __init__(self, matrix: Array, shares: Floats, name: str) -> None:
        # Starting from one of the rows leaves a constant column exactly zero.
        origin, most = matrix[shares.argmax()].astype(np.float64), shares.max()
        self.is_tall = len(matrix) > len(origin)
        with np.errstate(over="ignore", invalid="ignore"):
            self.rows = rows = matrix - origin
            rows -= (shift := shares @ rows)
            even = rows if shares.min() == most else rows * np.sqrt(shares / most)[:, np.newaxis]
            products = even.T @ even * most if self.is_tall else None
            variance = shares @ rows**2 if products is None else products.diagonal()
        if not np.isfinite(variance).all():
            check_finite(matrix, name)
            raise ValueError(f"{name} is too large: its variance does not fit in a float")
        if rows[:, variance < 1e-300][shares > 0].any():
            raise ValueError(f"{name} is too small: its variance does not fit in a float")
        self.mean, self.scale = origin + shift, np.sqrt(np.where(variance > 0, variance, 1))
        # The correlations, or for a wide matrix a smaller one with the same eigenvalues.
        self.gram = (
            (even / self.scale) @ (even / self.scale).T * most
            if products is None
            else products / self.scale / self.scale[:, np.newaxis]
        )
        self.sizes, self.directions = np.linalg.eigh(self.gram)

    def near_duplicates_explain(
        self, errors_of: Callable[[], Floats], shares: Floats, penalty: float
    ) -> bool:
        """Whether the differences between nearly equal columns explain a fit's errors, beyond what
        chance would. `gram` is too coarse to tell, as it holds the squares of those differences."""
        if not self.is_tall or not (is_flat := self.sizes < 1e-10 * self.sizes[-1]).any():
            return False
        roots = np.sqrt(shares)[:, np.newaxis]
        differences = self.rows @ (self.directions[:, is_flat] / self.scale[:, np.newaxis]) * roots
        patterns, spreads, _ = np.linalg.svd(differences, full_matrices=False)
        is_real = spreads**2 > max(1e-26, penalty)
        errors = errors_of() * roots
        explained = np.sum((patterns[:, is_real].T @ errors) ** 2) / max(np.sum(errors**2), 1e-6)
        by_chance = 20 * float(is_real.sum() * (shares @ shares))
        return bool(explained > 0.01 + min(by_chance, 0.5))

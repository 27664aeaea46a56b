"""Early stopping by a scorer other than the loss. This needs scikit-learn."""

import inspect
import math
from typing import Any

import numpy as np

from mlcore._errors import InvalidParameterError
from mlcore._input.arrays import is_sparse
from mlcore._input.rows import Part
from mlcore.ensemble._boosting.problem import GivenRows
from mlcore.ensemble._boosting.rounds import Scores

# As in scikit-learn, no more training rows than this are scored.
SCORED_ROWS = 10_000


class Judge:
    """Scores an estimator on some training rows, and on the validation rows."""

    def __init__(
        self,
        estimator: Any,
        training: tuple[GivenRows, Part],
        validation: tuple[GivenRows, Part] | None,
    ) -> None:
        from sklearn.metrics import check_scoring

        _check_signature(estimator.scoring)
        self._scorer = check_scoring(estimator, estimator.scoring)
        table, rows = training
        sample = np.random.RandomState(0).permutation(len(rows.ids))[:SCORED_ROWS]
        self._training = _taken(table, rows._replace(ids=rows.ids[np.sort(sample)]))
        self._validation = validation and _taken(*validation)

    def __call__(self, estimator: Any) -> Scores:
        held_out = self._score(estimator, self._validation) if self._validation else math.nan
        return self._score(estimator, self._training), held_out

    def _score(self, estimator: Any, table: GivenRows) -> float:
        X, y, weights, _ = table
        weighted = {} if weights is None else {"sample_weight": weights}
        if math.isnan(score := float(self._scorer(estimator, X, y, **weighted))):
            raise ValueError("scoring gave NaN, so it cannot tell when to stop")
        return score


def _check_signature(scoring: object) -> None:
    if not callable(scoring):
        return
    try:
        inspect.signature(scoring).bind("estimator", "X", "y")
    except TypeError:
        raise InvalidParameterError(
            "scoring must take the arguments (estimator, X, y). To use a metric of (y_true, "
            "y_pred), wrap it in sklearn.metrics.make_scorer"
        ) from None


def _taken(table: GivenRows, rows: Part) -> GivenRows:
    from sklearn.utils import _safe_indexing

    X, ids = table.X.tocsr() if is_sparse(table.X) else table.X, rows.ids.astype(np.intp)
    return GivenRows(_safe_indexing(X, ids), _safe_indexing(table.y, ids), rows.chosen()[1])

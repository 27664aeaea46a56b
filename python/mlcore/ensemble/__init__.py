"""Forests and gradient boosting, in place of those of `sklearn.ensemble`."""

from typing import Any

from mlcore._hand_over import their_name
from mlcore.ensemble._boosting.histogram import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from mlcore.ensemble._boosting.tuned import BoostedTreesClassifier, BoostedTreesRegressor
from mlcore.ensemble._estimators import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "BoostedTreesClassifier",
    "BoostedTreesRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "HistGradientBoostingClassifier",
    "HistGradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]


def __getattr__(name: str) -> Any:
    return their_name(__name__, name)

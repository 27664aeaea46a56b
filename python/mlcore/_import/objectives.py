"""What a booster's objective means for its predictions."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from mlcore._import.errors import UnsupportedModelError
from mlcore._input.arrays import Array
from mlcore._model.boosting import Link

Role = Literal["booster", "classifier", "regressor"]
"""A scikit-learn wrapper says whether it predicts labels. For a booster, the objective does."""


class Objective(NamedTuple):
    link: Link
    classes: Literal["two", "many"] | None = None
    """Whether each score stands for two classes, or all of them together for one class each."""

    @staticmethod
    def named(name: str, known: Mapping[str, Objective]) -> Objective:
        if name == "custom":
            raise UnsupportedModelError("custom objectives are not supported: the link is unknown")
        if name not in known:
            raise UnsupportedModelError(f"the objective {name!r} is not supported")
        return known[name]


def classes_of(
    name: str, objective: Objective, scores: int, role: Role, labels: Array | None
) -> list[Array]:
    """Each output's labels, which are 0, 1, 2... unless a wrapper has others."""
    if role == "regressor" or (role == "booster" and not objective.classes):
        return []
    if not objective.classes and objective.link != "sigmoid":
        raise UnsupportedModelError(
            f"a classifier with the objective {name!r} is not supported, as that gives no "
            "probabilities. Import its booster for the scores"
        )
    if objective.classes != "many" and scores > 1:
        return [np.arange(2)] * scores
    count = scores if objective.classes == "many" else 2
    if labels is not None and len(labels) != count:
        raise UnsupportedModelError(
            f"the classifier has {len(labels)} class(es), but its objective {name!r} has {count}"
        )
    return [np.arange(count) if labels is None else np.asarray(labels)]

"""A decision between two classes that need not favour the likelier."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mlcore._errors import checked_real, invalid
from mlcore._input.arrays import Array, Floats


class Threshold(NamedTuple):
    """The class at `class_index` is predicted where its probability is at least `probability`."""

    probability: float
    class_index: int

    @classmethod
    def checked(cls, threshold: object, pos_label: object, classes: Sequence[Array]) -> Self:
        if not classes:
            raise TypeError("A threshold needs two classes, but this is a regression model")
        if (counts := list(map(len, classes))) != [2]:
            found = f"{len(counts)} outputs" if counts[1:] else counts[0]
            raise ValueError(
                f"A threshold needs one output of two classes, but the model has {found}"
            )
        labels = list(classes[0])
        if pos_label is not None and pos_label not in labels:
            raise invalid("pos_label", f"one of the classes {classes[0].tolist()}", pos_label)
        index = 1 if pos_label is None else labels.index(pos_label)
        return cls(checked_real("threshold", threshold, 1), index)

    @property
    def is_valid(self) -> bool:
        return (
            0 <= self.probability <= 1
            and type(self.class_index) is int
            and self.class_index in (0, 1)
        )

    def class_indices(self, probabilities: Floats) -> Array:
        """Takes both classes' probabilities along the last axis."""
        is_reached = probabilities[..., self.class_index] >= self.probability
        return np.asarray(is_reached if self.class_index else ~is_reached, np.intp)

"""How a boosted model's trees combine. The core checks these fields and acts on them."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

Link = Literal[
    "identity",
    "exp",
    "expm1",
    "sigmoid",
    "softmax",
    "softplus",
    "cumulative_softplus",
    "signed_square",
    "step",
    "sorted",
]
# What "cumulative_softplus" adds to the difference between consecutive outputs.
EXPECTILE_GAP = 1e-6


@dataclass(frozen=True)
class Reading:
    """What another library does to a value before its trees see it, in this order."""

    absent_is_missing: bool = False
    """Whether the cells that a sparse matrix does not store are missing, and not zero."""
    lowest_zero: float | None = None
    """The lowest value that the thresholds take for zero, unless a sparse matrix stores it."""
    rounding: Literal["never", "integer_arrays", "always"] = "never"
    """Which input is rounded to float32."""
    missing_ranges: tuple[tuple[int, float, float], ...] = ()
    """Features, each with the lowest and the highest of the values that count as missing."""
    lowest_codes: tuple[tuple[int, float], ...] = ()
    """Features of categories, each with the lowest value that is a code. Fractions are dropped."""


@dataclass(frozen=True)
class Boosting:
    """A raw score is a base score plus one leaf from each of that score's trees."""

    base_scores: tuple[float, ...]
    """One for each output, or for each class. Two classes can share one, that of the second."""
    tree_scores: tuple[int, ...]
    """Which score each tree adds to."""
    n_classes: tuple[int, ...] = ()
    """Each output's number of classes. Empty for regression."""
    link: Link = "identity"
    """The function from raw scores to predicted numbers or probabilities."""
    scale: float = 1.0
    """Raw scores are multiplied by this on their way into the link."""
    decision_threshold: float = 0.0
    """Where two classes share a score, the second is predicted above this."""
    reading: Reading = field(default_factory=Reading)

    def of_one_tree(self) -> Boosting:
        """For a model that predicts just the leaves of one of the trees."""
        return Boosting((0.0,), (0,), reading=self.reading)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """From what `dataclasses.asdict` gave, even by way of JSON."""
        return cls(**_with_tuples(state) | {"reading": Reading(**_with_tuples(state["reading"]))})


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(item) for key, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value

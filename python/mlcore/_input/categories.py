"""Which features a parameter names as categorical."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlcore._errors import invalid


def chosen_categories(choice: Any, names: Sequence[str] | None, features: int) -> set[int] | None:
    """The features that `categorical_features` names, or None if it leaves that to their types."""
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return None if choice else set()
    items = np.asarray(list(choice) if isinstance(choice, set | frozenset) else choice)
    if items.ndim == 1 and (items.size == 0 or (items.dtype == bool and len(items) == features)):
        return set(np.flatnonzero(items).tolist())
    if items.ndim == 1 and items.dtype.kind in "iu" and 0 <= items.min() <= items.max() < features:
        return set(items.tolist())
    if items.ndim == 1 and all(isinstance(item, str) for item in choice):
        return set(feature_indices("categorical_features", items.tolist(), names))
    expected = (
        f"'from_dtype', None, names, indices below {features}, or a mask of {features} booleans"
    )
    raise invalid("categorical_features", expected, choice)


def feature_indices(parameter: str, wanted: list[Any], names: Sequence[str] | None) -> list[int]:
    if names is None:
        raise ValueError(f"{parameter} gives feature names, but X has no column names")
    places = {name: place for place, name in enumerate(names)}
    if unknown := [name for name in wanted if name not in places]:
        raise ValueError(f"{parameter} names {unknown[0]!r}, which is not a column of X")
    return [places[name] for name in wanted]

"""What a row must satisfy to take a branch."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Condition(NamedTuple):
    """The values of one feature that pass. A category is known by its index."""

    feature: int
    takes_missing: bool
    above: float | None = None
    at_most: float | None = None
    among: frozenset[int] | None = None
    not_among: frozenset[int] = frozenset()

    def merged(self, later: Condition) -> Condition:
        """With a condition from further down the tree."""
        among = [categories for categories in (self.among, later.among) if categories is not None]
        not_among = self.not_among | later.not_among
        return Condition(
            self.feature,
            self.takes_missing and later.takes_missing,
            max((bound for bound in (self.above, later.above) if bound is not None), default=None),
            min(
                (bound for bound in (self.at_most, later.at_most) if bound is not None),
                default=None,
            ),
            frozenset.intersection(*among) - not_among if among else None,
            frozenset() if among else not_among,
        )

    def list_categories(self, category_count: int) -> Sequence[int]:
        """The indices of the categories that pass, in ascending order."""
        indices = self.places(category_count) if self.among is None else sorted(self.among)
        return [i for i in indices if i not in self.not_among] if self.not_among else indices

    def count_categories(self, category_count: int) -> int:
        """The length of `list_categories` for one branch of a node, in constant time."""
        return len(self.among or self.places(category_count)) - len(self.not_among)

    def places(self, categories: int) -> range:
        """Which of an ordered feature's categories pass."""
        above = -1 if self.above is None else min(max(self.above, -1), categories)
        at_most = (
            categories - 1 if self.at_most is None else max(min(self.at_most, categories - 1), -1)
        )
        return range(math.floor(above) + 1, math.floor(at_most) + 1)

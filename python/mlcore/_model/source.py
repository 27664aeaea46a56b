"""What an imported model keeps of the library that fitted it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcore._input.arrays import Array

# Leaves are renumbered this many at a time, so that they stay in cache.
CHUNK = 1 << 15


class Source:
    def __init__(
        self,
        library: str,
        leaf_numbers: Sequence[Sequence[int] | Array],
        gains: Sequence[float] | None = None,
    ) -> None:
        """`leaf_numbers` has the library's number for each node of each tree, unless it numbers
        them in preorder too. `gains` has each tested feature's total, if the trees do not tell it.
        """
        self.library = str(library)
        self.gains = None if gains is None else np.array(gains, np.float64)
        self.leaf_numbers = [np.array(tree, np.intp) for tree in leaf_numbers]
        if self.leaf_numbers:
            self._all_numbers = np.concatenate(self.leaf_numbers)
            self._starts = np.cumsum([0, *map(len, self.leaf_numbers[:-1])])

    def state(self) -> dict[str, Any]:
        """The arguments that make this, in JSON's types."""
        return {
            "library": self.library,
            "leaf_numbers": [tree.tolist() for tree in self.leaf_numbers],
            "gains": None if self.gains is None else self.gains.tolist(),
        }

    def fits(self, node_counts: list[int], tested_features: int) -> bool:
        shapes = [(count,) for count in node_counts]
        return [tree.shape for tree in self.leaf_numbers] in ([], shapes) and (
            self.gains is None or self.gains.shape == (tested_features,)
        )

    def of_tree(self, index: int) -> Source:
        return Source(self.library, [self.leaf_numbers[index]] if self.leaf_numbers else [])

    def renumbered(self, leaves: NDArray[np.intp]) -> NDArray[np.intp]:
        """Turns node numbers into the library's, in place. `leaves` has a column for each tree."""
        if self.leaf_numbers:
            rows = max(CHUNK // len(self._starts), 1)
            for start in range(0, len(leaves), rows):
                chunk = leaves[start : start + rows]
                self._all_numbers.take(chunk + self._starts, out=chunk, mode="clip")
        return leaves

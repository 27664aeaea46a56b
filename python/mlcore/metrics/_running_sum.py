"""A sum of many batches' cells, at a cost that follows their total size."""

from typing import NamedTuple, Self

import numpy as np

from mlcore._input.labels import check_same_kind
from mlcore.metrics._counts import Cells

# What a waiting batch costs besides its cells and labels, counted in cells.
OVERHEAD = 30

Chain = tuple[Cells, "Chain"] | None


class RunningSum(NamedTuple):
    """Batches wait until they are as large as what has been merged. Merging each one at once would
    go through all the cells every time."""

    merged: Cells
    total: float
    """Of all amounts, merged or not."""
    waiting: Chain = None
    """The latest first. A chain can be extended without a copy, and shared."""
    waiting_size: int = 0

    @classmethod
    def of(cls, cells: Cells) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(cells, float(cells.amounts.sum()))

    def plus(self, cells: Cells, keeps_order: bool) -> Self:
        """If it `keeps_order`, `merged` always has every label."""
        check_same_kind(self.merged.labels, cells.labels, ("one matrix or batch", "the other"))
        total, size = self.total + self.of(cells).total, self.waiting_size + _size(cells)
        result = type(self)(self.merged, total, (cells, self.waiting), size)
        may_add_labels = keeps_order and cells.labels.tolist() != self.merged.labels.tolist()
        is_due = size >= _size(self.merged) or may_add_labels
        return result.settled(keeps_order) if is_due else result

    def settled(self, keeps_order: bool) -> Self:
        """With nothing waiting."""
        batches, chain = [], self.waiting
        while chain is not None:
            cells, chain = chain
            batches.append(cells)
        if not batches:
            return self
        return type(self)(Cells.sum([self.merged, *batches[::-1]], keeps_order), self.total)


def _size(cells: Cells) -> int:
    return len(cells.amounts) + len(cells.labels) + OVERHEAD

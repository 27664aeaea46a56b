"""Detecting a column that had values in training and is empty when scoring."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from mlcore import _core
from mlcore._errors import warn
from mlcore._input.schema import CoreInput, Schema

# An empty column is reported if chance would explain it with less than this probability.
SIGNIFICANCE = 1e-6
# A column is reported only after this many rows.
MIN_ROW_COUNT = 10


class EmptyColumnMonitor:
    """Monitors the tested features of one model. Consecutive batches count together."""

    def __init__(
        self,
        schema: Schema,
        tested: Sequence[int],
        estimate_present_fractions: Callable[[], Mapping[int, float]],
    ) -> None:
        """`estimate_present_fractions` reads every tree, so it is called only when needed."""
        self._schema, self._tested = schema, np.array(tested, np.uint32)
        self._get_present_fractions = cache(estimate_present_fractions)
        self._empty_row_counts: dict[int, int] = {}
        """By feature, the number of consecutive rows that have had no value."""
        self._reported: dict[int, object] = {}
        """By feature, the warning filters under which it was reported."""

    def check(self, x: CoreInput) -> None:
        positions, row_count = _core.find_empty_columns(x, self._tested)
        if not positions and not self._empty_row_counts:
            return
        self._empty_row_counts = counts = {
            index: self._empty_row_counts.get(index, 0) + row_count
            for index in self._tested[positions].tolist()
        }
        if indices := [index for index in counts if self._should_report(index, counts[index])]:
            self._report(indices)

    def _should_report(self, index: int, row_count: int) -> bool:
        # As with Python's own warnings, "once" starts anew under `warnings.catch_warnings`.
        if row_count < MIN_ROW_COUNT or self._reported.get(index) is warnings.filters:
            return False
        feature = self._schema[index]
        # An unknown category is read as missing, and has a warning of its own.
        if feature.categories is not None and feature.drift.has_warned:
            return False
        fraction = self._get_present_fractions().get(index, 0) * (1 - (feature.unknown_share or 0))
        return math.pow(max(1 - fraction, 0), row_count) < SIGNIFICANCE

    def _report(self, indices: list[int]) -> None:
        listed = ", ".join(map(self._schema.names.format_name, indices[:8]))
        others = f" and {len(indices) - 8:,} more" if len(indices) > 8 else ""
        warn(
            f"In column{'s' * (len(indices) > 1)} {listed}{others}, every value is missing, far "
            "more than in the training data as a whole. If that is unexpected, check the source."
        )
        self._reported |= dict.fromkeys(indices, warnings.filters)

"""Noticing that a column holds far more unknown categories than it did in training."""

import math
import warnings
from typing import Any

import numpy as np

from mlcore._core import PADDING
from mlcore._errors import warn
from mlcore._input.arrays import Floats
from mlcore._input.columns import Chunk, count_indices

# Small batches are also judged together, until they have this many values.
WINDOW = 1000
# For a model from before the share was stored. It is high, as pooling may have left out much.
ASSUMED_SHARE = 0.5


class DriftWatch:
    """Watches one feature of one model."""

    def __init__(self, expected_share: float | None) -> None:
        self._expected = expected_share
        self._recent = (0, 0)
        self._warned_under: object = None

    @property
    def has_warned(self) -> bool:
        # As with Python's own warnings, "once" starts anew under `warnings.catch_warnings`.
        return self._warned_under is warnings.filters

    def check(self, heading: object, chunks: list[Chunk], values: list[Any], codes: Floats) -> None:
        """`chunks` has each row's index into `values`. The `codes` of unknown ones are NaN."""
        if self.has_warned:
            return
        unmatched = np.flatnonzero(np.isnan(codes))
        if not any(_is_given(values[index]) for index in unmatched):
            # Counting would cost a pass over the rows.
            self._remember(0, sum(len(chunk) for chunk, _ in chunks))
            return
        counts = count_indices(chunks, len(values))[1:]
        present = unmatched[counts[unmatched] > 0].tolist()
        unknown = np.array([index for index in present if _is_given(values[index])], np.intp)
        unknown_rows = int(counts[unknown].sum())
        batch = unknown_rows, unknown_rows + int(counts.sum() - counts[unmatched].sum())
        for unknown_rows, rows in (batch, self._remember(*batch)):
            if batch[0] and self._is_drift(unknown_rows, rows):
                example = values[unknown[counts[unknown].argmax()]]
                self._warn(heading, unknown_rows / rows, example)
                return

    def _remember(self, unknown_rows: int, rows: int) -> tuple[int, int]:
        recent = self._recent[0] + unknown_rows, self._recent[1] + rows
        self._recent = recent if recent[1] < WINDOW else (0, 0)
        return recent

    def _is_drift(self, unknown_rows: int, rows: int) -> bool:
        expected, share = self._expected or ASSUMED_SHARE, unknown_rows / rows
        # The odds of an unknown value must reach three times the expected odds, plus 0.1.
        odds = 3 * expected / (1 - expected) + 0.1
        if unknown_rows < 3 or share < odds / (1 + odds):
            return False
        # By Chernoff's bound, chance explains this at most once in 5,000 times.
        divergence = share * math.log(share / expected)
        if share < 1:
            divergence += (1 - share) * math.log((1 - share) / (1 - expected))
        return rows * divergence > math.log(5000)

    def _warn(self, heading: object, share: float, example: object) -> None:
        usual = "" if self._expected is None else f" About {self._expected:.0%} was expected."
        warn(
            f"In column {heading!r}, {share:.0%} of the values are categories that were unseen or "
            f"too rare in training, such as {example!r}.{usual} They are scored as missing."
        )
        self._warned_under = warnings.filters


def _is_given(value: object) -> bool:
    return value is not None and bool(str(value).strip(PADDING))

"""Thresholds for libraries that round their input to float32."""

import numpy as np

from mlcore._input.arrays import Array, Floats

LARGEST = float(np.finfo(np.float32).max)
# Halfway from the largest float32 to where the next would be. From here on, rounding overflows.
OVERFLOW = LARGEST + 2.0**103


def before_rounding(thresholds: Array) -> Floats:
    """The greatest values that are at most the thresholds once they are rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        middle = middle.clip(-OVERFLOW, OVERFLOW)
        moved = np.where(middle.astype(np.float32) == below, middle, np.nextafter(middle, -np.inf))
    return np.where(thresholds < np.inf, moved, thresholds)


def below_once_rounded(thresholds: Array) -> Floats:
    """The greatest values that are below float32 thresholds once they are rounded."""
    with np.errstate(over="ignore", invalid="ignore"):
        return before_rounding(np.nextafter(thresholds, np.float32(-np.inf)))

"""Which rows each tree of a forest is grown on."""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlcore._errors import HUGE, invalid, is_int, is_real, warn
from mlcore._input.arrays import Floats
from mlcore._input.targets import Targets
from mlcore.tree._params import draw_seed


class Sampling(NamedTuple):
    """The samples of the trees that one call of `fit` grew. They follow from the seeds."""

    seeds: NDArray[np.uint32]
    rows: int
    weights: Floats | None
    """A row's chance of being drawn is in proportion to its weight."""
    draws: int | None
    """None if there is no bootstrap."""
    is_balanced: bool
    checksum: int
    """Of y. It tells whether a warm start has the same rows."""


def checksum(targets: Targets) -> int:
    return zlib.crc32(np.ascontiguousarray(targets.y, np.float64).data)


def draw_seeds(random_state: object, kept: int, wanted: int) -> NDArray[np.uint32]:
    """Skipping those of the trees that are `kept` makes a warm start equal to one fit."""
    generator = np.random.RandomState(draw_seed(random_state, is_random=True))
    return generator.randint(HUGE, size=wanted, dtype=np.uint32)[kept:]


def count_draws(max_samples: object, rows: int, total: float) -> int:
    """As in scikit-learn, a fraction is of the `total` weight of the `rows` that have any."""
    if max_samples is None:
        return rows
    if is_int(max_samples) and 1 <= max_samples <= HUGE:
        return int(max_samples)
    if is_int(max_samples) or not (is_real(max_samples) and 0 < max_samples < np.inf):
        raise invalid("max_samples", f"an int from 1 to {HUGE}, a fraction, or None", max_samples)
    cause = f"the {'number of samples' if total == rows else 'total sum of sample weights'}"
    if (draws := max_samples * total) > HUGE:
        raise ValueError(
            f"max_samples={max_samples!r} is a fraction of {cause}, which is {total:g}, so each "
            f"tree would draw more than {HUGE} rows. Give max_samples as an int"
        )
    if draws < max(10, rows ** (1 / 3)):
        warn(
            f"Using the fractional value max_samples={max_samples!r} when {cause} is {total} "
            f"gives each tree only {max(int(draws), 1)} rows. Give max_samples as an int"
        )
    return max(int(draws), 1)

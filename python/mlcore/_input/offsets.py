"""The `offset` of a boosted model's raw scores."""

import numpy as np

from mlcore._input.arrays import Array, as_numbers


def read_offset(offset: object, shape: tuple[int, ...]) -> Array:
    """`offset` as finite numbers that can be added to raw scores of this `shape`."""
    numbers = as_numbers(offset, "offset")
    if numbers.shape == (*shape, 1):
        numbers = numbers[..., 0]
    if numbers.shape not in (shape, ()):
        per_row = f"{shape[1]} raw scores" if shape[1:] else "one raw score"
        raise ValueError(
            f"offset has shape {numbers.shape}; expected {shape}, as X has {shape[0]:,} rows and "
            f"the model has {per_row} for each"
        )
    if not (is_finite := np.isfinite(np.atleast_1d(numbers))).all():
        index = tuple(np.argwhere(~is_finite)[0])
        raise ValueError(
            f"offset must be finite, but is {np.atleast_1d(numbers)[index]} in row {index[0]}"
        )
    return numbers

"""Making training and validation rows from units."""

from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, pairwise

import numpy as np

from mlcore._evaluation.units import Units, draw_uniform
from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import Folds, Part

# Up to this many of the rows that a weight stands for are drawn one by one. The normal
# approximation of the binomial distribution gives the rest.
MAX_EXACT_COUNT = 32

type Window = tuple[int, int]
"""The first unit that a fold holds out, and the one after its last."""
type Split = Callable[[Part, int], tuple[Array, Array]]


def make_folds(
    units: Units, fraction: float, fold_count: int, class_count: int, seed: int
) -> Folds:
    """Each fold holds out another `fraction` of the units, as long as there are others.

    Periods are held out from the latest backwards, and a fold trains on the earlier ones. A class
    that a fold could not train on is not held out. Folds that then hold out nothing are replaced by
    others. If none is left, every fold trains on all rows and has no validation rows.
    The two classes of a non-negative number are zero and the rest.
    """
    rows, total = units.rows, units.unit_count
    width = min(max(fraction * total, 1), total - 1)
    ends = [round(index * width) for index in range(fold_count + 1)]
    windows = [(start, end) for start, end in pairwise(ends) if start < end <= total]
    if units.kind == "periods":
        windows = [(total - end, total - start) for start, end in windows if end < total]
    pairs = []
    for window in windows if fraction else ():
        split = partial(_split_rows, units.kind, total, window, seed)
        counts = rows.map(partial(_count_training_rows, split, class_count), rows.firsts)
        is_untrained = np.sum(counts, axis=0) == 0
        training, validation = (
            rows.transform(partial(_select_rows, split, is_untrained, side), rows.firsts)
            for side in (0, 1)
        )
        if validation.count:
            pairs.append((training, validation))
    if not pairs:
        return Folds([rows] * fold_count, [])
    training_rows, validation_rows = zip(*islice(cycle(pairs), fold_count), strict=True)
    return Folds(training_rows, validation_rows, units.kind not in ("counts", "periods"))


def _split_rows(
    kind: str, unit_count: int, window: Window, seed: int, part: Part, first: int
) -> tuple[Array, Array]:
    """Masks of the training and validation rows. For counts, how much of each count they take."""
    start, end = window
    if kind == "counts":
        assert part.counts is not None
        counts, numbers = part.counts[part.ids], first + np.arange(len(part.ids))
        held_out = _draw_binomial(counts, numbers, start / unit_count, end / unit_count, seed)
        return counts - held_out, held_out
    assert part.units is not None
    units = part.units[part.ids]
    is_inside = (units >= start) & (units < end)
    is_training = units < start if kind == "periods" else ~is_inside
    if part.is_purged is not None:
        is_inside &= ~part.is_purged[part.ids]
    return is_training, is_inside


def _draw_binomial(counts: Floats, numbers: Array, low: float, high: float, seed: int) -> Floats:
    """How many of `counts` uniform numbers lie in [low, high). `numbers` seed the rows."""
    counters, drawn = numbers * (MAX_EXACT_COUNT + 1), np.zeros(len(counts))
    for index in range(int(min(counts.max(initial=0), MAX_EXACT_COUNT))):
        uniform = draw_uniform(seed, counters + index)
        drawn += (index < counts) & (uniform >= low) & (uniform < high)
    rest, probability = np.maximum(counts - MAX_EXACT_COUNT, 0), high - low
    # The sum of three uniform numbers is close to normal, and has the same bits on any machine.
    offset = round(low * 2**20) * 3
    counters += MAX_EXACT_COUNT
    normal = 2 * sum(draw_uniform(seed + offset + term, counters) for term in range(3)) - 3
    approximate = rest * probability + normal * np.sqrt(rest * probability * (1 - probability))
    drawn += np.rint(approximate).clip(0, rest)
    return drawn


def _get_labels(part: Part, class_count: int) -> Array:
    if class_count < 2:
        return np.zeros(len(part.ids), np.intp)
    return np.ceil(part.chosen()[0]).clip(max=class_count - 1).astype(np.intp)


def _count_training_rows(split: Split, class_count: int, part: Part, first: int) -> Array:
    is_training = split(part, first)[0] > 0
    return np.bincount(_get_labels(part, class_count)[is_training], minlength=max(class_count, 1))


def _select_rows(split: Split, is_untrained: Array, side: int, part: Part, first: int) -> Part:
    """The training rows if `side` is 0, and the validation rows if it is 1."""
    selected = split(part, first)[side]
    if is_untrained.any():
        is_forced = is_untrained[_get_labels(part, len(is_untrained))]
        totals = np.ones(len(part.ids)) if part.counts is None else part.counts[part.ids]
        selected[is_forced] = 0 if side else totals[is_forced]
    if selected.dtype != bool:
        assert part.counts is not None
        class_weights = part.expand_weights()[part.ids] / part.counts[part.ids]
        part = part._replace(weights=part.scatter(selected * class_weights))
    return part.take(selected > 0)

"""Targets that lie far beyond all others. A loss that estimates a mean would be all theirs."""

import math
from functools import partial

import numpy as np

from mlcore._input.arrays import Floats
from mlcore._input.rows import Part, Rows
from mlcore.ensemble._boosting.summaries import sample

# Outliers lie at least this many times as far from the median as any other target.
MIN_DISTANCE_RATIO = 3


def clip_outliers(rows: Rows) -> Rows:
    """Moves outliers to the nearest other target. Returns `rows` itself if there are none.

    Of n rows, at most 1 + sqrt(n) / 10 are outliers. More are part of the distribution.
    """
    max_count, median = 1 + math.isqrt(rows.count) // 10, float(np.median(sample(rows)[0]))
    extremes = np.concatenate(rows.map(partial(_select_extremes, median, max_count + 1)))
    distances = np.sort(np.abs(extremes - median))[::-1][: max_count + 1]
    others = distances[1:][
        (distances[:-1] > MIN_DISTANCE_RATIO * distances[1:]) & (distances[1:] > 0)
    ]
    if not len(others):
        return rows
    low, high = np.transpose(rows.map(partial(_find_range, median, others[-1])))
    return rows.transform(partial(_clip_targets, low.min(), high.max()))


def _select_extremes(center: float, count: int, part: Part, _: None) -> Floats:
    y = part.chosen()[0].astype(np.float64)
    return y if len(y) <= count else y[np.argpartition(np.abs(y - center), -count)[-count:]]


def _find_range(center: float, max_distance: float, part: Part, _: None) -> tuple[float, float]:
    y = part.chosen()[0].astype(np.float64)
    y = y[np.abs(y - center) <= max_distance]
    return y.min(initial=np.inf), y.max(initial=-np.inf)


def _clip_targets(low: float, high: float, part: Part, _: None) -> Part:
    return part._replace(y=part.y.astype(np.float64).clip(low, high))

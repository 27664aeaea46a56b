"""ROC AUC and average precision, by segment."""

from collections.abc import Iterable

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array, Floats
from mlcore.cli._metrics import Scores


class Ranking:
    """Every row's probabilities of some classes. Exact areas need them all at once."""

    def __init__(self, class_indices: Iterable[int]) -> None:
        self._truth, self._weights, self._segments = list[Array](), list[Floats](), list[Array]()
        self._probabilities: dict[int, list[Floats]] = {index: [] for index in class_indices}

    def add(
        self, truth: Array, probabilities: Floats, weights: Floats | None, segments: Array | None
    ) -> None:
        self._truth.append(truth)
        self._weights += [] if weights is None else [weights]
        # NumPy sorts 16-bit integers by radix.
        self._segments += [] if segments is None else [segments.astype(np.uint16)]
        for index, chunks in self._probabilities.items():
            chunks.append(probabilities[:, index].copy())

    def compute_areas(self) -> Scores:
        """The means over the classes, each against the rest.

        A segment's mean leaves out a class that has none of its weight, or all of it.
        """
        destinations, starts, ends = self._sort_by_segment()
        truth = _concatenate_chunks(self._truth, destinations)
        weights = _concatenate_chunks(self._weights, destinations) if self._weights else None
        sums, class_counts = np.zeros((2, len(starts))), np.zeros(len(starts))
        for index, chunks in self._probabilities.items():
            # Only the segments that have the class are ranked.
            segments = np.flatnonzero(np.logical_or.reduceat(truth == index, starts))
            scores = _concatenate_chunks(chunks, destinations)
            results = _core.segment_ranking_areas(
                truth, index, scores, weights, starts[segments], ends[segments]
            )
            areas, class_weights = results.reshape(-1, 2, 2).transpose(1, 2, 0)
            is_defined = class_weights.all(axis=0)
            sums[:, segments[is_defined]] += areas[:, is_defined]
            class_counts[segments[is_defined]] += 1
        return dict(zip(["roc_auc", "average_precision"], sums / class_counts, strict=True))

    def _sort_by_segment(self) -> tuple[Array | None, Array, Array]:
        """Each row's index once the rows are sorted by segment, and where each starts and ends."""
        if not self._segments:
            return None, np.array([0]), np.array([sum(map(len, self._truth))])
        segments = np.concatenate(self._segments)
        destinations = np.empty(len(segments), np.intp)
        destinations[np.argsort(segments, kind="stable")] = np.arange(len(segments))
        row_counts = np.bincount(segments)
        return destinations, row_counts.cumsum() - row_counts, row_counts.cumsum()


def _concatenate_chunks(chunks: list[Array], destinations: Array | None) -> Array:
    """Scattering misses the cache less than gathering, since each segment is written in order."""
    if destinations is None:
        return np.concatenate(chunks)
    values, start = np.empty(len(destinations), chunks[0].dtype), 0
    for chunk in chunks:
        values[destinations[start : start + len(chunk)]] = chunk
        start += len(chunk)
    return values

"""The metrics for each value of a column."""

import math
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from mlcore._export.wording import printable
from mlcore._input.arrays import Array
from mlcore.cli._categories import NearMisses, is_word
from mlcore.cli._metrics import MAX_SEGMENT_COUNT, TITLES, Metrics, ScoredRows, format_scores


class Segments:
    """As in `fit`, words that differ only in letter case are one, in their commonest spelling."""

    def __init__(self, column: str, metrics: Metrics) -> None:
        self._column, self._metrics = column, metrics
        self._segments_by_key: dict[str | None, int] = {}
        self._segments_by_text: dict[str | None, int] = {}
        self._text_counts: dict[str | None, int] = {}

    def add(self, rows: ScoredRows) -> None:
        self._metrics.add(rows, self._encode_segments(rows.segments))

    def _encode_segments(self, column: Any) -> Array:
        """Each row's segment index. The dictionary may have repeated or unused values."""
        codes = np.asarray(column.indices).astype(np.intp)
        counts = np.bincount(codes)
        used = np.flatnonzero(counts)
        texts = column.dictionary.take(used).to_pylist()
        for text, count in zip(texts, counts[used].tolist(), strict=True):
            if text not in self._text_counts:
                self._add_text(text)
            self._text_counts[text] += count
        segments = np.zeros(len(counts), np.intp)
        segments[used] = list(map(self._segments_by_text.__getitem__, texts))
        return segments.take(codes)

    def _add_text(self, text: str | None) -> None:
        segment = self._segments_by_key.setdefault(_make_key(text), len(self._segments_by_key))
        if segment >= MAX_SEGMENT_COUNT:
            raise ValueError(
                f"--by takes at most {MAX_SEGMENT_COUNT:,} segments, but {self._column!r} has more"
            )
        self._segments_by_text[text], self._text_counts[text] = segment, 0

    def _sort_segments(self) -> list[tuple[int, str | None]]:
        """Each segment's index and name, in the order of the output."""
        keys = [key for key in self._segments_by_key if key is not None]
        NearMisses(self._column, keys).check(keys)
        names: dict[int, str | None] = {}
        for text in sorted(self._text_counts, key=self._text_counts.__getitem__, reverse=True):
            names.setdefault(self._segments_by_text[text], text)
        return sorted(names.items(), key=lambda item: _make_sort_key(item[1]))

    def list_records(self) -> list[dict[str, Any]]:
        records = self._metrics.list_records()
        return [{"segment": name, **records[index]} for index, name in self._sort_segments()]

    def format_table(self) -> str:
        order, names = map(list, zip(*self._sort_segments(), strict=True))
        row_counts = self._metrics.row_counts
        columns = [
            [printable(self._column), *(printable(name or "(missing)") for name in names)],
            ["rows", *(f"{row_counts[index]:,}" for index in order)],
            *(
                [TITLES.get(name, name), *format_scores(name, scores[order])]
                for name, scores in self._metrics.compute_scores().items()
            ),
        ]
        first_width, *widths = (max(map(len, column)) for column in columns)
        line = "  ".join([f"{{:<{first_width}}}", *(f"{{:>{width}}}" for width in widths)])
        return "\n".join(map(line.format, *columns, strict=True))


def _make_key(text: str | None) -> str | None:
    if text is None:
        return None
    # NFKC unifies the widths of letters, but would also turn "m²" into "m2".
    has_superscript = not text.isascii() and "No" in map(unicodedata.category, text)
    text = unicodedata.normalize("NFC" if has_superscript else "NFKC", text)
    return text.casefold() if is_word(text) else text


def _make_sort_key(name: str | None) -> tuple[int, float, str]:
    """Numbers come first, by value, and a missing value last."""
    if name is None:
        return 2, 0, ""
    with suppress(ValueError):
        if math.isfinite(number := float(name)):
            return 0, number, name
    return 1, 0, name.lower()

"""Line breaks within quotes: counting them, and telling them from the work of a stray quote."""

from typing import Any

import numpy as np

from mlcore._input.arrays import Array

LF, CR, SPACE = b"\n\r "


def view_bytes(texts: Any) -> Array:
    return np.frombuffer(texts.buffers()[2] or b"", np.int8)


def _count_in_rows(texts: Any, places: Array) -> Array:
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[: len(texts) + 1]
    return np.diff(np.searchsorted(places, offsets))


def count_breaks(texts: Any) -> Array | None:
    """For each row, or None if there are none. Also checks that the text is UTF-8."""
    # The bytes are signed, so one quick pass rules out both for most columns.
    if (text := view_bytes(texts)).min(initial=SPACE) > CR:
        return None
    texts.validate(full=True)
    places = np.flatnonzero((text == LF) | (text == CR))
    ends_pair = (text[places] == LF) & (text[(places - 1).clip(0)] == CR)
    return _count_in_rows(texts, places[~ends_pair]) if len(places) else None


def first_joining_rows(
    texts: Any, breaks: Array, separator: str, is_spaced: bool, place: int, width: int
) -> int | None:
    """The first field of the column at `place` whose lines would be whole rows but for its quotes.

    A comma between a word and a space is prose, and does not count unless the file `is_spaced`.
    """
    text = view_bytes(texts)
    marks = np.flatnonzero(text == ord(separator))
    if not is_spaced:
        before, after = text.take(marks - 1, mode="clip"), text.take(marks + 1, mode="clip")
        marks = marks[(after != SPACE) | ((before >= ord("0")) & (before <= ord("9")))]
    counts = _count_in_rows(texts, marks)
    for row in np.flatnonzero((breaks > 0) & (counts >= width - 1)).tolist():
        first, *others = texts[row].as_py().splitlines()
        rows = sum(map(bool, others))
        completes_row = first.count(separator) == width - 1 - place
        if rows and completes_row and 2 * counts[row] >= rows * (width - 1):
            return int(row)
    return None

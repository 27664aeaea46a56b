"""The rows of a text file that are not data: empty ones, repeated headers and a last total."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from mlcore._input.arrays import Array
from mlcore.cli._layout import is_number
from mlcore.cli._numbers import ends_in_sum
from mlcore.cli._skipped import Skipped
from mlcore.cli._texts import trimmed

EMPTY_ROWS = "row(s) with no values"
MOST_FOOTNOTES = 5
TOTAL = re.compile(r"(?i)((grand )?total(s|e)?|sum(me)?|gesamt|合计|合計|합계)\b.*")


def without_filler(
    tables: Iterator[tuple[Any, Array]], header: list[str] | None, path: Path, skipped: Skipped
) -> Iterator[tuple[Any, Array]]:
    """Each table comes with its rows' line numbers. With one column, an empty row is a value."""

    def drop(rows: Array, what: str, table: Any, lines: Array) -> tuple[Any, Array]:
        if not len(rows):
            return table, lines
        skipped.add(what, f"{path}, line {lines[rows[0]]:,}", len(rows))
        is_kept = np.isin(np.arange(len(table)), rows, invert=True)
        return table.filter(is_kept), lines[is_kept]

    held, is_whole_file = None, True
    for table, lines in tables:
        if table.num_columns > 1:
            blanks = _rows_equal_to([""] * table.num_columns, table)
            table, lines = drop(blanks, EMPTY_ROWS, table, lines)
        if table.num_columns > 1 and header:
            table, lines = drop(_rows_equal_to(header, table), "repeated header(s)", table, lines)
        if len(table) and held:
            yield held
            is_whole_file = False
        held = (table, lines) if len(table) else held
    if held:
        yield drop(_total_rows(held[0], is_whole_file), "row(s) of totals", *held)


def _rows_equal_to(fields: list[str], table: Any) -> Array:
    # Trimming is slow, so one column first rules out nearly all rows. Blank text sorts before "!".
    place = next((place for place, field in enumerate(fields) if field), 0)
    texts, field = table[place], fields[place]
    may_match = pc.ends_with(texts, field) if field else pc.less(texts, "!").fill_null(True)
    rows = np.asarray(pc.indices_nonzero(may_match))
    for place, field in enumerate(fields):
        if not len(rows):
            break
        texts = trimmed(table[place].take(rows)).fill_null("")
        rows = rows[np.asarray(pc.equal(texts, field))]
    return rows


def _total_rows(table: Any, is_whole_file: bool) -> Array:
    """A row of totals and the footnotes below it, which have one value each. Or else no rows."""
    for row in reversed(range(len(table))[-MOST_FOOTNOTES - 1 :]):
        fields = [(column[row].as_py() or "").strip() for column in table.columns]
        if _ends_in_total(table[: row + 1], fields, is_whole_file):
            return np.arange(row, len(table))
        if len(fields) == 1 or any(fields[1:]):
            break
    return np.arange(0)


def _ends_in_total(table: Any, last: list[str], is_whole_file: bool) -> bool:
    """The last row must be named a total and have a sum, or else have nothing but sums."""
    numbers = [place for place, text in enumerate(last) if is_number(text.strip("$€£¥ "))]
    names = sorted({place for place, text in enumerate(last) if text} - set(numbers))
    are_sums = (ends_in_sum(table[place], is_whole_file) for place in numbers)
    if names and TOTAL.fullmatch(name := last[names[0]]):
        is_unique = pc.index(trimmed(table[names[0]]), name).as_py() == len(table) - 1
        return bool(is_unique) and (any(are_sums) or not (numbers or names[1:] or " " in name))
    # Among a few numbers, the last may be their sum by chance.
    has_enough_rows = len(table) > 4 and len(table) * len(numbers) > 10
    return is_whole_file and has_enough_rows and len(names) < min(2, len(numbers)) and all(are_sums)

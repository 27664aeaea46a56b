"""Finding a text file's separator and header, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mlcore.cli._missing_markers import is_missing_marker

MOST_TITLE_ROWS, MOST_NUMERIC_TITLE_ROWS = 50, 10
MIN_COMPARED_ROWS = 5
OTHER_SEPARATOR = "\x1f"
"""Stands in for a long separator, and for none in a file with one column."""
is_number = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?").fullmatch


# The default would refuse a field of over 128 KB.
csv.field_size_limit(2**31 - 1)


class Layout(NamedTuple):
    """What the user has said. None means that it is to be found out."""

    separator: str | None = None
    skip_rows: int | None = None
    encoding: str = "utf-8"
    header: bool | None = None
    quotes: bool | None = None
    backslash_escapes: bool = False
    header_rows: int | None = None


class Row(NamedTuple):
    line: int
    last_line: int
    fields: list[str]


def split_rows(lines: Iterable[str], separator: str, layout: Layout, above: int) -> Iterator[Row]:
    """The rows that have values. `above` counts the lines that came before `lines`."""
    quote = None if layout.quotes is False else '"'
    reader, line = csv.reader(lines, delimiter=separator, quotechar=quote), above + 1
    for fields in reader:
        if "".join(fields).strip():
            yield Row(line, above + reader.line_num, list(map(str.strip, fields)))
        line = above + reader.line_num + 1


def find_separator(lines: list[str], layout: Layout) -> str:
    """The one that gives the most lines the same width. A comma may be a decimal, so loses ties."""
    sample = "".join(lines)
    candidates = [mark for mark in "\t;|," if mark in sample]
    candidates += [" "] if re.match('"[^"]*"( |\\s+"[^"]*" )', sample) else []

    def widths(separator: str) -> Counter[int]:
        rows = split_rows(lines, separator, layout, 0)
        return Counter(len(row.fields) for row in rows for _ in range(row.line, row.last_line + 1))

    def fit(separator: str) -> int:
        counts = [count for width, count in widths(separator).items() if width > 1]
        return sum(counts) + max(counts, default=0)

    if len(candidates) == 1 and candidates[0] in lines[0]:
        return candidates[0]
    best = max(candidates, key=fit, default=OTHER_SEPARATOR)
    return best if fit(best) >= widths(best)[1] else OTHER_SEPARATOR


def commonest_width(rows: list[Row]) -> int:
    return Counter(len(row.fields) for row in rows).most_common(1)[0][0]


def count_title_rows(rows: list[Row], has_header: bool | None) -> int:
    """A title has fewer values than the table has columns. What may be data is never a title."""
    width, filled = commonest_width(rows), [sum(map(bool, row.fields)) for row in rows]
    first_of_several = next((place for place, count in enumerate(filled) if count > 1), 0)
    if has_header is False:
        return next(p for p, row in enumerate(rows) if len(row.fields) == width or filled[p] > 1)
    for place, (_, _, fields) in enumerate(rows[:MOST_TITLE_ROWS]):
        # Above a column of row numbers, the header has a blank.
        if len(fields) != width or 2 * (filled[place] + (not fields[0])) <= max(filled):
            continue
        others = [row.fields for row in rows[:place] if len(row.fields) not in (1, width)]
        if any(is_number(row[0]) or set(filter(None, row)) & set(fields) for row in others):
            break
        with_numbers = sum(any(map(is_number, row.fields)) for row in rows[:place])
        follows_wider = filled[place - 1] > width and any(map(is_number, fields))
        if place and (with_numbers > MOST_NUMERIC_TITLE_ROWS or follows_wider):
            return 0
        # R leaves out the heading above its row names.
        follows_r_header = len(rows[place - 1].fields) == width - 1 and is_number(fields[0])
        return place - bool(place and (follows_r_header or is_data(rows[place:])))
    return first_of_several


def is_data(rows: list[Row]) -> bool:
    """Whether the first row is like those below it, and so is no header."""
    first, *others = (row.fields for row in rows)
    below = [row for row in others if len(row) == len(first) and row != first]
    # For each word of the first row, whether its column has it again.
    recurs, numbers = [], []
    for place, field in enumerate(first):
        column = [row[place] for row in below if row[place]]
        if is_number(field):
            numbers.append(field)
        elif field in column:
            recurs.append(True)
        elif field and 2 * sum(bool(is_number(value)) for value in column[:9]) > len(column[:9]):
            return False
        elif field:
            recurs.append(False)
    if not numbers:
        return 2 * sum(recurs) > len(recurs)
    # Columns may be headed by their positions or, beside other names, by years or wavelengths.
    if numbers == list(map(str, range(len(numbers)))):
        return any(recurs)
    values = [float(number) for number in numbers if re.fullmatch(r"\d+(\.\d+)?", number)]
    is_series = len(values) == len(numbers) and sorted(set(values)) in (values, values[::-1])
    has_words = bool(recurs)
    return any(recurs) or not (
        has_words and is_series and (len(values) > 1 or numbers[0].isdigit())
    )


def is_second_header(rows: list[Row]) -> bool:
    """Whether the first of the rows below a header is unlike the others, as one of units is.

    None of its values is a number or recurs below, although their columns hold numbers or
    repeated values. One such column suffices only if the row's other fields are empty.
    """
    first, *below = (row.fields for row in rows)
    below, anomaly_count = [row for row in below if len(row) == len(first)], 0
    for index, field in enumerate(first):
        if is_missing_marker(field):
            continue
        column = [row[index] for row in below if row[index]]
        if is_number(field) or field in column:
            return False
        is_regular = 2 * len(set(column)) <= len(column) or all(map(is_number, column))
        anomaly_count += len(column) >= MIN_COMPARED_ROWS and is_regular
    return len(first) > 1 and anomaly_count >= min(2, sum(map(bool, first)))


def fit_headings(header: list[str], rows: list[Row], is_quoted: bool) -> list[str]:
    """A heading for each field of `rows`. It is blank above a trailing separator or row names."""
    headings = [re.sub(r"\s*[\r\n]\s*", " ", field) for field in header]
    width = commonest_width(rows) if rows else len(header)
    if width == len(header) + 1 and all(len(row.fields) == width for row in rows):
        if not any(row.fields[-1] for row in rows):
            return [*headings, ""]
        # R never leaves a field empty, and it quotes row names unless told otherwise.
        are_names = rows[0].fields[0] in ("0", "1") or not is_number(rows[0].fields[0])
        is_like_r = (
            are_names and width > 2 and len(rows) > 1 and all(row.fields[-1] for row in rows)
        )
        if (is_quoted or is_like_r) and len({row.fields[0] for row in rows}) == len(rows):
            return ["", *headings]
    return headings if any(headings[width:]) else headings[:width]

"""CSV and TSV files. pyarrow separates the fields, which stay text here."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mlcore._errors import warn
from mlcore._input.arrays import Array
from mlcore.cli import _layout
from mlcore.cli._decoding import DecodedFile
from mlcore.cli._filler import EMPTY_ROWS, without_filler
from mlcore.cli._line_breaks import count_breaks, first_joining_rows, view_bytes
from mlcore.cli._prefetch import prefetched
from mlcore.cli._skipped import Skipped
from mlcore.cli._texts import first_row, matches

SAMPLE_LINES, BLOCK_BYTES = 100, 1 << 21


class TextFile:
    """Every line becomes a row, is counted in `skipped`, or raises a `ValueError` that names it."""

    rows = None

    def __init__(
        self, path: Path, layout: _layout.Layout, skipped: Skipped, usual: Sequence[str]
    ) -> None:
        self._path, self._layout, self._skipped = path, layout, skipped
        self._text, above = DecodedFile(path, layout), layout.skip_rows or 0
        lines = list(islice(self._text.lines(), above, above + SAMPLE_LINES))
        if "\0" in "".join(lines[:1]):
            raise self._text.encoding_error()
        separator = layout.separator or _layout.find_separator(lines, layout)
        self.separator = self._text.standardize(separator)
        self._block_bytes = max(BLOCK_BYTES, sum(map(len, lines)))
        self._is_spaced = self.separator not in ",;" or f"{self.separator} " in "".join(lines[:1])
        is_quoted = all('"' in line for line in lines[:2])
        self.na_is_missing = self._text.na_is_missing()
        self._sample = top, *below = self._rows_below_title(above, usual)
        if layout.header is False:
            self.headings, self._above = list(map(str, range(len(top.fields)))), top.line - 1
        else:
            extra_count = (layout.header_rows or 1) - 1
            extra_rows, below = below[:extra_count], below[extra_count:]
            self.headings = _layout.fit_headings(top.fields, below, is_quoted)
            self._above = [top, *extra_rows][-1].last_line
            self._sample = [top, *below]
            if extra_rows:
                location = f"{path}, line {extra_rows[0].line:,}"
                skipped.add("further header row(s)", location, len(extra_rows))
            elif not usual and layout.header_rows is None and below[:1]:
                self._warn_of_second_header(below)
        if len(self.headings) > len(top.fields) and self.headings[-1]:
            skipped.add("first column(s), read as row names as the header is one short", path)
        if top.last_line > top.line:
            self._count_lines([pa.array([field]) for field in top.fields], np.array([top.line]))
        self.blank_columns = {place for place, heading in enumerate(self.headings) if not heading}
        """Once the file is read, those with neither a heading nor a value."""

    def _warn_of_second_header(self, rows: list[_layout.Row]) -> None:
        if rows[0].fields != self.headings and _layout.is_second_header(rows):
            example = next(filter(None, rows[0].fields))
            warn(
                f"{self._path}, line {rows[0].line:,} ({example[:40]!r}) looks like a second "
                "header row. Pass --header-rows 2 to skip it, or --header-rows 1 if it is data"
            )

    def _rows_below_title(self, above: int, usual: Sequence[str]) -> list[_layout.Row]:
        """A file that starts with the `usual` headings needs no search for its header."""
        more_rows = self._rows_after(above, SAMPLE_LINES)
        if not (rows := list(islice(more_rows, 2))):
            raise ValueError("it is empty")
        is_usual = rows[0].fields == usual and len(rows[-1].fields) == len(usual)
        if is_usual and (self._layout.header_rows or 1) == 1:
            return rows
        rows += more_rows
        if self._layout.skip_rows is not None:
            return rows
        if titles := _layout.count_title_rows(rows, self._layout.header):
            first = f"{self._path}, line {rows[0].line} ({rows[0].fields[0][:40]!r})"
            self._skipped.add("line(s) above the table", first, rows[titles].line - rows[0].line)
        return rows[titles:]

    def _rows_after(self, above: int, most_lines: int) -> Iterator[_layout.Row]:
        lines = islice(self._text.lines(), above, above + most_lines)
        return _layout.split_rows(lines, self.separator, self._layout, above)

    def lacks_header(self) -> bool:
        return self._layout.header is None and _layout.is_data(self._sample)

    def read(self, places: list[int], batch_rows: int) -> Iterator[tuple[Any, Array]]:
        """Batches, with the line on which each row starts. The first is empty."""
        yield _no_rows(len(places)), np.zeros(0, np.int64)
        if len(self._sample) == 1 and not any(islice(self._text.lines(), self._above, None)):
            return
        header = None if self._layout.header is False else self.headings
        for table, lines in without_filler(self._tables(), header, self._path, self._skipped):
            blank = self.blank_columns
            blank -= {place for place in blank if table[place].null_count < len(table)}
            yield table.select(places), lines

    def _tables(self) -> Iterator[tuple[Any, Array]]:
        """pyarrow numbers rows, not lines. The two differ by the line breaks within quotes."""
        row = line = self._above + 1
        # Rows of spaces, or of too few separators. pyarrow may have read on past `row`.
        blank_rows: list[int] = []
        last_row = None

        def skip_if_blank(invalid: Any) -> str:
            blank_rows.append(invalid.number)
            return "error" if invalid.text.replace(self.separator, "").strip() else "skip"

        def count_blanks(count: int, first_line: int) -> None:
            self._skipped.add(EMPTY_ROWS, f"{self._path}, line {first_line:,}", count)
            del blank_rows[:count]

        tables = filter(len, self._batches(skip_if_blank))
        try:
            for table in tables if self._text.is_small else prefetched(tables, 3):
                blanks = np.array(blank_rows[:], int) - row
                read = np.arange(len(table) + len(blanks))
                read = np.delete(read, blanks[blanks < len(read)])[: len(table)]
                heights = np.ones(read[-1] + 1, int)
                if not self._text.is_plain or self._above == 0:
                    heights[read] = self._count_lines(table.columns, line + read)
                lines = line + heights.cumsum() - heights
                if len(lines) > len(read):
                    count_blanks(len(lines) - len(read), lines[blanks[0]])
                row, line = row + len(lines), line + int(heights.sum())
                last_row = int(lines[-1]), heights[-1] > 1
                if self._text.may_hide_escapes:
                    self._warn_of_escapes(table.columns, lines[read])
                yield table, lines[read]
        except (pa.ArrowInvalid, UnicodeError) as error:
            raise self._explained(error, line) from None
        if blank_rows:
            count_blanks(len(blank_rows), line)
        elif last_row and (last_row[1] or self._text.may_end_in_quote()):
            self._check_last_quote(last_row[0])

    def _batches(self, on_invalid_row: Any) -> Iterator[Any]:
        names, as_text = _text_columns(len(self.headings))
        yield from pyarrow.csv.open_csv(
            self._text.stream(),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=self._above,
                block_size=self._block_bytes,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=self._layout.quotes is not False and '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_invalid_row,
            ),
            as_text,
        )

    def _count_lines(self, columns: list[Any], lines: Array) -> Array:
        """How many each row takes. `lines` is where they would start if all took one."""
        breaks = {place: count_breaks(texts) for place, texts in enumerate(columns)}
        broken = {place: counts for place, counts in breaks.items() if counts is not None}
        extra = sum(broken.values(), np.zeros(len(lines), int))
        for place, counts in broken.items() if self._layout.quotes is None else ():
            shape = self.separator, self._is_spaced, place, len(columns)
            if (row := first_joining_rows(columns[place], counts, *shape)) is not None:
                raise ValueError(
                    f"line {lines[row] + extra[:row].sum():,} opens a quote that takes in what "
                    "look like further rows. Pass --no-quotes if quotes are ordinary characters, "
                    "or --quotes if that is one field"
                )
        return extra + 1

    def _warn_of_escapes(self, columns: list[Any], lines: Array) -> None:
        """pyarrow ends the quotes at an escaped one, and leaves the last in the field."""
        for texts in columns:
            has_backslash = (view_bytes(texts) == ord("\\")).any()
            if has_backslash and (row := first_row(matches(texts, r'^[^"]*\\.*"$'))) is not None:
                warn(
                    f'{self._path}, line {lines[row]:,} may write a quote as \\". If it does, pass '
                    "--backslash-escapes"
                )
                self._text.may_hide_escapes = False
                return

    def _check_last_quote(self, line: int) -> None:
        """pyarrow lets a quote run to the end of the file. Such a quote takes in one more row."""
        lines = chain(islice(self._text.lines(), line - 1, None), ["\n", "one more"])
        if list(_layout.split_rows(lines, self.separator, self._layout, 0))[-1][0] == 1:
            raise ValueError(f"line {line:,} opens a quote that is never closed: see --no-quotes")

    def _explained(self, error: Exception, line: int) -> ValueError:
        """Reads on from `line`, the first that pyarrow has not delivered, to find the fault."""
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            return self._text.encoding_error()
        width = len(self.headings)
        for first, last, fields in self._rows_after(line - 1, self._block_bytes):
            if sum(map(len, fields)) + width > self._block_bytes // 2 and "straddl" in str(error):
                return ValueError(f"line {first:,} starts a row of over 2 MB, or an unclosed quote")
            if len(fields) != width:
                joined = f", with a quote that runs to line {last:,}," * (last > first)
                return ValueError(
                    f"line {first:,}{joined} has {len(fields):,} field{'s' * (len(fields) > 1)}, "
                    f"but line {self._sample[0].line:,} has {width:,}. Fix the line, or set "
                    "--separator, --skip-rows, --no-header, --no-quotes or --backslash-escapes"
                )
        return ValueError(f"after line {line - 1:,}: {error}")


@cache
def _text_columns(width: int) -> tuple[list[str], Any]:
    names = list(map(str, range(width)))
    return names, pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        check_utf8=False,
    )


@cache
def _no_rows(width: int) -> Any:
    return pa.record_batch([pa.array([], pa.string())] * width, [""] * width)

"""What a file's text means: numbers, times, truth values or categories. Nothing is guessed."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._input.arrays import Floats
from mlcore._input.columns import Kind
from mlcore._input.text_formats import TextFormats
from mlcore.cli._batches import Batch
from mlcore.cli._layout import OTHER_SEPARATOR
from mlcore.cli._missing_markers import find_missing_markers
from mlcore.cli._numbers import NUMBER_LIKE, NumberReader, find_unit, number_pattern, without_unit
from mlcore.cli._texts import (
    BadValue,
    by_distinct,
    decoded,
    holds_text,
    is_among,
    matches,
    null_where,
    trimmed,
)
from mlcore.cli._times import (
    DATE_LIKE,
    DOTTED_DATE,
    DOTTED_TIME,
    EARLIEST_YEAR,
    DateReader,
    read_duration,
)

PLAIN_NUMBER = r"(?i)[-+]?(inf|\d*\.?\d+(e[-+]?\d+)?)"
MOST_GRADES = 12
DOTTED_DIGITS = r"^\d+(\.\d+){2,}$"
TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
TRUTHS |= {"1.0": True, "0.0": False}


class Spelling(NamedTuple):
    """What the user has said about how values are written."""

    decimal: str | None = None
    date_format: str | None = None
    earliest_year: int | None = None
    na: tuple[str, ...] = ()


def _read_truth(text: str) -> bool:
    if text.lower() not in TRUTHS:
        raise ValueError(text)
    return TRUTHS[text.lower()]


def _holds_truths(column: Any) -> bool:
    first = next((text for item in column[:100] if (text := (item.as_py() or "").strip())), "")
    return first.lower() in ("true", "false")


def _holds_dotted_codes(texts: Any) -> bool:
    """Whether most values are like 18.00.00, 1.2.3 or 10.0.0.1: neither numbers nor dates."""
    distinct = pc.unique(texts)
    codes = distinct.filter(matches(distinct, DOTTED_DIGITS))
    codes = codes.filter(pc.invert(matches(codes, number_pattern(","))))
    if 2 * len(codes) <= len(distinct):
        return False
    # By chance, many times of day are valid dates too.
    min_date_fraction = 1 if pc.all(matches(codes, DOTTED_TIME)).as_py() else 0.5
    return bool(pc.mean(matches(codes, DOTTED_DATE)).as_py() < min_date_fraction)


class Parser:
    """Reads DATA's text. Files with the same separator share a decimal mark and date formats."""

    def __init__(
        self,
        spelling: Spelling,
        defaults: TextFormats,
        amounts: Collection[str],
        binds_default: bool = False,
    ) -> None:
        """The columns in `amounts` may have a currency or percent sign, even if they had none.

        With `binds_default`, a file's values cannot overrule the `defaults`.
        """
        self._binds_default = binds_default
        self._spelling, self._defaults, self._amounts = spelling, defaults, amounts
        self.na, self._units = sorted({*spelling.na, *defaults.na}), dict(defaults.units)
        self._numbers: dict[str | None, NumberReader] = {}
        self._dates: dict[tuple[str | None, str], DateReader] = {}

    def settled(self) -> TextFormats:
        """What the values have shown so far. If files differ, the first counts."""
        formats = TextFormats(na=self.na, units=self._units)
        for separator, numbers in reversed(self._numbers.items()):
            if numbers.mark:
                formats.decimal, formats.separator = numbers.mark, separator
        for (_, name), dates in reversed(self._dates.items()):
            if dates.format:
                formats.date_formats[name] = dates.format
        return formats

    def without_markers(self, column: Any) -> Any:
        """The column with nulls for what `--na` names, as text or as a number."""
        if not self.na:
            return column
        if holds_text(column):
            is_marked = is_among(trimmed(column), self.na)
        elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            numbers = [float(text) for text in self.na if re.fullmatch(PLAIN_NUMBER, text)]
            is_marked = pc.is_in(column.cast(pa.float64(), safe=False), pa.array(numbers, "f8"))
        else:
            return column
        return column.take(pa.array(np.arange(len(column)), mask=np.asarray(is_marked)))

    def _values(self, column: Any) -> Any:
        texts = trimmed(column)
        is_missing = pc.or_(is_among(texts, self.na), find_missing_markers(texts))
        return null_where(is_missing, texts)

    def kind_of(self, column: Any, is_text_file: bool) -> Kind:
        """For fitting. What mostly looks like numbers or dates is never taken for categories."""
        texts = self._values(column[:: len(column) // 20_000 + 1]).drop_null()
        if len(texts) < 1000:
            texts = self._values(column).drop_null()

        def share(pattern: str) -> float:
            return float(pc.mean(matches(texts, pattern)).as_py())

        if not len(texts):
            return "numbers" if is_text_file else "text"
        if is_text_file and share("(?i)^(true|false)$") == 1:
            return "booleans"
        # Whole numbers with leading zeros are codes.
        if pc.all(pc.ascii_is_decimal(texts)).as_py():
            return "text" if pc.any(matches(column, r"^\s*0\d")).as_py() else "numbers"
        are_codes = _holds_dotted_codes(texts)
        if not are_codes and share(DATE_LIKE) > 0.5 and share(number_pattern(",")) < 1:
            return "dates"
        if (given := self._spelling.date_format) and (are_codes or share(NUMBER_LIKE) < 0.5):
            with suppress(BadValue):
                DateReader(given, None, True, EARLIEST_YEAR).read(texts[:10])
                return "dates"
        if are_codes:
            return "text"
        # A few grades, such as 0, 1 and "2-10", are categories.
        others = (1 - share(NUMBER_LIKE)) * len(texts)
        are_grades = others > max(2, len(texts) / 100) and len(pc.unique(texts)) <= MOST_GRADES
        return "text" if are_grades or 2 * others >= len(texts) else "numbers"

    def parse(
        self, batch: Batch, kinds: dict[str, Kind], advice: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """Each column as its kind. A column's `advice` ends the error for an unreadable value."""
        columns = {name: batch.table[name] for name in kinds}
        texts = {
            name: decoded(column)
            for name, column in columns.items()
            if kinds[name] not in ("text", "nothing") and holds_text(column)
        }
        # Other libraries' models do not record that a column of numbers held truth values.
        flags = [name for name in texts if kinds[name] == "numbers" and _holds_truths(texts[name])]
        kinds = kinds | dict.fromkeys(flags, "booleans")
        try:
            numbers = {name: texts.pop(name) for name in list(texts) if kinds[name] == "numbers"}
            columns |= self._read_numbers(numbers, batch.separator)
            for name, column in texts.items():
                with _in_column(name):
                    columns[name] = self._read(name, kinds[name], column, batch.separator)
        except BadValue as bad:
            found = f"has {batch.table[bad.column][bad.row].as_py()!r}"
            complaint = (
                f"{found}, {bad.complaint}"
                if bad.complaint
                else f"should hold {kinds[bad.column]}, but {found}: fix it, or pass it to --na"
                + (advice or {}).get(bad.column, "")
            )
            raise ValueError(f"{batch.where(bad.row)}: column {bad.column!r} {complaint}") from None
        return {name: self.without_markers(column) for name, column in columns.items()}

    def parse_floats(self, batch: Batch, name: str) -> Floats:
        """One column of numbers, with NaN where a value is missing."""
        column = decoded(self.parse(batch, {name: "numbers"})[name])
        if not pa.types.is_temporal(column.type):
            with suppress(pa.ArrowNotImplementedError):
                return np.asarray(column.cast(pa.float64(), safe=False))
        raise ValueError(
            f"{batch.origins[0][0]}: column {name!r} should hold numbers, but is {column.type}"
        )

    def _read(self, name: str, kind: Kind, column: Any, separator: str | None) -> Any:
        texts = self._values(column)
        if kind == "booleans":
            return by_distinct(texts, _read_truth, pa.bool_())
        if kind == "durations":
            return by_distinct(texts, read_duration, pa.duration("us"))
        year = self._spelling.earliest_year or self._defaults.earliest_years.get(name)
        default = self._defaults.date_formats.get(name)
        reader = DateReader(self._spelling.date_format, default, self._binds_default, year)
        return self._dates.setdefault((separator, name), reader).read(texts)

    def _read_numbers(self, columns: dict[str, Any], separator: str | None) -> dict[str, Any]:
        default, usual = self._defaults.decimal, self._defaults.separator
        # Where semicolons separate the fields, 1.234 is as likely a thousand as it is a fraction.
        suggests_locale = default == "," or ";" in (separator, usual)
        if suggests_locale and separator not in (usual, OTHER_SEPARATOR):
            default = None
        mark = self._spelling.decimal or (default if self._binds_default else None)
        reader = NumberReader(mark, default, doubts_points=separator == ";")
        reader = self._numbers.setdefault(separator, reader)

        def read_plain(name: str) -> Any:
            needs_cleaning = name in self._units or "," in "".join(self.na)
            return None if needs_cleaning else reader.read_plain(columns[name])

        def cleaned(name: str, rows: int | None = None) -> Any:
            texts = self._values(columns[name][:rows])
            if name in self._amounts and name not in self._units and (unit := find_unit(texts)):
                self._units[name] = unit
            with _in_column(name):
                return without_unit(texts, self._units[name]) if name in self._units else texts

        numbers = {name: read_plain(name) for name in columns}
        unread = [name for name in columns if numbers[name] is None]
        # The first rows nearly always show the decimal mark.
        reader.settle_mark((name, cleaned(name, rows)) for rows in (1000, None) for name in unread)
        for name in unread:
            with _in_column(name):
                if (column := read_plain(name)) is None:
                    column = reader.read(cleaned(name))
            numbers[name] = pc.divide(column, 100.0) if self._units.get(name) == "%" else column
        return numbers


@contextmanager
def _in_column(name: str) -> Iterator[None]:
    try:
        yield
    except BadValue as bad:
        bad.column = name
        raise

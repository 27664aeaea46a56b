"""How each SQL engine spells names, values and casts."""

import math
import string
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from mlcore._core import PADDING
from mlcore._errors import is_int
from mlcore._export.sql_lookups import write_digit_lookup, write_join_lookup, write_map_lookup
from mlcore._input.spellings import WHOLE_NUMBER

GROUP = 120


def _string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _postgres_string(text: str) -> str:
    """An E string means the same whatever standard_conforming_strings says."""
    return "E" + _string(text.replace("\\", "\\\\")) if "\\" in text else _string(text)


def _spark_string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"


def _double(value: float) -> str:
    """Without an exponent it would be a decimal, and DuckDB converts those inexactly."""
    if math.isinf(value):
        return f"CAST('{value}' AS DOUBLE)"
    return repr(value) if "e" in repr(value) else f"{value!r}e0"


def _postgres_double(value: float) -> str:
    return f"'{value!r}'::float8"


def _sqlite_double(value: float) -> str:
    """Its parser may round wrongly when the digits fall near the midpoint of two floats."""
    if math.isinf(value):
        return "9e999" if value > 0 else "-9e999"
    is_clear = abs(Decimal(repr(value)) - Decimal(value)) <= math.ulp(value) * 0.4
    return _double(value) if is_clear else f"{value:.17e}"


def joined(terms: list[str], separator: str, opening: str = "(") -> str:
    """In brackets. Long lists go in groups, as engines limit depth and numbers of arguments."""
    while len(terms) > 1:
        groups = (terms[start : start + GROUP] for start in range(0, len(terms), GROUP))
        terms = [f"{opening}{separator.join(each)})" if each[1:] else each[0] for each in groups]
    return terms[0]


class Dialect(NamedTuple):
    """The templates take a column."""

    quote: str
    nan: str | None
    """Where it exists, NaN is above every number."""
    text: str
    """Compares byte by byte, whatever the column's collation."""
    trimmed: str
    lowered: str
    """Of ASCII letters only."""
    whole_number: str
    """Takes trimmed text, and gives a whole number in its shortest form, or else the text."""
    microseconds: dict[str, str]
    as_number: str = "CAST({0} AS DOUBLE)"
    as_flag: str = "CAST({0} AS INTEGER)"
    is_not_true: str = "({0}) IS NOT TRUE"
    truths: tuple[str, str] = ("FALSE", "TRUE")
    deepest_nesting: int = 32
    most_leaves: int = 100_000
    """In an ensemble's expression. The time to plan a query grows faster than its size."""
    extremes: tuple[str, str] = ("least", "greatest")
    string: Callable[[str], str] = _string
    number: Callable[[float], str] = _double
    binding: str = "(SELECT {body}\nFROM (SELECT {bindings}) AS {alias})"
    """Evaluates `bindings` once for each row, as the fields of `alias` within `body`."""
    write_lookup: Callable[[str, dict[str, int], str], str] = write_digit_lookup
    heeds_case: bool = False
    unquotable: tuple[str, ...] = ("\0",)

    def literal(self, value: Any) -> str:
        if isinstance(value, bool | np.bool_):
            return self.truths[bool(value)]
        if is_int(value) and not isinstance(value, np.timedelta64):
            return str(value)
        if isinstance(value, float):
            return self.number(float(value))
        text = value.decode() if isinstance(value, bytes) else str(value)
        if "\0" in text:
            raise ValueError(f"SQL cannot hold the NUL character in {text!r}")
        return self.string(text)

    def write_number(self, column: str, kind: str) -> str:
        """A quoted column of this kind as a double or, if it holds times, as microseconds."""
        column = self.as_flag.format(column) if kind == "booleans" else column
        return self.microseconds.get(kind, self.as_number).format(column)

    def can_quote(self, name: str) -> bool:
        return bool(name) and not any(part in name for part in self.unquotable)

    def identifier(self, name: str) -> str:
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote


PADDING_CODES = list(map(ord, PADDING))
TRANSLATED = f"translate({{0}}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"
TRIMMED = f"trim({{0}}, {' || '.join(f'chr({code})' for code in PADDING_CODES)})"
# Its braces must survive being used as a template.
WHOLE_PATTERN = WHOLE_NUMBER.replace("{", "{{").replace("}", "}}")

# SQLite reads an offset only as +02:00. The date's own hyphens are in the first ten characters.
SQLITE_INSTANT = (
    "CASE WHEN {0} GLOB '??????????*[+-][0-9][0-9]' THEN {0} || ':00'"
    " WHEN {0} GLOB '??????????*[+-][0-9][0-9][0-9][0-9]'"
    " THEN substr({0}, 1, length({0}) - 2) || ':' || substr({0}, -2) ELSE {0} END"
)
SQLITE_FRACTION = "iif(substr({0}, 20, 1) = '.', CAST('0' || substr({0}, 20) AS REAL), 0)"
# SQLite casts any text to 0, and its CSV import keeps an empty field as text.
SQLITE_NUMBER = "iif(typeof({0}) = 'text' AND {0} NOT GLOB '*[0-9]*', NULL, CAST({0} AS REAL))"

DIALECTS = {
    "duckdb": Dialect(
        quote='"',
        nan="CAST('NaN' AS DOUBLE)",
        text='CAST({0} AS VARCHAR) COLLATE "C"',
        trimmed=TRIMMED,
        # Its own `lower` is several times quicker, and does the same on ASCII text.
        lowered=f"CASE WHEN strlen({{0}}) = length({{0}}) THEN lower({{0}}) ELSE {TRANSLATED} END",
        whole_number=f"regexp_replace({{0}}, '{WHOLE_PATTERN}', '\\1\\2')",
        microseconds=dict.fromkeys(["dates", "durations"], "epoch_us({0})"),
        write_lookup=write_join_lookup,
    ),
    "postgres": Dialect(
        quote='"',
        nan="'NaN'::float8",
        text='CAST({0} AS TEXT) COLLATE "C"',
        trimmed="b" + TRIMMED,
        lowered="lower({0})",
        whole_number=f"regexp_replace({{0}}, '{WHOLE_PATTERN}', E'\\\\1\\\\2')",
        microseconds=dict.fromkeys(["dates", "durations"], "EXTRACT(EPOCH FROM {0}) * 1000000"),
        as_number="CAST({0} AS DOUBLE PRECISION)",
        string=_postgres_string,
        number=_postgres_double,
        # Without the OFFSET, the planner would copy the bindings into every test.
        binding="(SELECT {body}\nFROM (SELECT {bindings} OFFSET 0) AS {alias})",
        heeds_case=True,
    ),
    "sqlite": Dialect(
        # In double quotes, SQLite would take the name of an absent column for a string.
        quote="`",
        nan=None,
        text="CAST({0} AS TEXT) COLLATE BINARY",
        trimmed=f"trim({{0}}, char({', '.join(map(str, PADDING_CODES))}))",
        lowered="lower({0})",
        whole_number="iif(({0} GLOB '[0-9]*' OR {0} GLOB '-[1-9]*')"
        " AND rtrim(ltrim(substr({0}, 2), '0123456789'), '0') IN ('', '.')"
        f" AND CAST({{0}} AS INTEGER) BETWEEN {1 - 10**18} AND {10**18 - 1},"
        " CAST(CAST({0} AS INTEGER) AS TEXT), {0})",
        microseconds={
            "dates": f"round((julianday({SQLITE_INSTANT}) - 2440587.5) * 86400 - {SQLITE_FRACTION})"
            f" * 1000000 + round({SQLITE_FRACTION} * 1000000)",
            "durations": "round(1000000 * iif({0} LIKE '__:__%', substr({0}, 1, 2) * 3600"
            f" + substr({{0}}, 4, 2) * 60 + substr({{0}}, 7), {SQLITE_NUMBER}))",
        },
        as_number=SQLITE_NUMBER,
        as_flag="CASE lower({0}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {0} END",
        # The words TRUE and FALSE would name a column, if the table had one so named.
        is_not_true="NOT coalesce({0}, 0)",
        truths=("0", "1"),
        deepest_nesting=15,
        # Preparing a query of 100,000 leaves takes it minutes.
        most_leaves=32_000,
        extremes=("min", "max"),
        number=_sqlite_double,
    ),
    "spark": Dialect(
        quote="`",
        nan="CAST('NaN' AS DOUBLE)",
        # Casting through bytes drops a collation, and also works in versions without collations.
        text="CAST(CAST(CAST({0} AS STRING) AS BINARY) AS STRING)",
        trimmed="btrim({0}, '" + "".join(f"\\u{code:04x}" for code in PADDING_CODES) + "')",
        lowered=TRANSLATED,
        whole_number=f"regexp_replace({{0}}, '{WHOLE_PATTERN}', '$1$2')",
        microseconds={
            # Only an instant may be converted through the session's time zone.
            "dates": "IF(typeof({0}) = 'timestamp', unix_micros(CAST({0} AS TIMESTAMP)), "
            "timestampdiff("
            "MICROSECOND, TIMESTAMP_NTZ '1970-01-01', CAST({0} AS TIMESTAMP_NTZ)))",
            "durations": "CAST(CAST({0} AS INTERVAL SECOND) AS DECIMAL(24, 6)) * 1000000",
        },
        string=_spark_string,
        # The optimizer would copy a subquery's bindings into every test.
        binding="transform(array(struct({bindings})), {alias} -> {body})[0]",
        write_lookup=write_map_lookup,
        # Its parser fills the default heap on much more.
        most_leaves=32_000,
        # Spark replaces ${...} before it reads a query, even inside quotes.
        unquotable=("\0", "${"),
    ),
}

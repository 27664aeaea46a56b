"""Dates and durations in text. Days and times of day are read apart, since each repeats often."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlcore.cli._texts import by_distinct, is_among, refuse_any

Readings = dict[str, dict[str, Any]]
"""For each format, the day that it makes of each text."""

ORDERS = ["%d %m %Y", "%m %d %Y", "%Y %m %d", "%d %m %y", "%m %d %y"]
NAMED_MONTHS = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"]
NAMED_MONTHS += ["%d %b %y", "%b %d %Y", "%B %d %Y"]
FORMATS = [*(order.replace(" ", mark) for mark in "/.-" for order in ORDERS), *NAMED_MONTHS]
# By default, 39 is 2039 and 69 is 1969. The years between could be in either century.
EARLIEST_YEAR, DOUBTFUL_YEARS = 1969, range(2040, 2069)

OTHER_FORMAT = "which is in another format: see --date-format"

DATE_LIKE = (
    r"^(\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d{1,2},? \d{4})"
    r"(,?[ T]\d.*)?$"
)
DAY, MONTH, YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"\d\d(\d\d)?"
DOTTED_DATE = rf"^(({DAY}\.{MONTH}|{MONTH}\.{DAY})\.{YEAR}|{YEAR}\.{MONTH}\.{DAY})$"
DOTTED_TIME = r"^([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d$"
# A dotted time of day after a date, with seconds and without.
DOTTED_CLOCK_REWRITES = [
    (r"(\d[ T]\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
    (r"(\d[ T]\d\d?)\.(\d\d)$", r"\1:\2"),
]
DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:[ T,]+(?P<clock>\d\d?:.*))?$"
CLOCK_FORMAT = re.compile(r"[ T,]+%[HI]:%M(:%S(\.%f)?)?( ?%p)?( ?%z|Z)?$")
CLOCK = re.compile(
    r"(?i)([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?\s?([ap]m)?"
    r"\s?(?:Z|UTC|GMT|([-+]\d\d):?(\d\d)?)?"
)
DURATION = re.compile(r"(?:(-?\d{1,8}) days?,? \+?)?(\d{1,8}):(\d\d)(?::(\d\d(?:\.\d+)?))?")


class DateReader:
    """For one column. A format must read all its values, and no other may read them otherwise."""

    def __init__(
        self, given: str | None, default: str | None, binds_default: bool, earliest_year: int | None
    ) -> None:
        """With `binds_default`, the `default`'s day and month are never swapped."""
        self._default = CLOCK_FORMAT.sub("", given) if given else default
        known = [self._default] if self._default else []
        self._formats = known if given else list(dict.fromkeys([*known, *FORMATS]))
        if binds_default and default and not given:
            swapped = re.sub("%[dm]", lambda part: "%d" if part[0] == "%m" else "%m", default)
            self._formats = [form for form in self._formats if form != swapped]
        self._earliest_year = earliest_year

    @property
    def format(self) -> str | None:
        """The only one that fits all that has been read, if there is one."""
        return self._formats[0] if len(self._formats) == 1 else None

    def read(self, texts: Any) -> Any:
        for zone in [] if "%Y-%d" in (self._default or "") else [None, "UTC"]:
            with suppress(pa.ArrowInvalid):
                texts[:16].cast(pa.timestamp("us", zone))
                return texts.cast(pa.timestamp("us", zone)).cast(pa.timestamp("us"))
        if re.search("%[HIXc]", self._default or ""):
            return self._read_days(texts)
        for pattern, replacement in DOTTED_CLOCK_REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        parts = pc.extract_regex(texts, DAY_AND_CLOCK)
        days, clocks = (pc.struct_field(parts, name) for name in ("day", "clock"))
        return pc.add(self._read_days(days), by_distinct(clocks, _read_clock, pa.duration("us")))

    def _read_days(self, texts: Any) -> Any:
        readings = self._narrow_formats(texts)
        self._refuse_doubts(texts, readings)
        return by_distinct(texts, readings[self._formats[0]].__getitem__, pa.timestamp("us"))

    def _narrow_formats(self, texts: Any) -> Readings:
        """Keeps only the formats that can read every value."""
        distinct = pc.unique(texts).drop_null().to_pylist()
        readings: Readings = {}
        for form in self._formats:
            readings[form] = days = {}
            for text in distinct:
                days[text] = day = _read_day(text, form, self._earliest_year or EARLIEST_YEAR)
                if day is None:
                    break
        self._formats = [form for form, days in readings.items() if None not in days.values()]
        if not self._formats:
            furthest = max(readings.values(), key=len)
            text = list(furthest)[-1]
            is_date = any(_read_day(text, form, EARLIEST_YEAR) for form in FORMATS)
            refuse_any(pc.equal(texts, text), OTHER_FORMAT * is_date)
        if (default := self._default) and default in readings and default not in self._formats:
            # Another format replaces the default only if most values need it.
            unread = [text for text in distinct if not _read_day(text, default, EARLIEST_YEAR)]
            if 2 * pc.sum(is_unread := is_among(texts, unread)).as_py() <= pc.count(texts).as_py():
                refuse_any(is_unread, OTHER_FORMAT)
        return readings

    def _refuse_doubts(self, texts: Any, readings: Readings) -> None:
        """Where the formats that remain disagree, only the default can decide."""
        first, *others = self._formats
        ends_in_short_year = re.fullmatch("%d.%m.%y", first)
        if ends_in_short_year and not self._default and _may_be_year_first(readings[first]):
            refuse_any(pc.is_valid(texts), "whose year may come first or last: see --date-format")
        for text, day in readings[first].items():
            if rival := next((form for form in others if readings[form][text] != day), None):
                if first != self._default:
                    doubt = f"which may be {first} or {rival}: see --date-format"
                    refuse_any(pc.equal(texts, text), doubt)
                self._formats = [first]
            if "%y" in first and not self._earliest_year and day.year in DOUBTFUL_YEARS:
                doubt = f"which may be in {day.year - 100} or {day.year}: see --earliest-year"
                refuse_any(pc.equal(texts, text), doubt)


@lru_cache(1 << 17)
def _read_day(text: str, form: str, earliest_year: int) -> datetime | None:
    """ISO 8601 goes with any format."""
    with suppress(ValueError):
        day = datetime.strptime(text, form)
        year = earliest_year + (day.year - earliest_year) % 100
        return day.replace(year) if "%y" in form else day
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return None


def _may_be_year_first(days: dict[str, datetime]) -> bool:
    """Read the wrong way round, a few years of dates become a few days in each of many years."""
    years = {day.year % 100 for day in days.values()}
    return (
        max(years, default=0) <= 31 and len(years) > 2 * len({day.day for day in days.values()}) + 4
    )


def _read_clock(text: str) -> timedelta:
    """The time since midnight. An offset turns it into UTC."""
    if not (parts := CLOCK.fullmatch(text or "0:00")):
        raise ValueError(text)
    hours, minutes, seconds, half, zone_hours, zone_minutes = parts.groups("0")
    if half != "0" and int(hours) > 12:
        raise ValueError(text)
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half.lower() == "pm")
    offset = 60 * int(zone_hours) + int(zone_minutes) * (-1 if zone_hours[0] == "-" else 1)
    return timedelta(0, 60 * (60 * hour + int(minutes) - offset) + float(seconds.replace(",", ".")))


def read_duration(text: str) -> timedelta:
    if not (parts := DURATION.fullmatch(text)):
        raise ValueError(text)
    days, hours, minutes, seconds = map(float, parts.groups("0"))
    return timedelta(days, seconds, minutes=minutes, hours=hours)

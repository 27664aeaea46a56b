"""pandas' intervals and periods are known by their text. This writes it without pandas, from the
numbers that Arrow and Parquet hold."""

import re

import numpy as np

INTERVAL = re.compile(r"([(\[])([-+\d.e]+|-inf), ([-+\d.e]+|inf)([)\]])")
# NumPy's unit for each of pandas' frequencies, old and new.
UNITS = {"A": "Y", "H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}
UNITS |= {unit: unit for unit in ("Y", "M", "D", "h", "s", "ms", "us", "ns")}
WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]


def without_zero_fractions(text: str) -> str:
    """An interval is the same whether its ends are integers or whole floats."""
    return re.sub(r"\.0\b", "", text)


def interval_spellings(text: str) -> list[str]:
    """If `text` is an interval of numbers, its text with integer ends and with float ends."""
    if not (parts := INTERVAL.fullmatch(text)):
        return []
    left, right = (f"{end}.0" if end.lstrip("-").isdigit() else end for end in parts.group(2, 3))
    return [without_zero_fractions(text), f"{parts[1]}{left}, {right}{parts[4]}"]


def interval_text(left: float, right: float, closed: str) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return without_zero_fractions(f"{opening}{left}, {right}{closing}")


def period_texts(ordinals: list[int], frequency: str) -> list[str]:
    """An ordinal counts periods from 1970."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit == "Q":
        return [f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}" for ordinal in ordinals]
    if unit == "W":
        first_end = np.datetime64("1969-12-28") + np.timedelta64(
            WEEKDAYS.index(anchor or "SUN"), "D"
        )
        # As durations, so that the ordinal under a null is NaT and does not overflow.
        ends = first_end + np.array(ordinals, np.int64).astype("m8[W]")
        return [f"{last - np.timedelta64(6, 'D')}/{last}" for last in ends]
    if unit not in UNITS:
        raise TypeError(f"it holds periods of the frequency {frequency!r}: store them as text")
    starts = np.array(ordinals, np.int64).astype(f"M8[{UNITS[unit]}]")
    return [str(start).replace("T", " ") + ":00" * (UNITS[unit] == "h") for start in starts]

"""Numbers in text, with either decimal mark."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore import _core
from mlcore.cli._texts import BadValue, first_row, matches, refuse_any

# With a sign, a currency, grouped digits or a unit.
NUMBER_LIKE = (
    r"^[-+\x{2212}(]?([$€£¥₩₹]|[A-Z]{3} )?\s?-?[.,]?\d[\d.,'\s\x{a0}\x{202f}]*([eE][-+]?\d+)?[-)]?"
    r"\s?([%$€£¥₩₹°]|°?[A-Za-z]{1,3}| [A-Za-z/]+)?$"
)
UNIT = re.compile("[%$€£¥₩₹]")
OTHER_MARK = {".": ",", ",": "."}


def number_pattern(mark: str) -> str:
    """Digits may be grouped in threes by the other mark, an apostrophe or a space."""
    grouping = rf"[{OTHER_MARK[mark]}'\x{{2019}} \x{{a0}}\x{{202f}}]"
    digits = rf"(\d+|[1-9]\d{{0,2}}({grouping}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+"
    return rf"(?i)^[-+\x{{2212}}]?(inf|infinity|({digits})(e[-+]?\d+)?)$"


def _integers(texts: Any) -> Any:
    """None unless all are. A failed cast is slow, so a few values are tried first."""
    with suppress(pa.ArrowInvalid):
        texts[:16].cast(pa.int64())
        # Arrow would take 0x10 for sixteen.
        if not any(pc.any(pc.starts_with(texts, prefix)).as_py() for prefix in ("0x", "0X")):
            return texts.cast(pa.int64())
    return None


def _floats(texts: Any, mark: str) -> Any:
    floats = _core.ArrowColumn(texts).parse_floats(has_decimal_comma=mark == ",")
    return None if floats is None else pa.chunked_array([floats])


class NumberReader:
    """Once a value has shown its decimal mark, that holds for all that follow."""

    def __init__(self, mark: str | None, default: str | None, doubts_points: bool) -> None:
        """`doubts_points` says that 1.234 is as likely a thousand as it is a fraction."""
        self.mark, self._default, self._doubts_points = mark, default, doubts_points

    def read_plain(self, texts: Any) -> Any:
        """None unless a cast is enough. Whole numbers stay so: they may be labels, or huge."""
        if (integers := _integers(texts)) is not None:
            return integers
        return _floats(texts, self.mark) if self.mark else None

    def settle_mark(self, columns: Iterable[tuple[str, Any]]) -> None:
        """By the first value that only one mark can read, whichever column it is in."""
        doubt, has_marks = None, False
        for name, texts in () if self.mark else columns:
            has_point, has_comma = (pc.match_substring(texts, mark) for mark in ".,")
            if not pc.any(has_mark := pc.or_(has_point, has_comma)).as_py():
                continue
            point, comma = (matches(texts, number_pattern(mark)) for mark in ".,")
            if (row := first_row(pc.xor(point, comma))) is not None:
                self.mark, shown = (".", point) if point[row].as_py() else (",", comma)
                # A few strays do not overrule the default.
                clues = pc.sum(pc.and_(shown, pc.xor(point, comma))).as_py()
                if self._default and 2 * clues <= pc.sum(has_mark).as_py():
                    self.mark = self._default
                return
            has_marks |= bool(pc.any(pc.and_(point, has_mark)).as_py())
            row = first_row(pc.and_(point, has_mark if self._doubts_points else has_comma))
            if row is not None and not doubt:
                doubt = BadValue(row, "which may be a fraction or a thousand: see --decimal", name)
        if doubt and not self._default:
            raise doubt
        if has_marks:
            self.mark = self._default or "."

    def read(self, texts: Any) -> Any:
        if (numbers := self.read_plain(texts)) is not None:
            return numbers
        mark = self.mark or "."
        if (row := first_row(pc.invert(matches(texts, number_pattern(mark))))) is not None:
            fits_other = matches(texts[row : row + 1], number_pattern(OTHER_MARK[mark]))[0].as_py()
            raise BadValue(
                row, f"but the decimal mark was taken as {mark!r}: see --decimal" * fits_other
            )
        texts = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
        texts = pc.replace_substring_regex(texts, rf"^\+|[^-+\w{mark}]", "")
        return _floats(texts, mark) if (integers := _integers(texts)) is None else integers


def find_unit(texts: Any) -> str | None:
    row = first_row(matches(texts, UNIT.pattern))
    return None if row is None else UNIT.findall(texts[row].as_py())[0]


def without_unit(texts: Any, unit: str) -> Any:
    """Accountants put a negative amount in brackets."""
    if unit == "%":
        is_bare = pc.and_not(matches(texts, "[1-9]"), pc.match_substring(texts, "%"))
        refuse_any(is_bare, "which may be a percentage or a fraction: write it with %")
    texts = pc.replace_substring_regex(texts, rf"\pZ*[{unit}]\pZ*", "")
    return pc.replace_substring_regex(texts, r"^\((.+)\)$", r"-\1")


def ends_in_sum(texts: Any, is_whole: bool) -> bool:
    """Whether the last number is the others' sum. Unless the column `is_whole`, it may be more."""
    if (numbers := _floats(texts, ".")) is None:
        texts = pc.replace_substring_regex(texts.filter(matches(texts, r"\d")), r"[^-.,\d]", "")
        reader = NumberReader(None, ".", doubts_points=False)
        try:
            reader.settle_mark([("", texts)])
            numbers = reader.read(texts)
        except BadValue:
            return False
    values = np.asarray(numbers, float)
    others, last = values[:-1], values[-1]
    total = np.nansum(others)
    fits = math.isclose(total, last, rel_tol=1e-3) or (not is_whole and abs(last) > abs(total) > 0)
    return bool(fits) and last not in [0, *others]

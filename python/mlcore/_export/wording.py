"""Conditions in words that are true of every row that meets them."""

import datetime
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mlcore._export.conditions import Condition
from mlcore._input.feature import Feature

# A split of categories that are ordered by target stores one threshold, however many pass it.
MAX_LISTED_CATEGORIES = 100


class Wording(NamedTuple):
    """How one feature's conditions are put into words."""

    name: str
    feature: Feature
    shows_missing: bool
    decimals: int | None
    is_coded: bool = False
    """Whether it has categories that are known only by their codes."""
    missing_value: float | None = None
    """A value that counts as missing."""

    def text(self, condition: Condition, most_categories: int | None = None) -> str:
        if self.takes_only_missing(condition):
            return f"{self.name} is {self.missing}"
        if condition.at_most == math.inf:
            condition = condition._replace(at_most=None)
        _, _, above, at_most, among, not_among = condition
        is_unbounded = above is None and at_most is None
        if self._lists_every_category(among) or (is_unbounded and among is None and not not_among):
            return f"{self.name} is not {self.missing}"
        text = (
            self._membership(condition, most_categories)
            if is_unbounded
            else self._range(condition, most_categories)
        )
        if not self.adds_missing(condition):
            return text
        # "Not in" already holds for any other category.
        return f"{text} or {'missing' if not_among and not self._has_null else self.missing}"

    @property
    def _has_null(self) -> bool:
        """In a model from scikit-learn, missing values can be the last category."""
        return (self.feature.categories or ())[-1:] == (None,)

    @property
    def missing(self) -> str:
        """Categories that the model did not keep go with the missing values."""
        if self.feature.categories is None:
            return (
                "missing" if self.missing_value is None else f"missing (or {self.missing_value:g})"
            )
        if self._has_null:
            return "unseen"
        return f"missing (or {'rare' if self.feature.has_rare else 'unseen'})"

    def takes_only_missing(self, condition: Condition) -> bool:
        return condition.above == math.inf or self._lists_every_category(condition.not_among)

    def adds_missing(self, condition: Condition) -> bool:
        """Whether its text ends in "or missing"."""
        return (
            self.shows_missing
            and condition.takes_missing
            and not self.takes_only_missing(condition)
        )

    def _lists_every_category(self, places: frozenset[int] | None) -> bool:
        """If some were too rare to keep, only the list tells a reader which those are."""
        categories = self.feature.categories or ()
        return len(places or ()) == len(categories) > 0 and not self.feature.has_rare

    def category(self, place: int) -> str:
        if self.is_coded:
            return str(place)
        category = (self.feature.categories or ())[place]
        if category is None:
            return "missing"
        if self.feature.kind in ("dates", "durations"):
            return self._time(category)
        if self.feature.kind == "booleans":
            return str(bool(category)).lower()
        is_clear = not isinstance(category, str) or (
            category not in ("", "missing") and category == category.strip() and "," not in category
        )
        return printable(str(category) if is_clear else f'"{category}"')

    def _membership(self, condition: Condition, most: int | None) -> str:
        indices = sorted(condition.among or condition.not_among)
        return self._format_categories(indices, condition.among is not None, most)

    def _format_categories(
        self, indices: Sequence[int], is_among: bool, max_count: int | None
    ) -> str:
        shown = [self.category(index) for index in indices[:max_count]]
        if len(indices) == 1:
            return f"{self.name} {'=' if is_among else '!='} {shown[0]}"
        rest = [f"{len(indices) - len(shown)} more"] * (len(shown) < len(indices))
        return f"{self.name} {'in' if is_among else 'not in'} {{{', '.join(shown + rest)}}}"

    def _range(self, condition: Condition, most: int | None) -> str:
        above, at_most, categories = condition.above, condition.at_most, self.feature.categories
        if categories is not None and len(places := condition.places(len(categories))) == 1:
            return f"{self.name} = {self.category(places[0])}"
        if categories is not None and self.feature.is_ordered_by_target:
            return self._format_categories(places, True, most or MAX_LISTED_CATEGORIES)
        if self.feature.kind == "booleans" and categories is None and None in (above, at_most):
            return f"{self.name} is {'false' if above is None else 'true'}"
        text = self.name
        if at_most is not None:
            high, is_raised = self._bound(at_most)
            text = f"{text} {'<' if is_raised else '<='} {high}"
        if above is not None:
            low, is_raised = self._bound(above)
            if at_most is not None:
                return f"{low} {'<=' if is_raised else '<'} {text}"
            return f"{text} {'>=' if is_raised else '>'} {low}"
        return text

    def _bound(self, threshold: float) -> tuple[str, bool]:
        """Its text, and whether that is of the first value that goes right."""
        if math.isinf(threshold):
            return "-inf", False
        if (categories := self.feature.categories) is not None:
            return self.category(min(max(math.floor(threshold), 0), len(categories) - 1)), False
        if self.feature.kind in ("dates", "durations"):
            return self._time(threshold), False
        if self.decimals is not None:
            return f"{threshold:.{self.decimals}f}", False
        return _exact_text(threshold)

    def _time(self, seconds: float) -> str:
        microseconds, nanoseconds = _as_ticks(seconds)
        if self.feature.kind == "durations":
            size = abs(1000 * microseconds + nanoseconds)
            text = str(datetime.timedelta(microseconds=size // 1000))
            if size % 1000:
                text = f"{text.partition('.')[0]}.{size % 10**9:09}"
            return f"-({text})" if microseconds < 0 else text
        instant = np.datetime64(microseconds, "us")
        text = str(np.datetime_as_string(instant, "us" if nanoseconds else "auto"))
        text = text.replace("T", " ") + f"{nanoseconds:03}" * (nanoseconds > 0)
        return f"{text} UTC" if self.feature.is_zoned else text


@lru_cache(maxsize=256)
def _exact_text(threshold: float) -> tuple[str, bool]:
    """No float lies between them, so "< 0.4" says the same as "<= 0.39999999999999997".

    Cached, as both branches of a node and all rules below it state the same threshold.
    """
    own, next_up = repr(threshold), repr(math.nextafter(threshold, math.inf))
    is_raised = len(next_up) + 2 < len(own) and next_up != "inf"
    return (next_up if is_raised else own).removesuffix(".0"), is_raised


def _as_ticks(seconds: float) -> tuple[int, int]:
    """Whole microseconds, and the nanoseconds beyond them if float64 can hold those."""
    nearest = round(Fraction(seconds) * 10**6)
    # Whole seconds and the fraction are converted apart, as in the core.
    whole, fraction = divmod(nearest, 10**6)
    if 0 <= seconds - (whole + fraction / 10**6) <= 2 * math.ulp(seconds):
        return nearest, 0
    return divmod(math.floor(Fraction(seconds) * 10**9), 1000)


def printable(text: str) -> str:
    """Control characters are spelled out, so that a name cannot break a line or a file."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)

"""The rules for matching a value with a category that was written another way.

A value matches a category if they are equal, or else equal once trimmed, or else once folded. A
form that two categories share matches neither. SQL engines repeat these steps exactly, which is why
folding lowers only ASCII letters: each category lists its other spellings instead.

Folding drops leading zeros, unless they are significant: some digit code has them, and the codes
differ in width, so the zeros are not padding.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from mlcore._core import PADDING, folded
from mlcore._input.pandas_text import interval_spellings

Form = Literal["exact", "trimmed", "folded"]

# Its two groups, joined, are the number without leading zeros or a fraction of zeros.
WHOLE_NUMBER = "^(?:0*([0-9]{1,18})|(-[1-9][0-9]{0,17}))(?:[.]0*)?$"
_WHOLE_NUMBER, _FRACTION = re.compile(WHOLE_NUMBER), re.compile(r"-?[0-9]*[.][0-9]+")
# The largest 64-bit integers have more digits than SQL can fold.
_LONG_INTEGER = re.compile(r"-?[1-9][0-9]{18,19}")
_DIGIT_CODE = re.compile(f"[{PADDING}]*([0-9]+)(?:[.][0-9]*)?[{PADDING}]*")
_ZERO_PADDED_CODE = re.compile(f"(?=[{PADDING}]*0[0-9]){_DIGIT_CODE.pattern}")


def trimmed(text: str) -> str:
    return text.strip(PADDING)


def other_spellings(category: str) -> set[str]:
    """The folded forms, besides its own, in which people and libraries write a category."""
    text = trimmed(category)
    if text.isascii():
        others = [repr(float(text))] if _FRACTION.fullmatch(text) else interval_spellings(text)
    else:
        cases = {text, text.lower(), text.upper(), text.title(), text.capitalize(), text.swapcase()}
        others = [unicodedata.normalize(form, case) for case in cases for form in ("NFC", "NFD")]
    return set(map(folded, others))


def find_significant_zeros(categories: Sequence[str]) -> list[str]:
    """A digit code with a leading zero and one of another width, or [] if there is no such pair."""
    padded = min(filter(_ZERO_PADDED_CODE.fullmatch, categories), default=None)
    if padded is None:
        return []
    widths = {code[0]: len(code[1]) for code in map(_DIGIT_CODE.fullmatch, categories) if code}
    other = min((code for code, width in widths.items() if width != widths[padded]), default=None)
    return [] if other is None else [padded, other]


def _fold_keeping_zeros(text: str) -> str:
    return trimmed(text) if _ZERO_PADDED_CODE.fullmatch(text) else folded(text)


class TextSpellings:
    """Finds the codes of text categories. The tables have None for a form that several share."""

    def __init__(self, categories: Sequence[str]) -> None:
        self._categories = categories
        self.exact = {category: code for code, category in enumerate(categories)}

    @cached_property
    def has_significant_zeros(self) -> bool:
        return bool(find_significant_zeros(self._categories))

    @cached_property
    def _fold(self) -> Callable[[str], str]:
        return _fold_keeping_zeros if self.has_significant_zeros else folded

    def _keeps_zeros(self, category: str) -> bool:
        return self.has_significant_zeros and bool(_ZERO_PADDED_CODE.fullmatch(category))

    @cached_property
    def trimmed(self) -> dict[str, int | None]:
        return _unshared(enumerate(map(trimmed, self._categories))) | {"": None}

    @cached_property
    def folded(self) -> dict[str, int | None]:
        others = _unshared(
            (code, form)
            for code, category in enumerate(self._categories)
            if not self._keeps_zeros(category)
            for form in other_spellings(category)
        )
        return others | _unshared(enumerate(map(self._fold, self._categories))) | {"": None}

    @cached_property
    def has_whole_numbers(self) -> bool:
        return any(map(_WHOLE_NUMBER.match, self.folded))

    @cached_property
    def _by_number(self) -> dict[float, list[int]]:
        codes: dict[float, list[int]] = {}
        for code, text in enumerate(map(trimmed, self._categories)):
            if whole := _WHOLE_NUMBER.match(text):
                codes.setdefault(int(whole[1] or whole[2]), []).append(code)
            elif _LONG_INTEGER.fullmatch(text):
                codes.setdefault(int(text), []).append(code)
            elif _FRACTION.fullmatch(text):
                codes.setdefault(float(text), []).append(code)
        return codes

    @property
    def has_numbers(self) -> bool:
        return bool(self._by_number)

    def listed(self) -> Iterator[tuple[int, Form, str]]:
        """Each category's index, a form, and the text to equal in that form. No two overlap."""
        yield from sorted(
            (code, "folded", text) for text, code in self.folded.items() if code is not None
        )
        for code, category in enumerate(self._categories):
            if self.folded[self._fold(category)] is None:
                is_alone = self.trimmed[trimmed(category)] is not None
                yield (
                    (code, "trimmed", trimmed(category)) if is_alone else (code, "exact", category)
                )

    def find(self, text: str) -> int | None:
        if text in self.exact:
            return self.exact[text]
        if (form := self._fold(text)) not in self.folded:
            return None
        code = self.folded[form]
        # Text that is equal once trimmed is equal once folded, so only a shared form needs more.
        return self.trimmed.get(trimmed(text)) if code is None else code

    def matching(self, texts: Sequence[str]) -> list[str]:
        """The texts that match a category. Folding in the core rules out most others quickly."""
        has_known_form = map(self.folded.__contains__, map(self._fold, texts))
        return [text for text in compress(texts, has_known_form) if self.find(text) is not None]

    def find_number(self, number: float) -> int | None:
        """For codes that were text when fitting, and that a reader has since taken for numbers."""
        alike = self._by_number.get(number) or self._by_number.get(_other_width(number), [])
        if len(alike) > 1:
            raise ValueError(
                f"it holds the number {number!r}, which may be any of the categories "
                f"{[self._categories[code] for code in alike]}: read it as text"
            )
        return alike[0] if alike and not self._keeps_zeros(self._categories[alike[0]]) else None


def _other_width(number: float) -> float:
    """A fraction rounded to float32 or, if it is a float32 already, its shortest decimal."""
    if not number % 1 > 0:
        return number
    single = np.float32(number)
    return float(str(single)) if float(single) == number else float(single)


def number_spellings(categories: Sequence[float]) -> dict[float, int | None]:
    """The code of each number, and of what each fraction becomes in the other width of float."""
    others = _unshared(enumerate(map(_other_width, categories)))
    return others | {number: code for code, number in enumerate(categories)}


def _unshared[Key](forms: Iterable[tuple[int, Key]]) -> dict[Key, int | None]:
    codes: dict[Key, int | None] = {}
    for code, form in forms:
        codes[form] = code if codes.get(form, code) == code else None
    return codes

"""A list of text categories that XGBoost may have corrupted.

XGBoost 3.1 to 3.3 measured pandas' categories in characters, but sliced their UTF-8 bytes. Outside
ASCII, that moves the boundaries and loses the end of the list: "Köln", "Mainz", "Ulm" become "Köl",
"nMain", "zUl". A later release saves such a list unchanged, under its own version.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple


class Fingerprint(NamedTuple):
    """What the model stores of the list. The default is for a model that stores nothing."""

    offsets: tuple[int, ...] = ()
    content: str = ""
    """In hexadecimal, the list's first bytes."""
    may_be_omitted: bool = False
    """Whether the file has no section for lists. Otherwise a feature without one held codes."""

    def matches(self, categories: Sequence[Any]) -> bool:
        """Whether XGBoost could have stored these categories so."""
        texts = list(map(str, categories)) if self.offsets else []
        encoded = [text.encode() for text in texts]
        ends = [tuple(accumulate(map(len, each), initial=0)) for each in (texts, encoded)]
        return self.offsets in ((), *ends) and b"".join(encoded).hex().startswith(self.content)

    def split_by_characters(self) -> list[str]:
        """The original categories, if the list is corrupt. The last are truncated or empty."""
        text = bytes.fromhex(self.content).decode(errors="ignore")
        return [text[start:end] for start, end in pairwise(self.offsets)]

    def detect_corruption(self, stored: Sequence[str], values: Sequence[Any]) -> bool:
        """Whether a column's distinct `values` show the `stored` categories to be corrupt."""
        unknown = {value for value in values if isinstance(value, str)}.difference(stored)
        if not unknown:
            return False
        originals = self.split_by_characters()
        # A value that matches only a stored category shows that the list is valid.
        if not set(stored).difference(originals).isdisjoint(values):
            return False
        prefixes = {
            (len(original), end - start, original)
            for original, (start, end) in zip(originals, pairwise(self.offsets), strict=True)
            if len(original) >= min(end - start, 2)
        }
        truncated_lengths = {length for length, size, _ in prefixes if length < size}
        return any(
            (length, len(value), value[:length]) in prefixes
            for value in unknown
            for length in (len(value), *truncated_lengths)
        )

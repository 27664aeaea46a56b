"""The rules for finding a model's columns in a table."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from mlcore._errors import warn


class ColumnNames(NamedTuple):
    """The headings of a table, as text. An array has none."""

    texts: tuple[str, ...] | None = None
    were_strings: bool = True
    """Headings may also be integers, tuples or dates."""

    @classmethod
    def of(cls, headings: Sequence[Any] | None) -> Self:
        """For fitting. Headings that could not be matched later are refused."""
        others = [heading for heading in headings or () if not isinstance(heading, str)]
        if headings is None or (others and len(set(headings)) < len(headings)):
            return cls()
        if 0 < len(others) < len(headings):
            raise TypeError(
                f"X has column names that are strings, and {others[0]!r}: make them all strings"
            )
        if len(set(headings)) < len(headings):
            repeated = Counter(headings).most_common(1)[0][0]
            raise ValueError(f"X has more than one column named {repeated!r}")
        return cls(tuple(map(_as_text, headings)), were_strings=not others)

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Self:
        """From a library that keeps every heading as text, even pandas' 0, 1, 2..."""
        if not all(isinstance(text, str) for text in texts):
            raise ValueError("a feature's name is not text")
        return cls(tuple(texts), were_strings=not _are_numbered(texts)) if texts else cls()

    @property
    def strings(self) -> tuple[str, ...] | None:
        """What scikit-learn calls feature names."""
        return self.texts if self.were_strings else None

    @property
    def given(self) -> tuple[str, ...] | None:
        """The names, unless they are just the 0, 1, 2... that pandas supplies."""
        return self.texts if self.were_strings or not _are_numbered(self.texts or ()) else None

    def format_name(self, index: int) -> str:
        """What messages call a feature."""
        return repr(self.texts[index] if self.texts else index)

    def positions(self, headings: Sequence[Any] | None) -> Sequence[int] | None:
        """Where each feature is among `headings`. None means that the columns are read in order."""
        if self.texts is None and headings is None:
            return None
        if headings == self.texts:
            return range(len(self.texts or ()))
        texts = list(map(_as_text, headings or ()))
        has_strings = any(isinstance(heading, str) for heading in headings or ())
        has_all = self.texts is not None and set(texts).issuperset(self.texts)
        if self.texts and (has_all or (self.given and (has_strings or not _are_numbered(texts)))):
            return find_columns(self.texts, headings or (), "X")
        # These begin as scikit-learn's warnings do, so that the same filters apply.
        if self.given:
            warn(
                "X does not have valid feature names, but the model was fitted with feature names. "
                "Its columns are read in order."
            )
        elif has_strings or (self.texts and not _are_numbered(texts)):
            warn(
                "X has feature names, but the model was fitted without feature names. Its columns "
                "are read in order."
            )
        return None


def find_columns(names: Sequence[str], column_names: Sequence[Any], table: str) -> list[int]:
    """Where each name is. Letter case and word separators count only if they tell two apart."""
    matches: dict[str, list[int]] = {}
    for get_key in (_as_text, _as_booster_name, _as_folded_name):
        if not (absent := [name for name in names if name not in matches]):
            break
        taken = {index for indices in matches.values() for index in indices}
        indices_by_key: dict[str, list[int]] = {}
        for index, column_name in enumerate(column_names):
            if index not in taken:
                indices_by_key.setdefault(get_key(column_name), []).append(index)
        claims = Counter(map(get_key, set(absent)))
        for name in absent:
            if claims[key := get_key(name)] == 1 and key in indices_by_key:
                matches[name] = indices_by_key[key]
    for name in names:
        if name not in matches:
            listed = ", ".join(map(repr, column_names[:8])) + ", ..." * (len(column_names) > 8)
            raise ValueError(f"{table} has no column {name!r}. It has {listed or 'none at all'}")
        if len(matches[name]) > 1:
            raise ValueError(f"{table} has {len(matches[name])} columns named {name!r}")
    return [matches[name][0] for name in names]


def folded_name(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _as_text(heading: object) -> str:
    """As Arrow and Parquet spell a pandas heading."""
    return str(tuple(map(str, heading))) if isinstance(heading, tuple) else str(heading)


def _as_booster_name(column_name: object) -> str:
    """XGBoost joins the levels of a MultiIndex with spaces, and LightGBM replaces spaces."""
    levels = column_name if isinstance(column_name, tuple) else [column_name]
    return " ".join(map(str, levels)).replace(" ", "_")


def _as_folded_name(column_name: object) -> str:
    return folded_name(_as_text(column_name))


def _are_numbered(texts: Sequence[str]) -> bool:
    return all(text == str(place) for place, text in enumerate(texts))

"""What a model knows about one feature, and how a column is read as that feature."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from mlcore._errors import warn
from mlcore._input.arrays import Array, Floats
from mlcore._input.columns import Column, Kind, Series, are_comparable, read_column
from mlcore._input.drift import DriftWatch
from mlcore._input.spellings import Form, TextSpellings, number_spellings

REMEMBERED_VALUES = 1 << 15


@dataclass(frozen=True)
class Feature:
    """What a feature held when the tree was fitted."""

    kind: Kind
    categories: tuple[Any, ...] | None = None
    """The categories. The tree tests their indices. Times are in seconds. In a model from
    scikit-learn, None may be one: missing values then match it, and unseen ones do not."""
    is_ordered: bool = False
    is_zoned: bool = False
    """Whether its times had a zone, and so were turned into UTC."""
    has_rare: bool = False
    """Whether some values were too rare to be among the `categories`."""
    unknown_share: float | None = None
    """The share of new values that will match no category, if nothing has changed."""
    is_exact: bool = False
    """Whether a value must be spelled just as its category is, as in other libraries."""
    is_ordered_by_target: bool = False
    """Whether boosting chose the order, which then means nothing to a reader."""

    @classmethod
    def of_categories(cls, categories: Array | list[Any]) -> Self:
        """From another library's categories, in the order of their codes. One may be None."""
        if isinstance(categories, list):
            categories = np.fromiter(categories, object)
        column = read_column(categories)
        values = tuple(column.load().tolist())
        if len(set(values)) < len(values):
            raise ValueError("a feature's categories are repeated")
        return cls(column.kind, values, is_zoned=column.is_zoned, is_exact=True)

    def fields(self) -> tuple[Any, ...]:
        """As stored. A model from before a field existed gets its default."""
        return tuple(getattr(self, field.name) for field in fields(self))

    @property
    def is_number(self) -> bool:
        return self.categories is None and are_comparable(self.kind, "numbers")

    @cached_property
    def text_spellings(self) -> TextSpellings:
        return TextSpellings([category or "" for category in self.categories or ()])

    @cached_property
    def codes_by_value(self) -> dict[Any, int | None]:
        categories = self.categories or ()
        if self.kind == "numbers" and not self.is_exact:
            return number_spellings(categories)
        return {category: code for code, category in enumerate(categories)}

    @cached_property
    def _known_codes(self) -> dict[Any, float]:
        return {None: np.nan, **self.text_spellings.exact}

    def spellings(self) -> list[list[tuple[Form, Any]]]:
        """For each category, its spellings: a form to put a value in, and what it must equal."""
        if self.is_exact:
            return [[("exact", category)] for category in self.categories or ()]
        spellings: list[list[tuple[Form, Any]]] = [[] for _ in self.categories or ()]
        if self.kind == "text":
            for code, form, text in self.text_spellings.listed():
                spellings[code].append((form, text))
        else:
            for number, place in self.codes_by_value.items():
                if place is not None:
                    spellings[place].append(("exact", number))
        return spellings

    @cached_property
    def drift(self) -> DriftWatch:
        return DriftWatch(self.unknown_share)

    def encode(self, column: Column, heading: object) -> Series:
        """Values that match no category become missing. Far too many of them give a warning."""
        if not self._can_read(column.kind):
            # A column without values may have been given any type.
            if any(value is not None for value in column.load().tolist()):
                raise ValueError(f"it holds {column.kind}, but held {self.kind} when fitting")
            return column.load().numbered()[0], 0, np.zeros(0)
        if self.categories is None:
            return column.load().series()
        loaded = column.load()
        has_null_category = self.is_exact and None in self.codes_by_value
        chunks, values = loaded.number_with_nulls() if has_null_category else loaded.numbered()
        codes = self._codes(values, column.kind)
        if self.is_exact and self.kind == "text":
            self._warn_of_respelling(heading, values, codes)
        self.drift.check(heading, chunks, values, codes)
        return chunks, 0, codes

    def _warn_of_respelling(self, heading: object, values: list[Any], codes: Floats) -> None:
        unknown = [values[index] for index in np.flatnonzero(np.isnan(codes)).tolist()]
        for text in self.text_spellings.matching(list(filter(None, unknown)))[:1]:
            category = (self.categories or ())[self.text_spellings.find(text) or 0]
            warn(
                f"In column {heading!r}, {text!r} is not read as {category!r}. As in the library "
                "that fitted the model, it is an unseen category."
            )

    def _can_read(self, kind: Kind) -> bool:
        if (self.kind, kind) == ("text", "numbers"):
            return not self.is_exact and self.text_spellings.has_numbers
        return are_comparable(self.kind, kind)

    def _codes(self, values: list[Any], kind: Kind) -> Floats:
        """Each value's place among the categories, or NaN."""
        if self.kind != "text" or self.is_exact:
            return np.array(list(map(self.codes_by_value.get, values)), np.float64)
        spellings = self.text_spellings
        find = spellings.find if kind == "text" else spellings.find_number
        # Rare values come again and again, so what was found for one is kept, within a limit.
        known = self._known_codes
        if len(known) > len(spellings.exact) + REMEMBERED_VALUES:
            known = vars(self)["_known_codes"] = {None: np.nan, **spellings.exact}
        new = set(values).difference(known)
        known |= {value: np.nan if (code := find(value)) is None else code for value in new}
        return np.fromiter(map(known.get, values), np.float64, len(values))

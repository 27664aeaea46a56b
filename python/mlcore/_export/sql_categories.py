"""Matching a column's values with a feature's categories, in SQL."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from mlcore._errors import is_int
from mlcore._export.dialects import Dialect
from mlcore._input.feature import Feature
from mlcore._input.spellings import Form

ZERO_PADDED_PREFIXES = ", ".join(f"'0{digit}'" for digit in range(10))


class CategoryMatcher:
    """Repeats the steps by which the model's schema matches values with categories."""

    def __init__(
        self, feature: Feature, column: str, dialect: Dialect, missing_range: tuple[float, float]
    ) -> None:
        """`column` is quoted. Categories whose indices are in `missing_range` count as missing."""
        self._feature, self._column, self._dialect = feature, column, dialect
        self._missing_range, categories = missing_range, feature.categories or ()
        # In a model from scikit-learn, missing values can be a category.
        self._null_index = categories.index(None) if None in categories else None

    def write_membership(self, indices: Sequence[int]) -> str:
        """A test of whether the value is one of the categories at `indices`."""
        tests = [f"{key} IN ({', '.join(table)})" for key, table in self._make_tables(indices)]
        if self._null_index is not None and self._null_index in indices:
            tests.append(self._write_null_test())
        return " OR ".join(tests) or "1 = 0"

    def write_index(self, alias: str) -> str:
        """The index of the value's category, or NULL. No column's name starts with `alias`."""
        tables = self._make_tables(range(len(self._spellings)))
        lookups = [self._dialect.write_lookup(key, table, alias) for key, table in tables]
        if self._null_index is not None:
            lookups.append(f"CASE WHEN {self._write_null_test()} THEN {self._null_index} END")
        return f"coalesce({', '.join(lookups)}, NULL)"

    def _write_null_test(self) -> str:
        key, nan = self._keys["exact"], self._dialect.nan
        may_be_nan = nan is not None and self._feature.kind == "numbers"
        return f"({f'nullif({key}, {nan})' if may_be_nan else key}) IS NULL"

    def _make_tables(self, indices: Iterable[int]) -> list[tuple[str, dict[str, int]]]:
        """For each form in use, its expression and the category index of each literal."""
        tables: dict[Form, dict[str, int]] = {"exact": {}, "trimmed": {}, "folded": {}}
        min_missing, max_missing = self._missing_range
        for index in indices:
            if not min_missing <= index <= max_missing:
                for form, value in self._spellings[index]:
                    tables[form][self._dialect.literal(value)] = index
        return [(self._keys[form], table) for form, table in tables.items() if table]

    @cached_property
    def _spellings(self) -> list[list[tuple[Form, Any]]]:
        """For each category, the forms of the column that match it and their values."""
        return [
            [(form, self._convert_value(value)) for form, value in spellings if value is not None]
            for spellings in self._feature.spellings()
        ]

    def _convert_value(self, value: Any) -> Any:
        if self._feature.kind in self._dialect.microseconds:
            return round(value * 1e6)
        return int(value) if self._feature.kind == "booleans" else value

    @cached_property
    def _keys(self) -> dict[Form, str]:
        """The expression for each form of the column."""
        feature, dialect = self._feature, self._dialect
        if feature.kind != "text":
            # A double would merge the largest integers.
            is_too_wide = feature.kind == "numbers" and any(
                is_int(category) and abs(category) >= 2**53 for category in feature.categories or ()
            )
            number = dialect.write_number(self._column, feature.kind)
            return {"exact": self._column if is_too_wide else number}
        exact = dialect.text.format(self._column)
        trimmed = dialect.trimmed.format(exact)
        folded = lowered = dialect.trimmed.format(dialect.lowered.format(exact))
        if not feature.is_exact and feature.text_spellings.has_whole_numbers:
            folded = dialect.whole_number.format(lowered)
            if feature.text_spellings.has_significant_zeros:
                is_padded = f"substr({trimmed}, 1, 2) IN ({ZERO_PADDED_PREFIXES})"
                folded = f"CASE WHEN {is_padded} THEN {lowered} ELSE {folded} END"
        return {"exact": exact, "trimmed": trimmed, "folded": folded}

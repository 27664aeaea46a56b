"""The test at a tree's node, in SQL."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from mlcore import _core
from mlcore._export.conditions import Condition
from mlcore._export.description import Description
from mlcore._export.dialects import DIALECTS, joined
from mlcore._export.sql_categories import CategoryMatcher
from mlcore._input.float32 import before_rounding, below_once_rounded

# Binding category indices takes as much of a parser's stack as this many nested CASEs.
BINDING_NESTING = 2


class ConditionWriter:
    """Writes the tests of a model's trees. Any one `tree` tells what their features are."""

    def __init__(
        self,
        tree: Description,
        tested_features: Sequence[int],
        encoded_features: Sequence[int],
        other_columns: Sequence[str],
        dialect: str,
    ) -> None:
        """The tests of `encoded_features` compare the variables of `bind_category_indices`."""
        self._tree, self._dialect = tree, DIALECTS[dialect]
        self._columns = _quote_columns(tree, tested_features, dialect)
        self._matchers = {
            index: CategoryMatcher(
                feature, column, self._dialect, tree.missing_ranges.get(index, (0, -1))
            )
            for index, column in self._columns.items()
            if (feature := tree.model.schema[index]).categories is not None
        }
        names = [name.lower() for name in (*map(tree.name, tested_features), *other_columns)]
        self._alias = "encoded"
        while any(name.startswith(self._alias) for name in names):
            self._alias += "_"
        self._variables = {index: f"{self._alias}_{index}" for index in encoded_features}
        self.nesting = BINDING_NESTING * bool(encoded_features)

    def bind_category_indices(self, body: str) -> str:
        """`body`, in a scope where each encoded feature's category index is a variable."""
        if not self._variables:
            return body
        bindings = ",\n".join(
            f"{self._matchers[index].write_index(self._alias)} AS {variable}"
            for index, variable in self._variables.items()
        )
        return self._dialect.binding.format(body=body, bindings=bindings, alias=self._alias)

    def test(self, branches: tuple[Condition, Condition], side: int) -> str:
        """Only the side without missing values is spelled out, as NULL makes no comparison true."""
        if (condition := branches[side]).takes_missing:
            return self._dialect.is_not_true.format(self.test(branches, 1 - side))
        index, feature = condition.feature, self._tree.model.schema[condition.feature]
        if feature.categories is None:
            number = self._dialect.write_number(self._columns[index], feature.kind)
            return self._of_number(condition, number, feature.kind in self._dialect.microseconds)
        if index in self._variables:
            variable = f"{self._alias}.{self._variables[index]}"
            return _write_index_test(condition, variable, len(feature.categories))
        indices = condition.list_categories(len(feature.categories))
        return self._matchers[index].write_membership(indices)

    def _of_number(self, condition: Condition, number: str, is_time: bool) -> str:
        if codes := condition.among or condition.not_among:
            test = self._is_among_codes(condition.feature, number, sorted(codes))
            if condition.not_among:
                is_present = Condition(condition.feature, False, at_most=math.inf)
                test = f"{self._comparison(is_present, number, is_time)} AND NOT {test}"
        else:
            test = self._comparison(condition, number, is_time)
        if ends := self._tree.missing_ranges.get(condition.feature):
            test += f" AND NOT {self._is_between(number, *ends)}"
        return test

    def _is_among_codes(self, feature: int, number: str, codes: list[int]) -> str:
        """A code's fraction is dropped, so each run of codes is a range of numbers."""
        tests = []
        for _, pairs in groupby(enumerate(codes), lambda pair: pair[1] - pair[0]):
            run = [code for _, code in pairs]
            lowest = run[0] or self._tree.lowest_codes[feature]
            tests.append(self._is_between(number, lowest, math.nextafter(run[-1] + 1, 0)))
        return joined(tests, " OR ")

    def _is_between(self, number: str, lowest: float, highest: float) -> str:
        """The ends are of the value that the trees see, which may have been rounded."""
        if self._tree.reading.rounding == "always":
            lowest = math.nextafter(below_once_rounded(np.array([lowest], np.float32))[0], math.inf)
            highest = before_rounding(np.array([highest]))[0]
        low, high = (self._dialect.literal(float(end)) for end in (lowest, highest))
        return f"({number} BETWEEN {low} AND {high})"

    def _comparison(self, condition: Condition, number: str, is_time: bool) -> str:
        may_be_nan = self._dialect.nan is not None and not is_time
        is_not_nan = f"{number} <> {self._dialect.nan}"
        limit = next(bound for bound in (condition.at_most, condition.above) if bound is not None)
        if limit == math.inf:
            return is_not_nan if may_be_nan else f"{number} IS NOT NULL"
        at_most, above = ("<", ">=") if limit == -math.inf else ("<=", ">")
        value = _last_microsecond(limit) if is_time else max(limit, -sys.float_info.max)
        if condition.at_most is not None:
            return f"{number} {at_most} {self._dialect.literal(value)}"
        return (
            f"{number} {above} {self._dialect.literal(value)}" + f" AND {is_not_nan}" * may_be_nan
        )


def _quote_columns(tree: Description, features: Sequence[int], dialect: str) -> dict[int, str]:
    """Refuses a name that the engine would confuse with that of another feature."""
    normalize = str if DIALECTS[dialect].heeds_case else str.lower
    counts = Counter(normalize(str(name)) for name in tree.feature_names or ())
    for name in map(tree.name, features):
        if not DIALECTS[dialect].can_quote(name) or counts[normalize(name)] > 1:
            raise ValueError(
                f"{dialect} cannot single out a column named {name!r}: rename it, and fit again or "
                "pass the new names to export_sql as feature_names"
            )
    return {index: DIALECTS[dialect].identifier(tree.name(index)) for index in features}


def _write_index_test(condition: Condition, variable: str, category_count: int) -> str:
    if listed := condition.among or condition.not_among:
        operator = "IN" if condition.among else "NOT IN"
        return f"{variable} {operator} ({', '.join(map(str, sorted(listed)))})"
    indices = condition.places(category_count)
    return f"{variable} BETWEEN {indices.start} AND {indices.stop - 1}"


def _last_microsecond(limit: float) -> int:
    """The last microsecond that is at most `limit` once the core has turned it into seconds."""
    near = round(limit * 1e6) + np.arange(-128, 129)
    return int(near[_core.decode(([(near, None)], 10**6, None)) <= limit].max(initial=near[0]))

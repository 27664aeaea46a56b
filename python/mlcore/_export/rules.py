"""One rule for each leaf, and for each row the rule that it met."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from mlcore._export.conditions import Condition
from mlcore._export.description import Description, Names
from mlcore._export.wording import printable
from mlcore._input.arrays import Array


class Rule(NamedTuple):
    """A `leaf`'s number, `rule` as text, `prediction`, and training `rows` and `impurity`.

    `confidence` is the predicted class's share of the leaf, or None for regression. With several
    outputs, it and `prediction` are lists. `conditions` is the rule as data, by feature.
    `is_weighted` tells whether the share is of the rows' weight and not of their number. A
    tree of an imported boosted model has no `impurity`, and one from XGBoost has no `rows`.
    """

    leaf: int
    rule: str
    prediction: Any
    rows: int | None
    confidence: Any
    impurity: float | None
    conditions: list[dict[str, Any]]
    is_weighted: bool

    def __str__(self) -> str:
        def listed(values: Any, form: str) -> str:
            return ", ".join(
                format(value, form) for value in (values if isinstance(values, list) else [values])
            )

        if self.rows is None:
            return f"if {self.rule} then {listed(self.prediction, '.6g')}"
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        if self.confidence is None:
            return f"if {self.rule} then {listed(self.prediction, '.6g')} ({rows})"
        prediction = printable(listed(self.prediction, ""))
        share = listed(self.confidence, ".1%") + " weighted" * self.is_weighted
        return f"if {self.rule} then {prediction} ({rows}, {share})"

    def __repr__(self) -> str:
        return str(self)


class Rules(Sequence[Rule]):
    """A sequence with a `Rule` for each of `leaves`, which may repeat. As an array, their text."""

    leaves: Array

    def __init__(self, book: RuleBook, leaves: Array) -> None:
        self._book, self.leaves = book, leaves

    def __len__(self) -> int:
        return len(self.leaves)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> Rules: ...
    def __getitem__(self, index: int | slice) -> Rule | Rules:
        leaves = self.leaves[index]
        return self._book.of(leaves) if np.ndim(leaves) else self._book.rule(int(leaves))

    def __iter__(self) -> Iterator[Rule]:
        return map(self._book.rule, self.leaves.tolist())

    def __str__(self) -> str:
        return "\n".join(map(str, self))

    def __repr__(self) -> str:
        return str(self) if len(self) <= 50 else f"{self[:50]}\n... and {len(self) - 50:,} more"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Each rule's conditions as text."""
        texts = np.empty(self.leaves.max(initial=0) + 1, dtype=object)
        for leaf in np.flatnonzero(np.bincount(self.leaves)).tolist():
            texts[leaf] = self._book.rule(leaf).rule
        return np.asarray(texts[self.leaves], dtype)

    def to_records(self) -> list[dict[str, Any]]:
        """A dict of each `Rule`, as data frames take them."""
        return [rule._asdict() for rule in self]


class RuleBook:
    """Works out a leaf's rule when it is first asked for."""

    def __init__(self, tree: Description) -> None:
        self._tree = tree
        self._paths: dict[int, dict[int, Condition]] = {0: {}}
        self._rules: dict[int, Rule] = {}

    def of(self, leaves: Array) -> Rules:
        return Rules(self, leaves)

    def _path(self, node: int) -> dict[int, Condition]:
        parents, unknown = self._tree.tree.parent, []
        while node not in self._paths:
            unknown.append(node)
            node = parents.item(node)
        for child in reversed(unknown):
            path, new = self._paths[node], self._tree.branches(node)[child != node + 1]
            old = path.get(new.feature)
            self._paths[node := child] = path | {
                new.feature: new if old is None else old.merged(new)
            }
        return self._paths[node]

    def rule(self, leaf: int) -> Rule:
        if leaf not in self._rules:
            tree, conditions = self._tree, self._path(leaf).values()
            texts = [self._text(condition, len(conditions) > 1) for condition in conditions]
            predictions, shares = tree.predictions(leaf), tree.confidences(leaf)
            self._rules[leaf] = Rule(
                leaf,
                " and ".join(texts) or "always",
                predictions if len(predictions) > 1 else predictions[0],
                tree.tree.n_node_samples.item(leaf) if tree.has_rows else None,
                shares if len(shares) > 1 else next(iter(shares), None),
                tree.tree.impurity.item(leaf) if tree.has_impurity else None,
                [self._record(condition) for condition in conditions],
                tree.is_weighted,
            )
        return self._rules[leaf]

    def _text(self, condition: Condition, is_one_of_several: bool) -> str:
        wording = self._tree.wording(condition.feature)
        text = wording.text(condition)
        return f"({text})" if is_one_of_several and wording.adds_missing(condition) else text

    def _record(self, condition: Condition) -> dict[str, Any]:
        record: dict[str, Any] = {"feature": self._tree.name(condition.feature)}
        categories = self._tree.model.categories.get(condition.feature)
        if condition.feature in self._tree.lowest_codes and (
            condition.among or condition.not_among
        ):
            record["in" if condition.among else "not_in"] = sorted(
                condition.among or condition.not_among
            )
        elif categories is None:
            bounds = {"above": condition.above, "at_most": condition.at_most}
            record |= {key: bound for key, bound in bounds.items() if bound is not None}
        elif condition.not_among:
            record["not_in"] = [categories[place] for place in sorted(condition.not_among)]
        else:
            indices = condition.list_categories(len(categories))
            record["in"] = [categories[index] for index in indices]
        return record | {"missing": condition.takes_missing}


def export_rules(
    decision_tree: object,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    decimals: int | None = None,
    show_missing: bool | None = None,
) -> Rules:
    """A rule for each leaf, from left to right. Every row meets exactly one."""
    shows_missing = show_missing is None or show_missing
    tree = Description(decision_tree, feature_names, class_names, decimals, shows_missing)
    return RuleBook(tree).of(np.flatnonzero(tree.tree.feature < 0))

"""The trees of a forest or a boosted model, combined in SQL.

An expression cannot name a sum, so one that needs a sum twice writes it twice.
"""

import math
from typing import Any

from mlcore._export.dialects import DIALECTS, joined
from mlcore._export.sql_cases import Cases
from mlcore._model.boosting import EXPECTILE_GAP, Boosting
from mlcore._model.model import Model

# The sums and the link take as much of a parser's stack as this many nested CASEs.
NESTING_AROUND = 4
# PostgreSQL fails if `exp` overflows or underflows.
LARGEST_EXPONENT = 700.0


class EnsembleWriter:
    """Writes one `output`: its prediction, or else the probability of the class at `index`."""

    def __init__(
        self, model: Model, dialect: str, output: int, index: int | None, offset_columns: list[str]
    ) -> None:
        self._model, self._output, self._index = model, output, index
        self._threshold = model.probability_threshold if index is None else None
        self._dialect, self._number = DIALECTS[dialect], DIALECTS[dialect].number
        for name in offset_columns:
            if not self._dialect.can_quote(name):
                raise ValueError(f"{dialect} cannot quote the offset column {name!r}: rename it")
        self._offsets = [
            self._dialect.write_number(self._dialect.identifier(name), "numbers")
            for name in offset_columns
        ]
        leaves = model.n_leaves * self.count_copies()
        if leaves > self._dialect.most_leaves:
            raise ValueError(
                f"The SQL would have about {leaves:,} leaves, and {dialect} can run "
                f"{self._dialect.most_leaves:,}: use fewer or smaller trees"
            )

    def count_copies(self) -> int:
        """The most times that a tree is written."""
        model, classes = self._model, int(self._model.n_classes[self._output])
        if model.boosting is None:
            picks_largest = model.classes and self._index is None and not self._threshold
            return 2 * classes if picks_largest else 1
        has_many_scores = bool(model.classes) and len(model.boosting.base_scores) > model.n_outputs
        return (
            2 if has_many_scores or model.boosting.link not in ("identity", "exp", "sigmoid") else 1
        )

    def text(self, trees: list[Cases], labels: list[Any]) -> str:
        """Gives NULL where an offset is NULL, NaN or infinite, which `predict` refuses."""
        prediction = self._write_prediction(trees, list(map(self._dialect.literal, labels)))
        if not self._offsets:
            return prediction
        are_finite = [f"abs({offset}) < {self._number(math.inf)}" for offset in self._offsets]
        return f"CASE WHEN {joined(are_finite, ' AND ')} THEN {prediction} END"

    def _write_prediction(self, trees: list[Cases], results: list[str]) -> str:
        if self._threshold is None:
            return self._combined(trees, results, self._index)
        probability, index = self._threshold
        test = f"{self._combined(trees, results, index)} >= {self._number(probability)}"
        return f"CASE WHEN {test} THEN {results[index]} ELSE {results[1 - index]} END"

    def _combined(self, trees: list[Cases], results: list[str], index: int | None) -> str:
        if self._model.boosting is not None:
            return self._of_boosting(trees, self._model.boosting, results, index)
        if index is not None or not results:
            return self._mean(trees, index)
        return self._first_largest(
            [self._mean(trees, each) for each in range(len(results))], results
        )

    def _mean(self, trees: list[Cases], index: int | None) -> str:
        terms = [self._leaves(tree, self._output, index) for tree in trees]
        return f"({_sum(terms)} / {self._number(float(len(trees)))})"

    def _leaves(self, cases: Cases, output: int = 0, index: int | None = None) -> str:
        return cases.text(lambda leaf: self._number(cases.tree.get_value(leaf, output, index)))

    def _first_largest(self, scores: list[str], results: list[str]) -> str:
        largest = joined(scores, ",\n", self._dialect.extremes[1] + "(")
        cases = (
            f"WHEN {score} THEN {result}" for score, result in zip(scores, results, strict=True)
        )
        return "\n".join([f"CASE {largest}", *cases, "END"])

    def _of_boosting(
        self, trees: list[Cases], boosting: Boosting, results: list[str], index: int | None
    ) -> str:
        terms = [[self._number(base)] for base in boosting.base_scores]
        for score, offset in enumerate(self._offsets):
            is_replaced = self._model.offset_replaces_base_score
            terms[score] = [offset] if is_replaced else [*terms[score], offset]
        for tree, score in zip(trees, boosting.tree_scores, strict=True):
            terms[score].append(self._leaves(tree))
        scores = list(map(_sum, terms))
        if not results:
            return self._linked(scores, self._output, boosting)
        if len(scores) > self._model.n_outputs:
            if index is None:
                return self._first_largest(scores, results)
            return self._linked(scores, index, boosting)
        if index is None:
            # Engines cannot all read a subnormal number.
            is_above = ">= 0" if boosting.decision_threshold < 0 else "> 0"
            first, second = results
            return f"CASE WHEN {scores[self._output]} {is_above} THEN {second} ELSE {first} END"
        probability = self._linked(scores, self._output, boosting)
        return probability if index else f"({self._number(1.0)} - {probability})"

    def _linked(self, scores: list[str], index: int, boosting: Boosting) -> str:
        if boosting.scale != 1:
            scores = [f"({score} * {self._number(boosting.scale)})" for score in scores]
        score, zero, one = scores[index], self._number(0.0), self._number(1.0)
        match boosting.link:
            case "identity":
                return score
            case "exp":
                return f"exp({score})"
            case "expm1":
                return f"(exp({score}) - {one})"
            case "sigmoid":
                return f"({one} / ({one} + {self._exp(f'-{score}')}))"
            case "softmax":
                others = scores[:index] + scores[index + 1 :]
                ratios = [self._exp(f"{other} - {score}") for other in others]
                return f"({one} / {_sum([one, *ratios])})"
            case "softplus":
                return self._softplus(score)
            case "cumulative_softplus":
                gaps = map(self._softplus, scores[1 : index + 1])
                return _sum([scores[0], *gaps, self._number(index * EXPECTILE_GAP)])
            case "signed_square":
                return f"({score} * abs({score}))"
            case "sorted":
                raise ValueError("SQL cannot sort the model's quantiles: export a model of one")
            case "step":
                return f"CASE WHEN {score} > 0 THEN {one} ELSE {zero} END"

    def _softplus(self, score: str) -> str:
        rest = f"ln({self._number(1.0)} + {self._exp(f'-abs({score})')})"
        return f"({self._dialect.extremes[1]}({score}, {self._number(0.0)}) + {rest})"

    def _exp(self, exponent: str) -> str:
        least, greatest = self._dialect.extremes
        low, high = self._number(-LARGEST_EXPONENT), self._number(LARGEST_EXPONENT)
        return f"exp({least}({greatest}({exponent}, {low}), {high}))"


def _sum(terms: list[str]) -> str:
    """In brackets even if there is one term, which may begin with a minus sign."""
    return joined(terms, "\n+ ") if terms[1:] else f"({terms[0]})"

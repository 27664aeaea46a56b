"""A tree in the user's terms: names, conditions, and what each node holds."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from mlcore._errors import checked_count
from mlcore._export.conditions import Condition
from mlcore._export.wording import Wording, printable
from mlcore._files import replacing
from mlcore._import import as_model
from mlcore._input.arrays import Array
from mlcore._model.boosting import Reading
from mlcore._model.model import ONE_TREE_NEEDED, Model

Names = Sequence[Any] | Array | None


class Visit(NamedTuple):
    node: int
    depth: int
    parent: int | None
    condition: Condition | None
    """What takes a row here from the parent."""


class Description:
    """`show_missing=None` tells where missing values go, except for numbers that had none."""

    def __init__(
        self,
        fitted: object,
        feature_names: Names = None,
        class_names: Names = None,
        decimals: int | None = None,
        show_missing: bool | None = None,
    ) -> None:
        self.model = model = as_model(fitted)
        if model.combination and not (
            model.boosting and model.boosting == model.boosting.of_one_tree()
        ):
            raise TypeError(ONE_TREE_NEEDED)
        (self.tree,) = self.model.trees
        self.reading = model.boosting.reading if model.boosting else Reading()
        # Other libraries keep no impurity for boosted trees, and XGBoost counts no rows.
        self.has_impurity, self.has_rows = not model.boosting, self.tree.n_node_samples.item(0) > 0
        self.decimals = (
            None if decimals is None else checked_count("decimals or precision", decimals, 0)
        )
        names = model.schema.names.given if feature_names is None else tuple(feature_names)
        if names is not None and len(names) != model.n_features:
            raise ValueError(
                f"feature_names must have {model.n_features} names, but has {len(names)}"
            )
        self.feature_names = names
        self.labels = labels_of(model, class_names)
        self._show_missing = show_missing
        self._wordings: dict[int, Wording] = {}

    @cached_property
    def _with_missing(self) -> set[int]:
        return set(self.tree.feature[self.tree.met_missing].tolist())

    @cached_property
    def is_weighted(self) -> bool:
        """Whether shares and means count some rows more than others."""
        return bool((self.tree.weighted_n_node_samples != self.tree.n_node_samples).any())

    @cached_property
    def missing_ranges(self) -> dict[int, tuple[float, float]]:
        """By feature, the lowest and the highest of the values that count as missing."""
        return {index: (lowest, highest) for index, lowest, highest in self.reading.missing_ranges}

    @cached_property
    def lowest_codes(self) -> dict[int, float]:
        """For the features whose categories are known only by their codes."""
        named = self.model.categories
        return {index: lowest for index, lowest in self.reading.lowest_codes if index not in named}

    def name(self, feature: int) -> str:
        names = self.feature_names
        return f"feature_{feature}" if names is None else str(names[feature])

    def wording(self, index: int) -> Wording:
        if index not in self._wordings:
            name, feature = printable(self.name(index)), self.model.schema[index]
            shows = self._show_missing
            if shows is None:
                has_missing = self.model.boosting is not None or index in self._with_missing
                shows = feature.categories is not None or has_missing
            self._wordings[index] = Wording(
                name,
                feature,
                shows,
                self.decimals,
                is_coded=index in self.lowest_codes,
                missing_value=sum(ends) / 2 if (ends := self.missing_ranges.get(index)) else None,
            )
        return self._wordings[index]

    def text(self, condition: Condition, most_categories: int | None = None) -> str:
        return self.wording(condition.feature).text(condition, most_categories)

    def children(self, node: int) -> tuple[int, ...]:
        right = self.tree.children_right.item(node)
        return (node + 1, right) if right > 0 else ()

    def height(self, node: int) -> int:
        """The most nodes on a path from this one to a leaf."""
        last = node
        while children := self.children(last):
            last = children[1]
        return int(self.tree.depth[node : last + 1].max() - self.tree.depth[node]) + 1

    def walk(self, max_depth: int | None = None) -> Iterator[Visit]:
        """The nodes down to `max_depth`, in preorder."""
        deepest = (
            self.tree.max_depth if max_depth is None else checked_count("max_depth", max_depth, 0)
        )
        waiting = [Visit(0, 0, None, None)]
        while waiting:
            node, depth, _, _ = visit = waiting.pop()
            yield visit
            if depth < deepest and (children := self.children(node)):
                first, second = self.branches(node)
                waiting += (
                    Visit(children[1], depth + 1, node, second),
                    Visit(children[0], depth + 1, node, first),
                )

    def branches(self, node: int) -> tuple[Condition, Condition]:
        """What takes a row from an inner node to its left child, and to its right."""
        tree = self.tree
        feature, left = tree.feature.item(node), tree.missing_go_to_left.item(node) == 1
        if listed := frozenset(tree.left_category_indices(node)):
            return (
                Condition(feature, left, among=listed),
                Condition(feature, not left, not_among=listed),
            )
        bound = tree.threshold.item(node)
        return Condition(feature, left, None, bound), Condition(feature, not left, bound)

    def mixes(self, node: int) -> list[dict[int, float]]:
        """For each output, the share of each class that the node holds."""
        return self.tree.class_fractions(node) if self.labels else []

    def predictions(self, node: int) -> list[Any]:
        """A label or a number for each output."""
        values: list[Any] = self.predicted[node].tolist()
        return list(map(getitem, self.labels, values, strict=True)) if self.labels else values

    def get_value(self, node: int, output: int, class_index: int | None) -> Any:
        """One output's prediction, or else its probability of the class at `class_index`."""
        if class_index is None:
            return self.predictions(node)[output]
        return self.mixes(node)[output].get(class_index, 0.0)

    @cached_property
    def predicted(self) -> Array:
        """For each node and output, its mean or the index of the class that it predicts."""
        threshold = self.model.probability_threshold
        return threshold.class_indices(self.tree.value) if threshold else self.tree.prediction

    def confidences(self, node: int) -> list[float]:
        """For each output, the predicted class's share of the node."""
        predicted = self.predicted[node].tolist()
        return [mix.get(predicted[output], 0.0) for output, mix in enumerate(self.mixes(node))]

    def number(self, value: float) -> str:
        if self.decimals is not None:
            return f"{value:.{self.decimals}f}"
        return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"

    def prediction_text(self, node: int) -> str:
        return printable(
            ", ".join(map(str if self.labels else self.number, self.predictions(node)))
        )

    def weights_text(
        self, node: int, mixes: list[dict[int, float]], as_shares: bool = False
    ) -> str:
        """Every class's weight, as a list for each output."""
        total = 1 if as_shares else self.tree.weighted_n_node_samples.item(node)
        texts = []
        for labels, mix in zip(self.labels, mixes, strict=True):
            weights = [self.number(mix.get(index, 0) * total) for index in range(len(labels))]
            texts.append(f"[{', '.join(weights)}]")
        return ", ".join(texts)


def labels_of(model: Model, class_names: Names) -> list[list[Any]]:
    """What to call each output's classes."""
    own = [list(each) if each.dtype.kind in "Mm" else each.tolist() for each in model.classes]
    if class_names is None or not own:
        return own
    given = [list(class_names)] if model.n_outputs == 1 else list(map(list, class_names))
    if list(map(len, given)) != list(map(len, own)):
        counts = " and ".join(str(len(labels)) for labels in own)
        raise ValueError(f"class_names must have {counts} names, but is {class_names!r}")
    return given


def deliver(text: str, out_file: Any) -> str | None:
    """Returns the text, or else writes it to a path or an open file."""
    if out_file is None:
        return text
    if hasattr(out_file, "write"):
        out_file.write(text)
    else:
        with replacing(Path(out_file)) as draft:
            draft.write_text(text, encoding="utf-8")
    return None

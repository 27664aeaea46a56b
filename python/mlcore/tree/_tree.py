"""A model of one tree."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from mlcore._core import Ensemble, Nodes
from mlcore._errors import checked_real
from mlcore._export.description import Description
from mlcore._export.rules import RuleBook, Rules
from mlcore._export.svg import as_svg
from mlcore._input.arrays import Array
from mlcore._input.schema import Schema
from mlcore._model.boosting import Boosting
from mlcore._model.model import ONE_TREE_NEEDED, Model
from mlcore._model.source import Source
from mlcore._model.structure import TreeStructure
from mlcore._model.threshold import Threshold

# What scikit-learn's module of this name calls a leaf's children, and its feature and threshold.
TREE_LEAF, TREE_UNDEFINED = -1, -2


class Tree(Model, TreeStructure):
    """A `Model` of one tree, with scikit-learn's array names and conventions.

    Each array has an item for each node. Node 0 is the root, and nodes are numbered in preorder.
    A row goes left if its value is at most the threshold.
    """

    __module__ = "mlcore.tree"

    _nodes: Nodes

    def __init__(
        self,
        nodes: Nodes | Ensemble,
        classes: Sequence[Array],
        schema: Schema,
        boosting: Boosting | None = None,
        source: Source | None = None,
        threshold: Threshold | None = None,
    ) -> None:
        """A tree's leaves have its own numbers, so it keeps no `source`."""
        if isinstance(nodes, Ensemble) or boosting:
            raise TypeError(ONE_TREE_NEEDED)
        super().__init__(nodes, classes, schema, threshold=threshold)

    __repr__ = TreeStructure.__repr__

    @cached_property
    def left_categories(self) -> Mapping[int, tuple[Any, ...]]:
        """For each node that splits by category, those that go left. All else goes right."""
        by_node = {}
        for node in np.flatnonzero(np.isnan(self.threshold)).tolist():
            categories = self.categories[self.feature[node]]
            by_node[node] = tuple(categories[index] for index in self.left_category_indices(node))
        return MappingProxyType(by_node)

    def pruned(self, ccp_alpha: float) -> Tree:
        """Without the subtrees that remove at most `ccp_alpha` of impurity for each added leaf."""
        nodes = self._nodes.pruned(checked_real("ccp_alpha", ccp_alpha))
        return Tree(nodes, self.classes, self.schema, threshold=self.probability_threshold)

    def decision_path(self, X: object, n_jobs: int | None = None) -> Any:
        """A SciPy matrix with a row for each of X, holding 1 for each node that it passes."""
        return self.paths_to(self.apply(X, n_jobs), n_jobs)

    def explain(self, X: object, n_jobs: int | None = None) -> Rules:
        """Each row's rule: the conditions that lead to its leaf, and what that predicts."""
        return self._rule_book.of(self.apply(X, n_jobs))

    @cached_property
    def _rule_book(self) -> RuleBook:
        return RuleBook(Description(self, show_missing=True))

    def _repr_html_(self) -> str:
        return as_svg(self)

"""One tree's nodes as arrays."""

from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from mlcore._core import Nodes
from mlcore._errors import checked_n_jobs
from mlcore._input.arrays import Array, Floats


def frozen[AnyArray: Array](array: AnyArray) -> AnyArray:
    array.flags.writeable = False
    return array


class Immutable:
    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable: {name} cannot be set")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable: {name} cannot be deleted")


class TreeStructure(Immutable):
    """A tree's nodes, with scikit-learn's array names. Features and classes are known by index."""

    _nodes: Nodes

    def __init__(self, nodes: Nodes) -> None:
        vars(self).update(_nodes=nodes)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n_leaves} leaves, {self.max_depth} deep>"

    def __getstate__(self) -> dict[str, Any]:
        return {"nodes": self._nodes.to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        TreeStructure.__init__(self, Nodes.from_bytes(state["nodes"]))

    @property
    def node_count(self) -> int:
        """The number of nodes, leaves included."""
        return len(self._nodes)

    capacity = node_count

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return (self.node_count + 1) // 2

    @property
    def max_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._nodes.depth

    @cached_property
    def children_left(self) -> NDArray[np.intp]:
        """Each node's left child; -1 at leaves."""
        return frozen(self._nodes.children(right=False))

    @cached_property
    def children_right(self) -> NDArray[np.intp]:
        """Each node's right child; -1 at leaves."""
        return frozen(self._nodes.children(right=True))

    @cached_property
    def feature(self) -> NDArray[np.intp]:
        """The feature that each node tests; -2 at leaves."""
        return frozen(self._nodes.features())

    @cached_property
    def threshold(self) -> Floats:
        """-2 at leaves, NaN at splits by category, and infinity if only missing values go right."""
        return frozen(self._nodes.thresholds())

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 where missing values go left. If a node met none, they go to its larger child."""
        return frozen(self._nodes.missing_left())

    @cached_property
    def impurity(self) -> Floats:
        """The impurity of each node's training rows, by the criterion."""
        return frozen(self._nodes.impurities())

    @cached_property
    def n_node_samples(self) -> NDArray[np.intp]:
        """The number of each node's training rows."""
        return frozen(self._nodes.rows())

    @cached_property
    def weighted_n_node_samples(self) -> Floats:
        """The weight of each node's training rows."""
        return frozen(self._nodes.weights())

    @cached_property
    def value(self) -> Floats:
        """Class fractions or means, of shape (node_count, n_outputs, max_n_classes)."""
        return frozen(self._nodes.values())

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Each feature's weighted decrease in impurity, as a share of all if `normalize`."""
        importances, total = self._importances
        return importances / (total if normalize and total > 0 else 1.0)

    @cached_property
    def _importances(self) -> tuple[Floats, float]:
        importances = self._nodes.importances()
        return importances, float(importances.sum())

    @cached_property
    def parent(self) -> NDArray[np.uint32]:
        """Each node's parent. The root is its own."""
        return frozen(self._nodes.parents())

    @cached_property
    def depth(self) -> NDArray[np.uint32]:
        """The number of splits between the root and each node."""
        return frozen(self._nodes.depths())

    @cached_property
    def met_missing(self) -> NDArray[np.bool_]:
        """Whether each node is known to have split training rows that lacked its feature."""
        return frozen(self._nodes.met_missing())

    @cached_property
    def prediction(self) -> Array:
        """For each node and output, its mean or the index of its likeliest class."""
        values = self._nodes.predictions().reshape(self.node_count, -1)
        return frozen(values.astype(np.intp) if self._nodes.n_classes else values)

    def paths_to(self, leaves: NDArray[np.intp], n_jobs: int | None = None) -> Any:
        """A SciPy matrix with a row for each of `leaves`, holding 1 for each node on its path."""
        from scipy.sparse import csr_matrix

        arrays = self._nodes.paths(np.ascontiguousarray(leaves, np.intp), checked_n_jobs(n_jobs))
        return csr_matrix(tuple(arrays), shape=(len(leaves), self.node_count))

    def left_category_indices(self, node: int) -> list[int]:
        """The indices of the categories that go left. Empty unless the node splits by category."""
        return self._nodes.categories(range(self.node_count)[node])

    def class_fractions(self, node: int) -> list[dict[int, float]]:
        """For each output, a node's fraction of each class that it holds, by the class's index."""
        node = range(self.node_count)[node]
        ends, (outputs, classes), shares = self._class_shares
        fractions: list[dict[int, float]] = [{} for _ in self._nodes.n_classes]
        for entry in range(ends.item(node + 1), ends.item(node)):
            fractions[outputs.item(entry)][classes.item(entry)] = shares.item(entry)
        return fractions

    @cached_property
    def _class_shares(self) -> tuple[Array, list[Array], Array]:
        return self._nodes.class_shares()

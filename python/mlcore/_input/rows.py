"""The rows that a model learns from. They may be in this process, or in parts on a cluster.

Whatever is worked out from the parts must not depend on where one ends and the next begins.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mlcore import _core
from mlcore._input.aggregation import whole_counts
from mlcore._input.arrays import Array, Floats
from mlcore._input.schema import CoreInput
from mlcore._input.targets import Targets


class Part(NamedTuple):
    """Some rows of a table, as the core takes them."""

    x: CoreInput
    y: Array
    weights: Floats | None
    scores: Floats | None
    """What the trees of an earlier fit predict, with a column for each score."""
    ids: NDArray[np.uint32]
    """Which of the rows are meant, in rising order."""
    counts: Floats | None = None
    """The weights as the user gave them, if all are integers."""
    groups: Array | None = None
    """The index of each row's group, if the user gave groups."""
    units: Array | None = None
    """Each row's unit of validation. See `mlcore._evaluation.units`."""
    is_purged: Array | None = None
    """A mask of the rows that are left out, and not validated on, when their unit is held out."""

    @classmethod
    def with_weight(
        cls, x: CoreInput, targets: Targets, scores: Floats | None, groups: Array | None = None
    ) -> Part:
        """All the rows whose weight is not zero."""
        if targets.y.shape[1] != 1:
            raise ValueError(f"y should be a 1d array, but has {targets.y.shape[1]} columns")
        y, weights = targets.y[:, 0], targets.weights
        if weights is None:
            return cls(x, y, None, scores, np.arange(len(y), dtype=np.uint32), None, groups)
        ids = np.flatnonzero(weights).astype(np.uint32)
        weights = None if (weights[ids] == 1).all() else weights
        return cls(x, y, weights, scores, ids, whole_counts(targets), groups)

    def chosen(self) -> tuple[Array, Floats | None]:
        """The targets and weights of just these rows."""
        if len(self.ids) == len(self.y):
            return self.y, self.weights
        return self.y[self.ids], None if self.weights is None else self.weights[self.ids]

    def take(self, places: Array | slice) -> Part:
        return self._replace(ids=self.ids[places])

    def scatter(self, values: Array) -> Array:
        """Expands a value for each of `ids` to an array like `y`, with zeros in the other rows."""
        if len(self.ids) == len(self.y):
            return values
        expanded = np.zeros(len(self.y), values.dtype)
        expanded[self.ids] = values
        return expanded

    def expand_weights(self) -> Floats:
        """A weight for each row of `y`, which is zero for those that are not among `ids`."""
        weights = self.chosen()[1]
        return self.scatter(np.ones(len(self.ids)) if weights is None else weights)

    def read_column(self, index: int) -> Floats:
        """A column of a dense x, in just these rows."""
        x: Any = self.x
        values = x[:, index] if isinstance(x, np.ndarray) else _core.decode(x[index])
        return np.asarray(values[self.ids], np.float64)

    def replace_columns(self, columns: Mapping[int, Array]) -> CoreInput:
        """A table's x, with other values in these rows of some `columns`."""
        x: list[Any] = list(self.x)
        for index, values in columns.items():
            x[index] = [(self.scatter(values), None)], 0, None
        return x


class Rows(ABC):
    """Each method calls `function` with every part, and with that part's item of `arguments`."""

    sizes: list[int]
    """The number of rows in each part."""

    @property
    def count(self) -> int:
        return sum(self.sizes)

    @property
    def firsts(self) -> list[int]:
        """The number of rows before each part."""
        return list(np.cumsum([0, *self.sizes[:-1]]).tolist())

    @abstractmethod
    def map[Result](
        self,
        function: Callable[[Part, Any], Result],
        arguments: Iterable[Any] | None = None,
        reads_x: bool = False,
    ) -> list[Result]:
        """The results. They should be small. Unless it `reads_x`, a part may lack its x."""

    @abstractmethod
    def transform(
        self,
        function: Callable[[Part, Any], Part],
        arguments: Iterable[Any] | None = None,
        reads_x: bool = False,
    ) -> Self:
        """The parts that `function` gives. It must not change their x."""

    @abstractmethod
    def gather_sample(self, reads_x: bool = True) -> Part:
        """The rows at `select_sample`, in this process."""

    @abstractmethod
    def recoded(self, function: Callable[[Part, Any], CoreInput]) -> Self:
        """The same rows, with the x that `function` gives."""

    @abstractmethod
    def booster(
        self,
        folds: Folds,
        base_scores: Sequence[Sequence[float]],
        params: dict[str, Any],
        first_round: int,
        n_jobs: int | None,
    ) -> _core.Booster:
        """For folds of these rows, each with its `base_scores`."""


class Folds(NamedTuple):
    """A model is boosted on each of `training`, and the result is their mean."""

    training: Sequence[Any]
    validation: Sequence[Any]
    """One for each, or none."""
    is_partition: bool = False
    """Whether each fold's training and validation rows together are the rows of X, each once."""


def select_sample(sizes: list[int]) -> list[Array]:
    """For each part, the indices of its rows in a fixed sample of at most 200,000 of all rows."""
    indices, ends = _core.sampled_rows(sum(sizes)), np.cumsum(sizes)
    groups = np.split(indices, np.searchsorted(indices, ends[:-1]))
    return [group - first for group, first in zip(groups, ends - sizes, strict=True)]


class LocalRows(Rows):
    def __init__(self, part: Part) -> None:
        self.part, self.sizes = part, [len(part.ids)]

    def map[Result](
        self,
        function: Callable[[Part, Any], Result],
        arguments: Iterable[Any] | None = None,
        reads_x: bool = False,
    ) -> list[Result]:
        return [function(self.part, each) for each in ([None] if arguments is None else arguments)]

    def transform(
        self,
        function: Callable[[Part, Any], Part],
        arguments: Iterable[Any] | None = None,
        reads_x: bool = False,
    ) -> Self:
        return type(self)(*self.map(function, arguments))

    def gather_sample(self, reads_x: bool = True) -> Part:
        return self.part.take(*select_sample(self.sizes))

    def recoded(self, function: Callable[[Part, Any], CoreInput]) -> Self:
        (x,) = self.map(function)
        return type(self)(self.part._replace(x=x))

    def booster(
        self,
        folds: Folds,
        base_scores: Sequence[Sequence[float]],
        params: dict[str, Any],
        first_round: int,
        n_jobs: int | None,
    ) -> _core.Booster:
        training, validation = ([rows.part for rows in each] for each in folds[:2])
        return _core.Booster(training, validation, base_scores, params, first_round, n_jobs)

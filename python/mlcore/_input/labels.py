"""Class labels as the whole numbers that the core counts, and matching one set with another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array

KINDS = {"U": "strings", "T": "strings", "S": "bytes", "M": "dates", "m": "durations"}


class Classes(NamedTuple):
    """The labels that a column holds."""

    labels: Array
    numbers: Array
    """The value that stands for each label in the column's `numbers`."""

    def numbering(self, indices: Array) -> tuple[Array, Array]:
        """For the core: each label's number, and what to replace it with."""
        return self.numbers, indices.astype(np.uint32)


class Labels(NamedTuple):
    """One column of labels."""

    name: str
    numbers: Array
    """The labels themselves, or else indices into `distinct`."""
    distinct: Array | None = None

    @property
    def named(self) -> tuple[str, Array]:
        return self.name, self.numbers

    def classes(self, n_jobs: int | None = None) -> Classes:
        found = _core.distinct_labels(self.named, n_jobs)
        if self.distinct is None:
            return Classes(found.astype(self.numbers.dtype), found)
        found = found[np.argsort(self.distinct[found], kind="stable")]
        return Classes(self.distinct[found], found)

    def unsorted_classes(self) -> Classes:
        """As `classes`, but in no order, which may need no pass over the rows."""
        if self.distinct is None:
            return self.classes()
        return Classes(self.distinct, np.arange(len(self.distinct), dtype=np.int64))

    def encode(self, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The distinct labels in sorted order, and each row's index among them."""
        classes = self.classes(n_jobs)
        return classes.labels, self.renumbered(classes, np.arange(len(classes.labels)), n_jobs)

    def renumbered(self, classes: Classes, indices: Array, n_jobs: int | None = None) -> Array:
        """Each row's index, given that of each of the column's `classes`."""
        if self.numbers.dtype.kind in "iu" and (classes.numbers == indices).all():
            return self.numbers
        return _core.number_rows(self.named, classes.numbering(indices), n_jobs)


def unique(labels: Array) -> tuple[Array, Array, Array]:
    """The distinct labels in sorted order, where each first stands, and each label's index."""
    # Asking for first places makes NumPy merge sort. Its quicksort can crash on a StringDType.
    return np.unique(labels, return_index=True, return_inverse=True)


def kind_of(labels: Array) -> str:
    """What sort of thing some labels are, for messages. Only labels of one sort can be compared."""
    if labels.dtype.kind == "O":
        labels = np.array(labels[:1].tolist())
    return KINDS.get(labels.dtype.kind, "numbers")


def check_same_kind(first: Array, second: Array, names: tuple[str, str]) -> None:
    if len(first) and len(second) and kind_of(first) != kind_of(second):
        raise ValueError(
            f"Labels of different types: {names[0]} holds {kind_of(first)}, but {names[1]} "
            f"holds {kind_of(second)}"
        )


def concatenate(first: Array, second: Array, names: tuple[str, str]) -> Array:
    """Two arrays of labels as one, with no label changed."""
    if not len(first) or not len(second):
        return first if len(first) else second
    check_same_kind(first, second, names)
    if first.dtype == second.dtype:
        return np.concatenate([first, second])
    if kind_of(first) == "numbers":
        numbers = first.tolist() + second.tolist()
        is_exact = max(map(abs, numbers)) <= 2**53 or "f" not in np.result_type(first, second).kind
        return np.concatenate([first, second]) if is_exact else whole_numbers(numbers)
    return np.concatenate(
        [first, second],
        dtype=object if "T" in first.dtype.kind + second.dtype.kind else None,
        casting="unsafe",
    )


def concatenate_all(arrays: Sequence[Array]) -> Array:
    """As `concatenate`, for any number of arrays of one kind. Halving keeps the copies few."""
    if len({labels.dtype for labels in arrays}) == 1:
        return np.concatenate(arrays)
    half = len(arrays) // 2
    return concatenate(concatenate_all(arrays[:half]), concatenate_all(arrays[half:]), ("", ""))


def positions(labels: Array, among: Array, names: tuple[str, str]) -> Array:
    """Where each of `labels` stands in `among`, or -1."""
    both = concatenate(labels, among, names).tolist()
    places = {label: place for place, label in enumerate(both[len(labels) :])}
    return np.array([places.get(label, -1) for label in both[: len(labels)]], dtype=np.intp)


def whole_numbers(numbers: list[Any]) -> Array:
    """As int64 if all fit, or else as Python's integers."""
    whole = [number if isinstance(number, bool | np.bool_) else int(number) for number in numbers]
    return np.array(
        whole, dtype=None if all(-(2**63) <= number < 2**63 for number in whole) else object
    )

"""Reading y, and turning class weights into row weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlcore import _core
from mlcore._errors import invalid
from mlcore._input.arrays import Array, Floats, as_columns, as_numbers, as_weights
from mlcore._input.label_columns import read_label_array, read_labels
from mlcore._input.labels import Labels

CLASS_CRITERIA = ("gini", "entropy", "log_loss")
NUMBER_CRITERIA = ("squared_error", "absolute_error", "poisson", "friedman_mse")
# Those of boosting.
CLASS_LOSSES = ("log_loss",)
NUMBER_LOSSES = ("squared_error", "absolute_error", "gamma", "poisson", "quantile")


class Targets(NamedTuple):
    """What is to be predicted, as the core takes it."""

    y: Array
    """A column for each output: numbers, or indices into its classes."""
    classes: list[Array]
    weights: Floats | None
    criterion: str
    sample_weight: Floats | None = None
    """The `weights` before class weights are applied."""

    def count_rows(self) -> int:
        """The number of rows that have any weight."""
        return len(self.y) if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def class_counts(self) -> list[int]:
        return [len(labels) for labels in self.classes]


def read_targets(
    y: object,
    criterion: str,
    sample_weight: object,
    class_weight: object = None,
    n_jobs: int | None = None,
    balances_weights: bool = False,
) -> Targets:
    """A "balanced" `class_weight` evens out rows, or weights if `balances_weights`."""
    classes, columns = (
        read_classes(y, n_jobs) if criterion in CLASS_CRITERIA else ([], as_columns(y, "y"))
    )
    given = as_weights(sample_weight, len(columns))
    targets = Targets(columns, classes, given, criterion, given)
    if class_weight is None:
        return targets
    if given is not None:
        _core.check_weights(given)
    tables = class_tables(class_weight, classes, lambda: class_totals(targets, balances_weights))
    targets = with_class_weights(targets, tables)
    if len(columns) and not targets.count_rows():
        raise invalid("class_weight", "positive for the classes of some row", class_weight)
    return targets


def read_classes(y: object, n_jobs: int | None) -> tuple[list[Array], Array]:
    """Each output's sorted classes, and a column of indices into them."""
    labels = read_labels(y, "y", n_jobs)
    if isinstance(labels, Labels):
        classes, codes = labels.encode(n_jobs)
        return [classes], codes[:, np.newaxis]
    outputs = [read_label_array(column, "y", n_jobs).encode(n_jobs) for column in labels.T]
    return [classes for classes, _ in outputs], np.column_stack(
        [codes.astype(np.uint32) for _, codes in outputs]
    )


def class_totals(targets: Targets, balances_weights: bool) -> list[Floats]:
    """For each output, each class's rows that have any weight, or else its weight."""
    given = targets.sample_weight
    sizes = given if balances_weights or given is None else given != 0
    outputs = zip(targets.y.T, targets.class_counts, strict=False)
    return [
        np.bincount(codes.astype(np.intp), sizes, count).astype(np.float64)
        for codes, count in outputs
    ]


def class_tables(
    class_weight: object, classes: list[Array], totals: Callable[[], list[Floats]]
) -> list[Floats]:
    """For each output, each class's weight. "balanced" evens out the `totals`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return [each.sum() / np.where(each, np.count_nonzero(each) * each, 1) for each in totals()]
    mappings: list[Any] = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(mappings) != len(classes) or not all(isinstance(each, Mapping) for each in mappings):
        expected = (
            "a dict"
            if len(classes) == 1
            else f"a list of {len(classes)} dicts, one for each output"
        )
        raise invalid("class_weight", f"'balanced', None or {expected}", class_weight)
    return list(map(_look_up, mappings, classes, strict=True))


def with_class_weights(targets: Targets, tables: Sequence[Floats]) -> Targets:
    """A row's weight is multiplied by those of its classes."""
    by_output = [table[codes] for table, codes in zip(tables, targets.y.T, strict=True)]
    by_class, given = np.prod(by_output, axis=0), targets.sample_weight
    return targets._replace(weights=by_class if given is None else by_class * given)


def _look_up(mapping: Mapping[object, object], classes: Array) -> Floats:
    labels = classes.tolist()
    unweighted = [label for label in labels if label not in mapping]
    # A class may be absent from a fold, or left at weight 1. Both at once look like a misspelling.
    if unweighted and (unknown := mapping.keys() - set(labels)):
        raise ValueError(
            f"The classes, {unweighted}, are not in class_weight, which instead has {list(unknown)}"
        )
    table = as_numbers([mapping.get(label, 1) for label in labels], "class_weight").astype(
        np.float64
    )
    if table.ndim != 1 or not (np.isfinite(table) & (table >= 0)).all():
        raise invalid("class_weight", "finite and not negative for every class", mapping)
    return table

"""Reading and checking what the metrics are given."""

import math
from typing import Any

import numpy as np

from mlcore._errors import invalid
from mlcore._input.arrays import Array, Floats, as_numbers, as_weights, is_sparse
from mlcore._input.label_columns import read_label_array, read_label_list, read_labels
from mlcore._input.labels import Classes, Labels, positions, unique

Indicators = Any
"""A boolean matrix, dense or sparse, that says which of several labels each row has."""


def read_target(values: Any, name: str) -> Labels | Indicators:
    """A label for each row, or an indicator matrix."""
    if not is_sparse(values):
        table = read_labels(values, name)
        if isinstance(table, Labels):
            return table
        entries = table.reshape(-1)
    elif values.ndim == 2 and values.shape[1] > 1:
        table = values.tocsr(copy=True)
        table.sum_duplicates()
        entries = table.data
    else:
        raise TypeError(
            f"Sparse input must be a multilabel indicator matrix, but {name} has shape "
            f"{values.shape}"
        )
    if entries.dtype == bool:
        return table
    if not set(read_label_array(entries, name).classes().labels.tolist()) <= {0, 1}:
        raise ValueError(
            f"multiclass-multioutput is not supported: {name} has several columns, which must "
            "hold only 0 and 1"
        )
    return table != 0


def read_single(values: object, name: str) -> Labels:
    """A label for each row."""
    target = read_target(values, name)
    if not isinstance(target, Labels):
        raise ValueError(
            f"multilabel-indicator is not supported by this metric: {name} has shape {target.shape}"
        )
    return target


def read_distinct(labels: object) -> Array:
    """The labels of a matrix's rows and columns, in the order given."""
    listed = read_label_list(labels)
    if not 0 < len(listed) == len(unique(listed)[0]):
        raise ValueError(
            f"labels must list at least one label, and none twice. Got {_some(listed)}"
        )
    return listed


def read_weights(sample_weight: object, rows: int) -> Floats | None:
    """Also refuses input of no rows. Call `check_total` once the weights have been summed."""
    if rows == 0:
        raise ValueError("Found empty input: a metric needs at least one sample")
    return as_weights(sample_weight, rows)


def has_whole_weights(sample_weight: object) -> bool:
    return sample_weight is None or as_numbers(sample_weight, "sample_weight").dtype.kind != "f"


def check_total(total: float, weights: Floats | None) -> None:
    """A bad weight shows in the total, which spares a pass over good ones."""
    if not math.isfinite(total):
        check_finite(weights, "sample_weight")
        raise ValueError("The sum of sample_weight is too large for a float")
    if total == 0:
        raise ValueError("sample_weight sums to zero: some weight must be non-zero")


def check_finite(values: Array | None, name: str) -> None:
    if values is not None and len(faults := np.argwhere(~np.isfinite(values))):
        fault = "NaN" if np.isnan(values[tuple(faults[0])]) else "infinity"
        raise ValueError(f"{name} contains {fault} in row {faults[0][0]}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise invalid(name, "True or False", value)


def index_of(label: object, labels: Array) -> int:
    """Where `label` stands among a few `labels`, or -1."""
    listed = labels.tolist()
    return listed.index(label) if label in listed else -1


def check_pos_label(pos_label: object, labels: Array) -> int:
    """Where `pos_label` stands. It may be absent, as -1, if only one label was seen."""
    index = index_of(pos_label, labels)
    if index < 0 and len(labels) >= 2:
        raise ValueError(
            f"pos_label={pos_label!r} is not a valid label: the labels are {_some(labels)}"
        )
    return index


def default_pos_label(labels: Array) -> int:
    """1, if the labels leave no doubt that it is the positive one."""
    if len(labels) > 2 or not any(set(labels.tolist()) <= usual for usual in ({0, 1}, {-1, 1})):
        raise ValueError(
            f"pos_label is not specified, and y_true holds {_some(labels)}, not 0 and 1 or -1 and 1"
        )
    return 1


def columns_of(classes: Classes, labels: object, scores_name: str, width: int) -> Array:
    """Each class's column among `width` columns of scores, which follow the sorted `labels`."""
    if labels is None:
        if len(classes.labels) != width:
            raise ValueError(
                f"y_true has {len(classes.labels)} distinct label(s), "
                f"{_some(classes.labels)}, but {scores_name} "
                f"is for {width} classes. If y_true lacks some, list them all in `labels`"
            )
        return np.arange(width)
    declared = read_label_list(labels)
    if (declared[:-1] >= declared[1:]).any():
        raise ValueError(
            f"The columns of {scores_name} follow the sorted labels, but "
            f"labels={_some(declared)} is not sorted or "
            "has repeats. Sort the labels, and put the columns in the same order"
        )
    if len(declared) != width:
        raise ValueError(
            f"labels has {len(declared)} label(s), but {scores_name} is for {width} classes"
        )
    return places_among(classes.labels, declared, "y_true")


def places_among(found: Array, declared: Array, name: str) -> Array:
    """Where each label found stands among those declared, which must include it."""
    places = positions(found, declared, (name, "labels"))
    if (places < 0).any():
        raise ValueError(
            f"{name} holds {_some(found[places < 0])}, not among labels={_some(declared)}"
        )
    return places


def _some(labels: Array) -> str:
    return repr(labels[:10].tolist()) + (" and more" if len(labels) > 10 else "")

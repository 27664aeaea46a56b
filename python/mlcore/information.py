"""Information measures, impurity, and the links between probabilities and logits.

Results are in bits unless `base` says otherwise. SciPy and `log_loss` use nats: `base=math.e`.
"""

import math
from typing import Any

import numpy as np

from mlcore import _core
from mlcore._errors import check_choice, invalid, is_real
from mlcore._input.arrays import Array, as_numbers, check_rows
from mlcore._input.groups import read_groups
from mlcore._input.targets import CLASS_CRITERIA, NUMBER_CRITERIA, Targets, read_targets

__all__ = [
    "cross_entropy",
    "entropy",
    "gini_impurity",
    "impurity",
    "information_gain",
    "kl_divergence",
    "log_softmax",
    "logit",
    "odds",
    "self_information",
    "sigmoid",
    "softmax",
    "split_cost",
]

_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_FEW_LABELS = 3000


def entropy(p: object, *, base: float = 2, axis: int | None = -1) -> Any:
    """-Σ p log p of probabilities or counts. For labels, use `impurity(y, criterion="entropy")`."""
    return _measure("entropy", [p], axis, _bits(base))


def cross_entropy(p: object, q: object, *, base: float = 2, axis: int | None = -1) -> Any:
    """-Σ p log q: the cost of coding outcomes from `p` as if they came from `q`."""
    return _measure("cross_entropy", [p, q], axis, _bits(base))


def kl_divergence(p: object, q: object, *, base: float = 2, axis: int | None = -1) -> Any:
    """Σ p log(p / q): how far the cross entropy exceeds the entropy of `p`."""
    return _measure("divergence", [p, q], axis, _bits(base))


def gini_impurity(p: object, *, axis: int | None = -1) -> Any:
    """Σ p (1 - p): the chance that two draws differ."""
    return _measure("gini", [p], axis, 1.0)


def self_information(p: object, *, base: float = 2) -> Any:
    """-log p of each probability."""
    return _link("self_information", p, "p", _bits(base))


def impurity(y: object, *, criterion: str = "gini", sample_weight: object = None) -> float:
    """The impurity of labels or numbers, as a tree with this `criterion` reports for its root."""
    return _impurities(y, None, criterion, sample_weight)[0]


def split_cost(
    y: object, groups: object, *, criterion: str = "gini", sample_weight: object = None
) -> float:
    """The groups' impurities, averaged by their weights: what a split minimises."""
    return _impurities(y, read_groups(groups), criterion, sample_weight)[1]


def information_gain(
    y: object, groups: object, *, criterion: str = "entropy", sample_weight: object = None
) -> float:
    """`impurity` less `split_cost`. Unlike those, it defaults to entropy."""
    whole, parts = _impurities(y, read_groups(groups), criterion, sample_weight)
    return whole - parts


def odds(p: object) -> Any:
    """p / (1 - p) of each probability."""
    return _link("odds", p, "p")


def logit(p: object) -> Any:
    """ln(p / (1 - p)) of each probability."""
    return _link("logit", p, "p")


def sigmoid(x: object) -> Any:
    """1 / (1 + e^-x) of each logit."""
    return _link("sigmoid", x, "x")


def softmax(x: object, *, axis: int | None = -1) -> Any:
    """e^x / Σ e^x: logits as probabilities."""
    return _softmax(x, axis, is_log=False)


def log_softmax(x: object, *, axis: int | None = -1) -> Any:
    """The natural logarithm of `softmax`, accurate where that rounds to 0 or 1."""
    return _softmax(x, axis, is_log=True)


def _bits(base: object) -> float:
    """The unit of information, in bits."""
    if not is_real(base) or not 0 < base < math.inf or base == 1:
        raise invalid("base", "a positive number other than 1", base)
    return math.log2(base)


def _floats(values: object, name: str) -> Array:
    array = as_numbers(values, name)
    return array if array.dtype == _SINGLE else array.astype(_DOUBLE, copy=False)


def _is_plain(values: Any) -> bool:
    """On a few such values, any more checking would cost more than the work."""
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype is _DOUBLE


def _link(link: str, values: Any, name: str, unit: float = 1.0) -> Any:
    # Here even the call to `_is_plain` would be a tenth of the time.
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype is _DOUBLE:
        return _core.link(values, link, unit)
    array = _floats(values, name)
    order: Any = "F" if array.flags.f_contiguous else "C"
    results = _core.link(array.reshape(-1, order=order), link, unit)
    return results.reshape(array.shape, order=order)[()]


def _axis_last(array: Array, axis: int | None) -> Array:
    if axis is None or array.ndim == 0:
        return array.reshape(-1)
    return array if axis == -1 else np.moveaxis(array, axis, -1)


def _as_rows(array: Array) -> Array:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _measure(measure: str, given: list[Any], axis: int | None, unit: float) -> Any:
    p, q = given[0], given[-1]
    if _is_plain(p) and _is_plain(q) and axis == -1 and len(p) == len(q):
        return _core.measure(p[np.newaxis], q[np.newaxis], measure, unit)[0]
    try:
        arrays = [_floats(values, name) for values, name in zip(given, "pq", strict=False)]
    except ValueError as error:
        raise ValueError(f"{error}. Labels go to impurity(y, criterion=...).") from error
    p, q = arrays[0], arrays[-1]
    if p.shape != q.shape:
        raise ValueError(f"p and q must have the same shape, but have {p.shape} and {q.shape}")
    if p.ndim == 0:
        raise ValueError(f"p must have a probability or count for each outcome, but is just {p}")
    dtype = p.dtype if p.dtype == q.dtype else _DOUBLE
    moved = [_axis_last(array.astype(dtype, copy=False), axis) for array in arrays]
    rows = list(map(_as_rows, moved))
    return _core.measure(rows[0], rows[-1], measure, unit).reshape(moved[0].shape[:-1])[()]


def _softmax(x: object, axis: int | None, is_log: bool) -> Any:
    array = _floats(x, "x")
    moved = _axis_last(array, axis)
    results = _core.softmax(_as_rows(moved), is_log).reshape(moved.shape)
    if axis is None or axis == -1 or array.ndim == 0:
        return results.reshape(array.shape)[()]
    return np.moveaxis(results, -1, axis)


def _impurities(
    y: object, groups: tuple[list[Any], Array] | None, criterion: str, sample_weight: object
) -> list[float]:
    check_choice("criterion", criterion, CLASS_CRITERIA + NUMBER_CRITERIA)
    targets = read_targets(y, criterion, sample_weight)
    if groups is None:
        return _core.group_impurities(_counted(targets, targets.y[:, 0])[0], None)
    check_rows(("y", len(targets.y)), ("groups", len(groups[1])))
    targets, codes = _counted(targets, groups[1])
    return _core.group_impurities(targets, (codes, len(groups[0])))


def _counted(targets: Targets, groups: Array) -> tuple[Targets, Array]:
    """Each label of each group as one heavy row, since counting is far quicker than measuring."""
    if len(targets.classes) != 1 or targets.weights is not None or len(groups) <= _FEW_LABELS:
        return targets, groups
    numbers, pairs, counts = _core.count_pairs(("y", targets.y[:, 0]), ("groups", groups), None)
    labels, groups = numbers[pairs[::2], np.newaxis], numbers[pairs[1::2]]
    return targets._replace(y=labels, weights=counts), groups

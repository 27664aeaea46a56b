"""Errors and warnings that several modules raise, and the checks of parameters behind them."""

import math
import sys
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np

# Any larger count behaves as this one does, and this fits the core's integers.
HUGE = 2**31 - 1
# If set, it receives the arguments of `warn`. Unlike `warnings.catch_warnings`, it is thread-safe.
WARNING_HANDLER = ContextVar[Callable[[str, type[Warning]], None] | None]("handler", default=None)


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no value for these labels, so a stand-in was returned."""

    __module__ = "mlcore.metrics"


def invalid(name: str, expected: str, value: object) -> InvalidParameterError:
    return InvalidParameterError(
        f"The {name!r} parameter must be {expected}. Got {value!r} instead."
    )


def check_choice(name: str, value: object, choices: Sequence[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise invalid(name, "one of " + ", ".join(map(repr, choices)), value)


# The built-in types come first, as abstract ones are ten times slower to check.
def is_int(value: object) -> TypeGuard[int]:
    return isinstance(value, (int, Integral))


def is_real(value: object) -> TypeGuard[float]:
    return isinstance(value, (int, float, Real))


def checked_flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise invalid(name, "True or False", value)


def checked_count(name: str, value: object, least: int, otherwise: str = "") -> int:
    if is_int(value) and value >= least:
        return min(int(value), HUGE)
    raise invalid(name, f"an int of at least {least}{otherwise}", value)


def checked_real(name: str, value: object, most: float = math.inf, otherwise: str = "") -> float:
    if is_real(value) and 0 <= value <= most and value < math.inf:
        return float(value)
    raise invalid(name, f"a finite number from 0 to {most}{otherwise}", value)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the user's own line."""
    if handler := WARNING_HANDLER.get():
        handler(message, category)
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mlcore."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_undefined(message: str) -> None:
    """Filters on scikit-learn's class match too. Whoever wrote one has imported that class."""
    theirs = sys.modules.get("sklearn.exceptions")
    warn(message, _joined(theirs.UndefinedMetricWarning) if theirs else UndefinedMetricWarning)


@cache
def _joined(theirs: type[Warning]) -> type[Warning]:
    def reduce(warning: Warning) -> tuple[object, ...]:
        # No name leads to the joined class, so it crosses between processes as its parent.
        return theirs, warning.args

    return type(theirs.__name__, (UndefinedMetricWarning, theirs), {"__reduce__": reduce})


def checked_n_jobs(value: object) -> int | None:
    if value is None:
        return None
    if is_int(value) and value != 0:
        return max(-HUGE, min(int(value), HUGE))
    raise invalid("n_jobs", "a non-zero int or None", value)

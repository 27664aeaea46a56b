"""Gradient descent with Nesterov's momentum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlcore._input.arrays import Floats

Objective = Callable[[Floats], tuple[float, Floats]]
"""Gives a convex function's value and gradient."""


class Descent(NamedTuple):
    point: Floats
    values: Floats
    """The value after each step. It never rises."""
    has_converged: bool


def descend(
    objective: Objective, start: Floats, step: float, *, adapts: bool, max_iter: int, tol: float
) -> Descent:
    """If it `adapts`, `step` is known to be safe, and longer ones are tried.

    A move that would raise the value is refused, and the momentum is dropped.
    """
    point = anchor = start
    value, gradient = objective(point)
    rounding, shortest, run, values = 1e-13 * value, step, 0, []
    for _ in range(max_iter):
        with np.errstate(over="ignore", invalid="ignore"):
            reached = point - step * gradient
            trial = reached + run / (run + 3) * (reached - anchor)
            trial_value, trial_gradient = objective(trial)
        if trial_value <= value + rounding:
            if adapts:
                move, change = trial - point, trial_gradient - gradient
                # The inverse of the curvature just met, which leans towards the steepest.
                fitting = np.vdot(move, change) / (np.vdot(change, change) + 1e-300)
                step = max(shortest, min(1.25 * step, float(fitting)))
            point, anchor, gradient, run = trial, reached, trial_gradient, run + 1
            value = min(value, trial_value)
        elif run > 0:
            run = 0
        elif adapts:
            step = max(shortest, step / 2)
        else:
            raise ValueError(
                f"The descent diverges: with learning_rate={step:g}, a step raised the loss. "
                "Lower learning_rate, or leave it as 'auto'."
            )
        values.append(value)
        if np.abs(gradient).max() <= tol:
            return Descent(point, np.array(values), has_converged=True)
    return Descent(point, np.array(values), has_converged=False)

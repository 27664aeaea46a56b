"""Adding rounds until there are enough, and noticing a fit that diverges."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlcore._core import Booster
from mlcore._errors import warn
from mlcore._estimator import ConvergenceWarning
from mlcore._input.rows import Folds
from mlcore._progress import status_line
from mlcore.ensemble._boosting.params import Params
from mlcore.ensemble._boosting.problem import Problem

Scores = tuple[float, float]
"""Of the training rows, and of the validation rows or else NaN. Higher is better."""


class Stopping(NamedTuple):
    most_rounds: int
    patience: int | None
    """How many rounds may pass without a better score. None if there is no early stopping."""
    get_tolerance: Callable[[float, float], float] = lambda initial, score: 0.0
    """What a score must gain to count as better, given the score before the first round too."""
    judge: Callable[[int], Scores] | None = None
    """Scores the model of so many rounds. By default, a score is minus the loss."""


def create_booster(
    problem: Problem, folds: Folds, params: Params, first_round: int = 0
) -> tuple[Booster, tuple[float, ...]]:
    """A booster for the folds, and the mean of their base scores, which come from training rows."""
    objective = problem.objective
    by_rows = {
        rows: objective.base_scores(rows, problem.rows) for rows in dict.fromkeys(folds.training)
    }
    base_scores = [by_rows[rows] for rows in folds.training]
    params = params | {"counts_validation_rows": folds.is_partition}
    booster = problem.rows.booster(folds, base_scores, params, first_round, problem.n_jobs)
    means = (
        math.fsum(score / len(base_scores) for score in each)
        for each in zip(*base_scores, strict=True)
    )
    return booster, base_scores[0] if len(set(base_scores)) == 1 else tuple(means)


def add_rounds(booster: Booster, stopping: Stopping, first: int, verbose: int) -> list[Scores]:
    """The scores before the first round, and after each of those to keep.

    Rounds are counted from this fit's start. `first` is how many an earlier fit has made.
    """
    most, patience, get_tolerance, judge = stopping
    losses = [booster.losses()]
    if not math.isfinite(losses[0][0]):
        raise ValueError("y is too large, and its loss overflows. Divide it by a constant")
    scores = [judge(0) if judge else _negated(losses[0])]
    improved = 0  # The last round whose score counted as better.
    with status_line(verbose) as show:
        # No round can end the fit before these are done, so they need not be asked for one by one.
        while certain := min(most, improved + (patience or most)) - (len(scores) - 1):
            for loss in booster.add_rounds(1 if judge or verbose > 1 else certain):
                losses.append(loss)
                scores.append(judge(len(scores)) if judge else _negated(loss))
                gain = (score := _decisive(scores[-1])) - _decisive(scores[improved])
                if gain > get_tolerance(_decisive(scores[0]), score):
                    improved = len(scores) - 1
            show(_describe(first + len(losses) - 1, losses[-1]))
    _warn_of_divergence([training for training, _ in losses])
    if patience is None or most == 0:
        return scores
    if first and not improved:
        return scores[:1]
    # A new model keeps at least one round.
    best = 1 + int(np.argmax([_decisive(each) for each in scores[1:]]))
    return scores[: best + 1]


def _negated(losses: list[float]) -> Scores:
    return -losses[0], -losses[1]


def _decisive(scores: Scores) -> float:
    training, validation = scores
    return training if math.isnan(validation) else validation


def _describe(round_: int, losses: list[float]) -> str:
    training, validation = losses
    held_out = "" if math.isnan(validation) else f", validation loss {validation:.5g}"
    return f"Round {round_}: training loss {training:.5g}{held_out}"


def _warn_of_divergence(losses: list[float]) -> None:
    """Sampling alone can raise the loss a little."""
    first, lowest, last = losses[0], min(losses), losses[-1]
    if last - lowest > (first - lowest) / 2 + abs(first) / 20 and last > lowest + 1e-12:
        warn(
            f"The fit diverged: its training loss rose from {lowest:.5g} to {last:.5g}. Lower "
            "learning_rate, or raise l2_regularization.",
            ConvergenceWarning,
        )

"""Choosing `ccp_alpha` by cross-validation, from one fit for each fold."""

import numpy as np

from mlcore import _core
from mlcore._evaluation.folds import make_folds
from mlcore._evaluation.sample import Sample
from mlcore._evaluation.units import detect_units, read_group_units
from mlcore._input.arrays import Array, Floats
from mlcore._input.rows import LocalRows, Part
from mlcore._input.targets import Targets
from mlcore._input.training import Input
from mlcore._progress import Report
from mlcore.tree._params import Growth


def cross_validate(
    whole: _core.Nodes,
    X: Input,
    targets: Targets,
    growth: Growth,
    folds: int,
    groups: Array | None,
    n_jobs: int | None,
    report: Report,
) -> tuple[float, dict[str, Floats]]:
    """The largest alpha of least error, and the error of each way to prune `whole`."""
    weights = np.ones(len(targets.y)) if targets.weights is None else targets.weights
    steps = np.unique(whole.pruning_path()[0])
    # Each candidate stands for the range between two steps.
    alphas = np.append(np.sqrt(steps[:-1]) * np.sqrt(steps[1:]), 2 * steps[-1])
    held_out_totals = []

    def weigh_fold(pair: tuple[LocalRows, LocalRows]) -> tuple[Floats, Floats, float | None]:
        training, held_out = (rows.part.expand_weights() for rows in pair)
        held_out_totals.append(held_out.sum())
        fractions = training / np.where(weights, weights, 1)
        return training, held_out, None if X.counts is None else float(X.counts @ fractions)

    weights_of_folds = map(
        weigh_fold, _split_rows(X, targets, groups, folds, growth["seed"], n_jobs)
    )
    try:
        errors = _core.cross_validate(
            X.x, targets, growth, alphas, weights_of_folds, n_jobs, report
        )
    except ValueError as error:
        raise ValueError(f"Without one of the {folds} ccp_folds, {error}") from error
    errors /= sum(held_out_totals) * targets.y.shape[1]
    best = np.flatnonzero(errors <= errors.min() + 1e-12 * errors.max())[-1]
    return float(alphas[best]), {"ccp_alphas": alphas, "errors": errors}


def _split_rows(
    X: Input, targets: Targets, groups: Array | None, fold_count: int, seed: int, n_jobs: int | None
) -> list[tuple[LocalRows, LocalRows]]:
    """Each fold's training and validation rows. The first output stands for all."""
    rows = LocalRows(Part.with_weight(X.x, targets._replace(y=targets.y[:, :1]), None, groups))
    if groups is None:
        sample = Sample(rows, X.schema, bool(targets.classes), n_jobs)
        units, noun, count = detect_units(sample, seed, 1 / fold_count), "row", rows.count
    else:
        units = read_group_units(rows, seed, is_by_time=False)
        noun, count = "group", units.unit_count
    if count < fold_count:
        raise ValueError(
            f"ccp_alpha='cv' needs a {noun} for each of {fold_count} ccp_folds, but has {count}"
        )
    folds = make_folds(units, 1 / fold_count, fold_count, 0, seed)
    if not folds.validation:
        raise ValueError("ccp_alpha='cv' needs at least two rows that are not duplicates")
    return list(dict.fromkeys(zip(folds.training, folds.validation, strict=True)))

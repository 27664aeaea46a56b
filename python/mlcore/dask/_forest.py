"""A forest whose every tree is a task."""

import copy
import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np

from mlcore import _core
from mlcore._errors import checked_count, checked_real
from mlcore._input.arrays import Array
from mlcore._input.schema import CoreInput
from mlcore._input.targets import Targets, class_tables, class_totals, with_class_weights
from mlcore._model.model import Model
from mlcore._progress import progress_report
from mlcore.dask._job import Job, task
from mlcore.dask._outcome import Outcome, record_warnings
from mlcore.dask._partitions import Partition, concatenate_partitions
from mlcore.dask._schema import dense_rows, read_features
from mlcore.dask._sizing import BYTES_PER_ROW, BYTES_PER_VALUE, estimate_memory
from mlcore.dask._survey import Survey
from mlcore.ensemble._base import BaseForest, Preparation
from mlcore.ensemble._sampling import Sampling, count_draws, draw_seeds
from mlcore.tree._params import Growth, checked_min_samples_category, resolve


def fit_forest(job: Job, forest: BaseForest, partitions: list[Any]) -> None:
    seeds = draw_seeds(
        forest.random_state, 0, checked_count("n_estimators", forest.n_estimators, 1)
    )
    checked_real("ccp_alpha", forest.ccp_alpha)
    reader, _ = forest._reader(forest._check_sampling()[0])
    survey = Survey.of(job, partitions, reader._checked_criterion(), balances_weights=True)
    workers = job.list_workers().values()
    capacity = min(worker.capacity for worker in workers)
    thread_count = max(worker.threads for worker in workers)
    if estimate_memory(survey.size, thread_count) <= capacity:
        _fit_on_all_rows(forest, survey, seeds)
    else:
        # A sampled row is also held twice as float64, while the partitions' samples are joined.
        row_bytes = survey.size.feature_count * (BYTES_PER_VALUE + 2 * 8) + BYTES_PER_ROW
        max_draws = int(capacity / thread_count / row_bytes)
        _fit_on_samples(forest, survey, seeds, max_draws, capacity * len(workers))


def _gather_trees(
    job: Job, batches: Iterable[list[Any]], tree_count: int, verbose: int
) -> _core.Ensemble:
    finished_counts = itertools.count(1)
    with progress_report(verbose) as report:
        on_result = (lambda: report(next(finished_counts) / tree_count)) if report else None
        trees = [tree for batch in batches for tree in job.run(batch, on_result)]
    return _core.Ensemble.from_bytes(trees)


def _fit_on_all_rows(forest: BaseForest, survey: Survey, seeds: Array) -> None:
    job, blank = survey.job, copy.copy(forest).set_params(n_jobs=1)
    (prepared,) = job.keep([task(_prepare, survey.partitions, forest=blank, seeds=seeds)])
    (summary,) = job.run([task(_summarize_preparation, prepared)])
    classes, schema, max_features, sampling = summary.unwrap()
    tasks = [task(_tree_of_all_rows, prepared, seed=seed, alpha=forest.ccp_alpha) for seed in seeds]
    model = Model(_gather_trees(job, [tasks], len(seeds), forest.verbose), classes, schema)
    oob: dict[str, Any] = {}
    if forest.oob_score:
        (outcome,) = job.run([task(_score_out_of_bag, prepared, forest=blank, model=model)])
        oob = outcome.unwrap()
    forest._adopt(model, forest._origins_of(seeds, max_features), [sampling._asdict()])
    vars(forest).update(oob)


def _prepare(partitions: list[Partition], forest: BaseForest, seeds: Array) -> Outcome[Preparation]:
    data = concatenate_partitions(partitions)
    return record_warnings(forest._prepare, data.X, data.y, data.sample_weight, seeds, None)


def _summarize_preparation(prepared: Outcome[Preparation]) -> Outcome[tuple[Any, ...]]:
    features, targets, growth, sampling = prepared.result
    summary = targets.classes, features.schema, growth["max_features"], sampling
    return Outcome(summary, prepared.warnings)


def _tree_of_all_rows(prepared: Outcome[Preparation], seed: int, alpha: float) -> bytes:
    features, targets, growth, sampling = prepared.result
    return _grow(features.x, targets, growth, sampling, seed, alpha)


def _grow(
    x: CoreInput, targets: Targets, growth: Growth, sampling: Sampling, seed: int, alpha: float
) -> bytes:
    sampling = sampling._replace(seeds=np.array([seed], np.uint32))
    return _core.fit_forest(x, targets, growth, sampling, alpha, 1, None).to_bytes()[0]


def _score_out_of_bag(
    prepared: Outcome[Preparation], forest: BaseForest, model: Model
) -> Outcome[dict[str, Any]]:
    features, targets, _, sampling = prepared.result
    return record_warnings(forest._score_oob, model, features, targets, [sampling._asdict()])


def _fit_on_samples(
    forest: BaseForest, survey: Survey, seeds: Array, max_draws: int, capacity: float
) -> None:
    job, (rows, width) = survey.job, survey.shape
    too_large = f"The data, of {rows:,} rows, does not fit in one worker's memory"
    remedy = f"{'' if forest.bootstrap else 'bootstrap=True and '}max_samples={max_draws} or fewer"
    if forest.max_samples is None:
        raise ValueError(f"{too_large}. Bound each tree's rows with {remedy}")
    if forest.oob_score:
        raise ValueError(
            f"{too_large}, so it has no oob_score. Set oob_score=False, and use "
            "mlcore.dask.evaluate on held-out rows"
        )
    reader, is_balanced = forest._reader(has_bootstrap=True)
    classes, targets = survey.weighted_targets(getattr(reader, "class_weight", None))
    min_rows = checked_min_samples_category(reader.min_samples_category)
    features, xs, weights = read_features(survey, targets, reader.categorical_features, min_rows)
    totals, used_rows = (
        np.array([each.total for each in weights]),
        sum(each.used_rows for each in weights),
    )
    draws = count_draws(forest.max_samples, used_rows, float(totals.sum()))
    if draws > max_draws:
        raise ValueError(
            f"{too_large}, and nor do the {draws:,} rows that a tree draws. Set {remedy}"
        )
    growth = resolve(reader, features, used_rows)

    def tree(seed: int) -> Any:
        generator = np.random.RandomState(seed)
        shares = generator.multinomial(draws, totals / totals.sum()).tolist()
        pieces = [
            task(_draw, x, part, draws=share, seed=generator.randint(2**31))
            for x, part, share in zip(xs, targets, shares, strict=True)
            if share
        ]
        settings = {
            "growth": growth,
            "seed": seed,
            "alpha": forest.ccp_alpha,
            "is_balanced": is_balanced,
        }
        return task(_tree_of_sample, pieces, **settings)

    # Each pass over the data draws for as many trees as half of the workers' capacity can hold.
    size = max(int(capacity / 2 / (draws * (8 * width + 16))), 1)
    batches = (
        list(map(tree, seeds[start : start + size].tolist()))
        for start in range(0, len(seeds), size)
    )
    model = Model(_gather_trees(job, batches, len(seeds), forest.verbose), classes, features.schema)
    forest._adopt(model, forest._origins_of(seeds, growth["max_features"]))


def _draw(x: CoreInput, targets: Targets, draws: int, seed: int) -> tuple[Array, Targets]:
    """Each row that is drawn appears once, with its count as its weight."""
    sampling = Sampling(
        np.array([seed], np.uint32), len(targets.y), targets.weights, draws, False, 0
    )
    ids, counts = np.unique(_core.bootstrap_rows(sampling), return_counts=True)
    return dense_rows(x, ids), Targets(
        targets.y[ids], targets.classes, counts.astype(np.float64), targets.criterion
    )


def _tree_of_sample(
    pieces: list[tuple[Array, Targets]], growth: Growth, seed: int, alpha: float, is_balanced: bool
) -> bytes:
    x, parts = np.concatenate([x for x, _ in pieces]), [targets for _, targets in pieces]
    counts = np.concatenate([np.asarray(part.weights) for part in parts])
    targets = parts[0]._replace(
        y=np.concatenate([part.y for part in parts]), weights=counts, sample_weight=counts
    )
    if is_balanced:
        totals = class_totals(targets, balances_weights=True)
        targets = with_class_weights(
            targets, class_tables("balanced", targets.classes, lambda: totals)
        )
    return _grow(
        x,
        targets,
        growth,
        Sampling(np.zeros(0, np.uint32), len(x), None, None, False, 0),
        seed,
        alpha,
    )

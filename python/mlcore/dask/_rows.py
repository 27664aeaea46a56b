"""Boosting's rows, in parts on the workers."""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from mlcore import _core
from mlcore._input.arrays import Array
from mlcore._input.rows import Folds, Part, Rows, select_sample
from mlcore._input.schema import CoreInput
from mlcore.dask._exchange import create_exchange
from mlcore.dask._job import Job, task
from mlcore.dask._schema import dense_rows
from mlcore.ensemble._boosting.summaries import Extremes

# The most shards in a block, and the most values that it is made from if it has several.
BLOCK_SHARDS, BLOCK_CELLS = 8, 1 << 24


class ClusterRows(Rows):
    def __init__(self, job: Job, parts: list[Any], xs: list[Any], width: int) -> None:
        """The lazy `parts` lack their x. They are kept, but `xs` are made anew in each pass."""
        self._job, self._parts, self._xs, self._width = job, job.keep(parts), xs, width
        self.sizes = self.map(_size)

    def _tasks(
        self, function: Callable[[Part, Any], Any], arguments: Iterable[Any] | None, reads_x: bool
    ) -> list[Any]:
        each = [None] * len(self._parts) if arguments is None else arguments
        # The function may hold large arrays, so all tasks share one copy.
        (shared,) = self._job.keep([task(_return_value, value=function)])
        return [
            task(_call, part, x if reads_x else [], shared, argument=argument)
            for part, x, argument in zip(self._parts, self._xs, each, strict=True)
        ]

    def map[Result](
        self,
        function: Callable[[Part, Any], Result],
        arguments: Iterable[Any] | None = None,
        reads_x: bool = False,
    ) -> list[Result]:
        return self._job.run(self._tasks(function, arguments, reads_x))

    def transform(
        self,
        function: Callable[[Part, Any], Part],
        arguments: Iterable[Any] | None = None,
        reads_x: bool = False,
    ) -> Self:
        parts = self._tasks(partial(_transform_part, function), arguments, reads_x)
        return type(self)(self._job, parts, self._xs, self._width)

    def gather_sample(self, reads_x: bool = True) -> Part:
        pieces = self.map(partial(_copy_rows, reads_x), select_sample(self.sizes), reads_x)
        return _concatenate_parts(pieces)

    def recoded(self, function: Callable[[Part, Any], CoreInput]) -> Self:
        return type(self)(self._job, self._parts, self._tasks(function, None, True), self._width)

    def booster(
        self,
        folds: Folds,
        base_scores: Sequence[Sequence[float]],
        params: dict[str, Any],
        first_round: int,
        n_jobs: int | None,
    ) -> _core.Booster:
        """One pass takes all the folds' samples, and one more makes all their blocks."""
        job, validation = self._job, folds.validation or [None] * len(folds.training)
        samples = job.run(
            task(_stacked, rows._tasks(_sample, select_sample(rows.sizes), True))
            for rows in folds.training
        )
        setups, lazy_blocks = [], []
        for training, held_out, bases in zip(folds.training, validation, base_scores, strict=True):
            extremes = Extremes.of(training)
            extent = {
                "rows": (training.count, held_out.count if held_out else 0),
                "largest_target": extremes.largest_target,
                "largest_weight": extremes.largest_weight,
            }
            setup, shard_rows = _core.set_up(samples.pop(0), extent, bases, params)
            setups.append(setup)
            lazy_blocks.append(training._blocks(setup, shard_rows[0], is_training=True))
            lazy_blocks.append(
                held_out._blocks(setup, shard_rows[1], is_training=False) if held_out else []
            )
        blocks = _keep_blocks(job, lazy_blocks)
        exchanges = [
            create_exchange(job, blocks[2 * fold : 2 * fold + 2], n_jobs)
            for fold in range(len(setups))
        ]
        return _core.Booster.remote(list(zip(setups, exchanges, strict=True)), params)

    def _blocks(self, setup: bytes, shard_rows: int, is_training: bool) -> list[Any]:
        """Shards are cut by the rows' numbers in the whole table, as they are in a local fit."""
        shards, workers = -(-self.count // shard_rows), len(self._job.list_workers())
        most = min(BLOCK_SHARDS, max(BLOCK_CELLS // (shard_rows * self._width), 1))
        count = min(-(-shards // (most * workers)) * workers, shards)
        ends = np.minimum(np.arange(count + 1) * shards // count * shard_rows, self.count).tolist()
        firsts, blocks = self.firsts, []
        for start, end in pairwise(ends):
            overlapping = range(
                np.searchsorted(firsts, start, "right") - 1, np.searchsorted(firsts, end)
            )
            pieces = [
                task(
                    _slice_part,
                    self._parts[index],
                    self._xs[index],
                    rows=slice(max(start - firsts[index], 0), end - firsts[index]),
                )
                for index in overlapping
            ]
            blocks.append(
                task(_create_block, pieces, setup=setup, is_training=is_training, first_row=start)
            )
        return blocks


def _keep_blocks(job: Job, lazy_blocks: list[list[Any]]) -> list[list[Any]]:
    """The blocks of a list are about equal, so its first gives their size before the rest exist."""
    lists = [each for each in lazy_blocks if each]
    first_blocks = job.keep(each[0] for each in lists)
    sizes = job.run(task(sys.getsizeof, block) for block in first_blocks)
    _check_capacity(job, sum(size * len(each) for size, each in zip(sizes, lists, strict=True)))
    firsts, rest = iter(first_blocks), iter(job.keep(block for each in lists for block in each[1:]))
    return [[next(rest if index else firsts) for index in range(len(each))] for each in lazy_blocks]


def _check_capacity(job: Job, byte_count: int) -> None:
    """Every request visits every block, so a fit that spills blocks is some 30 times slower."""
    workers = job.list_workers().values()
    if byte_count > (capacity := len(workers) * min(worker.capacity for worker in workers)):
        raise MemoryError(
            f"Boosting keeps {byte_count / 1e6:,.0f} MB of binned rows in memory, but the workers "
            f"have capacity for {capacity / 1e6:,.0f} MB. Add workers or memory, or use fewer rows"
        )


def _call[Result](
    part: Part, x: CoreInput, call: Callable[[Part, Any], Result], argument: Any
) -> Result:
    return call(part._replace(x=x), argument)


def _return_value[Value](value: Value) -> Value:
    return value


def _size(part: Part, _: None) -> int:
    return len(part.ids)


def _transform_part(function: Callable[[Part, Any], Part], part: Part, argument: Any) -> Part:
    return function(part, argument)._replace(x=[])


def _copy_rows(reads_x: bool, part: Part, indices: Array | slice) -> Part:
    """A part that holds only the rows at `indices`."""
    ids = part.ids[indices]
    weights, counts, groups = (
        None if each is None else each[ids] for each in (part.weights, part.counts, part.groups)
    )
    x = dense_rows(part.x, ids) if reads_x else np.zeros((len(ids), 0))
    return Part(x, part.y[ids], weights, None, np.arange(len(ids), dtype=np.uint32), counts, groups)


def _concatenate_parts(parts: list[Part]) -> Part:
    """Takes results of `_copy_rows`. A part without weights has weights of one."""
    x, y = (_stacked([getattr(part, name) for part in parts]) for name in ("x", "y"))
    weights = _stacked(
        [np.ones(len(part.y)) if part.weights is None else part.weights for part in parts]
    )
    counts, groups = (
        None if any(each is None for each in arrays) else _stacked(arrays)
        for arrays in ([getattr(part, name) for part in parts] for name in ("counts", "groups"))
    )
    ids = np.arange(len(y), dtype=np.uint32)
    return Part(x, y, None if (weights == 1).all() else weights, None, ids, counts, groups)


def _sample(part: Part, places: Array) -> Array:
    return dense_rows(part.x, part.ids[places])


def _stacked(matrices: list[Array]) -> Array:
    return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)


def _slice_part(part: Part, x: CoreInput, rows: slice) -> Part:
    return _copy_rows(True, part._replace(x=x), rows)


def _create_block(
    pieces: list[Part], setup: bytes, is_training: bool, first_row: int
) -> _core.Block:
    return _core.Block(setup, _concatenate_parts(pieces), is_training, first_row)

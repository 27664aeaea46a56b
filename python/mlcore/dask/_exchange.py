"""Carrying a learner's requests to its blocks, as ordinary tasks.

A task changes its blocks in place. If Dask has made a block again, or has kept an older copy, the
task says so, and all the requests so far are sent again.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlcore import _core
from mlcore.dask._cluster_job import ClusterJob, resolve_n_jobs
from mlcore.dask._job import FAN_IN, Job

Answer = tuple[list[bytes], NDArray[np.uint64]]
"""Replies, and the sum of their histograms."""


def create_exchange(
    job: Job, blocks: list[list[Any]], n_jobs: int | None
) -> Callable[[bytes], Answer]:
    """`blocks` has a list of handles for training, and one for validation."""
    if isinstance(job, ClusterJob):
        return ClusterExchange(job, blocks, n_jobs)
    return LocalExchange(job.run(block for each in blocks for block in each), n_jobs)


class LocalExchange:
    """Calls the blocks directly, as they are in this process and cannot be lost."""

    def __init__(self, blocks: list[_core.Block], n_jobs: int | None) -> None:
        self._blocks, self._n_jobs, self._request_count = blocks, n_jobs, 0

    def __call__(self, request: bytes) -> Answer:
        answer = _serve(self._blocks, self._request_count, [request], self._n_jobs)
        assert answer
        self._request_count += 1
        return answer


class ClusterExchange:
    def __init__(self, job: ClusterJob, blocks: list[list[Any]], n_jobs: int | None) -> None:
        self._job, self._blocks, self._n_jobs = job, blocks, n_jobs
        self._requests: list[bytes] = []
        self._groups = self._regroup()
        self._last_futures: list[Any] = []

    def __call__(self, request: bytes) -> Answer:
        self._requests.append(request)
        answer = self._ask(len(self._requests) - 1)
        while answer is None:
            self._groups = self._regroup()
            answer = self._ask(0)
        return answer

    def _ask(self, first: int) -> Answer | None:
        """Each task runs where its blocks are, since those are its only dependencies."""
        client, name = self._job.client, uuid.uuid4().hex
        futures = client.map(
            _serve,
            self._groups,
            key=[f"serve-{name}-{index}" for index in range(len(self._groups))],
            first=first,
            requests=self._requests[first:],
            n_jobs=self._n_jobs,
        )
        while len(self._job.track_futures(futures)) > FAN_IN // 2:
            starts = range(0, len(futures), FAN_IN // 2)
            futures = client.map(
                _added, [futures[start : start + FAN_IN // 2] for start in starts], pure=False
            )
        # A client sends at most one batch of messages in 10 ms, so letting go of these any earlier
        # would hold up the next request.
        self._last_futures = futures
        return _added(client.gather(futures))

    def _regroup(self) -> list[list[Any]]:
        """Each worker's blocks. Some are moved, so that all have an even share."""
        from distributed import wait

        client, futures = self._job.client, [block for blocks in self._blocks for block in blocks]
        for failed in (future for future in wait(futures).done if future.status != "finished"):
            failed.result()
        holders, workers = client.who_has(futures), self._job.list_workers()
        groups = defaultdict[str, list[Any]](list)
        for blocks in self._blocks:
            room = dict.fromkeys(workers, -(-len(blocks) // len(workers)))
            moving = []
            for index, block in enumerate(blocks):
                # Of two copies, Dask might later drop the one that is up to date.
                address, *others = holders[block.key] or [None]
                if room.get(address) and not others:
                    room[address] -= 1
                    groups[address].append(block)
                else:
                    moving.append(index)
            for index in moving:
                address = max(room, key=room.__getitem__)
                room[address] -= 1
                (blocks[index],) = self._job.track_futures(
                    [
                        client.submit(
                            _same,
                            blocks[index],
                            workers=[address],
                            allow_other_workers=True,
                            pure=False,
                        )
                    ]
                )
                groups[address].append(blocks[index])
        return list(groups.values())


def _same(block: _core.Block) -> _core.Block:
    return block


def _serve(
    blocks: list[_core.Block], first: int, requests: list[bytes], n_jobs: int | None
) -> Answer | None:
    answer = _core.serve(blocks, first, requests, resolve_n_jobs(n_jobs))
    return answer and ([answer[0]], answer[1])


def _added(answers: list[Answer | None]) -> Answer | None:
    complete = [answer for answer in answers if answer is not None]
    if len(complete) < len(answers):
        return None
    total = complete[0][1].copy()
    for _, cells in complete[1:]:
        total += cells
    return [reply for replies, _ in complete for reply in replies], total

"""An ordinary local fit on all the rows, in one task."""

import copy
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from mlcore._progress import PROGRESS_MONITOR, write_stderr
from mlcore.dask._cluster_job import ClusterJob, resolve_n_jobs
from mlcore.dask._job import Job, task
from mlcore.dask._outcome import Outcome, record_warnings
from mlcore.dask._partitions import Partition, concatenate_partitions
from mlcore.ensemble._base import BaseForest
from mlcore.ensemble._boosting.problem import GivenRows, Problem
from mlcore.tree._params import draw_seed


def fit_in_single_task(job: Job, estimator: Any, partitions: list[Any]) -> None:
    """Without a cluster, the calling thread fits, so that it receives Ctrl-C."""
    if not isinstance(job, ClusterJob):
        _fit_locally(estimator, concatenate_partitions(job.run(partitions)))
        return
    # A generator as `random_state`, or else NumPy's global one, must advance on the client.
    seed = draw_seed(estimator.random_state, is_random=True)
    seeded = copy.copy(estimator).set_params(random_state=seed)
    with _subscribe_to_progress(job.client, estimator.verbose) as topic:
        (outcome,) = job.run([task(_fit_on_worker, partitions, estimator=seeded, topic=topic)])
    estimator.__dict__ = vars(outcome.unwrap()) | estimator.get_params(deep=False)


def _fit_locally(estimator: Any, data: Partition) -> Any:
    if isinstance(estimator, BaseForest):
        return estimator.fit(data.X, data.y, data.sample_weight)
    # Unlike `fit`, this refuses the same options as a distributed fit.
    rows = GivenRows(data.X, data.y, data.sample_weight, data.groups)
    return estimator._fit(partial(Problem.read, estimator, rows))


@contextmanager
def _subscribe_to_progress(client: Any, verbose: object) -> Iterator[str]:
    """Gives a topic whose events are written to stderr."""
    topic = f"mlcore-progress-{uuid.uuid4().hex}"
    if not verbose:
        yield topic
        return
    client.subscribe_topic(topic, lambda event: write_stderr(event[1]))
    try:
        yield topic
    finally:
        client.unsubscribe_topic(topic)
        # `unsubscribe_topic` keeps the handler.
        client._event_handlers.pop(topic, None)


def _fit_on_worker(partitions: list[Partition], estimator: Any, topic: str) -> Outcome[Any]:
    estimator = copy.copy(estimator).set_params(n_jobs=resolve_n_jobs(estimator.n_jobs))
    with PROGRESS_MONITOR.set(TaskMonitor(topic)):
        return record_warnings(_fit_locally, estimator, concatenate_partitions(partitions))


class TaskMonitor:
    """Sends the current task's progress to the client, and stops the task if it is cancelled.

    Dask cannot stop a running task. It only marks it as cancelled.
    """

    def __init__(self, topic: str) -> None:
        from distributed import get_worker

        self._topic, self._worker = topic, get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]

    def write(self, text: str) -> None:
        self._worker.log_event(self._topic, text)

    def check_cancelled(self) -> None:
        from distributed import Reschedule

        if self._task.state == "cancelled":
            # Unlike an error, this is harmless if the scheduler requests the task again.
            raise Reschedule

"""A job on a `distributed` cluster."""

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

from mlcore.dask._job import Job, Worker


class ClusterJob(Job):
    """Its handles are futures. Dask recomputes a result that is lost."""

    def __init__(self, client: Any) -> None:
        self.client, self._futures = client, WeakValueDictionary[int, Any]()

    def list_workers(self) -> dict[str, Worker]:
        while not (workers := self.client.scheduler_info(n_workers=-1)["workers"]):
            self.client.wait_for_workers(1)
        return {
            address: Worker(info["nthreads"], info["memory_limit"] or float("inf"))
            for address, info in workers.items()
        }

    def track_futures(self, futures: list[Any]) -> list[Any]:
        """Has `close` cancel the `futures`."""
        self._futures.update((id(future), future) for future in futures)
        return futures

    def keep(self, tasks: Iterable[Any]) -> list[Any]:
        return self.track_futures(self.client.compute(list(tasks)))

    def run(self, tasks: Iterable[Any], on_result: Callable[[], None] | None = None) -> list[Any]:
        from distributed import as_completed

        futures = self.keep(tasks)
        # After Ctrl-C in `gather`, cancelling its futures would log a traceback.
        for future in as_completed(futures, loop=self.client.loop):
            if future.status != "finished":
                future.result()
            if on_result:
                on_result()
        return list(self.client.gather(futures))

    def close(self) -> None:
        """A traceback would keep the futures alive, and with them the workers' memory."""
        self.client.cancel(list(self._futures.values()))


def find_current_worker() -> Any:
    """The `distributed.Worker` whose task is calling, or None."""
    from distributed import get_worker

    try:
        return get_worker()
    except ValueError:
        return None


def resolve_n_jobs(n_jobs: int | None) -> int | None:
    """In a task, None means the worker's threads, although Dask sets `OMP_NUM_THREADS=1`."""
    worker = find_current_worker()
    return worker.state.nthreads if n_jobs is None and worker else n_jobs

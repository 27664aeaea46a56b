"""A job on threads of this process. It starts no server and opens no socket."""

import sys
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from dask.task_spec import DataNode

from mlcore.dask._job import Job, Worker


class LocalJob(Job):
    def __init__(self) -> None:
        from distributed.system import MEMORY_LIMIT

        self._worker = Worker(dask.config.get("num_workers", None) or CPU_COUNT, MEMORY_LIMIT)
        # Dask's own pools outlive a computation.
        self._pool = ThreadPoolExecutor(self._worker.threads, "mlcore-dask")

    def list_workers(self) -> dict[str, Worker]:
        return {"local": self._worker}

    def keep(self, tasks: Iterable[Any]) -> list[Any]:
        results = {f"result-{uuid.uuid4().hex}": result for result in self.run(tasks)}
        return [Delayed(key, {key: DataNode(key, result)}) for key, result in results.items()]

    def run(self, tasks: Iterable[Any], on_result: Callable[[], None] | None = None) -> list[Any]:
        tasks = list(tasks)
        keys = {each.key for each in tasks}

        def report_task(key: object, *_: object) -> None:
            if on_result and key in keys:
                on_result()

        callbacks = [(None, None, None, report_task, None)]
        return list(dask.compute(*tasks, scheduler="threads", pool=self._pool, callbacks=callbacks))

    def close(self) -> None:
        """After Ctrl-C, this does not wait for the tasks that are running."""
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        self._pool.shutdown(wait=not is_interrupted, cancel_futures=True)

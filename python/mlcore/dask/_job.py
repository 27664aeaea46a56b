"""The tasks of one fit. All are dropped when it ends, however it ends."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

# How many results one task merges.
FAN_IN = 16
# What a worker's Python and its libraries take.
IDLE_BYTES = 300e6
# The share of the rest of its memory that is planned for. Dask starts to spill at 60%.
USABLE_SHARE = 0.5


class Worker(NamedTuple):
    threads: int
    memory_limit: float

    @property
    def capacity(self) -> float:
        """The bytes that a fit may keep there."""
        return USABLE_SHARE * max(self.memory_limit - IDLE_BYTES, 0)


def task(function: Callable[..., Any], *dependencies: Any, **settings: Any) -> Any:
    """A lazy call. Dask looks for other tasks among the `dependencies`, but not in `settings`."""
    call = partial(_call_with_aligned, partial(function, **settings))
    name = getattr(function, "func", function).__name__.strip("_")
    key = f"{name}-{uuid.uuid4().hex}"
    return dask.delayed(call, name=name, pure=False)(*dependencies, dask_key_name=key)


def _call_with_aligned(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*map(_aligned, arguments))


def _aligned(value: Any) -> Any:
    """An array that has crossed the network can lie at any address, and the core refuses some."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy()
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(_aligned, value))
    return value


def split_graph(graph: Mapping[Any, Any], key_lists: list[list[Any]]) -> list[list[Any]]:
    """A lazy value for each key. All share the `graph`."""
    layer = uuid.uuid4().hex
    shared = HighLevelGraph.from_collections(layer, graph)
    return [[Delayed(key, shared, layer=layer) for key in keys] for keys in key_lists]


def merged(tasks: Sequence[Any], merge: Callable[[list[Any]], Any]) -> Any:
    """A lazy result of all the tasks, in their order. No process holds many at once."""
    while len(tasks) > 1:
        starts = range(0, len(tasks), FAN_IN)
        tasks = [task(merge, list(tasks[start : start + FAN_IN])) for start in starts]
    return tasks[0]


class Job(ABC):
    """Runs the tasks of one fit, on a cluster or on threads of this process."""

    @abstractmethod
    def list_workers(self) -> dict[str, Worker]:
        """By address. This waits until there is one."""

    @abstractmethod
    def keep(self, tasks: Iterable[Any]) -> list[Any]:
        """Handles to the results, which stay on the workers. Later tasks may depend on them."""

    @abstractmethod
    def run(self, tasks: Iterable[Any], on_result: Callable[[], None] | None = None) -> list[Any]:
        """The results. `on_result` is called each time that one of the `tasks` finishes."""

    @abstractmethod
    def close(self) -> None:
        """Cancels the remaining tasks, and releases the results."""

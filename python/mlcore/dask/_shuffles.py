"""The shuffles in a task graph, which determine the order of its rows.

Dask optimises each collection separately, so X and y can each get a copy of one frame's shuffle.
Copies give the same order if they have the same structure and are deterministic. The "p2p" and
"tasks" methods are deterministic. The "disk" method is not, until its graph is rewritten here.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from dask.core import istask
from dask.task_spec import Alias, Task
from dask.utils import get_default_shuffle_method

from mlcore.dask._partitions import SAME_FRAME_ADVICE

type Graph = Mapping[Any, Any]

DISK_WRITE, DISK_READ = "shuffle-partition", "diskshuffle"
PARTITION_MERGE = "blockwisemerge"
# The names of the tasks whose row order depends on how their input is partitioned. Dask merges
# small Parquet files by the columns that are read, so that can differ between X and y.
SHUFFLE_TASK_NAMES = (
    DISK_WRITE,
    DISK_READ,
    "simpleshuffle",
    "taskshuffle",
    "shuffle-transfer",
    "p2pshuffle",
    "hash-join-transfer",
    "hashjoinp2p",
    "broadcastjoin",
    PARTITION_MERGE,
    "projected_operation",  # `map_partitions` with `required_columns`.
)
SOURCE_COLUMN = "__mlcore_source_partition__"


def count_shuffle_tasks(graph: Graph) -> Counter[str]:
    """The number of tasks for each of `SHUFFLE_TASK_NAMES`."""
    names = Counter(
        name for name, key, node in _iterate_tasks(graph) if not _keeps_left_order(name, key, node)
    )
    counts = Counter[str]()
    for name, count in names.items():
        counts.update({known: count for known in SHUFFLE_TASK_NAMES if known in name})
    return counts


def _iterate_tasks(graph: Graph) -> Iterator[tuple[str, Any, Any]]:
    """Each task's name without its token, its key, and itself. Fused tasks are expanded.

    Data and aliases are left out, as a persisted result keeps the name of the task that made it.
    """
    for key, node in graph.items():
        if isinstance(node, Task) and node.has_subgraph():
            yield from _iterate_tasks(node.args[0])
        elif istask(node) and not isinstance(node, Alias):
            yield str(key[0] if isinstance(key, tuple) else key).rpartition("-")[0], key, node


def _keeps_left_order(name: str, key: Any, node: Any) -> bool:
    """Whether it merges the same partition of the left frame, such as with a lookup table."""
    return name == PARTITION_MERGE and getattr(node.args[0], "key", ())[1:] == key[1:]


def find_persisted_merges(graph: Graph) -> set[Any]:
    """The keys of data that is named after a merge, if a merge would now use the disk shuffle."""
    if get_default_shuffle_method() != "disk":
        return set()
    return {key for key, node in graph.items() if PARTITION_MERGE in str(key) and not istask(node)}


def make_shuffle_error(name: str) -> ValueError:
    return ValueError(
        f"Cannot pair the rows of X and {name}: they do not come from one run of the same shuffle "
        "(merge, set_index, sort_values, drop_duplicates), so their order may differ. Dask plans "
        f"a run for each array and each persist. {SAME_FRAME_ADVICE}, or persist that frame first"
    )


def stabilize_disk_shuffles(graph: Graph, *, is_required: bool) -> dict[Any, Any]:
    """A graph whose disk shuffles order rows by their source partition, as "p2p" does.

    Dask's own order is that in which the writing tasks happen to finish. If Dask has fused those
    with other tasks, the graph is returned unchanged, unless a stable order `is_required`.
    """
    nodes = dict(graph)
    replacements = {}
    for name, key, node in _iterate_tasks(nodes):
        if name == DISK_WRITE and isinstance(node, tuple):
            replacements[key] = (partial(_write_with_source, node[0], key[1]), *node[1:])
        elif name == DISK_READ and isinstance(node, tuple):
            replacements[key] = (partial(_read_in_source_order, node[0]), *node[1:])
        elif DISK_WRITE in name or DISK_READ in name:
            if not is_required:
                return nodes
            raise ValueError(
                "The data comes from a disk shuffle whose tasks have been fused, so its row order "
                "changes each time it is computed. Persist the shuffled frame first"
            )
    return nodes | replacements


def _write_with_source(write: Any, source_index: int, frame: Any, *arguments: Any) -> Any:
    return write(frame.assign(**{SOURCE_COLUMN: source_index}), *arguments)


def _read_in_source_order(read: Any, *arguments: Any) -> Any:
    frame = read(*arguments)
    # It is absent if the partition is empty, or if the graph has been rewritten twice.
    if SOURCE_COLUMN not in frame:
        return frame
    return frame.take(frame.pop(SOURCE_COLUMN).to_numpy().argsort(kind="stable"))

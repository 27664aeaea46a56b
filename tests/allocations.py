"""Bounds on the memory that Python and NumPy allocate."""

import tracemalloc
from contextlib import contextmanager


@contextmanager
def assert_peak_bytes_below(limit):
    tracemalloc.start()
    try:
        yield
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < limit, f"peak_bytes={peak_bytes}, limit={limit}"

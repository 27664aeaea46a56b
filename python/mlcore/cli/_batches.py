"""Batches of rows that remember where each row came from."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mlcore._input.arrays import Array


class Batch(NamedTuple):
    """Some rows of the columns asked for, as the files have them."""

    table: Any
    separator: str | None
    """None for Parquet."""
    origins: list[tuple[Path, Any]]
    """Each file in turn, with the numbers of its lines or rows."""

    def where(self, row: int) -> str:
        for path, numbers in self.origins:
            if row < len(numbers):
                return f"{path}, {'line' if self.separator else 'row'} {numbers[row]:,}"
            row -= len(numbers)
        raise IndexError(row)


class RowLocator:
    """Finds where a row came from, among the rows that were kept of several batches."""

    def __init__(self) -> None:
        self._batches: list[tuple[Batch, Array]] = []

    def add(self, batch: Batch, is_kept: Array) -> None:
        self._batches.append((batch._replace(table=None), is_kept))

    def locate_row(self, row: int) -> str:
        for batch, is_kept in self._batches:
            if row < len(kept_rows := np.flatnonzero(is_kept)):
                return batch.where(int(kept_rows[row]))
            row -= len(kept_rows)
        raise IndexError(row)


def joined(batches: Iterable[Batch], least_rows: float) -> Iterator[Batch]:
    """Neighbours with the same separator and types are joined until they have `least_rows`."""
    held, rows = list[Batch](), 0
    for batch in batches:
        if held and not _are_alike(held[0], batch):
            yield _concatenated(held)
            held, rows = [], 0
        held.append(batch)
        rows += len(batch.table)
        if rows >= least_rows:
            yield _concatenated(held)
            held, rows = [], 0
    if held:
        yield _concatenated(held)


def _are_alike(batch: Batch, other: Batch) -> bool:
    return batch.separator == other.separator and batch.table.schema == other.table.schema


def _concatenated(batches: list[Batch]) -> Batch:
    batches = [batch for batch in batches if len(batch.table)] or batches[:1]
    origins = [origin for batch in batches for origin in batch.origins]
    return Batch(pa.concat_tables(batch.table for batch in batches), batches[0].separator, origins)

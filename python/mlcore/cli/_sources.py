"""All the files of DATA, read as one run of batches."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from mlcore._input.names import find_columns, folded_name
from mlcore.cli._batches import Batch, joined
from mlcore.cli._layout import Layout
from mlcore.cli._paths import Paths, is_parquet
from mlcore.cli._prefetch import prefetched
from mlcore.cli._skipped import Skipped
from mlcore.cli._text_files import TextFile

if TYPE_CHECKING:
    from mlcore.cli._parquet_files import ParquetFile

Names = tuple[str, ...]

BATCH_CELLS = 1 << 22
NO_HEADER = "Its first row looks like data: pass --no-header, or --header if it is not"


def _batch_rows(columns: int) -> int:
    return min(max(BATCH_CELLS // columns, 1024), 1 << 18)


class Data:
    def __init__(self, patterns: Sequence[str], layout: Layout, skipped: Skipped) -> None:
        self.layout, self.skipped = layout, skipped
        self.paths = Paths(patterns, self.skipped)
        self.first_path = self.paths.files[0]
        self.na_is_missing: bool | None = None
        """Whether every file so far that has an NA writes it as R does."""

    def _open(
        self, path: Path, skipped: Skipped, usual: Sequence[str] = ()
    ) -> ParquetFile | TextFile:
        if not path.is_file():
            raise ValueError("it is not a regular file")
        if not is_parquet(path):
            return TextFile(path, self.layout, skipped, usual)
        from mlcore.cli._parquet_files import ParquetFile

        return ParquetFile(path)

    @cached_property
    def first(self) -> ParquetFile | TextFile:
        with naming(self.first_path):
            return self._open(self.first_path, self.skipped)

    def headings(self) -> list[str]:
        """Those of the first file."""
        if self.first.lacks_header():
            raise ValueError(f"{self.first_path} needs a header. {NO_HEADER}")
        keys = filter(self.paths.features.__contains__, self.paths.partitions[0])
        return [*self.first.headings, *(key for key in keys if key not in self.first.headings)]

    def types(self, names: Sequence[str]) -> dict[str, set[Any]]:
        """All the types that each column has in the files."""
        types: dict[str, set[Any]] = {name: set() for name in names}
        usual = self.first.headings
        for index, path in enumerate(self.paths.files if names else ()):
            with naming(path):
                # What this opening skips will be counted when the file is read.
                source = self._open(path, Skipped(), usual)
                empty = next(self._read(source, index, names, (), skip=0))
            for field in empty.table.schema:
                types[field.name].add(field.type)
        return types

    def batches(
        self, wanted: Sequence[str], required: Sequence[str], known: Sequence[str] | None = None
    ) -> Iterator[Batch]:
        """At least one batch. Every file must have the `required` columns too.

        Given the `known` columns, any other with values is reported.
        """
        rows = self.first.rows if len(self.paths.files) == 1 else None
        # The batch of a small file would cost as much to score as a large one.
        least_rows = _batch_rows(len(wanted) or 1) / 8
        batches = joined(self._read_all(wanted, required, known), least_rows)
        # The next batch is read while this one is scored and written.
        with _progress(rows) as count_rows:
            for batch in prefetched(batches, 1):
                yield batch
                count_rows(len(batch.table))

    def _read_all(
        self, wanted: Sequence[str], required: Sequence[str], known: Sequence[str] | None
    ) -> Iterator[Batch]:
        for index, path in enumerate(self.paths.files):
            with naming(path):
                source = (
                    self._open(path, self.skipped, self.first.headings) if index else self.first
                )
                if source.na_is_missing is not None and self.na_is_missing is not False:
                    self.na_is_missing = source.na_is_missing
                yield from self._read(source, index, wanted, required, skip=min(index, 1))
            if known is not None:
                names = set(map(folded_name, known))
                keys = self.paths.features.intersection(self.paths.partitions[index])
                for place, heading in enumerate([*source.headings, *sorted(keys)]):
                    if place not in source.blank_columns and folded_name(heading) not in names:
                        column = f"{path}, column {place + 1} {heading!r}"
                        self.skipped.add("unnamed, index or extra column(s)", column)

    def _read(
        self, source: Any, index: int, wanted: Sequence[str], required: Sequence[str], skip: int
    ) -> Iterator[Batch]:
        """A file's first batch is empty, and only shows its types. `skip` may leave that out."""
        partition = self.paths.partitions[index]
        try:
            stored, keys, chosen = _find_places(
                tuple(source.headings), tuple(partition), tuple(wanted), tuple(required)
            )
        except ValueError as error:
            raise ValueError(f"{error}. {NO_HEADER}") if source.lacks_header() else error from None
        for read, numbers in islice(source.read(stored, _batch_rows(len(stored))), skip, None):
            for key in keys:
                read = read.append_column(key, pa.repeat(partition[key], len(read)))
            table = read.select(list(chosen.values())).rename_columns(list(chosen))
            yield Batch(
                pa.Table.from_batches([table]),
                source.separator,
                [(self.paths.files[index], numbers)],
            )


@lru_cache(16)
def _find_places(
    headings: Names, partition: Names, wanted: Names, required: Names
) -> tuple[list[int], list[str], dict[str, int]]:
    """The file's columns to read, the partition's to append, and where each name then is."""
    both = [*headings, *(key for key in partition if key not in headings)]
    places = dict(zip(required, find_columns(required, both, "it"), strict=True))
    places |= {name: find(name, both) for name in wanted if name not in places}
    used = sorted({places[name] for name in wanted})
    # Some column must be read, to count the rows.
    stored = [place for place in used if place < len(headings)] or [0]
    appended = [place for place in used if place >= len(headings)]
    positions = {place: position for position, place in enumerate(stored + appended)}
    chosen = {name: positions[places[name]] for name in wanted} or {"": 0}
    return stored, [both[place] for place in appended], chosen


@contextmanager
def _progress(rows: int | None) -> Iterator[Callable[[int], object]]:
    if not sys.stderr.isatty():
        yield lambda rows: None
        return
    from tqdm import tqdm

    with tqdm(total=rows, unit=" rows", unit_scale=True, delay=0.5, leave=False) as bar:
        yield bar.update


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from error


def find(name: str, headings: list[str]) -> int:
    return find_columns([name], headings, "it")[0]

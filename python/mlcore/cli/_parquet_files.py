"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from mlcore import _core
from mlcore._input.columns import PANDAS_EXTENSIONS, read_column
from mlcore.cli._texts import TEXT


class ParquetFile:
    separator, na_is_missing, blank_columns = None, None, frozenset[int]()

    def __init__(self, path: Path) -> None:
        # In nanoseconds, Spark's timestamps would overflow after the year 2262.
        self._file = pyarrow.parquet.ParquetFile(
            path, buffer_size=1 << 18, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        self._schema = self._file.schema_arrow
        self.headings: list[str] = self._schema.names
        self.rows: int | None = self._file.metadata.num_rows

    def lacks_header(self) -> bool:
        return False

    def read(self, places: list[int], batch_rows: int) -> Iterator[tuple[Any, range]]:
        """Batches, with the numbers of their rows. The first is empty."""
        names, start = [self.headings[place] for place in places], 1
        schema = pa.schema(map(self._schema.field, places))
        empty = pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)
        yield _readable(empty, names), range(0)
        for batch in self._file.iter_batches(batch_rows, columns=names):
            yield _readable(batch, names), range(start, start + len(batch))
            start += len(batch)


def _readable(batch: Any, names: list[str]) -> Any:
    return pa.record_batch([_column(batch, name) for name in names], names)


def _column(batch: Any, name: str) -> Any:
    field = batch.schema.field(name)
    # Unless pandas has been imported, only the metadata marks its periods and intervals.
    marked = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if getattr(field.type, "extension_name", marked) in PANDAS_EXTENSIONS:
        # A column on its own would lose the metadata.
        column = (_core.ArrowColumn(batch.select([name])).children() or [])[0]
        return pa.array(read_column(column).load().tolist(), pa.string())
    return batch[name].cast(TEXT) if field.type == pa.string_view() else batch[name]

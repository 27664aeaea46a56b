"""Writing batches of results, whole or not at all."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlcore._files import replacing
from mlcore.cli._paths import PARQUET_SUFFIXES
from mlcore.cli._texts import TEXT, decoded, is_text, matches

SEPARATORS = {".csv": ",", ".tsv": "\t", "": ","}
FORMULA = r"^[\s]*[-=+@].|^[\t\r]"
NUMBER = r"^\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*$"


def write(batches: Iterator[Any], output: Path, guards_formulas: bool) -> None:
    """The suffix chooses the format. "-" is CSV on standard output."""
    suffix = output.suffix.lower()
    if suffix not in [*SEPARATORS, *PARQUET_SUFFIXES]:
        raise ValueError(f"The output must end in .parquet, .csv or .tsv, but is {output}")
    if suffix in SEPARATORS:
        batches = (_as_cells(batch, guards_formulas) for batch in batches)
    with (
        nullcontext(None) if str(output) == "-" else replacing(output) as draft,
        draft.open("wb") if draft else nullcontext(sys.stdout.buffer) as file,
    ):
        first = next(batches)
        with _writer(file, first.schema, suffix) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_table(batch)


def _writer(file: Any, schema: Any, suffix: str) -> Any:
    if suffix in PARQUET_SUFFIXES:
        import pyarrow.parquet

        return pyarrow.parquet.ParquetWriter(file, schema)
    import pyarrow.csv

    return pyarrow.csv.CSVWriter(
        file, schema, write_options=pyarrow.csv.WriteOptions(delimiter=SEPARATORS[suffix])
    )


def _as_cells(batch: Any, guards_formulas: bool) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    for field in batch.schema:
        if pa.types.is_nested(field.type) or isinstance(field.type, pa.BaseExtensionType):
            raise ValueError(
                f"The column {field.name!r} is {field.type}, which only Parquet can keep"
            )

    def cells(column: Any) -> Any:
        if not is_text(column := decoded(column)):
            return column
        texts = column.cast(TEXT)
        if not guards_formulas:
            return texts
        return pc.if_else(_is_formula(texts), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)

    return pa.table(
        list(map(cells, batch.columns)), cells(pa.array(batch.schema.names)).to_pylist()
    )


def unguarded(table: Any) -> Any:
    """A text file's columns, without the apostrophes that `write` put before formulas."""

    def restored(texts: Any) -> Any:
        if not is_text(texts) or not pc.any(is_quoted := pc.starts_with(texts, "'")).as_py():
            return texts
        rest = pc.utf8_slice_codeunits(texts, 1)
        return pc.if_else(pc.and_(is_quoted, _is_formula(rest)), rest, texts)

    return pa.table(list(map(restored, table.columns)), table.column_names)


def _is_formula(texts: Any) -> Any:
    return pc.and_not(matches(texts, FORMULA), matches(texts, NUMBER))

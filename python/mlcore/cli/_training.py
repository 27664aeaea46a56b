"""All of DATA as one table, with a kind chosen for each column of text."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._input.columns import Kind
from mlcore._input.text_formats import TextFormats
from mlcore.cli._batches import Batch, RowLocator, joined
from mlcore.cli._categories import in_one_spelling, labelled_rows
from mlcore.cli._column_types import common_type, converted
from mlcore.cli._parsing import Parser, Spelling
from mlcore.cli._sources import Data
from mlcore.cli._texts import TEXT, holds_text, is_among, is_text, null_where, trimmed

FEATURE_ADVICE = ", or name the column in --numeric (for $ or %), --categorical or --drop"
TARGET_ADVICE = ", or name the column in --numeric (for $ or %), or set --task classification"


def read_table(
    sources: Sequence[Data],
    spelling: Spelling,
    names: list[str],
    features: Collection[str],
    target: str,
    dropped: Sequence[str],
    given: dict[str, Kind],
    has_classes: bool,
) -> tuple[Any, TextFormats, list[int], RowLocator]:
    """The rows that have a target, their formats, their count in each source, and their origins.

    The user chose `given` kinds. `features` are the columns that the user could leave out.
    """
    parser = Parser(spelling, TextFormats(), amounts=given)
    # Files that are alike are parsed as one, so that any of their values can settle a format.
    pairs = [
        (data, batch)
        for data in sources
        for batch in joined(data.batches(names, names, known=[*names, *dropped]), math.inf)
    ]
    batches, row_counts = [batch for _, batch in pairs], dict.fromkeys(sources, 0)
    kinds = {
        name: given.get(name) or _kind(name, batches, parser, has_classes and name == target)
        for name in names
    }
    tables, locator = [], RowLocator()
    advice = dict.fromkeys(features, FEATURE_ADVICE) | {target: TARGET_ADVICE}
    for data, batch in pairs:
        columns = parser.parse(batch, kinds, advice)
        for name in names if batch.separator else ():
            if kinds[name] == "text" and is_text(columns[name]):
                texts = trimmed(columns[name])
                columns[name] = null_where(is_among(texts, [""]), texts)
        if data.na_is_missing and batch.separator and is_text(columns[target]):
            columns[target] = null_where(is_among(columns[target], ["NA"]), columns[target])
        is_labelled = labelled_rows(columns[target], target, batch, data)
        tables.append(pa.table(columns).filter(is_labelled))
        locator.add(batch, is_labelled)
        row_counts[data] += len(tables[-1])
    for noun, count in zip(["data", "validation data"], row_counts.values(), strict=False):
        if not count:
            raise ValueError(f"The {noun} has no rows with a value of {target!r}")
    tables = [table for table in tables if len(table)]

    columns = {name: _in_one_type(name, [table[name] for table in tables]) for name in names}
    for name in names if all(batch.separator for batch in batches) else ():
        if kinds[name] == "text" and name not in given:
            columns[name] = in_one_spelling(name, columns[name])
    years = {
        name: spelling.earliest_year or _earliest_year(columns[name])
        for name in names
        if kinds[name] == "dates" and columns[name].null_count < len(columns[name])
    }
    width = len(sources[0].first.headings) if sources[0].layout.header is False else None
    formats = replace(parser.settled(), earliest_years=years, headerless_width=width)
    return pa.table(columns), formats, list(row_counts.values()), locator


def _kind(name: str, batches: list[Batch], parser: Parser, is_labels: bool) -> Kind:
    """From the column's values in every file that holds it as text."""
    if not (batches := [batch for batch in batches if is_text(batch.table[name])]):
        return "nothing"
    chunks = [chunk for batch in batches for chunk in batch.table[name].cast(TEXT).chunks]
    is_text_file = any(batch.separator for batch in batches)
    kind = parser.kind_of(pa.chunked_array(chunks, TEXT), is_text_file)
    if is_labels and kind != "text":
        # Classes may be any text, however like numbers it looks.
        with suppress(ValueError):
            for batch in batches:
                parser.parse(batch, {name: kind})
            return kind if is_text_file or kind == "dates" else "text"
        return "text"
    if kind == "numbers" and not is_text_file:
        raise ValueError(
            f"{batches[0].origins[0][0]}: column {name!r} is stored as text, but looks like "
            "numbers: name it in --numeric or --categorical"
        )
    return kind


def _in_one_type(name: str, parts: list[Any]) -> Any:
    if len({part.type for part in parts}) > 1:
        parts = list(map(_comparable, parts))
    types = {part.type for part in parts if part.null_count < len(part)} or {parts[0].type}
    common = common_type(types)
    are_text = (holds_text(part) for part in parts if part.type in types)
    if common == TEXT and not all(are_text):
        raise ValueError(f"DATA's files hold {name!r} as {' and '.join(sorted(map(str, types)))}")
    chunks = [chunk for part in parts for chunk in converted(name, part, common).chunks]
    return pa.chunked_array(chunks, common)


def _comparable(column: Any) -> Any:
    """A tree sees only floats, and times in UTC."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us"), safe=False)
    return column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column


def _earliest_year(dates: Any) -> int:
    """A two-digit year is taken to lie among the training dates, or as near them as it can."""
    years = np.asarray(pc.year(_comparable(dates)).drop_null())
    centred, first, last = int(np.median(years)) - 50, int(years.min()), int(years.max())
    return max(min(centred, first), last - 99) if last - first < 100 else centred

"""Labels in files and options, matched with known classes."""

from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._input.arrays import Array
from mlcore._input.columns import Kind, read_column
from mlcore._input.labels import positions
from mlcore._input.spellings import TextSpellings, trimmed
from mlcore.cli._batches import Batch
from mlcore.cli._missing_markers import is_missing_marker
from mlcore.cli._parsing import TRUTHS, Parser
from mlcore.cli._texts import TEXT, by_distinct, decoded, is_text
from mlcore.metrics._inputs import read_single

MOST_CLASSES = 20


def class_index(classes: Array, text: str, option: str) -> int:
    names = list(map(str, classes))
    if classes.dtype.kind == "M":
        names = [name.replace("T", " ") for name in np.datetime_as_string(classes, "auto")]
    if classes.dtype.kind == "b":
        text = str(TRUTHS.get(text.lower(), text))
    if (index := TextSpellings(names).find(text)) is None:
        raise click.UsageError(f"{option} must be one of {', '.join(names[:20])}, but is {text!r}")
    return index


def read_target(
    classes: Array | None, parser: Parser, batch: Batch, name: str, advice: str = ""
) -> Any:
    """Numbers, or labels that are spelled as `classes` are. A marker of a missing value is null."""
    kind: Kind = "numbers" if classes is None else read_column(classes).kind
    column = parser.parse(batch, {name: kind}, {name: advice})[name]
    if classes is None or kind != "text" or not is_text(column := decoded(column)):
        return column
    labels = classes.tolist()
    find = TextSpellings(labels).find

    def as_label(text: str) -> str | None:
        if (code := find(text)) is not None:
            return str(labels[code])
        text = trimmed(text)
        return None if is_missing_marker(text) and text.lower() != "none" else text

    return by_distinct(column, as_label, TEXT)


def numbered(labels: Any, classes: Array) -> Array:
    """Each row's index among `classes`, or -1."""
    distinct, rows = read_single(labels, "the target").encode()
    places = positions(distinct, classes, ("the target", "the predictions"))
    return places.astype(np.int32)[rows]


def task_of(values: Any, rows: int) -> str:
    """Numbers are classes only if they are whole, few and repeated among `rows`."""
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return "classification"
    distinct = np.asarray(pc.unique(values))
    are_few = len(distinct) <= min(MOST_CLASSES, max(2, rows // 2))
    return "classification" if are_few and (distinct == distinct.round()).all() else "regression"

"""What `evaluate` reads beside the predictions: the target, the weights and the segments."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._input.arrays import Array, Floats
from mlcore._input.coded_schema import CodedSchema
from mlcore._model.model import Model
from mlcore.cli._batches import Batch
from mlcore.cli._categories import labelled_rows
from mlcore.cli._labels import read_target
from mlcore.cli._metrics import ScoredRows
from mlcore.cli._offsets import read_offsets
from mlcore.cli._parsing import Parser, Spelling
from mlcore.cli._scoring import ModelInputs, predict_rows
from mlcore.cli._sources import Data
from mlcore.cli._texts import (
    TEXT,
    decoded,
    encode_dictionary,
    is_among,
    matches,
    null_where,
    trimmed,
)

NO_LABELS = ". The model does not store labels: number the classes from 0, in sorted order"
TIME = r"^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)"
# These give a time one spelling: a space, no zeros at the end of a fraction, and no midnight.
SHORTER_TIMES = [
    (TIME + r"(?:(\.\d*[1-9])0*|\.0+)?", r"\1 \2\3"),
    (r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1"),
]


class Columns(NamedTuple):
    target: str
    weight: str | None
    by: str | None

    def names(self) -> list[str]:
        return list(dict.fromkeys(name for name in self if name is not None))


class Evidence(NamedTuple):
    """`classes` is None for regression. `left_out` counts rows, once `batches` has ended."""

    classes: Array | None
    batches: Iterable[ScoredRows]
    left_out: dict[str, int]


def has_only_indices(model: Model) -> bool:
    """LightGBM's and XGBoost's files know a class only by its index."""
    labels = model.classes[0].tolist() if model.classes else None
    return isinstance(model.schema, CodedSchema) and labels == list(range(model.max_n_classes))


def read_weights(parser: Parser, batch: Batch, name: str, is_needed: Array) -> Floats:
    """Only the rows that are needed must have a weight."""
    weights = parser.parse_floats(batch, name)
    if (is_bad := is_needed & ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(is_bad.argmax())
        found = "missing" if np.isnan(weights[row]) else batch.table[name][row].as_py()
        raise ValueError(
            f"{batch.where(row)}: the weight {name!r} is {found}, but must be a number from 0 up"
        )
    return weights


def read_texts(parser: Parser, batch: Batch, name: str) -> Any:
    """Any column as trimmed text, so that files of different formats agree. Empty text is null."""
    column = parser.without_markers(batch.table[name])
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # Arrow would write a long whole number with an exponent.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    elif getattr(column.type, "extension_name", None) == "arrow.uuid":
        column = pa.chunked_array([[item and str(item) for item in column.to_pylist()]], TEXT)
    try:
        texts = trimmed(column)
    except pa.ArrowException:
        raise ValueError(
            f"{batch.origins[0][0]}: column {name!r} is {column.type}, which cannot be read as text"
        ) from None
    if pc.any(matches(texts[:1000], TIME)).as_py():
        for pattern, shorter in SHORTER_TIMES:
            texts = pc.replace_substring_regex(texts, pattern, shorter)
    return null_where(is_among(texts, [""]), texts)


def read_segments(parser: Parser, batch: Batch, name: str) -> Any:
    """As `read_texts`, but as a dictionary array. Only the distinct values become text."""
    column = decoded(batch.table[name])
    try:
        encoded = encode_dictionary(column)
    except pa.ArrowNotImplementedError:
        return encode_dictionary(read_texts(parser, batch, name))
    texts = read_texts(parser, batch._replace(table=pa.table({name: encoded.dictionary})), name)
    return pa.DictionaryArray.from_arrays(encoded.indices, texts.combine_chunks())


def score_now(
    model: Model,
    data: Data,
    spelling: Spelling,
    columns: Columns,
    offset_columns: Sequence[str],
    n_jobs: int | None,
) -> Evidence:
    classes, left_out = model.classes[0] if model.classes else None, {"no_label": 0}
    inputs = ModelInputs(model, data, spelling, [*columns.names(), *offset_columns])
    (target, weight, by), parser = columns, inputs.parser

    def batches() -> Iterator[ScoredRows]:
        for batch, X in inputs:
            truth = read_target(classes, parser, batch, target, NO_LABELS * has_only_indices(model))
            is_labelled = labelled_rows(truth, target, batch, data)
            left_out["no_label"] += int((~is_labelled).sum())
            if is_labelled.any():
                offsets = read_offsets(parser, batch, offset_columns, is_labelled)
                predicted, by_output = predict_rows(model, X, offsets, classes is not None, n_jobs)
                rows = ScoredRows(
                    truth,
                    predicted,
                    by_output[0] if by_output else None,
                    None if weight is None else read_weights(parser, batch, weight, is_labelled),
                    None if by is None else read_segments(parser, batch, by),
                    batch.where,
                )
                yield rows if is_labelled.all() else rows.take(np.flatnonzero(is_labelled))

    return Evidence(classes, batches(), left_out)

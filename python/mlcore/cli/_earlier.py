"""Files that `predict` wrote, beside the labels that came later."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._errors import warn
from mlcore._input.arrays import Array, Floats, as_numbers
from mlcore._input.text_formats import TextFormats
from mlcore.cli._batches import Batch, joined
from mlcore.cli._joining import as_ids, matched, repeats, shown
from mlcore.cli._judging import Columns, Evidence, read_texts, read_weights
from mlcore.cli._labels import numbered, read_target, task_of
from mlcore.cli._metrics import ScoredRows
from mlcore.cli._parsing import Parser, Spelling
from mlcore.cli._sinks import unguarded
from mlcore.cli._sources import Data, find
from mlcore.cli._texts import TEXT, encode_dictionary, holds_text

PREDICTION, PROBABILITY = "prediction", "probability_"
# Enough rows to tell predicted numbers from classes.
SAMPLED_ROWS = 10_000
# A spreadsheet may have rounded each probability by this much.
ROUNDING = 0.0051


class Side:
    """Some columns of all the rows of some files."""

    def __init__(self, data: Data, spelling: Spelling, names: Sequence[str]) -> None:
        self.names = list(dict.fromkeys(names))
        self.parser = Parser(spelling, TextFormats(), amounts=self.names)
        self.batches = list(joined(data.batches(self.names, self.names), math.inf))

    def column(self, read: Callable[[Batch], Any]) -> Any:
        """Files may hold a number in different types."""
        tables = [pa.table({"": read(batch)}) for batch in self.batches]
        return pa.concat_tables(tables, promote_options="permissive")[""]

    def texts(self, name: str) -> Any:
        return self.column(lambda batch: read_texts(self.parser, batch, name))

    def target(self, name: str, classes: Array | None = None) -> Any:
        return self.column(lambda batch: read_target(classes, self.parser, batch, name))

    def weights(self, name: str, rows: Array) -> Floats:
        ends = np.cumsum([len(batch.table) for batch in self.batches])
        is_needed = np.zeros(ends[-1], bool)
        is_needed[rows] = True
        pairs = zip(self.batches, np.split(is_needed, ends[:-1]), strict=True)
        return np.concatenate(
            [read_weights(self.parser, batch, name, mask) for batch, mask in pairs]
        )[rows]

    def where(self, row: int) -> str:
        origins = [origin for batch in self.batches for origin in batch.origins]
        return self.batches[0]._replace(origins=origins).where(row)

    def refuse_any(self, is_bad: Array, complaint: str) -> None:
        if is_bad.any():
            raise ValueError(f"{self.where(int(is_bad.argmax()))}: {complaint}")


def join_labels(
    scores: Data,
    data: Data,
    spelling: Spelling,
    columns: Columns,
    ids: Sequence[str],
    task: str | None,
) -> Evidence:
    """The weight and the segment come from the labels' files if those have them."""
    target, weight, by = columns
    extras = [name for name in (weight, by) if name is not None]
    later_extras = [name for name in extras if _has(data, name) or not _has(scores, name)]
    headings = [name for name in scores.headings() if name.lower().startswith(PROBABILITY)]
    own_extras = [name for name in extras if name not in later_extras]
    earlier = Side(scores, Spelling(), [*ids, PREDICTION, *headings, *own_extras])
    earlier.batches = [
        batch._replace(table=unguarded(batch.table)) if batch.separator else batch
        for batch in earlier.batches
    ]
    later = Side(data, spelling, [*ids, target, *later_extras])

    classes = _classes(earlier, headings, task)
    truth = later.target(target, None if classes is None else np.sort(classes))
    if classes is not None and not headings:
        # A rare class may never have been predicted.
        found = pc.unique(truth.filter(pc.invert(truth.is_null(nan_is_null=True))))
        classes = np.union1d(classes, np.asarray(found))
    predicted, probabilities = _predictions(earlier, headings, classes)
    rows, label_rows, left_out = _join(earlier, later, ids, truth)

    def source(name: str) -> tuple[Side, Array]:
        return (later, label_rows) if name in later_extras else (earlier, rows)

    weights = segments = None
    if weight is not None:
        side, taken = source(weight)
        weights = side.weights(weight, taken)
    if by is not None:
        side, taken = source(by)
        segments = encode_dictionary(side.texts(by).take(taken))
    probabilities = None if probabilities is None else probabilities[rows]
    scored_rows = ScoredRows(
        truth.take(label_rows),
        predicted[rows],
        probabilities,
        weights,
        segments,
        lambda row: later.where(int(label_rows[row])),
    )
    return Evidence(
        None if classes is None else np.sort(classes), [scored_rows] * bool(len(rows)), left_out
    )


def _has(data: Data, name: str) -> bool:
    with suppress(ValueError):
        return find(name, data.headings()) >= 0
    return False


def _classes(earlier: Side, headings: list[str], task: str | None) -> Array | None:
    """Those of the columns of probabilities, in their order, or else those that were predicted."""
    if task == "regression":
        return None
    if headings:
        return np.asarray(_typed(earlier, [heading[len(PROBABILITY) :] for heading in headings]))
    stored = earlier.batches[-1].table[PREDICTION]
    if task is None and (holds_text(stored) or pa.types.is_floating(stored.type)):
        last = earlier.batches[-1]
        last = last._replace(table=last.table[:SAMPLED_ROWS])
        sample = read_texts(earlier.parser, last, PREDICTION).drop_null()
        if task_of(_typed(earlier, pc.unique(sample).to_pylist()), len(sample)) == "regression":
            return None
    distinct = pc.unique(earlier.texts(PREDICTION)).drop_null()
    return np.unique(_typed(earlier, distinct.to_pylist()))


def _typed(earlier: Side, texts: list[str]) -> Any:
    """Labels as numbers, truth values or dates, if they all are."""
    batch = earlier.batches[0]._replace(table=pa.table({PREDICTION: pa.array(texts, TEXT)}))
    with suppress(ValueError):
        kind = earlier.parser.kind_of(batch.table[PREDICTION], is_text_file=True)
        labels = earlier.parser.parse(batch, {PREDICTION: kind})[PREDICTION]
        if kind != "text" and not labels.null_count:
            with suppress(pa.ArrowInvalid):
                return labels.cast(pa.int64()) if kind == "numbers" else labels
            return labels
    return batch.table[PREDICTION]


def _predictions(
    earlier: Side, headings: list[str], classes: Array | None
) -> tuple[Array, Floats | None]:
    """As `ScoredRows` has them, for the classes in sorted order."""
    ordered = None if classes is None else np.sort(classes)
    column = earlier.target(PREDICTION, ordered)
    earlier.refuse_any(np.asarray(column.is_null(nan_is_null=True)), "the prediction is missing")
    if classes is None or ordered is None:
        return as_numbers(column, PREDICTION), None
    indices = numbered(column, ordered)
    earlier.refuse_any(indices < 0, f"the predicted class has no column {PROBABILITY}CLASS")
    if len(headings) < 2:
        return indices, None
    names = [headings[index] for index in np.argsort(classes)]
    probabilities = np.array([np.asarray(earlier.target(name), np.float64) for name in names]).T
    is_valid: Array = np.asarray(((probabilities >= 0) & (probabilities <= 1)).all(axis=1))
    earlier.refuse_any(~is_valid, "a probability is missing, or is not from 0 to 1")
    is_off = np.abs(probabilities.sum(axis=1) - 1) > ROUNDING * len(names)
    earlier.refuse_any(is_off, f"the columns {', '.join(names[:10])} do not add up to 1")
    return indices, probabilities


def _join(
    earlier: Side, later: Side, names: Sequence[str], truth: Any
) -> tuple[Array, Array, dict[str, int]]:
    """The rows of each side that pair a prediction with a label, and how many rows do not."""
    ids, label_ids = (as_ids(list(map(side.texts, names))) for side in (earlier, later))
    if (is_repeat := repeats(label_ids)).any():
        later.refuse_any(
            is_repeat,
            f"the id {shown(label_ids, int(is_repeat.argmax()))} has more than one row. Keep one, "
            "or add another --id",
        )
    label_rows = matched(ids, label_ids)
    is_matched = label_rows >= 0
    if not is_matched.any():
        examples = [shown(each, 0) if len(each) else "none" for each in (ids, label_ids)]
        raise click.ClickException(
            f"No id matches: the predictions have {examples[0]}, and the labels have {examples[1]}"
        )
    is_labelled = is_matched & np.asarray(pc.invert(truth.is_null(nan_is_null=True)))[label_rows]
    times_used = np.bincount(label_rows[is_matched], minlength=len(label_ids))
    if count := np.count_nonzero(times_used > 1):
        example = shown(label_ids, int((times_used > 1).argmax()))
        warn(f"{count:,} id(s), such as {example}, have several predictions. Each one is judged")
    left_out = {
        "no_label": int((is_matched & ~is_labelled).sum()),
        "no_match": int((~is_matched).sum()),
        "no_prediction": int((times_used == 0).sum()),
    }
    return np.flatnonzero(is_labelled), label_rows[is_labelled], left_out

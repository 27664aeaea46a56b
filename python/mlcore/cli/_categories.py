"""Categories and labels as people type them: in several spellings, or not at all."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
import numpy as np
import pyarrow.compute as pc

from mlcore._core import folded
from mlcore._errors import warn
from mlcore._export.wording import printable
from mlcore._input.arrays import Array
from mlcore._input.spellings import other_spellings
from mlcore.cli._batches import Batch
from mlcore.cli._missing_markers import is_missing_marker
from mlcore.cli._sources import Data
from mlcore.cli._texts import TEXT, by_distinct
from mlcore.metrics._inputs import read_single

# If more of the rows are alone in their class, such a row is not an anomaly.
MAX_SINGLE_ROW_FRACTION = 0.2


def labelled_rows(targets: Any, name: str, batch: Batch, data: Data) -> Array:
    """A mask of the rows that have a target. The others are counted."""
    is_missing = np.asarray(targets.is_null(nan_is_null=True), bool)
    if count := int(is_missing.sum()):
        what = f"row(s) where {name!r} is empty or marked as missing, as by NA"
        data.skipped.add(what, batch.where(int(is_missing.argmax())), count)
    return ~is_missing


def warn_of_doubtful_classes(labels: Any, locate_row: Callable[[int], str]) -> None:
    """A marker of a missing value, or a label of only one row, may not be meant as a class."""
    classes, codes = read_single(labels, "the target").encode()
    is_single = np.bincount(codes) == 1
    for index, label in enumerate(classes.tolist()):
        if (
            isinstance(label, str)
            and is_missing_marker(label)
            and label.lower() not in ("none", "-")
        ):
            warn(f"{label!r} is read as a class. If it means no label, pass --na {label!r}")
            is_single[index] = False
    single_count = int(is_single.sum())
    if 0 < single_count <= MAX_SINGLE_ROW_FRACTION * len(codes):
        row = int(is_single[codes].argmax())
        label = classes.tolist()[codes[row]]
        others = f", as do {single_count - 1:,} other class(es)" * (single_count > 1)
        warn(
            f"{locate_row(row)}: the class {label!r} has only this row{others}. If the row is not "
            "data, remove it or, for a second header row, pass --header-rows 2"
        )


def is_word(text: str) -> bool:
    """In a lone letter or a code, letter case may matter."""
    return len(text) > 1 and not any(map(str.isdigit, text))


def in_one_spelling(name: str, texts: Any) -> Any:
    """Each word in its commonest letter case. Letters and codes keep their own.

    A model that knows only the commonest matches the others with it when scoring.
    """
    counts, commonest, rarer = pc.value_counts(texts.drop_null()), dict[str, str](), {}
    by_count = (
        counts.field(0).take(pc.array_sort_indices(counts.field(1), "descending")).to_pylist()
    )
    words = [text for text in by_count if is_word(text)]
    for text in words:
        if folded(text) in commonest:
            rarer[text] = commonest[folded(text)]
        else:
            for form in {folded(text), *other_spellings(text)}:
                commonest.setdefault(form, text)
    if rarer:
        examples = ", ".join(f"{text!r} as {first!r}" for text, first in list(rarer.items())[:3])
        click.echo(printable(f"In {name}, read {examples} (--categorical keeps them apart)"))
    distinct = [text for text in by_count if text not in rarer]
    NearMisses(name, distinct).check(distinct)
    return by_distinct(texts, lambda text: rarer.get(text, text), TEXT) if rarer else texts


class NearMisses:
    """Warns once of a value that differs from a category only by a full stop or by wide letters."""

    def __init__(self, name: str, categories: Sequence[str]) -> None:
        self._name, self._by_form = name, {_loose(text): text for text in reversed(categories)}

    def check(self, texts: Iterable[str]) -> None:
        for text in texts:
            if (category := self._by_form.get(_loose(text), text)) != text:
                warn(f"In column {self._name!r}, {text!r} is not read as {category!r}")
                self._by_form = {}


def _loose(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().rstrip(".")

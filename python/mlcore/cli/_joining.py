"""Matching the rows of two tables by their ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlcore._errors import warn
from mlcore._input.arrays import Array
from mlcore.cli._texts import TEXT

BETWEEN_PARTS = "\x1f"


def as_ids(parts: Sequence[Any]) -> Any:
    """One text for each row, from columns of text. pandas writes 12 as 12.0 beside a gap."""
    parts = [
        pc.replace_substring_regex(part, r"^(-?\d+)[.,]0$", r"\1")
        if any(pc.any(pc.ends_with(part, zero)).as_py() for zero in (".0", ",0"))
        else part
        for part in parts
    ]
    return pc.binary_join_element_wise(*parts, pa.scalar(BETWEEN_PARTS, TEXT))


def shown(ids: Any, row: int) -> str:
    return repr((ids[row].as_py() or "").replace(BETWEEN_PARTS, ", "))


def first_rows(ids: Any, among: Any) -> Array:
    """For each of `ids`, the first row of `among` that has it, or -1. A null matches nothing."""
    return np.asarray(pc.index_in(ids, among, skip_nulls=True).fill_null(-1))


def repeats(ids: Any) -> Array:
    """A mask of the rows whose id an earlier row has."""
    first = first_rows(ids, ids)
    mask: Array = (first >= 0) & (first != np.arange(len(first)))
    return mask


def matched(ids: Any, among: Any) -> Array:
    """As `first_rows`. Letter case and leading zeros are ignored, unless they tell ids apart."""
    rows = first_rows(ids, among)
    is_taken = np.zeros(len(among) + 1, bool)
    is_taken[rows] = True
    if rows.min(initial=0) >= 0 or is_taken[:-1].all():
        return rows
    loose_ids, loose_among = _loose(ids), _loose(among)
    loosely = first_rows(loose_ids, loose_among)
    if (loosely == rows).all() or _merges(ids, loose_ids) or _merges(among, loose_among):
        return rows
    row = int((loosely != rows).argmax())
    warn(
        "Some ids match only without their letter case or leading zeros, such as "
        f"{shown(ids, row)} and {shown(among, int(loosely[row]))}"
    )
    return loosely


def _loose(ids: Any) -> Any:
    return pc.utf8_ltrim(pc.ascii_lower(ids), "0")


def _merges(ids: Any, loose: Any) -> bool:
    return len(pc.unique(loose)) < len(pc.unique(ids))
